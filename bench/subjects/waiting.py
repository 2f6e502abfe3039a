"""What `--wall` and `--sched` cost a program that switches all the time, and one that is idle."""

import csv
import functools
import statistics
from collections.abc import Callable

from harness.compare import Peer, added, in_turns, peak, steady
from harness.rows import Figure, Goal, Result, Row, Score, added_row
from harness.timing import Command, Cost
from harness.tools import PROGRAMS, need_root
from workloads import jobs
from workloads.store import compiled

PHASES = 6
FIRST_SECOND, LATER = slice(2), slice(2, None)
ALONE = "the bare job"
GOAL = Goal(18, 10)
# Gives the command that runs a line of the shell.
Watcher = Callable[[str], Command]


def recorded_apart(options: str, line: str, expect: str) -> Command:
    """At a high rate of switches, bpf puts its events on the CPUs."""
    need_root()
    return Command(f"stackwell {options} -o out.data -- {line}", expect, jobs.REPORT, jobs.APART)


@functools.cache
def under_sampler(sampler: str) -> Watcher:
    return lambda line: recorded_apart(f"record --wall --sampler {sampler}", line, "play")


def under_empty_hooks(line: str) -> Command:
    need_root()
    return Command(f"{compiled(PROGRAMS / 'empty_hooks.c')} {line}", within=jobs.APART)


@functools.cache
def ping_pong_runs(watcher: Watcher, rounds: int) -> list[list[Cost]]:
    line = f"{compiled(PROGRAMS / 'wall.c')} ping-pong {PHASES}"
    return in_turns([watcher(line), Command(line, within=jobs.APART)], Peer(None), rounds)


def switch_cost(costs: list[Cost], phases: slice) -> float:
    """The host's speed changes, so a switch is measured against the same calls without one."""
    lines = [line.split() for cost in costs for line in cost.printed.splitlines()[phases]]
    return statistics.median(float(switching) / float(staying) for switching, staying in lines)


def ping_pong(watcher: Watcher, rounds: int, phases: slice, _: float) -> Result:
    ours, alone, _none = ping_pong_runs(watcher, rounds)
    own = Figure(switch_cost(ours, phases), peak(ours))
    return Result(own, Figure(switch_cost(alone, slice(None))))


def ping_pong_row(
    name: str, work: str, watcher: Watcher, phases: slice, goal: Goal | None = None, rounds: int = 3
) -> Row:
    measure: Callable[[float], Result] = functools.partial(ping_pong, watcher, rounds, phases)
    return Row(name, work, measure, ALONE, Score.MORE, "x unswitched", scales=(1,), goal=goal)


def redis_ping_pong(scale: float) -> Result:
    line = jobs.pinned(jobs.redis_pair(f"-c 1 -t get -n {jobs.count(scale, 50_000)}"))
    commands = [recorded_apart("record --wall --sampler bpf", line, "aeMain"), Command(line)]
    ours, alone, _ = in_turns(commands, Peer(None), rounds=5)

    def request(costs: list[Cost]) -> float:
        rates = (float(next(csv.DictReader(cost.printed.splitlines()))["rps"]) for cost in costs)
        return 1e6 / statistics.median(rates)

    return Result(Figure(request(ours), peak(ours)), Figure(request(alone)))


def idle_threads(sampler: str, _: float) -> Result:
    if sampler == "bpf":
        need_root()
    line = f"{compiled(PROGRAMS / 'wall.c')} idle 500"
    ours = jobs.recorded(f"record --wall --sampler {sampler}", line, "sleep_for_ever")
    return steady(ours, None, settling=2, seconds=2)


def scheduling(scale: float) -> Result:
    line = jobs.REDIS.line(scale)
    ours = recorded_apart("record -e sched:sched_switch", line, "aeMain")
    return added(Command(line), ours, jobs.perf_recorded("-g -e sched:sched_switch", line))


ROWS = [
    ping_pong_row(
        "wall",
        "`--wall` on a pipe ping-pong, in its first second",
        under_sampler("bpf"),
        FIRST_SECOND,
        GOAL,
    ),
    ping_pong_row("wall-later", "The same, afterwards", under_sampler("bpf"), LATER, GOAL),
    ping_pong_row(
        "wall-floor",
        "Its first second without Stackwell, under empty hooks",
        under_empty_hooks,
        FIRST_SECOND,
    ),
    ping_pong_row("wall-floor-later", "The same, afterwards", under_empty_hooks, LATER),
    Row(
        "wall-redis",
        "`--wall` on Redis and one client on one CPU, in their first second",
        redis_ping_pong,
        ALONE,
        Score.MORE,
        "µs a request",
        scales=(1,),
        goal=GOAL,
    ),
    *(
        ping_pong_row(
            f"wall-{name}",
            f"The pipe ping-pong under `{name}`",
            under_sampler(name),
            slice(None),
            rounds=1,
        )
        for name in ("signal", "ptrace")
    ),
    *(
        Row(
            f"idle-{name}",
            f"`--wall` on 500 idle threads, under `{name}`",
            functools.partial(idle_threads, name),
            score=Score.OWN,
            unit="% of a core",
            scales=(1,),
        )
        for name in ("bpf", "signal", "ptrace")
    ),
    added_row("tracepoint", "Redis by `-e sched:sched_switch`", scheduling, "perf -g, no names"),
]
