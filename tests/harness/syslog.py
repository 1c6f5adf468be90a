"""What the nodes write to syslog."""

import contextlib
import shutil
import subprocess
from typing import Iterator

from harness.cluster import Cluster

_DAEMON = """import socket, sys
log = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
log.bind(sys.argv[1])
print(flush=True)
while (line := log.recv(65536).decode()) != "end":
    print(line, flush=True)
"""


@contextlib.contextmanager
def syslog_of(cluster: Cluster) -> Iterator[list[str]]:
    """The list has the lines of mpi-check once the block is left."""
    # Each node gets a /dev in which /dev/log is this daemon's socket.
    dev = cluster.dir / "dev"
    (dev / "shm").mkdir(parents=True)
    (dev / "shm").chmod(0o1777)
    subprocess.run(["cp", "-a", "/dev/null", "/dev/zero", "/dev/urandom", dev], check=True)
    daemon = cluster.start("sh", "-c", 'umask 0; exec python3 -c "$0" "$1"', _DAEMON, dev / "log", user=0)
    assert daemon.stdout and daemon.stdout.readline()
    lines: list[str] = []
    try:
        with cluster.mounted(cluster.nodes, "--bind", dev, "/dev"):
            yield lines
            cluster.await_free_nodes()  # A line is written after srun has gone.
    finally:
        cluster.run("python3", "-c", f"import socket; socket.socket(1, 2).sendto(b'end', '{dev}/log')")
        lines += [line for line in cluster.finish(daemon).stdout.splitlines() if "mpi-check: " in line]
        shutil.rmtree(dev)
