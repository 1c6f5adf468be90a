"""Builds are recognised by what is in them. HPE MPT, Cray MPICH and NVSHMEM cannot be installed
here, so stand-ins with their marks take their place."""

import shutil
import subprocess

import pytest
from expect import UNEVEN, assert_broken, assert_world, inspect, messages, was_bridged

from harness.mpis import SOURCES, conda_prefix, flags_for


def stand_in(shop, folder, soname, marks, source, *flags):
    """A library whose MPI_Init is a hello program, and a program that calls it."""
    code = (SOURCES / source).read_text().replace("int main(", "int MPI_Init(") + marks
    library = shop.library(f"{folder}/{soname}", code, *flags)
    return shop.compile(f"{folder}/app", "int MPI_Init(void); int main(void) { return MPI_Init(); }",
                        library, f"-Wl,-rpath,{library.parent}", "-Wl,--allow-shlib-undefined")


@pytest.mark.parametrize("client, family, version", [
    ("mpich-3.2", "mpich", "3.2.1"), ("mpich-4.3", "mpich", "4.3.2"), ("mpich-5.0", "mpich", "5.0.2"),
    ("mvapich-4.1", "mpich", "4.1"), ("openmpi-3.1", "openmpi", "3.1.4"),
    ("openmpi-4.1", "openmpi", "4.1.6"), ("openmpi-5.0", "openmpi", "5.0.11"),
    ("intel-2021", "intel", "2021.17")])
def test_family_and_version(cluster, shop, client, family, version):
    runtime = inspect(cluster, shop.program(client).path)["runtime"]
    assert (runtime["family"], runtime["version"]) == (family, version)


@pytest.mark.parametrize("flags", [["-static", "-s", "-lpmi2"], ["-s", "-l:libpmi2.a"]])
def test_libpmi2_linked_in_and_stripped(cluster, shop, flags):
    program = shop.compile(f"static{len(flags)}", "pmi2_hello.c", *flags)
    assert inspect(cluster, program)["speaks"] == ["pmi2-wire"]
    assert_world(cluster.run("srun", *UNEVEN, "--mpi=pmix", "--mpi-check", program))
    assert not was_bridged(cluster.run("srun", *UNEVEN, "--mpi=pmi2", "--mpi-check", program))


def test_mpich_linked_in_and_stripped(cluster, shop):
    mpich = conda_prefix("mpich-3.2")
    program = shop.compile("static-mpich", "mpi_hello.c", f"-I{mpich}/include", "-s", "-no-pie",
                           mpich / "lib/libmpi.a", "-lpthread")
    assert inspect(cluster, program)["runtime"]["family"] == "mpich"
    assert_world(cluster.run("srun", *UNEVEN, "--mpi-check", program))


def test_a_renamed_library_without_section_headers(cluster, shop):
    folder = shop.folder / "renamed"
    folder.mkdir()
    data = bytearray((conda_prefix("mpich-3.2") / "lib/libmpi.so.12").read_bytes())
    data[0x28:0x30], data[0x3c:0x40] = bytes(8), bytes(4)
    (folder / "libopenmpi.so").write_bytes(data)
    program = shutil.copy(shop.program("mpich-3.2").path, folder)
    subprocess.run(["patchelf", "--replace-needed", "libmpi.so.12", "libopenmpi.so", program],
                   check=True)
    env = {"LD_LIBRARY_PATH": f"{folder}:{conda_prefix('mpich-3.2')}/lib"}
    assert inspect(cluster, program, env=env)["runtime"]["name"] == "MPICH"


@pytest.mark.parametrize("name, value, speaks", [("MPIR_CVAR_PMI_VERSION", "2", ["pmi2-wire"]),
                                                 ("MPICH_PMI_VERSION", "x", [])])
def test_mpich_told_to_use_another_flavor(cluster, shop, name, value, speaks):
    program, env = shop.program("mpich-4.3").path, {name: value}
    report = inspect(cluster, "--mpi=pmi2", program, env=env)
    assert (report["speaks"], report["verdict"]) == (speaks, "mismatch")
    assert_broken(cluster.run("srun", *UNEVEN, "-K", "--mpi=pmi2", program, env=env))
    assert_world(cluster.run("srun", *UNEVEN, "--mpi=pmi2", "--mpi-check", program, env=env))


def test_linking_an_mpi_is_not_starting_it(cluster, shop):
    program = shop.compile("links-only", "int main(void) { return 0; }", "-Wl,--no-as-needed",
                           *flags_for("mpich-3.2"))
    assert inspect(cluster, program)["status"] == 3
    assert cluster.run("srun", *UNEVEN, "--mpi-check=strict", program).returncode == 0


def test_hpe_mpt_stand_in(cluster, shop):
    program = stand_in(shop, "mpt", "libmpi.so", 'const char mark[] = "HPE MPT 2.25 ";',
                       "pmi2_hello.c", "-lpmi2")
    report = inspect(cluster, "--mpi=pmi2", program)
    assert (report["runtime"]["family"], report["runtime"]["version"]) == ("hpe-mpt", "2.25")
    assert report["verdict"] == "match"
    assert_world(cluster.run("srun", *UNEVEN, "--mpi=pmix", "--mpi-check", program))


@pytest.mark.parametrize("extension", [False, True])
def test_cray_mpich_stand_in(cluster, shop, extension):
    folder = f"cray{extension:d}"
    names = ["Init", "Finalize", "KVS_Put", "KVS_Get", "KVS_Fence", "Info_PutNodeAttr",
             "Info_GetNodeAttr"]
    cray_pmi = shop.library(f"{folder}/libpmi2.so.0", "int PMI_CRAY_Get_app_size() { return 1; }" +
                            "".join(f"int PMI2_{name}() {{ return 14; }}" for name in names))
    marks = 'const char mark[] = "CRAY MPICH version 8.1.28";'
    if extension:
        marks += "int PMI_CRAY_Get_app_size(void); int use(void) { return PMI_CRAY_Get_app_size(); }"
    program = stand_in(shop, folder, "libmpi_cray.so.12", marks, "pmi2_hello.c", cray_pmi,
                       f"-Wl,-rpath,{cray_pmi.parent}")
    report = inspect(cluster, "--mpi=cray_shasta", program)
    assert (report["runtime"]["name"], report["verdict"]) == ("Cray MPICH", "match")
    result = cluster.run("srun", *UNEVEN, "--mpi-check", program)
    if extension:  # The shim lacks a symbol, so it must not replace the library.
        assert messages(result) == ["pmi-mismatch"] and "bridging" not in result.stderr
    else:
        assert_world(result)


def test_mpich_on_slurms_libpmi_stand_in(cluster, shop):
    program = stand_in(shop, "mpich-pmi", "libmpi.so.12", 'const char mark[] = "MPICH Version:";',
                       "pmi_hello.c", "-lpmi")
    assert {kind["outcome"] for kind in inspect(cluster, program)["types"].values()} == {"works"}


def test_nvshmem_stand_in(cluster, shop):
    library = shop.library("nvshmem/libnvshmem_host.so.3", '#include <stdlib.h>\nchar* setting(void)'
                           '{ return getenv("NVSHMEM_BOOTSTRAP_PMI"); }')
    link = (library, f"-Wl,-rpath,{library.parent}")
    show = "#include <stdio.h>\nchar* setting(void); int main(void) { puts(setting()); }"
    alone = shop.compile("nvshmem/alone", show, *link)
    beside = shop.compile("nvshmem/beside", show, *link, "-Wl,--no-as-needed", *flags_for("mpich-3.2"))
    for program, finding in ((alone, "pmi-mismatch"), (beside, "nvshmem-bootstrap")):
        for value, expected in (("PMIX", [finding]), ("pmi3", [finding]), ("PMI", [])):
            result = cluster.run("srun", "-n2", "--mpi=pmi2", "--mpi-check", program,
                                 env={"NVSHMEM_BOOTSTRAP_PMI": value})
            assert (result.stdout, messages(result)) == ("PMI\nPMI\n", expected)
