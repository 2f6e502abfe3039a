"""`dump`, `top` and `record -p` on a running Python service. Only the tool's own time counts."""

import functools

from harness.compare import race, steady
from harness.rows import Result, Row
from harness.timing import Command, target
from harness.tools import PROGRAMS, quote
from workloads.jobs import REPORT, count

SERVICE = quote(PROGRAMS / "service.py")
SECONDS = 2
# For reading debug information.
SETTLING_SECONDS = 2


def attach(service: str, ours: Command, theirs: Command, size: float | None = None) -> Result:
    """Each command ends where it takes the pid."""
    with target(service) as running:
        own, other = (
            Command(f"{one.line} {running.pid}", one.expect, one.then) for one in (ours, theirs)
        )
        return race(own, other, size)


def dump_threads(options: str, spy_options: str, scale: float) -> Result:
    threads = count(scale, 50)
    ours = Command(f"stackwell dump {options} -p", "wait")
    theirs = Command(f"py-spy dump {spy_options} -p", "wait")
    return attach(f"python {SERVICE} {threads} 0 none", ours, theirs, threads)


def dump_tasks(scale: float) -> Result:
    tasks = count(scale, 1000)
    ours, theirs = Command("stackwell dump -p", "idle"), Command("python315 -m asyncio ps", "idle")
    return attach(f"python315 {SERVICE} 0 {tasks} none", ours, theirs, tasks)


def watch_busy(arguments: str, then: str, _: float) -> Result:
    ours = Command(f"stackwell {arguments} -d {SECONDS} -p", "unparse|traverse|visit", then)
    spy = f"py-spy record --nonblocking -r 999 -d {SECONDS} -f raw -o out.txt -p"
    return attach(f"python {SERVICE} 0 0 busy", ours, Command(spy, "unparse"))


def follow_tasks(scale: float) -> Result:
    tasks, seconds = count(scale, 1000), SETTLING_SECONDS + SECONDS + 1
    with target(f"python315 {SERVICE} 0 {tasks} tasks") as running:
        line = f"stackwell record --wall -F 99 -d {seconds} -o out.data -p {running.pid}"
        ours = Command(line, "idle", f"{REPORT} --event tasks")
        sampler = "python315 -m profiling.sampling attach -r 99 --async-aware --async-mode all"
        theirs = Command(f"{sampler} -d {seconds} --collapsed -o out.txt {running.pid}", "idle")
        result = steady(ours, theirs, SETTLING_SECONDS, SECONDS)
    result.size = tasks
    return result


def busy_row(name: str, arguments: str, then: str = "") -> Row:
    work = f"`{arguments.removesuffix(' -o out.data')}` attached to a busy thread for {SECONDS} s"
    measure = functools.partial(watch_busy, arguments, then)
    return Row(name, work, measure, "py-spy record, no native frames", scales=(1,))


ROWS = [
    Row(
        "dump",
        "`dump` of Python's threads",
        functools.partial(dump_threads, "", "--native"),
        "py-spy dump --native",
        size_unit="threads",
    ),
    Row(
        "dump-locals",
        "`dump --locals`",
        functools.partial(dump_threads, "--locals", "--locals"),
        "py-spy, no native frames",
        size_unit="threads",
    ),
    Row("dump-tasks", "`dump` of asyncio tasks", dump_tasks, "asyncio ps", size_unit="tasks"),
    busy_row("top", "top --stdio --interval 1"),
    busy_row("attach", "record -o out.data", REPORT),
    busy_row("attach-last", "record --last 1 -o out.data", REPORT),
    Row(
        "tasks",
        "`record --wall` on idle tasks, beside one that works",
        follow_tasks,
        "Python 3.15's sampler",
        unit="% of a core",
        size_unit="tasks",
    ),
]
