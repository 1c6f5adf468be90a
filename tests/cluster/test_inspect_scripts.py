"""`mpi-check inspect` of a batch script, held against what the script really does."""

import shutil

import pytest
from expect import inspect, shown

from harness.mpis import conda_prefix
from harness.world import ranks_in


@pytest.fixture
def hello(shop):
    return shop.program("mpich-3.2").path


def outcomes(report):
    return [(launch["line"], launch.get("outcome", "not judged")) for launch in report["launches"]]


def real_outcomes(result):
    """The script prints "--" after each launch of two tasks."""
    sizes = [[rank["size"] for rank in ranks_in(part)] for part in result.stdout.split("--\n")[:-1]]
    return [{("2", "2"): "works", ("1", "1"): "runs-alone"}.get(tuple(size), "fails") for size in sizes]


def test_each_srun_is_judged_as_it_really_runs(cluster, hello):
    (cluster.work / "run").mkdir()
    shutil.copy(hello, cluster.work / "run/solver")
    (cluster.work / "run/settings.sh").write_text("export SLURM_MPI_TYPE=pmi2\n")
    (cluster.work / "run/two.conf").write_text("# ranks\n0 ./solver\n1 ./solver x\n")
    script = cluster.script("job.sh", """#SBATCH -N2 --ntasks-per-node=1

cd "$SLURM_SUBMIT_DIR/run" || exit
APP=./solver
launch() { srun "$@" $APP; echo --; }
launch
launch --mpi=pmi2
source settings.sh
(cd ..; time srun -c 1 \\
    run/solver "$(date)"); echo --
SLURM_MPI_TYPE=none srun --multi-prog two.conf; echo --""")
    report = inspect(cluster, script)
    assert outcomes(report) == [(6, "runs-alone"), (6, "works"), (10, "works"), (12, "runs-alone")]
    assert (report["verdict"], report["outcome"], report["status"]) == ("mismatch", "runs-alone", 1)
    assert real_outcomes(cluster.run("salloc", "-N2", "--ntasks-per-node=1", script)) == [
        outcome for _, outcome in outcomes(report)]


def test_each_mpirun_is_judged_as_it_really_runs(cluster, shop):
    def mpirun(name):
        return f"{conda_prefix(name)}/bin/mpirun" + (" --oversubscribe" if "openmpi" in name else "")

    pairs = [("mpich-3.2", "mpich-5.0"), ("mpich-4.3", "openmpi-5.0"), ("openmpi-4.1", "mpich-3.2"),
             ("openmpi-5.0", "openmpi-5.0"), ("openmpi-5.0", "mpich-4.3")]
    script = cluster.script("own.sh", "\n".join(
        f"{mpirun(launcher)} -n 2 {shop.program(name).path}; echo --" for launcher, name in pairs))
    report = inspect(cluster, script)
    judged = [outcome for _, outcome in outcomes(report)]
    assert judged == ["works", "runs-alone", "runs-alone", "works", "fails"]
    assert real_outcomes(cluster.run(script)) == judged
    finding = report["launches"][1]["findings"][0]
    assert finding["id"] == "wrong-launcher" and f"{conda_prefix('openmpi-5.0')}/bin" in finding["remedy"]


@pytest.mark.parametrize("launcher, program, outcome", [
    ("intel-2021", "mpich-3.2", "works"), ("mvapich-4.1", "intel-2021", "works"),
    ("openmpi-3.1", "intel-2021", "runs-alone"), ("openmpi-4.1", "openmpi-5.0", "may-fail"),
    ("openmpi-4.1", "openmpi-4.0", "works"), ("mpich-5.0", "libpmi2", "unknown")])
def test_a_launcher_on_the_command_line(cluster, shop, launcher, program, outcome):
    report = inspect(cluster, conda_prefix(launcher) / "bin/mpirun", "-n", 2, shop.program(program).path)
    assert outcomes(report) == [(1, outcome)]


def test_the_check_on_a_line_in_a_directive_and_by_default(cluster, hello):
    def treatments(body):
        report = inspect(cluster, cluster.script("modes.sh", body))
        return [launch["treatment"] for launch in report["launches"]], report["status"]

    assert treatments(f"#SBATCH --mpi-check\nsrun {hello}\nsrun --mpi=pmi2 {hello}") == (
        ["repaired", "none"], 0)
    assert treatments(f"srun --mpi-check=strict {hello}\nsrun --mpi-check=warn {hello}") == (
        ["refused", "none"], 1)
    cluster.set_plugstack("default=fix")
    assert treatments(f"srun {hello}\nsrun --mpi=none {hello}") == (["repaired", "none"], 1)
    bind = cluster.script("bind.sh", 'exec "$@"')
    farm = cluster.script("farm.sh", 'cd $SLURM_PROCID; exec "$@"')
    assert treatments(f"srun {bind} {hello}\nsrun {farm} {hello}\nsrun -i case%t {hello}") == (
        ["repaired", "none", "none"], 1)


def test_ways_to_name_a_script_or_a_line(cluster, hello):
    script = cluster.script("named.sh", "#SBATCH -n2\nsrun $1")
    for words, outcome in [(["bash", "-x", script], "runs-alone"), (["sbatch", "-n", 1, script], "works"),
                           (["env", "SLURM_MPI_TYPE=pmi2", "srun"], "works"),
                           (["--mpi=pmi2", script], "works")]:
        assert inspect(cluster, *words, hello)["outcome"] == outcome, words
    result = cluster.run("mpi-check", "inspect", "sbatch", cluster.script("serial.sh", "date"))
    assert result.returncode == 3 and "no srun, mpirun or mpiexec" in result.stderr


def test_a_type_that_slurm_lacks(cluster, hello):
    report = inspect(cluster, "srun", "--mpi=pmix_v9", hello)
    assert (report["status"], report["launches"][0]["findings"][0]["id"]) == (1, "mpi-plugin")
    assert cluster.run("srun", "--mpi=pmix_v9", "true").returncode != 0


def test_a_python_environment(cluster):
    cluster.run("python3", "-m", "venv", "--without-pip", "--system-site-packages", "job-env")
    script = cluster.script("venv.sh", "source job-env/bin/activate\nsrun python -c 'import mpi4py.MPI'")
    launch, = inspect(cluster, script)["launches"]
    assert (launch["runtime"]["name"], launch["doubts"]) == ("Open MPI", [])


def test_text_says_what_could_not_be_judged(cluster, hello):
    script = cluster.script("unknown.sh", f"""srun hostname
srun $(cat options) {hello}
srun ./unbuilt
srun --mpi=pmi2 ch-run image -- app
module load mpich
srun gmx_of_a_module
srun {hello}""")
    result = cluster.run("mpi-check", "inspect", script)
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert [line for line in lines if line.startswith(("outcome", "doubt", "launches"))] == [
        "outcome uses no MPI",
        "outcome not checked: the value of $(cat options) is known only when the script runs",
        f"outcome not checked: {cluster.work}/unbuilt does not exist",
        "outcome not checked: it starts a container; to look inside: "
        "mpi-check inspect --mpi=pmi2 ch-run image -- app",
        "outcome not checked: gmx_of_a_module is not on PATH",
        "doubt module load mpich (line 6) was not run, and may change the libraries",
        "outcome runs as separate copies of rank 0 [pmi-mismatch]",
        "doubt module load mpich (line 6) was not run, and may change the libraries",
        "launches 1 fine, 5 uncertain or not checked"], shown(result)
    assert result.returncode == 3 and "mpi-check: warning:" in result.stdout
    assert inspect(cluster, script, env={"LOADEDMODULES": "mpich/4.0"})["status"] == 1


def test_a_script_as_a_mail_brings_it(cluster, hello):
    script = cluster.work / "mailed.txt"
    script.write_bytes(b"#!/bin/bash\r\n\r\nsrun \\\r\n  --mpi=pmi2 \\\r\n  $1 '\x1b[2J'\r\n")
    report = inspect(cluster, script, hello)
    assert outcomes(report) == [(3, "works")] and report["status"] == 1
    assert "Windows line ends" in report["findings"][0]["message"]
    assert "DOS line breaks" in cluster.run("sbatch", script).stderr
    assert "\x1b" not in cluster.run("mpi-check", "inspect", script, hello).stdout


def test_nothing_of_a_script_is_run(cluster, hello):
    mark = cluster.work / "ran-in-script"
    launcher = cluster.script("mpirun", f"touch {mark}")
    script = cluster.script("marking.sh", f". {launcher}\nsrun {hello} $({launcher})\n{launcher} {hello}")
    report = inspect(cluster, script)
    assert "is not a launcher of" in report["launches"][-1]["not_judged"] and not mark.exists()


@pytest.mark.parametrize("filler, cause", [("a\n" * 20001, "20000 commands"), ("#" * 2**20, "1 MiB")],
                         ids=["commands", "bytes"])
def test_a_script_past_the_limits(cluster, filler, cause):
    result = cluster.run("mpi-check", "inspect", cluster.script("long.sh", "srun a\n" + filler))
    assert result.returncode == 3 and cause in result.stderr, shown(result)
