"""What a probed call costs, beside bpftrace for the same answer: counts, callers and a histogram.

Each figure is CPU time, and the best of several runs. The first is the program's own. The second
adds the tracer's, less what that takes to start. It needs root.
"""

import json
import re
import resource
import shutil
import tempfile
from pathlib import Path

from common import BENCH, STACKWELL, compile_c, output_of

ROUNDS = 3
CALLS = {"pushing": 300_000, "subtracting": 60_000, "testing": 60_000}
# The caller is the word on top of the stack, which costs less than ustack.
SCRIPT = """
uprobe:{program}:{name} {{ @start[tid] = nsecs; @callers[*(uint64 *)reg("sp")] = count(); }}
uretprobe:{program}:{name} {{
    $time = nsecs - @start[tid]; @times = hist($time); @most = max($time);
}}
"""


def command_of(tool: str, program: str, name: str, calls: int) -> list[str]:
    if tool == "stackwell":
        return [STACKWELL, "trace", "-o", "out.data", "--only", name, program, name, str(calls)]
    script = SCRIPT.format(program=program, name=name)
    return ["bpftrace", "-e", script, "-c", f"{program} {name} {calls}"]


def run(command: list[str], folder: Path) -> tuple[str, float]:
    """Its output, and the nanoseconds of CPU time of all its processes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = output_of(command, folder)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, (sum(after[:2]) - sum(before[:2])) * 1e9


def measure(tool: str, program: str, name: str, folder: Path) -> tuple[float, float, float]:
    calls = CALLS[name]
    _, idle = run(command_of(tool, program, name, 1), folder)
    output, busy = run(command_of(tool, program, name, calls), folder)
    if tool == "stackwell":
        report = json.loads(output_of([STACKWELL, "report", "--json", "out.data"], folder))
        counted = report["functions"][0]["timed_calls"]
    else:
        counted = int(re.findall(r"@callers\[\d+\]: (\d+)", output)[0])
    if counted != calls:
        raise SystemExit(f"{tool} has {counted} of {calls} calls")
    return float(re.findall(r"(\d+) ns", output)[0]), busy, idle


def main() -> None:
    if not shutil.which("bpftrace"):
        raise SystemExit("bpftrace is not installed: apt-get install bpftrace")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        program = compile_c(BENCH / "probed.c", folder / "probed", "-fcf-protection=none")
        for name, calls in CALLS.items():
            tools = ("stackwell", "bpftrace")
            rounds = [
                [measure(tool, program, name, folder) for tool in tools] for _ in range(ROUNDS)
            ]
            best = [
                [min(row) for row in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)
            ]
            (ours, whole), (theirs, their_whole) = (
                (own, (busy - idle) / calls) for own, busy, idle in best
            )
            print(
                f"{name}: {ours:.0f} ns a call, {ours / theirs:.2f} of bpftrace's {theirs:.0f}; "
                f"with the tracer {whole:.0f} ns, {whole / their_whole:.2f} of {their_whole:.0f}"
            )


if __name__ == "__main__":
    main()
