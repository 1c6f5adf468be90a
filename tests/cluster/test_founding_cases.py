"""The launches that mpi-check was founded on. Cases 2 and 5 are in test_findings.py."""

import pytest
from expect import (UNEVEN, assert_broken, assert_world, inspect, messages, system_library,
                    was_bridged)

from harness.cluster import Cluster
from harness.mpis import flags_for


@pytest.mark.parametrize("client", ["mpich-3.2", "libpmi2"])
@pytest.mark.parametrize("scripted", [False, True])
def test_1_a_profiler_kills_the_task_prolog(cluster, shop, client, scripted):
    env = {"LD_PRELOAD": shop.library("libprofiler.so", "profiler.c", "-lpmi2")}
    program = shop.program(client).path
    if scripted:
        program = cluster.script("ls-first.sh", f"set -e; ls >/dev/null; {program}")
    srun = ("srun", *UNEVEN, "--mpi=pmi2", f"--task-prolog={cluster.script('empty.sh', '')}")
    assert_broken(cluster.run(*srun, program, env=env), "--task-prolog failed")
    assert_world(cluster.run(*srun, "--mpi-check", program, env=env))


def test_3_a_security_mode_that_the_client_does_not_follow(prefix, shop):
    old, new = shop.program("openmpi-4.0").path, shop.program("openmpi").path
    with Cluster(prefix, 2, slurmd_env={"PMIX_MCA_psec": "none"}) as cluster:
        assert_broken(cluster.run("srun", *UNEVEN, "--mpi=pmix", old), "pmix3x_client.c at line 112")
        for layout in (UNEVEN, ("-N1", "-n4")):
            result = cluster.run("srun", *layout, "--mpi=pmix", "--mpi-check", old)
            assert_world(result)
            assert messages(result) == ["pmix-security"]
        strict = cluster.run("srun", *UNEVEN, "--mpi=pmix", "--mpi-check=strict", old)
        assert strict.returncode == 1
        command = strict.stderr.split("This works: ")[1].splitlines()[0]
        assert_world(cluster.run(*command.split()))
        near_miss = cluster.run("srun", *UNEVEN, "--mpi=pmix", "--mpi-check", new)
        assert_world(near_miss)
        assert not messages(near_miss)


def test_4_intel_mpi_guesses_the_layout(cluster, shop):
    program = shop.program("intel-2021")
    srun = ("srun", "-K", "--mpi=pmi2")
    assert_broken(cluster.run(*srun, *UNEVEN, program.path, env=program.env),
                  "unable to allocate shared memory")
    result = cluster.run(*srun, *UNEVEN, "--mpi-check", program.path, env=program.env)
    assert_world(result)
    assert messages(result) == ["intel-layout"] and not was_bridged(result)
    even = cluster.run(*srun, "-N2", "--ntasks-per-node=2", "--mpi-check", program.path,
                       env=program.env)
    assert_world(even)
    assert not messages(even)


@pytest.mark.parametrize("kind", ["none", "pmi2", "pmix"])
@pytest.mark.parametrize("library", ["libpmi.so", "libpmi2.so"])
def test_intel_mpi_with_a_site_modules_pmi_library(cluster, shop, kind, library):
    program = shop.program("intel-2021")
    env = {**program.env, "I_MPI_PMI_LIBRARY": system_library(library)}
    assert_world(cluster.run("srun", *UNEVEN, f"--mpi={kind}", "--mpi-check", program.path, env=env))


def test_slurms_pmix_barrier_ends_early(cluster, shop):
    late = shop.compile("late_fence", """#include <pmix.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
  pmix_proc_t self;
  char name[64];
  PMIx_Init(&self, NULL, 0);
  snprintf(name, sizeof name, "arrived.%s", getenv("SLURM_JOB_ID"));
  if (self.rank == 1) { sleep(1); fclose(fopen(name, "w")); }
  PMIx_Fence(NULL, 0, NULL, 0);
  if (self.rank == 0) puts(access(name, F_OK) == 0 ? "barrier" : "early");
  return PMIx_Finalize(NULL, 0);
}""", *flags_for("libpmix"))
    srun = ("srun", "-N2", "-n2", "--mpi=pmix")
    assert cluster.run(*srun, late).stdout == "early\n"
    assert cluster.run(*srun, "--mpi-check=bridge", late).stdout == "barrier\n"
    old = shop.program("openmpi-4.0").path
    assert "pmix-fence" in inspect(cluster, "--mpi=pmix", old)["ids"]
    assert "pmix-fence" not in inspect(cluster, "--mpi=pmix", "--tasks-per-node=4", old)["ids"]


def test_open_mpi_4_0_passes_50_runs_of_50(cluster, shop):
    program = shop.program("openmpi-4.0").path
    for _ in range(50):
        assert_world(cluster.run("srun", *UNEVEN, "--mpi=pmix", "--mpi-check", program))
