"""What must not grow with the job."""

import re

import pytest
from expect import assert_world, shown
from waiting import HeldStep


def opens_by_the_check(cluster, program, tasks):
    """Opens of the program and its MPI on one node, by anything but the program itself."""
    trace = cluster.work / "opens"
    slurmd = cluster.node_proc("n1").name
    tracer = cluster.start("sh", "-c", 'echo $$; exec strace "$@"', "sh", "-f", "-Y", "-o", trace,
                           "-e", "trace=openat,execve", "-p", slurmd, user=0)
    pid = tracer.stdout.readline().strip()
    tracer.stderr.readline()
    assert_world(cluster.run("srun", "-wn1", f"-n{tasks}", "--mpi-check", program), tasks)
    cluster.run("kill", "-INT", pid, user=0)
    cluster.finish(tracer)
    return [line for line in trace.read_text().splitlines()
            if "openat(" in line and f"<{program.name[:15]}>" not in line
            and (program.name in line or "libmpi.so" in line)]


def test_a_node_reads_a_program_once_whatever_its_rank_count(cluster, shop):
    program = shop.program("mpich-3.2").path
    assert 0 < len(opens_by_the_check(cluster, program, 2)) == len(opens_by_the_check(cluster, program, 12))


@pytest.mark.parametrize("mpi", ["mpich-3.2", "openmpi"])
def test_an_agent_takes_under_20_mb(cluster, shop, mpi):
    step = HeldStep(cluster, [shop.program(mpi).path], "abort", 0, ("-N2", "--ntasks-per-node=16"))
    status = cluster.run("cat", f"/proc/{step.agent('n1')}/status").stdout
    assert step.release().finish().returncode == 42
    peak = int(re.search(r"VmHWM:\s+(\d+) kB", status)[1])
    assert 0 < peak < 20_000


@pytest.mark.parametrize("fanout", [2, 16])
@pytest.mark.parametrize("client", ["libpmi2", "libpmix"])
def test_a_deep_tree(wide, shop, fanout, client):
    assert_world(wide.run("srun", "-N20", "-n45", "--mpi-check", shop.program(client).path,
                          env={"SLURM_MPI_CHECK_FANOUT": fanout}), 45)


def test_a_nodes_connections_are_its_neighbours(wide, shop):
    step = HeldStep(wide, [shop.program("mpich-3.2").path], "abort", 19, ("-N20", "-n20"),
                    env={"SLURM_MPI_CHECK_FANOUT": 3})
    counts = [wide.run("ss", "-Htnpa", user=0, node=node).stdout.count("mpi-check-agent")
              for node in wide.nodes]
    result = step.release().finish()
    assert result.returncode == 42, shown(result)
    assert max(counts) == 4 and sum(counts) == 2 * 19
