"""Runs on the cluster's head, so that no time to enter it is counted.

Reads {"rounds": N, "commands": {name: {"argv": [...], "env": {...}}}} from its argument, runs the
commands in turn for N rounds, and prints each run's times in milliseconds.
"""

import json
import os
import signal
import subprocess
import sys
import time

PATIENCE = 15


def run_once(argv: list[str], env: dict[str, str]) -> dict[str, float]:
    """No times if the command fails or hangs."""
    start = time.monotonic()
    process = subprocess.Popen(argv, env={**os.environ, **env}, stdout=subprocess.PIPE, text=True)
    signal.signal(signal.SIGALRM, lambda *_: process.terminate())
    signal.alarm(PATIENCE)
    output = process.communicate()[0]
    signal.alarm(0)
    times = {"wall": time.monotonic() - start}
    if process.returncode != 0:
        return {}
    stamps = [line.split() for line in output.splitlines() if line[:1].isdigit()]
    if stamps:
        began, finished = (max(float(stamp[side]) for stamp in stamps) for side in (0, 1))
        times.update(inside=finished - began, launch=finished - start)
    return {name: 1000 * seconds for name, seconds in times.items()}


def main() -> None:
    job = json.loads(sys.argv[1])
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in job["commands"]}
    for _ in range(job["rounds"]):
        for name, command in job["commands"].items():
            runs[name].append(run_once(command["argv"], command["env"]))
    print(json.dumps(runs))


if __name__ == "__main__":
    main()
