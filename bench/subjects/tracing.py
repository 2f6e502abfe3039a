"""What `trace` adds to a call, by hooks and by probes, and to a real program."""

import functools
from collections.abc import Callable

from harness.compare import Peer, added, in_turns, peak, race
from harness.rows import Figure, Goal, Result, Row, Score, added_row
from harness.timing import Command, Cost
from harness.tools import PROGRAMS, need_root, quote
from workloads import jobs
from workloads.jobs import count, recorded
from workloads.store import compiled

CALLS = 3_500_000
ROUNDS = 3
PYTHON_PROGRAM = """
import sys, time
def call(): pass
def run(count):
    start = time.perf_counter_ns()
    for _ in range(count): call()
    print((time.perf_counter_ns() - start) / count)
run(int(sys.argv[1]))
"""
# The caller is the word on top of the stack, which costs less than ustack.
BPFTRACE = """
uprobe:{program}:{name} {{ @start[tid] = nsecs; @callers[*(uint64 *)reg("sp")] = count(); }}
uretprobe:{program}:{name} {{
    $time = nsecs - @start[tid]; @times = hist($time); @most = max($time);
}}
"""


def printed_time(cost: Cost) -> float:
    """The program's own elapsed time for a call, which includes any wait for the tracer."""
    return float(cost.printed.split()[0])


def call_row(name: str, work: str, measure: Callable[[float], Result], beside: str) -> Row:
    return Row(name, f"Added to {work}", measure, beside, unit="ns", size_unit="ns", scales=(1,))


def hooks(flag: str, options: str, scale: float) -> Result:
    calls = count(scale, CALLS)
    line = f"{compiled(PROGRAMS / 'calls.c', flag)} {calls}"
    uftrace = Command(f"uftrace record --no-libcall --no-event -d out {line}", "trunk")
    bare = Command(f"{compiled(PROGRAMS / 'calls.c')} {calls}")
    return added(bare, recorded(f"trace {options}", line, "leaf"), uftrace, printed_time, ROUNDS)


def python_call(scale: float) -> Result:
    arguments = f"{quote(jobs.script('calls', PYTHON_PROGRAM))} {count(scale, CALLS / 7)}"
    ours = recorded("trace", f"@python {arguments}", "call")
    theirs = Command(f"python -m cProfile -o out.pstats {arguments}", "call")
    return added(Command(f"python {arguments}"), ours, theirs, printed_time)


def python_tests(scale: float) -> Result:
    line, function = jobs.PYTHON_TESTS.line(scale), "_callTestMethod"
    theirs = Command(f"python -m cProfile -o out.pstats {jobs.test_arguments(scale)}", "<module>")
    return added(Command(line), recorded("trace", line, function), theirs)


def timeline(scale: float) -> Result:
    """All that it takes to get a file for Perfetto."""
    calls = count(scale, 70_000)
    line = f"{compiled(PROGRAMS / 'calls.c', '-pg')} {calls}"
    ours = Command(f"stackwell trace --timeline -o out.trace.json -- {line}", "leaf")
    script = '"$0" record --no-libcall --no-event "$@" && "$0" dump --chrome > out.json'
    return race(ours, Command(f"sh -c {quote(script)} @uftrace {line}", "leaf"), calls)


def printing(scale: float) -> Result:
    calls = count(scale, 70_000)
    line = f"{compiled(PROGRAMS / 'calls.c', '-pg')} {calls}"
    ours = Command(f"sh -c '\"$@\" 2>&1' sh @stackwell trace --print -- {line}", "Leave leaf")
    return race(ours, Command(f"uftrace live --no-libcall --no-event {line}", "leaf"), calls)


def probes(name: str, calls_at_one: int, scale: float) -> Result:
    """The CPU time of program and tracer, less that of a run with one call."""
    need_root()
    program = compiled(PROGRAMS / "probed.c", "-fcf-protection=none")
    calls = count(scale, calls_at_one)

    def ours(made: int) -> Command:
        line = f"stackwell trace -o out.data --only {name} {program} {name} {made}"
        return Command(line, rf'"calls": ?{made}\b', "stackwell report --json out.data")

    def theirs(made: int) -> Command:
        script = quote(BPFTRACE.format(program=program, name=name))
        line = f"bpftrace -e {script} -c {quote(f'{program} {name} {made}')}"
        return Command(line, rf"@callers\[\d+\]: {made}\b")

    peers = Peer(theirs(calls)), Peer(theirs(1))
    busy, idle = (
        in_turns([ours(made)], peer, ROUNDS) for made, peer in zip((calls, 1), peers, strict=True)
    )

    def figure(side: int) -> Figure:
        cpu = min(cost.cpu for cost in busy[side]) - min(cost.cpu for cost in idle[side])
        return Figure(cpu / calls * 1e6, peak(busy[side]))

    return peers[0].result(figure(0), figure(1) if busy[1] and idle[1] else None)


def probe_event(scale: float) -> Result:
    need_root()
    program, calls = compiled(PROGRAMS / "probed.c", "-fcf-protection=none"), count(scale, 20_000)
    line = f"{program} pushing {calls}"
    script = quote(f"uprobe:{program}:pushing {{ @stacks[ustack] = count(); }}")
    theirs = Command(f"bpftrace -e {script} -c {quote(line)}", rf"\]: {calls}\b")
    return race(recorded("record -e uprobe:pushing", line, "pushing"), theirs, calls)


ROWS = [
    *(
        call_row(
            f"calls-{short}{options.replace('--', '-')}",
            f"a call with `{flag}` by `{f'trace {options}'.strip()}`",
            functools.partial(hooks, flag, options),
            "uftrace",
        )
        for short, flag in (("hooks", "-finstrument-functions"), ("pg", "-pg"))
        for options in ("", "--timeline")
    ),
    call_row("calls-python", "a Python call", python_call, "cProfile"),
    added_row("trace-tests", "CPython's tests by `trace`", python_tests, "cProfile", (0.3, 3)),
    Row("trace-timeline", "Calls to a `*.trace.json`", timeline, "uftrace dump", size_unit="calls"),
    Row("trace-print", "`trace --print`", printing, "uftrace live", size_unit="calls"),
    *(
        Row(
            f"probes-{short}",
            f"A probed call that begins with `{short}`, with the tracer's own time",
            functools.partial(probes, name, calls),
            "bpftrace",
            Score.COST,
            "µs",
            scales=(1,),
            goal=Goal(1),
        )
        for short, name, calls in (
            ("push", "pushing", 300_000),
            ("sub", "subtracting", 60_000),
            ("test", "testing", 60_000),
        )
    ),
    Row(
        "probes-event",
        "`record -e uprobe:` with each call's stack",
        probe_event,
        "bpftrace, by frame pointers",
        size_unit="calls",
    ),
]
