"""Prints medians and ratios as Markdown. Run it through tests/benchmark.sh."""

import argparse
import subprocess
from pathlib import Path

from benchmark.bench import BRIDGE, MPIS, Bench, heading, ratio, row, srun_for
from benchmark.chart import draw_chart
from benchmark.replay import replay
from harness.cluster import Cluster, Word
from harness.hardware import wide_node
from harness.mpis import own_mpiexec

WIRE_UP_COLUMNS = ("Client", "Nodes x ranks", "Bridge", "Slurm pmi2", "Slurm pmix", "Hydra",
                   "Gain", "Gain from srun's start")


def wire_up(bench: Bench) -> None:
    heading("Put, fence, get all", *WIRE_UP_COLUMNS)
    for counts in ((1, 4), (4, 1), (1, 64), (4, 16), (4, 64)):
        bench.wire_up("libpmi2", counts)
    bench.wire_up("libpmi", (4, 64))
    bench.wire_up("libpmi2", (3, 23), 1000, "-mcyclic")
    bench.wire_up("libpmi2", (2, 100), 16)


def other_clients(bench: Bench) -> None:
    heading("Wire and PMIx clients", *WIRE_UP_COLUMNS)
    for client in ("PMI-1 wire", "PMI-2 wire", "libpmix"):
        for counts in ((1, 4), (4, 16), (4, 64)):
            bench.wire_up(client, counts)


def mpi_init(bench: Bench) -> None:
    heading("MPI_Init", "MPI", "Nodes x ranks", "Bridge", "Best Slurm type", "Gain",
            "Gain from srun's start")
    for mpi in MPIS:
        for nodes, each in ((2, 1), (2, 2), (4, 4)):
            bench.mpi_init(mpi, nodes, each)


def hardware(bench: Bench) -> None:
    heading("MPI_Init on a wide node", "MPI", "Nodes x ranks", "Bridge", "Best Slurm type", "Gain",
            "Gain from srun's start")
    root = wide_node(bench.cluster.work / "wide-node")
    for mpi in ("mpich", "mpich-4.1", "mpich-4.3", "mpich-5.0"):
        for each in (2, 16):
            bench.mpi_init(mpi, 1, each, root)


def spawn(bench: Bench) -> None:
    heading("Spawn", "MPI", "Children", "Bridge", "Its own mpiexec", "Gain")
    for mpi in ("mpich-3.2", "mpich-4.3", "openmpi", "openmpi-4.1", "openmpi-5.0", "intel-2021"):
        program = bench.shop.program(mpi, "mpi_spawn.c")
        for count in (1, 7):
            command: list[Word] = [program.path, f"time={count}"]
            times = bench.race({"ours": ["salloc", "--quiet", "-N1", "-n8", "srun", "-n1", BRIDGE, *command],
                                "mpiexec": [*own_mpiexec(mpi, 1), *command]}, program.env)
            ours, theirs = times["ours"]["inside"], times["mpiexec"]["inside"]
            row(mpi, str(count), f"{ours:.0f}", f"{theirs:.0f}", ratio(theirs, ours))


def check(bench: Bench) -> None:
    heading("The check", "Work", "mpi-check", "Reference", "Share of the reference")
    for mpi, kinds in MPIS.items():
        program = bench.client(mpi)
        times = bench.race({"ours": ["mpi-check", "inspect", f"--mpi={kinds[0]}", program.path],
                            "ldd": ["ldd", program.path]}, program.env, rounds=20 * bench.rounds)
        ours, ldd = times["ours"]["wall"], times["ldd"]["wall"]
        row(f"inspect, {mpi}", f"{ours:.1f}", f"{ldd:.1f} (ldd)", f"{ours / ldd:.0%}")
    bench.cluster.set_plugstack("default=fix")
    # A script of several tasks is watched.
    for nodes, tasks, command in ((1, 1, ["true"]), (1, 1, ["bash", "-c", "true"]),
                                  (2, 4, ["bash", "-c", "true"])):
        times = bench.race({"ours": ["srun", f"-n{tasks}", *command],
                            "off": ["srun", f"-n{tasks}", "--mpi-check=off", *command]}, nodes=nodes,
                           rounds=20 * bench.rounds)
        ours, off = times["ours"]["wall"], times["off"]["wall"]
        row(f"`srun -n{tasks} {command[0]}` under `default=fix`", f"{ours:.1f}", f"{off:.1f} (off)",
            f"{ours / off:.0%}")
    bench.cluster.set_plugstack()


def scripts(prefix: Path, rounds: int) -> None:
    heading("A script without MPI", "Nodes x tasks", "Off", "Under `default=fix`", "Asked")
    with Cluster(prefix, 16) as cluster:
        cluster.set_plugstack("default=fix")
        script = cluster.script("serial.sh", "true")
        options: dict[str, list[str]] = {"off": ["--mpi-check=off"], "default": [], "ours": ["--mpi-check"]}
        for nodes, each in ((1, 1), (1, 4), (16, 1), (16, 4)):
            srun = srun_for(nodes, each)
            times = Bench(cluster, 3 * rounds).race(
                {name: [*srun, *more, script] for name, more in options.items()}, nodes=nodes)
            off = times.pop("off")["wall"]
            row(f"{nodes} x {each}", f"{off:.1f}",
                *(f"{one['wall']:.1f} ({one['wall'] / off:.0%})" for one in times.values()))


def wide(prefix: Path, rounds: int) -> None:
    heading("64 nodes", *WIRE_UP_COLUMNS)
    with Cluster(prefix, 64) as cluster:
        for counts in ((64, 1), (64, 4)):
            Bench(cluster, rounds).wire_up("libpmi2", counts)


def simulated(programs: Path, prefix: Path) -> None:
    heading("Simulated", "Nodes x ranks", "Data, MB", "Table, MB", "Storing, ms",
            "One rank gets all, ms", "Hub, ms per node")
    for nodes in (41, 410, 4096):
        subprocess.run([programs / "simulation", str(nodes), "128", "128"], check=True)
    heading("The hub", "Nodes", "Large results", "Data, MB", "Sent, MB", "Meeting, ms", "Fence, ms",
            "Peak memory, MB", "Descriptors")
    for way in ("direct", "relayed"):
        for nodes in (41, 410, 4096):
            subprocess.run([programs / "hub_load", next(prefix.rglob("mpi-check-hub")), str(nodes), way],
                           check=True)


def main() -> None:
    on_four_nodes = {part.__name__: part for part in
                     (wire_up, other_clients, mpi_init, hardware, spawn, check)}
    everything = [*on_four_nodes, "scripts", "wide", "replay", "simulated"]
    parser = argparse.ArgumentParser(prog="benchmark.sh", description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=5, help="runs of each command")
    parser.add_argument("--chart", type=Path, help="write the chart of wire_up to this SVG file")
    parser.add_argument("--only", action="append", choices=everything, help="run this part; repeatable")
    options = parser.parse_args()
    parts = options.only or everything
    with Cluster(options.prefix) as cluster:
        bench = Bench(cluster, options.rounds)
        for name in parts:
            if name in on_four_nodes:
                on_four_nodes[name](bench)
    if options.chart and bench.bars:
        options.chart.write_text(draw_chart(bench.bars))
    if "scripts" in parts:
        scripts(options.prefix, options.rounds)
    if "wide" in parts:
        wide(options.prefix, options.rounds)
    if "replay" in parts:
        replay(options.prefix, options.rounds)
    if "simulated" in parts:
        simulated(options.programs, options.prefix)


main()
