"""Debian's LAMMPS, GROMACS and parallel h5py, and real tools in front of a program.

The site's default is fix, and the step serves no PMI, so each would abort or run alone without us."""

import re
import shutil

import pytest
from expect import UNEVEN, assert_world, messages, shown

from harness.mpis import Unavailable, conda_prefix

MELT = """units lj
lattice fcc 0.8442
region box block 0 4 0 4 0 4
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
fix 1 all nve
run 10
print "energy $(etotal:%.6f)"
"""
WATER = """set -e
gmx -quiet solvate -cs spc216.gro -box 3.2 -o water.gro
printf '#include "oplsaa.ff/forcefield.itp"\\n#include "oplsaa.ff/spc.itp"\\n' >water.top
printf '[system]\\nwater\\n[molecules]\\nSOL %d\\n' $(grep -c OW water.gro) >>water.top
printf 'nsteps = 2\\ncoulombtype = reaction-field\\n' >water.mdp
gmx -quiet grompp -f water.mdp -c water.gro -p water.top -o water.tpr -maxwarn 2"""
SQUARES = """from mpi4py import MPI
import h5py
world = MPI.COMM_WORLD
with h5py.File("squares.h5", "w", driver="mpio", comm=world) as file:
    file.create_dataset("squares", (world.size,), "i")[world.rank] = world.rank ** 2
with h5py.File("squares.h5", driver="mpio", comm=world) as file:
    print(sum(file["squares"]))"""
# Debian has two builds of h5py, and under srun takes the serial one unless it is told.
PARALLEL = {"H5PY_ALWAYS_USE_MPI": 1}
FRONTS = pytest.mark.parametrize("front", [["./bind.sh"], ["strace", "-o", "/dev/null", "-e", "trace=none"]],
                                 ids=["script", "tool"])


@pytest.fixture
def fixing(cluster):
    cluster.set_plugstack("default=fix")
    cluster.script("bind.sh", 'export CUDA_VISIBLE_DEVICES=$SLURM_LOCALID\nexec "$@"')
    return cluster


def repaired(result):
    assert result.returncode == 0 and messages(result) == ["pmi-mismatch"], shown(result)
    return result.stdout + result.stderr


@FRONTS
def test_lammps(fixing, front):
    (fixing.work / "in.melt").write_text(MELT)
    lammps = ("lmp", "-log", "none", "-in", "in.melt")
    energy = re.search(r"energy -\d\.\d+", fixing.run(*lammps).stdout).group()
    output = repaired(fixing.run("srun", *UNEVEN, *front, *lammps))
    assert "with 4 MPI tasks" in output and output.count(energy) == 1, output


@FRONTS
def test_gromacs(fixing, front):
    if not (fixing.work / "water.tpr").exists():
        fixing.run("bash", "-c", WATER).check_returncode()
    output = repaired(fixing.run("srun", "-N2", "-n2", *front, "gmx_mpi", "-nobackup", "mdrun", "-ntomp", 1,
                                 "-deffnm", "water"))
    assert "Using 2 MPI processes" in output and output.count("Performance:") == 1, output


@FRONTS
def test_parallel_h5py(fixing, front):
    script = fixing.script("squares.py", SQUARES, "/usr/bin/python3")
    result = fixing.run("srun", *UNEVEN, *front, script, env=PARALLEL)
    assert result.stdout.split() == ["14"] * 4, repaired(result)


def test_h5py_that_only_links_mpi_gets_no_warning(fixing):
    result = fixing.run("srun", *UNEVEN, "python3", "-c", "import h5py; print(h5py.get_config().mpi)",
                        env=PARALLEL)
    assert (result.stdout, result.stderr) == ("True\n" * 4, ""), shown(result)


@pytest.mark.parametrize("tool", ["valgrind", "perf", "micromamba"])
def test_tools(fixing, shop, tool):
    if not shutil.which(tool):
        raise Unavailable(f"{tool} is not installed")
    options = {"valgrind": ["-q", "--tool=none"],
               "perf": ["stat", "-o", "/dev/null", "-e", "task-clock:u"],
               "micromamba": ["run", "-r", "/tmp/mamba", "-p", conda_prefix("mpich-3.2")]}[tool]
    result = fixing.run("srun", *UNEVEN, shutil.which(tool), *options, shop.program("mpich-3.2").path)
    assert_world(result)
    repaired(result)
