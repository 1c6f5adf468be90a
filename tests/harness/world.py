"""Judges the output of the hello programs."""

from subprocess import CompletedProcess
from typing import Optional


def ranks_in(output: str) -> list[dict[str, str]]:
    lines = (line.split() for line in output.replace("\r", "").splitlines()
             if line.startswith("rank="))
    ranks = [dict(word.split("=") for word in words) for words in lines]
    return sorted(ranks, key=lambda rank: (int(rank["task"]), int(rank["rank"])))


def fault_in(result: "CompletedProcess[str]", tasks: int, runs: int = 1) -> Optional[str]:
    """None if the tasks formed one world, summed their ranks, and knew who shares their node."""
    ranks = ranks_in(result.stdout)
    if result.returncode != 0:
        return "fails"
    if len(ranks) == tasks * runs and tasks > 1 and all(rank["size"] == "1" for rank in ranks):
        return "runs-alone"
    if [int(rank["rank"]) for rank in ranks] != sorted(list(range(tasks)) * runs):
        return "wrong ranks"
    for rank in ranks:
        if (int(rank["size"]), int(rank["sum"])) != (tasks, sum(range(tasks))):
            return "wrong world"
        same_host = {other["rank"] for other in ranks if other["host"] == rank["host"]}
        if set(rank["node"].split(",")) != same_host:
            return "wrong locality"
    return None
