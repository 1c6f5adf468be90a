"""`mpi-check inspect` of a library, a Python script, a wrapper, a container or a folder."""

import json
import os
import shutil

import pytest
from expect import UNEVEN, assert_broken, assert_world, inspect, shown

from harness import containers
from harness.mpis import conda_prefix, flags_for

BARRIER = "#include <mpi.h>\nint meet(void) { return MPI_Barrier(MPI_COMM_WORLD); }"


@pytest.fixture
def hello(shop):
    return shop.program("mpich-3.2").path


@pytest.fixture
def folder(cluster, request):
    path = cluster.work / request.node.originalname
    path.mkdir()
    yield path
    shutil.rmtree(path)


def squeezed(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_a_library_is_judged_by_the_mpi_that_it_would_load(cluster, shop):
    inner = shop.library("subjects/libmeet.so", BARRIER, *flags_for("mpich-3.2"))
    outer = shop.library("subjects/libouter.so", "int meet(void); int f(void) { return meet(); }", inner,
                         "-Wl,-rpath,$ORIGIN")
    for library in (inner, outer, conda_prefix("mpich-3.2") / "lib/libmpi.so"):
        report = inspect(cluster, library)
        assert (report["runtime"]["version"], report["status"]) == ("3.2.1", 1)
        assert report["types"]["pmi2"]["outcome"] == "works"
    assert squeezed(cluster.run("mpi-check", "inspect", outer).stdout)[0] == f"library {outer}"


def test_a_library_without_an_mpi_of_its_own(cluster, shop):
    serial = shop.library("subjects/libserial.so", "#include <stdio.h>\nvoid f(void) { puts(\"\"); }")
    assert inspect(cluster, serial)["verdict"] == "not-mpi"
    unlinked = shop.library("subjects/libunlinked.so", BARRIER, flags_for("mpich-3.2")[0],
                            "-Wl,--no-as-needed", "-lc")
    result = cluster.run("mpi-check", "inspect", unlinked)
    assert result.returncode == 3 and "it uses MPI, but" in result.stdout, shown(result)


def test_a_python_extension_and_a_script_without_a_first_line(cluster, folder):
    (folder / "job.py").write_text("from mpi4py import MPI\n")
    (folder / "plain.py").write_text("print('srun ./app')\n")
    extension = cluster.run("python3", "-c", "import importlib.util as u; "
                            "print(u.find_spec('mpi4py.MPI').origin)").stdout.strip()
    runtime = inspect(cluster, extension)["runtime"]
    assert runtime["name"] == "Open MPI"
    assert inspect(cluster, folder / "job.py")["runtime"] == runtime
    assert inspect(cluster, f"{folder.name}/job.py")["runtime"] == runtime
    plain = inspect(cluster, folder / "plain.py")
    assert (plain["verdict"], plain["findings"]) == ("undetermined", [])


@pytest.mark.parametrize("body, expected, row", [
    ('export CUDA_VISIBLE_DEVICES=$SLURM_LOCALID\nexec "$@"', ("written", False, False, 1), "behind "),
    ('[ $# -gt 0 ] || complain "start it with srun"\nexec "$@"', ("written", False, False, 1), "behind "),
    ('cd case$SLURM_PROCID\nexec "$@"', ("written", True, False, 1), "farm the tasks may be meant"),
    ('module load mpi\nexec "$@"', ("written", False, True, 3), "doubt a wrapper changes"),
    (None, ("possible", False, False, 1), "if the wrapper really starts this program")],
    ids=["binding", "message", "farm", "module", "tool"])
def test_a_wrapper_and_its_program(cluster, hello, body, expected, row):
    front = [cluster.script("front.sh", body)] if body else ["gdb", "-batch", "-ex", "run", "--args"]
    report = inspect(cluster, *front, hello)
    assert (report["program"], report["behind"], report["verdict"]) == (
        str(hello), [str(front[0])], "mismatch")
    assert expected == (report["sight"], bool(report["separate_work"]), bool(report["doubts"]),
                        report["status"])
    text = cluster.run("mpi-check", "inspect", *front, hello).stdout
    assert any(line.startswith(row) for line in squeezed(text)), text


def test_an_option_of_ours_after_the_program(cluster, hello, folder):
    late = cluster.run("mpi-check", "inspect", hello, "-v", "--mpi", "pmi2")
    assert f"Did you mean: mpi-check inspect --mpi pmi2 {hello} -v\n" in late.stderr
    assert "not compatible with --mpi=none" in late.stdout
    assert not cluster.run("mpi-check", "inspect", "--", hello, "--json").stderr
    assert not cluster.run("mpi-check", "inspect", hello, "--mpi-ranks=2").stderr
    survey = cluster.run("mpi-check", "inspect", folder, "--json")
    assert survey.returncode == 2 and f"mpi-check inspect --json {folder}" in survey.stderr


@pytest.fixture(scope="module")
def image(shop):
    return containers.make_image(shop.folder / "images/inspected")


def apptainer(shop, image, *options):
    return [containers.apptainer(), "exec", "--bind", ",".join(containers.binds(shop)), *options, image]


def charliecloud(shop, image):
    binds = [f"--bind={bind}" for bind in containers.binds(shop)]
    return ["env", "USER=jobuser", "ch-run", *binds, image, "--"]


@pytest.mark.parametrize("engine", [apptainer, charliecloud])
def test_the_containers_files_count(cluster, shop, image, engine):
    program = containers.inside(shop.program("mpich-3.2"))
    command = [*engine(shop, image), program]
    report = inspect(cluster, *command)
    assert (report["runtime"]["version"], report["status"]) == ("3.2.1", 1)
    assert report["types"] == inspect(cluster, shop.program("mpich-3.2").path)["types"]
    assert report["container"] == list(map(str, command[:-1]))
    remedy = report["ids"]["pmi-mismatch"]["remedy"].removeprefix("This works: srun")
    assert_world(cluster.run("sh", "-c", f"srun -N2 -n4 {remedy}"))
    # The host has this MPI, and the image has not.
    report = inspect(cluster, *engine(shop, image), containers.inside(shop.program("mpich")))
    assert report["runtime"] is None and "missing-library" in report["ids"]


def test_a_container_that_drops_slurms_variables(cluster, shop, image):
    command = [*apptainer(shop, image, "--containall"), containers.inside(shop.program("mpich-3.2"))]
    result = cluster.run("mpi-check", "inspect", "--mpi=pmi2", *command)
    assert "pmi2 runs as separate copies of rank 0 [pmi-mismatch]" in squeezed(result.stdout), shown(result)
    assert result.returncode == 1 and "--cleanenv" in result.stdout
    assert_broken(cluster.run("srun", *UNEVEN, "--mpi=pmi2", *command), "size=1")


def test_neither_a_containers_program_nor_its_wrapper_is_run(cluster, shop, image):
    mark = cluster.work / "ran-for-container"
    wrapper = cluster.script("marks.sh", f'touch {mark}; exec "$@"')
    engine = apptainer(shop, image, "--bind", f"{cluster.work}:/opt")
    assert inspect(cluster, wrapper, *engine, "sh", "-c", f": >/opt/{mark.name}")["container"]
    assert not mark.exists()


def test_a_container_that_cannot_be_looked_into(cluster, shop, image, hello):
    for command, user, reason in [
            (["podman", "run", "image", hello], 61001, "only Apptainer"),
            ([containers.apptainer(), "run", image, hello], 61001, "the image chooses"),
            (["/no/such/apptainer", "exec", "docker://image", hello], 61001, "would have to be fetched"),
            (["/no/such/apptainer", "exec", image, hello], 61001, "is not installed"),
            ([*charliecloud(shop, image / "missing"), hello], 61001, "ended with status"),
            ([*charliecloud(shop, image), hello], 0, "does not start containers as root")]:
        report = inspect(cluster, *command, user=user)
        assert (report["runtime"], report["status"]) == (None, 3)
        assert reason in report["ids"]["unchecked"]["message"]
    assert inspect(cluster, hello, "--engine", "docker")["runtime"]


def test_a_survey(cluster, shop, folder, hello):
    for name in ("a/b", "empty"):
        (folder / name).mkdir(parents=True)
    shutil.copy(hello, folder / "a/b/mpich")
    (folder / "a/link").symlink_to(shop.program("openmpi-5.0").path)
    shutil.copy(shop.lost_program(), folder)
    (folder / "job.py").write_text("#!/usr/bin/python3\nfrom mpi4py import MPI\n")
    (folder / "job.py").chmod(0o755)
    shutil.copy("/bin/ls", folder)
    shutil.copy(shop.library("subjects/libmeet.so", BARRIER, *flags_for("mpich-3.2")), folder)
    result = cluster.run("mpi-check", "inspect", folder)
    rows = squeezed(result.stdout)
    assert rows[0] == "works under --mpi runtime program" and rows[1].endswith(f"{folder}/job.py")
    assert rows[2:-1] == [
        f"[missing-library] not found {folder}/lost", f"pmix? Open MPI 5.0.11 {folder}/a/link",
        f"pmi2 MPICH 3.2.1 {folder}/a/b/mpich", "", "4 MPI programs among 6 files."]
    assert (result.returncode, result.stderr) == (0, "") and '"?" means that the program may fail' in rows[-1]
    lines = cluster.run("mpi-check", "inspect", "--json", folder.name).stdout.splitlines()
    assert [json.loads(line)["path"] for line in lines] == [
        f"{folder.name}/{name}" for name in ("job.py", "lost", "a/link", "a/b/mpich")]
    assert json.loads(lines[-1])["types"] == inspect(cluster, hello)["types"]


def test_a_survey_finds_an_mpi_that_only_a_library_uses(cluster, shop, folder):
    main = "int meet(void); int main(void) { return meet(); }"
    for name, source, flags in (("a", "int meet(void) { return 0; }", []),
                                ("b", BARRIER, flags_for("mpich-3.2"))):
        library = shop.library(f"subjects/twins/{name}/libmeet.so", source, *flags)
        shop.compile(f"subjects/twins/{name}/app", main, library, "-Wl,-rpath,$ORIGIN")
    result = cluster.run("mpi-check", "inspect", "--json", shop.folder / "subjects/twins")
    assert json.loads(result.stdout)["path"].endswith("twins/b/app")


def test_a_survey_of_odd_things(cluster, folder, hello):
    (folder / "closed").mkdir(mode=0o700)
    (folder / "up").symlink_to(folder)
    (folder / "loop").symlink_to("loop")
    (folder / "endless").symlink_to("/dev/zero")
    os.mkfifo(folder / "fifo", 0o777)
    for name in (b"a\nb\x1b[2J", b"\xff -x"):
        shutil.copy(hello, folder / os.fsdecode(name))
    result = cluster.run("mpi-check", "inspect", folder)
    assert result.returncode == 3 and f"{folder}/closed cannot be read: Permission" in result.stderr
    assert squeezed(result.stdout)[1:] == [
        f"pmi2 MPICH 3.2.1 {folder}/a\\x0ab\\x1b[2J", f"pmi2 MPICH 3.2.1 {folder}/\\xff -x", "",
        "2 MPI programs among 6 files; 1 path could not be read."]
    lines = cluster.run("mpi-check", "inspect", "--json", folder).stdout.splitlines()
    assert [json.loads(line)["path"] for line in lines] == [f"{folder}/a\nb\x1b[2J", f"{folder}/\ufffd -x"]


def test_a_survey_shows_progress_on_a_terminal(cluster, folder):
    (folder / "file").touch()
    result = cluster.run("script", "-qec", f"mpi-check inspect {folder} >/dev/null", "/dev/null")
    assert "0 MPI programs among 1 file\x1b[K" in result.stdout and result.stdout.endswith("\n\x1b[K")
