"""Real Apptainer and Charliecloud, with an image that has nothing of Slurm's or of ours."""

import shlex

import pytest
from expect import UNEVEN, assert_broken, assert_world, segments, shown

from harness import containers
from harness.containers import inside

CHECKED = ("srun", "--quiet", "--mpi-check")  # A launch that follows another may say that it is queued.
EVEN = ("-N2", "--ntasks-per-node=2")
CLIENTS = ("mpich-3.2", "mpich-5.0", "openmpi-4.0", "openmpi-5.0", "intel-2021", "libpmi2")


@pytest.fixture(scope="module")
def image(shop):
    return containers.make_image(shop.folder / "images/small")


@pytest.fixture
def apptainer(shop, image):
    def command(*options, image=image):
        return [containers.apptainer(), "exec", "--bind", ",".join(containers.binds(shop)), *options, image]
    return command


@pytest.fixture
def charliecloud(shop, image):
    def command(*options):
        binds = [f"--bind={bind}" for bind in containers.binds(shop)]
        return ["env", "USER=jobuser", "ch-run", *binds, *options, image, "--"]
    return command


def for_apptainer(program):
    return {f"APPTAINERENV_{name}": value for name, value in program.env.items()}


def assert_silent_world(result):
    assert_world(result)
    assert not result.stderr and len(result.stdout.splitlines()) == 4, shown(result)


def variables(result):
    assert result.returncode == 0 and not result.stderr, shown(result)
    return dict(line.split("=", 1) for line in result.stdout.splitlines() if "=" in line)


@pytest.mark.parametrize("client, options", [
    ("intel-2021", []), ("mpich-5.0", []), ("openmpi-5.0", []),
    ("mpich-3.2", ["--cleanenv"]), ("openmpi-4.0", ["--cleanenv"]), ("libpmi2", ["-e"]),
    *((client, ["--containall"]) for client in CLIENTS), ("mpich-3.2", ["-eC"]),
], ids=str)
def test_apptainer(cluster, shop, apptainer, client, options):
    program = shop.program(client)
    assert_silent_world(cluster.run(*CHECKED, *UNEVEN, *apptainer(*options), inside(program),
                                    env=for_apptainer(program)))


def test_without_the_check_a_clean_environment_loses_the_world(cluster, shop, apptainer):
    command = [*UNEVEN, "--mpi=pmi2", *apptainer("--cleanenv"), inside(shop.program("mpich-3.2"))]
    assert_broken(cluster.run("srun", *command), "size=1")
    assert_silent_world(cluster.run(*CHECKED, *command))


def test_apptainer_in_a_script(cluster, shop, apptainer):
    program = shop.program("intel-2021")
    script = cluster.script("boxed.sh", f'exec {shlex.join(map(str, apptainer("-C")))} "$@"')
    assert_silent_world(cluster.run(*CHECKED, *UNEVEN, script, inside(program), env=for_apptainer(program)))


def test_apptainer_without_the_plugin(cluster, shop, apptainer):
    cluster.set_plugstack(lines=[])
    assert_silent_world(cluster.run("srun", *UNEVEN, "mpi-check", "run", *apptainer("--cleanenv"),
                                    inside(shop.program("libpmi2"))))


def test_the_users_own_settings_for_apptainer_hold(cluster, shop, apptainer):
    library = shop.library("libown.so", "int own;")
    env = {"APPTAINER_CONTAINLIBS": library, "APPTAINERENV_OMPI_MCA_pmix": "own",
           "APPTAINER_BIND": f"{shop.folder}:/home/one",
           "APPTAINER_MOUNT": f"type=bind,source={shop.folder},destination=/home/two"}
    files = "/home/one/libown.so /home/two/libown.so /.singularity.d/libs/libown.so"
    result = cluster.run(*CHECKED, "-N1", "-n2", *apptainer("-C"), "sh", "-c",
                         f"ls {files} /.singularity.d/libs/libpmi2.so.0 && env", env=env)
    assert variables(result)["OMPI_MCA_pmix"] == "own"


@pytest.mark.parametrize("tasks, words", [("-n1", []), ("-n2", ["mpirun"])])
def test_a_clean_environment_stays_clean_for_one_task_or_mpirun(cluster, apptainer, tasks, words):
    result = cluster.run(*CHECKED, "-N1", tasks, *apptainer("-e"), "sh", "-c", "env", *words)
    assert not [name for name in variables(result) if name.startswith(("SLURM", "PMI", "OMPI", "I_MPI"))]


def test_only_a_mention_of_an_engine_adds_its_variables(cluster):
    def added(comment, *command):
        script = cluster.script("mention.sh", f"# {comment}\n{' '.join(command)} env")
        found = variables(cluster.run(*CHECKED, "-N1", "-n2", script))
        return [name for name in found if name.startswith(("APPTAINER", "SINGULARITY", "UCX"))]
    assert "SINGULARITYENV_PMI_PORT" in added("singularity")
    assert not added("singularity_study.dat")
    assert not added("singularity", "srun", "--mpi-check=off", "--overlap", "-n1", "--quiet")


@pytest.mark.parametrize("client, options", [
    *((client, []) for client in CLIENTS),
    ("openmpi-5.0", ["--uid=0", "-g", "7"]),
    ("openmpi-4.0", ["--join", "--unset-env=*"]), ("libpmi2", ["--join", "--unset-env=*"]),
], ids=str)
def test_charliecloud(cluster, shop, charliecloud, client, options):
    program = shop.program(client)
    own = [f"--set-env={name}={value}" for name, value in program.env.items()]
    before = segments(cluster)
    assert_silent_world(cluster.run(*CHECKED, *EVEN, *charliecloud(*options, *own), inside(program)))
    assert segments(cluster) == before


@pytest.mark.parametrize("client", ["libpmi", "libpmi2"])
def test_the_shim_loads_under_glibc_2_17(cluster, shop, apptainer, private, client):
    image = containers.make_image(shop.folder / f"images/old-{client}")
    program = containers.add_old_program(image, shop, private / f"shim/{client}.so.0")
    assert_silent_world(cluster.run(*CHECKED, *UNEVEN, *apptainer(image=image), inside(program)))
