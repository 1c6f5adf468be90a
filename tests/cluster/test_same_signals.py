"""Signals reach a checked task as they reach a plain one, under each way of tracking processes."""

from differential import BRIDGE, binder, compare, endings, saved, script, world
from expect import UNEVEN

from harness.cluster import wait_until


def counter(cluster, name, first=""):
    """Says how often the signal came, after leaving a second one time to arrive."""
    return cluster.script("count.py", f"""import os, signal
wanted = [signal.{name}]
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
open("{{CUES}}/ready.{{SLURM_PROCID}}".format(**os.environ), "w").close()
{first}
signal.sigwait(wanted)
count = 1
while signal.sigtimedwait(wanted, 0.3):
    count += 1
print(count, "signal")""", "/usr/bin/python3")


def test_a_signal_reaches_a_script_once(tracked):
    def launch(trial):
        trial.start(*UNEVEN, counter(tracked, "SIGUSR1")).await_cue("ready", 4)
        return trial.control("scancel", "--signal=USR1").finish(10)
    compare(tracked, launch, ["1 signal"] * 4)


def test_a_signal_reaches_a_bridged_program_once(tracked, shop):
    def launch(trial):
        trial.start(*UNEVEN, "--mpi=pmi2", endings(shop, "mpich-3.2"), "checkpoint", 0.3)
        return trial.await_cue("ready", 4).control("scancel", "--signal=USR1").finish(10)
    compare(tracked, launch, world(4) + saved(4), 85, check=BRIDGE)


def test_a_signal_to_the_tasks_own_group_arrives_once(tracked):
    # One task on each node, since the tasks of a node share their group.
    # A child sends it. Two real-time signals are never merged into one.
    program = counter(tracked, "SIGRTMIN", "os.fork() or os._exit(os.killpg(0, *wanted) or 0)")
    compare(tracked, lambda trial: trial.run("-N2", "-n2", program), ["1 signal"] * 2)


def test_term_comes_before_the_kill(tracked, request):
    """At a time limit, as at a cancel. The controller looks at time limits only twice a minute."""
    task = script(tracked, "trap 'give_cue saved; exit 0' TERM; give_cue ready; await_cue never")

    def launch(trial):
        trial.start(*UNEVEN, "--time=1", binder(tracked), task).await_cue("ready", 4)
        if not request.config.getoption("--patient"):
            trial.control("scancel")
        result = trial.finish(120)
        # srun may leave before its tasks' last output has arrived.
        wait_until(lambda: not tracked.job_processes(), "the tasks' end")
        result.stdout = "\n".join(path.name for path in trial.cues.glob("saved.*"))
        return result
    compare(tracked, launch, [f"saved.{task}" for task in range(4)])
