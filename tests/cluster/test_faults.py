"""A fault ends a bridged step within 2 s, with one message. The cluster fixture then checks
that no process, socket or file is left."""

import contextlib
import fcntl
import re
import shutil
import time

import pytest
from expect import EACH_KIND, UNEVEN, assert_world, messages, segments, shown, system_library
from waiting import HeldStep

from harness import network
from harness.cluster import wait_until
from harness.slurm import slurm_release
from harness.world import fault_in

PROMISED = 2


def faults(result):
    return [name for name in messages(result) if name != "pmi-mismatch"]


@pytest.fixture(params=EACH_KIND)
def hello(request, shop):
    return [shop.program(request.param).path]


@pytest.mark.parametrize("rank", [0, 3])
@pytest.mark.parametrize("action, code, text", [("exit", 5, "exited with code 5"),
                                                ("quit", 1, "exited with code 0"),
                                                ("kill", 137, "signal 9"), ("crash", 137, "signal 9")])
def test_a_rank_ends_while_others_wait(cluster, hello, rank, action, code, text):
    step = HeldStep(cluster, hello, action, rank)
    time.sleep(1)  # for the others to load their libraries and reach the fence
    result = step.release().finish(PROMISED)
    assert result.returncode != 0, shown(result)
    if action != "crash" or faults(result) != ["abort"]:  # An MPI may notice a crash before we do.
        assert result.returncode == code and faults(result) == ["rank-ended"], shown(result)
        assert re.search(f"rank {rank} on node n. .*{text}", result.stderr)


def test_a_wrapper_is_killed_and_its_program_goes_with_it(cluster, hello):
    script = cluster.script("wrapper.sh", f'echo $$ >wrapper.$SLURM_PROCID; {hello[0]} "$@"; exit')
    step = HeldStep(cluster, [script], "go", rank=1)
    time.sleep(1)
    result = step.as_root("kill", "-KILL", (cluster.work / "wrapper.1").read_text().strip()).finish(PROMISED)
    assert result.returncode == 137 and faults(result) == ["rank-ended"], shown(result)


def test_only_one_task_of_a_script_runs_mpi(cluster, hello):
    script = cluster.script("first-only.sh", f'[ "$SLURM_PROCID" != 0 ] || {hello[0]}')
    result = cluster.run("srun", *UNEVEN, "--mpi-check", script)
    assert result.returncode == 1 and faults(result) == ["rank-ended"], shown(result)
    assert "--mpi-check=off" in result.stderr


def test_the_root_node_has_left_before_the_others_wait(cluster, hello):
    script = cluster.script("root-fails.sh", f'[ "$SLURM_NODEID" = 0 ] && exit 4; sleep 1.5; {hello[0]}')
    result = cluster.run("srun", "-N4", "-n4", "--mpi-check", script)
    assert result.returncode != 0 and faults(result) == ["rank-ended"], shown(result)


@pytest.mark.parametrize("early, late", [(0, 0.3), (0.3, 0)], ids=["before-the-agent", "after"])
def test_a_task_dies_in_its_prolog(cluster, hello, early, late):
    prolog = cluster.script("fails.sh",
                            f'[ "$SLURM_PROCID" != 1 ] || {{ sleep {early}; exit 1; }}; sleep {late}')
    result = cluster.run("srun", *UNEVEN, "--mpi-check=bridge", f"--task-prolog={prolog}", *hello)
    assert faults(result) == ["rank-ended"] and "rank 1 on node n1 ended before" in result.stderr


@pytest.mark.parametrize("options, node", [(UNEVEN, "n1"), (UNEVEN, "n2"), (("-N4", "-n4"), "n2")])
def test_an_agent_is_killed(cluster, hello, options, node):
    step = HeldStep(cluster, hello, "go", options=options)
    time.sleep(1)
    result = step.as_root("kill", "-KILL", step.agent(node)).finish(PROMISED)
    assert result.returncode != 0 and faults(result) == ["node-lost"], shown(result)
    assert f"node {node} died" in result.stderr


def test_the_only_agent_is_killed_and_each_rank_fails_by_itself(cluster, hello):
    step = HeldStep(cluster, hello, "go", options=("-N1", "-n4"))
    time.sleep(1)
    result = step.as_root("kill", "-KILL", step.agent("n1")).release().finish(5)
    assert result.returncode != 0 and "size=4" not in result.stdout, shown(result)


@pytest.mark.parametrize("refused", [False, True], ids=["open", "slurmd-refuses"])
def test_the_hub_is_killed(cluster, hello, refused):
    # The controller must end the step. A node that called the others itself might be killed first.
    with network.slurmd_refuses(cluster, "n2", caller="n1") if refused else contextlib.nullcontext():
        step = HeldStep(cluster, hello, "go")
        time.sleep(1.6)  # Waiting nodes report each second. The next test has a report left unread.
        result = step.as_root("kill", "-KILL", step.hub()).finish(PROMISED)
    assert result.returncode != 0 and faults(result) == ["node-lost"], shown(result)
    assert "coordinating process on srun's host, which died" in result.stderr


def test_a_hub_that_dies_with_input_unread_is_given_up_at_the_timeout(cluster, shop):
    # Its links are reset and its port refuses, just as behind a firewall that may yet open again.
    step = HeldStep(cluster, [shop.program("mpich-3.2").path], "go", env={"SLURM_MPI_CHECK_TIMEOUT": 1})
    time.sleep(0.3)
    hub = step.hub()
    step.as_root("kill", "-STOP", hub)
    time.sleep(1.3)
    result = step.as_root("kill", "-KILL", hub).finish(1 + 3 + PROMISED)
    assert result.returncode != 0 and faults(result)[-1] == "node-lost", shown(result)


@pytest.mark.parametrize("option", ["-K0", "--no-kill"])
def test_a_user_can_have_the_step_outlive_a_fault(cluster, shop, option):
    survivor = shop.compile("survivor", """#include <signal.h>
#include <slurm/pmi2.h>
#include "report.h"
int main(void) {
  int rank = 0, unused = 0;
  REQUIRE(PMI2_Init(&unused, &unused, &rank, &unused) == 0 && PMI2_KVS_Fence() == 0);
  if (rank == 1) raise(SIGKILL);
  sleep(2);
  puts("survived");
}""", "-lpmi2")
    kept = cluster.run("srun", "-N2", "-n2", "--mpi-check", option, survivor)
    assert (kept.returncode, kept.stdout, faults(kept)) == (137, "survived\n", []), shown(kept)
    ended = cluster.run("srun", "-N2", "-n2", "--mpi-check", survivor)
    assert (ended.returncode, ended.stdout, faults(ended)) == (137, "", ["rank-ended"]), shown(ended)


def test_every_task_of_a_node_dies_in_its_prolog(cluster, hello):
    prolog = cluster.script("fails.sh", '[ "$SLURMD_NODENAME" != n3 ]')
    start = time.monotonic()
    result = cluster.run("srun", "-N4", "--mpi-check", f"--task-prolog={prolog}", *hello)
    assert time.monotonic() - start < 1 + PROMISED, shown(result)
    assert faults(result) == ["rank-ended"] and "node n3, whose tasks ended before" in result.stderr


def test_one_node_finds_a_match_and_another_does_not(cluster, shop):
    for node, client in (("n1", "libpmi2"), ("n2", "libpmix")):
        shutil.copy(shop.program(client).path, cluster.node_proc(node) / "root/tmp/differs")
    # The prolog keeps n2 from deciding for both.
    prolog = cluster.script("late.sh", '[ "$SLURMD_NODENAME" = n1 ] || sleep 0.5')
    result = cluster.run("srun", "-wn1,n2", "--mpi=pmi2", "--mpi-check", f"--task-prolog={prolog}",
                         "/tmp/differs", timeout=20)
    assert result.returncode == 1 and faults(result) == ["split-world"], shown(result)


@pytest.mark.parametrize("target", ["{}", "{}.0"])
def test_scancel_in_a_fence(cluster, hello, target):
    before = segments(cluster)
    step = HeldStep(cluster, hello, "go")
    time.sleep(1)
    result = step.as_root("scancel", target.format(step.job_id())).finish(PROMISED)
    assert result.returncode != 0 and "CANCELLED" in result.stderr and not faults(result), shown(result)
    assert segments(cluster) == before


@pytest.mark.parametrize("mpi", [*EACH_KIND, "mpich-3.2", "mpich-5.0", "openmpi-5.0", "intel-2021"])
@pytest.mark.parametrize("options", [UNEVEN, (*UNEVEN, "-K"),
                                     *[(*UNEVEN, "--ignore-signals=TERM")] * (slurm_release() >= (26, 5))])
def test_abort_carries_its_code(cluster, shop, mpi, options):
    program = shop.program(mpi)
    step = HeldStep(cluster, [program.path], "abort", options=options, env=program.env)
    result = step.release().finish(PROMISED)
    assert result.returncode == 42 and faults(result) == ["abort"], shown(result)
    assert "rank 3 on node n2" in result.stderr


def refuse_on(cluster, shop, lacking, *options):
    """The library is in each node's own /tmp, and some nodes lack it. The tasks wait in a prolog,
    so that the time to launch them is not counted."""
    library = shop.library("libsolver.so", "int solve;")
    program = shop.compile("needs-solver", "pmi2_hello.c", "-lpmi2", "-Wl,-rpath,/tmp", "-Wl,--no-as-needed",
                           library)
    for node in cluster.nodes:
        copy = cluster.node_proc(node) / "root/tmp" / library.name
        copy.unlink(missing_ok=True)
        if node not in lacking:
            shutil.copy(library, copy)
    gate = cluster.work / "gate"
    with gate.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        prolog = cluster.script("gate.sh", f"touch {gate}.$SLURM_NODEID; flock --shared {gate} true")
        step = cluster.start("srun", f"-N{len(cluster.nodes)}", "--mpi-check", f"--task-prolog={prolog}",
                             *options, program)
        wait_until(lambda: len(list(cluster.work.glob("gate.[0-9]*"))) == len(cluster.nodes), "the prologs")
    start = time.monotonic()
    result = cluster.finish(step)
    assert time.monotonic() - start < PROMISED, shown(result)
    for mark in cluster.work.glob("gate.[0-9]*"):
        mark.unlink()
    assert result.returncode != 0 and faults(result) == ["missing-library"], shown(result)
    assert any(re.search(rf"On nodes? {node}\b", result.stderr) for node in lacking), shown(result)


@pytest.mark.parametrize("kind", ["none", "pmi2"], ids=["bridged", "on-slurm"])
@pytest.mark.parametrize("lacking", [["n1"], ["n3"], ["n4"], ["n2", "n4"]], ids="+".join)
def test_some_nodes_refuse(cluster, shop, kind, lacking):
    refuse_on(cluster, shop, lacking, f"--mpi={kind}", "--ntasks-per-node=2")


def test_a_late_node_of_many_refuses(wide, shop):
    refuse_on(wide, shop, ["n16"], "--mpi=pmi2")


def next_message(step):
    return next(line for line in step.process.stderr if "[waiting]" in line)


@pytest.mark.parametrize("options, rank, node", [(UNEVEN, 3, "n2"), (UNEVEN, 1, "n1"),
                                                 (("-N1", "-n4"), 2, "n1")])
def test_a_late_rank_is_named_and_waited_for(cluster, hello, options, rank, node):
    step = HeldStep(cluster, hello, "go", rank, options, env={"SLURM_MPI_CHECK_TIMEOUT": 2})
    assert f"for rank {rank} on node {node}." in next_message(step)
    time.sleep(1.5)  # past the timeout
    assert_world(step.release().finish())


def test_the_notice_comes_after_30_s(cluster, shop):
    step = HeldStep(cluster, [shop.program("mpich-3.2").path], "go")
    assert "after 30 s for rank 3" in next_message(step)
    assert time.monotonic() - step.broken_at > 29
    assert_world(step.release().finish())


def test_a_node_is_cut_off(cluster, shop):
    step = HeldStep(cluster, [shop.program("mpich-3.2").path], "go", env={"SLURM_MPI_CHECK_TIMEOUT": 4})
    with network.outage(cluster, "n2"):
        assert "node n2" in next_message(step)
        assert re.search(r"waited 4 s for node n2.*\[node-lost\]", step.process.stderr.readline())
    assert step.finish().returncode == 1


@pytest.mark.parametrize("node", ["n1", "n3"])
def test_a_node_never_comes_to_meet(cluster, hello, node):
    prolog = cluster.script("stuck.sh", f'[ "$SLURMD_NODENAME" != {node} ] || sleep 60')
    result = cluster.run("srun", "-N4", "--mpi-check=bridge", f"--task-prolog={prolog}", *hello,
                         env={"SLURM_MPI_CHECK_TIMEOUT": 2}, timeout=20)
    assert result.returncode != 0 and faults(result) == ["waiting", "node-lost"], shown(result)
    assert result.stderr.count(f" s for node {node}") == 2, shown(result)


def test_a_broken_check_runs_the_program_as_it_would_have(cluster, shop, private):
    hello = shop.program("mpich-3.2").path
    with cluster.mounted(["n1", "n2"], "--bind", "/bin/false", private / "mpi-check-agent"):
        result = cluster.run("srun", *UNEVEN, "--mpi=pmi2", "--mpi-check", hello)
    assert_world(result)
    assert messages(result) == ["unchecked"]


def test_an_unchecked_run_names_the_cause(cluster, private):
    with cluster.mounted(["n1"], "-t", "tmpfs", "tmpfs", private / "shim"):
        result = cluster.run("srun", "-wn1", "--mpi-check", "sh", "-c", "echo ran")
    assert (result.returncode, result.stdout, messages(result)) == (0, "ran\n", ["unchecked"]), shown(result)
    assert "shim/libpmi2.so. The program runs without the check" in result.stderr


def test_without_a_hub_beside_srun_the_nodes_only_warn(cluster, shop, private):
    """`srun --async` leaves the nodes in the same place."""
    with cluster.mounted([None], "--bind", "/dev/null", private / "mpi-check-hub"):
        result = cluster.run("srun", *UNEVEN, "--mpi-check=strict", shop.program("mpich-3.2").path)
    assert fault_in(result, 4) == "runs-alone" and messages(result) == ["unchecked", "pmi-mismatch"]


def test_pmix_is_served_when_dev_shm_is_read_only(cluster, shop):
    with cluster.mounted(["n1"], "-t", "tmpfs", "-o", "ro", "tmpfs", "/dev/shm"):
        assert_world(cluster.run("srun", *UNEVEN, "--mpi-check", shop.program("libpmix").path))


def test_a_pmix_server_that_cannot_start_is_named_and_harms_no_job_that_works(cluster, shop):
    """The setting reaches the agent's libpmix, and not that of a program with another home."""
    settings = cluster.work / ".pmix/mca-params.conf"
    settings.parent.mkdir()
    settings.write_text("bfrops = absent\n")

    def run(mpi, *layout):
        script = cluster.script("other-home.sh", f'eval "HOME=/tmp exec {shop.program(mpi).path}"')
        return cluster.run("srun", *layout, "--mpi-check", script)
    try:
        alone, several = run("openmpi-5.0", "-n1"), run("openmpi", *UNEVEN)
        assert_world(run("mpich-3.2", *UNEVEN))
    finally:
        shutil.rmtree(settings.parent)
    assert_world(alone, 1)
    assert messages(alone) == ["unchecked"], shown(alone)
    assert several.returncode != 0 and messages(several) == ["not-served"], shown(several)
    assert "PMIx_server_init" in several.stderr


def test_without_the_plugin_and_slurms_libpmi_a_known_mismatch_is_refused(cluster, shop):
    hello = shop.program("mpich-3.2").path
    run = ("mpi-check", "run")
    with cluster.mounted(cluster.nodes, "--bind", "/dev/null", system_library("libpmi.so.0")):
        refused = cluster.run("srun", *UNEVEN, *run, hello)
        assert_world(cluster.run("srun", *UNEVEN, "--mpi=pmi2", *run, "--mode=bridge", hello))
        assert_world(cluster.run("srun", "-N1", "-n4", *run, hello))
    assert refused.returncode != 0 and messages(refused) == ["no-libpmi"] and not refused.stdout


@pytest.mark.parametrize("action, expected", [("abort", "abort"), ("exit", "rank-ended")])
@pytest.mark.parametrize("rank", [0, 3])
def test_without_the_plugin_slurm_ends_the_step(cluster, hello, action, expected, rank):
    cluster.set_plugstack(lines=[])
    result = cluster.run("srun", *UNEVEN, "mpi-check", "run", *hello, action, rank, "/", timeout=20)
    assert result.returncode != 0 and faults(result) == [expected], shown(result)
