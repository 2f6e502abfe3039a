"""The options that commands share, and the help that is made from them."""

import re

import pytest

from support.folded import read_folded

COMMANDS = ("record", "trace", "top", "report", "convert", "diff", "dump", "doctor")
FILTERS = {"--thread", "--state", "--focus", "--hide", "--only-module", "--all-frames", "--lines"}
SCRIPT = """\
import time
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))
def brief(): burn(0.004)
def first(): burn(0.1)
def second(): burn(0.1)
brief(), first(), second()
"""


def rows_of(stackwell, command):
    """The names, the value and the text of each option in the help."""
    text = stackwell(command, "--help").stdout
    assert max(map(len, text.splitlines())) <= 100
    rows = re.findall(r"^  (-\S+(?: -\S+)?)( \S+)?(.*(?:\n {23}.*)*)", text, re.MULTILINE)
    return [(names.split(", "), value, " ".join(words.split())) for names, value, words in rows]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_name_in_the_help_is_parsed_as_the_help_says(stackwell, command):
    rows = rows_of(stackwell, command)
    names = [name for row in rows for name in row[0]]
    assert len(names) == len(set(names))
    assert all(text for _, _, text in rows)
    for names, value, _ in rows:
        for name in names:
            if value:
                assert f"{name} needs a value" in stackwell(command, name, status=2).stderr
            else:
                assert stackwell(command, name, "--help").stdout.startswith("Usage:")


def test_the_commands_that_record_share_their_options(stackwell):
    record, trace, top = (
        {row[0][-1]: row for row in rows_of(stackwell, command)} for command in COMMANDS[:3]
    )
    assert set(trace) - set(record) == {"--only", "--probes", "--timeline", "--print"}
    assert set(top) - set(record) == {"--interval", "--half-life", "--stdio"}
    for other in (trace, top):
        assert FILTERS | {"--duration", "--as-root", "--source-path"} <= set(other)
        assert all(other[name] == record[name] for name in set(other) & set(record))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("report --json=yes", "--json takes no value\n  See `stackwell report --help`."),
        ("report --event a --event b", "--event is given twice\n  Events are never added"),
        ("record --every 1s true", "--every applies only to --push\n  Add --push URL, or"),
        ("top --frequency 0 true", "-F needs a positive whole number"),
        ("trace --focus ( true", "--focus: "),
        ("trace --wall true", "trace has no option --wall"),
    ],
)
def test_wrong_options(stackwell, line, message):
    assert message in stackwell(*line.split(), status=2).stderr


@pytest.mark.parametrize("command", ["record", "trace"])
def test_filters_apply_to_all_but_the_recording(stackwell, system_python, tmp_path, command):
    options = ("--focus", "^first", "--hide", "^burn", "-o", "out.folded", "-o", "out.data")
    result = stackwell(command, *options, "--", system_python, "-c", SCRIPT)
    assert "Filtered by --focus" in result.stderr
    frames = read_folded(tmp_path / "out.folded").frames()
    assert "first (<string>)" in frames
    assert not {"second (<string>)", "burn (<string>)"} & set(frames)
    whole = stackwell("convert", "out.data", "-o", "-").stdout
    assert "second (<string>);burn (<string>)" in whole


def test_a_narrow_filter_does_not_make_the_run_empty(stackwell, system_python, tmp_path):
    stackwell("record", "--", system_python, "-c", SCRIPT.replace("second", "earlier"))
    # Whether a sample meets so brief a call is left to chance, and without one the filter fails.
    stackwell.start("record", "--focus", "^brief", system_python, "-c", SCRIPT).popen.wait()
    assert "second" in stackwell("report").stdout
    assert not list(tmp_path.glob("*empty*"))
