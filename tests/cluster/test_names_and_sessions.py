"""Names, connections and sessions within a step, beside each MPI's own mpiexec."""

import pytest
from expect import assert_lines, messages, shown

from harness.mpis import own_mpiexec

APART = ("-N2", "--ntasks-per-node=2")
CONNECTED = ["0 got 4", "1 got 2", "2 got 4", "3 got 2"]
GROUPED = ["0 got 6 2 4", "1 got 6 4 2", "2 got 6 2 4", "3 got 6 4 2"]


@pytest.mark.parametrize("mpi, source, lines", [
    ("mpich-3.2", "mpi_connect.c", CONNECTED),
    pytest.param("openmpi", "mpi_connect.c", CONNECTED, marks=pytest.mark.sanitized),
    ("openmpi-4.1", "mpi_connect.c", CONNECTED),
    ("openmpi-5.0", "mpi_connect.c", CONNECTED),
    ("mpich-4.3", "mpi_sessions.c", GROUPED),
    ("mpich-5.0", "mpi_sessions.c", GROUPED),
    pytest.param("openmpi-5.0", "mpi_sessions.c", GROUPED, marks=pytest.mark.sanitized),
])
def test_as_under_mpiexec(cluster, shop, mpi, source, lines):
    program = shop.program(mpi, source)
    assert_lines(cluster.run(*own_mpiexec(mpi, 4), program.path, timeout=30), lines)
    for kind in ("none", "pmix"):
        result = cluster.run("srun", *APART, f"--mpi={kind}", "--mpi-check", program.path, timeout=30)
        assert_lines(result, lines)


def test_a_group_is_made_while_the_other_ranks_do_without(cluster, shop):
    command = [shop.program("openmpi-5.0", "mpi_subset.c").path, cluster.work / "made"]
    for launcher in (own_mpiexec("openmpi-5.0", 4), ("srun", *APART, "--mpi=pmi2", "--mpi-check")):
        assert_lines(cluster.run(*launcher, *command, timeout=30), ["1 got 4", "3 got 4"])
        command[1].unlink()


def test_a_match_is_bridged_for_what_slurm_cannot_serve(cluster, shop):
    run = ("srun", "-N1", "-n4", "--mpi=pmix")
    program = shop.program("openmpi-4.1", "mpi_connect.c").path
    assert cluster.run(*run, "-K", program).returncode != 0
    result = cluster.run(*run, "--mpi-check", program)
    assert_lines(result, CONNECTED)
    assert messages(result) == ["pmix-services"], shown(result)


@pytest.mark.sanitized
@pytest.mark.parametrize("layout", [APART, ("-N1", "-n4")])
def test_through_libpmix(cluster, shop, layout):
    program = shop.program("libpmix", "pmix_names.c").path
    result = cluster.run("srun", *layout, "--mpi=pmix", "--mpi-check", program, timeout=30)
    assert_lines(result, ["passed"] * 4)
