"""Names, connections and sessions within a step, beside each MPI's own mpiexec."""

import pytest
from expect import messages, shown

from harness.mpis import DEBIAN_PACKAGES, conda_prefix

APART = ("-N2", "--ntasks-per-node=2")
CONNECTED = ["0 got 4", "1 got 2", "2 got 4", "3 got 2"]
GROUPED = ["0 got 6 2 4", "1 got 6 4 2", "2 got 6 2 4", "3 got 6 4 2"]


def under_own_mpiexec(cluster, mpi, program):
    mpiexec = f"mpiexec.{mpi}" if mpi in DEBIAN_PACKAGES else conda_prefix(mpi) / "bin/mpiexec"
    crowded = {"OMPI_MCA_rmaps_base_oversubscribe": 1, "OMPI_MCA_plm_rsh_agent": "false",
               "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}
    return cluster.run(mpiexec, "-n", 4, program.path, env={**crowded, **program.env}, timeout=30)


def assert_lines(result, lines):
    assert result.returncode == 0 and sorted(result.stdout.splitlines()) == lines, shown(result)


@pytest.mark.parametrize("mpi, source, lines", [
    ("mpich-3.2", "mpi_connect.c", CONNECTED),
    pytest.param("openmpi", "mpi_connect.c", CONNECTED, marks=pytest.mark.sanitized),
    ("openmpi-4.1", "mpi_connect.c", CONNECTED),
    ("openmpi-5.0", "mpi_connect.c", CONNECTED),
    ("mpich-4.3", "mpi_sessions.c", GROUPED),
    ("mpich-5.0", "mpi_sessions.c", GROUPED),
])
def test_as_under_mpiexec(cluster, shop, mpi, source, lines):
    program = shop.program(mpi, source)
    assert_lines(under_own_mpiexec(cluster, mpi, program), lines)
    for kind in ("none", "pmix"):
        result = cluster.run("srun", *APART, f"--mpi={kind}", "--mpi-check", program.path, timeout=30)
        assert_lines(result, lines)


def test_a_group_of_open_mpi_fails_at_once(cluster, shop):
    program = shop.program("openmpi-5.0", "mpi_sessions.c").path
    result = cluster.run("srun", *APART, "--mpi-check", program, timeout=30)
    assert result.returncode != 0 and messages(result)[-1] == "abort", shown(result)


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
