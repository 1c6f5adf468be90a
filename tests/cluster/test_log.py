"""The one line that a checked step leaves in the site's log."""

import json
import os
import tempfile

import pytest
from expect import UNEVEN, shown

from harness.cluster import JOB_USER
from harness.mpis import flags_for
from harness.syslog import syslog_of

ONE_EACH = ("-N3", "-n3")
OPAQUE = ("perl", "-e", "exec @ARGV")


def parsed(log):
    return [json.loads(line.split("mpi-check: ", 1)[1]) for line in log]


def the_line(cluster, *words, site="log=syslog"):
    cluster.set_plugstack(site)
    with syslog_of(cluster) as log:
        result = cluster.run("srun", *words)
    assert len(log) == 1, (log, shown(result))
    line = parsed(log)[0]
    assert (line["uid"], line["user"]) == (str(JOB_USER), "jobuser")
    line["ids"] = [finding["id"] for finding in line["findings"]]
    return line


def pick(line, fields):
    return " ".join(str(line[field]) for field in fields.split())


@pytest.fixture
def hello(shop):
    return shop.program("mpich-3.2").path


@pytest.fixture
def endings(shop, cluster):
    cues = tempfile.mkdtemp(prefix="cues.", dir=cluster.work)
    os.chmod(cues, 0o777)
    return [f"--export=ALL,CUES={cues}", shop.program("mpich-3.2", "mpi_endings.c").path]


@pytest.mark.parametrize("layout", [UNEVEN, ONE_EACH], ids=["uneven", "one-each"])
@pytest.mark.parametrize("wrapper", [(), ("nice",), OPAQUE], ids=["bare", "known", "opaque"])
@pytest.mark.parametrize("options, expected", [
    ("--mpi-check", "mismatch bridged mpi-check completed 0 repair ['pmi-mismatch']"),
    ("--mpi-check=strict", "mismatch refused none refused 1 repair ['pmi-mismatch']"),
    ("--mpi-check=audit", "mismatch ran none completed 0 repair ['pmi-mismatch']"),
    ("--mpi=pmi2", "match ran pmi2 completed 0 nothing []"),
    ("--mpi=pmi2 --mpi-check=audit", "match ran pmi2 completed 0 nothing []"),
])
def test_what_ran_and_on_which_server(cluster, shop, layout, wrapper, options, expected):
    # It lasts long enough for the watcher to see it.
    source = ("#include <mpi.h>\n#include <unistd.h>\n"
              "int main() { MPI_Init(0, 0); usleep(300000); return MPI_Finalize(); }")
    program = shop.compile("lingers", source, *flags_for("mpich-3.2"))
    line = the_line(cluster, *layout, *options.split(), *wrapper, program, site="default=fix log=syslog")
    assert pick(line, "verdict action server ending exit_code under_fix ids") == expected, line
    assert line["program"] == str(program) and line["runtime"]["version"] == "3.2.1"


@pytest.mark.parametrize("layout", [("-n1",), UNEVEN, ONE_EACH], ids=["one", "uneven", "one-each"])
@pytest.mark.parametrize("mode", ["audit", "fix"])
def test_a_script_might_use_mpi(cluster, layout, mode):
    line = the_line(cluster, *layout, cluster.script("fails.sh", "exit 7"), site=f"default={mode} log=syslog")
    assert pick(line, "mode verdict action ending exit_code") == f"{mode} undetermined ran failed 7"


def test_a_program_that_is_only_read_did_not_run(cluster, hello):
    line = the_line(cluster, *UNEVEN, "ldd", hello, site="default=audit")
    assert pick(line, "verdict outcome ids") == "undetermined unknown []"


def test_a_program_that_a_script_starts_is_named(cluster, hello):
    line = the_line(cluster, *ONE_EACH, cluster.script("names.sh", hello), site="default=audit")
    assert pick(line, "program outcome under_fix") == f"{hello} runs-alone warn"


@pytest.mark.parametrize("ending, expected", [("abort", "aborted 3"), ("crash", "crashed 139")])
def test_a_step_that_we_end(cluster, endings, ending, expected):
    assert pick(the_line(cluster, *UNEVEN, "--mpi-check", *endings, ending), "ending exit_code") == expected


def test_a_step_that_waits_in_vain(cluster, hello):
    script = cluster.script("skips.sh", f'[ "$SLURM_PROCID" = 3 ] || exec {hello}')
    assert the_line(cluster, *UNEVEN, "--mpi-check", script)["ending"] == "stuck"


@pytest.mark.parametrize("options", [["--mpi-check"], ["--mpi=pmi2", "--mpi-check=audit"]])
def test_a_cancelled_step(cluster, endings, options):
    cluster.set_plugstack("log=syslog")
    with syslog_of(cluster) as log:
        srun = cluster.start("srun", *UNEVEN, *options, *endings, "hold")
        assert all(srun.stdout.readline().startswith("rank") for _ in range(4))
        cluster.cancel_all()
        cluster.finish(srun)
    assert [line["ending"] for line in parsed(log)] == ["killed"]


def test_no_line_without_mpi_or_unasked(cluster, hello):
    with syslog_of(cluster) as log:
        cluster.run("srun", *UNEVEN, "--mpi-check", hello)
        cluster.set_plugstack("default=fix log=syslog")
        cluster.run("srun", *UNEVEN, "true")
        cluster.run("srun", *UNEVEN, "--mpi-check=off", hello)
    assert not log
