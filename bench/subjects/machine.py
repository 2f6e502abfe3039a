"""`record -a` and `--trace-compass`, in a PID namespace that holds only their load.

No peer stands beside them: perf would record the whole host.
"""

import functools
import json
from collections.abc import Callable
from pathlib import Path

from harness.compare import race
from harness.rows import Figure, Goal, Result, Row, Score
from harness.timing import Command, run
from harness.tools import PROGRAMS, TEST_PROGRAMS, find, need_root, output_of, quote
from subjects.files import file_row
from workloads import jobs
from workloads.store import compiled, made

SECONDS = 35
BUSY_PYTHON = (
    "import json, workload\n    while True: workload.compute(0.005); json.dumps([*range(50000)])"
)
GOAL = Goal(2, 1)


def native(arguments: str) -> str:
    return f"{compiled(TEST_PROGRAMS / 'native.c')} {arguments}"


def spawning(rate: int, line: str) -> str:
    return f"{compiled(PROGRAMS / 'spawner.c')} {rate} 1000000 {line}"


def calm() -> list[str]:
    return [
        jobs.deep_python("busy", TEST_PROGRAMS / "workload.c", BUSY_PYTHON),
        native("plain 1e6"),
    ]


def churn() -> list[str]:
    return [spawning(200, native("plain 0.002")), native("many_threads 1000")]


def real_churn() -> list[str]:
    """gcc starts two more processes."""
    source = PROGRAMS / "spawner.c"
    return [
        spawning(10, f"{quote(find('gcc'))} -O2 -c {quote(source)} -o /dev/null"),
        spawning(10, f"{quote(find('python'))} -m json.tool --help"),
        spawning(80, f"{quote(find('sqlite3'))} :memory: {quote(jobs.SQL.format(500))}"),
        spawning(80, f"{quote(find('sort'))} {quote(source)}"),
    ]


def share_of_profiled(loads: Callable[[], list[str]], scale: float) -> Result:
    need_root()
    script = "".join(f"{load} > /dev/null & " for load in loads()) + 'sleep 1; "$@"'
    line = f"stackwell record -F 99 -a -g -d {SECONDS * scale:g} -o out.data"
    report = "stackwell report --json out.data"
    cost = run(Command(line, '"main"', report, f"{jobs.APART} sh -c {quote(script)} sh"))
    answer = json.loads(cost.answer)
    profiled = answer["events"][0]["total"] / 1e9
    remark = f"{answer['lost']} samples lost" if answer["lost"] else ""
    return Result(Figure(100 * cost.cpu / profiled, cost.megabytes), None, profiled, remark)


def machine_row(name: str, what: str, loads: Callable[[], list[str]], goal: Goal | None) -> Row:
    work = f"`record -a` at 99 Hz for {SECONDS} s: {what}"
    measure = functools.partial(share_of_profiled, loads)
    return Row(name, work, measure, "", Score.OWN, "% of that", "s profiled", (1,), goal)


def for_trace_compass(scale: float) -> str:
    need_root()
    return f"@stackwell record --trace-compass -o out.data -- {jobs.REDIS.line(scale / 2)}"


def recording_kernel(scale: float) -> Result:
    line = for_trace_compass(scale)
    ours = Command(line, "sched_switch", jobs.REPORT, jobs.APART)
    return race(ours, Command(jobs.REDIS.line(scale / 2), "GET"))


@made("out.data", "samples")
def kernel_events(scale: float, path: Path) -> None:
    output_of(f"{jobs.APART} {for_trace_compass(scale)}", path.parent)


ROWS = [
    machine_row("machine", "200 new processes a second, and 1,000 threads", churn, GOAL),
    machine_row("machine-tools", "200 a second of gcc, Python, SQLite and sort", real_churn, GOAL),
    machine_row("machine-calm", "a Python and a C program", calm, None),
    Row(
        "trace-compass",
        "Redis and its benchmark under `--trace-compass`",
        recording_kernel,
        "the bare job",
        Score.COST,
    ),
    file_row(
        "trace-compass-ctf",
        "That recording to CTF",
        kernel_events,
        "convert {input} --as-lttng -o out.ctf",
        "sched_switch",
        ("its report", Command("stackwell report {input}")),
        score=Score.COST,
    ),
]
