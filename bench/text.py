"""The text of `perf script` to folded stacks, against inferno, at two sizes."""

import subprocess
import tempfile
from pathlib import Path

from common import BENCH, PYTHON, STACKWELL, output_of
from race import Command, find_peer, race

MEGABYTES = (100, 1000)
# Whole kernel stacks with many different frames, and the leaves of a large program.
WORKLOAD = f"find /usr -type f | head -30000 | xargs -d '\\n' head -qc 100000 >/dev/null; {PYTHON}"


def main() -> None:
    commands: dict[str, Command] = {}
    if inferno := find_peer("inferno-collapse-perf", "It is in the crate inferno."):
        commands["inferno, on every CPU"] = [inferno, "--all", "script.txt"]
        commands["inferno, on one"] = [inferno, "--all", "--nthreads", "1", "script.txt"]
    commands["stackwell"] = [STACKWELL, "convert", "script.txt", "-o", "-"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        script = f"{WORKLOAD} {BENCH / 'real_job.py'} 50"
        perf = ["perf", "record", "-q", "-N", "-g", "-e", "cpu-clock", "-F", "10000"]
        output_of([*perf, "-o", "perf.data", "sh", "-c", script], folder)
        text = subprocess.run(
            ["perf", "script"], cwd=folder, capture_output=True, check=True
        ).stdout
        for megabytes in MEGABYTES:
            repeats = max(1, round(megabytes * 1e6 / len(text)))
            with open(folder / "script.txt", "wb") as file:
                file.writelines([text] * repeats)
            title = f"{len(text) / 1e6:.0f} MB of text, {repeats} times over"
            race(title, commands, folder, rounds=3)


if __name__ == "__main__":
    main()
