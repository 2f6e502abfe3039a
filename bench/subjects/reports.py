"""The views and filters of `report`, `diff`, and `doctor`."""

from harness.compare import race
from harness.rows import Row, Score
from harness.timing import Command
from subjects.files import RELEASED, Beside, file_row
from workloads import profiles

PLAIN: Beside = "the plain report", Command("stackwell report {input}", "Samples:")


def view(name: str, options: str, expect: str) -> Row:
    work, arguments = f"`report {options}` of CPython's tests", f"report {{input}} {options}"
    return file_row(name, work, profiles.recording, arguments, expect, PLAIN, score=Score.COST)


ROWS = [
    view("report-json", "--json", '"functions"'),
    view("report-tree", "--tree", "`- "),
    view("report-source", "--source case.py", "testMethod"),
    view("report-by", "--by package,gil", "unittest"),
    view("report-filters", "--where pid=* --focus run --hide package=unittest --lines", r"\.py"),
    file_row(
        "report-graph",
        "`report --graph` of a Python job's pprof file",
        profiles.own_pprof,
        "report {input} --graph",
        "PyEval",
        ("pprof -tree", Command("pprof -tree -symbolize=none {input}", "calls%")),
    ),
    file_row(
        "diff",
        "`diff` of two recordings of CPython's tests, with the gate and Markdown",
        profiles.recording,
        "diff {other} --vs {input} --shares --fail-above 90 -o out.md",
        r"\| `",
        ("a report of both", Command("stackwell report {other} {input}", "Samples:")),
        other=profiles.old_recording,
        score=Score.COST,
    ),
    file_row(
        "diff-folded",
        "`diff` of their folded stacks, to folded",
        profiles.folded,
        "diff {other} {input} -o out.folded",
        r"_callTestMethod.* \d+ \d+\n",
        ("inferno", Command("inferno-diff-folded {other} {input}")),
        other=profiles.old_folded,
    ),
    file_row(
        "diff-page",
        "The same, to a page",
        profiles.folded,
        "diff {other} {input} -o out.html",
        "_callTestMethod",
        other=profiles.old_folded,
    ),
    Row(
        "doctor",
        "`doctor`",
        lambda _: race(Command("stackwell doctor", "yes"), Command("released doctor", "yes")),
        RELEASED,
        scales=(1,),
    ),
]
