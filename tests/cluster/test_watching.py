"""An MPI that no file gives away is noticed while it runs, and gets one warning."""

import pytest
from expect import UNEVEN, assert_world, messages, shown

from harness import containers
from harness.cluster import wait_until
from harness.mpis import conda_prefix, flags_for
from harness.world import fault_in


@pytest.fixture
def hello(shop):
    return shop.program("mpich-3.2").path


@pytest.fixture
def slow(shop):
    """It lives long enough to be seen on a busy machine."""
    source = ("#include <mpi.h>\n#include <unistd.h>\n"
              "int main() { usleep(400000); MPI_Init(0, 0); return MPI_Finalize(); }")
    return shop.compile("watched/slow", source, *flags_for("mpich-3.2"))


def assert_one_warning(result, text="This works: "):
    assert result.returncode == 0 and messages(result) == ["pmi-mismatch"], shown(result)
    assert "warning" in result.stderr and text in result.stderr, shown(result)


@pytest.mark.parametrize("mode", ["warn", "strict", "fix"])
def test_a_script_that_spells_the_program_out(cluster, hello, mode):
    cluster.set_plugstack(f"default={mode}")
    result = cluster.run("srun", *UNEVEN, cluster.script("job.sh", f"APP={hello}\necho -n\n$APP"))
    assert fault_in(result, 4) == "runs-alone"
    assert_one_warning(result)
    assert_world(cluster.run("bash", "-c", result.stderr.split("This works: ")[1].splitlines()[0]))


@pytest.mark.parametrize("mode, layout", [("warn", UNEVEN), ("fix", ["-N2", "-n2"]),
                                          ("fix", ["-N4", "-n12"])])
def test_a_computed_name(cluster, slow, mode, layout):
    cluster.set_plugstack(f"default={mode}")
    script = cluster.script("computed.sh", f'sleep 0.1; (sh -c "$(echo {slow}); true"; true)')
    assert_one_warning(cluster.run("srun", *layout, script))


@pytest.mark.parametrize("mpi", ["mpich", "mpich-4.3", "mpich-5.0", "openmpi-5.0"])
def test_each_mpi_is_seen(cluster, shop, mpi):
    """Those of conda-forge need libicudata, a library without code."""
    source = ("#include <mpi.h>\n#include <unistd.h>\n"
              "int main(int count, char** words) { sleep(1); return count > 1 && MPI_Init(0, 0); }")
    program = shop.compile(f"watched/{mpi}", source, *flags_for(mpi))
    cluster.set_plugstack("default=fix")
    assert_one_warning(cluster.run("srun", "-N1", "-n2", cluster.script("any.sh", f"$(echo {program})")))


def test_an_interpreter_that_loads_mpi_by_name(cluster):
    """Julia and R do as ctypes does here."""
    cluster.set_plugstack("default=fix")
    code = (f"import ctypes, time; mpi = ctypes.CDLL('{conda_prefix('mpich-3.2')}/lib/libmpi.so')\n"
            "time.sleep(0.4); mpi.MPI_Init(None, None); mpi.MPI_Finalize()")
    assert_one_warning(cluster.run("srun", *UNEVEN, "python3", "-c", code), "MPICH 3.2.1")
    assert not cluster.run("srun", *UNEVEN, "--mpi=pmi2", "python3", "-c", code).stderr


def test_mpi4py_through_another_package(cluster):
    folder = cluster.work / "other/site-packages"
    folder.mkdir(parents=True)
    (folder / "simulator.py").write_text("from mpi4py import MPI\n")
    cluster.set_plugstack("default=fix")
    result = cluster.run("srun", *UNEVEN, "python3", "-c", "import simulator", env={"PYTHONPATH": folder})
    assert messages(result) == ["pmi-mismatch"] and "seen running" in result.stderr, shown(result)


def test_two_mpis_that_python_loads(cluster):
    code = (f"import ctypes, time; ctypes.CDLL('{conda_prefix('mpich-3.2')}/lib/libmpi.so')\n"
            "ctypes.CDLL('libmpi.so.40'); time.sleep(0.4)")
    result = cluster.run("srun", *UNEVEN, "--mpi=pmi2", "--mpi-check=warn", "python3", "-c", code)
    assert messages(result) == ["two-mpis"], shown(result)


@pytest.mark.parametrize("options", [["--mpi=pmi2", "--mpi-check=warn"], ["--mpi-check"]])
def test_a_command_that_drops_the_servers_variables(cluster, slow, options):
    result = cluster.run("srun", *UNEVEN, *options, "env", "-i", slow)
    assert_one_warning(result, "without the environment variables")


@pytest.mark.parametrize("options, text", [([], "This works: "), (["--cleanenv"], "use --mpi-check")])
def test_in_a_container(cluster, shop, slow, options, text):
    image = containers.make_image(shop.folder / "images/watched")
    cluster.set_plugstack("default=fix")
    command = (containers.apptainer(), "exec", "--bind", ",".join(containers.binds(shop)), *options, image,
               containers.PROGRAMS / slow.relative_to(shop.folder))
    assert_one_warning(cluster.run("srun", *UNEVEN, *command), text)


@pytest.mark.parametrize("body, options", [
    ("$(echo {slow})", ["--mpi=pmi2"]),
    ("$(echo {slow})", ["-N1", "-n1"]),
    ('[ $SLURM_PROCID != 0 ] || {slow}', []),
    ("if [ -e /no/such ]; then {slow}; fi; ldd {slow} >/dev/null; sleep 0.2", []),
    ("mpiexec.mpich -launcher fork -hosts localhost -n 1 {slow}", []),
    ("mpi-check run --mode=bridge {slow} 2>/dev/null", []),
    ("$(echo {linked})", []),
], ids=["match", "one-task", "first-task", "not-run", "mpiexec", "bridged", "only-linked"])
def test_near_misses_are_silent(cluster, shop, slow, body, options):
    linked = shop.compile("watched/linked", "int usleep(int); int main() { return usleep(300000); }",
                          "-Wl,--no-as-needed", *flags_for("mpich-3.2"))
    cluster.set_plugstack("default=fix")
    script = cluster.script("near.sh", body.format(slow=slow, linked=linked))
    result = cluster.run("srun", *UNEVEN, *options, script)
    assert (result.returncode, result.stderr) == (0, ""), shown(result)


def test_one_watcher_for_a_step_and_its_death_is_harmless(cluster):
    cluster.set_plugstack("default=fix")
    script = cluster.script("wide.sh", "echo; while [ ! -e wide.done ]; do sleep 0.5; done")
    process = cluster.start("srun", "-N2", "-n128", "--overcommit", script)
    for _ in range(128):
        process.stdout.readline()
    ours = {pid: name for pid, name in cluster.job_processes().items() if name.startswith("mpi-check")}
    assert list(ours.values()) == ["mpi-check-watch"]
    cluster.run("kill", "-KILL", *ours).check_returncode()
    wait_until(lambda: not ours.keys() & cluster.job_processes().keys(), "the watcher's end")
    (cluster.work / "wide.done").touch()
    result = cluster.finish(process)
    assert (result.returncode, result.stderr) == (0, ""), shown(result)
