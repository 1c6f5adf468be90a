"""Each finding: the real failure where it can be provoked, and a near miss that stays silent."""

import re
import subprocess
from pathlib import Path

import pytest
from expect import UNEVEN, assert_broken, assert_world, inspect, messages, shown, system_library

from harness.mpis import SOURCES, conda_prefix, flags_for
from harness.slurm import slurm_release
from harness.world import fault_in

PMI2 = ("srun", *UNEVEN, "-K", "--mpi=pmi2")
PMIX = ("srun", *UNEVEN, "-K", "--mpi=pmix")
USES_MPI = "#include <mpi.h>\nint size_of_world(void) { int n; MPI_Comm_size(MPI_COMM_WORLD, &n); return n; }"


def silent(cluster, *words, env=None, tasks=4):
    result = cluster.run(*words, env=env)
    assert_world(result, tasks)
    assert not messages(result), shown(result)


def refused(result, finding, *texts):
    assert result.returncode != 0 and not result.stdout and messages(result) == [finding], shown(result)
    assert all(str(text) in result.stderr for text in texts), shown(result)


@pytest.fixture
def hello(shop):
    return shop.program("mpich-3.2").path


def with_library(shop, name, mpi):
    library = shop.library(f"{name}/libio.so", USES_MPI, *flags_for(mpi))
    source = (SOURCES / "mpi_hello.c").read_text().replace(
        "  int sum = 0;", "  int size_of_world(void);\n  int sum = size_of_world();")
    return shop.compile(f"{name}/app", source, *flags_for("mpich-3.2"), library,
                        f"-Wl,-rpath,{library.parent}")


def test_two_mpis(cluster, shop):
    mixed = with_library(shop, "mixed", "openmpi")
    assert_broken(cluster.run(*PMI2, mixed))
    result = cluster.run(*PMI2, "--mpi-check", mixed)
    refused(result, "two-mpis", "To run it anyway, use --mpi-check=warn")
    assert re.search(r"libmpi.so.12 +\(MPICH 3.2.1\) +needed by .*app\n.*Open MPI.* needed by libio.so",
                     result.stderr)
    assert "two-mpis" in messages(cluster.run(*PMI2, "--mpi-check=warn", mixed))
    silent(cluster, *PMI2, "--mpi-check", with_library(shop, "unmixed", "mpich-3.2"))


@pytest.mark.parametrize("built, soname, gets", [("mpich-3.2", "libmpi.so.12", "openmpi-4.0"),
                                                 ("openmpi-4.0", "libmpi.so.40", "mpich-3.2")])
def test_wrong_mpi(cluster, shop, built, soname, gets):
    folder = shop.folder / f"gets-{gets}"
    folder.mkdir()
    (folder / soname).symlink_to(conda_prefix(gets) / "lib/libmpi.so")
    env = {"LD_LIBRARY_PATH": f"{folder}:{conda_prefix(gets)}/lib"}
    program = shop.program(built).path
    assert_broken(cluster.run(*(PMIX if "open" in gets else PMI2), program, env=env))
    refused(cluster.run(*PMI2, "--mpi-check", program, env=env), "wrong-mpi")


def test_another_mpi_of_the_same_abi_is_fine(cluster, hello):
    silent(cluster, *PMI2, "--mpi-check", hello, env={"LD_LIBRARY_PATH": conda_prefix("mpich-4.3") / "lib"})


def test_symbol_clash(cluster, shop):
    """Founding case 2, with stand-ins: hcoll is proprietary. ml crashes if it gets hcoll's symbol."""
    hcoll = shop.library("hcoll/libhcoll.so.1", "int mca_coll_ml_layout = 1;")
    components = shop.folder / "hcoll/components"
    ml = shop.library("hcoll/components/mca_coll_ml.so", "#include <stdlib.h>\nint mca_coll_ml_layout = 2;"
                      "__attribute__((constructor)) static void start(void) {"
                      "if (mca_coll_ml_layout != 2) abort(); }")
    openmpi = conda_prefix("openmpi-4.0")
    program = shop.compile("hcoll/app", "mpi_hello.c", *flags_for("openmpi-4.0"), "-Wl,--no-as-needed",
                           hcoll, f"-Wl,-rpath,{hcoll.parent}")
    env = {"OMPI_MCA_mca_base_component_path": f"{components}:{openmpi}/lib/openmpi", "PMIX_MCA_gds": "hash"}
    srun = ("srun", "-N1", "-n4", "--mpi=pmix")
    assert_broken(cluster.run(*srun, program, env=env))
    result = cluster.run(*srun, "--mpi-check", program, env=env)
    assert_world(result)
    assert messages(result) == ["symbol-clash"]
    silent(cluster, *srun, "--mpi-check", program, env={**env, "OMPI_MCA_coll": "^ml"})
    listed = [finding for finding in inspect(cluster, "--mpi=pmix", "--symbols", program, env=env)["findings"]
              if finding["id"] == "duplicate-symbols" and ml.name in finding["message"]]
    assert [(one["severity"], one["evidence"]) for one in listed] == [("info", ["mca_coll_ml_layout"])]
    assert "duplicate-symbols" not in inspect(cluster, program, env=env)["ids"]


@pytest.fixture(scope="module")
def needs_path(shop):
    mpich = conda_prefix("mpich-3.2")
    program = shop.compile("module/app", "mpi_hello.c", f"-I{mpich}/include", f"-L{mpich}/lib", "-lmpi",
                           "-Wl,--allow-shlib-undefined")
    # A name that the system's own MPIs do not have.
    subprocess.run(["patchelf", "--replace-needed", "libmpi.so.12", "libmpi.so.99", program], check=True)
    program.with_name("libmpi.so.99").symlink_to(mpich / "lib/libmpi.so.12")
    return program, {"LD_LIBRARY_PATH": f"{program.parent}:{mpich}/lib"}


def test_missing_library(cluster, needs_path):
    program, env = needs_path
    assert_broken(cluster.run(*PMI2, "--export=NONE", program, env=env), "cannot open shared object")
    result = cluster.run(*PMI2, "--mpi-check", "--export=NONE", program, env=env)
    refused(result, "missing-library", "libmpi.so.99", "--export=ALL")
    assert result.returncode == 127
    assert "--export" not in cluster.run(*PMI2, "--mpi-check", program).stderr
    silent(cluster, *PMI2, "--mpi-check", program, env=env)


def test_bad_library(cluster, shop, needs_path):
    (shop.folder / "short").mkdir()
    (shop.folder / "short/libmpi.so.99").write_text("not a library")
    env = {"LD_LIBRARY_PATH": shop.folder / "short"}
    assert_broken(cluster.run(*PMI2, needs_path[0], env=env), "file too short")
    refused(cluster.run(*PMI2, "--mpi-check", needs_path[0], env=env), "bad-library", "file too short")


def test_a_node_whose_loader_crashes_says_so(cluster, shop):
    library = shop.library("cut/libcut.so", "char cut[1 << 16] = {1};")
    program = shop.compile("cut/app", "extern char cut[]; int main(void) { return !cut[0]; }", library,
                           f"-Wl,-rpath,{library.parent}")
    assert not messages(cluster.run("srun", "--mpi-check", program))
    library.write_bytes(library.read_bytes()[:4096])
    result = cluster.run("srun", "--mpi-check", program)
    assert messages(result) == ["libraries-unknown"] and "same way as the other nodes" in result.stderr
    assert not messages(cluster.run("srun", "--mpi-check=warn", program))


def with_interpreter(shop, name, loader, mpi="mpich-3.2"):
    return shop.compile(name, "mpi_hello.c", *flags_for(mpi), f"-Wl,--dynamic-linker={loader}")


def as_foreign(source, target):
    data = bytearray(Path(source).read_bytes())
    data[18:20] = (21).to_bytes(2, "little")  # ppc64
    target.write_bytes(data)
    target.chmod(0o755)
    return target


def system_loader():
    return re.search(r"interpreter: (.*)\]",
                     subprocess.check_output(["readelf", "-l", "/bin/sh"], text=True))[1]


def test_bad_interpreter(cluster, shop):
    absent = with_interpreter(shop, "absent-loader", "/opt/prefix/ld.so")
    assert_broken(cluster.run(*PMI2, absent), "No such file or directory")
    refused(cluster.run(*PMI2, "--mpi-check", absent), "bad-interpreter", "/opt/prefix/ld.so does not exist")
    foreign = with_interpreter(shop, "foreign-loader", as_foreign(system_loader(), shop.folder / "ld-ppc.so"))
    assert_broken(cluster.run(*PMI2, foreign))
    refused(cluster.run(*PMI2, "--mpi-check", foreign), "bad-interpreter", "ppc64")


def test_windows_line_ends_in_a_script(cluster):
    script = cluster.script("dos.sh", "true\r", "/bin/bash\r")
    assert "dos2unix" in inspect(cluster, script)["ids"]["bad-interpreter"]["remedy"]


def test_foreign_architecture(cluster, shop, hello):
    program = as_foreign(hello, shop.folder / "ppc-hello")
    result = cluster.run(*PMI2, "--mpi-check", program)
    assert_broken(result, "Exec format error")
    assert messages(result) == ["foreign-architecture"]


@pytest.fixture(scope="module")
def prefix_loader(shop):
    """The system's loader with its cache and folders spoiled, as a prefix's own has others."""
    data = Path(system_loader()).read_bytes()
    for old, new in ((b"/etc/ld.so.cache", b"/etc/ld.no.cache"), (b"\0/lib/", b"\0/nib/"),
                     (b"\0/usr/lib/", b"\0/usr/nib/")):
        data = data.replace(old, new)
    folder = shop.folder / "prefix"
    folder.mkdir()
    (folder / "ld.so").write_bytes(data)
    (folder / "ld.so").chmod(0o755)
    for name in ("libc.so.6", "libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0", "libutil.so.1"):
        (folder / name).symlink_to(system_library(name))
    return folder / "ld.so"


def test_a_prefix_loader_with_which_everything_resolves(cluster, shop, prefix_loader):
    program = with_interpreter(shop, "prefixed", prefix_loader)
    env = {"LD_LIBRARY_PATH": prefix_loader.parent}
    silent(cluster, *PMI2, "--mpi-check", program, env=env)
    assert inspect(cluster, "--mpi=pmi2", program, env=env)["status"] == 0
    as_root = inspect(cluster, "--mpi=pmi2", program, env=env, user=0)
    assert (as_root["status"], list(as_root["ids"])) == (3, ["libraries-unknown"])


def test_fabric_provider(cluster, shop, prefix_loader):
    """Founding case 5: the provider needs a library that only the system's loader finds."""
    intel = shop.program("intel-2021")
    env = {**intel.env, "LD_LIBRARY_PATH": f"{intel.env['LD_LIBRARY_PATH']}:{prefix_loader.parent}"}
    program = with_interpreter(shop, "prefixed-intel", prefix_loader, "intel-2021")
    mlx = {**env, "I_MPI_OFI_PROVIDER": "mlx"}
    srun = ("srun", "-N2", "-n2", "-K", "--mpi=pmi2")
    assert_broken(cluster.run(*srun, program, env=mlx), "fi_getinfo() failed", 2)
    refused(cluster.run(*srun, "--mpi-check", program, env=mlx), "fabric-provider", prefix_loader,
            "libucp.so.0")
    assert "fabric-provider" not in inspect(cluster, intel.path, env=mlx)["ids"]
    silent(cluster, *srun, "--mpi-check", program, env={**env, "I_MPI_OFI_PROVIDER": "tcp"}, tasks=2)


def test_mpi_component(cluster, shop):
    gone = shop.library("component/gone/libucp.so.9", "int ucp;")
    shop.library("component/mca_pml_ucx.so", "extern int ucp; int* use = &ucp;", gone)
    folders = f"{shop.folder}/component:{conda_prefix('openmpi-4.0')}/lib/openmpi"
    env = {"OMPI_MCA_mca_base_component_path": folders, "OMPI_MCA_pml": "ucx", "PMIX_MCA_gds": "hash"}
    srun = ("srun", "-N1", "-n4", "--mpi=pmix", "--mpi-check")
    program = shop.program("openmpi-4.0").path
    assert_broken(cluster.run(*srun[:-1], program, env=env), "unable to be opened")
    refused(cluster.run(*srun, program, env=env), "mpi-component", "libucp.so.9", system_loader())
    silent(cluster, *srun, program, env={**env, "OMPI_MCA_pml": "ob1"})


def test_preload_unloadable(cluster, hello):
    result = cluster.run(*PMI2, "--mpi-check", "--mpi-preload=/no/libdarshan.so", hello)
    assert_world(result)
    assert messages(result) == ["preload-unloadable"] and "cannot be preloaded" in result.stderr
    silent(cluster, *PMI2, "--mpi-check", "--mpi-preload=libz.so.1", hello)


def test_preload_mpi(cluster, shop, hello):
    wraps = ("#include <mpi.h>\n"
             "int MPI_Finalize(void) { PMPI_Barrier(MPI_COMM_WORLD); return PMPI_Finalize(); }")
    other = shop.library("libprof-openmpi.so", wraps, *flags_for("openmpi"))
    result = cluster.run(*PMI2, "--mpi-check", f"--mpi-preload={other}", hello)
    assert_broken(result, "warning: a library in LD_PRELOAD brings a second MPI, Open MPI")
    assert messages(result) == ["preload-mpi"]
    own = shop.library("libprof-mpich.so", wraps, *flags_for("mpich-3.2"))
    silent(cluster, *PMI2, "--mpi-check", f"--mpi-preload={own}", hello)
    assert not messages(cluster.run("srun", "--mpi-check", f"--mpi-preload={other}", "true"))


def test_preload_before_asan(cluster, shop):
    program = shop.compile("asan", "pmi2_hello.c", "-fsanitize=address", "-lpmi2")
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    assert_broken(cluster.run(*PMI2, "--mpi-preload=libz.so.1", program, env=env),
                  "ASan runtime does not come first")
    result = cluster.run(*PMI2, "--mpi-check", "--mpi-preload=libz.so.1", program, env=env)
    assert_world(result)
    assert messages(result) == ["preload-before-asan"]
    silent(cluster, *PMI2, "--mpi-check=bridge", program, env=env)


@pytest.mark.parametrize("settings", [{"I_MPI_PMI_LIBRARY": "/opt/old/libpmi2.so"},
                                      {"I_MPI_PMI_LIBRARY": "libpmi2.so", "I_MPI_PMI": "pmix"},
                                      {"I_MPI_PMI_LIBRARY": "libpmi2.so"}],
                         ids=["stale", "contradicted", "flavor"])
def test_intel_pmi_library(cluster, shop, settings):
    program = shop.program("intel-2021")
    env = {**program.env, **settings}
    assert_broken(cluster.run(*PMIX, program.path, env=env))
    result = cluster.run(*PMIX, "--mpi-check", program.path, env=env)
    assert_world(result)
    assert messages(result) == ["intel-pmi-library"]


def test_intel_pmi_library_that_fits(cluster, shop):
    program = shop.program("intel-2021")
    silent(cluster, *PMI2, "--mpi-check", program.path,
           env={**program.env, "I_MPI_PMI_LIBRARY": "libpmi2.so"})


def test_stale_pmi_variables(cluster, shop):
    program = shop.program("mpich-5.0").path
    nested = ("salloc", "--quiet", *UNEVEN, "srun", "-N1", "-n1", "--mpi=pmix", "srun", "--overlap",
              *PMI2[1:])
    assert_broken(cluster.run(*nested, program), "Found both env vars")
    result = cluster.run(*nested, "--mpi-check", program)
    assert_world(result)
    assert messages(result) == ["stale-pmi-variables"]
    silent(cluster, *PMI2, "--mpi-check", program, env={"PMIX_MCA_gds": "hash", "PMI_TIME": 100})


@pytest.mark.parametrize("name, bad, good, finding", [("PMIX_MCA_psec", "munge", "native", "pmix-security"),
                                                      ("PMIX_MCA_gds", "^hash", "hash", "pmix-store")])
def test_pmix_modules(cluster, shop, name, bad, good, finding):
    # Set behind srun, whose own PMIx server would read it too.
    program = shop.program("libpmix").path
    prolog = f"--task-prolog={cluster.script('module.sh', f'echo export {name}={bad}')}"
    assert_broken(cluster.run(*PMIX, prolog, "timeout", 3, program))  # Without hash it hangs.
    result = cluster.run(*PMIX, prolog, "--mpi-check", program)
    assert_world(result)
    assert messages(result) == [finding]
    silent(cluster, *PMIX, "--mpi-check", program, env={name: good})


def test_rank_map(cluster, hello):
    arbitrary = ("srun", "--mpi=pmi2", "-n4", "-m", "arbitrary", "-w", "n1,n2,n2,n1")
    wrong = fault_in(cluster.run(*arbitrary, hello), 4)
    assert wrong == ("wrong locality" if slurm_release() < (24, 5) else None)
    result = cluster.run(*arbitrary, "--mpi-check", hello)
    assert_world(result)
    assert messages(result) == (["rank-map"] if wrong else [])
    silent(cluster, *PMI2, "-m", "cyclic", "--mpi-check", hello)


def test_no_home(cluster, shop):
    new = shop.program("openmpi-5.0").path
    assert_broken(cluster.run(*PMIX, "--export=NONE", new), "Unable to get the user home directory")
    one_node = ("srun", "-N1", "-n4", "--mpi=pmix")  # where Slurm's barrier is sound
    for srun, findings in ((one_node, ["no-home"]), (PMI2, ["pmi-mismatch", "no-home"])):
        result = cluster.run(*srun, "--export=NONE", "--mpi-check", new)
        assert_world(result)
        assert messages(result) == findings and f"HOME={cluster.work}" in result.stderr
    silent(cluster, *one_node, "--export=HOME", "--mpi-check", new)
    silent(cluster, *PMI2, "--export=NONE", "--mpi-check", shop.program("mpich-3.2").path)


def test_nested_launcher(cluster, hello):
    mpirun = (conda_prefix("mpich-3.2") / "bin/mpirun", "-launcher", "fork", "-hosts", "localhost", "-n", 2,
              hello)
    result = cluster.run("srun", "-n2", "--mpi-check", *mpirun)
    assert result.stdout.count("rank=0 size=2") == 2 and messages(result) == ["nested-launcher"]
    assert not messages(cluster.run("srun", "-n1", "--mpi-check", *mpirun))


def test_shm_space(cluster, hello):
    srun = ("srun", "-wn1", "-n4", "-K", "--mpi=pmi2", "--mpi-check", hello)
    with cluster.mounted(["n1"], "-t", "tmpfs", "-o", "size=64k", "tmpfs", "/dev/shm"):
        result = cluster.run(*srun)
    assert_broken(result, "Bus error")
    assert messages(result) == ["shm-space"]
    with cluster.mounted(["n1"], "-t", "tmpfs", "-o", "size=64m", "tmpfs", "/dev/shm"):
        silent(cluster, *srun)


def test_locked_memory(cluster, shop, hello):
    """There is no RDMA device here; a folder in /sys/class stands in for one."""
    (shop.folder / "class/infiniband/mlx5_0").mkdir(parents=True)
    low = ("prlimit", "--memlock=65536", "srun", "-wn1", "-n4", "--mpi=pmi2", "--mpi-check", hello)
    silent(cluster, *low)
    with cluster.mounted(["n1"], "--bind", shop.folder / "class", "/sys/class"):
        result = cluster.run(*low)
    assert messages(result) == ["locked-memory"] and "64 KiB" in result.stderr and "mlx5_0" in result.stderr


def test_memory_binding(cluster, shop):
    no_mbind = shop.compile("no-mbind", "no_mbind.c")
    program = shop.program("intel-2021")
    run = ("srun", "-N1", "-n2", "--mpi=pmi2", no_mbind, "mpi-check", "run", program.path)
    binding = {**program.env, "I_MPI_BIND_NUMA": "0"}
    result = cluster.run(*run, env=binding)
    assert messages(result) == ["memory-binding"] and "(mbind) is forbidden" in result.stderr
    assert not messages(cluster.run(*run, env=program.env))
    assert "memory-binding" not in inspect(cluster, program.path, env=binding)["ids"]
    outside = inspect(cluster, program.path, env={**binding, "I_MPI_BIND_NUMA": "0,900"})
    assert "NUMA nodes that this job may not use" in outside["ids"]["memory-binding"]["message"]


def test_every_id_is_documented():
    root = SOURCES.parent.parent
    kinds = re.findall(r'ROW\(\w+, "([a-z-]+)"\)', (root / "report/kind.hpp").read_text())
    documented = re.findall(r"^\| `([a-z-]+)` \|", (root / "docs/findings.md").read_text(), re.MULTILINE)
    assert kinds and sorted(kinds) == sorted(documented)
