"""One perf.data to CTF, by Stackwell and by perf, at two sizes: ctf.py [SAMPLES]..."""

import sys
import tempfile
from pathlib import Path

from common import PYTHON, STACKWELL, output_of
from race import OUTPUT_FOLDER, Command, race

# Each page that it touches is one sample.
FAULTS = """
import mmap, sys
with mmap.mmap(-1, 100 * mmap.PAGESIZE, mmap.MAP_PRIVATE) as pages:
    for _ in range(int(sys.argv[1]) // 100):
        pages[:: mmap.PAGESIZE] = bytes(100)
        pages.madvise(mmap.MADV_DONTNEED)
"""


def main() -> None:
    record = ["perf", "record", "-q", "-N", "-m", "8M", "-g", "-e", "page-faults", "-c", "1"]
    record += ["-o", "perf.data"]
    commands: dict[str, Command] = {
        "perf data convert": ["perf", "data", "convert", "--to-ctf", OUTPUT_FOLDER],
        "stackwell": [STACKWELL, "convert", "perf.data", "--to-ctf", OUTPUT_FOLDER],
    }
    for samples in sys.argv[1:] or ["200000", "2000000"]:
        with tempfile.TemporaryDirectory() as name:
            output_of([*record, PYTHON, "-c", FAULTS, samples], Path(name))
            race(f"{int(samples):,} samples", commands, Path(name), rounds=3)


if __name__ == "__main__":
    main()
