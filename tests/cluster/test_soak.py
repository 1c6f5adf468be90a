"""Mixed launches in a row. --launches=1000 is the long version."""

import random

from expect import assert_world, shown

CLIENTS = ("mpich-3.2", "mpich-4.3", "openmpi", "openmpi-4.0", "libpmi", "libpmi2", "libpmix")
LEAVE_A_MATCH = (["--mpi-check"], ["mpi-check", "run"])
ALWAYS_BRIDGE = (["--mpi-check=bridge"], ["--mpi-check", "sh", "-c", '"$0" "$@"; exit'])


def test_mixed_launches(cluster, shop, request):
    draw = random.Random(1)
    for _ in range(request.config.getoption("--launches")):
        nodes = draw.randint(1, 4)
        tasks = draw.randint(nodes, 8)
        client = draw.choice(CLIENTS)
        front = draw.choice(LEAVE_A_MATCH + ALWAYS_BRIDGE)
        kind = draw.choice(["none", "pmi2", "pmix"])
        if kind == "pmix" and client in ("openmpi", "libpmix") and front in LEAVE_A_MATCH:
            nodes = min(nodes, 2)  # On more, Slurm 22.05's pmix has a race; see docs/support.md.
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
