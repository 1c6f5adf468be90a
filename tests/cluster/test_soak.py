"""Launches in a row. The long versions are --launches=1000 and --repeats=200."""

import random

import pytest
from expect import assert_world, shown

from harness.mpis import CONDA_PACKAGES, DEBIAN_PACKAGES

CLIENTS = ("mpich-3.2", "mpich-4.3", "openmpi", "openmpi-4.0", "libpmi", "libpmi2", "libpmix")
FRONTS = (["--mpi-check"], ["mpi-check", "run"], ["--mpi-check=bridge"],
          ["--mpi-check", "sh", "-c", '"$0" "$@"; exit'])


def test_mixed_launches(cluster, shop, request):
    draw = random.Random(1)
    for _ in range(request.config.getoption("--launches")):
        nodes = draw.randint(1, 4)
        tasks = draw.randint(nodes, 8)
        client = draw.choice(CLIENTS)
        front = draw.choice(FRONTS)
        kind = draw.choice(["none", "pmi2", "pmix"])
        aborts = "lib" not in client and "sh" in front and draw.random() < 0.5
        result = cluster.run(
            "srun", f"-N{nodes}", f"-n{tasks}", "-m", draw.choice(["block", "cyclic"]),
            f"--mpi={kind}", *front, shop.program(client).path,
            *(["abort", tasks - 1, "/"] if aborts else []),
            env={"SLURM_MPI_CHECK_FANOUT": draw.choice([2, 16])})
        if aborts:
            assert result.returncode == 42, shown(result)
        else:
            assert_world(result, tasks)


@pytest.mark.parametrize("nodes", [2, 4])
@pytest.mark.parametrize("kind", ["pmi2", "pmix"])
@pytest.mark.parametrize("mpi", [*DEBIAN_PACKAGES, *CONDA_PACKAGES])
def test_every_launch_passes(cluster, shop, request, mpi, kind, nodes):
    """Each MPI matches one of the two types, where `fix` must know the faults of Slurm's server."""
    program = shop.program(mpi)
    for _ in range(request.config.getoption("--repeats")):
        assert_world(cluster.run("srun", f"-N{nodes}", f"-n{nodes + 2}", f"--mpi={kind}", "--mpi-check",
                                 program.path, env=program.env), nodes + 2)
