"""A node's hardware is found once, and each rank sees what it would have found itself."""

import itertools
import os
import re
import subprocess

import pytest
from expect import assert_world, shown

from harness import containers
from harness.hardware import wide_node
from harness.mpis import flags_for

RANKS = 4
_runs = itertools.count()
# Who looked, and the order in which the objects were made.
INCIDENTAL = re.compile(r' gp_index="\d+"| id="obj\d+"|\n *<info name="ProcessName".*|\n *<support .*')


def hardware(cluster, *words, env=None):
    """For each rank: what it sees, and whether another process found that."""
    prefix = cluster.work / f"hardware{next(_runs)}"
    result = cluster.run("srun", "--quiet", "-wn1", f"-n{RANKS}", *words, prefix, env=env)
    assert result.returncode == 0 and not result.stdout, shown(result)
    texts = [prefix.with_suffix(f".{rank}").read_text() for rank in range(RANKS)]
    return [INCIDENTAL.sub("", text) for text in texts], ["mpi-check-topol" in text for text in texts]


def compare(cluster, *words, **options):
    """Returns which ranks were given the node's file."""
    own, _ = hardware(cluster, "--mpi=pmi2", *words, **options)
    seen, shared = hardware(cluster, "--mpi=pmi2", "--mpi-check=bridge", *words, **options)
    for ours, theirs in zip(seen, own):
        assert ours.splitlines() == theirs.splitlines()
    return shared


@pytest.fixture(scope="module")
def wide_root(shop):
    return {"HWLOC_FSROOT": wide_node(shop.folder / "wide-node")}


def probe(shop, mpi="mpich-4.3"):
    return shop.program(mpi, "mpi_hardware.c").path


@pytest.mark.parametrize("is_wide", [False, True], ids=["own", "wide"])
@pytest.mark.parametrize("mpi", ["mpich", "mpich-4.3", "mpich-5.0"])
def test_each_rank_sees_what_it_would_have_found(cluster, shop, wide_root, mpi, is_wide):
    assert all(compare(cluster, probe(shop, mpi), env=wide_root if is_wide else {}))


def test_the_wide_node_is_wide(cluster, shop, wide_root):
    seen = hardware(cluster, "--mpi-check", probe(shop), env=wide_root)[0][0]
    counts = [seen.count(f'<object type="{kind}"') for kind in ("PU", "L3Cache", "NUMANode", "PCIDev")]
    assert counts == [256, 16, 8, 2]


@pytest.mark.parametrize("mpi", ["mpich", "mpich-4.3"])
def test_each_rank_keeps_its_binding(cluster, shop, mpi):
    """Slurm binds with the same call, between the fork and the exec."""
    two = sorted(os.sched_getaffinity(0))[:2]
    prolog = cluster.script("bind.sh", f'cpus=({two[0]} {two[1]}); taskset -pc "${{cpus[SLURM_PROCID % 2]}}" '
                                       '"$SLURM_TASK_PID" >/dev/null')
    words = [f"--task-prolog={prolog}", probe(shop, mpi)]
    assert all(compare(cluster, *words))
    assert len(set(hardware(cluster, "--mpi-check", *words)[0])) == 2


@pytest.mark.parametrize("body, shared", [
    ('"$@"; exit', [True] * RANKS),
    ('HWLOC_SYNTHETIC="core:$((SLURM_PROCID + 1)) pu:2" "$@"', [False] * RANKS),
    ('HWLOC_HIDE_ERRORS=$SLURM_PROCID "$@"', None),
])
def test_behind_a_script(cluster, shop, body, shared):
    found = compare(cluster, cluster.script("hardware.sh", body), probe(shop))
    assert found == shared if shared else found.count(True) == 1


@pytest.mark.parametrize("mpi", ["mpich", "mpich-4.3"])
@pytest.mark.parametrize("env, shared", [
    ({"HWLOC_SYNTHETIC": "pack:2 core:3 pu:2"}, False),
    ({"HWLOC_COMPONENTS": "-x86"}, False),
    ({"HWLOC_PLUGINS_PATH": "/nonexistent"}, True),
    ({"SLURM_GPUS_PER_TASK": "0"}, False),
])
def test_the_users_own_settings(cluster, shop, mpi, env, shared):
    assert set(compare(cluster, probe(shop, mpi), env=env)) == {shared}


def test_a_program_that_starts_others_gets_no_variable(cluster, shop):
    source = ('#include <mpi.h>\n#include <stdlib.h>\n#include "finalize_workaround.h"\n'
              'int main() { MPI_Init(0, 0); MPI_Finalize(); return system("! env | grep HWLOC_"); }')
    result = cluster.run("srun", "-N1", f"-n{RANKS}", "--mpi-check",
                         shop.compile("starts-others", source, *flags_for("mpich")))
    assert result.returncode == 0, shown(result)


@pytest.mark.parametrize("options", [[], ["--cleanenv"]])
def test_in_a_container(cluster, shop, options):
    image = shop.folder / "images/hardware"
    if not image.exists():
        containers.make_image(image)
    words = [containers.apptainer(), "exec", "--bind", ",".join([*containers.binds(shop), str(cluster.work)]),
             *options, image, containers.PROGRAMS / probe(shop).name]
    seen, found = hardware(cluster, "--mpi-check", *words)
    own, _ = hardware(cluster, "--mpi=pmi2", probe(shop))
    objects = re.compile(r'<object type="(\w+)"(?: os_index="\d+")?'
                         r'( cpuset="\S+"| name="\S+"| pci_busid="\S+")?')
    assert all(found) and objects.findall(seen[0]) == objects.findall(own[0])


@pytest.mark.parametrize("mpi", ["mpich", "mpich-4.3"])
@pytest.mark.parametrize("finder", ["exit 1", "echo '<?xml half'; kill -SEGV $$"])
def test_without_the_finder_each_rank_looks_for_itself(cluster, shop, private, mpi, finder):
    broken = cluster.script("finder.sh", finder)
    with cluster.mounted(["n1"], "--bind", broken, private / "mpi-check-topology"):
        assert_world(cluster.run("srun", "-wn1", f"-n{RANKS}", "--mpi-check", shop.program(mpi).path))


@pytest.mark.parametrize("mpi", ["mpich", "mpich-4.1", "mpich-4.3"])
def test_the_nodes_files_are_read_once(cluster, shop, mpi):
    """The first reader of a pipe would take all that it has, and the others would hang."""
    root = wide_node(shop.folder / "read-once")
    pipe = root / "sys/devices/system/node/node7/distance"
    text = "32 32 32 32 32 32 32 10\n"
    pipe.unlink()
    os.mkfifo(pipe, 0o644)
    with subprocess.Popen(["sh", "-c", 'printf "$0" >"$1"', text, pipe]) as writer:
        try:
            assert_world(cluster.run("srun", "-wn1", f"-n{RANKS}", "--mpi-check", shop.program(mpi).path,
                                     env={"HWLOC_FSROOT": root}, timeout=25))
            assert writer.wait(5) == 0
        finally:
            writer.kill()
