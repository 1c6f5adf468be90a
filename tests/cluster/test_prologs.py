"""Prologs and epilogs never see the preload; the program does."""

import pytest
from expect import UNEVEN, assert_world, shown

from harness.cluster import Cluster, wait_until

RECORD = '#!/bin/bash\necho "{} [$LD_PRELOAD]" >>"$HOME/seen"\n'
SITE_SCRIPTS = ("TaskProlog", "TaskEpilog", "SrunProlog", "SrunEpilog")
USER_OPTIONS = ("task-prolog", "task-epilog", "prolog", "epilog")
PRELOAD = {"LD_PRELOAD": "libm.so.6"}


@pytest.fixture(scope="module")
def site_cluster(prefix, shop):
    for name in SITE_SCRIPTS:
        (shop.folder / name).write_text(RECORD.format(name))
        (shop.folder / name).chmod(0o755)
    with Cluster(prefix, 2, settings={name: shop.folder / name for name in SITE_SCRIPTS}) as cluster:
        yield cluster


@pytest.fixture
def site(site_cluster):
    site_cluster.set_plugstack()
    (site_cluster.work / "seen").unlink(missing_ok=True)
    return site_cluster


def seen(cluster, count):
    path = cluster.work / "seen"
    wait_until(lambda: len(set(path.read_text().splitlines())) >= count, "the epilogs")
    return set(path.read_text().splitlines())


def preload_of(cluster, *options, env=None):
    result = cluster.run("srun", *options, "printenv", "LD_PRELOAD", env=env)
    assert "mpi-check:" not in result.stderr, shown(result)
    return result.stdout.strip() if result.returncode == 0 else None


def test_without_the_option_they_see_it(site):
    assert preload_of(site, env=PRELOAD) == "libm.so.6"
    assert seen(site, 4) == {f"{name} [libm.so.6]" for name in SITE_SCRIPTS}


@pytest.mark.parametrize("arguments, options", [("", ["--mpi-check=warn"]), ("prolog_safe=always", [])])
def test_the_sites_scripts(site, arguments, options):
    site.set_plugstack(arguments)
    assert preload_of(site, *options, env=PRELOAD) == "libm.so.6"
    assert seen(site, 4) == {f"{name} []" for name in SITE_SCRIPTS}


def test_the_users_scripts_in_a_bridged_step(site, shop):
    options = [f"--{name}={site.script(name, RECORD.format(name))}" for name in USER_OPTIONS]
    assert_world(site.run("srun", *UNEVEN, "--mpi-check", "--mpi-preload=libz.so.1", *options,
                          shop.program("libpmi2").path, env=PRELOAD))
    # --prolog and --epilog replace the site's SrunProlog and SrunEpilog.
    assert seen(site, 6) == {f"{name} []" for name in USER_OPTIONS + SITE_SCRIPTS[:2]}


def test_batch_step(site):
    result = site.run("sbatch", "--wait", "--mpi-check", "--output=batch.out",
                      "--wrap=printenv LD_PRELOAD", env=PRELOAD)
    assert result.returncode == 0 and (site.work / "batch.out").read_text() == "libm.so.6\n"
    assert seen(site, 2) == {"TaskProlog []", "TaskEpilog []"}


def test_mpi_preload(site):
    assert preload_of(site, "--mpi-preload=libz.so.1:libdl.so.2") == "libz.so.1:libdl.so.2"
    assert preload_of(site, "--mpi-preload=libz.so.1", env=PRELOAD) == "libm.so.6:libz.so.1"
    assert seen(site, 4) == {f"{name} []" for name in SITE_SCRIPTS}
    inner = site.run("salloc", "--quiet", "--mpi-preload=libz.so.1", "srun", "printenv", "LD_PRELOAD")
    assert inner.stdout == "libz.so.1\n"


@pytest.mark.parametrize("line, env, expected", [
    ("export LD_PRELOAD=libz.so.1", PRELOAD, "libm.so.6:libz.so.1"),
    ("export LD_PRELOAD=libz.so.1:$LD_PRELOAD", PRELOAD, "libz.so.1:libm.so.6"),
    ("export LD_PRELOAD=$LD_PRELOAD:libz.so.1", PRELOAD, "libm.so.6:libz.so.1"),
    ("export LD_PRELOAD=libz.so.1", {}, "libz.so.1"),
    ("unset LD_PRELOAD", PRELOAD, None),
])
def test_what_a_prolog_does_to_the_preload(site, line, env, expected):
    prolog = site.script("edit.sh", f'echo "{line}"')
    assert preload_of(site, "--mpi-check", f"--task-prolog={prolog}", env=env) == expected


def test_the_check_sees_the_path_that_a_prolog_sets(site, shop):
    hello = shop.program("mpich-3.2").path
    prolog = site.script("path.sh", f'echo "export PATH={hello.parent}:$PATH"')
    assert_world(site.run("srun", *UNEVEN, "--mpi-check", f"--task-prolog={prolog}", hello.name))
