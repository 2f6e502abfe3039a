"""What a row of the table is."""

import enum
from collections.abc import Callable
from dataclasses import dataclass


class Score(enum.Enum):
    """How Stackwell's figure is set against the other. Each value is its format."""

    FASTER = "{}x as fast"
    COST = "{}x the cost"
    MORE = "{}% more"
    # Stackwell's figure stands alone.
    OWN = "{}"

    def of(self, ours: float, theirs: float | None) -> float | None:
        if self is Score.OWN:
            return ours
        if theirs is None or min(ours, theirs) <= 0:
            return None
        if self is Score.FASTER:
            return theirs / ours
        return ours / theirs if self is Score.COST else 100 * (ours / theirs - 1)

    def meets(self, score: float, goal: float) -> bool:
        return score >= goal if self is Score.FASTER else score <= goal


@dataclass(frozen=True)
class Figure:
    value: float
    megabytes: float | None = None
    elapsed: float | None = None


@dataclass
class Result:
    """Of one size of a row."""

    ours: Figure
    theirs: Figure | None = None
    # The size of the work, in the row's `size_unit`.
    size: float | None = None
    remark: str = ""
    has_failed: bool = False


@dataclass(frozen=True)
class Goal:
    must: float
    aim: float | None = None


@dataclass(frozen=True)
class Row:
    name: str
    work: str
    # Takes a scale: each of `scales`, or less in a quick run.
    measure: Callable[[float], Result]
    beside: str = ""
    score: Score = Score.FASTER
    unit: str = "s"
    size_unit: str = "MB"
    scales: tuple[float, ...] = (1, 10)
    # It holds for each size, and for the elapsed time where the row has one.
    goal: Goal | None = None


def added_row(
    name: str,
    work: str,
    measure: Callable[[float], Result],
    beside: str,
    scales: tuple[float, ...] = (0.5, 5),
    goal: Goal | None = None,
) -> Row:
    """The size is the CPU time of the bare job."""
    return Row(name, f"Added to {work}", measure, beside, Score.COST, "s", "s", scales, goal)
