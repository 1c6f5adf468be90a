"""What must not grow with the job."""

import contextlib
import re

import pytest
from expect import assert_world, shown
from waiting import HeldStep

from harness import network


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


def test_an_agent_holds_the_data_once(cluster, shop):
    """Four nodes put 40 MB each."""
    program = shop.compile("bulk-40MB", "bulk.c", "-DCOUNT=40000", "-lpmi2")
    done = cluster.work / "done-40MB"
    step = cluster.start("srun", "-N4", "--mpi-check", program, done)
    assert [step.stdout.readline() for _ in range(4)] == ["passed\n"] * 4, shown(cluster.finish(step))
    agents = [pid for pid, name in cluster.job_processes().items() if name == "mpi-check-agent"]
    statuses = cluster.run("cat", *(f"/proc/{pid}/status" for pid in agents)).stdout
    done.touch()
    assert cluster.finish(step).returncode == 0
    peaks = [int(peak) * 1024 for peak in re.findall(r"VmHWM:\s+(\d+) kB", statuses)]
    assert len(peaks) == 4 and max(peaks) < 160_000 * (1023 + 16) + 20e6, peaks


@pytest.mark.parametrize("fanout", [2, 16])
@pytest.mark.parametrize("client", ["libpmi2", "libpmix"])
def test_a_deep_tree(wide, shop, fanout, client):
    assert_world(wide.run("srun", "-N20", "-n45", "--mpi-check", shop.program(client).path,
                          env={"SLURM_MPI_CHECK_FANOUT": fanout}), 45)


def test_a_nodes_connections_are_the_hub_and_its_neighbours(wide, shop):
    step = HeldStep(wide, [shop.program("mpich-3.2").path], "abort", 19, ("-N20", "-n20"),
                    env={"SLURM_MPI_CHECK_FANOUT": 3})
    counts = [wide.run("ss", "-Htnp", user=0, node=node).stdout.count("mpi-check-agent")
              for node in wide.nodes]
    result = step.release().finish()
    assert result.returncode == 42, shown(result)
    assert max(counts) == 1 + 1 + 3 and sum(counts) == 20 + 2 * 17


def bytes_from_the_hub(cluster, node):
    lines = cluster.run("ss", "-HtnipO", "dst", network.address_of(None), user=0, node=node).stdout
    return int(re.search(r"mpi-check-agent.*bytes_received:(\d+)", lines)[1])


@pytest.mark.parametrize("blocked", [False, True], ids=["direct", "relayed"])
def test_large_results_spare_the_hub_where_nodes_can_reach_one_another(site, shop, blocked):
    """Each rank puts 400 kB, checks all values and waits. The hub feeds n1 and n2, and n1 the rest."""
    program = shop.compile("bulk", "bulk.c", "-lpmi2")
    done = site.work / f"done-{blocked}"
    with network.firewall(site) if blocked else contextlib.nullcontext():
        step = site.start("srun", "-N4", "--mpi-check", program, done, env={"SLURM_MPI_CHECK_FANOUT": 2})
        assert [step.stdout.readline() for _ in range(4)] == ["passed\n"] * 4, shown(site.finish(step))
        large = [bytes_from_the_hub(site, node) > 1_600_000 for node in site.nodes]
        done.touch()
        assert site.finish(step).returncode == 0
    assert large == [True, True, blocked, blocked]
