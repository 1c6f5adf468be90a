"""Prints medians and ratios as Markdown. Run it through tests/benchmark.sh."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Optional, Sequence

from benchmark.chart import draw_chart
from harness.cluster import Cluster, Word
from harness.hardware import wide_node
from harness.mpis import Program, Workshop, conda_prefix, environment_for, flags_for, own_mpiexec

BRIDGE = "--mpi-check=bridge"
# Each MPI with the types under which plain Slurm runs it on an even layout.
MPIS = {"mpich": ["pmi2"], "mpich-3.2": ["pmi2"], "mpich-4.3": ["pmi2"], "mpich-5.0": ["pmi2"],
        "mvapich-4.1": ["pmi2"],
        "openmpi": ["pmix"], "openmpi-4.0": ["pmix"], "openmpi-5.0": ["pmix"],
        "intel-2021": ["pmi2", "pmix"]}
Medians = dict[str, dict[str, float]]


class Bench:
    def __init__(self, cluster: Cluster, rounds: int) -> None:
        self.cluster = cluster
        self.rounds = rounds
        self.shop = Workshop(cluster.work)
        self.stopwatch = shutil.copy(Path(__file__).with_name("stopwatch.py"), cluster.work)
        self.bars: list[tuple[str, float, float]] = []

    def client(self, name: str) -> Program:
        mpich = conda_prefix("mpich-3.2")
        special = {"PMI-2 wire": ["-DLIBPMI2", "-l:libpmi2.a"],
                   "PMI-1 wire": ["-DLIBPMI", f"{mpich}/lib/libmpi.a", "-no-pie"]}
        flags = special.get(name) or [f"-D{name.upper()}" if name.startswith("lib") else "-DMPI",
                                      *flags_for(name)]
        path = self.shop.compile("wireup." + name.replace(" ", "-"), "wireup.c", *flags)
        return Program(path, environment_for(name))

    def race(self, commands: dict[str, Sequence[Word]], env: Optional[dict[str, str]] = None,
             nodes: int = 0, rounds: int = 0) -> Medians:
        """With `nodes`, inside one allocation, as the steps of a batch job are."""
        job = {"rounds": 1 + (rounds or self.rounds),  # The first warms up.
               "commands": {name: {"argv": list(map(str, argv)), "env": env or {}}
                            for name, argv in commands.items()}}
        front = ["salloc", "--quiet", f"-N{nodes}", "--exclusive"] if nodes else []
        result = self.cluster.run(*front, "python3", self.stopwatch, json.dumps(job), timeout=3600)
        if result.returncode != 0:
            raise RuntimeError(result.stderr)
        medians = {}
        for name, runs in json.loads(result.stdout).items():
            # Slurm's pmix sometimes hangs. That is left out of its time; a failure of ours is fatal.
            good, failures = [run for run in runs[1:] if run], runs.count({})
            if not good or (name == "ours" and failures):
                raise RuntimeError(f"{commands[name]} failed:\n{result.stderr}")
            if failures:
                print(f"{failures} of {len(runs)} failed or hung: {name}", file=sys.stderr)
            medians[name] = {kind: statistics.median(run[kind] for run in good) for kind in good[0]}
        return medians

    def wire_up(self, client: str, counts: tuple[int, int], size: int = 128, *more: str) -> None:
        nodes, each = counts
        srun = ["srun", f"-N{nodes}", f"--ntasks-per-node={each}", f"-n{nodes * each}", *more]
        own = self.client(client).path
        commands: dict[str, Sequence[Word]] = {"ours": [*srun, BRIDGE, own, size]}
        if client != "libpmix":
            commands["pmi2"] = [*srun, "--mpi=pmi2", own if "wire" in client
                                else self.client("libpmi2").path, size]
        if "wire" not in client:
            commands["pmix"] = [*srun, "--mpi=pmix", self.client("libpmix").path, size]
        if nodes == 1 and client == "libpmi2":
            commands["Hydra"] = ["mpiexec.hydra", "-launcher", "fork", "-hosts", "localhost", "-n",
                                 each, own, size]
        times = self.race(commands, nodes=nodes)
        label = ", ".join([f"{nodes} x {each}", *([f"{size} B"] if size != 128 else []), *more])
        inside = min(one["inside"] for name, one in times.items() if name != "ours")
        launch = min(one["launch"] for name, one in times.items() if name.startswith("pmi"))
        cells = [f"{times[name]['inside']:.1f} ({times[name]['launch']:.0f})" if name in times else ""
                 for name in ("ours", "pmi2", "pmix", "Hydra")]
        row(client, label, *cells, ratio(inside, times["ours"]["inside"]),
            ratio(launch, times["ours"]["launch"]))
        if client == "libpmi2" and size == 128 and not more:
            self.bars.append((label, launch, times["ours"]["launch"]))

    def mpi_init(self, mpi: str, nodes: int, each: int, root: Optional[Path] = None) -> None:
        program = self.client(mpi)
        srun = ["srun", f"-N{nodes}", f"--ntasks-per-node={each}", f"-n{nodes * each}"]
        commands: dict[str, Sequence[Word]] = {kind: [*srun, f"--mpi={kind}", program.path]
                                               for kind in MPIS[mpi]}
        # Open MPI 4.0 needs this barrier on Slurm's server, or it crashes.
        env = {**program.env, **({"SLURM_PMIX_FENCE": "ring"} if mpi == "openmpi-4.0" else {})}
        env.update({"HWLOC_FSROOT": str(root)} if root else {})
        times = self.race({"ours": [*srun, BRIDGE, program.path], **commands}, env, nodes)
        ours = times.pop("ours")
        kind = min(times, key=lambda name: times[name]["launch"])
        row(mpi, f"{nodes} x {each}", f"{ours['inside']:.0f} ({ours['launch']:.0f})",
            f"{times[kind]['inside']:.0f} ({times[kind]['launch']:.0f}) {kind}",
            ratio(times[kind]["inside"], ours["inside"]), ratio(times[kind]["launch"], ours["launch"]))


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def heading(title: str, *cells: str) -> None:
    print(f"\n### {title}\n")
    row(*cells)
    row(*["---"] * len(cells))


def ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.2f}x" if theirs < 10 * ours else f"{theirs / ours:.0f}x"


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
    for mpi in ("mpich", "mpich-4.3", "mpich-5.0"):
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
    heading("A script without MPI", "Nodes", "Off", "Under `default=fix`", "Asked")
    with Cluster(prefix, 16) as cluster:
        cluster.set_plugstack("default=fix")
        script = cluster.script("serial.sh", "true")
        options: dict[str, list[str]] = {"off": ["--mpi-check=off"], "default": [], "ours": ["--mpi-check"]}
        for nodes in (1, 16):
            times = Bench(cluster, 5 * rounds).race(
                {name: ["srun", f"-N{nodes}", f"-n{nodes}", *more, script] for name, more in options.items()},
                nodes=nodes)
            off = times.pop("off")["wall"]
            row(str(nodes), f"{off:.1f}", *(f"{one['wall']:.1f} ({one['wall'] / off:.0%})"
                                            for one in times.values()))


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
    everything = [*on_four_nodes, "scripts", "wide", "simulated"]
    parser = argparse.ArgumentParser(prog="benchmark.sh", description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=7, help="runs of each command")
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
    if "simulated" in parts:
        simulated(options.programs, options.prefix)


main()
