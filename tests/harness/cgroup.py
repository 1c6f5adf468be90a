"""A freezer cgroup for one cluster. Slurm's cgroup/v1 plugin needs no systemd and no delegated scope."""

import os
from pathlib import Path

FREEZER = Path("/sys/fs/cgroup/freezer")


def usable() -> bool:
    return os.path.ismount(FREEZER) and os.access(FREEZER, os.W_OK)


def thaw(top: Path) -> None:
    """A suspended job is frozen, and a frozen process outlives even SIGKILL."""
    for folder, _, _ in os.walk(top):
        try:
            Path(folder, "freezer.state").write_text("THAWED")
        except OSError:
            pass  # Slurm removed it while we looked.


def remove(top: Path) -> None:
    """slurmd leaves its empty cgroups behind, and they outlive the cluster's namespaces."""
    for folder, _, _ in os.walk(top, topdown=False):
        os.rmdir(folder)
