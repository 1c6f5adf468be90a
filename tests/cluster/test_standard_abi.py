"""The standard ABI's libmpi_abi, and Open MPI 6. That cannot be installed here, so a stand-in has
the libraries of its ompi/Makefile.am."""

import pytest
from expect import UNEVEN, assert_broken, assert_world, inspect, messages, shown, was_bridged

from harness.mpis import SOURCES, conda_prefix, flags_for

BINDINGS = ("libmpi.so.40", "libmpi_abi.so.1")
CALLER = "int MPI_Init(void); int main(void) { return MPI_Init(); }"


def linking(library):
    return library, f"-Wl,-rpath,{library.parent}", "-Wl,--allow-shlib-undefined"


def open_mpi_6(shop, soname):
    """The bindings define MPI_Init. The marks and the PMIx client are in libopen_mpi."""
    hello = (SOURCES / "pmix_hello.c").read_text().replace("int main(", "int ompi_mpi_init(")
    core = shop.library("ompi6/libopen_mpi.so.40", hello + 'const char ompi_version_string[] = "6.0.0";',
                        *flags_for("libpmix"))
    return shop.library(f"ompi6/{soname}", "int ompi_mpi_init(int, char**);"
                        "int MPI_Init(void) { return ompi_mpi_init(0, 0); }", *linking(core))


def identity(report):
    return report["runtime"]["family"], report["runtime"]["version"], report["runtime"]["library"]


@pytest.mark.parametrize("soname", BINDINGS)
def test_open_mpi_6_stand_in(cluster, shop, soname):
    library = open_mpi_6(shop, soname)
    program = shop.compile(f"ompi6/app-{soname}", CALLER, *linking(library))
    for subject in (program, library):
        report = inspect(cluster, "--mpi=pmi2", subject)
        assert identity(report) == ("openmpi", "6.0.0", str(library))
        assert (report["speaks"], report["verdict"]) == (["pmix"], "mismatch")
    assert_broken(cluster.run("srun", *UNEVEN, "--mpi=pmi2", program))
    assert_world(cluster.run("srun", *UNEVEN, "--mpi=pmi2", "--mpi-check", program))


def test_a_profiler_in_front_of_open_mpi_6_is_no_mpi(cluster, shop):
    library = open_mpi_6(shop, BINDINGS[0])
    profiler = shop.library("ompi6/libprofiler.so", "int MPI_Init(void) { return 0; }",
                            "-Wl,--no-as-needed", *linking(library))
    report = inspect(cluster, shop.compile("ompi6/profiled", CALLER, *linking(profiler)))
    assert identity(report) == ("openmpi", "6.0.0", str(library))


def test_a_preloaded_open_mpi_6_is_one_mpi_and_no_other_pmi_client(cluster, shop):
    env = {"LD_PRELOAD": str(open_mpi_6(shop, BINDINGS[0]))}
    report = inspect(cluster, "--mpi=pmi2", shop.program("mpich-3.2").path, env=env)
    assert "preload-mpi" in report["ids"] and "preload-pmi" not in report["ids"]


@pytest.fixture
def on_standard_abi(shop):
    """It has no run path, so LD_LIBRARY_PATH chooses its MPI."""
    mpich = conda_prefix("mpich-5.0")
    return shop.compile("standard-abi", "mpi_hello.c", "-DMPI_ABI", f"-I{mpich}/include", f"-L{mpich}/lib",
                        "-Wl,--allow-shlib-undefined", "-lmpi_abi")


def test_mpichs_libmpi_abi(cluster, on_standard_abi):
    lib = conda_prefix("mpich-5.0") / "lib"
    env = {"LD_LIBRARY_PATH": str(lib)}
    report = inspect(cluster, on_standard_abi, env=env)
    assert identity(report) == ("mpich", "5.0.2", f"{lib}/libmpi_abi.so.1")
    assert_broken(cluster.run("srun", *UNEVEN, on_standard_abi, env=env))
    for kind, bridged in (("none", True), ("pmix", True), ("pmi2", False)):
        result = cluster.run("srun", *UNEVEN, f"--mpi={kind}", "--mpi-check", on_standard_abi, env=env)
        assert_world(result)
        assert was_bridged(result) == bridged and messages(result) == ["pmi-mismatch"] * bridged, \
            shown(result)


def test_a_program_on_the_standard_abi_may_load_any_familys(cluster, shop, on_standard_abi):
    for family, folder in (("intel", conda_prefix("intel-2021") / "lib"),
                           ("openmpi", open_mpi_6(shop, BINDINGS[1]).parent)):
        report = inspect(cluster, on_standard_abi, env={"LD_LIBRARY_PATH": str(folder)})
        assert report["runtime"]["family"] == family and list(report["ids"]) == ["pmi-mismatch"]
