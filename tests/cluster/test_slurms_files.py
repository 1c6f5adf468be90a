"""Seeded spellings of slurm.conf and plugstack.conf, read by Slurm and by `mpi-check node`."""

import json
import random
import re
import subprocess

from expect import shown

from harness.slurm import libslurmfull


def findings(prefix, conf):
    report = subprocess.run([prefix / "bin/mpi-check", "node", "--json"], env={"SLURM_CONF": conf},
                            stdout=subprocess.PIPE, text=True).stdout
    return json.loads(report)["findings"]


def spell_setting(draw, value):
    value = value.replace("\\", "\\\\").replace("#", "\\#")
    if " " in value or draw.random() < 0.3:
        value = f'"{value}"'
    line = draw.choice(["TaskProlog", "taskprolog", "TASKPROLOG"]) + draw.choice(["=", " = ", "=\t"]) + value
    at = draw.randrange(1, len(line))
    if draw.random() < 0.4 and "\\" not in line[at - 1:at + 1]:
        line = line[:at] + draw.choice(["\\\n", "\\ \r\n", "\\ # why\n"]) + line[at:]
    return draw.choice(["", "  "]) + line + draw.choice(["", " ", " # TaskProlog=/no/comment"])


def write_slurm_conf(draw, folder):
    lines = ["ClusterName=Site", "SlurmctldHost=localhost", "NodeName=n1 CPUs=1 \\\n  Feature=a"]
    for number in range(draw.randint(0, 3)):
        name = draw.choice(["a", "site scripts/a.sh", "a#b", "a=b", "a\\b"])
        setting = spell_setting(draw, f"/no/{number}/{name}")
        if draw.random() < 0.3:
            (folder / f"site{number}.conf").write_text(setting + "\n")
            place = draw.choice(["", f"{folder}/"]) + draw.choice(["site", "%c"])
            setting = f"{draw.choice(['Include', 'include', 'INCLUDE '])} {place}{number}.conf"
        lines += [setting, *draw.choice([[], [""], ["#TaskProlog=/no/comment \\"]])]
    text = "".join(line + draw.choice(["\n", "\r\n"]) for line in lines)
    (folder / "slurm.conf").write_bytes(text.encode())


def test_slurm_conf(prefix, shop, tmp_path):
    library = libslurmfull()
    slurms_parser = shop.compile("slurm_setting", "slurm_setting.c", library, f"-Wl,-rpath,{library.parent}")
    conf = tmp_path / "slurm.conf"
    for seed in range(80):
        write_slurm_conf(random.Random(seed), tmp_path)
        path = subprocess.check_output([slurms_parser, conf], env={"SLURM_CONF": conf}, text=True)
        ours = [one["message"] for one in findings(prefix, conf) if one["id"] == "prolog-script"]
        assert ours == [f"the TaskProlog {path} does not exist"] * bool(path), conf.read_bytes()


def spell_plugstack(draw, plugin, folder):
    def end():
        return draw.choice(["\n", "\n", "\r\n", " # why\r\n", ""])
    line = (draw.choice(["", " \t"]) + draw.choice(["optional", "optional", "required", "Optional"])
            + draw.choice([" ", " ", "\t", " \\\n"]) + str(plugin)
            + draw.choice(["", " default=warn"]) + end())
    if draw.random() < 0.5:
        return line
    (folder / "ours.conf").write_bytes(line.encode())
    place = draw.choice([f"{folder}/ours.conf", f"{folder.name}/*.conf", "plugs*/ours.conf"])
    return f"# Plugins\n\n{draw.choice(['include', 'include', 'Include'])} {place}{end()}"


def test_plugstack_conf(cluster, prefix):
    folder = cluster.dir / "etc/plugstack.d"
    folder.mkdir()
    outcomes = set()
    for seed in range(50):
        text = spell_plugstack(random.Random(seed), cluster.plugin, folder)
        (cluster.dir / "etc/plugstack.conf").write_bytes(text.encode())
        srun = cluster.run("srun", "--help")
        is_loaded = bool(re.search(r"--mpi-check\b", srun.stdout))
        ours = {one["id"] for one in findings(prefix, cluster.env["SLURM_CONF"])}
        assert ours == (set() if is_loaded else {"plugstack-line"}), f"{text!r}\n{shown(srun)[-300:]}"
        outcomes.add(is_loaded)
    assert outcomes == {True, False}
