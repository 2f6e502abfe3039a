"""The ways to set Stackwell beside another command. Each gives the Result of one size."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from harness.rows import Figure, Result
from harness.timing import Command, Cost, cpu_seconds, run, run_together, start
from harness.tools import FailureError, MissingError, settings, words_of

ROUNDS = 5
# Unless the number of rounds is given, a command gets no further turn after so many seconds.
PATIENCE = 0.8


@dataclass
class Peer:
    """A command whose absence or failure leaves Stackwell's own figure standing."""

    command: Command | None
    remark: str = ""
    has_failed: bool = False

    def __post_init__(self) -> None:
        try:
            if self.command:
                words_of(self.command.line)
        except MissingError as error:
            self.command, self.remark = None, f"the peer {error}"

    def drop(self, error: FailureError) -> None:
        self.command, self.has_failed = None, True
        self.remark = "**the peer failed**"
        print(error, file=sys.stderr)

    def result(self, ours: Figure, theirs: Figure | None, size: float | None = None) -> Result:
        return Result(ours, theirs, size, self.remark, self.has_failed)


def wants_turn(costs: list[Cost], rounds: int | None) -> bool:
    if wanted := settings.rounds or rounds:
        return len(costs) < wanted
    return len(costs) < ROUNDS and sum(cost.elapsed for cost in costs) < PATIENCE


def in_turns(commands: list[Command], peer: Peer, rounds: int | None) -> list[list[Cost]]:
    """The runs of each command, and last those of the peer."""
    runs: list[list[Cost]] = [[] for _ in commands]
    theirs: list[Cost] = []
    while any(wants_turn(costs, rounds) for costs in runs):
        for command, costs in zip(commands, runs, strict=True):
            if wants_turn(costs, rounds):
                costs.append(run(command))
        if peer.command and wants_turn(theirs, rounds):
            try:
                theirs.append(run(peer.command))
            except FailureError as error:
                peer.drop(error)
                theirs.clear()
    return [*runs, theirs]


def peak(costs: list[Cost]) -> float:
    return max(cost.megabytes for cost in costs)


def best(costs: list[Cost]) -> Figure:
    return Figure(min(cost.cpu for cost in costs), peak(costs), min(cost.elapsed for cost in costs))


def race(
    ours: Command, theirs: Command | None, size: float | None = None, rounds: int | None = None
) -> Result:
    """Two whole commands take turns, and the best run of each counts."""
    peer = Peer(theirs)
    own, others = in_turns([ours], peer, rounds)
    return peer.result(best(own), best(others) if others else None, size)


def added(
    bare: Command,
    ours: Command,
    theirs: Command | None,
    figure: Callable[[Cost], float] = lambda cost: cost.cpu,
    rounds: int | None = None,
) -> Result:
    """What each tool adds to the best figure of the bare job, which is given as the size."""
    peer = Peer(theirs)
    alone, own, others = in_turns([bare, ours], peer, rounds)
    base = min(map(figure, alone))

    def excess(costs: list[Cost]) -> Figure:
        return Figure(min(map(figure, costs)) - base, peak(costs))

    return peer.result(excess(own), excess(others) if others else None, base)


def together(
    bare: Command | None, ours: Command, theirs: Command | None, rounds: int | None = None
) -> Result:
    """The CPU time of commands that run at once, less that of the bare job if there is one.

    Two runs of one job differ by more than a sampler costs. Jobs that share a CPU, as those of
    jobs.pinned() do, meet the same disturbances. The round with the median difference counts.
    """
    peer = Peer(theirs)
    commands = [command for command in (ours, peer.command, bare) if command]
    runs: list[list[Cost]] = []
    while wants_turn([costs[0] for costs in runs], rounds):
        runs.append(run_together(commands))
    excesses = [costs[0].cpu - costs[-1].cpu for costs in runs]
    costs = runs[excesses.index(statistics.median_high(excesses))]
    base = costs[-1].cpu if bare else 0
    figures = [Figure(cost.cpu - base, cost.megabytes) for cost in costs]
    if peer.command and not bare and len(runs) > 1:
        shares = sorted(one[0].cpu / one[1].cpu - 1 for one in runs)
        peer.remark = "rounds: " + ", ".join(f"{share:.2%}" for share in shares)
    return peer.result(figures[0], figures[1] if peer.command else None, base or None)


def steady(ours: Command, theirs: Command | None, settling: float, seconds: float) -> Result:
    """The percentage of a core that each takes after its start. It must then end by itself."""

    def watch(command: Command) -> Figure:
        with start(command) as running:
            time.sleep(settling)
            before = cpu_seconds(running.pid)
            time.sleep(seconds)
            used = cpu_seconds(running.pid) - before
            return Figure(100 * used / seconds, running.finish().megabytes)

    peer = Peer(theirs)
    own, others = watch(ours), None
    try:
        others = watch(peer.command) if peer.command else None
    except FailureError as error:
        peer.drop(error)
    return peer.result(own, others)
