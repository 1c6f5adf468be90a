"""A throwaway Slurm cluster on this machine: one slurmd per node, each in its own namespaces."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator, Mapping, Optional, Sequence, Union

from harness import cgroup
from harness.slurm import PATH, slurm_release

Word = Union[str, Path, int]
Result = subprocess.CompletedProcess

JOB_USER = 61001
OTHER_USER = 61002

SLURM_CONF = """\
ClusterName=throwaway
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket={dir}/munge/socket
StateSaveLocation={dir}/state
SlurmdSpoolDir={dir}/spool/%n
SlurmctldPidFile={dir}/run/slurmctld.pid
SlurmdPidFile={dir}/run/slurmd-%n.pid
PlugStackConfig={dir}/etc/plugstack.conf
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1
KillWait=2
{settings}
NodeName=n[1-{nodes}] CPUs={cpus}
PartitionName=all Nodes=ALL Default=YES State=UP
"""

# Those that this machine allows. The first is the default, here and in Slurm.
TRACKERS = ("cgroup",) * cgroup.usable() + ("linuxproc", "pgid")

DEFAULT_SETTINGS: Mapping[str, object] = {
    "ProctrackType": f"proctrack/{TRACKERS[0]}",
    "TaskPlugin": "task/none",
    "MpiDefault": "none",
}


def wait_until(condition: Callable[[], object], what: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what} did not happen within {seconds} s")
        time.sleep(0.02)


class Cluster:
    """Use as a context manager. `work` is a folder that every node shares and jobs can write."""

    def __init__(self, prefix: Path, nodes: int = 4, cpus: int = 256,
                 settings: Optional[Mapping[str, object]] = None,
                 slurmd_env: Optional[Mapping[str, str]] = None,
                 files: Optional[Mapping[str, str]] = None) -> None:
        self.prefix = prefix
        self.plugin = next(prefix.rglob("spank_mpi_check.so"), None)
        self.nodes = [f"n{index}" for index in range(1, nodes + 1)]
        self.dir = Path(tempfile.mkdtemp(prefix="mpi-check-cluster.", dir="/var/tmp"))
        self.dir.chmod(0o755)
        for folder in ("etc", "run", "log", "munge", "state", "spool", "work"):
            (self.dir / folder).mkdir(mode=0o755)
        self.work = self.dir / "work"
        os.chown(self.work, JOB_USER, JOB_USER)
        (self.work / ".profile").write_text(f"export PATH={PATH}\n")  # for sbatch --export=NONE
        self.env = {"PATH": f"{prefix}/bin:{PATH}", "HOME": str(self.work),
                    "SLURM_CONF": str(self.dir / "etc/slurm.conf")}
        chosen: dict[str, object] = {**DEFAULT_SETTINGS, **(settings or {})}
        lines = "\n".join(f"{key}={value}" for key, value in chosen.items())
        self.cgroup = None
        # Slurm 23.02 and later look for cgroups unless told which, if any, to use.
        cgroup_conf = "" if slurm_release() < (23, 11) else "CgroupPlugin=disabled\n"
        if chosen["ProctrackType"] == "proctrack/cgroup":
            self.cgroup = cgroup.FREEZER / self.dir.name
            cgroup_conf = "CgroupPlugin=cgroup/v1\n"
        self._write_etc({
            "slurm.conf": SLURM_CONF.format(dir=self.dir, nodes=nodes, cpus=cpus, settings=lines),
            "slurmd.env": "".join(f"{k}={v}\n" for k, v in (slurmd_env or {}).items()),
            "cgroup.conf": cgroup_conf,
            **self._identity_files(), **(files or {})})
        self.set_plugstack()

    def _identity_files(self) -> dict[str, str]:
        users = {"jobuser": JOB_USER, "otheruser": OTHER_USER}
        return {
            "hosts": "127.0.0.1 localhost\n10.77.0.1 head\n" + "".join(
                f"10.77.1.{node[1:]} {node}\n" for node in self.nodes),
            # With "x" and no shadow entry `su` refuses them, and Slurm 25.11 holds an sbatch --export.
            "passwd": Path("/etc/passwd").read_text() + "".join(
                f"{name}:*:{uid}:{uid}::{self.work}:/bin/sh\n" for name, uid in users.items()),
            "group": Path("/etc/group").read_text() + "".join(
                f"{name}:x:{uid}:\n" for name, uid in users.items()),
            "munge.key": os.urandom(64).hex(),
        }

    def _write_etc(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (self.dir / "etc" / name).write_text(text)
            (self.dir / "etc" / name).chmod(0o600 if name == "munge.key" else 0o644)

    def set_plugstack(self, arguments: str = "", lines: Optional[Sequence[str]] = None) -> None:
        """srun and slurmstepd read plugstack.conf for each step, so nothing needs a restart."""
        if lines is None:
            lines = [f"optional {self.plugin} {arguments}"] if self.plugin else []
        self._write_etc({"plugstack.conf": "".join(f"{line}\n" for line in lines)})

    def __enter__(self) -> "Cluster":
        shutil.copy(Path(__file__).with_name("boot.sh"), self.dir)
        if self.cgroup:
            self.cgroup.mkdir()
        self._outer = subprocess.Popen(
            ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--net", "--uts",
             "--ipc", "bash", str(self.dir / "boot.sh"), str(self.dir), str(len(self.nodes))],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self.env, cwd="/", text=True)
        try:
            assert self._outer.stdout
            if self._outer.stdout.readline() != "booted\n":
                raise RuntimeError("the cluster did not boot")
            pid = self._outer.pid
            self._init = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
            wait_until(lambda: self.node_states() == {"idle"}, "idle nodes", 60)
        except BaseException:
            print(*(log.read_text() for log in (self.dir / "log").iterdir()))
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self.cgroup:
            cgroup.thaw(self.cgroup)
        self._outer.communicate()
        if self.cgroup:
            cgroup.remove(self.cgroup)
        shutil.rmtree(self.dir)

    def await_free_nodes(self) -> None:
        """Slurm passes over a node whose last job is still completing. After this, runs get the same."""
        wait_until(lambda: "comp" not in self.node_states(), "the end of the last job")

    def node_states(self) -> set[str]:
        return set(self.run("sinfo", "-h", "-o", "%t").stdout.split())

    def enter(self, user: int = JOB_USER, node: Optional[str] = None) -> list[str]:
        """The words that put a command on the head, or on a node, as a user."""
        words = ["nsenter", "--target", str(self._init), "--pid", "--mount", "--net", "--uts",
                 "--ipc"]
        if node:
            words += ["nsenter", "--target", self.node_proc(node).name, "--mount", "--net",
                      "--uts", "--ipc"]
        return words + ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups",
                        "env", f"--chdir={self.work}"]

    def start(self, *command: Word, env: Optional[Mapping[str, object]] = None,
              user: int = JOB_USER, node: Optional[str] = None) -> "subprocess.Popen[str]":
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        return subprocess.Popen(
            [*self.enter(user, node), *variables, *map(str, command)], env=self.env,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            text=True, errors="backslashreplace")

    def finish(self, process: "subprocess.Popen[str]", timeout: float = 60) -> "Result[str]":
        try:
            out, err = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            self.cancel_all()
            process.kill()
            out, err = process.communicate(timeout=20)
            raise TimeoutError(f"{process.args!r} hung\n{out}\n{err}") from None
        return Result(process.args, process.returncode, out, err)

    def run(self, *command: Word, env: Optional[Mapping[str, object]] = None,
            user: int = JOB_USER, node: Optional[str] = None,
            timeout: float = 60) -> "Result[str]":
        return self.finish(self.start(*command, env=env, user=user, node=node), timeout)

    def cancel_all(self) -> None:
        self.run("scancel", "--partition=all", user=0)

    def job_processes(self, node: Optional[str] = None) -> dict[int, str]:
        return self.processes(JOB_USER, node)

    def processes(self, user: int, node: Optional[str] = None) -> dict[int, str]:
        """Live processes of a user on the nodes, by their ID inside the cluster."""
        proc = Path(f"/proc/{self._init}/root/proc")
        wanted = {os.readlink(self.node_proc(name) / "ns/uts")
                  for name in ([node] if node else self.nodes)}
        found = {}
        for entry in proc.glob("[0-9]*"):
            try:
                if (f"Uid:\t{user}\t" in (entry / "status").read_text()
                        and os.readlink(entry / "ns/uts") in wanted):
                    found[int(entry.name)] = (entry / "comm").read_text().strip()
            except OSError:
                pass  # It ended while we looked.
        return found

    def leftovers(self) -> list[str]:
        """Job processes, and sockets and files of the product, that are still on the nodes."""
        found = [f"process {name}" for name in self.job_processes().values()]
        for node in self.nodes:
            proc = self.node_proc(node)
            found += [f"{node}: {line}" for line in (proc / "net/unix").read_text().splitlines()
                      if "mpi-check." in line and "munge" not in line and "spool" not in line]
            for folder in ("root/dev/shm", "root/tmp"):
                found += [f"{node}: {path.name}" for path in (proc / folder).glob("mpi-check*")]
        return found

    def node_proc(self, node: str) -> Path:
        """The /proc folder of a node's slurmd. Its `root` is the node's file system."""
        pid = (self.dir / f"run/{node}.pid").read_text().strip()
        return Path(f"/proc/{self._init}/root/proc/{pid}")

    @contextlib.contextmanager
    def mounted(self, nodes: Sequence[Optional[str]], *arguments: Word) -> Iterator[None]:
        """Changes what some nodes, or the head (None), see; the last argument is the mount point."""
        for node in nodes:
            self.run("mount", *arguments, user=0, node=node).check_returncode()
        try:
            yield
        finally:
            for node in nodes:
                self.run("umount", "--lazy", arguments[-1], user=0, node=node).check_returncode()

    def script(self, name: str, body: str, interpreter: str = "/bin/bash") -> Path:
        path = self.work / name
        path.write_text(f"#!{interpreter}\n{body}\n")
        path.chmod(0o755)
        return path
