"""Launches whose flavor matches, on a server of Slurm's that gets them wrong."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from expect import UNEVEN, assert_broken, assert_world, inspect, messages, shown, system_library, was_bridged

from harness.cluster import Cluster
from harness.mpis import SOURCES, flags_for
from harness.slurm import libslurmfull, slurm_release
from harness.world import ranks_in

TWO_NODES = ("srun", "-N2", "-n2", "--mpi=pmix")


def told(result):
    return result.stdout.strip(), messages(result)


@pytest.fixture
def late(shop):
    return shop.program("libpmix", "late_fence.c").path


def test_the_barrier_ends_early(cluster, late):
    assert told(cluster.run(*TWO_NODES, late)) == ("early", [])
    assert told(cluster.run(*TWO_NODES, "--mpi-check", late)) == ("barrier", ["pmix-fence"])
    assert told(cluster.run(*TWO_NODES, "--mpi-check=strict", late)) == ("early", ["pmix-fence"])
    assert told(cluster.run("srun", "-N1", "-n2", "--mpi=pmix", "--mpi-check", late)) == ("barrier", [])


def test_the_ring_is_chosen_before_any_wrapper(cluster, late):
    ring = cluster.run(*TWO_NODES, "--mpi-check", late, env={"SLURM_PMIX_FENCE": "ring"})
    assert told(ring) == ("barrier", [])
    too_late = cluster.run(*TWO_NODES, "--mpi-check=warn", "env", "SLURM_PMIX_FENCE=ring", late)
    assert told(too_late) == ("early", ["pmix-fence"])


@pytest.mark.parametrize("site", [{"settings": {"TreeWidth": 2}},
                                  {"files": {"mpi.conf": "PMIxCollFence=ring\n"}}], ids=["tree", "ring"])
def test_a_site_whose_barrier_is_sound(prefix, late, site):
    with Cluster(prefix, 2, **site) as cluster:
        assert told(cluster.run(*TWO_NODES, "--mpi-check", late)) == ("barrier", [])


def test_on_the_tree_even_a_fence_with_data_ends_early(cluster, shop):
    program = shop.program("libpmix").path
    result = cluster.run(*TWO_NODES, "--mpi-check", program, env={"SLURM_PMIX_FENCE": "tree"})
    assert_world(result, 2)
    assert messages(result) == ["pmix-fence"]
    assert not messages(cluster.run(*TWO_NODES, "--mpi-check", program))


@pytest.mark.parametrize("mpi", ["openmpi-4.0", "openmpi-4.1"])
def test_open_mpi_survives_the_barrier(cluster, shop, mpi):
    """On Slurm's server, some of these launches crash."""
    program = shop.program(mpi).path
    for _ in range(15):
        result = cluster.run("srun", *UNEVEN, "--mpi=pmix", "--mpi-check", program)
        assert_world(result)
        assert messages(result) == ["pmix-fence"] and was_bridged(result)


def test_the_credential_race(cluster, shop):
    program = shop.program("libpmix").path
    for nodes in (2, 3):
        racy = nodes == 3 and slurm_release() < (23, 2)
        result = cluster.run("srun", f"-N{nodes}", "-n4", "--mpi=pmix", "--mpi-check", program)
        assert_world(result)
        assert (messages(result), was_bridged(result)) == (["pmix-race"] if racy else [], racy)
    report = inspect(cluster, "--mpi=pmix", "--tasks-per-node=1(x3)", program)
    assert (report["status"], report["outcome"]) == (0, "may-fail" if racy else "works")


def app_numbers(result):
    assert result.returncode == 0, shown(result)
    return [int(rank["appnum"]) for rank in ranks_in(result.stdout)]


def two_programs(cluster, first, second):
    (cluster.work / "two.conf").write_text(f"0-1 {first} first\n2-3 {second} second\n")
    return "-N1", "-n4", "--multi-prog", "two.conf"


@pytest.mark.parametrize("mpi, kind", [("mpich-3.2", "pmi2"), ("openmpi", "pmix")])
def test_app_number(cluster, shop, mpi, kind):
    hello = shop.program(mpi).path
    srun, step = ("srun", f"--mpi={kind}"), two_programs(cluster, hello, hello)
    plain = app_numbers(cluster.run(*srun, *step))
    assert len(set(plain)) == 1
    fixed = cluster.run(*srun, "--mpi-check", *step)
    assert (app_numbers(fixed), messages(fixed)) == ([0, 0, 1, 1], ["app-number"])
    strict = cluster.run(*srun, "--mpi-check=strict", *step)
    assert (app_numbers(strict), messages(strict)) == (plain, ["app-number"])
    cluster.set_plugstack("default=fix")
    unasked = cluster.run(*srun, *step)
    assert (app_numbers(unasked), messages(unasked)) == (plain, ["app-number"])


def test_app_number_in_a_heterogeneous_step(cluster, shop):
    hello = shop.program("mpich-3.2").path
    srun = ("srun", "--mpi=pmi2")
    step = ("-N1", "-n2", hello, ":", "-N1", "-n2", hello)
    assert app_numbers(cluster.run(*srun, *step)) == [-1] * 4
    fixed = cluster.run(*srun, "--mpi-check", *step)
    assert (app_numbers(fixed), messages(fixed)) == ([0, 0, 1, 1], ["app-number"])


def test_a_program_that_reads_no_app_number_stays(cluster, shop):
    code = re.sub(r"MPI_Comm_get_attr\(.*", "", (SOURCES / "mpi_hello.c").read_text())
    program = shop.compile("no-attributes", code, *flags_for("mpich-3.2"))
    result = cluster.run("srun", "--mpi=pmi2", "--mpi-check", *two_programs(cluster, program, program))
    assert_world(result)
    assert not messages(result) and not was_bridged(result)


def copy_of_libpmi(shop, name, release=None):
    """A folder with this Slurm's libpmi. With `release` it stands in for what an upgrade leaves
    behind: its version is rewritten, and its plugins are gone."""
    folder = shop.folder / name
    if folder.exists():
        return folder
    folder.mkdir()
    libpmi = shutil.copy(system_library("libpmi.so.0"), folder)
    slurm = Path(re.search(r"=> (\S*libslurm\S*)", subprocess.check_output(["ldd", libpmi], text=True))[1])
    data = slurm.read_bytes()
    if release:
        plugins = bytes(slurm.parent) + b"\0"
        data = data.replace(plugins, b"/old" + plugins[4:])
        data = data.replace(b"\0%d.%02d." % slurm_release(), b"\0%s." % release.encode())
    (folder / slurm.name).write_bytes(data)
    return folder


@pytest.mark.parametrize("client", ["libpmi", "intel-2021"])
def test_the_libpmi_of_an_older_slurm(cluster, shop, client):
    program = shop.program(client)
    srun = ("srun", "-N2", "-n2", "-K")

    def using(folder):
        return {**program.env, "I_MPI_PMI_LIBRARY": folder / "libpmi.so.0",
                "LD_LIBRARY_PATH": f"{folder}:{program.env.get('LD_LIBRARY_PATH', folder)}"}

    major, minor = slurm_release()
    old = using(copy_of_libpmi(shop, "old-slurm", f"{major - 1}.{minor:02}"))
    plugins = "/old" + str(libslurmfull().parent)[4:]
    assert_broken(cluster.run(*srun, "timeout", 2, program.path, env=old), plugins, 2)
    report = inspect(cluster, program.path, env=old)
    assert (report["verdict"], list(report["ids"])) == ("mismatch", ["libpmi-release"])
    result = cluster.run(*srun, "--mpi-check", program.path, env=old)
    assert_world(result, 2)
    assert messages(result) == ["libpmi-release"] and f"Slurm {major - 1}.{minor:02}," in result.stderr
    result = cluster.run(*srun, "--mpi-check", program.path, env=using(copy_of_libpmi(shop, "same-slurm")))
    assert_world(result, 2)
    assert not messages(result) and not was_bridged(result)


def test_a_libpmi_whose_slurm_is_gone(cluster, shop):
    folder = copy_of_libpmi(shop, "gone-slurm")
    subprocess.run(["patchelf", "--replace-needed", "libslurm_pmi.so", "libslurm.so.33",
                    folder / "libpmi.so.0"], check=True)
    program, env = shop.program("libpmi").path, {"LD_LIBRARY_PATH": folder}
    assert_broken(cluster.run("srun", *UNEVEN, program, env=env), "libslurm.so.33")
    result = cluster.run("srun", *UNEVEN, "--mpi-check", program, env=env)
    assert_world(result)
    assert messages(result) == ["libpmi-release"]
