"""What is not MPI, or not checked, runs exactly as it would have."""

import re

import pytest
from expect import UNEVEN, shown

from harness.slurm import PATH

# These differ between any two steps.
VOLATILE = re.compile(r"variable (SLURM_(JOB_?ID|JOB_SLUID|JOB_(START|END)_TIME|TASK_PID|\w*PORT\w*|"
                      r"PMIX_\w+)|SRUN_DEBUG|PMI_(FD|JOBID)|PMIX_\w+|\w+_precondition_transports)=")
# slurmstepd of 25.11 and 26.05 begins a line with the time (src/common/log.c:1419 in 26.05.7).
TIME = re.compile(r"^\[[-\d]+T[\d:.]+\]")


def state(cluster, program, *options, env=None):
    result = cluster.run("srun", "-wn1", "-n1", *options, program, "a b", "", "--mpi-check", env=env)
    assert result.returncode == 7 and "mpi-check:" not in result.stderr, shown(result)
    return [match.group() if (match := VOLATILE.match(line)) else line
            for line in result.stdout.splitlines()]


@pytest.mark.parametrize("kind", ["none", "pmi2", "pmix"])
@pytest.mark.parametrize("linked", [[], ["-Wl,--no-as-needed", "-lhwloc"]], ids=["plain", "agent"])
def test_same_process_state(cluster, shop, kind, linked):
    program = shop.compile(f"state{len(linked)}", "process_state.c", *linked)
    env = {"LD_PRELOAD": "libm.so.6", "PATH": f"{shop.folder}:{PATH}"} if linked else {}
    name = program.name if linked else program
    with_plugin = state(cluster, name, f"--mpi={kind}", env=env)
    checked = state(cluster, name, f"--mpi={kind}", "--mpi-check=bridge", env=env)
    cluster.set_plugstack(lines=[])
    reference = state(cluster, name, f"--mpi={kind}", env=env)
    assert with_plugin == reference
    assert checked == reference


@pytest.mark.parametrize("name", ["no-such-program", "./absent", "/etc/passwd", "/etc"])
def test_slurms_own_exec_errors(cluster, name):
    plain, checked = (cluster.run("srun", "-wn1", *option, name) for option in ([], ["--mpi-check"]))
    assert "execve()" in plain.stderr and checked.returncode == plain.returncode
    errors = [{TIME.sub("[time]", line) for line in result.stderr.splitlines()
               if "execve()" in line or "mpi-" in line} for result in (plain, checked)]
    assert errors[0] == errors[1]


def test_bad_interpreter_line(cluster):
    script = cluster.script("broken.sh", "", interpreter="/no/such/shell")
    result = cluster.run("srun", "--mpi-check", script)
    assert result.returncode == 2 and "bad interpreter(/no/such/shell)" in result.stderr


@pytest.mark.parametrize("body, code", [("exit 3", 3), ("kill -TERM $$", 143), ("kill -SEGV $$", 139)])
def test_a_bridged_script_keeps_its_exit_status(cluster, body, code):
    result = cluster.run("srun", *UNEVEN, "--mpi-check", cluster.script("ends.sh", body))
    assert result.returncode == code and "mpi-check:" not in result.stderr, shown(result)


def test_a_signal_to_the_step_reaches_a_bridged_script_once(cluster):
    script = cluster.script("trap.sh", """count=0; trap 'count=$((count + 1))' USR1
scancel --signal=USR1 "$SLURM_JOB_ID.$SLURM_STEP_ID"
for _ in 1 2 3 4 5; do sleep 0.1; done; echo $count""")
    assert cluster.run("srun", "--mpi-check", script).stdout == "1\n"


@pytest.mark.parametrize("options, command, needs_agent", [(["--mpi-check"], ["true"], False),
                                                           ([], ["bash", "-c", "true"], False),
                                                           (["--mpi-check"], ["bash", "-c", "true"], True)])
def test_a_plainly_serial_program_starts_no_agent(cluster, private, options, command, needs_agent):
    cluster.set_plugstack("default=fix")
    result = cluster.run("srun", "--mpi-check=off", "strace", "-f", "-qq", "-e", "trace=execve", "env",
                         "SLURM_MPI_CHECK_TICKET=" + ticket(cluster, options),
                         private / "mpi-check-launcher", *command)
    assert result.returncode == 0 and ("mpi-check-agent" in result.stderr) == needs_agent, shown(result)


def ticket(cluster, options):
    prolog = cluster.script("ticket.sh", 'echo "$SLURM_MPI_CHECK_TICKET"')
    text = cluster.run("srun", *options, f"--prolog={prolog}", "true").stdout.strip()
    assert text
    return text
