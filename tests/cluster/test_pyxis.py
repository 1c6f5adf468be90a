"""Tasks that another plugin moves into a container. spank_namespace.c stands in for pyxis."""

import shutil

import pytest
from expect import UNEVEN, assert_broken, assert_world, messages, shown, was_bridged

from harness import containers
from harness.containers import inside

either_order = pytest.mark.parametrize("ours_first", [True, False])


@pytest.fixture(scope="module")
def image(shop):
    return containers.make_image(shop.folder / "images/pyxis")


@pytest.fixture
def ours_first():
    return True


@pytest.fixture
def srun(cluster, shop, image, ours_first):
    def run(*words, site="", env=None):
        pyxis = shop.library("spank_namespace.so", "spank_namespace.c")
        lines = [f"optional {cluster.plugin} {site}", f"required {pyxis}"]
        cluster.set_plugstack(lines=lines if ours_first else lines[::-1])
        return cluster.run("srun", f"--container-image={image}",
                           f"--container-mounts={','.join(containers.binds(shop))}", *words, env=env)
    return run


@pytest.mark.parametrize("client", ["mpich-3.2", "openmpi-5.0", "intel-2021", "libpmi2"])
@pytest.mark.parametrize("ours_first, options", [(True, []), (False, ["--container-remap-root"])], ids=str)
def test_one_world(srun, shop, client, options):
    program = shop.program(client)
    result = srun("--mpi-check", *UNEVEN, *options, inside(program), env=program.env)
    assert_world(result)
    assert messages(result) == ["pmi-mismatch"] and result.stderr.count("\n") == 1, shown(result)


@pytest.mark.parametrize("client", ["openmpi-4.0", "intel-2021"])
@pytest.mark.parametrize("ours_first, options", [(False, []), (True, ["--container-remap-root"])], ids=str)
def test_one_world_behind_a_shell(srun, shop, client, options):
    program = shop.program(client)
    result = srun("--mpi-check", *UNEVEN, *options, "sh", "-c", '$HELLO; exit',
                  env={**program.env, "HELLO": inside(program)})
    assert_world(result)
    assert not result.stderr, shown(result)


def test_a_match_stays_on_slurms_server(srun, shop):
    result = srun("--mpi-check", "--mpi=pmi2", "-N2", "-n4", inside(shop.program("mpich-3.2")))
    assert_world(result)
    assert not was_bridged(result) and not result.stderr, shown(result)


@pytest.mark.parametrize("options", [[], ["--container-remap-root"]], ids=str)
def test_pmix_is_bridged_only_for_a_remapped_user(srun, shop, options):
    result = srun("--mpi-check", "--mpi=pmix", "-N1", "-n1", *options, inside(shop.program("openmpi-4.0")))
    assert_world(result, 1)
    assert was_bridged(result) == bool(options), shown(result)


@either_order
def test_the_containers_files_are_inspected(srun, shop, image):
    """One path holds an MPI program on one side, and a script on the other."""
    hello, script = shop.program("mpich-3.2").path, shop.folder / "quiet.sh"
    script.write_text("#!/bin/sh\n")
    script.chmod(0o755)
    path = shop.folder / "two-faced"
    (image / shop.folder.relative_to("/")).mkdir(parents=True, exist_ok=True)
    for in_image, on_host, said in ((hello, script, ["pmi-mismatch"]), (script, hello, [])):
        shutil.copy(in_image, image / path.relative_to("/"))
        shutil.copy(on_host, path)
        for mode, status in (("strict", len(said)), ("warn", 0)):
            result = srun(*UNEVEN, path, site=f"default={mode}")
            assert (messages(result), result.returncode) == (said, status), shown(result)


@either_order
@pytest.mark.parametrize("site", ["default=warn", "default=fix", "prolog_safe=always"])
def test_text_stays_text(srun, shop, site):
    name = "sh\nFROM_PROGRAM=1"
    if not (shop.folder / name).is_symlink():
        (shop.folder / name).symlink_to("/bin/sh")
    result = srun("--job-name=plain", *UNEVEN, containers.PROGRAMS / name, "-c", "env", "\nFROM_ARGUMENT=1",
                  site=site, env={"LD_PRELOAD": "libm.so.6 \nFROM_PRELOAD=1", "SLURM_OWN": "\nFROM_SLURM=1"})
    lines = result.stdout.splitlines()
    assert lines.count("FROM_SLURM=1") == 4, "the stand-in splits no value"
    # The preload's line is there once for each task, as a part of its value.
    assert [line for line in lines if line.startswith(("FROM_P", "FROM_A"))] == ["FROM_PRELOAD=1"] * 4
    assert not [line for line in lines if line.startswith(("SLURM_MPI_CHECK", "MPI_CHECK_TASK"))]


def test_a_preload_with_a_line_break_is_rejected(srun):
    result = srun("--mpi-preload=libm.so.6\nFORGED=1", "env")
    assert result.returncode == 2 and "line break" in result.stderr and not result.stdout, shown(result)


@either_order
def test_the_program_gets_no_descriptor_of_the_host(srun):
    listing = ["sh", "-c", "ls /proc/self/fd"]
    assert srun("--mpi-check", *listing).stdout == srun(*listing).stdout != ""


@either_order
def test_several_programs(srun, cluster, shop):
    hello = inside(shop.program("mpich-3.2"))
    (cluster.work / "two.conf").write_text(f"0-1 {hello}\n2-3 /bin/env {hello}\n")
    assert_world(srun("--mpi-check", *UNEVEN, "--multi-prog", "two.conf"))
    result = srun(*UNEVEN, "--multi-prog", "two.conf", site="default=warn")
    assert_broken(result, "size=1")
    assert result.returncode == 0, shown(result)


def test_a_container_with_its_own_network_runs_unchecked(srun):
    result = srun("--mpi-check", "--container-unshare=net", "-N1", "-n2", "sh", "-c", "echo ran")
    assert result.stdout == "ran\n" * 2 and messages(result) == ["unchecked"], shown(result)
    assert "a network of its own" in result.stderr
