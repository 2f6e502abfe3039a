"""callgrind files, as callgrind_annotate reads them."""

import random
import re
from collections import Counter

import pytest

from support.compiler import need_command
from support.recording import FRAME, FUNCTION, MILLISECOND, PYTHON
from support.timeline import Timeline, traced_calls


@pytest.fixture
def annotate(stackwell, run):
    def convert(*arguments, options=("--auto=no",), **more):
        stackwell("convert", *arguments, "-o", "callgrind.out.1", **more)
        command = need_command("callgrind_annotate")
        result = run(command, "--threshold=100", "--show-percs=no", *options, "callgrind.out.1")
        assert result.stderr == ""
        return result.stdout

    return convert


@pytest.fixture
def costs(annotate):
    """The costs of each "file:function [object]", and of "PROGRAM TOTALS"."""

    def read(*arguments, inclusive="no", **more):
        text = annotate(*arguments, options=["--auto=no", f"--inclusive={inclusive}"], **more)
        rows = re.findall(r"^((?: *(?:[\d,]+|\.) )+) *(.+)$", text, re.MULTILINE)
        return {
            name.strip(): [int(n.replace(",", "").replace(".", "0")) for n in numbers.split()]
            for numbers, name in rows
        }

    return read


def test_objects_files_and_a_column_for_each_event(costs):
    assert {name: row for name, row in costs("in.data").items() if any(row)} == {
        "PROGRAM TOTALS": [10 * MILLISECOND, 2],
        "/src/ext.c:mix [/lib/ext.so]": [4 * MILLISECOND, 0],
        "/src/ext.c:compute [/lib/ext.so]": [2 * MILLISECOND, 0],
        "???:vfs_write [[kernel]]": [2 * MILLISECOND, 0],
        "???:write [/lib/libc.so.6]": [MILLISECOND, 0],
        "/src/app.py:main [[Python]]": [MILLISECOND, 2],
    }
    assert costs("in.data", "--event", "page-faults")["PROGRAM TOTALS"] == [2]


def test_totals_are_those_of_the_stacks_whatever_the_recursion(costs):
    choose = random.Random(1)
    stacks = [choose.choices("abcde", k=choose.randint(1, 12)) for _ in range(200)]
    text = "".join(f"app;{';'.join(stack)} {weight}\n" for weight, stack in enumerate(stacks, 1))
    own, total = Counter(), Counter()
    for weight, stack in enumerate(stacks, 1):
        own[stack[-1]] += weight
        total.update(dict.fromkeys(stack, weight))
    for inclusive, expected in (("no", own), ("yes", total)):
        found = costs("-", stdin=text, inclusive=inclusive)
        assert {name: found[f"???:{name} [???]"][0] for name in "abcde"} == expected
        assert found["PROGRAM TOTALS"] == [own.total()]


def test_namesakes_without_a_file_stay_apart(costs, tmp_path):
    timeline = Timeline()
    frames = [timeline.code(path, 1, "read") for path in ("/a.so", "/b.so", "/c/b.so")]
    timeline.sample(0, timeline.thread(1, "app"), frames, 5)
    timeline.save(tmp_path / "a.data")
    found = costs("a.data", inclusive="yes")
    assert list(found.values()) == [[5]] * 5
    assert "???:read (in b.so) [/b.so]" in found


def test_costs_and_calls_stand_at_their_lines(annotate, tmp_path_factory, tmp_path):
    folder = tmp_path_factory.mktemp("source")
    (folder / "app.py").write_text("def main():\n    own\n    call\n")
    (folder / "part.py").write_text("included\n")
    timeline = Timeline()
    thread = timeline.thread(1, "app")
    source = str(folder / "app.py")
    main = timeline.define(FUNCTION, PYTHON, 0, "main", source, 1, 0, 0)
    place = timeline.part(main, 1, str(folder / "part.py"))
    work = timeline.native("/ext.so", "work")
    timeline.sample(0, thread, [timeline.python("main", source, 2)], 11)
    timeline.sample(1, thread, [timeline.python("main", source, 3), work], 22)
    timeline.sample(2, thread, [timeline.define(FRAME, PYTHON, 0, 0, 0, 1, place)], 33)
    timeline.save(tmp_path / "a.data")
    text = annotate("a.data", options=["--auto=yes"])
    assert re.search(r"11 +own\n.* call\n *22 +=> \?\?\?:work \(1x\)", text)
    assert re.search(r"33 +included", text)


def test_counted_calls_are_kept(annotate, tmp_path):
    traced_calls().save(tmp_path / "calls.data")
    text = annotate("calls.data", options=["--auto=no", "--tree=calling"])
    assert re.search(r"5,000,000 +> +\?\?\?:work \(2x\)", text)
    assert "not counted" not in text


def test_hostile_names_stay_text(costs, printable_names):
    found = costs("hostile.data")
    assert found.pop("PROGRAM TOTALS") == [6]
    own = {name for name, row in found.items() if row == [1]}
    assert own == {f"{name}:{name} [{name}]" for name in printable_names}


def test_names_that_look_like_the_format(costs):
    names = ["(1)", "(2) x", "fn=a", "#1", "0 5"]
    found = costs("-", stdin="".join(f"app;{name} 1\n" for name in names))
    assert all(found[f"???:{name} [???]"] == [1] for name in names)


def test_a_long_command_leaves_the_events_where_kcachegrind_looks(annotate, tmp_path):
    timeline = Timeline()
    timeline.property("command", "app " + "argument " * 1000)
    timeline.sample(0, timeline.thread(1, "app"), [])
    timeline.save(tmp_path / "a.data")
    assert "Profiled target:  app argument" in annotate("a.data", "--arguments")
    assert b"\nevents:" in (tmp_path / "callgrind.out.1").read_bytes()[:2047]
