"""Other users and hosts of the test cluster, and bad requests, cannot hurt a step."""

import re
import shutil

import pytest
from expect import EACH_KIND, UNEVEN, assert_world, messages, shown
from waiting import HeldStep

from harness import network
from harness.cluster import OTHER_USER, wait_until
from harness.mpis import SOURCES


def listeners(cluster, node):
    """What the agent or the hub listens on."""
    lines = cluster.run("ss", "-Hlnptx", user=0, node=node).stdout.splitlines()
    return [line.split()[4] for line in lines if '"mpi-check-' in line]


def intrude(cluster, shop, addresses, node):
    script = shutil.copy(SOURCES / "intruder.py", shop.folder)
    intruder = cluster.start("sh", "-c", 'echo $$; exec python3 "$@"', "sh", script, *addresses,
                             user=OTHER_USER, node=node)
    pid = intruder.stdout.readline().strip()
    answer = intruder.stdout.readline()

    def stop():
        cluster.run("kill", pid, user=OTHER_USER)
        intruder.communicate()
    return answer, stop


@pytest.mark.parametrize("mpi", EACH_KIND)
def test_another_user_cannot_join_read_abort_or_stall(cluster, shop, mpi):
    # Task 1 waits in its prolog, so that the launchers' socket is still open.
    prolog = cluster.script("late.sh",
                            '[ "$SLURM_PROCID" != 1 ] || until [ -e intruded ]; do sleep 0.05; done')
    (cluster.work / "intruded").unlink(missing_ok=True)
    step = HeldStep(cluster, [cluster.script("any.sh", f'exec {shop.program(mpi).path} "$@"')], "go",
                    rank=0, options=(*UNEVEN, f"--task-prolog={prolog}"))
    addresses = listeners(cluster, "n1")
    assert sorted(address[0] for address in addresses) == ["1", "1", "@"]  # PMI_PORT, PMIx, launchers
    answer, stop = intrude(cluster, shop, addresses, "n1")
    try:
        assert answer == "b''\n"
        peek = cluster.run("sh", "-c", f"ls /dev/shm/mpi-check.*/ || ls /proc/{step.agent('n1')}/fd/",
                           user=OTHER_USER, node="n1")
        # One line for the descriptors, one for PMIx's folder, and one for the hardware's once it is there.
        assert peek.stderr.count("Permission denied") == len(peek.stderr.splitlines()) >= 2, shown(peek)
        assert peek.returncode != 0 and not peek.stdout, shown(peek)
        (cluster.work / "intruded").touch()
        assert_world(step.release().finish())
    finally:
        stop()


def test_another_user_cannot_pose_as_the_agent(cluster, shop):
    # Without the plugin the socket's name can be guessed, so this test lets the other user know it.
    script = cluster.script("squatted.sh", f"""name=mpi-check.$SLURM_JOB_ID.0.0.$SLURM_SRUN_COMM_PORT
echo "$name"; until [ -e "$name" ]; do sleep 0.05; done
exec mpi-check run {shop.program('mpich-3.2').path}""")
    step = cluster.start("srun", "-N1", "-n4", script)
    name = step.stdout.readline().strip()
    squatter = cluster.start("python3", "-c", f"""import os, socket, time
server = socket.socket(socket.AF_UNIX); server.bind("\\0{name}"); server.listen(64)
print(os.getpid(), flush=True)
print(sum(len(server.accept()[0].recv(4096)) for _ in range(4)))""", user=OTHER_USER, node="n1")
    squatter.stdout.readline()
    (cluster.work / name).touch()
    assert_world(cluster.finish(step))
    assert cluster.finish(squatter).stdout == "0\n"


@pytest.mark.parametrize("caller", ["n4", None], ids=["another-host", "another-user-beside-srun"])
def test_strangers_cannot_join_and_ports_keep_to_the_range(site, shop, caller):
    step = HeldStep(site, [shop.program("mpich-3.2").path], "go", 2, ("-N3", "-n3"),
                    env={"SLURM_MPI_CHECK_FANOUT": 2})
    wait_until(lambda: listeners(site, "n1"), "the first node's port")
    addresses = [f"{network.address_of(host)}:{address.split(':')[-1]}" for host in (None, "n1")
                 for address in listeners(site, host)]
    assert [int(address.split(":")[1]) in network.SRUN_PORTS for address in addresses] == [True, True]
    answer, stop = intrude(site, shop, addresses, caller)
    try:
        assert answer == "b''\n"
        assert_world(step.release().finish(), 3)
    finally:
        stop()


SHOW = 'echo "$0 $(env | tr "\\n" " ") $(ls -l /proc/$$/fd/ | tr "\\n" " ")" >>"$HOME/shown"'


@pytest.mark.parametrize("parts", [1, 2], ids=["plain", "heterogeneous"])
def test_the_secret_reaches_no_program_prolog_or_log(cluster, shop, parts):
    """strace shows the secret as srun hands it to the hub."""
    shown_file, calls = cluster.work / "shown", cluster.work / "calls"
    shown_file.unlink(missing_ok=True)
    scripts = [f"--{name}={cluster.script(name, SHOW)}" for name in
               ("prolog", "epilog", "task-prolog", "task-epilog")]
    program = cluster.script("shows.sh",
                             f'{SHOW}; ps -eo args >>"$HOME/shown"; {shop.program("libpmi2").path}')
    more = [":", "-N1", "-n1", program] * (parts - 1)
    result = cluster.run("salloc", "--quiet", "-N3", "-n6", "strace", "-s99", "-etrace=sendmsg", "-o", calls,
                         "srun", "--mpi-check", "-N2", "-n2", *scripts, program, *more,
                         env={"SLURM_MPI_CHECK_TRACE": 1})
    assert_world(result, 1 + parts)
    secret = re.search('"([0-9a-f]{64})"', calls.read_text())[1]
    seen = shown_file.read_text()
    assert all(f"/{name} " in seen for name in ("prolog", "epilog", "task-prolog", "task-epilog", "shows.sh"))
    seen += result.stderr + "".join(log.read_text() for log in (cluster.dir / "log").iterdir())
    for half in (secret[:32], secret[32:]):
        assert half not in seen and half.encode().hex() not in seen
    assert "mpi-check-ledger" not in seen


STOPPER = """import os, pathlib, signal
print(os.getpid(), flush=True)
while True:
    for entry in pathlib.Path("/proc").glob("[0-9]*"):
        try:
            if (entry / "comm").read_text().startswith("slurmstepd"):
                os.kill(int(entry.name), signal.SIGSTOP)
                print("stopped", flush=True)
                raise SystemExit
        except OSError:
            pass
"""


def test_a_user_cannot_hold_slurmstepd_up(cluster):
    """After a kill, slurmstepd has a child that has become the user remove the agent's folder."""
    fill = "cd $PMIX_SERVER_TMPDIR; seq 100000 | xargs touch; echo $PWD; sleep 60"
    step = cluster.start("srun", "-wn1", "--mpi-check", "sh", "-c", fill)
    folder = step.stdout.readline().strip()
    stopper = cluster.start("python3", "-c", STOPPER, node="n1")
    stopper.stdout.readline()
    job = cluster.run("squeue", "-h", "-o", "%i").stdout.strip()
    cluster.run("scancel", "--signal=KILL", f"{job}.0")
    assert cluster.finish(stopper, 20).stdout == "stopped\n"
    cluster.finish(step, 20)
    wait_until(lambda: cluster.node_states() == {"idle"}, "idle nodes", 10)
    cluster.run("rm", "-r", folder, node="n1").check_returncode()


@pytest.mark.parametrize("scenario, text", [("oversized", "over 64 KiB"), ("endless", "over 64 KiB"),
                                            ("malformed", "malformed")])
def test_a_bad_request_costs_the_rank_its_connection(cluster, shop, scenario, text):
    client = shutil.copy(SOURCES / "raw_client.py", shop.folder)
    result = cluster.run("srun", *UNEVEN, "--mpi-check", "python3", client, scenario, timeout=20)
    assert messages(result) == ["bad-request"] and "rank 3" in result.stderr and text in result.stderr
    assert (result.returncode, result.stdout) == (0, "cut off\n"), shown(result)


def test_a_flood_of_puts_is_refused_under_a_memory_cap(cluster, shop):
    client = shutil.copy(SOURCES / "raw_client.py", shop.folder)
    result = cluster.run("prlimit", f"--as={1 << 30}", "srun", "--mpi-check", "python3", client, "flood")
    assert result.returncode == 0 and 60_000 < int(result.stdout.split()[-1]) < 70_000, shown(result)
