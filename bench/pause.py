"""How long one sample pauses a thread with a 30-frame Python stack, against perf without stacks.

The thread reads the clock in a loop. At 999 Hz most of the gaps in its running are samples, so
their median is the pause. The mean also counts the occasional longer sample. The tools
take turns, and each figure is the median of its rounds.
"""

import json
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import BENCH, PYTHON, STACKWELL, compile_extension, nested_calls, output_of

ROUNDS = 7
SECONDS = 1.5
# A longer gap is another process's turn.
GAP_MAX = 200_000
SUMMARIES: dict[str, Callable[[list[int]], float]] = {
    "median": statistics.median,
    "mean": statistics.fmean,
}
BASELINE = "perf record, no stacks"
TOOLS = {
    BASELINE: ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "999", "-o", "perf.data"],
    "stackwell, bpf": [STACKWELL, "record", "--sampler", "bpf", "-F", "999"],
}


def main() -> None:
    rounds: dict[str, list[list[int]]] = {name: [] for name in TOOLS}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compile_extension(BENCH / "gaps.c", folder)
        program = nested_calls(30, f"import gaps; print(gaps.measure({SECONDS}))")
        (folder / "deep.py").write_text(program)
        for _ in range(ROUNDS):
            for tool, command in TOOLS.items():
                gaps = json.loads(output_of([*command, "--", PYTHON, "deep.py"], folder))
                rounds[tool].append([gap for gap in gaps if gap < GAP_MAX])
    for label, summarize in SUMMARIES.items():
        pauses = {tool: statistics.median(map(summarize, gaps)) for tool, gaps in rounds.items()}
        for tool, pause in pauses.items():
            print(f"{label:7} {tool:24} {pause / 1000:5.1f} us  {pause / pauses[BASELINE]:.2f}x")


if __name__ == "__main__":
    main()
