"""A perf.data with copies of the stack, to a flame graph: dwarf.py [SAMPLES]...

samply is the fastest other reader that we know, but it leaves the naming for later.
"""

import sys
import tempfile
from pathlib import Path

from common import BENCH, PROGRAMS, PYTHON, STACKWELL, compile_c, output_of
from race import Command, find_peer, race

FREQUENCY = 5000


def record_dwarf(samples: int, folder: Path) -> None:
    """Half are of a C program with debug information, and half of Python."""
    seconds = samples / FREQUENCY / 2
    native = compile_c(PROGRAMS / "native.c", folder / "native")
    job = f"timeout {seconds} {PYTHON} {BENCH / 'real_job.py'} 1000000"
    perf = ["perf", "record", "-q", "-N", "-m", "64M", "-e", "cpu-clock", "-F", str(FREQUENCY)]
    script = f"{native} plain {seconds}; {job}; true"
    output_of([*perf, "--call-graph", "dwarf,16384", "-o", "perf.data", "sh", "-c", script], folder)


def main() -> None:
    commands: dict[str, Command] = {}
    if samply := find_peer("samply", "conda-forge has it."):
        commands["samply import, no names"] = [samply, "import", "-s", "-o", "out", "perf.data"]
    commands["stackwell, names and inlines"] = [STACKWELL, "convert", "perf.data", "-o", "out.svg"]
    for samples in map(int, sys.argv[1:] or ["30000", "300000"]):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            record_dwarf(samples, folder)
            megabytes = (folder / "perf.data").stat().st_size / 1e6
            race(f"about {samples:,} samples, {megabytes:,.0f} MB", commands, folder, rounds=3)


if __name__ == "__main__":
    main()
