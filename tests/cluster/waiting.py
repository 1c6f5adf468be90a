"""A bridged step that is held at a known point, so that a test can break it there."""

import itertools
import time

from expect import UNEVEN, shown

from harness.cluster import wait_until

_numbers = itertools.count()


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

    def finish(self, within=60):
        result = self.cluster.finish(self.process, within + 30)
        assert time.monotonic() - self.broken_at < within, shown(result)
        return result
