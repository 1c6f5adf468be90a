"""Races the bridge against its peers, and prints the medians as rows of Markdown."""

import json
import shutil
import statistics
import sys
from pathlib import Path
from typing import Optional, Sequence

from harness.cluster import Cluster, Word
from harness.mpis import Program, Workshop, conda_prefix, environment_for, flags_for

BRIDGE = "--mpi-check=bridge"
# Each MPI with the types under which plain Slurm runs it on an even layout.
MPIS = {"mpich": ["pmi2"], "mpich-3.2": ["pmi2"], "mpich-4.1": ["pmi2"], "mpich-4.3": ["pmi2"],
        "mpich-5.0": ["pmi2"], "mvapich-4.1": ["pmi2"],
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
        srun = [*srun_for(nodes, each), *more]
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
        srun = srun_for(nodes, each)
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


def srun_for(nodes: int, each: int) -> list[Word]:
    return ["srun", f"-N{nodes}", f"--ntasks-per-node={each}", f"-n{nodes * each}"]


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def heading(title: str, *cells: str) -> None:
    print(f"\n### {title}\n")
    row(*cells)
    row(*["---"] * len(cells))


def ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.2f}x" if theirs < 10 * ours else f"{theirs / ours:.0f}x"
