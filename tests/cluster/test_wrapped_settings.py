"""`env NAME=value` and `env -u NAME` act after our edits, and must not undo them."""

import pytest
from expect import UNEVEN, assert_broken, assert_world, messages, shown, was_bridged

from harness.world import ranks_in

# The client, --mpi, env's words, the finding, and whether it is cured by the bridge.
CASES = [
    ("openmpi-4.0", "pmi2", "OMPI_MCA_pmix=s2", "pmi-mismatch", True),
    ("mpich-3.2", "none", "-u PMI_FD nice env PMI_RANK=0", "pmi-mismatch", True),
    ("mpich-4.3", "pmi2", "MPIR_CVAR_PMI_VERSION=2", "pmi-mismatch", True),
    ("intel-2021", "pmi2", "I_MPI_PMI_LIBRARY=/opt/old/libpmi2.so", "intel-pmi-library", True),
    ("libpmix", "none", "PMIX_MCA_psec=munge PMIX_MCA_gds=^hash", "pmi-mismatch", True),
    ("libpmix", "pmix", "PMIX_MCA_psec=munge", "pmix-security", False),
    ("mpich-5.0", "pmi2", "PMIX_NAMESPACE=outer", "stale-pmi-variables", False),
]


@pytest.mark.parametrize("client, kind, words, finding, bridged", CASES)
def test_a_repair_outlasts_env(cluster, shop, client, kind, words, finding, bridged):
    program = shop.program(client)
    srun = ("srun", *UNEVEN, "-K", f"--mpi={kind}")
    command = ("env", *words.split(), program.path)
    assert_broken(cluster.run(*srun, *command, env=program.env))
    result = cluster.run(*srun, "--mpi-check", *command, env=program.env)
    assert_world(result)
    assert messages(result) == [finding] and was_bridged(result) == bridged, shown(result)


@pytest.mark.parametrize("words", ["LD_LIBRARY_PATH=/opt/lib", "-u LD_LIBRARY_PATH"])
def test_the_bundled_library_outlasts_env(cluster, shop, words):
    """Slurm's libpmi would make a world too, but it gives the job's ID as the application number."""
    command = ("env", *words.split(), shop.program("libpmi").path)
    for mode, bundled in (("off", False), ("bridge", True)):
        result = cluster.run("srun", *UNEVEN, f"--mpi-check={mode}", *command)
        assert_world(result)
        assert {rank["appnum"] == "0" for rank in ranks_in(result.stdout)} == {bundled}, shown(result)


def test_the_users_other_settings_stay(cluster):
    script = cluster.script("show.sh", 'echo "$OMPI_MCA_pmix $KEPT ${GONE-gone} $LD_LIBRARY_PATH $1"')
    command = ("env", "-u", "GONE", "OMPI_MCA_pmix=s2", "KEPT=yes", "LD_LIBRARY_PATH=/opt/lib", script,
               "OMPI_MCA_pmix=s1")
    warned = cluster.run("srun", "-n2", "--mpi-check=warn", *command, env={"GONE": 1})
    assert warned.stdout == "s2 yes gone /opt/lib OMPI_MCA_pmix=s1\n" * 2 and not messages(warned)
    fixed = cluster.run("srun", "-n2", "--mpi-check", *command, env={"GONE": 1})
    component, kept, gone, path, argument = fixed.stdout.splitlines()[0].split()
    assert component != "s2" and path.endswith(":/opt/lib") and not messages(fixed), shown(fixed)
    assert (kept, gone, argument) == ("yes", "gone", "OMPI_MCA_pmix=s1")
