"""What the installed files export and need. They are loaded into other people's processes."""

import re
import subprocess

import pytest
from expect import system_library

from harness.mpis import SOURCES


def exports(path):
    lines = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True).splitlines()
    return {line.split()[-1] for line in lines}


def dynamic(path, tag):
    text = subprocess.check_output(["readelf", "-d", path], text=True)
    return {name for name in re.findall(rf"\({tag}\).*\[(.*)\]", text) if not name.startswith("ld-linux")}


def test_plugin(private):
    plugin = private / "spank_mpi_check.so"
    hooks = {"init", "init_post_opt", "local_user_init", "task_init", "task_exit", "exit"}
    assert exports(plugin) == {"plugin_name", "plugin_type", "plugin_version", "spank_plugin_version",
                               *(f"slurm_spank_{hook}" for hook in hooks)}
    assert dynamic(plugin, "NEEDED") == {"libc.so.6"}


@pytest.mark.parametrize("name, prefixes", [("libpmi", "PMI_"), ("libpmi2", "PMI2_|PMIX_")])
@pytest.mark.parametrize("version", [0, 1])
def test_shim(private, name, prefixes, version):
    shim = private / f"shim/{name}.so.{version}"
    slurms = {symbol for symbol in exports(system_library(f"{name}.so.0")) if re.match(prefixes, symbol)}
    listed = re.findall(f'"((?:{prefixes})\\w+)"', (SOURCES / "../../check/families/pmi_api.hpp").read_text())
    assert exports(shim) == slurms == set(listed)
    assert dynamic(shim, "NEEDED") == {"libc.so.6"} and dynamic(shim, "SONAME") == {shim.name}
    # It must load in old containers.
    needs = re.findall(r"Name: GLIBC_(\S+)", subprocess.check_output(["readelf", "-V", shim], text=True))
    assert max(tuple(map(int, glibc.split("."))) for glibc in needs) <= (2, 17)
    # One entry is the compiler's own; a second would be a constructor of ours or of libstdc++.
    text = subprocess.check_output(["readelf", "-d", shim], text=True)
    assert re.search(r"INIT_ARRAYSZ\)\s+8 ", text)


def test_the_launcher_and_the_command_are_static(prefix, private):
    assert not dynamic(private / "mpi-check-launcher", "NEEDED")
    assert not dynamic(prefix / "bin/mpi-check", "NEEDED")
