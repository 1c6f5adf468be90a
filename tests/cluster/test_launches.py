"""Real ways of starting a job, each with an MPICH and an Open MPI."""

import os
import re

import pytest
from expect import EACH_KIND, SOUND_BARRIER, UNEVEN, assert_world, inspect, messages, shown, was_bridged

from harness.cluster import TRACKERS, Cluster
from harness.mpis import SOURCES
from harness.slurm import slurm_release
from harness.world import fault_in, ranks_in

CHECKED = ("srun", "--mpi-check")


@pytest.fixture(params=EACH_KIND)
def mpi(request):
    return request.param


@pytest.fixture
def hello(shop, mpi):
    return shop.program(mpi).path


@pytest.mark.parametrize("front", [
    ["bash", "-c", '"$0"; exit'],
    ["strace", "-o", "/dev/null", "-e", "trace=none"],
    ["python3", "-c", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"],
    ["numactl", "--localalloc"],
], ids=["shell", "profiler", "subprocess", "numactl"])
def test_behind_another_program(cluster, hello, front):
    assert_world(cluster.run(*CHECKED, *UNEVEN, *front, hello))


@pytest.mark.parametrize("arguments, options", [("", ["--mpi-check"]), ("default=fix", [])])
def test_mpi4py(cluster, arguments, options):
    cluster.set_plugstack(arguments)
    script = cluster.script("hello.py", "from mpi4py import MPI\nworld = MPI.COMM_WORLD\n"
                            "print(world.size, world.allreduce(world.rank))", "/usr/bin/env python3")
    for command in ([script], ["python3", "-u", script]):
        result = cluster.run("srun", *UNEVEN, "--mpi=pmi2", *options, *command)
        assert result.stdout.split() == ["4", "6"] * 4, shown(result)
    report = inspect(cluster, "--mpi=pmi2", script)
    assert (report["runtime"]["family"], report["verdict"]) == ("openmpi", "mismatch")


def test_two_programs_in_turn(cluster, hello):
    assert_world(cluster.run(*CHECKED, *UNEVEN, "bash", "-c", f"{hello} && {hello}"), runs=2)


def test_node_attributes_do_not_outlive_a_program(cluster, shop):
    program = shop.program("intel-2021")
    assert_world(cluster.run(*CHECKED, *UNEVEN, "bash", "-c", f"{program.path} && {program.path}",
                             env=program.env), runs=2)


def test_one_task_alone(cluster, hello):
    assert_world(cluster.run(*CHECKED, "-n1", "--mpi=none", hello), 1)


def appnums(result):
    return [int(rank["appnum"]) for rank in ranks_in(result.stdout)]


def test_multi_prog(cluster, hello):
    script = cluster.script("second.sh", f'[ "$1" = "a b$SLURM_PROCID" ] && exec {hello}')
    (cluster.work / "apps.conf").write_text(f"# two programs\n\n 0,3 {hello}\n1-2 {script} \\\n'a b'%t\n")
    result = cluster.run(*CHECKED, *UNEVEN, "--multi-prog", "apps.conf")
    assert_world(result)
    assert appnums(result) == [0, 1, 1, 0]


def test_multi_prog_without_mpi(cluster):
    (cluster.work / "serial.conf").write_text("0 echo first\n* printenv LD_PRELOAD\n")
    result = cluster.run(*CHECKED, *UNEVEN, "--multi-prog", "serial.conf", env={"LD_PRELOAD": "libm.so.6"})
    assert sorted(result.stdout.split()) == ["first"] + ["libm.so.6"] * 3 and not result.stderr


@pytest.mark.parametrize("front", [["salloc", "--quiet", "-N3", "--ntasks-per-node=2"], []],
                         ids=["step", "job"])
def test_heterogeneous(cluster, hello, front):
    result = cluster.run(*front, *CHECKED, "-N2", "-n3", hello, ":", "-N1", "-n2", hello, timeout=90)
    assert appnums(result) == [0, 0, 0, 1, 1], shown(result)
    assert {(rank["size"], rank["sum"]) for rank in ranks_in(result.stdout)} == {("5", "10")}
    assert result.returncode == 0


@pytest.mark.parametrize("kind", ["none", "pmi2"])
@pytest.mark.parametrize("distribution", ["block", "cyclic", "plane=2", "arbitrary"])
def test_distribution(cluster, hello, distribution, kind):
    where = ["-w", "n2,n1,n3,n1,n1,n2,n3"] if distribution == "arbitrary" else ["-N3"]
    assert_world(cluster.run(*CHECKED, f"--mpi={kind}", "-n7", "-m", distribution, *where, hello), 7)


@pytest.mark.parametrize("client", ["mpich-3.2", "libpmi", "libpmix"])
def test_a_map_too_long_for_pmi(cluster, shop, client):
    # No period, and a new block for nearly every rank.
    nodes = [f"n{(3, 1, 4, 2)[(rank * rank // 7 + rank) % 4]}" for rank in range(200)]
    nodes[-2:] = "n4", "n4"
    (cluster.work / "hosts").write_text("\n".join(nodes) + "\n")
    probe = shop.compile("has_map", "#include <slurm/pmi2.h>\nint main(void) { int a, found; char v[1024];"
                         'PMI2_Init(&a, &a, &a, &a); PMI2_Info_GetJobAttr("PMI_process_mapping", v, 1024,'
                         "&found); PMI2_Finalize(); return found; }", "-lpmi2")
    srun = (*CHECKED, "-n200", "-m", "arbitrary", "--mpi=pmi2")
    env = {"SLURM_HOSTFILE": "hosts"}
    assert cluster.run(*srun, probe, env=env).returncode == 0
    assert_world(cluster.run(*srun, shop.program(client).path, env=env, timeout=300), 200)


@pytest.mark.parametrize("option", ["--bcast=/tmp/copy", "--bcast=/tmp/", "--export=NONE",
                                    "--chdir=/tmp", "--overlap", "--label"])
def test_srun_option(cluster, hello, option):
    result = cluster.run(*CHECKED, *UNEVEN, option, hello)
    if option == "--label":
        result.stdout = "\n".join(line.split(": ")[1] for line in result.stdout.splitlines())
    assert_world(result)
    assert was_bridged(result)


def test_a_step_has_one_omni_path_key_of_its_own(cluster):
    show = (*CHECKED, *UNEVEN, "sh", "-c", "echo $OMPI_MCA_orte_precondition_transports")
    first, second = (set(cluster.run(*show).stdout.splitlines()) for _ in range(2))
    assert len(first) == 1 and first != second and re.fullmatch("[0-9a-f]{16}-[0-9a-f]{16}", *first)


def test_pty(cluster, hello):
    # Only task 0 has the terminal, and Slurm drops the others' output.
    result = cluster.run("script", "-qec", f"srun --mpi-check -N2 -n4 --pty {hello}", "/dev/null")
    assert result.returncode == 0 and "rank=0 size=4 sum=6" in result.stdout, shown(result)


def test_steps_on_parts_of_an_allocation_at_once(cluster, hello):
    steps = "".join(f"srun --overlap -N2 -n4 -r{first} {hello} & pids+=($!)\n" for first in (0, 1, 2, 1))
    script = cluster.script("steps.sh", steps + 'for pid in "${pids[@]}"; do wait "$pid" || exit; done')
    result = cluster.run("salloc", "--quiet", "--mpi-check", "-N4", "--ntasks-per-node=4", script)
    assert result.returncode == 0, shown(result)
    assert [(rank["size"], rank["sum"]) for rank in ranks_in(result.stdout)] == [("4", "6")] * 16


def batch(cluster, *options, body):
    result = cluster.run("sbatch", "--wait", "--output=job.out", "--error=job.err", *options,
                         cluster.script("job.sh", body))
    result.stdout, result.stderr = ((cluster.work / name).read_text() for name in ("job.out", "job.err"))
    return result


def test_sbatch_reaches_the_sruns_inside(cluster, hello):
    assert_world(batch(cluster, *UNEVEN, "--mpi-check", body=f"srun {hello}"))
    assert_world(batch(cluster, *UNEVEN, "--export=NONE", body=f"#SBATCH --mpi-check\nsrun {hello}"))
    assert fault_in(batch(cluster, *UNEVEN, "--mpi-check", body=f"SLURM_MPI_CHECK=off srun {hello}"), 4)


def test_mpirun_inside_a_checked_job(cluster, mpi, hello):
    result = batch(cluster, "-N2", "--ntasks-per-node=2", "--mpi-check",
                   body=f"mpirun.{mpi} -n 4 {'--bind-to none' if mpi == 'openmpi' else ''} {hello}")
    ranks = ranks_in(result.stdout)
    assert [(rank["size"], rank["server"]) for rank in ranks] == [("4", "slurm")] * 4, shown(result)
    assert result.returncode == 0 and not messages(result)


def nested(cluster, outer, inner, env=None):
    """A script in a bridged step of one task starts a step of its own."""
    script = cluster.script("nested.sh", f"srun --overlap -N2 -n4 {inner}")
    return cluster.run("salloc", "--quiet", *UNEVEN, "srun", "-N1", "-n1", *outer, script, env=env)


@pytest.mark.parametrize("client, kind", [("libpmi", "none"), ("intel-2021", "pmix"), ("mpich-5.0", "pmi2"),
                                          ("openmpi", "pmix")])
def test_an_srun_inside_a_bridged_step(cluster, shop, client, kind):
    program = shop.program(client)
    result = nested(cluster, ["--mpi-check"], f"--mpi={kind} {program.path}",
                    {**program.env, **SOUND_BARRIER})
    assert_world(result)
    assert not was_bridged(result) and not messages(result)


def test_without_the_plugin_an_inner_step_does_not_join_the_outer(cluster, shop):
    cluster.set_plugstack(lines=[])
    result = nested(cluster, ["mpi-check", "run"], shop.program("libpmi").path)
    assert not result.stdout and set(messages(result)) == {"no-server"}, shown(result)


def test_a_job_submitted_from_a_bridged_step_gets_the_users_environment(cluster):
    script = cluster.script("submit.sh", "export LD_LIBRARY_PATH=/new:$LD_LIBRARY_PATH\n"
                            "sbatch --quiet --wait --output=inner.out --wrap=env")

    def inner_variables(*srun):
        cluster.run(*srun, script, env={"LD_LIBRARY_PATH": "/old", "I_MPI_PMI": "pmix"}).check_returncode()
        lines = (cluster.work / "inner.out").read_text().splitlines()
        return {line for line in lines if re.match("LD_|PMI|I_MPI|OMPI|MPI", line)}
    assert inner_variables(*CHECKED) == inner_variables("srun") >= {"LD_LIBRARY_PATH=/new:/old",
                                                                    "I_MPI_PMI=pmix"}


def test_external_launcher_and_container_steps_are_left_alone(cluster):
    script = cluster.script("bridged.sh", 'echo "[$MPI_CHECK_BRIDGED_STEP]"')
    assert cluster.run(*CHECKED, script).stdout != "[]\n"
    prolog = cluster.script("ticket.sh", 'echo "[$SLURM_MPI_CHECK_TICKET]"')
    result = cluster.run(*CHECKED, f"--prolog={prolog}", "--container=/no/bundle", "true")
    assert result.stdout == "[]\n"
    if slurm_release() >= (23, 11):
        result = cluster.run("salloc", "--quiet", *CHECKED, "--external-launcher", script)
        assert result.stdout == "[]\n"


@pytest.mark.parametrize("tracker", TRACKERS)
def test_binding_and_tracking(prefix, shop, hello, tracker):
    settings = {"TaskPlugin": "task/affinity", "ProctrackType": f"proctrack/{tracker}"}
    with Cluster(prefix, 2, cpus=len(os.sched_getaffinity(0)), settings=settings) as cluster:
        layout = ("-N2", "--ntasks-per-node=2", "--cpu-bind=map_cpu:1,0")
        show = cluster.script("mask.sh", 'echo "$SLURM_PROCID $(grep Cpus_allowed_list /proc/$$/status)"')
        plain, checked = (sorted(cluster.run(*srun, *layout, show).stdout.splitlines())
                          for srun in (["srun"], CHECKED))
        assert checked == plain and len({line.split()[-1] for line in plain}) == 2
        assert_world(cluster.run(*CHECKED, *layout, hello))
        # The first task starts the agent and ends. The other then still gets answers.
        late = cluster.script("late.sh", '[ "$SLURM_LOCALID" = 0 ] || sleep 0.3')
        source = (SOURCES / "pmi2_hello.c").read_text().replace("  return PMI2_Finalize", """
  if (atoi(local)) sleep(1);
  snprintf(key, sizeof key, "name%d", rank);
  REQUIRE(PMI2_Nameserv_publish(key, NULL, "port") == 0);
  return PMI2_Finalize""")
        assert_world(cluster.run(*CHECKED, *layout, f"--task-prolog={late}",
                                 shop.compile("outlives", source, "-lpmi2")))
