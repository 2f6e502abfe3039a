"""What `record -a` costs at 99 Hz: its CPU time against what it profiles, and its memory.

It runs in a PID namespace of its own, so it sees only the loads that it starts. The first
seconds, in which symbols are read, are given apart from the steady state.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import (
    BENCH,
    PROGRAMS,
    PYTHON,
    STACKWELL,
    compile_c,
    compile_extension,
    nested_calls,
    output_of,
)

WARM_UP = 5
SECONDS = int(os.environ.get("BENCH_SECONDS", "30"))
BUSY_PYTHON = (
    "import json, workload\n    while True: workload.compute(0.005); json.dumps([*range(50000)])"
)


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def megabytes(pid: int, field: str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure(title: str, loads: list[list[str]], folder: Path) -> None:
    started = [subprocess.Popen(load, cwd=folder, stdout=subprocess.DEVNULL) for load in loads]
    time.sleep(1)
    command = [STACKWELL, "record", "-F", "99", "-a", "-g"]
    recorder = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
    time.sleep(WARM_UP)
    at_first = cpu_seconds(recorder.pid)
    memory = []
    for _ in range(3):
        time.sleep(SECONDS / 3)
        memory.append(f"{megabytes(recorder.pid, 'RssAnon'):.1f}")
    steady = cpu_seconds(recorder.pid) - at_first
    peak = megabytes(recorder.pid, "VmHWM")
    descriptors = len(os.listdir(f"/proc/{recorder.pid}/fd"))
    recorder.terminate()
    whole = os.wait4(recorder.pid, 0)[2]
    for process in started:
        process.kill()
        process.wait()

    report = json.loads(output_of([STACKWELL, "report", "--json"], folder))
    profiled = report["events"][0]["total"] / 1e9
    in_steady = profiled * SECONDS / (SECONDS + WARM_UP)
    print(f"{title}: {profiled:.1f} s profiled, {report['complete_stacks']:.2%} complete")
    print(f"  CPU: {steady / in_steady:.2%} when steady, ", end="")
    print(f"{(whole.ru_utime + whole.ru_stime) / profiled:.2%} with start and finish")
    print(f"  memory: {peak:.0f} MB at the peak; heap by thirds {', '.join(memory)} MB")
    print(f"  descriptors: {descriptors}; lost samples: {report['lost']}")


def main() -> None:
    if os.getpid() != 1:
        unshare = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
        os.execvp("unshare", [*unshare, sys.executable, __file__])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compile_extension(PROGRAMS / "workload.c", folder)
        native = compile_c(PROGRAMS / "native.c", folder / "native")
        spawner = compile_c(BENCH / "spawner.c", folder / "spawner")
        (folder / "busy.py").write_text(nested_calls(30, BUSY_PYTHON))
        measure("Python and C", [[PYTHON, "busy.py"], [native, "plain", "1e6"]], folder)
        churn = [spawner, "200", "1000000", native, "plain", "0.002"]
        threads = [native, "many_threads", "1000"]
        measure("200 processes a second, 1,000 threads", [churn, threads], folder)


if __name__ == "__main__":
    main()
