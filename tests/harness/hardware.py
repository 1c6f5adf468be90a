"""The /sys of a wide node, for hwloc to read through HWLOC_FSROOT."""

from pathlib import Path
from typing import Iterable, Mapping

PACKAGES, DOMAINS, CORES = 2, 8, 128  # Each core has two threads, numbered as Linux numbers them.
# Level, type, KiB, and the cores that share it.
CACHES = ((1, "Data", 32, 1), (1, "Instruction", 32, 1), (2, "Unified", 512, 1), (3, "Unified", 32768, 8))


def _mask(cores: Iterable[int]) -> str:
    bits = sum(1 << core | 1 << core + CORES for core in cores)
    return ",".join(f"{bits >> shift & 0xffffffff:08x}" for shift in range(2 * CORES - 32, -1, -32))


def _around(core: int, count: int) -> str:
    return _mask(range(core - core % count, core - core % count + count))


def _write(folder: Path, files: Mapping[str, object]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(f"{text}\n")


def wide_node(root: Path) -> Path:
    """256 threads, three levels of caches, eight NUMA nodes, a network card and a GPU."""
    if root.exists():
        return root
    cpus, nodes = root / "sys/devices/system/cpu", root / "sys/devices/system/node"
    _write(cpus, {"online": f"0-{2 * CORES - 1}", "possible": f"0-{2 * CORES - 1}"})
    for cpu in range(2 * CORES):
        core, package = cpu % CORES, _around(cpu % CORES, CORES // PACKAGES)
        _write(cpus / f"cpu{cpu}/topology", {
            "core_id": core, "physical_package_id": core * PACKAGES // CORES, "die_id": 0,
            "core_cpus": _mask([core]), "thread_siblings": _mask([core]),
            "package_cpus": package, "core_siblings": package, "die_cpus": package})
        for index, (level, kind, size, shared) in enumerate(CACHES):
            _write(cpus / f"cpu{cpu}/cache/index{index}", {
                "level": level, "type": kind, "size": f"{size}K", "shared_cpu_map": _around(core, shared),
                "coherency_line_size": 64, "number_of_sets": size * 2, "physical_line_partition": 1})
    _write(nodes, {"online": f"0-{DOMAINS - 1}"})
    for node in range(DOMAINS):
        _write(nodes / f"node{node}", {
            "cpumap": _around(node * CORES // DOMAINS, CORES // DOMAINS),
            "meminfo": f"Node {node} MemTotal:       33554432 kB",
            "distance": " ".join("10" if other == node else "32" for other in range(DOMAINS))})
    for bus, kind, vendor in ((0x21, "0x020700", "0x15b3"), (0xc1, "0x030200", "0x10de")):
        _write(root / f"sys/bus/pci/devices/0000:{bus:02x}:00.0", {
            "class": kind, "vendor": vendor, "device": "0x1017", "subsystem_vendor": vendor,
            "subsystem_device": "0x0001", "local_cpus": _around(bus % CORES, CORES // DOMAINS)})
    _write(root / "proc", {"cpuinfo": "\n".join(f"processor\t: {cpu}\n" for cpu in range(2 * CORES))})
    return root
