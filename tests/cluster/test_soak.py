"""Mixed launches in a row. --launches=1000 is the long version."""

import random

from expect import assert_world, shown

CLIENTS = ("mpich-3.2", "mpich-4.3", "openmpi", "openmpi-4.0", "libpmi", "libpmi2", "libpmix")


def test_mixed_launches(cluster, shop, request):
    draw = random.Random(1)
    for _ in range(request.config.getoption("--launches")):
        nodes = draw.randint(1, 4)
        tasks = draw.randint(nodes, 8)
        client = draw.choice(CLIENTS)
        front = draw.choice([["--mpi-check"], ["--mpi-check=bridge"], ["mpi-check", "run"],
                             ["--mpi-check", "sh", "-c", '"$0" "$@"; exit']])
        aborts = "lib" not in client and "sh" in front and draw.random() < 0.5
        result = cluster.run(
            "srun", f"-N{nodes}", f"-n{tasks}", "-m", draw.choice(["block", "cyclic"]),
            f"--mpi={draw.choice(['none', 'pmi2', 'pmix'])}", *front, shop.program(client).path,
            *(["abort", tasks - 1, "/"] if aborts else []),
            env={"SLURM_MPI_CHECK_FANOUT": draw.choice([2, 16])})
        if aborts:
            assert result.returncode == 42, shown(result)
        else:
            assert_world(result, tasks)
