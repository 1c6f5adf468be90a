"""Runs in a clean Debian system that has the packages: enables the plugin as the docs say, and
starts a program that only the bridge can start. Usage: installed.py PROGRAM"""

import sys
from pathlib import Path

from harness.cluster import Cluster
from harness.world import fault_in

with Cluster(Path("/usr/lib"), nodes=2) as cluster:
    srun = ("srun", "-N2", "-n4", "--mpi-check", sys.argv[1])
    cluster.set_plugstack(lines=["include /etc/slurm/plugstack.conf.d/*.conf"])
    assert "unrecognized option" in cluster.run(*srun).stderr, "installing must enable nothing"
    link = Path("/etc/slurm/plugstack.conf.d/mpi-check.conf")
    link.symlink_to("/usr/share/mpi-check/mpi-check.conf")
    result = cluster.run(*srun)
    assert fault_in(result, 4) is None and "bridging" in result.stderr, result
    # Debian 12's Slurm opens libpmix.so, which a clean system lacks.
    report = cluster.run("mpi-check", "node", node="n1").stdout
    pmix_loads = cluster.run("srun", "--mpi=pmix", "true").returncode == 0
    assert report == "node: fit\n" if pmix_loads else "Install libpmix-dev" in report, report
    link.unlink()
print("bridged")
