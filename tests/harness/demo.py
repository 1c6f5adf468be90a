"""The README's before and after. Usage: python3 -m harness.demo PREFIX"""

import sys
from pathlib import Path

from harness.cluster import Cluster
from harness.mpis import Workshop
from harness.world import fault_in


def show(cluster: Cluster, command: str) -> bool:
    result = cluster.run(*command.split())
    print(f"\n$ {command}")
    errors = [line for line in result.stderr.splitlines() if line.strip("- ") and "srun: job" not in line]
    ranks = [" ".join(line.split()[:2]) for line in sorted(result.stdout.splitlines())]
    print(*errors[:4], *(["..."] if len(errors) > 4 else []), *ranks, sep="\n")
    fault = fault_in(result, 4)
    print(f"=> exit {result.returncode}: {fault or 'one world of 4 ranks'}")
    return fault is None


def main() -> int:
    with Cluster(Path(sys.argv[1]), nodes=2) as cluster:
        right = True
        for mpi, wrong_type in (("mpich", "none"), ("openmpi", "pmi2")):
            program = Workshop(cluster.work).program(mpi).path.name
            show(cluster, f"srun -N2 -n4 --mpi={wrong_type} ./{program}")
            right &= show(cluster, f"srun -N2 -n4 --mpi={wrong_type} --mpi-check ./{program}")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
