"""The rows whose commands read a file."""

from harness.compare import race
from harness.rows import Goal, Result, Row, Score
from harness.timing import Command
from harness.tools import quote
from workloads.store import Input

RELEASED = "0.2.1"
GOAL_ROUNDS = 3
# A peer or a baseline: its name in the table, and its command. That may have {input}.
Beside = tuple[str, Command]
GZIP: Beside = "gzip -1", Command("gzip -1 -c {input}", "^\x1f")


def file_row(
    name: str,
    work: str,
    source: Input,
    arguments: str,
    expect: str,
    beside: Beside | None = None,
    *,
    then: str = "",
    other: Input | None = None,
    score: Score = Score.FASTER,
    scales: tuple[float, ...] = (1, 10),
    goal: Goal | None = None,
) -> Row:
    """Stackwell's arguments have {input}, and may have {other} and the input's {folder}.

    It stands beside 0.2.1 with the same arguments, unless another command is given. One that has no
    `expect` of its own must show the same as Stackwell.
    """
    label, theirs = beside or (RELEASED, Command(f"released {arguments}", then=then))

    def measure(scale: float) -> Result:
        path = source(scale)
        words = {"input": quote(path), "folder": quote(path.parent)}
        words |= {"other": quote(other(scale))} if other else {}
        return race(
            Command(f"stackwell {arguments.format_map(words)}", expect, then),
            Command(theirs.line.format_map(words), theirs.expect or expect, theirs.then),
            source.size(scale),
            GOAL_ROUNDS if goal and scale == scales[0] else None,
        )

    return Row(name, work, measure, label, score, "s", source.unit, scales, goal)
