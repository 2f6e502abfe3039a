"""What --wall costs: a pipe ping-pong on one CPU, and 500 threads that do nothing.

The ping-pong runs alone and under each sampler in turn, and the best round of each counts. The cost
of idle threads is all the CPU time of Stackwell and the target over some seconds after the start.
"""

import subprocess
import tempfile
import time
from pathlib import Path

from common import BENCH, STACKWELL, compile_c, output_of

ROUNDS = 7
ROUND_TRIPS = 100_000
THREADS = 500
SETTLING_SECONDS = 2
IDLE_SECONDS = 5
# At this rate bpf puts its events on the CPUs. In here they can see nothing but the ping-pong.
APART = ["unshare", "--pid", "--fork", "--mount-proc"]
SAMPLERS = ["bpf", "signal", "ptrace"]


def recording(sampler: str) -> list[str]:
    return [STACKWELL, "record", "--wall", "--sampler", sampler, "--"]


def ping_pong(program: str, folder: Path) -> None:
    prefixes = {"alone": [], **{sampler: recording(sampler) for sampler in SAMPLERS}}
    times: dict[str, list[float]] = {name: [] for name in prefixes}
    for _ in range(ROUNDS):
        for name, prefix in prefixes.items():
            command = [*APART, *prefix, program, "ping-pong", str(ROUND_TRIPS)]
            times[name].append(float(output_of(command, folder)))
    alone = min(times.pop("alone"))
    print(f"ping-pong alone: {1 / alone:,.0f} switches a second")
    for name, rounds in times.items():
        print(f"ping-pong, {name}: {min(rounds) / alone - 1:+.1%}")


def cpu_seconds(pid: int) -> float:
    """Of the process and its children."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    own = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return own + sum(cpu_seconds(int(child)) for child in children)


def idle_share(sampler: str, program: str, folder: Path) -> float:
    command = [*recording(sampler), program, "idle", str(THREADS)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe) as recorder:
        time.sleep(SETTLING_SECONDS)
        before = cpu_seconds(recorder.pid)
        time.sleep(IDLE_SECONDS)
        used = cpu_seconds(recorder.pid) - before
        errors = recorder.communicate()[1]
    if recorder.returncode != 0:
        raise SystemExit(errors.decode())
    return used / IDLE_SECONDS


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = compile_c(BENCH / "wall.c", folder / "wall")
        ping_pong(program, folder)
        for sampler in SAMPLERS:
            share = idle_share(sampler, program, folder)
            print(f"{THREADS} idle threads, {sampler}: {share:.2%} of a core")


if __name__ == "__main__":
    main()
