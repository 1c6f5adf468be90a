"""Container images, which are plain folders, and the engines that run them."""

import re
import shutil
import subprocess
from pathlib import Path

from harness.mpis import CACHE, Program, Workshop, conda_prefix

PROGRAMS = Path("/programs")
MPIS = CACHE / "mpi"
# What conda-forge's MPIs expect of a system, beside what the tools below need.
SYSTEM_LIBRARIES = ("libdl.so.2", "libm.so.6", "libpthread.so.0", "libresolv.so.2", "librt.so.1",
                    "libutil.so.1")
TOOLS = ("sh", "env", "ls", "cat", "true")


def apptainer() -> Path:
    return conda_prefix("apptainer") / "bin/apptainer"


def old_glibc() -> Path:
    """A system root with glibc 2.17, that of RHEL 7."""
    return conda_prefix("glibc-2.17") / "x86_64-conda-linux-gnu/sysroot"


def binds(shop: Workshop) -> list[str]:
    """The programs, at a path that the host lacks, and their MPIs."""
    return [f"{shop.folder}:{PROGRAMS}", f"{MPIS}:{MPIS}"]


def inside(program: Program) -> Path:
    return PROGRAMS / program.path.name


def copy_into(image: Path, file: str) -> None:
    (image / file[1:]).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, image / file[1:])


def make_image(image: Path) -> Path:
    """A shell and a C library, and nothing of Slurm's or of mpi-check's."""
    for folder in ("dev", "etc", "home", "proc", "sys", "tmp", "var/tmp", ".singularity.d/env",
                   ".singularity.d/libs", PROGRAMS.name, str(MPIS)[1:]):
        (image / folder).mkdir(parents=True, exist_ok=True)
    for name in ("group", "hosts", "passwd", "resolv.conf"):
        (image / "etc" / name).touch()
    tools = [f"/bin/{name}" for name in TOOLS]
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *tools], text=True))
    libc = Path(next(path for path in libraries if "/libc.so" in path))
    for file in {*tools, *libraries, *(str(libc.with_name(name)) for name in SYSTEM_LIBRARIES)}:
        copy_into(image, file)
    # `apptainer build` gives every image a script to this effect.
    (image / ".singularity.d/env/99-base.sh").write_text(
        'export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/.singularity.d/libs"\n')
    return image


def add_old_program(image: Path, shop: Workshop, library: Path) -> Program:
    """Gives the image glibc 2.17 in /old, and builds the PMI library's hello program to run on that."""
    root = old_glibc()
    (image / "old").mkdir()
    for name in ("ld-2.17.so", "libc.so.6"):
        shutil.copy(root / "lib64" / name, image / "old")
    api = library.name.split(".")[0][3:]
    return Program(shop.compile(
        f"{api}_hello.old", f"{api}_hello.c", f"--sysroot={root}", f"-B{root}/usr/lib64",
        "-idirafter", "/usr/include", "-Wl,--dynamic-linker=/old/ld-2.17.so,-rpath,/old", library))
