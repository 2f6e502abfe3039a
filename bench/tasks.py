"""What it costs to follow idle asyncio tasks, alone and beside one that works, with the peers.

Each figure is the CPU time of the profiler over some seconds after its start, as a part of one
core. Stackwell's is that of all of `record --wall`. CPython's sampler has the same rate, and the
same answer in its mode for all tasks. py-spy is only a yardstick: it shows no task that is idle.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from common import BENCH, STACKWELL, cpu_seconds

CACHE = Path(os.environ.get("STACKWELL_CACHE", BENCH.parent / ".cache"))
NEWEST = CACHE / "conda-forge" / "3.15" / "bin" / "python"
OLDER = CACHE / "conda-forge" / "3.13" / "bin" / "python"
SETTLING_SECONDS = 4  # for reading debug information
SECONDS = 4
SERVICE = """
import asyncio, sys
async def idle(): await asyncio.sleep(1000)
async def main(count, works):
    tasks = [asyncio.create_task(idle()) for _ in range(count)]
    await asyncio.sleep(0)
    print(flush=True)
    while works:
        await asyncio.create_task(asyncio.sleep(0.004))
    await asyncio.gather(*tasks)
asyncio.run(main(int(sys.argv[1]), sys.argv[2] == "True"))
"""


def profilers() -> dict[str, tuple[Path, str]]:
    """The target's interpreter, and a command that takes its pid."""
    ours = f"{STACKWELL} record --wall -o out.data -p"
    sampler = f"{NEWEST} -m profiling.sampling attach -r 99 --async-aware --async-mode all"
    found = {
        "Stackwell, 3.13": (OLDER, ours),
        "Stackwell, 3.15": (NEWEST, ours),
        "3.15's sampler": (NEWEST, f"{sampler} --collapsed -o out.txt"),
    }
    if spy := shutil.which("py-spy", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}"):
        found["py-spy, threads only"] = (OLDER, f"{spy} record -r 99 --idle -o out.svg -p")
    return found


def share_of_core(python: Path, command: str, count: int, works: bool, folder: str) -> float:
    service = [str(python), "-c", SERVICE, str(count), str(works)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(service, stdout=subprocess.PIPE) as target, ExitStack() as cleanup:
        cleanup.callback(target.kill)
        assert target.stdout
        target.stdout.readline()
        words = [*command.split(), str(target.pid)]
        with subprocess.Popen(words, cwd=folder, stdout=quiet, stderr=quiet) as profiler:
            time.sleep(SETTLING_SECONDS)
            before = cpu_seconds(profiler.pid)
            time.sleep(SECONDS)
            used = cpu_seconds(profiler.pid) - before
            has_failed = profiler.poll() is not None
            profiler.kill()
    if has_failed:
        raise SystemExit(f"{command} ended early")
    return used / SECONDS


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, (python, command) in profilers().items():
            for count in 1000, 10000:
                alone, beside = (
                    share_of_core(python, command, count, works, folder) for works in (False, True)
                )
                print(f"{name}, {count:,} idle tasks: {alone:.2%}; beside work {beside:.2%}")


if __name__ == "__main__":
    main()
