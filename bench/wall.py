"""What --wall costs: a pipe ping-pong on one CPU, and 500 threads that do nothing.

The ping-pong runs alone and under each sampler in turn. A shared host changes its speed by a third
from one second to the next, so a switch is measured against the same calls without a switch. The
start is given apart: the kernel goes on switching perf's events for a second after they have left
the target. The cost of idle threads is all the CPU time of Stackwell and the target over some
seconds after the start.
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from common import BENCH, STACKWELL, compile_c, cpu_seconds, output_of

ROUNDS = 3
PHASES = 6
STARTING_PHASES = 2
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
    first: dict[str, list[float]] = {name: [] for name in prefixes}
    later: dict[str, list[float]] = {name: [] for name in prefixes}
    switches_alone = []
    for _ in range(ROUNDS):
        for name, prefix in prefixes.items():
            command = [*APART, *prefix, program, "ping-pong", str(PHASES)]
            for phase, line in enumerate(output_of(command, folder).splitlines()):
                switching, staying = map(float, line.split())
                (first if phase < STARTING_PHASES else later)[name].append(switching / staying)
                if not prefix:
                    switches_alone.append(1 / switching)
    print(f"ping-pong alone: {statistics.median(switches_alone):,.0f} switches a second")
    alone = statistics.median(first["alone"] + later["alone"])
    for name in SAMPLERS:
        start, rest = (statistics.median(ratios[name]) / alone - 1 for ratios in (first, later))
        print(f"ping-pong, {name}: {start:+.1%} in the first second, then {rest:+.1%}")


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
