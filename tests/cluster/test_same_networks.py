"""The check works on any network on which srun works, and through the same failures."""

import contextlib
import time

import pytest
from differential import BRIDGE, FIX, Trial, assert_outcome, binder, compare, late_node, phases, script, world
from expect import UNEVEN, assert_world, was_bridged
from test_matrix import PLAIN, TYPES

from harness import network
from harness.cluster import Cluster

# A step in which nobody calls PMI must outlive this.
IMPATIENT = {"SLURM_MPI_CHECK_TIMEOUT": 1}
HOSTS = ["n1", "n2"]
# With more nodes than the fanout, the agents also try direct links.
DIRECT = {"SLURM_MPI_CHECK_FANOUT": 2}
layouts = pytest.mark.parametrize("nodes, env", [(2, {}), (4, DIRECT)], ids=["hub", "direct"])


def run_phases(trial, shop, nodes=2, env=None):
    return trial.give_cue("go").run(f"-N{nodes}", "-n4", "--mpi=pmi2", phases(shop), env=env)


class TestOnlySlurmsPorts:
    @pytest.fixture(scope="class", autouse=True)
    def firewall(self, shared_site):
        with network.firewall(shared_site):
            yield

    @pytest.mark.parametrize("source, target", [("n1", "n2"), (None, "n2"), ("n1", None)])
    def test_other_ports_are_closed(self, site, source, target):
        knock = f"import socket; socket.create_connection(('{network.address_of(target)}', 40000), 0.3)"
        assert "timed out" in site.run("python3", "-c", knock, node=source).stderr

    @pytest.mark.parametrize("check, words", [
        ("default=warn", ["-N2", "-n2", "--multi-prog", "hosts.conf"]),
        ("default=warn", ["-N1", "hostname", ":", "-N1", "hostname"]),
        (FIX, ["-N2", "bash", "-c", "hostname; sleep 1.5"]),
    ], ids=["multi-prog", "heterogeneous", "script"])
    def test_a_step_without_mpi(self, site, check, words):
        (site.work / "hosts.conf").write_text("* hostname\n")
        front = ("salloc", "--quiet", "-N2") if ":" in words else ()
        compare(site, lambda trial: trial.run(*words, env=IMPATIENT, front=front), HOSTS, check=check)

    @pytest.mark.parametrize("client, kind",
                             [(client, TYPES[index % 3]) for index, client in enumerate(PLAIN)])
    def test_the_matrix(self, site, shop, client, kind):
        program = shop.program(client)
        # Plain Slurm fails here: srun's service for libpmi calls back to the nodes, and the pmi2 server
        # of 22.05 listens outside SrunPortRange.
        check = BRIDGE if client == "libpmi" or kind == "pmi2" else FIX
        assert_world(site.run("srun", *UNEVEN, f"--mpi={kind}", check, program.path,
                              env={**program.env, **network.BEHIND_FIREWALL}, timeout=30))

    @pytest.mark.sanitized
    @pytest.mark.parametrize("client", ["libpmi2", "libpmix"])
    def test_direct_links_fall_back_to_the_hub(self, site, shop, client):
        result = site.run("srun", "-N4", "-n7", BRIDGE, shop.program(client).path, env=DIRECT, timeout=30)
        assert_world(result, 7)
        assert was_bridged(result)


def test_the_port_range_is_full(site, shop):
    with Trial(site, None) as trial:
        trial.start(*UNEVEN, "--mpi=pmi2", phases(shop)).await_cue("ready", 4)
        needed = len(set(network.listening_ports(site, None)) & set(network.SRUN_PORTS))
        trial.give_cue("go").finish()
    with contextlib.ExitStack() as taken:
        for node in HOSTS:
            taken.enter_context(network.ports_taken(site, node, network.SRUN_PORTS))
        taken.enter_context(network.ports_taken(site, None, network.SRUN_PORTS[needed:]))
        compare(site, lambda trial: trial.run("-N2", "--mpi=pmi2", "bash", "-c", "hostname", env=IMPATIENT),
                HOSTS)
        compare(site, lambda trial: run_phases(trial, shop), world(4), check=BRIDGE)


@layouts
def test_nodes_reach_srun_over_links_of_their_own(site, shop, nodes, env):
    with network.management_links(site):
        assert site.run("srun", "printenv", "SLURM_LAUNCH_NODE_IPADDR").stdout == "10.78.0.1\n"
        compare(site, lambda trial: run_phases(trial, shop, nodes, env), world(4), check=BRIDGE)


@layouts
@pytest.mark.parametrize("answer", [
    pytest.param("drop", id="silently"),
    pytest.param("reject with tcp reset", id="with-a-reset", marks=pytest.mark.sanitized)])
def test_a_firewall_forgets_idle_flows_between_two_fences(site, shop, nodes, env, answer):
    def launch(trial):
        trial.start(f"-N{nodes}", "-n4", "--mpi=pmi2", phases(shop), env=env).await_cue("ready", 4)
        with network.forgotten_flows(site, answer):
            return trial.give_cue("go").finish(45)
    compare(site, launch, world(4), check=BRIDGE)


def test_a_task_of_a_script_ends_during_an_outage(site):
    task = script(site, 'give_cue ready; await_cue "$([ "$SLURM_PROCID" = 3 ] && echo first || echo go)"\n'
                  'echo "task $SLURM_PROCID"')

    def launch(trial):
        trial.start("-N2", "--ntasks-per-node=2", task, env=IMPATIENT).await_cue("ready", 4)
        with network.outage(site, "n2"):
            trial.give_cue("first")
            time.sleep(2.5)  # past the timeout
        return trial.give_cue("go").finish()
    compare(site, launch, [f"task {task}" for task in range(4)])


def start_meeting(trial, shop, env=None):
    """The ranks of n1 and n3 wait in their first fence for n2, whose task has not started."""
    started = script(trial.cluster, 'exec "$@"')
    trial.give_cue("go").start("-N3", "-n3", "--mpi=pmi2", late_node(trial.cluster, "n2"), started,
                               phases(shop), env=env).await_cue("prolog", 3)
    time.sleep(0.7)  # No cue can tell: whether their programs start before n2 comes is up to the check.


@pytest.mark.sanitized
def test_a_port_scan_while_the_nodes_meet(site, shop):
    def launch(trial):
        start_meeting(trial, shop)
        network.scan(site, "n4")
        return trial.give_cue("arrive").finish()
    compare(site, launch, world(3))


def test_a_suspension_while_the_nodes_meet(site, shop):
    def launch(trial):
        start_meeting(trial, shop, {"SLURM_MPI_CHECK_TIMEOUT": 6})
        trial.control("scontrol", "suspend")
        time.sleep(7 if trial.checked else 0)  # past the timeout
        return trial.control("scontrol", "resume").give_cue("arrive").finish()
    assert "node-lost" not in compare(site, launch, world(3), said=None).stderr


@pytest.mark.parametrize("lost", ["n1", "n3"])
def test_no_kill_and_a_lost_node(prefix, shop, lost):
    survivors = [line for line in world(3) if line != f"rank {int(lost[1]) - 1} of 3"]
    statuses = []
    for check in (None, FIX):
        with Cluster(prefix, 3) as cluster, Trial(cluster, check) as trial:
            trial.start("-N3", "--no-kill", "--mpi=pmi2", binder(cluster), phases(shop), "alone",
                        env={"SLURM_MPI_CHECK_TIMEOUT": 2}).await_cue("ready", 3)
            network.lose(cluster, lost)
            time.sleep(3 if check else 0)  # past the timeout
            result = trial.give_cue("go").finish()
        statuses.append(result.returncode)
        assert_outcome(trial, result, survivors, statuses[0])
    assert statuses[0] in (0, 1)  # Slurm 22.05 gives 0, and 24.11 gives 1.
