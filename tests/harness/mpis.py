"""The MPIs and PMI clients under test, and programs built against them."""

import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional, Union

from harness import slurm

SOURCES = Path(__file__).resolve().parent.parent / "programs"
CACHE = Path(os.environ.get("MPI_CHECK_TEST_CACHE", "/var/cache/mpi-check-tests"))

CONDA_PACKAGES = {
    "mpich-3.2": "mpich=3.2.1=hc99cbb1_1014",
    "mpich-4.1": "mpich=4.1.2=h846660c_104",
    "mpich-4.3": "mpich=4.3.2=h23078de_105",
    "mpich-5.0": "mpich=5.0.2=h76636b3_0",
    "mvapich-4.1": "mvapich=4.1=hec4dc10_0",
    "openmpi-3.1": "openmpi=3.1.4=hc99cbb1_0",
    "openmpi-4.0": "openmpi=4.0.5=h9b22176_4",
    "openmpi-4.1": "openmpi=4.1.6=hc5af2df_101",
    "openmpi-5.0": "openmpi=5.0.11=hee33aa4_0",
    "intel-2021": "impi_rt=2021.17.0",
}
# Other software from there: the packages, and a file that shows them to be installed.
CONDA_TOOLS = {
    "apptainer": ("apptainer=1.4.5=h6ccafba_0", "bin/apptainer"),
    "mpi4py-mpich": ("mpi4py=4.1.2=py314h0debee0_101 mpich=4.3.2=h23078de_105", "bin/python3"),
    "glibc-2.17": ("sysroot_linux-64=2.17=h0157908_18", "x86_64-conda-linux-gnu/sysroot"),
}
DEBIAN_PACKAGES = {"mpich": "mpich", "openmpi": "ompi-c"}
PMI_CLIENTS = ("libpmi", "libpmi2", "libpmix")


class Unavailable(Exception):
    """A package that cannot be installed on this machine."""


def conda_prefix(name: str) -> Path:
    prefix = CACHE / "mpi" / name
    package, sign = CONDA_TOOLS.get(name) or (CONDA_PACKAGES[name], "lib/libmpi.so")
    if not (prefix / sign).exists():
        if not shutil.which("micromamba"):
            raise Unavailable(f"micromamba is not installed, so {name} cannot be fetched")
        subprocess.run(["micromamba", "create", "--quiet", "--yes", "--override-channels",
                        "--channel=conda-forge", f"--prefix={prefix}", *package.split()],
                       check=True, stdout=subprocess.DEVNULL)
    return prefix


def pkg_config(package: str) -> list[str]:
    return shlex.split(
        subprocess.check_output(["pkg-config", "--cflags", "--libs", package], text=True))


def flags_for(name: str) -> list[str]:
    if name in DEBIAN_PACKAGES:
        # MPICH's file lists its own dependencies too, whose headers need not be installed.
        return [flag for flag in pkg_config(DEBIAN_PACKAGES[name])
                if flag.startswith(("-I", "-L", "-lmpi"))]
    if name in PMI_CLIENTS:
        return pkg_config("pmix") if name == "libpmix" else [f"-l{name[3:]}"]
    lib = conda_prefix(name) / "lib"
    # Intel's runtime package has no headers; it has MPICH 3's ABI.
    headers = conda_prefix("mpich-3.2" if name.startswith("intel") else name) / "include"
    return [f"-I{headers}", f"-L{lib}", f"-Wl,-rpath,{lib}", "-Wl,--allow-shlib-undefined", "-lmpi"]


def environment_for(name: str) -> dict[str, str]:
    """What the MPI's own module or activation script would set."""
    if not name.startswith("intel"):
        return {}
    prefix = conda_prefix(name)
    return {"I_MPI_ROOT": str(prefix), "LD_LIBRARY_PATH": f"{prefix}/lib",
            "FI_PROVIDER_PATH": f"{prefix}/lib"}


def own_mpiexec(name: str, ranks: int) -> list[str]:
    """The MPI's own launcher, for more ranks than this machine has cores."""
    mpiexec = f"mpiexec.{name}" if name in DEBIAN_PACKAGES else f"{conda_prefix(name)}/bin/mpiexec"
    path = "" if name in DEBIAN_PACKAGES else f"{conda_prefix(name)}/bin:"
    return ["env", f"PATH={path}/usr/bin:/bin", "OMPI_MCA_rmaps_base_oversubscribe=1",
            "OMPI_MCA_plm_rsh_agent=false", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
            mpiexec, "-n", str(ranks)]


@dataclass(frozen=True)
class Program:
    path: Path
    env: dict[str, str] = field(default_factory=dict)


class Workshop:
    """Compiles into a folder that the cluster's users can read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def compile(self, output: str, source: str, *flags: Union[str, Path]) -> Path:
        """`source` is a file in tests/programs, or C code."""
        path = self.folder / output
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            runpath = "-Wl,--enable-new-dtags"  # Linkers differ in their default.
            is_file = source.endswith(".c")
            inputs = [str(SOURCES / source)] if is_file else ["-xc", "-", "-xnone"]
            links_slurm = any(flag in ("-lpmi", "-lpmi2") for flag in flags)
            subprocess.run(["cc", "-O1", runpath, f"-I{SOURCES}", "-o", path, *inputs, *flags,
                            *slurm.compiler_flags(links_slurm)],
                           input=None if is_file else source, text=True, check=True)
        return path

    def library(self, output: str, source: str, *flags: Union[str, Path]) -> Path:
        return self.compile(output, source, "-shared", "-fPIC", f"-Wl,-soname,{Path(output).name}",
                            *flags)

    def lost_program(self) -> Path:
        """Its MPI has a name that no system has. It is found only in the folder `found` beside it."""
        path = self.folder / "lost/lost"
        if not path.exists():
            self.compile("lost/lost", "mpi_hello.c", *flags_for("mpich-3.2"))
            subprocess.run(["patchelf", "--replace-needed", "libmpi.so.12", "libmpi-lost.so", path],
                           check=True)
            (path.parent / "found").mkdir()
            (path.parent / "found/libmpi-lost.so").symlink_to(conda_prefix("mpich-3.2") / "lib/libmpi.so")
        return path

    def program(self, name: str, source: Optional[str] = None) -> Program:
        """By default, the hello program of an MPI or PMI client."""
        source = source or (f"{name[3:]}_hello.c" if name in PMI_CLIENTS else "mpi_hello.c")
        path = self.compile(f"{Path(source).stem}.{name}", source, *flags_for(name))
        return Program(path, environment_for(name))
