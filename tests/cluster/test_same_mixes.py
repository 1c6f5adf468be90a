"""Seeded mixes of programs, wrappers, endings, layouts, Slurm's options and ways to switch the check on.
--mixes sets how many; a test's number is its seed."""

import random

from differential import BRIDGE, FIX, binder, compare, endings, saved, script, world
from expect import SOUND_BARRIER

WRITING = 0.3  # seconds

# What mpi_endings does, without MPI.
SERIAL = """\
trap 'signals=$((signals + 1))' USR1
echo "rank $SLURM_PROCID of $SLURM_NTASKS"
give_cue ready
case $1 in
  fail) [ "$SLURM_PROCID" != $((SLURM_NTASKS - 1)) ] || exit 3 ;;
  no-finalize) [ "$SLURM_PROCID" != 0 ] || { sleep "$2"; echo results written; } ;;
  checkpoint)
    until [ "$signals" ]; do sleep 0.02; done
    [ "$SLURM_PROCID" != 0 ] || sleep "$2"
    echo "rank $SLURM_PROCID saved after $signals signal"
    exit 85 ;;
esac"""

# Each with the types under which plain Slurm runs it.
PROGRAMS = {"script": ("none", "pmi2", "pmix"), "mpich-3.2": ("pmi2",), "openmpi": ("pmix",)}
EXECS = [[], ["env", "A=b"], ["nice"], ["./bind.sh"], ["bash", "-c", 'exec "$@"', "bash"]]
# A signal would end these, or not reach their child.
FORKS = [["bash", "-c", '"$@"; exit', "bash"], ["timeout", "60"],
         ["python3", "-c", "import os, sys; sys.exit(os.spawnvp(os.P_WAIT, sys.argv[1], sys.argv[1:]))"]]
LAYOUTS = [(1, 1), (1, 3), (2, 2), (2, 4), (3, 4), (4, 4)]
OPTIONS = ["--label", "--unbuffered", "--no-kill", "--wait=20", "--overlap", "--distribution=cyclic",
           "--chdir=.", "--input=none", "--propagate=NONE"]
CHECKS = [FIX, FIX, BRIDGE, BRIDGE, "--mpi-check=warn", "default=fix", "default=warn"]


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("--mixes")))


def slurm_runs(name, ending, nodes, tasks):
    """Slurm's pmix has a race on three nodes (22.05), and kills a step in which a rank outlives a
    neighbour that did not finalize."""
    return name != "openmpi" or (nodes < 3 and (ending in ("finalize", "fail") or tasks == nodes))


def test_mix(cluster, shop, seed):
    draw = random.Random(seed)
    name = draw.choice(list(PROGRAMS))
    kind = draw.choice(PROGRAMS[name])
    ending = draw.choice(["finalize", "fail", "no-finalize", "checkpoint"])
    nodes, tasks = draw.choice([layout for layout in LAYOUTS if slurm_runs(name, ending, *layout)])
    wrappers = sum(draw.sample(EXECS if ending == "checkpoint" else EXECS + FORKS, draw.randint(0, 2)), [])
    options = draw.sample(OPTIONS, draw.randint(0, 3))
    lines, status = {"finalize": ([], 0), "fail": ([], 3), "no-finalize": (["results written"], 0),
                     "checkpoint": (saved(tasks), 85)}[ending]
    # After a bad exit, -K would race with the other tasks' output.
    options += draw.choice([[], ["-K0"], ["-K0" if status else "-K"]])
    check = draw.choice(CHECKS)
    lines = world(tasks) + lines
    if "--label" in options:
        lines = [f"{line.split()[1] if line.startswith('rank') else 0}: {line}" for line in lines]

    binder(cluster)
    program = script(cluster, SERIAL) if name == "script" else endings(shop, name)
    words = (f"-N{nodes}", f"-n{tasks}", f"--mpi={kind}", *options, *wrappers, program, ending, WRITING)
    print(check, *words)

    def launch(trial):
        trial.start(*words, env=SOUND_BARRIER if "warn" in check else {})
        if ending == "checkpoint":
            trial.await_cue("ready", tasks).control("scancel", "--signal=USR1")
        return trial.finish(15)
    compare(cluster, launch, lines, status, check, said=None)
