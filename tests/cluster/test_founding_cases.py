"""The launches that mpi-check was founded on. Cases 2 and 5 are in test_findings.py."""

import pytest
from expect import UNEVEN, assert_broken, assert_world, messages, system_library, was_bridged

from harness.cluster import Cluster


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
        near_miss = cluster.run("srun", *UNEVEN, "--mpi=pmix", "--mpi-check", new,
                                env={"SLURM_PMIX_FENCE": "ring"})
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
