"""How long one sample pauses a thread with a 30-frame Python stack, against perf without stacks.

The thread reads the clock in a loop. At 999 Hz most of the gaps in its running are samples, so
their median is the pause. The mean also counts the occasional longer sample. On a shared
host the pause changes by half from one second to the next. So the tools take turns in short rounds,
and the result is the median of the rounds' ratios.
"""

import json
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import BENCH, PYTHON, STACKWELL, compile_extension, nested_calls, output_of

ROUNDS = 31
SECONDS = 0.3
# A longer gap is another process's turn.
GAP_MAX = 200_000
SUMMARIES: dict[str, Callable[[list[int]], float]] = {
    "median": statistics.median,
    "mean": statistics.fmean,
}
# Without its thread for BPF events, perf does not idle for a second between the two runs.
PERF = ["perf", "record", "-q", "-N", "--no-bpf-event", "-o", "perf.data"]
TOOLS = {
    "perf": [*PERF, "-e", "cpu-clock", "-F", "999"],
    "stackwell": [STACKWELL, "record", "--sampler", "bpf", "-F", "999"],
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
        theirs, ours = (list(map(summarize, rounds[tool])) for tool in TOOLS)
        low, middle, high = statistics.quantiles(a / b for a, b in zip(ours, theirs, strict=True))
        print(
            f"{label:7} {statistics.median(ours) / 1000:.1f} us against perf's "
            f"{statistics.median(theirs) / 1000:.1f}: "
            f"{middle:.2f}x (quartiles {low:.2f}, {high:.2f})"
        )


if __name__ == "__main__":
    main()
