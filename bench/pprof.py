"""A pprof file to a report, against `pprof -top`: pprof.py [FILE]...

Without a file it records a Python job with all its frames, for 1 and for 10 seconds.
"""

import os
import sys
import tempfile
from pathlib import Path

from common import BENCH, PYTHON, STACKWELL, output_of
from race import Command, find_peer, race

SECONDS = (1, 10)


def record_pprof(seconds: int, folder: Path) -> Path:
    path = folder / f"job-{seconds}.pb.gz"
    job = f"timeout {seconds} {PYTHON} {BENCH / 'real_job.py'} 1000000; true"
    record = [STACKWELL, "record", "-F", "5000", "--all-frames", "-o", str(path)]
    output_of([*record, "--", "sh", "-c", job], folder)
    return path


def main() -> None:
    cache = Path(os.environ.get("STACKWELL_CACHE", ".cache")).resolve()
    os.environ["PATH"] += f":{cache / 'go'}"
    pprof = find_peer("pprof", "./dev test installs it if go is on PATH.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        named = [Path(file).resolve(strict=True) for file in sys.argv[1:]]
        for path in named or [record_pprof(seconds, folder) for seconds in SECONDS]:
            commands: dict[str, Command] = {}
            if pprof:
                commands["pprof -top"] = [pprof, "-top", "-symbolize=none", path]
            commands["stackwell report"] = [STACKWELL, "report", path]
            race(f"{path.name}, {path.stat().st_size / 1e6:.1f} MB", commands, folder, rounds=3)


if __name__ == "__main__":
    main()
