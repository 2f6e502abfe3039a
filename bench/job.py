"""What a real Python job costs at 999 Hz, over perf without stacks: job.py [SECONDS]

Runs of one job differ by more than the cost in question. So the two run at the same time and on the
same CPU, where both meet the same disturbances. The recorders have the other CPUs. The cost is the
CPU time of the target and the recorder together, from start to finish.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import BENCH, PYTHON, STACKWELL, output_of

ROUNDS = 3
CALIBRATION_FILES = 170
JOB = [PYTHON, str(BENCH / "real_job.py")]
TOOLS = {
    "perf": ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "999", "-o", "perf.data"],
    "stackwell": [STACKWELL, "record", "--sampler", "bpf", "-F", "999"],
}


def run_together(files: int, folder: Path) -> dict[str, tuple[float, float]]:
    """The CPU seconds of each tool's target, and of the tool itself."""
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0))), *JOB, str(files)]
    started = {
        name: subprocess.Popen(
            [*command, "--", *pinned],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONHASHSEED": "0"},
        )
        for name, command in TOOLS.items()
    }
    costs = {}
    for name, process in started.items():
        assert process.stdout
        target = float(process.stdout.read())
        usage = os.wait4(process.pid, 0)[2]
        costs[name] = target, usage.ru_utime + usage.ru_stime - target
    return costs


def main() -> None:
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 30
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = CALIBRATION_FILES
        taken = float(output_of([*JOB, str(files)], folder))
        excesses = []
        for _ in range(ROUNDS):
            files = round(files * seconds / taken)
            costs = run_together(files, folder)
            taken = costs["perf"][0]
            excesses.append(sum(costs["stackwell"]) / sum(costs["perf"]) - 1)
            parts = [f"{tool} {job:.2f} + {own:.3f} s" for tool, (job, own) in costs.items()]
            print(f"target + recorder: {', '.join(parts)}: {excesses[-1]:+.2%}")
        print(f"median: {statistics.median(excesses):+.2%}")
        report = json.loads(output_of([STACKWELL, "report", "--json"], folder))
        samples = report["events"][0]["samples"]
        size = (folder / "stackwell.data").stat().st_size
        print(f"{samples:,} samples of {size / samples:.1f} bytes", end=", ")
        print(f"{report['complete_stacks']:.2%} complete")


if __name__ == "__main__":
    main()
