"""Assertions and look-ups that the tests share."""

import json
import re
import subprocess

from harness import slurm
from harness.world import fault_in, ranks_in

UNEVEN = ("-N2", "-n4")  # Slurm lays these out as 3 + 1.
EACH_KIND = ("mpich", "openmpi")
# For a launch that is left to Slurm's PMIx. Its default barrier ends early and can crash Open MPI, which is
# the finding pmix-fence.
SOUND_BARRIER = {"SLURM_PMIX_FENCE": "ring"}


def shown(result):
    return f"{result.args[-12:]}\nexit {result.returncode}\n{result.stdout}\n{result.stderr}"


def assert_world(result, tasks=4, runs=1):
    assert fault_in(result, tasks, runs) is None, shown(result)


def assert_broken(result, text="", tasks=4):
    assert fault_in(result, tasks) is not None and text in result.stdout + result.stderr, shown(result)


def assert_lines(result, lines):
    assert result.returncode == 0 and sorted(result.stdout.splitlines()) == sorted(lines), shown(result)


def messages(result):
    """The ID of each message of ours, in order."""
    return re.findall(r"mpi-check: .*\[([a-z-]+)\]$", result.stderr, re.MULTILINE)


def inspect(cluster, *words, **options):
    result = cluster.run("mpi-check", "inspect", "--json", *words, **options)
    assert result.stdout, shown(result)
    report = json.loads(result.stdout)
    report["status"] = result.returncode
    report["ids"] = {finding["id"]: finding for finding in report["findings"]}
    return report


def system_library(name):
    command = ["cc", *slurm.compiler_flags(), f"-print-file-name={name}"]
    return subprocess.check_output(command, text=True).strip()


def pmix_type(cluster):
    """The versioned name of Slurm's PMIx plugin, such as pmix_v4."""
    listing = cluster.run("srun", "--mpi=list")
    return re.search(r"pmix_v\d+", listing.stdout + listing.stderr).group()


def segments(cluster):
    """Open MPI's shared memory on the nodes. Separate copies of Open MPI 5 leave theirs behind."""
    return {path for node in cluster.nodes
            for path in (cluster.node_proc(node) / "root/dev/shm").glob("*segment*")}


def was_bridged(result):
    kinds = {rank["server"] for rank in ranks_in(result.stdout)}
    assert len(kinds) == 1, shown(result)
    return kinds == {"agent"}
