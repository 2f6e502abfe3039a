"""Writes rows as Markdown. Where a row has two sizes, each cell has both: small / large."""

import math
from collections.abc import Iterable

from harness.rows import Figure, Result, Row, Score

COLUMNS = ["Row", "Work", "Size", "Stackwell", "MB", "Beside", "Its figure", "Its MB"]
COLUMNS += ["Result", "By the clock", "Must, aim", "Remarks"]
# Ten times the work may take twelve times the time or memory.
GROWTH_MAX = 1.2


def line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def head() -> str:
    return line(COLUMNS) + "\n|" + "---|" * len(COLUMNS)


def number(value: float) -> str:
    """With two digits, or three where the first is 1 or 2, and never an exponent."""
    decimals = -math.floor(math.log10(abs(value) / 30)) if value else 0
    return f"{value:,.{min(4, max(0, decimals))}f}"


def cell(values: Iterable[float | None], form: str = "{}") -> str:
    known = list(values)
    if all(value is None for value in known):
        return ""
    return form.format(" / ".join("-" if value is None else number(value) for value in known))


def with_unit(unit: str) -> str:
    return "{}" + (unit if unit.startswith("%") else f" {unit}")


def figure_cells(figures: list[Figure | None], unit: str) -> list[str]:
    values = (figure.value if figure else None for figure in figures)
    memory = (figure.megabytes if figure else None for figure in figures)
    return [cell(values, with_unit(unit)), cell(memory)]


def scores(row: Row, results: list[Result], field: str) -> list[float | None]:
    pairs = ((getattr(one.ours, field), getattr(one.theirs, field, None)) for one in results)
    return [None if ours is None else row.score.of(ours, theirs) for ours, theirs in pairs]


def verdict(row: Row, found: list[float | None]) -> str:
    if not row.goal:
        return ""
    goals = [goal for goal in (row.goal.must, row.goal.aim) if goal is not None]
    unit = {Score.FASTER: "x", Score.COST: "x", Score.MORE: "%"}.get(row.score)
    unit = unit or ("%" if row.unit.startswith("%") else "")
    stated = ", ".join(f"{goal:g}{unit}" for goal in goals)
    known = [score for score in found if score is not None]
    if not known or len(known) < len(found):
        return stated
    met = sum(all(row.score.meets(score, goal) for score in known) for goal in goals)
    return f"{stated}: {('**missed**', 'met', 'aim met')[met]}"


def growth(results: list[Result]) -> list[str]:
    small, large = results[0], results[-1]
    if not small.size or not large.size or large.size < 2 * small.size:
        return []
    work = large.size / small.size
    pairs = {
        "time": (small.ours.value, large.ours.value),
        "memory": (small.ours.megabytes or 0, large.ours.megabytes or 0),
    }
    return [
        f"**{after / before:.0f}x the {name} for {work:.0f}x the size**"
        for name, (before, after) in pairs.items()
        if before > 0 and after / before > GROWTH_MAX * work
    ]


def measured(row: Row, results: list[Result]) -> str:
    by_value, by_clock = scores(row, results, "value"), scores(row, results, "elapsed")
    has_clock = any(score is not None for score in by_clock)
    remarks = [*dict.fromkeys(one.remark for one in results if one.remark), *growth(results)]
    return line(
        [
            f"`{row.name}`",
            row.work,
            cell((one.size for one in results), with_unit(row.size_unit)),
            *figure_cells([one.ours for one in results], row.unit),
            row.beside,
            *figure_cells([one.theirs for one in results], row.unit),
            "" if row.score is Score.OWN else cell(by_value, row.score.value),
            cell(by_clock, "{}% more" if row.score is Score.MORE else "{}x"),
            verdict(row, by_clock if has_clock else by_value),
            "; ".join(remarks),
        ]
    )


def unmeasured(row: Row, reason: str) -> str:
    cells = {"Row": f"`{row.name}`", "Work": row.work, "Beside": row.beside, "Remarks": reason}
    cells["Must, aim"] = verdict(row, [])
    return line(cells.get(column, "") for column in COLUMNS)
