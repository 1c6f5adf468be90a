"""`mpi-check node`, the ready prolog scripts, the NHC check and the syslog line."""

import json
import re
import shutil
import subprocess

import pytest
from expect import UNEVEN, assert_world, messages, shown, system_library

from harness.cluster import Cluster, wait_until


def node_report(cluster, env=None):
    result = cluster.run("mpi-check", "node", "--json", node="n1", user=0, env=env)
    report = json.loads(result.stdout)
    assert result.returncode == {"fit": 0, "unfit": 1, "undetermined": 3}[report["verdict"]]
    return report["verdict"], [finding["id"] for finding in report["findings"]], result.stdout


def test_a_fit_node_and_no_call_to_the_controller(cluster):
    assert node_report(cluster)[:2] == ("fit", [])
    result = cluster.run("strace", "-f", "-qq", "-e", "trace=connect", "mpi-check", "node", node="n1")
    assert result.stdout == "node: fit\n" and "AF_INET" not in result.stderr, shown(result)


@pytest.mark.parametrize("lines, expected", [
    ([], ("fit", ["plugin-not-enabled"])),
    (["  # note", "", "optional\t{plugin} default=warn  log=syslog # why\r"], ("fit", [])),
    (["optional {plugin} defualt=fix"], ("unfit", ["plugstack-line"])),
    (["optinal {plugin}"], ("unfit", ["plugstack-line"])),
    (["optional {plugin}", "optional {plugin}"], ("unfit", ["plugstack-line"])),
    (["optional /no/spank_mpi_check.so"], ("unfit", ["plugin-unloadable"])),
])
def test_plugstack_line(cluster, lines, expected):
    cluster.set_plugstack(lines=[line.format(plugin=cluster.plugin) for line in lines])
    assert node_report(cluster)[:2] == expected


def test_a_plugin_for_another_release(cluster, shop):
    stale = shop.library("stale/spank_mpi_check.so",
                         'const char plugin_name[] = "mpi-check", plugin_type[] = '
                         '"spank"; const unsigned plugin_version = 20 << 16 | 11 << 8;')
    cluster.set_plugstack(lines=[f"optional {stale}"])
    assert "unrecognized option" in cluster.run("srun", "--mpi-check", "true").stderr
    verdict, ids, text = node_report(cluster)
    assert (verdict, ids) == ("unfit", ["plugin-release"]) and "Slurm 20.11" in text


def test_a_copied_plugin(cluster, shop):
    cluster.set_plugstack(lines=[f"optional {shutil.copy(cluster.plugin, shop.folder)}"])
    assert messages(cluster.run("srun", "--mpi-check", "true")) == ["unchecked"]
    assert node_report(cluster)[1] == ["plugin-unloadable"]


def test_a_listed_mpi_plugin_that_cannot_load(cluster):
    with cluster.mounted(["n1"], "--bind", "/dev/null", system_library("libpmix.so.2")):
        assert "pmix" in "".join(cluster.run("srun", "--mpi=list", node="n1").stdout)
        assert cluster.run("srun", "--mpi=pmix", "true", node="n1").returncode != 0
        verdict, ids, text = node_report(cluster)
    assert verdict == "unfit" and "mpi-plugin" in ids and "libpmix" in text


@pytest.mark.parametrize("mount, expected", [
    (["-t", "tmpfs", "-o", "mode=755", "tmpfs", "/dev/shm"], ("unfit", ["shm-unusable"])),
    (["-t", "tmpfs", "-o", "size=64k", "tmpfs", "/dev/shm"], ("fit", ["shm-space"])),
])
def test_node_faults(cluster, mount, expected):
    with cluster.mounted(["n1"], *mount):
        assert node_report(cluster)[:2] == expected


def test_slurms_libpmi_is_needed_only_without_the_plugin(cluster):
    with cluster.mounted(["n1"], "--bind", "/dev/null", system_library("libpmi.so.0")):
        assert node_report(cluster)[:2] == ("fit", [])
        cluster.set_plugstack(lines=[])
        assert node_report(cluster)[:2] == ("fit", ["plugin-not-enabled", "no-libpmi"])


def test_the_libpmi_of_another_slurm_does_not_count(cluster, shop):
    plugin = shop.library("other-slurm/slurm/auth_munge.so", "const unsigned plugin_version = 0x140b00;")
    libpmi = shutil.copy(system_library("libpmi.so.0"), plugin.parent.parent)
    env = {"LD_LIBRARY_PATH": plugin.parent.parent}
    cluster.set_plugstack(lines=[])
    with cluster.mounted(["n1"], "--bind", "/dev/null", system_library("libpmi.so.0")):
        assert node_report(cluster, env)[1] == ["plugin-not-enabled"]
        subprocess.run(["patchelf", "--set-rpath", plugin.parent, libpmi], check=True)
        assert node_report(cluster, env)[1] == ["plugin-not-enabled", "no-libpmi"]


def test_topology(cluster):
    (cluster.work / "bad.xml").write_text("<topology>")
    assert node_report(cluster, {"HWLOC_XMLFILE": "bad.xml"})[1] == ["topology"]
    assert node_report(cluster, {"HWLOC_SYNTHETIC": "core:2 pu:2"})[1] == []


def test_prolog_scripts_and_slurm_conf(cluster):
    plain = cluster.work / "not-executable"
    plain.touch()
    conf = cluster.work / "other.conf"
    conf.write_text(f"PlugStackConfig={cluster.dir}/etc/plugstack.conf\nProlog=/bin/true\n"
                    f"TaskProlog={plain}\nEpilog=/no/epilog\n")
    verdict, ids, text = node_report(cluster, {"SLURM_CONF": conf})
    assert ids == ["prolog-script"] * 2 and "is not executable" in text and "does not exist" in text
    assert node_report(cluster, {"SLURM_CONF": "/no/slurm.conf"})[:2] == ("undetermined", ["no-slurm-conf"])


def test_nhc_check(cluster, prefix):
    # NHC is not packaged for Debian; this is its contract: source the file, call the check.
    nhc = ("bash", "-c",
           f'die() {{ echo "die $*"; }}; . {prefix}/share/mpi-check/mpi_check.nhc; check_mpi_launch')
    fit = cluster.run(*nhc, node="n1", user=0)
    assert (fit.returncode, fit.stdout) == (0, "")
    with cluster.mounted(["n1"], "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/dev/shm"):
        unfit = cluster.run(*nhc, node="n1", user=0)
    assert (unfit.returncode, unfit.stdout) == (
        1, "die 1 check_mpi_launch: users cannot write to /dev/shm. [shm-unusable]\n")


def with_script(prefix, setting, name):
    return Cluster(prefix, 2, settings={setting: prefix / "share/mpi-check" / name})


def test_prolog_drains_only_for_a_fault_of_the_node(prefix, shop):
    with with_script(prefix, "Prolog", "prolog.sh") as cluster:
        # A user can fill /dev/shm.
        with cluster.mounted(["n1"], "-t", "tmpfs", "-o", "size=4k", "tmpfs", "/dev/shm"):
            for command in (["no-such-program"], ["--mpi-check=strict", shop.program("mpich-3.2").path]):
                result = cluster.run("srun", *UNEVEN, *command, env={"SLURM_MPI_CHECK_PROGRAM": "/"})
                assert result.returncode in (1, 2), shown(result)
        wait_until(lambda: cluster.node_states() == {"idle"}, "idle nodes")
        with cluster.mounted(["n2"], "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/dev/shm"):
            cluster.run("sbatch", "-wn2", "--no-requeue", "--output=/dev/null", "--wrap=true")
            wait_until(lambda: "drain" in cluster.node_states(), "the drain")


@pytest.mark.parametrize("settings, plugstack, hides_libpmix, drains", [
    ("", "optional {plugin}", True, False),  # as on a stock Debian 12
    ("MpiDefault=pmix", "optional {plugin}", True, True),
    ("", "optional {plugin} defualt=fix", False, False),
    ("", "optional /no/spank_mpi_check.so", False, False),
    ("", "required /no/spank_mpi_check.so", False, True),
    ("TaskEpilog=/no/epilog", "optional {plugin}", False, False),
    ("TaskProlog=/no/prolog", "optional {plugin}", False, True),
])
def test_only_a_fault_that_breaks_launches_drains(cluster, settings, plugstack, hides_libpmix, drains):
    cluster.set_plugstack(lines=[plugstack.format(plugin=cluster.plugin)])
    conf = cluster.work / "faulty.conf"
    conf.write_text(f"PlugStackConfig={cluster.dir}/etc/plugstack.conf\n{settings}\n")
    with cluster.mounted(["n1"] * hides_libpmix, "--bind", "/dev/null", system_library("libpmix.so.2")):
        assert node_report(cluster, {"SLURM_CONF": conf})[0] == "unfit"
        result = cluster.run("mpi-check", "prolog", node="n1", user=0,
                             env={"SLURM_CONF": conf, "SLURM_SCRIPT_CONTEXT": "prolog_slurmd"})
    assert result.returncode == drains and messages(result), shown(result)


def test_a_library_that_only_slurmds_variables_lead_to_drains_nothing(cluster, shop):
    library = shop.library("vendor/libvendor.so", "int vendor;")
    plugin = shop.library("plugins/mpi_vendor.so", "extern int vendor; int* use = &vendor;", library)
    conf = cluster.work / "vendor.conf"
    conf.write_text(f"PluginDir={plugin.parent}\nMpiDefault=vendor\n")
    env = {"SLURM_CONF": conf, "SLURM_SCRIPT_CONTEXT": "prolog_slurmd"}
    parent = ("sh", "-c", "env -u LD_LIBRARY_PATH mpi-check prolog; exit $?")
    assert cluster.run(*parent, env=env, node="n1", user=0).returncode == 1
    found = cluster.run(*parent, env={**env, "LD_LIBRARY_PATH": library.parent}, node="n1", user=0)
    assert found.returncode == 0, shown(found)


def test_task_prolog(prefix, shop):
    hello = shop.program("mpich-3.2").path
    with with_script(prefix, "TaskProlog", "task-prolog.sh") as cluster:
        cluster.set_plugstack("prolog_safe=always")
        result = cluster.run("srun", *UNEVEN, "nice", hello)
        assert result.returncode == 0 and result.stdout.count("[pmi-mismatch]") == 1, shown(result)
        matching = cluster.run("srun", *UNEVEN, "--mpi=pmi2", hello)
        assert_world(matching)
        assert "mpi-check" not in matching.stdout + matching.stderr
        assert "mpi-check" not in cluster.run("srun", *UNEVEN, "--mpi-check=off", hello).stdout
        cluster.set_plugstack(f"default=fix exempt={hello} prolog_safe=always")
        assert "mpi-check" not in cluster.run("srun", *UNEVEN, hello).stdout
        checked = cluster.run("srun", *UNEVEN, "--mpi-check", hello)
        assert_world(checked)
        assert (checked.stdout + checked.stderr).count("[pmi-mismatch]") == 1, shown(checked)

        forged = shutil.copy(hello, cluster.work / "a\nexport FORGED=1\nunset PATH")
        output = cluster.run("mpi-check", "prolog", env={"SLURM_SCRIPT_CONTEXT": "prolog_task",
                                                         "SLURM_MPI_CHECK_PROGRAM": forged})
        assert output.returncode == 0 and not output.stderr and "FORGED" in output.stdout
        assert all(line.startswith("print ") for line in output.stdout.splitlines())


def test_srun_prolog(prefix, shop):
    hello = shop.program("mpich-3.2").path
    with with_script(prefix, "SrunProlog", "srun-prolog.sh") as cluster:
        assert messages(cluster.run("srun", *UNEVEN, "--mpi-check", hello)) == ["pmi-mismatch"]
        cluster.set_plugstack(lines=[])
        # Slurm starts the tasks before it cancels them, so this one waits for a file that never comes.
        result = cluster.run("srun", *UNEVEN, "--mpi=pmix", hello, "go", 0, "--help")
        assert re.search(r"mpi-check: error: .*\[pmi-mismatch\]\n", result.stderr), shown(result)
        assert result.returncode != 0 and "Aborting step" in result.stderr, shown(result)
        for options, expected in ((["--mpi=pmi2"], []), ([], ["pmi-mismatch"]),
                                  (["--mpi=pmix", "--prolog=none"], [])):
            result = cluster.run("srun", *UNEVEN, *options, hello)
            assert (result.returncode, messages(result)) == (0, expected), shown(result)
        result = cluster.run("srun", *UNEVEN, "--mpi=pmix", "ldd", hello)
        assert (result.returncode, result.stderr) == (0, ""), shown(result)
