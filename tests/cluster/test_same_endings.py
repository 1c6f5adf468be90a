"""The check ends no step that plain Slurm lets run, and holds back no task that has ended."""

import fcntl
import os
import pty
import re
import select
import subprocess

import pytest
from differential import BRIDGE, FIX, binder, compare, endings, saved, script, world
from expect import UNEVEN

from harness.cluster import OTHER_USER, Result, wait_until

WRITING = 3  # seconds; longer than we take to end a step


def test_a_checkpoint_is_written_after_the_other_ranks_have_left(cluster, shop):
    def launch(trial):
        trial.start(*UNEVEN, "--mpi=pmi2", binder(cluster), endings(shop, "mpich-3.2"), "checkpoint", WRITING)
        return trial.await_cue("ready", 4).control("scancel", "--signal=USR1").finish(15)
    compare(cluster, launch, world(4) + saved(4), 85)


@pytest.mark.sanitized
def test_results_are_written_after_the_other_ranks_have_left(cluster, shop):
    # One task on each node: Slurm's pmix kills the step a second after a neighbour has left like this.
    command = ("-N2", "--mpi=pmix", binder(cluster), endings(shop, "openmpi"), "no-finalize", WRITING)
    compare(cluster, lambda trial: trial.run(*command), [*world(2), "results written"], said=["pmix-fence"])


@pytest.mark.parametrize("mpi, ending", [pytest.param("openmpi-5.0", "crash", marks=pytest.mark.sanitized),
                                         ("mpich-3.2", "crash"), ("mpich-3.2", "abort"),
                                         ("openmpi-5.0", "abort")])
def test_one_task_goes_on_to_its_next_program(cluster, shop, mpi, ending):
    body = f'"$0" {ending}; echo "status $?"; "$0" finalize; echo alive'
    compare(cluster, lambda trial: trial.run("-n1", "bash", "-c", body, endings(shop, mpi)),
            [*world(1), f"status {139 if ending == 'crash' else 3}", *world(1), "alive"], said=None)


def only(pattern, result):
    result.stderr += result.stdout
    result.stdout = "\n".join(re.findall(pattern, result.stdout))
    return result


def test_a_second_run_in_gdb(cluster, shop):
    gdb = ("gdb", "-nx", "-batch", "--readnever", "-ex", "run crash", "-ex", "run finalize",
           endings(shop, "openmpi-5.0"))
    compare(cluster, lambda trial: only(r"rank . of .|signal SIGSEGV|exited \w+", trial.run("-n1", *gdb)),
            [*world(1), "signal SIGSEGV", *world(1), "exited normally"])


class Terminal:
    """An interactive shell under `srun --pty`."""

    def __init__(self, trial, *options):
        self.keys, other_end = pty.openpty()
        self.screen = ""
        self.trial = trial
        trial.process = subprocess.Popen(
            [*trial.cluster.enter(), f"CUES={trial.cues}", "PS1=prompt>", "TERM=dumb", *trial.srun, *options,
             "--pty", "bash", "--norc"], env=trial.cluster.env, stdin=other_end, stdout=other_end,
            stderr=other_end, start_new_session=True)
        self.other_end = other_end
        self.type("", "prompt>")

    def type(self, keys, answer):
        seen = len(self.screen)
        os.write(self.keys, keys.encode())

        def answered():
            while select.select([self.keys], [], [], 0)[0]:
                self.screen += os.read(self.keys, 4096).decode(errors="replace").replace("\r", "")
            return answer in self.screen[seen:]
        try:
            wait_until(answered, f"the answer {answer!r} to {keys!r}", 15)
        except TimeoutError:
            print(self.screen)
            raise

    def leave(self):
        self.type('echo "status $?"\n', "prompt>")
        self.type("exit 7\n", "")
        result = self.trial.finish()
        os.close(self.keys)
        os.close(self.other_end)
        return only(r"rank \d+ of \d+|status \d+", Result(result.args, result.returncode, self.screen, ""))


def test_ctrl_c_in_a_shell_spoils_nothing(cluster, shop):
    program = endings(shop, "openmpi-5.0")

    def launch(trial):
        shell = Terminal(trial, "-n1")
        shell.type(f"{program} hold\n", "rank 0 of 1")
        shell.type("\x03", "prompt>")
        shell.type(f"{program} finalize\n", "prompt>")
        return shell.leave()
    compare(cluster, launch, [*world(1), *world(1), "status 0"], 7)


@pytest.mark.parametrize("mpi", ["mpich-3.2", "openmpi-5.0"])
def test_a_program_in_a_shell_of_four_tasks_is_alone(cluster, shop, mpi):
    program = endings(shop, mpi)

    def launch(trial):
        shell = Terminal(trial, *UNEVEN)
        shell.type(f"{program} finalize\n", "prompt>")
        return shell.leave()
    compare(cluster, launch, [*world(1), "status 0"], 7, said=None)


@pytest.mark.parametrize("first", [0, 1])
def test_wait_counts_from_the_first_tasks_end(cluster, first):
    task = script(cluster, f'echo started; [ "$SLURM_PROCID" = {first} ] || {{ sleep 8; echo survived; }}')
    compare(cluster, lambda trial: trial.run("-N2", "--wait=2", task), ["started"] * 2, 137)


def test_a_limit_on_processes_leaves_room_for_as_many_tasks(cluster):
    # The limit counts the user's processes on the whole machine, so this takes the user who has none.
    task = script(cluster, 'give_cue ready; echo ran; exec 9<"$CUES/gate"; exec flock --shared 9')

    def launch(trial):
        with (trial.cues / "gate").open("w") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            trial.start("-N1", "-n64", "-K", task, front=("prlimit", "--nproc=100"), user=OTHER_USER)
            trial.await_cue("ready", 64)
        return trial.finish()
    compare(cluster, launch, ["ran"] * 64)


def test_huge_stacks_in_little_address_space(cluster, shop):
    front = ("bash", "-c", 'ulimit -S -s 1048576 -v 2000000; exec "$@"', "bash")
    command = (*UNEVEN, "--mpi=pmix", binder(cluster), shop.program("libpmix").path)
    compare(cluster, lambda trial: only(r"rank=. size=. sum=.", trial.run(*command, front=front)),
            [f"rank={rank} size=4 sum=6" for rank in range(4)])


@pytest.mark.parametrize("check", [FIX, BRIDGE])
def test_the_task_is_the_program(cluster, shop, check):
    task = script(cluster, 'echo "parent $(cat /proc/$PPID/comm), own ID $(($$ == SLURM_TASK_PID))"\n'
                  f'exec {endings(shop, "mpich-3.2")} finalize')
    compare(cluster, lambda trial: trial.run(*UNEVEN, "--mpi=pmi2", task),
            world(4) + ["parent slurmstepd, own ID 1"] * 4, check=check)
