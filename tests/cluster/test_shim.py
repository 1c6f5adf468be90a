"""The bundled libpmi and libpmi2, and the servers behind them."""

import re
import shutil
import subprocess

import pytest
from expect import SOUND_BARRIER, UNEVEN, assert_world, messages, pmix_type, shown

from harness.mpis import SOURCES, conda_prefix, flags_for


def passed(result, tasks=4):
    assert result.returncode == 0 and result.stdout == "passed\n" * tasks, shown(result)


@pytest.fixture
def shim(private):
    return {"LD_LIBRARY_PATH": private / "shim"}


@pytest.fixture
def api2(shop):
    return shop.compile("pmi2_api", "pmi2_api.c", "-lpmi2")


def test_libpmi2_on_the_agent(cluster, api2):
    passed(cluster.run("srun", *UNEVEN, "--mpi-check", api2))


def test_libpmi_on_the_agent(cluster, shop):
    passed(cluster.run("srun", *UNEVEN, "--mpi-check=bridge",
                       shop.compile("pmi_api", "pmi_api.c", "-lpmi")))


def test_slurms_libpmi2_on_the_agent(cluster, shop):
    passed(cluster.run("srun", *UNEVEN, "--mpi-check",
                       shop.compile("pmi2_api_static", "pmi2_api.c", "-l:libpmi2.a")))


def test_as_a_plain_client_of_slurms_pmi2(cluster, shop, shim, api2):
    passed(cluster.run("srun", *UNEVEN, "--mpi=pmi2", api2, "plain", env=shim))
    assert_world(cluster.run("srun", *UNEVEN, "--mpi=pmi2", shop.program("libpmi").path, env=shim))


@pytest.mark.parametrize("options", [[], ["-pmi-port"]])
def test_as_a_plain_client_of_hydra(cluster, shop, shim, options):
    hydra = conda_prefix("mpich-4.3") / "bin/mpiexec.hydra"
    assert_world(cluster.run(hydra, *options, "-n", 3, shop.program("libpmi").path, env=shim), 3)


def test_as_a_plain_client_of_a_pmi1_server(cluster, shop, shim):
    gforker = conda_prefix("mpich-4.3") / "bin/mpiexec.gforker"
    result = cluster.run(gforker, "-n", 3, shop.program("libpmi").path, env=shim)
    assert result.returncode == 0 and result.stdout.count(" size=3 sum=3 ") == 3, shown(result)


def test_alone_it_is_a_singleton(cluster, shim, api2):
    passed(cluster.run(api2, env=shim), 1)
    passed(cluster.run("srun", "-n1", api2, env=shim), 1)


@pytest.mark.parametrize("client", ["libpmi", "libpmi2"])
def test_it_never_pretends_to_be_alone(cluster, shop, shim, client):
    result = cluster.run("srun", *UNEVEN, shop.program(client).path, env=shim)
    assert result.returncode != 0 and not result.stdout and "no-server" in messages(result)


@pytest.mark.parametrize("kind", ["none", "pmi2"])
def test_a_libpmi2_that_is_not_installed(cluster, shop, kind):
    program = shutil.copy(shop.program("libpmi2").path, shop.folder / "needs-so-1")
    subprocess.run(["patchelf", "--replace-needed", "libpmi2.so.0", "libpmi2.so.1", program],
                   check=True)
    assert cluster.run("srun", f"--mpi={kind}", program).returncode == 127
    result = cluster.run("srun", *UNEVEN, f"--mpi={kind}", "--mpi-check", program)
    assert_world(result)
    assert "libpmi2.so.1, which is not installed. To fix this, mpi-check connects" in result.stderr


def test_it_beats_an_rpath(cluster, shop):
    decoy = shop.library("decoy/libpmi2.so.0", "int PMI2_Init(void) { return 14; }")
    program = shop.compile("decoy/app", "pmi2_hello.c", "-lpmi2", "-Wl,--disable-new-dtags",
                           f"-Wl,-rpath,{decoy.parent}")
    assert_world(cluster.run("srun", *UNEVEN, "--mpi-check", program))


def test_gets_go_over_the_wire_where_the_table_is_out_of_reach(cluster, api2):
    passed(cluster.run("srun", *UNEVEN, "--mpi-check", "unshare", "--map-current-user", "--pid",
                       "--fork", "--mount-proc", api2))


@pytest.mark.parametrize("scenario", ["split", "joined"])
def test_requests_in_pieces_and_together(cluster, shop, scenario):
    client = shutil.copy(SOURCES / "raw_client.py", shop.folder)
    passed(cluster.run("srun", *UNEVEN, "--mpi-check", "python3", client, scenario))


@pytest.mark.parametrize("variant", ["direct", "group"])
def test_pmix_beyond_the_collecting_fence(cluster, shop, variant):
    assert_world(cluster.run("srun", "-N4", "-n8", "-mcyclic", "--mpi-check",
                             shop.program("libpmix").path, variant,
                             env={"SLURM_MPI_CHECK_FANOUT": 2}), 8)


@pytest.mark.parametrize("client, arguments", [("libpmix", []), ("libpmix", ["direct"]), ("openmpi-5.0", []),
                                               ("openmpi-4.0", [])])
def test_pmix_nodes_with_and_without_the_shared_store(cluster, shop, client, arguments):
    # Slurm lays these out as 19 + 1, and only the first node has enough ranks for it.
    assert_world(cluster.run("srun", "-N2", "-n20", "--mpi-check", shop.program(client).path, *arguments), 20)


def test_only_a_node_with_enough_ranks_gets_the_shared_store(cluster, shop):
    code = (SOURCES / "pmix_hello.c").read_text().replace(
        "  return PMIx_Finalize",
        '  dprintf(2, "store %s %s\\n", getenv("SLURMD_NODENAME"), getenv("PMIX_GDS_MODULE"));\n'
        "  return PMIx_Finalize")
    program = shop.compile("store", code, *flags_for("libpmix"))
    result = cluster.run("srun", "-N2", "-n20", "--mpi-check", program)
    assert_world(result, 20)
    shared = "ds21,hash" if pmix_type(cluster) == "pmix_v4" else "hash"
    assert {line for line in result.stderr.splitlines() if line.startswith("store")} == {
        f"store n1 {shared}", "store n2 hash"}


def test_pmix_is_served_when_dev_shm_is_full(cluster, shop):
    with cluster.mounted(["n1"], "-t", "tmpfs", "-o", "size=4k", "tmpfs", "/dev/shm"):
        assert_world(cluster.run("srun", "-wn1", "-n20", "--mpi-check", shop.program("libpmix").path), 20)


@pytest.mark.parametrize("front", [[], ["bash", "-c", 'eval "$0"']], ids=["direct", "hidden"])
def test_pmix_tells_a_rank_all_that_slurms_server_does(cluster, shop, front):
    def told(mode):
        cluster.await_free_nodes()
        result = cluster.run("srun", "-N2", "--ntasks-per-node=2", "--mpi=pmix", f"--mpi-check={mode}",
                             *front, shop.program("libpmix", "pmix_keys.c").path, env=SOUND_BARRIER)
        assert result.returncode == 0, shown(result)
        return set(result.stdout.splitlines())
    # Slurm 24.11 gives every rank the asker's own node (_set_procdatas in pmixp_client.c).
    wrong = {"pmix.nodeid of 3: 0"}
    slurms, ours = told("off") - wrong, told("bridge")
    assert "pmix.grank of 3: 3" in slurms and not slurms - ours
    assert not wrong & ours


def test_a_small_table_fits_under_a_hard_limit_on_file_sizes(cluster, shop):
    front = ("prlimit", "--fsize=500000", "mpi-check", "run")
    assert_world(cluster.run("srun", "-N1", "-n4", *front, shop.program("libpmi2").path))


def test_a_soft_limit_on_file_sizes_does_not_bind_the_table(cluster, api2):
    passed(cluster.run("prlimit", "--fsize=4096:", "srun", *UNEVEN, "--mpi-check", api2))


@pytest.mark.parametrize("api, kind", [("pmi", "none"), ("pmi2", "pmi2")])
def test_wrong_calls_are_answered_as_by_slurms_library(cluster, shop, api, kind):
    program = shop.compile(f"{api}_codes", f"{api}_codes.c", f"-l{api}")
    slurms, ours = (cluster.run("srun", "-n1", f"--mpi={kind}", f"--mpi-check={mode}", program)
                    for mode in ("off", "bridge"))
    assert slurms.returncode == 0 and "_Finalize(): 0" in slurms.stdout, shown(slurms)
    assert ours.stdout.splitlines() == slurms.stdout.splitlines()


@pytest.mark.parametrize("client, kind, start", [("true", "none", "never"), ("mpich-3.2", "none", "never"),
                                                 ("hidden", "none", "later"), ("openmpi", "pmi2", "later"),
                                                 ("true", "pmix", "first")])
def test_tasks_wait_for_the_pmix_server_only_if_they_could_do_without_it(cluster, shop, client, kind, start):
    program = client if client == "true" else shop.program(client.replace("hidden", "openmpi")).path
    script = cluster.script("wrap.sh", f'eval "exec {program}"' if client == "hidden" else str(program))
    result = cluster.run("srun", "-N1", "-n2", f"--mpi={kind}", "--mpi-check=bridge", script,
                         env={"SLURM_MPI_CHECK_TRACE": 1})
    assert result.returncode == 0, shown(result)
    tasks = "starts on the bridge"
    events = re.findall(f"{tasks}|PMIx server starts", result.stderr)
    assert events == {"never": [tasks, tasks], "first": ["PMIx server starts", tasks, tasks],
                      "later": [tasks, tasks, "PMIx server starts"]}[start], shown(result)


def test_a_task_gets_the_variables_that_libpmix_itself_gives(cluster):
    def variables(*options):
        result = cluster.run("srun", "-wn1", *options, "bash", "-c", "env")
        return dict(re.findall(r"^(PMIX_(?!MCA|DSTORE|PTL)\w+)=(.*)", result.stdout, re.MULTILINE))
    slurms, ours = variables("--mpi=pmix"), variables("--mpi-check=bridge")
    assert ours.keys() == slurms.keys() and "PMIX_SERVER_URI3" in ours
    assert slurms["PMIX_VERSION"].startswith(ours["PMIX_VERSION"])
