"""What RHEL 8's compiler and libraries make of the product. --prefix names that installation."""

import re
import subprocess

from expect import UNEVEN, assert_world, inspect, was_bridged

from harness.cluster import Cluster


def test_nothing_needs_more_than_glibc_2_28(prefix):
    needs = {}
    for path in prefix.rglob("*"):
        if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
            text = subprocess.check_output(["readelf", "--version-info", "--wide", path], text=True)
            needs[path.name] = set(re.findall(r"Name: ((?:GLIBC|CXXABI|GCC)\S+)", text))
    assert needs["spank_mpi_check.so"] and needs["mpi-check-agent"] and needs["libpmi2.so.0"]
    known = re.compile(r"GLIBC_2\.(1?\d|2[0-8])(\.\d+)?")
    assert not [(name, need) for name in needs for need in needs[name] if not known.fullmatch(need)]


def test_it_inspects_and_bridges(prefix, shop):
    with Cluster(prefix, 2) as cluster:
        for client in ("mpich", "libpmi2"):
            program = shop.program(client).path
            assert inspect(cluster, "--mpi=none", program)["verdict"] == "mismatch"
            result = cluster.run("srun", *UNEVEN, "--mpi=none", "--mpi-check", program)
            assert_world(result)
            assert was_bridged(result)
