"""`report`, and the command line as a whole."""

import json
import re

import pytest

from support import recording
from support.recording import MILLISECOND


@pytest.fixture(autouse=True)
def example(tmp_path):
    (tmp_path / "stackwell.data").write_bytes(recording.example().to_bytes())


@pytest.fixture
def report(stackwell):
    def as_json(*arguments, **options):
        return json.loads(stackwell("report", "--json", *arguments, **options).stdout_bytes)

    return as_json


def costs(result):
    return {
        row["name"]: (row["self"] / MILLISECOND, row["total"] / MILLISECOND)
        for row in result["functions"]
    }


def squeezed(text):
    return [re.sub(" +", " ", line.strip()) for line in text.splitlines()]


def test_json_says_how_far_it_can_be_trusted(report):
    result = report()
    assert (result["sampler"], result["lost"], result["complete_stacks"]) == ("bpf", 7, 0.9)
    assert [(gap["name"], gap["share"]) for gap in result["gaps"]] == [
        ("[broken: no unwind rules]", 0.1)
    ]
    assert result["notes"] == ["A note from the recorder."]
    assert result["events"][1:] == [
        {"name": "cpu-clock", "unit": "nanoseconds", "samples": 10, "total": 10 * MILLISECOND},
        {"name": "page-faults", "unit": "count", "samples": 1, "total": 2},
    ]


def test_recursion_counts_once_and_inlined_functions_own_their_time(report):
    assert costs(report()) == {
        "mix": (4, 4),
        "compute": (2, 8),
        "vfs_write": (2, 2),
        "main": (1, 7),
        "write": (1, 3),
        "[broken: no unwind rules]": (0, 1),
    }


def test_functions_say_where_they_are(report):
    rows = {row["name"]: row for row in report()["functions"]}
    places = {name: (row["module"], row["kind"], row["file"]) for name, row in rows.items()}
    assert places["main"] == ("app.py", "python", "/src/app.py")
    assert places["mix"] == ("ext.so", "native", "/src/ext.c")
    assert places["vfs_write"] == ("[kernel]", "kernel", "")
    assert rows["mix"]["inlined_into"] == "compute"


def test_processes_and_threads(report):
    result = report()
    assert result["processes"][0] == {
        "pid": 100,
        "name": "python3",
        "total": 9 * MILLISECOND,
        "user": 7 * MILLISECOND,
        "kernel": 2 * MILLISECOND,
    }
    threads = [(row["tid"], row["name"], row["total"] / MILLISECOND) for row in result["threads"]]
    assert threads == [(100, "python3", 7), (101, "worker 1", 2), (200, "child", 1)]


def test_filters_recompute_the_totals(stackwell, report):
    assert report("--only-module", "ext*")["events"][1]["total"] == 8 * MILLISECOND
    lines = squeezed(stackwell("report", "--only-module", "ext*").stdout)
    assert "50.00% 4.00 ms 100.00% 8.00 ms ext.so compute" in lines
    assert [row["self"] for row in report("--event", "page-faults")["functions"]] == [2]


def test_lines_split_a_function(report):
    rows = [row for row in report("--lines")["functions"] if row["name"] == "compute"]
    assert {row["line"]: row["total"] / MILLISECOND for row in rows} == {20: 4, 31: 4}


def test_text_report(stackwell):
    lines = squeezed(stackwell("report", "-i", "stackwell.data").stdout)
    assert lines[:6] == [
        "Command: python3",
        "Sampler: bpf",
        "Samples: 10 samples, 10.0 ms of cpu-clock, recorded over 1.00 s",
        "Layers: Python 10.0%, native 70.0%, kernel 20.0%",
        "Modes: user 80.0%, kernel 20.0%",
        "Trust: 90% of stacks complete, 7 samples lost",
    ]
    assert "-fasynchronous-unwind-tables" in lines[6]
    assert "90.00% 9.00 ms 70.00% 20.00% 100 python3" in lines
    first_row = lines[lines.index("Self Total Module Function") + 1]
    assert first_row == "40.00% 4.00 ms 40.00% 4.00 ms ext.so mix [inlined in compute]"


def test_graph_gives_callers_and_callees(stackwell, report):
    lines = squeezed(stackwell("report", "--graph").stdout)
    start = lines.index("20.00% 2.00 ms 80.00% 8.00 ms ext.so compute")
    assert lines[start + 1 : start + 4] == [
        "60.00% 6.00 ms app.py called by main",
        "20.00% 2.00 ms ext.so called by compute",
        "40.00% 4.00 ms ext.so calls mix [inlined in compute]",
    ]
    result = report("--graph")
    heaviest = result["graph"][0]
    names = [result["functions"][heaviest[end]]["name"] for end in ("caller", "callee")]
    assert (names, heaviest["total"]) == (["main", "compute"], 6 * MILLISECOND)


@pytest.mark.parametrize("options", [[], ["--graph", "--lines"], ["--json"], ["--thread", "none"]])
def test_hostile_names_do_not_reach_the_terminal(stackwell, options):
    result = stackwell("report", "-", *options, stdin=recording.hostile().to_bytes(), status=None)
    text = result.stdout_bytes.decode() + result.stderr
    assert "window.owned" in text
    assert text.replace("\n", "").isprintable()


def test_json_keeps_names_as_they_are(report):
    names = set(costs(report("-", stdin=recording.hostile().to_bytes())))
    assert names >= set(recording.HOSTILE_NAMES[:-1])


def test_a_recording_without_samples(stackwell, report):
    empty = recording.Recording().to_bytes()
    assert report("-", stdin=empty)["functions"] == []
    assert "0 samples" in stackwell("report", "-", "--graph", stdin=empty).stdout


def test_help_and_version(stackwell):
    assert re.fullmatch(r"stackwell \d+\.\d+\.\d+\n", stackwell("--version").stdout)
    commands = re.findall(r"^  (\w+)  +\w", stackwell("--help").stdout, re.MULTILINE)
    assert {"report", "convert"} <= set(commands)
    for command in commands:
        text = stackwell(command, "--help").stdout
        assert text.startswith(f"Usage: stackwell {command}")
        assert stackwell("help", command).stdout == text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "usage"),
        ("reprot", "no command 'reprot'"),
        ("help reprot", "no command 'reprot'"),
        ("report --nonsense", "no option --nonsense"),
        ("report --json -zg", "no option -z"),
        ("report --pid", "--pid needs a value"),
        ("report --pid 12x", "not a process id"),
        ("report --time 3", "not a range"),
        ("report --time 3-1", "does not end after"),
        ("report --focus (", "not a regular expression"),
        ("convert stackwell.data", "needs an output"),
        ("convert -o out.svg", "needs a file"),
        ("convert stackwell.data -o out.png", "*.svg"),
        ("convert stackwell.data -o out --to png", "no output format 'png'"),
        ("convert stackwell.data -o out.svg -o ./out.svg", "given twice"),
    ],
)
def test_wrong_usage(stackwell, line, message):
    result = stackwell(*line.split(), status=2)
    assert message in result.stderr
    assert result.stdout == ""
