"""How long one sample pauses a thread with a 30-frame Python stack, against perf without stacks.

The thread reads the clock in a loop. At 999 Hz most of the gaps in its running are samples, so
their median is the pause. The tools take turns, and each figure is the median of its rounds.
"""

import json
import statistics
import tempfile
from pathlib import Path

from common import BENCH, PYTHON, STACKWELL, compile_extension, nested_calls, output_of

ROUNDS = 7
SECONDS = 1.5
BASELINE = "perf record, no stacks"
TOOLS = {
    BASELINE: ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "999", "-o", "perf.data"],
    "stackwell, bpf": [STACKWELL, "record", "--sampler", "bpf", "-F", "999"],
}


def main() -> None:
    pauses: dict[str, list[float]] = {name: [] for name in TOOLS}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compile_extension(BENCH / "gaps.c", folder)
        program = nested_calls(30, f"import gaps; print(gaps.measure({SECONDS}))")
        (folder / "deep.py").write_text(program)
        for _ in range(ROUNDS):
            for tool, command in TOOLS.items():
                gaps = json.loads(output_of([*command, "--", PYTHON, "deep.py"], folder))
                pauses[tool].append(statistics.median(gaps) / 1000)
    for tool, values in pauses.items():
        pause = statistics.median(values)
        ratio = pause / statistics.median(pauses[BASELINE])
        print(f"{tool:24} {pause:5.1f} us ({min(values):.1f} to {max(values):.1f})  {ratio:.2f}x")


if __name__ == "__main__":
    main()
