import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import network
from harness.cluster import TRACKERS, Cluster, wait_until
from harness.mpis import Unavailable, Workshop


def pytest_addoption(parser):
    parser.addoption("--prefix", type=Path, required=True, help="where mpi-check is installed")
    parser.addoption("--launches", type=int, default=60, help="the length of the soak test")
    parser.addoption("--repeats", type=int, default=1, help="launches of each MPI on each layout")
    parser.addoption("--mixes", type=int, default=30, help="how many seeded launches to compare")
    parser.addoption("--patient", action="store_true",
                     help="wait for a real time limit, and for libraries that take over a minute to open")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    report = (yield).get_result()
    # What cannot be installed is skipped for a user, and a failure in CI.
    if call.excinfo and call.excinfo.errisinstance(Unavailable) and not os.environ.get("CI"):
        report.outcome = "skipped"
        report.longrepr = (report.fspath, 0, str(call.excinfo.value))


@pytest.fixture(scope="session")
def prefix(request):
    return request.config.getoption("--prefix").resolve()


@pytest.fixture(scope="session")
def private(prefix):
    return next(prefix.rglob("mpi-check-agent")).parent


@pytest.fixture(scope="session")
def shop():
    folder = Path(tempfile.mkdtemp(prefix="mpi-check-programs.", dir="/var/tmp"))
    folder.chmod(0o755)
    yield Workshop(folder)
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def shared_cluster(prefix):
    with Cluster(prefix) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def shared_wide_cluster(prefix):
    with Cluster(prefix, nodes=20) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def shared_site(prefix):
    with Cluster(prefix, settings=network.SETTINGS) as cluster:
        yield cluster


@pytest.fixture(scope="module", params=TRACKERS)
def shared_tracked(request, prefix):
    with Cluster(prefix, 2, settings={"ProctrackType": f"proctrack/{request.param}"}) as cluster:
        yield cluster


def lend(cluster):
    """Every test also shows that it left nothing behind and drained no node."""
    yield cluster
    cluster.set_plugstack()
    try:
        wait_until(lambda: not cluster.leftovers(), "a clean cluster", 5)
    finally:
        left = cluster.leftovers()
        if left:
            print(left)
            cluster.cancel_all()
    # Slurm passes over a node whose last job is still completing, and tests count on n1 coming first.
    wait_until(lambda: cluster.node_states() == {"idle"}, "idle nodes")


@pytest.fixture
def cluster(shared_cluster):
    """Four nodes."""
    yield from lend(shared_cluster)


@pytest.fixture
def site(shared_site):
    """Four nodes with an SrunPortRange, whose network a test may change."""
    yield from lend(shared_site)


@pytest.fixture
def tracked(shared_tracked):
    """Two nodes, once for each way of tracking processes."""
    yield from lend(shared_tracked)


@pytest.fixture
def wide(shared_wide_cluster):
    """Twenty nodes."""
    yield from lend(shared_wide_cluster)
