"""The Slurm under test: the system's, or the one under the prefix $MPI_CHECK_TEST_SLURM."""

import os
import subprocess
from pathlib import Path

_PREFIX = os.environ.get("MPI_CHECK_TEST_SLURM")

PATH = (f"{_PREFIX}/sbin:{_PREFIX}/bin:" if _PREFIX else "") + "/usr/sbin:/usr/bin:/sbin:/bin"


def slurm_release() -> tuple[int, int]:
    version = subprocess.check_output(["slurmd", "-V"], text=True, env={"PATH": PATH}).split()[1]
    major, minor = version.split(".")[:2]
    return int(major), int(minor)


def libslurmfull() -> Path:
    """It lies among the plugins, in a folder beside Slurm's other libraries."""
    top, pattern = (_PREFIX, "lib*/slurm") if _PREFIX else ("/usr/lib", "*/slurm-wlm")
    return next(Path(top).glob(f"{pattern}/libslurmfull.so"))


def compiler_flags(links_slurm: bool = False) -> list[str]:
    """They put this Slurm before the system's. Only its own clients get its run path."""
    if not _PREFIX:
        return []
    lib = libslurmfull().parent.parent
    return [f"-I{_PREFIX}/include", f"-B{lib}", f"-L{lib}", *[f"-Wl,-rpath,{lib}"] * links_slurm]
