"""How often `diff --fail-above 8` is right with three runs a side: gate [TRIALS] [--idle]

The program has 60 functions of equal cost, and its slow form does 12% more of each. A trial records
the two forms and the first once more, in turns. Unless --idle, a busy loop runs on each core.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness.tools import PYTHON, STACKWELL, output_of

PROGRAM = """
import sys
for k in range(60):
    exec(f"def f{k}(n):\\n s = 0\\n for i in range(n): s += i")
for _ in range(25):
    for k in range(60):
        globals()[f"f{k}"](int(sys.argv[1]))
"""
SIZES = {"before": 12500, "same": 12500, "slower": 14000}
RUNS = range(3)
REGRESSION = 3


def fails_gate(after: str, folder: Path) -> bool:
    sides = [[f"{side}{run}.data" for run in RUNS] for side in ("before", after)]
    command = [STACKWELL, "diff", *sides[0], "--vs", *sides[1], "--fail-above", "8"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode not in (0, REGRESSION):
        sys.exit(result.stderr)
    return result.returncode == REGRESSION


def trial(folder: Path) -> tuple[bool, bool]:
    (folder / "flat.py").write_text(PROGRAM)
    for run in RUNS:
        for name, size in SIZES.items():
            record = [STACKWELL, "record", "-o", f"{name}{run}.data"]
            output_of([*record, "--", PYTHON, "flat.py", str(size)], folder)
    return fails_gate("slower", folder), fails_gate("same", folder)


def main(arguments: list[str]) -> None:
    count = int(next((word for word in arguments if word != "--idle"), 40))
    with tempfile.TemporaryDirectory() as name, ExitStack() as running:
        for _ in () if "--idle" in arguments else os.sched_getaffinity(0):
            loop = running.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            running.callback(loop.kill)
        caught, alarms = map(sum, zip(*(trial(Path(name)) for _ in range(count)), strict=True))
    print(f"of {count} trials, {caught} caught the slowdown, and {alarms} failed without one")
