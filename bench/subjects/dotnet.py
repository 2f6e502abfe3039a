"""Sampling, tracing and the events of .NET."""

import contextlib
import functools
import os
import signal
from collections.abc import Callable

from harness.compare import added, together
from harness.rows import Figure, Result, Row, Score, added_row
from harness.timing import Command, Running, start
from subjects.tracing import printed_time
from workloads import dotnet
from workloads.jobs import REPORT, pinned, recorded

EVENTS = [
    ("gc", "an allocation", "allocate", "-F 99 -e gc-pauses", "gc-pauses"),
    ("memory", "an allocation", "allocate", "--memory", "Allocate"),
    ("exceptions", "an exception", "throw", "-F 99 -e exceptions", "exceptions"),
    (
        "contention",
        "a turn at a lock of four threads",
        "contend",
        "-F 99 -e contention",
        "contention",
    ),
]


def compiler(_: float) -> Result:
    line = dotnet.compiling("Events")
    variables = "DOTNET_EnableEventPipe=1 DOTNET_EventPipeOutputPath=out.nettrace"
    theirs = Command(
        pinned(f"env {variables} DOTNET_EventPipeConfig={dotnet.SAMPLER} {line}"), "Nettrace"
    )
    return together(Command(pinned(line)), recorded("record", pinned(line), "CodeAnalysis"), theirs)


def calls(options: str, _: float) -> Result:
    line = dotnet.program("Calls")
    ours = recorded(f"trace {options}", line, "Calls.Call")
    return added(Command(line), ours, None, printed_time, rounds=1)


def call_times(program: Running) -> tuple[float, float]:
    """Of the method that is chosen, and of another."""
    assert program.process.stdin
    lines = program.read("printed").count("\n")
    os.write(program.process.stdin.fileno(), b"\n")
    program.wait_for(lambda: program.read("printed").count("\n") > lines)
    chosen, other = map(float, program.read("printed").splitlines()[-1].split())
    return chosen, other


def attached(_: float) -> Result:
    with contextlib.ExitStack() as stack:
        program = stack.enter_context(start(Command(dotnet.program("Attached"))))
        before = call_times(program)
        line = f"stackwell trace -p {program.pid} --only Attached.Chosen -o out.data"
        tracer = stack.enter_context(start(Command(line, "Attached.Chosen", REPORT)))
        tracer.wait_for(lambda: "recording" in tracer.read("errors"))
        during = call_times(program)
        os.kill(tracer.pid, signal.SIGINT)
        memory = tracer.finish().megabytes
        after = call_times(program)
        program.finish()
    remark = (
        f"another method {during[1] - before[1]:+.1f} ns, afterwards {after[0] - before[0]:+.1f} ns"
    )
    return Result(Figure(during[0] - before[0], memory), None, before[0], remark)


def events(work: str, options: str, expect: str, _: float) -> Result:
    line = f"{dotnet.program('Events')} {work}"
    ours = recorded(f"record {options}", line, expect)
    return added(Command(line), ours, None, printed_time, rounds=2)


def nanoseconds_row(name: str, work: str, measure: Callable[[float], Result]) -> Row:
    return Row(f"dotnet-{name}", f"Added to {work}", measure, "", Score.OWN, "ns", "ns", (1,))


ROWS = [
    added_row(
        "dotnet-record", "the C# compiler by `record`", compiler, "the runtime's sampler", (1,)
    ),
    nanoseconds_row("calls", "a call in .NET 10 by `trace`", functools.partial(calls, "")),
    nanoseconds_row("timeline", "it by `trace --timeline`", functools.partial(calls, "--timeline")),
    nanoseconds_row("attach", "it by `trace -p`", attached),
    *(
        nanoseconds_row(
            name,
            f"{what} by `{options}`",
            functools.partial(events, work, options, expect),
        )
        for name, what, work, options, expect in EVENTS
    ),
]
