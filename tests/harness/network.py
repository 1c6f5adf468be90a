"""The networks of real sites, and their failures. Everything happens in the cluster's own namespaces."""

import contextlib
import re
from typing import Iterator, Mapping, Optional

from harness.cluster import JOB_USER, Cluster, Word

Host = Optional[str]  # A node, or None for the head, where srun runs.

CONTROLLER_PORT, SLURMD_PORT = 6817, 6818
SRUN_PORTS = range(61000, 61100)
SETTINGS = {"SrunPortRange": f"{SRUN_PORTS[0]}-{SRUN_PORTS[-1]}"}

# The kernel never picks these by itself, so only an MPI that is told to will listen on them.
_LOW, _HIGH = 20000, 20999
BEHIND_FIREWALL = {
    "MPIR_CVAR_CH3_PORT_RANGE": f"{_LOW}:{_HIGH}",
    "UCX_TCP_PORT_RANGE": f"{_LOW}-{_HIGH}",
    "FI_PROVIDER": "^sockets",  # MPICH 4.1 would take that one, which has no range.
    "FI_TCP_PORT_LOW_RANGE": str(_LOW),
    "FI_TCP_PORT_HIGH_RANGE": str(_HIGH),
    "OMPI_MCA_btl_tcp_port_min_v4": str(_LOW),
    "SLURM_PMIX_DIRECT_CONN": "false",  # Slurm's pmix then goes through slurmd.
}

_HOLD_PORTS = """\
import os, signal, socket, sys
held = [socket.create_server(("", int(port))) for port in sys.argv[1:]]
print(os.getpid(), flush=True)
signal.pause()"""

_SCAN = """\
import socket, sys
for address in sys.argv[1:]:
    socket.create_connection(address.split(":"), 5).close()"""


def address_of(host: Host) -> str:
    return f"10.77.1.{host[1:]}" if host else "10.77.0.1"


def _as_root(cluster: Cluster, host: Host, *command: Word) -> str:
    result = cluster.run(*command, user=0, node=host)
    if result.returncode != 0:
        raise RuntimeError(f"{command} failed on {host or 'the head'}: {result.stderr}")
    return result.stdout


@contextlib.contextmanager
def _filtered(cluster: Cluster, table: str, rules: Mapping[Host, list[str]]) -> Iterator[None]:
    """Rules for what each host receives from the others."""
    with contextlib.ExitStack() as undo:
        for host, lines in rules.items():
            chain = "; ".join(["type filter hook input priority 0", "iif lo accept", *lines])
            _as_root(cluster, host, "nft", f"table inet {table} {{ chain input {{ {chain}; }}; }}")
            undo.callback(_as_root, cluster, host, "nft", f"delete table inet {table}")
        yield


def firewall(cluster: Cluster) -> "contextlib.AbstractContextManager[None]":
    """Only Slurm's ports are open, and those of BEHIND_FIREWALL between nodes. The rest is dropped."""
    def only(*ports: object) -> list[str]:
        return ["ct state established,related accept", *(f"tcp dport {port} accept" for port in ports),
                "drop"]
    rules: dict[Host, list[str]] = {node: only(SLURMD_PORT, f"{_LOW}-{_HIGH}") for node in cluster.nodes}
    rules[None] = only(CONTROLLER_PORT, SETTINGS["SrunPortRange"])
    return _filtered(cluster, "firewall", rules)


def outage(cluster: Cluster, node: str) -> "contextlib.AbstractContextManager[None]":
    """Every packet to and from the node is lost."""
    rules = {host: [f"ip saddr {address_of(node)} drop"] for host in (None, *cluster.nodes)}
    return _filtered(cluster, "outage", {**rules, node: ["drop"]})


def slurmd_refuses(cluster: Cluster, node: str, caller: str) -> "contextlib.AbstractContextManager[None]":
    rule = f"ip saddr {address_of(caller)} tcp dport {SLURMD_PORT} reject with tcp reset"
    return _filtered(cluster, "refusal", {node: [rule]})


def forgotten_flows(cluster: Cluster, answer: str) -> "contextlib.AbstractContextManager[None]":
    """A firewall has forgotten the connections that are open now, and answers them with "drop" or
    "reject with tcp reset". New ones pass. So do slurmstepd's own, without which srun would not work."""
    rules: list[str] = []
    for node in cluster.nodes:
        for line in _as_root(cluster, node, "ss", "-Hntp", "state", "established").splitlines():
            ends = re.findall(r"(10\.77\.\d+\.\d+)\]?:(\d+)", line)
            if len(ends) == 2 and '"slurm' not in line:
                rules += [f"ip saddr {source[0]} tcp sport {source[1]} ip daddr {target[0]} "
                          f"tcp dport {target[1]} {answer}" for source, target in (ends, ends[::-1])]
    return _filtered(cluster, "forgotten", {host: rules for host in (None, *cluster.nodes)})


@contextlib.contextmanager
def management_links(cluster: Cluster) -> Iterator[None]:
    """srun and each node talk over a link of their own, whose addresses no other node can reach."""
    head = "10.78.0.1"
    with contextlib.ExitStack() as undo:
        for node in cluster.nodes:
            link, own = f"manage-{node}", f"10.78.1.{node[1:]}"
            _as_root(cluster, None, "ip", "link", "add", link, "type", "veth", "peer", "name", "manage",
                     "netns", cluster.node_proc(node).name)
            undo.callback(_as_root, cluster, None, "ip", "link", "delete", link)
            _as_root(cluster, node, "sh", "-ec", f"""
                sysctl -q net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.manage.rp_filter=0
                ip address add {own} peer {head} dev manage
                ip link set manage up""")
            _as_root(cluster, None, "sh", "-ec", f"""
                sysctl -q net.ipv4.ip_forward=0 net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.bridge.rp_filter=0
                ip address add {head} peer {own} dev {link}
                ip link set {link} up
                ip route add {address_of(node)} dev {link} src {head}""")
        yield


def listening_ports(cluster: Cluster, host: Host) -> list[int]:
    """Those that other hosts can connect to."""
    ends = [line.split()[3].rsplit(":", 1) for line in _as_root(cluster, host, "ss", "-Hlnt").splitlines()]
    return [int(port) for address, port in ends if address in ("0.0.0.0", "*", address_of(host))]


def scan(cluster: Cluster, source: str) -> None:
    """A node connects to every open port of the cluster's other hosts, and hangs up."""
    _as_root(cluster, source, "python3", "-c", _SCAN,
             *(f"{address_of(host)}:{port}" for host in (None, *cluster.nodes) if host != source
               for port in listening_ports(cluster, host)))


@contextlib.contextmanager
def ports_taken(cluster: Cluster, host: Host, ports: range) -> Iterator[None]:
    holder = cluster.start("python3", "-c", _HOLD_PORTS, *ports, user=0, node=host)
    assert holder.stdout
    pid = holder.stdout.readline().strip()
    if not pid:
        raise RuntimeError(cluster.finish(holder).stderr)
    try:
        yield
    finally:
        _as_root(cluster, host, "kill", pid)
        cluster.finish(holder)


@contextlib.contextmanager
def listen_backlog(cluster: Cluster, node: str, length: int) -> Iterator[None]:
    before = _as_root(cluster, node, "sysctl", "-n", "net.core.somaxconn").strip()
    _as_root(cluster, node, "sysctl", f"net.core.somaxconn={length}")
    try:
        yield
    finally:
        _as_root(cluster, node, "sysctl", f"net.core.somaxconn={before}")


def lose(cluster: Cluster, node: str) -> None:
    """The node loses power, and the controller notices. It never comes back."""
    victims = [*cluster.processes(0, node), *cluster.processes(JOB_USER, node)]
    _as_root(cluster, node, "ip", "link", "set", "eth0", "down")
    cluster.run("kill", "-KILL", *victims, user=0)  # Some may have ended by themselves.
    _as_root(cluster, None, "scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=lost")
