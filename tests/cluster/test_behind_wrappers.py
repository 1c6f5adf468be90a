"""An MPI program among the arguments of another command, or in the user's own Python code."""

import shutil

import pytest
from expect import UNEVEN, assert_world, messages, shown, was_bridged

from harness.mpis import conda_prefix, flags_for
from harness.world import fault_in

BIND = 'export CUDA_VISIBLE_DEVICES=$SLURM_LOCALID\nexec "$@"'
SUM = "print(MPI.COMM_WORLD.size, MPI.COMM_WORLD.allreduce(MPI.COMM_WORLD.rank))"
RUN = ('#include <unistd.h>\n'
       'int main(int count, char** words) { return execvp(words[2], words + 2) + count; }')


@pytest.fixture
def hello(shop):
    """It speaks PMI-1, so under the default --mpi=none it runs alone."""
    return shop.program("mpich-3.2").path


@pytest.fixture
def bind(cluster):
    return cluster.script("bind.sh", BIND)


@pytest.fixture
def fixing(cluster):
    cluster.set_plugstack("default=fix")
    return cluster


@pytest.mark.parametrize("front", [
    ["./bind.sh"],
    ["bash", "bind.sh", "env", "A=b", "./bind.sh"],
    ["sh", "-c", '"$0"; exit'],
    ["strace", "-o", "/dev/null", "-e", "trace=none"],
    ["./bind.sh", "gdb", "-batch-silent", "-nx", "-ex", "run", "--args"],
    ["python3", "-c", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"],
    ["perl", "-e", "exec @ARGV"],
    ["unheard-of", "true"],
], ids=["script", "scripts", "inline", "strace", "gdb", "python", "perl", "unknown"])
def test_the_sites_default_repairs_behind_any_tool(fixing, shop, bind, hello, front):
    if front[0] == "unheard-of":
        front = [shop.compile("unheard-of", RUN), *front[1:]]
    result = fixing.run("srun", *UNEVEN, *front, hello)
    assert_world(result)
    assert messages(result) == ["pmi-mismatch"] and "bridging" in result.stderr, shown(result)


@pytest.mark.parametrize("front", [["./bind.sh"], ["strace", "-o", "/dev/null", "-e", "trace=none"]],
                         ids=["script", "tool"])
@pytest.mark.parametrize("mode", ["fix", "strict"])
def test_a_match_behind_a_wrapper_is_left_alone(cluster, bind, hello, mode, front):
    cluster.set_plugstack(f"default={mode}")
    result = cluster.run("srun", *UNEVEN, "--mpi=pmi2", *front, hello)
    assert_world(result)
    assert not was_bridged(result) and not result.stderr, shown(result)


@pytest.mark.parametrize("mode", ["warn", "strict", "fix"])
def test_a_tool_that_only_reads_the_program_gets_no_message(cluster, hello, mode):
    cluster.set_plugstack(f"default={mode}")
    reader = cluster.script("reader.sh", 'ldd "$1"; mpi-check inspect --mpi=pmi2 "$1"')
    for command in (["ldd"], [reader], ["gdb", "-batch", "-nx", "-ex", "info files"], ["cksum"]):
        result = cluster.run("srun", "-N2", "-n3", *command, hello)
        assert result.returncode == 0 and result.stdout and not result.stderr, shown(result)


@pytest.mark.parametrize("client, layout", [("mpich-3.2", UNEVEN), ("openmpi", UNEVEN),
                                            ("mpich-3.2", ["-N1", "-n2"])])
def test_strict_ends_the_step_when_a_rank_starts_mpi(cluster, shop, bind, client, layout):
    program = shop.program(client).path
    result = cluster.run("srun", *layout, "--mpi-check=strict", bind, program)
    assert result.returncode == 1 and not result.stdout, shown(result)
    assert messages(result) == ["pmi-mismatch"] and "On node" not in result.stderr, shown(result)
    command = result.stderr.split("This works: ")[1].splitlines()[0]
    assert_world(cluster.run("bash", "-c", command), int(layout[1][2:]))


def test_strict_without_the_plugin(cluster, bind, hello):
    cluster.set_plugstack(lines=[])
    for layout in (UNEVEN, ["-N1", "-n2"]):
        result = cluster.run("srun", *layout, "mpi-check", "run", "--mode=strict", bind, hello)
        assert result.returncode != 0 and not result.stdout, shown(result)
        assert messages(result) == ["pmi-mismatch"], shown(result)


def test_a_wrapper_that_makes_the_match_is_believed(cluster, shop):
    """MPICH 5.0 speaks what it is told to, and Slurm rejects its PMI-2."""
    cluster.set_plugstack("default=strict")
    program = shop.program("mpich-5.0").path
    (cluster.work / "settings.sh").write_text("export MPIR_CVAR_PMI_VERSION=$(echo 1)\n")
    for setting in ("export MPIR_CVAR_PMI_VERSION=1", ". ./settings.sh"):
        wrapper = cluster.script("pins.sh", f'{setting}\nexec "$@"')
        result = cluster.run("srun", "-N1", "-n2", "--mpi=pmi2", wrapper, program,
                             env={"MPIR_CVAR_PMI_VERSION": "2"})
        assert_world(result, 2)
        assert not messages(result), shown(result)


def test_a_wrapper_hides_no_finding(cluster, shop, bind):
    library = shop.library("behind/libio.so", "int MPI_Barrier(); int io() { return MPI_Barrier(); }",
                           *flags_for("openmpi"))
    mixed = shop.compile("behind/mixed", "mpi_hello.c", *flags_for("mpich-3.2"), "-Wl,--no-as-needed",
                         library, f"-Wl,-rpath,{library.parent}")
    lost = shop.lost_program()
    lib = f"{lost.parent}/found:{conda_prefix('mpich-3.2')}/lib"
    run = ("srun", *UNEVEN, "--mpi=pmi2", "--mpi-check")
    for program, finding in ((mixed, "two-mpis"), (lost, "missing-library")):
        bare, wrapped = cluster.run(*run, program), cluster.run(*run, bind, program)
        assert messages(bare) == messages(wrapped) == [finding], shown(wrapped)
        assert bare.stderr.splitlines()[1] in wrapped.stderr
    for setting in (f"export LD_LIBRARY_PATH={lib}:$LD_LIBRARY_PATH", f'eval "export LD_LIBRARY_PATH={lib}"'):
        result = cluster.run(*run, cluster.script("provides.sh", f'{setting}\nexec "$@"'), lost)
        assert_world(result)
        assert not messages(result), shown(result)


def test_a_wrapper_with_its_own_mpirun_is_left_alone(fixing, shop):
    wrapper = fixing.script("own.sh", 'mpiexec.mpich -launcher fork -hosts localhost -n 2 "$@"')
    result = fixing.run("srun", "-N1", "-n2", wrapper, shop.program("mpich").path)
    assert result.stdout.count("size=2") == 4 and "agent" not in result.stdout, shown(result)
    assert not messages(result), shown(result)


def test_a_conda_environment_is_searched(fixing, shop, hello):
    """The tool is a stand-in with conda's arguments; tests/applications has micromamba itself."""
    environment = shop.folder / "envs/solver"
    for folder in ("bin", "conda-meta"):
        (environment / folder).mkdir(parents=True)
    shutil.copy(hello, environment / "bin/solver")
    tool = fixing.script("conda", "import os, sys\n"
                         "os.execv(sys.argv[3] + '/bin/' + sys.argv[4], sys.argv[4:])",
                         "/usr/bin/python3")
    assert_world(fixing.run("srun", *UNEVEN, tool, "run", "-p", environment, "solver"))


@pytest.fixture
def package(cluster):
    """A package that is installed as pip would, and whose second module imports mpi4py."""
    prefix = cluster.work / "pip"
    folder = prefix / "lib/site-packages/solver"
    folder.mkdir(parents=True, exist_ok=True)
    (prefix / "bin").mkdir(exist_ok=True)
    (folder / "__init__.py").write_text("")
    (folder / "__main__.py").write_text("from .cli import main\nmain()\n")
    (folder / "cli.py").write_text("def main():\n    from . import core\n    core.solve()\n")
    (folder / "core.py").write_text(f"from mpi4py import MPI\ndef solve():\n    {SUM}\n")
    cluster.script("pip/bin/solve", "import sys\nfrom solver.cli import main\n"
                   "if __name__ == '__main__':\n    sys.exit(main())", "/usr/bin/python3")
    (cluster.work / "own_core.py").write_text(f"from mpi4py import MPI\n{SUM}\n")
    (cluster.work / "own.py").write_text("import os, own_core\n")
    return {"PYTHONPATH": folder.parent}


@pytest.mark.parametrize("command", [["python3", "-um", "solver"], ["pip/bin/solve"],
                                     ["./bind.sh", "python3", "own.py"]], ids=["m", "console", "own"])
def test_the_sites_default_repairs_the_users_python(fixing, bind, package, command):
    result = fixing.run("srun", *UNEVEN, *command, env=package)
    assert result.stdout.split() == ["4", "6"] * 4, shown(result)
    assert messages(result) == ["pmi-mismatch"], shown(result)


def test_strict_runs_python_that_never_reaches_its_import(cluster):
    script = cluster.script("maybe.py", "import sys\nif sys.argv[1:]:\n    from mpi4py import MPI\n"
                            f"    {SUM}\nprint('done')", "/usr/bin/python3")
    result = cluster.run("srun", *UNEVEN, "--mpi-check=strict", script)
    assert (result.returncode, result.stdout, result.stderr) == (0, "done\n" * 4, ""), shown(result)
    result = cluster.run("srun", *UNEVEN, "--mpi-check=strict", script, "parallel")
    assert (result.returncode, result.stdout, messages(result)) == (1, "", ["pmi-mismatch"]), shown(result)


def test_warn_reports_once_behind_a_wrapper(cluster, bind, hello):
    result = cluster.run("srun", *UNEVEN, "--mpi-check=warn", bind, hello)
    assert fault_in(result, 4) == "runs-alone" and messages(result) == ["pmi-mismatch"], shown(result)
