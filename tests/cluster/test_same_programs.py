"""Tasks that run more than one MPI program, or change how theirs starts."""

import pytest
from differential import binder, compare, script
from expect import UNEVEN, assert_world, messages, shown, system_library

from harness.mpis import flags_for

TWO_NODES = ("-N2", "-n2")
STAYS = '"$@"; exit'


def small(shop, name, mpi, body):
    """`body` runs after MPI_Init, and has `rank` and `size`."""
    return shop.compile(f"{name}.{mpi}", f"""#include <signal.h>
#include "finalize_workaround.h"
#include "report.h"
int main(int argc, char** argv) {{
  int rank = 0, size = 0;
  setvbuf(stdout, NULL, _IOLBF, 0);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  {body}
}}""", *flags_for(mpi))


def counter(shop, mpi):
    return small(shop, "counts", mpi, 'printf("%d of %d\\n", rank, size); return MPI_Finalize();')


def caller(shop, mpi):
    return small(shop, "calls", mpi, """if (rank == 0) printf("status %d\\n", system(argv[1]));
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();""")


@pytest.mark.parametrize("outer, kind, inner, first", [("openmpi", "pmix", "mpich-3.2", ["pmix-fence"]),
                                                       ("mpich-3.2", "pmi2", "mpich-4.3", [])])
def test_a_rank_runs_a_helper_that_uses_mpi_by_itself(cluster, shop, outer, kind, inner, first):
    helper = f"env -u PMI_FD -u PMI_RANK -u PMI_SIZE {counter(shop, inner)}"
    words = (*TWO_NODES, f"--mpi={kind}", binder(cluster), caller(shop, outer), helper)
    compare(cluster, lambda trial: trial.run(*words), ["0 of 1", "status 0"], said=[*first, "second-process"])


def test_a_helper_on_pmix_is_kept_out_and_the_ranks_go_on(cluster, shop):
    result = cluster.run("srun", *TWO_NODES, "--mpi-check", binder(cluster), caller(shop, "mpich-3.2"),
                         counter(shop, "openmpi"), timeout=20)
    assert (result.returncode, messages(result)) == (0, ["pmi-mismatch", "second-process"]), shown(result)


@pytest.mark.parametrize("mpi, outcome, said", [("openmpi-5.0", "joined", []),
                                                ("openmpi-4.0", "refused", ["second-process"])])
def test_two_pmix_libraries_in_one_process(cluster, shop, mpi, outcome, said):
    """The MPI has a PMIx of its own (5 or 3), and the program also uses the system's."""
    program = small(shop, "two-pmix", mpi, f"""void* dlopen(const char*, int);
  void* dlsym(void*, const char*);
  char self[512];
  void* own_symbols_first = dlopen("{system_library('libpmix.so.2')}", 2 | 8);
  int (*init)(void*, void*, size_t) = dlsym(own_symbols_first, "PMIx_Init");
  puts(init(self, NULL, 0) == 0 ? "joined" : "refused");
  return MPI_Barrier(MPI_COMM_WORLD) || MPI_Finalize();""")
    result = cluster.run("srun", *TWO_NODES, "--mpi-check", binder(cluster), program, timeout=30)
    assert (result.returncode, result.stdout) == (0, f"{outcome}\n" * 2), shown(result)
    assert messages(result) == ["pmi-mismatch", *said], shown(result)


@pytest.mark.parametrize("layout, lines", [(["-n1"], ["0 of 1"]), (TWO_NODES, ["0 of 2", "1 of 2"])])
def test_one_open_mpi_after_another(cluster, shop, layout, lines):
    task = script(cluster, f'{counter(shop, "openmpi")} && {counter(shop, "openmpi-5.0")}')
    result = cluster.run("srun", *layout, "--mpi-check", task)
    assert (sorted(result.stdout.splitlines()), result.stderr) == (sorted(lines * 2), ""), shown(result)


@pytest.mark.sanitized
def test_open_mpis_of_every_pmix_follow_one_another_on_a_shared_node(cluster, shop):
    order = ["openmpi-4.1", "openmpi-5.0", "openmpi-4.0", "openmpi", "openmpi-4.1", "openmpi"]
    task = script(cluster, " && ".join(str(shop.program(mpi).path) for mpi in order))
    assert_world(cluster.run("srun", *UNEVEN, "--mpi-check", task), runs=len(order))


def test_a_script_names_intel_mpis_pmi_library(cluster, shop):
    task = script(cluster, f'export I_MPI_PMI_LIBRARY={system_library("libpmi.so.0")}; exec "$@"')
    program = counter(shop, "intel-2021")
    compare(cluster, lambda trial: trial.run(*TWO_NODES, task, program, env=shop.program("intel-2021").env),
            ["0 of 2", "1 of 2"])


@pytest.mark.parametrize("mpi", ["mpich", "mpich-4.3", "mpich-5.0"])
def test_a_crash_after_finalize_costs_no_results(cluster, shop, mpi):
    program = small(shop, "late-crash", mpi, """MPI_Finalize();
  if (rank == 1) raise(SIGSEGV);
  sleep(1);
  puts("results");""")
    compare(cluster, lambda trial: trial.run("-N1", "-n2", "--mpi=pmi2", script(cluster, STAYS), program),
            ["results"], 139)


@pytest.mark.parametrize("mpi", ["mpich-4.3", "mpich-5.0"])
@pytest.mark.parametrize("nodes", [1, 2])
def test_a_crash_before_finalize_still_ends_the_step(cluster, shop, mpi, nodes):
    program = small(shop, "early-crash", mpi, "if (rank == 1) raise(SIGKILL); pause();")
    result = cluster.run("srun", f"-N{nodes}", "-n2", "--mpi-check", binder(cluster), program, timeout=20)
    assert (result.returncode, messages(result)) == (137, ["pmi-mismatch", "rank-ended"]), shown(result)


def test_a_task_in_a_network_of_its_own(cluster, shop):
    program = shop.program("libpmi2").path
    assert_world(cluster.run("srun", *UNEVEN, "--mpi=pmi2", "--mpi-check", "unshare", "-Urn", program))
