"""A site's first steps: audit, the report, a default for some jobs, and quieter messages."""

import json
import re
import subprocess

import pytest
from expect import UNEVEN, assert_broken, assert_world, messages, shown

from harness.cluster import JOB_USER, OTHER_USER
from harness.syslog import syslog_of


@pytest.fixture
def hello(shop):
    return shop.program("mpich-3.2").path


def report(prefix, text, *options):
    return subprocess.run([prefix / "bin/mpi-check", "report", *options], input=text, text=True,
                          capture_output=True)


def test_audit_changes_nothing_and_the_report_tells_what_fix_would(cluster, shop, prefix, hello):
    (cluster.work / "farm.conf").write_text(f"* {hello}\n")
    prolog = cluster.script("show-preload.sh", 'echo "print preload $LD_PRELOAD"')
    launches = [[hello], ["--multi-prog", "farm.conf"], [cluster.script("names.sh", hello)],
                [f"--task-prolog={prolog}", "--export=ALL,LD_PRELOAD=libm.so.6", "true"]]

    def outcome(words):
        cluster.await_free_nodes()
        result = cluster.run("srun", *UNEVEN, *words)
        return result.returncode, sorted(result.stdout.splitlines()), result.stderr

    def outcomes():
        return [outcome(words) for words in launches]
    cluster.set_plugstack(lines=[])
    plain = outcomes()
    cluster.set_plugstack("default=audit")
    with syslog_of(cluster) as log:
        assert outcomes() == plain
        assert "mpi-check:" not in cluster.run("srun", *UNEVEN, shop.lost_program()).stderr
    answer = json.loads(report(prefix, "\n".join(log), "--json").stdout)
    jobs = {question: answer[question]["jobs"] for question in answer if "lines" not in question}
    assert jobs == {"separate-copies": 3, "would-be-repaired": 1, "would-be-warned": 2, "would-be-refused": 1,
                    "could-not-work": 1, "not-judged": 1, "matched": 0,
                    "bridged": 0, "refused": 0, "ended": 0}, log
    assert answer["would-be-repaired"]["programs"] == [
        {"user": "jobuser", "program": str(hello), "jobs": 1, "steps": 1}]


# As release 0.1.0 wrote it.
FIRST_FORMAT = (
    '{"action":"ran","findings":[{"evidence":["unrepaired, each task would run alone as rank 0 of 1"],'
    '"id":"pmi-mismatch","message":"m","remedy":"r","severity":"error"}],"mode":"warn",'
    '"outcome":"runs-alone",'
    '"program":"./a\\u001b[2J","runtime":{"family":"mpich","library":"/l","name":"MPICH","version":"4.0.2"},'
    '"served":"none","speaks":["pmi1"],"step":"7.STEP","uid":"1000","verdict":"mismatch"}')


def test_the_report_reads_old_lines_among_others(prefix):
    lines = [f"Jan  4 10:00:00 n1 mpi-check: {FIRST_FORMAT.replace('STEP', step)}\r\n" for step in "001"]
    lines += ["\n", "kernel: {\"step\": 1}\n", FIRST_FORMAT[:99] + "\n",
              FIRST_FORMAT.replace("pmi-mismatch", "missing-library").replace("7.STEP", "8.0")]
    text = report(prefix, "".join(lines)).stdout
    for row in ("Lines of mpi-check: 4. Other lines: 2.", "      2       3  Ran as separate copies",
                "      1       2  Would be repaired under fix", "      1       1  Would be refused under fix",
                "      1       2    1000         ./a\\x1b[2J"):
        assert row in text.splitlines(), text
    repeated = report(prefix, f"n1 mpi-check: message repeated 2 times: [ {FIRST_FORMAT}]\n")
    assert repeated.stdout.startswith("Lines of mpi-check: 1.") and not repeated.stderr
    assert "zcat" in report(prefix, "\x1f\x8b\n").stderr
    missing = report(prefix, "", "/no/log")
    assert missing.returncode == 2 and "cannot read /no/log: No such file" in missing.stderr


@pytest.mark.parametrize("scope, user, options, said", [
    ("partitions=gpu,All users=jobuser", JOB_USER, ["--export=NONE"], "bridging"),
    ("partitions=gpu", JOB_USER, [], None),
    ("partitions=gpu", JOB_USER, ["--mpi-check"], "bridging"),
    ("users=jobuser otherwise=warn", OTHER_USER, [], "warning"),
    ("accounts=physics", JOB_USER, ["--account=physics"], "bridging"),
    ("accounts=physics", JOB_USER, ["--account=biology"], None),
    ("partitions= all", JOB_USER, [], "partitions= in plugstack.conf names nothing"),
    ("exempt=/opt/*,{folder}/", JOB_USER, ["nice"], None),
    ("partitons=all", JOB_USER, [], "no job gets that"),
    (f"users={JOB_USER}", JOB_USER, [], "bridging"),
    ("exempt={folder}", JOB_USER, ["--mpi-check"], "bridging"),
    ("exempt={folder}x,solver", JOB_USER, [], "bridging"),
])
def test_the_default_for_some_jobs(cluster, hello, scope, user, options, said):
    cluster.set_plugstack("default=fix " + scope.format(folder=hello.parent))
    result = cluster.run("srun", *UNEVEN, *options, hello, user=user)
    assert_world(result) if said == "bridging" else assert_broken(result)
    assert said in result.stderr if said else not result.stderr, shown(result)


@pytest.mark.parametrize("option", ["-D{}", "-D {}", "--chdir={}", "--chdir {}"])
def test_an_exempt_program_in_another_folder(cluster, hello, option):
    cluster.set_plugstack(f"default=fix exempt={hello}")
    result = cluster.run("srun", *UNEVEN, *option.format(hello.parent).split(), f"./{hello.name}")
    assert_broken(result)
    assert not result.stderr, shown(result)


def test_node_names_a_partition_or_a_user_that_does_not_exist(cluster):
    cluster.set_plugstack(f"default=fix partitions=all,gpus users=JobUser,jobusr,{OTHER_USER}")
    text = cluster.run("mpi-check", "node").stdout
    assert re.findall(r'(\w+)= names "(\w+)"', text) == [("partitions", "gpus"), ("users", "jobusr")], text


def test_muting_and_the_help_address(cluster, hello):
    cluster.set_plugstack("default=warn help=HPC@example.org")
    assert "  For help: HPC@example.org\n" in cluster.run("srun", *UNEVEN, hello).stderr
    mute = {"SLURM_MPI_CHECK_MUTE": "PMI-mismatch, mismatch"}
    assert messages(cluster.run("srun", *UNEVEN, hello, env=mute)) == ["bad-setting"]
    cluster.set_plugstack("default=fix mute=pmi-mismatch help=HPC@example.org")
    repaired = cluster.run("srun", *UNEVEN, hello)
    assert_world(repaired)
    assert not repaired.stderr
    refused = cluster.run("srun", *UNEVEN, "--mpi-check=strict", hello)
    assert messages(refused) == ["pmi-mismatch"] and refused.stderr.count("For help") == 1, shown(refused)


@pytest.mark.parametrize("default, options, env", [
    ("fix", ["--mpi=pmix_v3"], {}),
    ("off", ["--mpi", "pmix_v3", "--mpi-check"], {}),
    ("off", ["--mpi-check=bridge"], {"SLURM_MPI_TYPE": "pmix_v3"}),
])
def test_a_type_that_is_not_installed_is_replaced(cluster, hello, default, options, env):
    cluster.set_plugstack(f"default={default}")
    script = cluster.script("keeps-words.sh", f'[ "$*" = "--mpi=pmix_v3" ] && eval "exec {hello}"')
    result = cluster.run("srun", *UNEVEN, *options, script, "--mpi=pmix_v3", env=env)
    assert_world(result)
    assert messages(result)[0] == "missing-type", shown(result)


def test_a_type_that_is_not_installed_is_replaced_in_the_defaults_partition(cluster, hello):
    cluster.set_plugstack("default=fix partitions=all otherwise=audit")
    assert_world(cluster.run("salloc", "--quiet", *UNEVEN, "srun", "--mpi=pmix_v3", hello))


def test_a_type_that_is_not_installed_is_named(cluster, hello):
    result = cluster.run("srun", *UNEVEN, "--mpi=pmix_v3", "--mpi-check=strict", hello)
    assert result.returncode != 0 and messages(result) == ["missing-type"], shown(result)
    assert re.search(r"^  it has none, .*pmi2", result.stderr, re.MULTILINE)
    assert_world(cluster.run("sh", "-c", re.search("This works: (.*)", result.stderr).group(1)))
    for near_miss in (["--mpi=pmix_v3"], ["--mpi=list", "--mpi-check"],
                      ["--mpi=pmi2", "--mpi-check", "--partition=absent"]):
        assert not messages(cluster.run("srun", *near_miss, hello))
