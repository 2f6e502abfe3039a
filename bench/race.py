"""Times whole commands against each other."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]
# A command may write this folder, which is removed before each run.
OUTPUT_FOLDER = "trace"


@dataclass(order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def find_peer(name: str, remedy: str) -> str | None:
    """Another tool, from PATH or from where ./dev bench installs it."""
    cache = os.environ.get("STACKWELL_CACHE", ".cache")
    found = shutil.which(name, path=f"{os.environ['PATH']}:{cache}/peers/bin")
    if not found:
        print(f"Leaving out {name}, which is not installed. {remedy}")
    return found


def cost_of(command: Command, folder: Path) -> Cost:
    shutil.rmtree(folder / OUTPUT_FOLDER, ignore_errors=True)
    with open(folder / "messages", "w+") as messages:
        start = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        if status:
            messages.seek(0)
            sys.exit(f"{command[0]} failed:\n{messages.read()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def race(title: str, commands: dict[str, Command], folder: Path, rounds: int = 5) -> None:
    """The commands take turns. Each one's fastest run is set against that of the first."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            costs[name].append(cost_of(command, folder))
    print(title)
    reference = min(next(iter(costs.values())))
    for name, runs in costs.items():
        best = min(runs)
        print(
            f"  {name:36}{best.seconds:7.3f} s{best.cpu_seconds:8.3f} s of CPU"
            f"{best.megabytes:6.0f} MB{reference.seconds / best.seconds:7.2f}x as fast"
        )
