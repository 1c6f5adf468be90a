"""The site's default never makes one world of tasks that are meant to work apart."""

import pytest
from expect import UNEVEN, assert_world, messages, shown

from harness.mpis import conda_prefix, flags_for
from harness.world import fault_in

FARM = """import os
from mpi4py import MPI
case = int(os.environ["SLURM_PROCID"])
total = MPI.COMM_WORLD.allreduce(10 * (case + 1))
if MPI.COMM_WORLD.rank == 0:
    print("case", case, "result", total)"""


@pytest.fixture
def hello(shop):
    return shop.program("mpich-3.2").path


@pytest.fixture
def alone():
    """Gives mpi4py Open MPI 5, whose copies run where those of version 4 abort."""
    return {"LD_LIBRARY_PATH": conda_prefix("openmpi-5.0") / "lib"}


def as_on_plain_slurm(cluster, *words, env=None):
    cluster.set_plugstack(lines=[])
    plain = cluster.run("srun", "-wn1,n2", *words, env=env)
    cluster.set_plugstack("default=fix")
    result = cluster.run("srun", "-wn1,n2", *words, env=env)
    assert plain.returncode == 0 and plain.stdout, shown(plain)
    assert result.returncode == 0, shown(result)
    assert sorted(result.stdout.splitlines()) == sorted(plain.stdout.splitlines()), shown(result)
    return result


def test_a_python_farm(cluster, alone):
    farm = cluster.script("farm.py", FARM, "/usr/bin/python3")
    result = as_on_plain_slurm(cluster, "-N2", "-n2", "python3", farm, env=alone)
    assert sorted(result.stdout.splitlines()) == ["case 0 result 10", "case 1 result 20"]
    assert messages(result) == ["pmi-mismatch"] and "farm.py uses SLURM_PROCID" in result.stderr
    assert "This works" not in result.stderr and "add --mpi-check" in result.stderr
    assert cluster.run("srun", "-N2", "-n2", "--mpi-check", farm).stdout == "case 0 result 30\n"


def test_python_in_which_only_the_first_task_imports_mpi4py(cluster, alone):
    script = cluster.script("first.py", "import os\nif os.environ['SLURM_PROCID'] == '0':\n"
                            "    from mpi4py import MPI\n    print(MPI.COMM_WORLD.size)", "/usr/bin/python3")
    for layout in (UNEVEN, ["-N2", "-n2"]):
        assert not messages(as_on_plain_slurm(cluster, *layout, script, env=alone))


@pytest.mark.parametrize("body", [
    'mkdir -p case$SLURM_PROCID; cd case$SLURM_PROCID; exec "$@"',
    'exec "$@" input.$((SLURM_LOCALID + 1))',
    'cd "$(mktemp -d)" && "$@"',
    '. "$(dirname "$0")/pick.sh"; "$@" $CASE',
    './pick.sh; "$@"',
    '"$@" a & "$@" b & wait',
], ids=["folder", "input", "temporary", "sourced", "helper", "several"])
def test_a_wrapper_that_gives_each_task_its_own_case(cluster, hello, body):
    cluster.script("pick.sh", "CASE=case$SLURM_PROCID")
    result = as_on_plain_slurm(cluster, *UNEVEN, cluster.script("cases.sh", body), hello)
    assert "size=4" not in result.stdout and "bridging" not in result.stderr


def test_tasks_that_take_turns(cluster, hello):
    perl = cluster.script("turns.pl", "open $lock, '>lock'; flock $lock, 2; system @ARGV", "/usr/bin/perl")
    for front in (["flock", "lock"], [perl]):
        assert fault_in(as_on_plain_slurm(cluster, *UNEVEN, *front, hello), 4) == "runs-alone"


@pytest.mark.parametrize("lines", ["0-1 {hello} a\n2-3 {hello} b", "0 {hello}\n1-3 sleep 0.2"],
                         ids=["cases", "sleep"])
def test_multi_prog(cluster, hello, lines):
    (cluster.work / "farm.conf").write_text(lines.format(hello=hello) + "\n")
    result = as_on_plain_slurm(cluster, *UNEVEN, "--multi-prog", "farm.conf")
    assert messages(result) == ["pmi-mismatch"] and "--multi-prog" in result.stderr, shown(result)


def test_one_broken_case_does_not_end_the_others(cluster, shop, hello):
    (cluster.work / "broken.conf").write_text(f"0-2 {hello}\n3 {shop.lost_program()}\n")
    cluster.set_plugstack("default=fix")
    result = cluster.run("srun", *UNEVEN, "--multi-prog", "broken.conf")
    assert result.returncode == 127 and result.stdout.count("size=1") == 3, shown(result)


def test_programs_that_match_stay_one_world_when_one_is_in_a_script(cluster, shop):
    program = shop.program("openmpi").path
    (cluster.work / "coupled.conf").write_text(f"0-2 {program}\n3 {cluster.script('part.sh', program)}\n")
    cluster.set_plugstack("default=fix")
    assert_world(cluster.run("srun", *UNEVEN, "--mpi=pmix", "--multi-prog", "coupled.conf"))


def test_a_program_that_asks_for_its_task_number(cluster, shop):
    source = ('#include <mpi.h>\n#include <stdio.h>\n#include <stdlib.h>\n'
              'int main() { int size; MPI_Init(0, 0); MPI_Comm_size(MPI_COMM_WORLD, &size);'
              'printf("case %s of %d\\n", getenv("SLURM_PROCID"), size); return MPI_Finalize(); }')
    program = shop.compile("farm/cases", source, *flags_for("mpich-3.2"))
    result = as_on_plain_slurm(cluster, "-N2", "-n2", program)
    assert "case 1 of 1" in result.stdout and messages(result) == ["pmi-mismatch"]
    # Copies of Open MPI 4 abort, which nobody can have meant.
    aborting = shop.compile("farm/aborting", source, *flags_for("openmpi-4.0"))
    assert "case 1 of 2" in cluster.run("srun", "-N2", "-n2", aborting).stdout
