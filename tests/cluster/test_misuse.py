"""What a bridged step cannot serve is named once, and the agent holds on to nothing."""

import re
import select
import time

import pytest
from differential import BRIDGE, FIX, Trial, agents, assert_outcome, endings, script, world
from expect import UNEVEN, assert_world, messages, shown, was_bridged

from harness.cluster import wait_until


def faults(result):
    return [name for name in messages(result) if name != "pmi-mismatch"]


def remedy_of(result, name):
    """The indented lines under a message."""
    return re.search(rf"\[{name}\]\n((?:  .*\n)*)", result.stderr).group(1)


def test_a_rank_that_crashes_behind_a_script_is_named_once(cluster, shop):
    program = endings(shop, "mpich-3.2")
    with Trial(cluster, FIX) as trial:
        trial.start(*UNEVEN, "--mpi=pmi2", "bash", "-c", '"$0" crash; true', program).await_cue("ready", 4)
        crashed, early = time.monotonic(), []

        def named():
            while select.select([trial.process.stderr], [], [], 0)[0] and trial.process.poll() is None:
                early.append(trial.process.stderr.buffer.raw.read(4096))
            return b"[rank-left]" in b"".join(early) or trial.process.poll() is not None
        wait_until(named, "the notice", 20)
        delay = time.monotonic() - crashed
        result = trial.give_cue("go").finish()
    result.stderr = b"".join(early).decode() + result.stderr
    assert_outcome(trial, result, world(4) + [f"rank {rank} went on" for rank in range(3)], 0)
    assert faults(result) == ["rank-left"] and "rank 3 on node n2" in result.stderr, shown(result)
    assert delay > 5


@pytest.mark.sanitized
@pytest.mark.parametrize("mpi", ["mpich-3.2", "openmpi"])
def test_two_processes_of_one_task_start_mpi(cluster, shop, mpi):
    # The first holds its rank for as long as the second runs.
    task = script(cluster, '"$1" hold &\nif [ "$SLURM_PROCID" = 3 ]; then\n'
                  '  await_cue ready; give_cue second; "$1" finalize; : >"$CUES/go.0"\nfi\nwait')
    with Trial(cluster, FIX) as trial:
        result = trial.start(*UNEVEN, task, endings(shop, mpi)).await_cue("second", 1).finish(10)
    assert faults(result) == ["second-process"] and remedy_of(result, "second-process"), shown(result)


@pytest.mark.parametrize("open_mpi_ranks", ["3", pytest.param("1|3", marks=pytest.mark.sanitized)],
                         ids=["by-node", "within-a-node"])
def test_ranks_start_different_flavors(cluster, shop, open_mpi_ranks):
    task = script(cluster, f'case $SLURM_PROCID in {open_mpi_ranks}) exec "$1" ;; *) exec "$2" ;; esac')
    result = cluster.run("srun", *UNEVEN, FIX, task, shop.program("openmpi").path,
                         shop.program("mpich-3.2").path, timeout=15)
    assert result.returncode != 0 and faults(result) == ["mixed-flavors"], shown(result)
    assert remedy_of(result, "mixed-flavors"), shown(result)


def test_an_idle_connection_to_the_pmix_port_does_not_keep_the_agent(tracked, shop):
    task = script(tracked, 'echo "${PMIX_SERVER_URI4##*/}" >"$CUES/address"; exec "$@"')
    with Trial(tracked, FIX) as trial:
        trial.start("-wn1", "-n1", task, endings(shop, "openmpi"), "hold").await_cue("ready", 1)
        assert agents(tracked, "n1")
        host, port = (trial.cues / "address").read_text().strip().split(":")
        # The same user, but outside the step, so that the cancel does not close it.
        idler = tracked.start("bash", "-c", f"""exec 3<>/dev/tcp/{host}/{port} && echo connected
until [ -e {trial.cues}/leave.0 ]; do sleep 0.05; done""", node="n1")
        try:
            assert idler.stdout.readline() == "connected\n"
            trial.control("scancel").finish()
            wait_until(lambda: not [left for left in tracked.leftovers() if "mpi-check" in left],
                       "the end of the agent and its files", 5)
        finally:
            trial.give_cue("leave")
            tracked.finish(idler)


def test_the_agent_keeps_nothing_of_a_fence(cluster, shop):
    """libpmix 4.2 itself loses three values in each of these fences, in slurmstepd too. Keeping the node's
    own data would make that four."""
    fences, kib_per_value = 200, 32

    def weigh():
        status = cluster.run("cat", f"/proc/{agents(cluster, 'n1')[0]}/status", user=0).stdout
        return sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+) kB", status)))
    with Trial(cluster, BRIDGE) as trial:
        trial.start("-N2", "-n2", shop.program("libpmix", "pmix_fences.c").path, fences).await_cue("warm", 2)
        before = weigh()
        trial.give_cue("go").await_cue("done", 2)
        growth = weigh() - before
        assert_outcome(trial, trial.give_cue("leave").finish(), [], 0)
    assert growth / fences / kib_per_value < 3.5


@pytest.mark.sanitized
@pytest.mark.parametrize("words", [["libpmi"], ["libpmi2"], ["libpmix"], ["libpmix", "direct"],
                                   ["libpmix", "group"]], ids="-".join)
def test_agents_with_direct_links_leave_nothing_behind(cluster, shop, words):
    result = cluster.run("srun", "-N4", "-n7", BRIDGE, shop.program(words[0]).path, *words[1:],
                         env={"SLURM_MPI_CHECK_FANOUT": 2})
    assert_world(result, 7)
    assert was_bridged(result)


@pytest.mark.sanitized
def test_an_abort_is_named_once_when_every_rank_calls_it(cluster, shop):
    with Trial(cluster, BRIDGE) as trial:
        result = trial.run(*UNEVEN, endings(shop, "mpich-3.2"), "abort")
    assert (result.returncode, faults(result)) == (3, ["abort"]), shown(result)
