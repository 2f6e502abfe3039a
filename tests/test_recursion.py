"""Every output counts a sample once for a function, a call or a line that recursion repeats."""

import json
import random
import re
from collections import Counter
from itertools import pairwise

import pytest

from support.compiler import need_command
from support.recording import MILLISECOND, Recording
from support.terminal import Terminal
from support.viewer import Viewer

NAMES = ["ant", "bee", "cat", "dog"]
SAMPLES = 100  # of 1 ms, so a count is also a percentage


class Tangle:
    """Random recursive stacks of (name, line), and what they add up to by plain counting."""

    def __init__(self):
        dice = random.Random(1)
        places = [(name, 10 * index + n) for index, name in enumerate(NAMES) for n in (2, 3)]
        self.stacks = [dice.choices(places, k=dice.randint(1, 9)) for _ in range(SAMPLES)]
        self.recording = made = Recording()
        for index, stack in enumerate(self.stacks):
            frames = [made.python(name, "/src/app.py", line) for name, line in stack]
            made.sample(index / 1000, made.thread(1 + index % 2, "app"), frames)
        names = [[name for name, _ in stack] for stack in self.stacks]
        own = Counter(stack[-1] for stack in names)
        total = Counter(name for stack in names for name in set(stack))
        self.functions = {name: (own[name], total[name]) for name in NAMES}
        self.edges = Counter(edge for stack in names for edge in set(pairwise(stack)))
        self.lines = Counter(place for stack in self.stacks for place in set(stack))

    def around(self, name):
        callers = {a: count for (a, b), count in self.edges.items() if b == name}
        callees = {b: count for (a, b), count in self.edges.items() if a == name}
        return callers, callees


@pytest.fixture
def tangle(tmp_path):
    (tmp_path / "app.py").write_text("".join(f"line{n}()\n" for n in range(1, 41)))
    made = Tangle()
    (tmp_path / "stackwell.data").write_bytes(made.recording.to_bytes())
    assert all(made.edges[name, name] for name in NAMES)
    return made


def counts(row):
    return row["self"] // MILLISECOND, row["total"] // MILLISECOND


def test_the_report(stackwell, tangle):
    report = json.loads(stackwell("report", "--json", "--graph").stdout)
    rows = report["functions"]
    assert {row["name"]: counts(row) for row in rows} == tangle.functions
    assert {
        (rows[edge["caller"]]["name"], rows[edge["callee"]]["name"]): edge["total"] // MILLISECOND
        for edge in report["graph"]
    } == tangle.edges
    rows = json.loads(stackwell("report", "--json", "--lines").stdout)["functions"]
    assert {(row["name"], row["line"]): counts(row)[1] for row in rows} == tangle.lines


def test_annotated_source(stackwell, tangle):
    found = {}
    for name in NAMES:
        text = stackwell("report", "--source", name, "--source-path", "/src=.").stdout
        for total, line in re.findall(r"(\d+)\.00% +\d+ +line(\d+)\(\)", text):
            found[name, int(line)] = int(total)
    assert found == tangle.lines


def test_a_line_names_the_callee_that_most_samples_have(stackwell, tmp_path):
    """Two samples are in `leaf`. One is in `walk`, which it has 50 times on its stack."""
    (tmp_path / "app.py").write_text("def walk():\n    call()\n")
    made = Recording()
    walk, leaf = (made.python(name, str(tmp_path / "app.py"), 2) for name in ("walk", "leaf"))
    for frames in ([walk] * 50, [walk, leaf], [walk, leaf]):
        made.sample(0, made.thread(1, "app"), frames)
    (tmp_path / "stackwell.data").write_bytes(made.to_bytes())
    assert "leaf and 1 more" in stackwell("report", "--source", "walk").stdout


def test_diff(stackwell, tangle):
    result = json.loads(stackwell("diff", "stackwell.data", "stackwell.data", "--json").stdout)
    for side in ("before", "after"):
        assert {row["name"]: counts(row[side]) for row in result["functions"]} == tangle.functions


def test_dot(stackwell, tangle):
    text = stackwell("convert", "stackwell.data", "--to", "dot", "-o", "-").stdout
    boxes = re.findall(r'(n\d+) \[label="(\w+).*self (\d+)\.0%.*total (\d+)\.0%', text)
    assert {name: (int(own), int(total)) for _, name, own, total in boxes} == tangle.functions
    names = {box[0]: box[1] for box in boxes}
    arrows = re.findall(r'(n\d+) -> (n\d+) \[label=" (\d+)\.0%', text)
    assert {(names[a], names[b]): int(share) for a, b, share in arrows} == tangle.edges


def test_callgrind(stackwell, run, tangle):
    stackwell("convert", "stackwell.data", "-o", "a.callgrind")
    command = [need_command("callgrind_annotate"), "--auto=no", "--threshold=100", "a.callgrind"]
    for column, inclusive in enumerate(["no", "yes"]):
        text = run(command[0], f"--inclusive={inclusive}", *command[1:]).stdout
        rows = re.findall(r"^ *([\d,]+) .*app\.py:(\w+)", text, re.MULTILINE)
        assert {name: int(cost.replace(",", "")) // MILLISECOND for cost, name in rows} == {
            name: costs[column] for name, costs in tangle.functions.items()
        }


@pytest.fixture
def terminal(stackwell_path, tmp_path, tangle):
    with Terminal(tmp_path) as opened:
        opened.run(stackwell_path, "report")
        opened.wait_for("? help")
        yield opened


def browser_rows(screen, before_name):
    rows = re.findall(rf"(\d+)\.00% +[\d.]+ ms +(\d+)\.00% +app\.py +{before_name}(\w+)", screen)
    return {name: (int(own), int(total)) for own, total, name in rows}


def test_the_browser(terminal, tangle):
    functions = browser_rows(terminal.screen(), r"\+ ")
    assert functions == tangle.functions
    terminal.press("Enter")
    terminal.wait_for(*(f"{relation} {name}" for relation in ("by", "calls") for name in NAMES))
    around_first = tangle.around(next(iter(functions)))
    for relation, expected in zip(("called by", "calls"), around_first, strict=True):
        rows = re.findall(rf"(\d+)\.00% +app\.py +[-+ ] {relation} (\w+)", terminal.screen())
        assert {name: int(total) for total, name in rows} == expected
    terminal.press("3")
    terminal.wait_for("100.00% 100 ms 100.00% app.py")


def test_a_zoom_in_the_browser_is_the_filter_of_the_command_line(stackwell, terminal):
    first = next(iter(browser_rows(terminal.screen(), r"\+ ")))
    terminal.press("o")
    terminal.wait_for(f"stacks with {first}")
    terminal.press("t")
    tid = re.search(r"thread app \((\d)\)", terminal.wait_for("thread app"))[1]
    flags = ["--focus", f"^{first}$", "--pid", tid]
    report = json.loads(stackwell("report", "--json", *flags).stdout)
    whole = report["events"][0]["total"]
    for row in report["functions"]:
        terminal.wait_for(f"{100 * row['total'] / whole:.2f}% app.py + {row['name']}")


def test_the_page(stackwell, tmp_path, page, tangle):
    stackwell("convert", "stackwell.data", "-o", "a.html", "--source-path", "/src=.")
    viewer = Viewer(page, tmp_path / "a.html", "#view=functions")
    shown = {row[-2]: tuple(float(cell.split()[0]) for cell in row[:2]) for row in viewer.table()}
    assert shown == tangle.functions
    for name in NAMES:
        viewer.select(name)
        for kind, expected in zip(("callers", "callees"), tangle.around(name), strict=True):
            assert {row[1]: float(row[0][:-1]) for row in viewer.neighbours(kind)} == expected
        lines = {line: float(row[1][:-1]) for line, row in viewer.source().items() if row[1]}
        assert lines == {line: n for (own, line), n in tangle.lines.items() if own == name}
