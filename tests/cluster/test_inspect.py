"""`mpi-check inspect`: its output, and files that try to trip it."""

import fcntl
import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from expect import inspect, shown

from harness.mpis import CACHE, conda_prefix


@pytest.fixture
def hello(shop):
    return shop.program("mpich-3.2").path


@pytest.fixture
def judge(prefix):
    """Without a cluster, and as root."""
    def run(*words, env=None):
        result = subprocess.run([prefix / "bin/mpi-check", "inspect", "--json", *words], timeout=20,
                                capture_output=True, env={"PATH": "/usr/bin", **(env or {})})
        report = json.loads(result.stdout)
        report["status"] = result.returncode
        return report
    return run


def test_text(cluster, hello):
    result = cluster.run("mpi-check", "inspect", "--mpi=PMIx", "nice", hello, "--json")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert lines[:6] == [
        f"program {hello}", "behind nice", "runtime MPICH 3.2.1",
        f"{hello} -> libmpi.so.12 = {conda_prefix('mpich-3.2')}/lib/libmpi.so.12",
        "protocol PMI-1, built in", "verdict mismatch: the program is not compatible with --mpi=pmix"]
    assert {"none (default) runs as separate copies of rank 0 [pmi-mismatch]", "pmi2 works"} < set(lines)
    assert result.returncode == 1 and "\x1b" not in result.stdout


def test_colour_only_on_a_terminal(cluster, hello):
    on_terminal = ("script", "-qec", f"mpi-check inspect {hello}", "/dev/null")
    assert "\x1b[" in cluster.run(*on_terminal).stdout
    assert "\x1b[" not in cluster.run(*on_terminal, env={"NO_COLOR": 1}).stdout


def test_json(judge, hello):
    report = judge("--mpi=pmix_v3", hello)
    assert {key: report[key] for key in ("program", "speaks", "served", "verdict", "status")} == {
        "program": str(hello), "speaks": ["pmi1-wire"], "served": "pmix_v3", "verdict": "mismatch",
        "status": 1}
    assert set(report["findings"][0]) == {"id", "severity", "message", "evidence", "remedy"}


def test_the_clusters_default_as_admins_save_it(judge, hello, tmp_path):
    (tmp_path / "more.conf").write_bytes(b"\r\n  mpidefault = pmi2  # for MPICH\r\n")
    (tmp_path / "slurm.conf").write_bytes(b"#MpiDefault=pmix\r\nInclude more.conf\r\nInclude slurm.conf\r\n")
    env = {"SLURM_CONF": str(tmp_path / "slurm.conf")}
    assert judge(hello, env=env)["served"] == "pmi2"
    assert judge(hello, env={**env, "SLURM_MPI_TYPE": "pmix"})["served"] == "pmix"


@pytest.mark.parametrize("command, verdict, status", [
    (["ls"], "not-mpi", 0), (["env"], "not-mpi", 0), (["bash"], "undetermined", 3),
    (["python3"], "undetermined", 3), (["env", "-i", "ls"], "undetermined", 3),
    (["taskset", "-c", "0", "numactl", "-m0", "timeout", "5", "ls"], "not-mpi", 0),
    (["mpirun.mpich"], "undetermined", 3), (["no-such-program"], "undetermined", 1)])
def test_verdict_and_status(judge, command, verdict, status):
    report = judge(*command)
    assert (report["verdict"], report["status"]) == (verdict, status)


@pytest.mark.parametrize("words, text", [
    ([], "name a command"), (["inspect"], "name a program"), (["inspect", "--jsn", "ls"], "--jsn"),
    (["inspect", "--mpi=pmi3", "ls"], '"pmi3"'), (["inspect", "--tasks-per-node=0", "ls"], "=0"),
    (["node", "extra"], "extra"), (["frobnicate"], "frobnicate"), (["prolog"], "SLURM_SCRIPT_CONTEXT")])
def test_usage_errors(cluster, words, text):
    result = cluster.run("mpi-check", *words)
    assert result.returncode == 2 and text in result.stderr, shown(result)


def test_no_error_in_usr_bin(judge):
    with open(CACHE / "apt.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Other parts of the tests may be installing packages.
        reports = [judge(path) for path in Path("/usr/bin").iterdir() if path.is_file()]
    assert len(reports) > 300
    assert not [(report["program"], finding["message"]) for report in reports
                for finding in report["findings"] if finding["severity"] == "error"]


def test_damaged_programs_and_libraries(judge, hello, tmp_path):
    draw = random.Random(1)
    library = conda_prefix("mpich-3.2") / "lib/libmpi.so.12"
    for source, name in ((hello, "app"), (library, library.name)):
        whole = source.read_bytes()
        for trial in range(40):
            data = bytearray(whole[:draw.randrange(len(whole))] if trial % 2 else whole)
            for _ in range(8 if data and not trial % 2 else 0):
                data[draw.randrange(min(len(data), 1024))] = draw.randrange(256)
            (tmp_path / name).write_bytes(data)
            report = judge(tmp_path / name if name == "app" else hello,
                           env={"LD_LIBRARY_PATH": str(tmp_path)})
            assert report["status"] in (0, 1, 3)
    (tmp_path / "app").write_bytes(hello.read_bytes()[:3000])
    assert "is truncated" in judge(tmp_path / "app")["findings"][0]["message"]


def test_a_fifo(judge, hello, tmp_path):
    os.mkfifo(tmp_path / "libmpi.so.12")
    assert "not a regular file" in judge(tmp_path / "libmpi.so.12")["findings"][0]["message"]
    report = judge(hello, env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert report["status"] == 3 and "not a regular file" in report["findings"][0]["message"]


def test_loops(judge, shop):
    shop.library("loop/liba.so", "int a;")
    second = shop.library("loop/libb.so", "int b;", "-Wl,--no-as-needed", shop.folder / "loop/liba.so")
    (shop.folder / "loop/liba.so").unlink()
    first = shop.library("loop/liba.so", "int a;", "-Wl,--no-as-needed", second,
                         "-Wl,--allow-shlib-undefined")
    env = {"LD_LIBRARY_PATH": str(first.parent)}
    program = shop.compile("loop/app", "extern int a; int main(void) { return a; }", first,
                           f"-Wl,-rpath-link,{first.parent}")
    assert judge(program, env=env)["verdict"] == "not-mpi"
    script = first.with_name("self.sh")
    script.write_text(f"#!{script}\n")
    assert judge(script)["verdict"] == "undetermined"


@pytest.mark.parametrize("name", [b"a b", b"a\nexport X=1", b"\xff\xfe", b'"\\', b"a => b (0x1)"])
def test_odd_names(judge, prefix, hello, tmp_path, name):
    folder = tmp_path / os.fsdecode(name)
    folder.mkdir()
    program = shutil.copy(hello, folder / os.fsdecode(name))
    shutil.copy(conda_prefix("mpich-3.2") / "lib/libmpi.so.12", folder)
    report = judge("--mpi=none", program,
                   env={"LD_LIBRARY_PATH": f"{folder}:{conda_prefix('mpich-3.2')}/lib"})
    assert report["verdict"] == "mismatch" and report["runtime"]["version"] == "3.2.1"
    assert report["runtime"]["library"] == os.fsencode(folder / "libmpi.so.12").decode(errors="replace")
    text = subprocess.run([prefix / "bin/mpi-check", "inspect", program], capture_output=True).stdout
    assert b"\nexport" not in text


def test_it_runs_none_of_the_programs_code(cluster, shop):
    mark = cluster.work / "ran"
    touch = ("#include <stdio.h>\n"
             f'__attribute__((constructor)) static void go(void) {{ fopen("{mark}", "w"); }}')
    library = shop.library("libmarks.so", touch + "unsigned la_version(unsigned v) { return v; }")
    loader = shop.compile("marks-loader", touch + "int main(void) {}", "-static")
    empty = "int main(void) {}"
    programs = [shop.compile("marks-needed", empty, "-Wl,--no-as-needed", library,
                             f"-Wl,-rpath,{shop.folder}"),
                shop.compile("marks-audit", empty, f"-Wl,--audit={library}"),
                shop.compile("marks-interp", empty, f"-Wl,--dynamic-linker={loader}"), loader]
    for user in (0, 61001):
        for program in programs:
            result = cluster.run("sh", "-c",
                                 f"LD_PRELOAD={library} LD_AUDIT={library} exec mpi-check inspect {program}",
                                 user=user)
            assert result.returncode in (0, 3) and not mark.exists(), shown(result)
    assert inspect(cluster, programs[1])["verdict"] == "undetermined"
