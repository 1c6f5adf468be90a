"""A bridged step that is held at a known point, so that a test can break it there."""

import itertools
import os
import select
import time

from expect import UNEVEN, shown

from harness.cluster import wait_until

_numbers = itertools.count()

# MPICH can crash when a peer dies. Slurm then puts its SIGKILL off for 2 s, and perhaps for 5 s more, in
# case that rank is dumping core (proctrack_g_signal in src/interfaces/proctrack.c of 24.11.5).
SLURM_KILLS_WITHIN = 7


class HeldStep:
    """Runs mpi_hello with one rank waiting for `release` before it does its `action`."""

    def __init__(self, cluster, program, action, rank=3, options=UNEVEN, env=None):
        self.cluster = cluster
        self.cue = cluster.work / f"cue{next(_numbers)}"
        self.process = cluster.start("srun", "--mpi-check=bridge", *options, *program, action, rank,
                                     self.cue, env=env)
        assert self.process.stdout.readline() == "ready\n", shown(cluster.finish(self.process))
        self.broken_at = time.monotonic()

    def agent(self, node):
        def find():
            return [pid for pid, name in self.cluster.job_processes(node).items()
                    if name == "mpi-check-agent"]
        wait_until(find, f"an agent on {node}")
        return find()[0]

    def hub(self):
        return self.cluster.run("pgrep", "-x", "mpi-check-hub").stdout.strip()

    def job_id(self):
        return self.cluster.run("squeue", "-h", "-t", "running", "-o", "%i").stdout.strip()

    def release(self):
        self.broken_at = time.monotonic()
        self.cue.touch()
        return self

    def as_root(self, *command, node=None):
        self.broken_at = time.monotonic()
        result = self.cluster.run(*command, user=0, node=node)
        assert result.returncode == 0, shown(result)
        return self

    def read_until_verdict(self, seconds):
        """Reads stderr up to our message that ends the step, or else to its end."""
        said, pipe = b"", self.process.stderr.fileno()
        while b" is ending the step" not in said and select.select([pipe], [], [], seconds)[0]:
            if not (more := os.read(pipe, 1 << 16)):
                break
            said += more
        return said.decode(errors="backslashreplace")

    def finish(self, within=60):
        """`within` is our part of the time. Slurm's part, which is to kill the tasks, may add to it."""
        said = self.read_until_verdict(within + 30)
        ours = time.monotonic() - self.broken_at
        result = self.cluster.finish(self.process, 30)
        result.stderr = said + result.stderr
        whole = time.monotonic() - self.broken_at
        assert ours < within and whole < within + SLURM_KILLS_WITHIN, f"{ours} s, {whole} s\n{shown(result)}"
        return result
