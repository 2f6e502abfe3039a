"""How true the stacks are: on a workload whose shares are known, and on numpy's matrix products.

It runs on the distribution's Python and on those of conda-forge that ./dev test has installed.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness.tools import CACHE, PYTHON, STACKWELL, TEST_PROGRAMS, compile_c, output_of

sys.path.insert(0, str(TEST_PROGRAMS))
from true_paths import is_true

UNIT = "0.1"  # the workload takes 40 times this, in seconds
HEADERS = "import sysconfig; print(sysconfig.get_path('include'))"
PRODUCTS = "import numpy\na = numpy.ones((1000, 1000))\nfor _ in range(100): a @ a"


def record(sampler: str, command: list[str], folder: Path) -> tuple[str, float]:
    """Returns what the command printed, and the share of complete stacks."""
    printed = output_of([STACKWELL, "record", "--sampler", sampler, "--", *command], folder)
    return printed, json.loads(output_of([STACKWELL, "report", "--json"], folder))[
        "complete_stacks"
    ]


def measure_shares(python: str, sampler: str, folder: Path) -> str:
    command = ["env", "PYTHONPATH=.", python, str(TEST_PROGRAMS / "shares.py"), UNIT]
    printed, complete = record(sampler, command, folder)
    spent: dict[str, float] = json.loads(printed)
    found: Counter[str] = Counter()
    wrong = 0
    for line in output_of([STACKWELL, "convert", "stackwell.data", "-o", "-"], folder).splitlines():
        text, weight = line.rsplit(" ", 1)
        stack = tuple(text.split(";"))
        wrong += 0 if is_true(stack) else int(weight)
        found.update({phase: int(weight) for phase in spent if f"{phase} (shares.py)" in stack})
    error = max(
        abs(found[phase] / found.total() - spent[phase] / sum(spent.values())) for phase in spent
    )
    return (
        f"{error * 100:.2f} points off, {wrong / found.total():.3%} wrong, {complete:.2%} complete"
    )


def main(_: list[str]) -> None:
    conda = CACHE.glob("conda-forge/*/bin/python3")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for python in [PYTHON, *sorted(map(str, conda))]:
            headers = f"-I{output_of([python, '-c', HEADERS], folder).strip()}"
            compile_c(
                TEST_PROGRAMS / "workload.c", folder / "workload.so", "-shared", "-fPIC", headers
            )
            for sampler in ("bpf", "signal"):
                label = Path(python).parents[1].name
                print(f"{label:6} {sampler:7} {measure_shares(python, sampler, folder)}")
        for sampler in ("bpf", "signal", "perf"):
            complete = record(sampler, [sys.executable, "-c", PRODUCTS], folder)[1]
            print(f"numpy  {sampler:7} {complete:.2%} complete")
