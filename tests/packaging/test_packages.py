"""The debs, the RPM, and an installation without root."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from expect import UNEVEN, assert_world

from harness.cluster import JOB_USER, Cluster
from harness.mpis import CACHE
from harness.slurm import slurm_release

ROOT = Path(__file__).resolve().parents[2]
OUTPUT = CACHE / "packages"
RELEASE = "{}.{:02}".format(*slurm_release())
# Only the deb is built as it is shipped. This halves the time of the other two builds.
# Without CXXFLAGS, rpm would bring its own -O2 -g.
UNOPTIMISED = {"CMAKE_BUILD_TYPE": "None", "CXXFLAGS": "-O0"}


def output(*command, **options):
    result = subprocess.run(list(map(str, command)), text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, **options)
    assert result.returncode == 0, result.stdout[-6000:]
    return result.stdout


def build(kind, env):
    for old in OUTPUT.glob(f"*.{kind}"):
        old.unlink()
    output(ROOT / "packaging/build.sh", kind, OUTPUT,
           env={**os.environ, **env, "CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "DEB_BUILD_OPTIONS":
                f"noautodbgsym parallel={os.cpu_count()}"})
    return sorted(OUTPUT.glob(f"*.{kind}"), key=lambda path: "plugin" in path.name)


@pytest.fixture(scope="module")
def debs():
    # Debug information is stripped from the packages, and does not change their code.
    return build("deb", {"DEB_CXXFLAGS_APPEND": "-g1"})


def test_lintian(debs):
    output("lintian", "--allow-root", "--fail-on", "error,warning", *debs)


def test_deb_dependencies(debs):
    main, plugin = (output("dpkg-deb", "--info", deb) for deb in debs)
    assert re.findall(r"(\w+): .*libpmi0", main) == ["Suggests"]
    assert "shlibs" not in main and "Provides" not in main
    assert "slurm-wlm-basic-plugins" not in main
    assert f"slurm-wlm-basic-plugins (>= {RELEASE})" in plugin and f"(<< {RELEASE}.99)" in plugin


def test_install_run_and_remove_in_a_clean_debian(debs, shop):
    program = shutil.copy(shop.compile("static-hello", "pmi2_hello.c", "-l:libpmi2.a"), OUTPUT)
    shutil.rmtree(CACHE / "systems/clean", ignore_errors=True)
    text = output(ROOT / "tests/in-debian.sh", platform.freedesktop_os_release()["VERSION_CODENAME"],
                  "clean", "sh", "-ec", f"""
        export DEBIAN_FRONTEND=noninteractive
        apt-get install -y -qq --no-install-recommends {' '.join(map(str, debs))} \\
            slurmd slurmctld slurm-client munge iproute2 python3 >/dev/null
        PYTHONPATH=tests python3 -B tests/packaging/installed.py {program}
        apt-get purge -y -qq mpi-check mpi-check-slurm-plugin >/dev/null
        echo "left: $(find /usr /etc -name '*mpi?check*')."
        """)
    shutil.rmtree(CACHE / "systems/clean")
    assert text.endswith("bridged\nleft: .\n"), text


def test_rpm():
    main, plugin = build("rpm", UNOPTIMISED)
    assert "libpmi" not in output("rpm", "-qp", "--provides", main)
    assert "slurm-libpmi" in output("rpm", "-qp", "--suggests", main)
    assert "slurm-libpmi" not in output("rpm", "-qp", "--requires", main)
    assert f"slurm >= {RELEASE}" in output("rpm", "-qp", "--requires", plugin)
    assert "spank_mpi_check.so" in output("rpm", "-qpl", plugin)
    assert not output("rpm", "-qp", "--scripts", main, plugin)


@pytest.mark.parametrize("options, wanted", [(["-D", "rhel 8"], False), (["-D", "rhel 9"], True),
                                             (["-D", "rhel 8", "--with", "pmix"], True),
                                             (["-D", "rhel 9", "--without", "pmix"], False)])
def test_the_rpm_asks_for_pmix_where_the_system_has_a_usable_one(options, wanted):
    spec = output("rpmspec", "--parse", *options, ROOT / "packaging/rpm/mpi-check.spec")
    assert bool(re.search(r"^BuildRequires:.*pmix", spec, re.MULTILINE)) == wanted
    assert f"-DMPI_CHECK_PMIX={'ON' if wanted else 'OFF'}" in spec


def test_without_root_or_slurms_headers_and_moved(shop):
    home = shop.folder / "home"
    output("git", "clone", "-q", f"file://{ROOT}", home / "mpi-check")
    output("chown", "-R", JOB_USER, home)
    output("unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /usr/include/slurm && exec "$@"', "sh",
           "setpriv", f"--reuid={JOB_USER}", f"--regid={JOB_USER}", "--clear-groups", "sh", "-ec", f"""
        cmake -S mpi-check -B build -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX={home}/first
        cmake --build build --parallel {os.cpu_count()}
        cmake --install build
        rm -r build
        mv first "second place"
        """, cwd=home, env={"PATH": "/usr/bin:/bin", **UNOPTIMISED})
    prefix = home / "second place"
    assert "without the plugin" in output(prefix / "bin/mpi-check", "--version")
    with Cluster(prefix, 2) as cluster:
        assert cluster.plugin is None
        for client in ("libpmi2", "openmpi"):
            assert_world(cluster.run("srun", *UNEVEN, "mpi-check", "run", shop.program(client).path))


def test_slurm_root_selects_the_slurm(tmp_path):
    shutil.copytree("/usr/include/slurm", tmp_path / "include/slurm")
    (tmp_path / "include/slurm/slurm_version.h").write_text("#define SLURM_VERSION_NUMBER 0x190503\n")
    assert "built for Slurm 25.05.3 and PMIx" in output(
        "cmake", "-S", ROOT, "-B", tmp_path / "build", f"-DSlurm_ROOT={tmp_path}")
    empty = subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path / "other", "-DSlurm_ROOT=/nowhere"],
                           capture_output=True, text=True)
    assert empty.returncode != 0 and "under Slurm_ROOT" in empty.stderr


def test_version(prefix):
    text = output(prefix / "bin/mpi-check", "--version")
    assert re.fullmatch(rf"mpi-check \S+\nbuilt for Slurm {RELEASE}\.\d+ and PMIx \d\S+\n", text)
    for name in ("packaging/debian/changelog", "packaging/rpm/mpi-check.spec", "CHANGELOG.md"):
        assert text.split()[1] in (ROOT / name).read_text()


def test_the_manual_and_the_completion_know_every_option(prefix):
    manual = (ROOT / "packaging/man/mpi-check.1").read_text().replace("\\-", "-")

    def complete(*words):
        return output("bash", "-c", '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _mpi_check; '
                      'echo "${COMPREPLY[*]}"', prefix / "share/bash-completion/completions/mpi-check",
                      "mpi-check", *words).split()
    for command in ("inspect", "run", "node", "report"):
        options = set(re.findall(r"^ +(?:-h,)?(--[a-z-]+)",
                                 output(prefix / "bin/mpi-check", command, "--help"),
                                 re.MULTILINE))
        assert options == set(complete(command, "--")) and all(one in manual for one in options - {"--help"})
    assert complete("in") == ["inspect"] and complete("inspect", "--mpi", "=", "pm") == ["pmi2", "pmix"]
