"""Debian's arm64 MPIs, inspected by the emulated aarch64 command and by this machine's."""

import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.mpis import CACHE

TREE = CACHE / "systems/aarch64"
LIBRARIES = TREE / "usr/lib/aarch64-linux-gnu"
MPIS = {"mpich": "libmpich.so.12", "openmpi": "libmpi.so.40"}
CALLER = "int MPI_Init(int*, char***); int main(void) { return MPI_Init(0, 0); }"


@pytest.fixture(scope="module")
def folder():
    """The emulated system sees /tmp."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        yield Path(name)


def cross_compile(folder, family):
    subprocess.run(["aarch64-linux-gnu-gcc", "-o", folder / family, "-xc", "-", "-xnone",
                    LIBRARIES / MPIS[family], "-Wl,--allow-shlib-undefined"],
                   input=CALLER, text=True, check=True, stderr=subprocess.DEVNULL)
    return folder / family


def report_of(*command):
    result = subprocess.run(command, text=True, capture_output=True)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def inspect_here(prefix, subject):
    return report_of(prefix / "bin/mpi-check", "inspect", "--json", "--mpi=pmi2", subject)


def inspect_emulated(prefix, subject):
    build = prefix.parent / "aarch64"
    return report_of(Path(__file__).with_name("emulate.sh"), TREE, build, build / "stage/bin/mpi-check",
                     "inspect", "--json", "--mpi=pmi2", subject)


def essence(report):
    runtime = report["runtime"]
    return runtime["family"], runtime["version"], report["speaks"], report["verdict"]


@pytest.mark.parametrize("family", MPIS)
def test_an_mpi_is_judged_as_its_x86_build_is(prefix, shop, folder, family):
    expected = essence(inspect_here(prefix, shop.program(family).path))
    assert expected[0] == family
    for subject in (cross_compile(folder, family), f"/usr/lib/aarch64-linux-gnu/{MPIS[family]}"):
        assert essence(inspect_emulated(prefix, subject)) == expected


def test_each_command_names_a_program_of_the_other_machine(prefix, folder):
    native = folder / "native"
    native.write_bytes(Path("/bin/true").read_bytes())
    native.chmod(0o755)
    assert "built for x86-64, but this node is aarch64" in str(inspect_emulated(prefix, native))
    assert "built for aarch64, but this node is x86-64" in str(
        inspect_here(prefix, cross_compile(folder, "mpich")))
