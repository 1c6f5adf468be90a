"""Other users and hosts of the test cluster, and bad requests, cannot hurt a step."""

import re
import shutil

import pytest
from expect import EACH_KIND, UNEVEN, assert_world, messages, shown
from waiting import HeldStep

from harness.cluster import OTHER_USER, Cluster, wait_until
from harness.mpis import SOURCES


def listeners(cluster, node):
    """What the agent and its helper listen on."""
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
        assert peek.returncode != 0 and peek.stderr.count("Permission denied") == 2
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


def test_a_host_without_the_secret_cannot_join_and_ports_keep_to_the_range(prefix, shop):
    with Cluster(prefix, settings={"SrunPortRange": "61000-61100"}) as cluster:
        # With its agent stopped, n3 misses the tree while the root listens.
        prolog = cluster.script("last.sh",
                                '[ "$SLURMD_NODENAME" != n2 ] || until [ -e go ]; do sleep 0.05; done')
        step = cluster.start("srun", "-N3", "-n3", "--mpi-check", f"--task-prolog={prolog}",
                             shop.program("mpich-3.2").path)

        def ports(node):
            return [int(address.split(":")[1]) for address in listeners(cluster, node) if ":" in address]
        wait_until(lambda: len(ports("n1")) == 2 and ports("n3"), "the meeting")
        assert all(61000 <= port <= 61100 for port in ports("n1") + ports("n3"))
        tree = next(line.split()[3].split(":")[1] for line in
                    cluster.run("ss", "-Hlnpt", user=0, node="n1").stdout.splitlines()
                    if "mpi-check-agent" in line)
        held = next(pid for pid, name in cluster.job_processes("n3").items() if name == "mpi-check-agent")
        cluster.run("kill", "-STOP", held)
        (cluster.work / "go").touch()
        answer, stop = intrude(cluster, shop, [f"10.77.1.1:{tree}"], "n4")
        try:
            assert answer == "b''\n"
            commands = cluster.run("ps", "-eo", "args", user=0).stdout
            cluster.run("kill", "-CONT", held)
            result = cluster.finish(step)
            assert_world(result, 3)
        finally:
            stop()
        logs = "".join(log.read_text() for log in (cluster.dir / "log").iterdir())
        assert not re.search("[0-9a-f]{64}", commands + logs + result.stderr)


@pytest.mark.parametrize("scenario, text", [("oversized", "over 64 KiB"), ("endless", "over 64 KiB"),
                                            ("malformed", "malformed")])
def test_a_bad_request_is_refused(cluster, shop, scenario, text):
    client = shutil.copy(SOURCES / "raw_client.py", shop.folder)
    result = cluster.run("srun", *UNEVEN, "--mpi-check", "python3", client, scenario, timeout=20)
    assert messages(result) == ["bad-request"] and "rank 3" in result.stderr and text in result.stderr


def test_a_flood_of_puts_is_refused_under_a_memory_cap(cluster, shop):
    client = shutil.copy(SOURCES / "raw_client.py", shop.folder)
    result = cluster.run("prlimit", f"--as={1 << 30}", "srun", "--mpi-check", "python3", client, "flood")
    assert result.returncode == 0 and 60_000 < int(result.stdout.split()[-1]) < 70_000, shown(result)
