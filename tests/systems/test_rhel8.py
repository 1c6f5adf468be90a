"""What RHEL 8's compiler and libraries make of the product. --prefix names that installation."""

import re
import subprocess

from expect import UNEVEN, assert_world, inspect, shown, was_bridged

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


def test_without_pmix_open_mpi_keeps_slurms_server_or_is_told(prefix, shop):
    program = shop.program("openmpi").path
    with Cluster(prefix, 2) as cluster:
        assert "and no PMIx" in cluster.run("mpi-check", "--version").stdout
        script = cluster.script("starts.sh", f'eval "{program}"')
        for command in (program, script):
            assert_world(cluster.run("srun", "-N1", "-n4", "--mpi=pmix", "--mpi-check=bridge", command))
        result = cluster.run("srun", *UNEVEN, "--mpi=none", "--mpi-check", program)
        assert result.returncode == 1 and "built without a PMIx" in result.stderr, shown(result)
        assert "This works: srun -N2 -n4 --mpi=pmix" in result.stderr, shown(result)
