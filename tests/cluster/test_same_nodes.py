"""One node is slow, or lacks something. The step still has one world."""

import contextlib
import fcntl
import os
import re
import shutil
import signal
import time

import pytest
from differential import BRIDGE, FIX, agents, binder, compare, late_node, phases, world
from expect import UNEVEN, assert_world, messages, shown, system_library, was_bridged

from harness import network
from harness.cluster import wait_until

LIBRARIES = ("libslow1.so", "libslow2.so")


def test_a_script_with_a_read_only_shm_on_one_node(cluster):
    with cluster.mounted(["n2"], "-t", "tmpfs", "-o", "ro", "tmpfs", "/dev/shm"):
        compare(cluster, lambda trial: trial.run("-N2", "bash", "-c", "hostname; sleep 1.5",
                                                 env={"SLURM_MPI_CHECK_TIMEOUT": 1}), ["n1", "n2"], said=None)


@pytest.mark.parametrize("client", ["mpich-3.2", "openmpi"])
def test_the_bridge_needs_no_libpmi_of_slurms(cluster, shop, client):
    hello = shop.program(client).path
    with cluster.mounted(cluster.nodes, "--bind", "/dev/null", system_library("libpmi.so.0")):
        result = cluster.run("srun", *UNEVEN, BRIDGE, hello, timeout=30)
    assert_world(result)
    assert was_bridged(result)


@pytest.fixture
def needs_libraries(cluster, shop):
    """A program with two libraries, which each node has in its own /tmp."""
    libraries = [shop.library(name, "int slow;") for name in LIBRARIES]
    for node in cluster.nodes:
        for library in libraries:
            shutil.copy(library, cluster.node_proc(node) / "root/tmp")
    return shop.compile("needs-slow", "pmi2_phases.c", "-lpmi2", "-Wl,-rpath,/tmp", "-Wl,--no-as-needed",
                        *libraries)


def open_slowly(trial, node, seconds, *words):
    """Starts a step, for which the node takes that long to open the libraries, and returns the most
    agents that it had meanwhile. A lease stalls an open for 45 s at most, so there are two."""
    most = 0
    with contextlib.ExitStack() as files:
        leases = [files.enter_context(open(trial.cluster.node_proc(node) / "root/tmp" / name))
                  for name in LIBRARIES]
        for lease in leases:
            fcntl.fcntl(lease, fcntl.F_SETSIG, signal.SIGURG)  # which is ignored
            fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        trial.give_cue("go").start(*words)
        for lease in leases:
            wait_until(lambda: fcntl.fcntl(lease, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "an open")
            time.sleep(seconds / len(leases))
            most = max(most, len(agents(trial.cluster, node)))
            lease.close()
    return most


@pytest.mark.parametrize("node", ["n1", "n2"])
def test_one_node_is_slow_to_open_the_libraries(cluster, needs_libraries, node, request):
    def launch(trial):
        seconds = 70 if request.config.getoption("--patient") else 3 if trial.checked else 0.2
        open_slowly(trial, node, seconds, *UNEVEN, "--mpi=pmi2", needs_libraries)
        return trial.finish()
    compare(cluster, launch, world(4), said=None)


def test_more_ranks_than_the_listen_backlog_and_a_slow_loader(cluster, needs_libraries):
    def launch(trial):
        assert open_slowly(trial, "n1", 2 if trial.checked else 0.2, "-wn1", "-n32", "--mpi=pmi2",
                           needs_libraries) <= 1
        return trial.finish()
    with network.listen_backlog(cluster, "n1", 8):
        compare(cluster, launch, world(32), check=BRIDGE)


@contextlib.contextmanager
def own_parts(cluster, private, node):
    """Gives the node a copy of the product's folder, for the test to spoil."""
    copy = cluster.work / "parts"
    shutil.copytree(private, copy, symlinks=True)
    try:
        with cluster.mounted([node], "--bind", copy, private):
            yield copy
    finally:
        shutil.rmtree(copy)


def spoil(path, how):
    path.unlink()
    if how == "broken":
        shutil.copy("/bin/false", path)


spoiled = pytest.mark.parametrize("node, part, how", [
    ("n1", "agent", "missing"), ("n2", "agent", "missing"), ("n2", "agent", "broken"),
    ("n1", "launcher", "missing"), ("n2", "launcher", "missing")])


@spoiled
def test_without_a_part_on_one_node_the_step_stays_on_slurms_server(cluster, shop, private, node, part, how):
    with own_parts(cluster, private, node) as parts:
        spoil(parts / f"mpi-check-{part}", how)
        command = (*UNEVEN, "--mpi=pmi2", binder(cluster), phases(shop))
        compare(cluster, lambda trial: trial.give_cue("go").start(*command).finish(15), world(4),
                said=["unchecked"])


@spoiled
def test_without_a_part_on_one_node_a_mismatch_ends(cluster, shop, private, node, part, how):
    with own_parts(cluster, private, node) as parts:
        spoil(parts / f"mpi-check-{part}", how)
        result = cluster.run("srun", *UNEVEN, "--mpi=none", FIX, shop.program("mpich-3.2").path, timeout=15)
    assert result.returncode != 0, shown(result)
    assert len([name for name in messages(result) if name != "pmi-mismatch"]) == 1, shown(result)
    assert re.search(rf"mpi-check: error: .*\b{node}\b", result.stderr), shown(result)


def test_the_parts_are_replaced_while_a_step_starts(cluster, shop, private):
    def launch(trial):
        trial.give_cue("go").start(*UNEVEN, "--mpi=pmi2", late_node(cluster, "n2"), binder(cluster),
                                   phases(shop)).await_cue("prolog", 4)
        for part in [path for path in parts.rglob("*") if path.is_file() and not path.is_symlink()]:
            os.rename(shutil.copy(part, parts / "new"), part)  # as a package manager does
        return trial.give_cue("arrive").finish(15)
    with own_parts(cluster, private, "n2") as parts:
        compare(cluster, launch, world(4))
