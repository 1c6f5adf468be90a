"""Runs one launch on plain Slurm and with the check. Both must give what its user meant."""

import tempfile
from pathlib import Path

from expect import SOUND_BARRIER, messages, shown

from harness.cluster import JOB_USER, wait_until

FIX, BRIDGE = "--mpi-check", "--mpi-check=bridge"

# For scripts, as programs/cues.h is for C.
CUES = """\
give_cue() { : >"$CUES/$1.$SLURM_PROCID"; }
await_cue() { until [ -e "$CUES/$1.0" ]; do sleep 0.02; done; }
"""


class Trial:
    """One run of a launch. `check` is an option of srun, an argument of the plugin, or None for a
    Slurm without the plugin."""

    def __init__(self, cluster, check):
        self.cluster = cluster
        self.checked = check is not None
        self.srun = ["srun", check] if self.checked and check.startswith("--") else ["srun"]
        if self.checked:
            cluster.set_plugstack("" if check in self.srun else check)
        else:
            cluster.set_plugstack(lines=[])
        self.cues = Path(tempfile.mkdtemp(prefix="cues.", dir=cluster.work))
        self.cues.chmod(0o777)
        self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """A test that fails midway shows what its step said, and leaves the cluster to the next."""
        if self.process and self.process.returncode is None:
            self.cluster.cancel_all()
            print(shown(self.cluster.finish(self.process, 20)))

    def start(self, *words, env=None, front=(), user=JOB_USER):
        barrier = {} if self.checked else SOUND_BARRIER
        self.process = self.cluster.start(*front, *self.srun, *words, user=user,
                                          env={"CUES": self.cues, **barrier, **(env or {})})
        return self

    def await_cue(self, name, count):
        def given():
            return len(list(self.cues.glob(f"{name}.*"))) >= count
        wait_until(lambda: given() or self.process.poll() is not None, f'{count} cues "{name}"')
        assert given(), shown(self.finish())
        return self

    def give_cue(self, name):
        (self.cues / f"{name}.0").touch()
        return self

    def job_id(self):
        return self.cluster.run("squeue", "-h", "-t", "running,suspended", "-o", "%i").stdout.strip()

    def control(self, *command):
        """Runs a command of Slurm's on this job."""
        result = self.cluster.run(*command, self.job_id(), user=0)
        assert result.returncode == 0, shown(result)
        return self

    def finish(self, timeout=30):
        return self.cluster.finish(self.process, timeout)

    def run(self, *words, **options):
        return self.start(*words, **options).finish()


def assert_outcome(trial, result, lines, status):
    where = "with the check" if trial.checked else "on plain Slurm"
    assert (result.returncode, sorted(result.stdout.splitlines())) == (status, sorted(lines)), (
        f"{where}, wanted exit {status} and {sorted(lines)}\n{shown(result)}")


def compare(cluster, launch, lines, status=0, check=FIX, said=()):
    """`launch` takes a Trial and gives its result. `said` is the check's messages, or None for any."""
    for how in (None, check):
        cluster.await_free_nodes()
        with Trial(cluster, how) as trial:
            result = launch(trial)
        assert_outcome(trial, result, lines, status)
    assert said is None or messages(result) == list(said), shown(result)
    return result


def world(size):
    return [f"rank {rank} of {size}" for rank in range(size)]


def saved(size):
    return [f"rank {rank} saved after 1 signal" for rank in range(size)]


def endings(shop, mpi):
    return shop.program(mpi, "mpi_endings.c").path


def phases(shop):
    return shop.program("libpmi2", "pmi2_phases.c").path


def script(cluster, body, name="task.sh"):
    return cluster.script(name, CUES + body)


def binder(cluster):
    """The usual wrapper that gives each task a GPU."""
    return cluster.script("bind.sh", 'export CUDA_VISIBLE_DEVICES=$SLURM_LOCALID\nexec "$@"')


def late_node(cluster, node):
    """An option of srun. All tasks give the cue "prolog"; those of the node then wait for "arrive"."""
    body = f'give_cue prolog; [ "$SLURMD_NODENAME" != {node} ] || await_cue arrive'
    return f"--task-prolog={script(cluster, body, 'late.sh')}"


def agents(cluster, node):
    return [pid for pid, name in cluster.job_processes(node).items() if name == "mpi-check-agent"]
