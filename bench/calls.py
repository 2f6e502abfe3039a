"""What `stackwell trace` adds to one call, beside uftrace on the same program.

Each figure is the program's own elapsed time, so it includes any wait for the tracer, less that of
the same program without hooks. It is the best of several runs.
"""

import shutil
import tempfile
from pathlib import Path

from common import BENCH, PYTHON, STACKWELL, compile_c, output_of

ROUNDS = 7
CALLS = 3_500_000
TRACE = [STACKWELL, "trace"]
UFTRACE = ["uftrace", "record", "--no-libcall", "--no-event"]
PYTHON_PROGRAM = """
import sys, time
def call(): pass
def run(count):
    start = time.perf_counter_ns()
    for _ in range(count): call()
    print((time.perf_counter_ns() - start) / count)
run(int(sys.argv[1]))
"""


def best_times(commands: dict[str, list[str]], folder: Path) -> dict[str, float]:
    rounds = [
        {name: float(output_of(command, folder).split()[0]) for name, command in commands.items()}
        for _ in range(ROUNDS)
    ]
    bare = min(times["bare"] for times in rounds)
    return {name: min(times[name] for times in rounds) - bare for name in commands}


def measure_native(flag: str, folder: Path) -> None:
    bare = [compile_c(BENCH / "calls.c", folder / "bare"), str(CALLS)]
    hooked = [compile_c(BENCH / "calls.c", folder / "hooked", flag), str(CALLS)]
    commands = {
        "bare": bare,
        "summed": [*TRACE, *hooked],
        "timeline": [*TRACE, "--timeline", *hooked],
        "uftrace": [*UFTRACE, *hooked],
    }
    times = best_times(commands, folder)
    print(f"{flag}: uftrace {times['uftrace']:.0f} ns a call")
    for name in ("summed", "timeline"):
        print(f"  {name}: {times[name]:.1f} ns, {times[name] / times['uftrace']:.2f} of uftrace's")


def measure_python(folder: Path) -> None:
    (folder / "program.py").write_text(PYTHON_PROGRAM)
    arguments = ["program.py", str(CALLS // 7)]
    commands = {
        "bare": [PYTHON, *arguments],
        "summed": [*TRACE, PYTHON, *arguments],
        "cProfile": [PYTHON, "-m", "cProfile", "-o", "out.pstats", *arguments],
    }
    times = best_times(commands, folder)
    print(f"Python: summed {times['summed']:.0f} ns a call, cProfile {times['cProfile']:.0f} ns")


def main() -> None:
    if not shutil.which("uftrace"):
        raise SystemExit("uftrace is not installed: apt-get install uftrace")
    with tempfile.TemporaryDirectory() as name:
        for flag in ("-finstrument-functions", "-pg"):
            measure_native(flag, Path(name))
        measure_python(Path(name))


if __name__ == "__main__":
    main()
