"""The share of a thread's time that the signal sampler takes at 99 Hz, with 30 Python frames.

The thread reads the clock in a loop and adds up the gaps in its running. The same sum without a
sampler, which is the kernel's own ticks, is taken off.
"""

import json
import statistics
import tempfile
from pathlib import Path

from common import BENCH, PYTHON, STACKWELL, compile_extension, nested_calls, output_of

ROUNDS = 5
SECONDS = 2
# A longer gap is another process's turn.
GAP_MAX = 1e6


def share_in_gaps(prefix: list[str], folder: Path) -> float:
    gaps: list[int] = json.loads(output_of([*prefix, PYTHON, "deep.py"], folder))
    return sum(gap for gap in gaps if gap < GAP_MAX) / (SECONDS * 1e9)


def measure(sampler: str) -> None:
    prefix = [STACKWELL, "record", "--sampler", sampler, "-F", "99", "--"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compile_extension(BENCH / "gaps.c", folder)
        program = nested_calls(30, f"import gaps; print(gaps.measure({SECONDS}))")
        (folder / "deep.py").write_text(program)
        rounds = [(share_in_gaps([], folder), share_in_gaps(prefix, folder)) for _ in range(ROUNDS)]
    alone, sampled = map(statistics.median, zip(*rounds, strict=True))
    print(f"in gaps: {alone:.2%} alone, {sampled:.2%} sampled; the sampler: {sampled - alone:.2%}")


if __name__ == "__main__":
    measure("signal")
