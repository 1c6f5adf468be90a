"""Times the PMI requests of real MPIs on more ranks than could spin side by side on one machine."""

import os
from pathlib import Path

from benchmark.bench import BRIDGE, MPIS, Bench, heading, ratio, row, srun_for
from harness.cluster import JOB_USER, Cluster, Word
from harness.mpis import environment_for, flags_for, pkg_config

# The other Open MPIs hide their PMIx, and Intel MPI uses the shim, whose gets are no requests. The pmi2 of
# Slurm 22.05 rejects the longest puts of MPICH 5.0.2.
RECORDED = ("mpich", "mpich-3.2", "mpich-4.1", "mpich-4.3", "mvapich-4.1", "openmpi", "openmpi-5.0")
LAYOUTS = ((16, 16), (64, 4))


def record(bench: Bench, mpi: str, srun: list[Word], tasks: int, folder: Path) -> None:
    headers = [flag for flag in pkg_config("pmix") if flag.startswith("-I")]
    program = bench.shop.compile(f"record.{mpi}", "mpi_record.c", "-rdynamic", *headers, *flags_for(mpi))
    folder.mkdir()
    os.chown(folder, JOB_USER, JOB_USER)
    step = bench.cluster.start(*srun, BRIDGE, program, folder,
                               env={**environment_for(mpi), "SLURM_MPI_CHECK_TIMEOUT": 1800})
    assert step.stdout
    recorded = all(step.stdout.readline() == "recorded\n" for _ in range(tasks))
    bench.cluster.cancel_all()
    result = bench.cluster.finish(step)
    if not recorded:
        raise RuntimeError(f"{mpi} could not be recorded:\n{result.stderr}")
    bench.cluster.await_free_nodes()


def race(bench: Bench, mpi: str, nodes: int, each: int) -> None:
    srun = srun_for(nodes, each)
    folder = bench.cluster.work / f"requests.{mpi}.{nodes}"
    record(bench, mpi, srun, nodes * each, folder)
    kind = MPIS[mpi][0]
    flags = ["-DLIBPMIX", *flags_for("libpmix")] if kind == "pmix" else []
    command = [bench.shop.compile(f"replay.{kind}", "replay.c", *flags), folder]
    # The replay reads no hardware on Slurm's server. This keeps the bridge from reading it for the ranks.
    times = bench.race({"ours": [*srun, BRIDGE, *command], kind: [*srun, f"--mpi={kind}", *command]},
                       {"HWLOC_COMPONENTS": ""} if kind == "pmi2" else {}, nodes)
    ours, theirs = times["ours"], times[kind]
    requests = sum(len(file.read_bytes().splitlines()) for file in folder.iterdir())
    row(mpi, f"{nodes} x {each}", str(requests), f"{ours['inside']:.0f} ({ours['launch']:.0f})",
        f"{theirs['inside']:.0f} ({theirs['launch']:.0f}) {kind}", ratio(theirs["inside"], ours["inside"]),
        ratio(theirs["launch"], ours["launch"]))


def replay(prefix: Path, rounds: int) -> None:
    heading("Replayed requests", "MPI", "Nodes x ranks", "Requests", "Bridge", "Slurm", "Gain",
            "Gain from srun's start")
    with Cluster(prefix, 64) as cluster:
        bench = Bench(cluster, (rounds + 1) // 2)
        for mpi in RECORDED:
            for nodes, each in LAYOUTS:
                race(bench, mpi, nodes, each)
