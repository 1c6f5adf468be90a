"""The options, the variable, the site's arguments, and running without the plugin."""

import pytest
from expect import UNEVEN, assert_world, messages, shown, was_bridged

from harness.world import fault_in


@pytest.fixture
def hello(shop):
    """It speaks PMI-1, so under the default --mpi=none it runs alone."""
    return shop.program("mpich-3.2").path


def test_warn_only_reports(cluster, hello):
    result = cluster.run("srun", *UNEVEN, "--mpi-check=warn", hello)
    assert fault_in(result, 4) == "runs-alone"
    assert messages(result) == ["pmi-mismatch"] and "warning" in result.stderr


def test_the_message_says_what_was_found_and_done(cluster, hello):
    result = cluster.run("srun", "-N4", "-n9", "--mpi=pmix", "--mpi-check", hello)
    assert result.stderr == (f"mpi-check: {hello} (MPICH 3.2.1) needs the PMI-1 protocol to connect its "
                             "processes, but Slurm does not provide it with --mpi=pmix. To fix this, "
                             "mpi-check connects the processes itself (bridging). [pmi-mismatch]\n")


@pytest.mark.parametrize("site, variable, option, bridged", [
    ("", None, None, False),
    ("default=fix", None, None, True),
    ("DEFAULT=Fix\r", None, None, True),
    ("default=fix", "off", None, False),
    ("default=fix", "", None, True),
    ("default=off", " FIX ", None, True),
    ("default=fix", "fix", "--mpi-check=off", False),
    ("", "off", "--mpi-check=Fix", True),
])
def test_option_beats_variable_beats_site(cluster, hello, site, variable, option, bridged):
    cluster.set_plugstack(site)
    env = {} if variable is None else {"SLURM_MPI_CHECK": variable}
    result = cluster.run("srun", *UNEVEN, *filter(None, [option]), hello, env=env)
    assert fault_in(result, 4) == (None if bridged else "runs-alone"), shown(result)


@pytest.mark.parametrize("command", ["srun", "salloc", "sbatch"])
def test_unknown_mode_is_named(cluster, command):
    for options, env in ((["--mpi-check=fixx"], {}), ([], {"SLURM_MPI_CHECK": "fixx"})):
        result = cluster.run(command, *options, cluster.script("never.sh", "echo ran"), env=env)
        assert result.returncode != 0 and 'unknown mode "fixx"' in result.stderr, shown(result)
        assert not result.stdout


@pytest.mark.parametrize("need", ["optional", "required"])
@pytest.mark.parametrize("argument, name", [("colour=red", "colour=red"), ("default=fixx", "fixx")])
def test_unknown_plugin_argument_is_named_and_drains_nothing(cluster, need, argument, name):
    cluster.set_plugstack(lines=[f"{need} {cluster.plugin} {argument}"])
    result = cluster.run("sbatch", "--wait", "--output=/dev/null", "--wrap=true")
    assert result.returncode == 0 and f'"{name}"' in result.stderr, shown(result)


@pytest.mark.parametrize("export", ["SLURM_MPI_CHECK=nonsense", "SLURM_MPI_CHECK_TICKET=zz%n",
                                    "LD_PRELOAD=" + "x" * 125_000], ids=["mode", "ticket", "long"])
def test_a_jobs_environment_cannot_drain_a_node(cluster, export):
    cluster.set_plugstack(lines=[f"required {cluster.plugin} default=fix"])
    result = cluster.run("sbatch", "--wait", "--output=/dev/null", f"--export=ALL,{export}",
                         "--wrap=true")
    assert result.returncode == 0, shown(result)
    assert cluster.run("srun", f"--export=ALL,{export}", "true").returncode == 0


@pytest.mark.parametrize("name", ["TIMEOUT", "FANOUT", "TRACE"])
def test_a_bad_setting_is_named_and_costs_no_job(cluster, hello, name):
    result = cluster.run("srun", *UNEVEN, "--mpi-check", hello, env={f"SLURM_MPI_CHECK_{name}": "1m"})
    assert_world(result)
    assert messages(result) == ["pmi-mismatch", "bad-setting"] and f'{name} is "1m"' in result.stderr


@pytest.mark.parametrize("command, kind, expected", [
    ("mpich-3.2", "none", ["mismatch under --mpi=none", "hub: the step uses the bridge",
                           "n2: rank 3 starts on the bridge", "rank 3 asks: barrier_in", " bytes)",
                           "rank 3 gets: barrier_out rc=0"]),
    ("mpich-3.2", "pmi2", ["is match under --mpi=pmi2", "n2: rank 3 starts on Slurm's server"]),
    ("libpmix", "none", ["rank 3 asks: PMIx init", "PMIx fence of all", "PMIx fence over"]),
    ("true", "none", ["true shows no sign of MPI"])])
def test_trace(cluster, shop, command, kind, expected):
    program = command if command == "true" else shop.program(command).path
    srun = ("srun", *UNEVEN, f"--mpi={kind}", "--mpi-check", program)
    result = cluster.run(*srun, env={"SLURM_MPI_CHECK_TRACE": " Yes"})
    assert result.returncode == 0 and all(text in result.stderr for text in expected), shown(result)
    assert "description#" not in result.stderr  # what MPICH 3.2 puts
    assert "trace" not in cluster.run(*srun).stderr


def test_warn_reports_each_program_of_a_step_once(cluster, hello):
    (cluster.work / "warn.conf").write_text(f"0 true\n1-2 {hello}\n3 {hello} again\n")
    result = cluster.run("srun", *UNEVEN, "--mpi-check=warn", "--multi-prog", "warn.conf")
    assert result.returncode == 0 and messages(result) == ["pmi-mismatch"], shown(result)


def test_help(cluster):
    text = cluster.run("srun", "--help").stdout
    assert "--mpi-check=MODE" in text.replace("[", "") and "--mpi-preload" in text


@pytest.mark.parametrize("options, env", [(["--mpi=none"], {}), (["--mpi", "none"], {}),
                                          ([], {"SLURM_MPI_TYPE": "none"})])
def test_site_default_leaves_a_task_farm_alone(cluster, hello, options, env):
    cluster.set_plugstack("default=fix")
    result = cluster.run("srun", *UNEVEN, *options, hello, env=env)
    assert fault_in(result, 4) == "runs-alone" and messages(result) == ["pmi-mismatch"]


def test_site_default_looks_through_what_is_plain(cluster, hello):
    cluster.set_plugstack("default=fix")
    assert_world(cluster.run("srun", *UNEVEN, "env", "A=b", "nice", "-n", "1", hello, "--mpi=none"))


@pytest.mark.parametrize("client, kind", [("mpich-3.2", "none"), ("openmpi", "pmi2"),
                                          ("libpmi2", "pmix"), ("mpich-3.2", "pmi2")])
def test_run_needs_no_plugin(cluster, shop, client, kind):
    cluster.set_plugstack(lines=[])
    result = cluster.run("srun", *UNEVEN, f"--mpi={kind}", "mpi-check", "run",
                         shop.program(client).path)
    assert_world(result)
    assert was_bridged(result) == ((client, kind) != ("mpich-3.2", "pmi2"))


def test_run_modes(cluster, hello):
    cluster.set_plugstack(lines=[])
    run = ("srun", *UNEVEN, "mpi-check", "run")
    strict = cluster.run(*run, "--mode=strict", hello)
    assert strict.returncode == 1 and messages(strict) == ["pmi-mismatch"]
    assert fault_in(cluster.run(*run, "--mode=off", hello), 4) == "runs-alone"
    assert 'unknown mode "x"' in cluster.run("mpi-check", "run", "--mode=x", hello).stderr
    assert_world(cluster.run("mpi-check", "run", hello), 1)
    words = cluster.run("mpi-check", "run", "--", "echo", "--mode=x", "--", "node").stdout
    assert words == "--mode=x -- node\n"


@pytest.mark.parametrize("plugin", [[], ["--mpi-check"]])
def test_run_twice_in_a_script(cluster, shop, hello, plugin):
    script = cluster.script("twice.sh", f"set -e; mpi-check run {hello}; "
                                        f"mpi-check run {shop.program('openmpi').path}")
    assert_world(cluster.run("srun", *UNEVEN, *plugin, script), runs=2)


def test_cray_shasta_bridges_only_a_proven_mismatch(cluster, hello):
    # Slurm's cray_shasta plugin needs Cray's hardware, so only its name is served here.
    run = ("srun", *UNEVEN, "env", "SLURM_MPI_TYPE=cray_shasta", "mpi-check", "run")
    assert_world(cluster.run(*run, hello))
    assert fault_in(cluster.run(*run, cluster.script("cray.sh", f"{hello}")), 4) == "runs-alone"
