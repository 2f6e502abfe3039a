"""Times the conversion of one perf.data to CTF, by Stackwell and by perf: ctf.py [SAMPLES]"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STACKWELL = Path(os.environ.get("STACKWELL") or Path(__file__).parents[1] / "build/stackwell")
RUNS = 3

# Each page that it touches is one sample.
FAULTS = """
import mmap, sys
with mmap.mmap(-1, 100 * mmap.PAGESIZE, mmap.MAP_PRIVATE) as pages:
    for _ in range(int(sys.argv[1]) // 100):
        pages[:: mmap.PAGESIZE] = bytes(100)
        pages.madvise(mmap.MADV_DONTNEED)
"""


def measure(command: list[str | Path], folder: Path) -> tuple[float, float]:
    """The seconds and the peak megabytes of the fastest run."""
    results = []
    for _ in range(RUNS):
        shutil.rmtree(folder / "trace", ignore_errors=True)
        start = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command[0]} could not write CTF")
        results.append((time.monotonic() - start, usage.ru_maxrss / 1024))
    return min(results)


def main() -> None:
    samples = sys.argv[1] if len(sys.argv) > 1 else "200000"
    stackwell = STACKWELL.resolve()
    record = ["perf", "record", "-q", "-N", "-m", "8M", "-g", "-e", "page-faults", "-c", "1"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([*record, sys.executable, "-c", FAULTS, samples], cwd=folder, check=True)
        subprocess.run(
            [stackwell, "convert", "perf.data", "-o", "own.data"], cwd=folder, check=True
        )
        theirs = measure(["perf", "data", "convert", "--to-ctf", "trace"], folder)
        rows = {"perf, from perf.data": theirs}
        for source in ("perf.data", "own.data"):
            command: list[str | Path] = [stackwell, "convert", source, "--to-ctf", "trace"]
            rows[f"stackwell, from {source}"] = measure(command, folder)
    for title, (seconds, megabytes) in rows.items():
        print(f"{title:28}{seconds:7.2f} s{megabytes:7.0f} MB{theirs[0] / seconds:7.1f} x")


if __name__ == "__main__":
    main()
