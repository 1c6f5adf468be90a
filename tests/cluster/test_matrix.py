"""Every MPI under every --mpi, on an uneven layout."""

import re
import shlex

import pytest
from expect import (UNEVEN, assert_world, inspect, messages, pmix_type, shown, was_bridged)

from harness.world import fault_in

TYPES = ("none", "pmi2", "pmix")
ALONE, WORKS, FAILS, FLAKY = "runs-alone", "works", "fails", "may-fail"

# What plain Slurm does. Debian's two builds differ between its releases, so for those the launch
# itself is the reference.
PLAIN = {
    "mpich": None,
    "mpich-3.2": (ALONE, WORKS, ALONE),
    "mpich-4.3": (ALONE, WORKS, FAILS),
    "mpich-5.0": (ALONE, WORKS, FAILS),
    "mvapich-4.1": (ALONE, WORKS, ALONE),
    "openmpi": None,
    "openmpi-3.1": (FAILS, FAILS, FLAKY),
    "openmpi-4.0": (FAILS, FAILS, FLAKY),
    "openmpi-4.1": (FAILS, FAILS, FLAKY),
    "openmpi-5.0": (ALONE, ALONE, FLAKY),
    "intel-2021": (ALONE, FAILS, WORKS),
    "libpmi": (WORKS, WORKS, WORKS),
    "libpmi2": (FAILS, WORKS, FAILS),
    "libpmix": (FAILS, FAILS, WORKS),
    "mpich-4.1": (ALONE, WORKS, ALONE),
}
cells = pytest.mark.parametrize("client, kind", [(c, t) for c in PLAIN for t in TYPES])


def prediction(cluster, program, kind):
    return inspect(cluster, f"--mpi={kind}", "--tasks-per-node=3,1", program.path, env=program.env)


@cells
def test_inspect_predicts_plain_slurm(cluster, shop, client, kind):
    program = shop.program(client)
    report = prediction(cluster, program, kind)
    if PLAIN[client]:
        assert report["outcome"] == PLAIN[client][TYPES.index(kind)]
    assert report["status"] == (0 if report["outcome"] in (WORKS, FLAKY) else 1)
    if report["outcome"] != FLAKY:  # test_server_faults.py shows the fault behind these.
        result = cluster.run("srun", *UNEVEN, "-K", f"--mpi={kind}", program.path, env=program.env)
        assert (fault_in(result, 4) or WORKS) == report["outcome"], shown(result)


@cells
def test_fix(cluster, shop, client, kind):
    program = shop.program(client)
    result = cluster.run("srun", *UNEVEN, f"--mpi={kind}", "--mpi-check", program.path,
                         env=program.env)
    assert_world(result)
    if prediction(cluster, program, kind)["outcome"] == WORKS:
        assert not messages(result) and not was_bridged(result)
    else:
        assert len(messages(result)) == 1, shown(result)


@cells
def test_bridge(cluster, shop, client, kind):
    program = shop.program(client)
    result = cluster.run("srun", *UNEVEN, f"--mpi={kind}", "--mpi-check=bridge", program.path,
                         env=program.env)
    assert_world(result)
    assert was_bridged(result)


@cells
def test_strict_prints_a_command_that_works(cluster, shop, client, kind):
    program = shop.program(client)
    outcome = prediction(cluster, program, kind)["outcome"]
    result = cluster.run("srun", *UNEVEN, "-K", f"--mpi={kind}", "--mpi-check=strict", program.path,
                         env=program.env)
    if outcome == WORKS:
        assert_world(result)
        assert not messages(result)
        return
    if outcome != FLAKY:
        assert result.returncode == 1 and not result.stdout, shown(result)
        assert len(messages(result)) == 1, shown(result)
    command = re.search(r"This works: (srun .*)", result.stderr).group(1)
    assert "--mpi-check" not in command
    assert_world(cluster.run(*shlex.split(command), env=program.env))


@pytest.mark.parametrize("client", ["mpich-3.2", "libpmix", "libpmi2"])
def test_versioned_type(cluster, shop, client):
    result = cluster.run("srun", *UNEVEN, f"--mpi={pmix_type(cluster)}", "--mpi-check",
                         shop.program(client).path)
    assert_world(result)
    assert was_bridged(result) == (client != "libpmix")


@pytest.mark.parametrize("client", PLAIN)
def test_behind_a_script(cluster, shop, client):
    program = shop.program(client)
    script = cluster.script("wrapper.sh", f"{program.path}")
    result = cluster.run("srun", "-N3", "-n7", "--mpi=pmix", "--mpi-check", script, env=program.env)
    assert_world(result, 7)
    assert not messages(result)
