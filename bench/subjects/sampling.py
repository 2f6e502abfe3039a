"""What `record` costs a command, under each sampler."""

import functools
import json
import statistics
from collections.abc import Callable

from harness.compare import Peer, added, in_turns, peak, race, together
from harness.rows import Figure, Goal, Result, Row, Score, added_row
from harness.timing import Command, Cost, run
from harness.tools import PROGRAMS, TEST_PROGRAMS, need_root, quote
from workloads import jobs, large_library
from workloads.jobs import PYTHON_TESTS, REWRITING, Job, perf_recorded, pinned, recorded

AT_999_HZ = "-e cpu-clock -F 999"
FLAT = "perf without stacks"
# As users run it, with its thread for BPF events.
PLAIN_PERF = "perf record -q -N"
SHORT_SCALE = 1
SHORT_ROUNDS = 5
LONG_SECONDS = 30
LONG_ROUNDS = 3
CALIBRATION_SCALE = 10
PAUSE_ROUNDS = 11
JSON_REPORT = "stackwell report --json out.data"
PYTHON_JOBS = [("", "rewriting source", REWRITING), ("-tests", "CPython's tests", PYTHON_TESTS)]

# Gives a peer's command for a job's line.
Rival = Callable[[str], Command]


def sampler(name: str) -> str:
    if name == "bpf":
        need_root()
    return f"record --sampler {name}"


def perf(options: str) -> Rival:
    return functools.partial(perf_recorded, options)


COPYING_NAME, COPYING = "perf, only copying stacks", perf(f"{AT_999_HZ} --call-graph dwarf")


def py_spy(options: str) -> Rival:
    spy = f"{jobs.WHATEVER_STATUS} @py-spy record {options} -f raw -o out.txt"
    return lambda line: Command(f"{spy} -- {line}", "<module>")


def starting(name: str, _: float) -> Result:
    ours = Command(f"stackwell {sampler(name)} -o out.data -- true", "STKWL")
    return race(ours, Command(f"{PLAIN_PERF} -o out.perf -- true", "PERFILE"))


def short_job(job: Job, scale: float) -> Result:
    line = pinned(job.line(scale))
    ours = Command(f"stackwell {sampler('bpf')} -o out.html -- {line}", job.function)
    return together(Command(line), ours, perf_recorded(AT_999_HZ, line, PLAIN_PERF), SHORT_ROUNDS)


def long_job(job: Job, scale: float) -> Result:
    options = f"{sampler('bpf')} -F 999"
    taken = run(Command(job.line(CALIBRATION_SCALE * scale))).cpu
    line = pinned(job.line(CALIBRATION_SCALE * scale * LONG_SECONDS * scale / taken))
    theirs = perf_recorded(AT_999_HZ, line, PLAIN_PERF)
    return together(None, recorded(options, line, job.function), theirs, LONG_ROUNDS)


def on_job(name: str, options: str, job: Job, rival: Rival, scale: float) -> Result:
    line = pinned(job.line(scale))
    ours = recorded(f"{sampler(name)} {options}", line, job.function)
    return together(Command(line), ours, rival(line))


def on_job_in_turns(name: str, job: Job, rival: Rival, scale: float) -> Result:
    """For samplers that go by the clock, and for runtimes that `record` must start itself."""
    line = job.line(scale)
    return added(Command(line), recorded(sampler(name), line, job.function), rival(line))


def gaps_job(seconds: float) -> str:
    """It reads the clock in a loop, 30 Python frames deep, and prints the gaps in its running."""
    statement = f"import gaps; print(gaps.measure({seconds}))"
    return jobs.deep_python(f"gaps-{seconds}", PROGRAMS / "gaps.c", statement)


def gaps_of(cost: Cost, longest: float) -> list[int]:
    """A longer gap is another process's turn."""
    return [gap for gap in json.loads(cost.printed) if gap < longest]


def pause(_: float) -> Result:
    """At 999 Hz most gaps are samples. The round with the median ratio of their medians counts."""
    line = gaps_job(0.3)
    ours = recorded(f"{sampler('bpf')} -F 999", line, "level_30")
    runs = in_turns([ours, perf_recorded(AT_999_HZ, line)], Peer(None), PAUSE_ROUNDS)[:2]
    pauses = ([statistics.median(gaps_of(cost, 200_000)) / 1000 for cost in one] for one in runs)
    rounds = sorted(zip(*pauses, strict=True), key=lambda pair: pair[0] / pair[1])
    own, theirs = rounds[len(rounds) // 2]
    return Result(Figure(own, peak(runs[0])), Figure(theirs, peak(runs[1])))


def thread_time(name: str, _: float) -> Result:
    line = gaps_job(1)
    ours = recorded(f"{sampler(name)} -F 99", line, "level_30")
    result = added(Command(line), ours, None, lambda cost: sum(gaps_of(cost, 1e6)) / 1e7, rounds=2)
    return Result(result.ours)


def sample_size(scale: float) -> Result:
    statement = f"import workload; workload.compute({3 * scale})"
    line = jobs.deep_python(f"steady-{scale}", TEST_PROGRAMS / "workload.c", statement)
    cost = run(Command(f"stackwell record -o out.data -- {line}", "level_30", JSON_REPORT))
    samples = json.loads(cost.answer)["events"][0]["samples"]
    return Result(Figure(cost.written_bytes / samples, cost.megabytes))


def debug_information(scale: float) -> Result:
    program = large_library.program(scale)
    ours = Command(f"stackwell record -o out.svg -- {quote(program)}", "work")
    result = added(Command(quote(program)), ours, COPYING(quote(program)))
    result.size = program.with_name("liblarge.so").stat().st_size / 1e6
    return result


def job_row(
    name: str,
    work: str,
    job: Job,
    beside: str,
    rival: Rival,
    options: str = "",
) -> Row:
    measure = functools.partial(on_job, "bpf", options, job, rival)
    return added_row(f"record-{name}", work, measure, beside)


def node_profiler(line: str) -> Command:
    return Command(line.replace("@node", "@node --cpu-prof --cpu-prof-name=out.json"), '"nodes"')


ROWS = [
    *(
        added_row(
            f"short-job{suffix}",
            f"a short Python job, recorded to a page: {what}",
            functools.partial(short_job, job),
            FLAT,
            (SHORT_SCALE,),
            Goal(0.6, 0.3),
        )
        for suffix, what, job in PYTHON_JOBS
    ),
    *(
        Row(
            f"job{suffix}",
            f"A 30 s Python job at 999 Hz, with its recorder: {what}",
            functools.partial(long_job, job),
            FLAT,
            Score.MORE,
            scales=(1,),
            goal=Goal(1.5, 0.5),
        )
        for suffix, what, job in PYTHON_JOBS
    ),
    Row(
        "pause",
        "The pause of a sample with 30 Python frames",
        pause,
        FLAT,
        Score.COST,
        "µs",
        scales=(1,),
        goal=Goal(1.5, 1.2),
    ),
    *(
        Row(
            f"pause-{name}",
            f"All pauses of such a thread at 99 Hz, under `{name}`",
            functools.partial(thread_time, name),
            score=Score.OWN,
            unit="% of its time",
            scales=(1,),
        )
        for name in ("signal", "ptrace")
    ),
    Row(
        "size",
        "A sample in a steady recording of 3 s",
        sample_size,
        score=Score.OWN,
        unit="bytes",
        scales=(1,),
        goal=Goal(32, 12),
    ),
    *(
        Row(
            f"start-{name}",
            f"`record -- true` under `{name}`",
            functools.partial(starting, name),
            "perf, which mostly waits",
            scales=(1,),
            goal=Goal(4, 10) if name == "bpf" else None,
        )
        for name in ("bpf", "signal", "perf", "ptrace")
    ),
    added_row(
        "record-signal",
        "CPython's tests by `signal`",
        functools.partial(on_job, "signal", "", PYTHON_TESTS, perf(AT_999_HZ)),
        FLAT,
    ),
    added_row(
        "record-ptrace",
        "CPython's tests by `ptrace`, at 99 Hz",
        functools.partial(on_job_in_turns, "ptrace", PYTHON_TESTS, py_spy("--native -r 99")),
        "py-spy --native",
    ),
    added_row(
        "record-perf",
        "SQLite by `perf`",
        functools.partial(on_job, "perf", "", jobs.SQLITE, COPYING),
        COPYING_NAME,
    ),
    job_row("sqlite", "SQLite", jobs.SQLITE, COPYING_NAME, COPYING),
    job_row("gcc", "gcc", jobs.GCC, COPYING_NAME, COPYING),
    job_row("go", "gofmt", jobs.GOFMT, "perf -g, no names", perf(f"{AT_999_HZ} -g")),
    added_row(
        "record-node",
        "tsc",
        functools.partial(on_job_in_turns, "bpf", jobs.TYPESCRIPT, node_profiler),
        "node --cpu-prof",
        (1,),
    ),
    added_row(
        "record-java",
        "javap",
        functools.partial(on_job_in_turns, "bpf", jobs.JAVAP, perf(f"{AT_999_HZ} -g")),
        "perf -g, no names",
        (1,),
    ),
    job_row(
        "faults",
        "gcc by `-e page-faults -c 1`",
        jobs.GCC,
        "perf -g, no names",
        perf("-g -e page-faults -c 1"),
        "-e page-faults -c 1",
    ),
    Row(
        "record-debug-info",
        "Added to a C++ library with much debug information, to a flame graph",
        debug_information,
        COPYING_NAME,
        Score.COST,
        scales=(0.5, 5),
    ),
]
