"""`report` on a terminal, by its keys."""

import os
import re
import signal

import pytest

from support import recording
from support.recording import MILLISECOND
from support.timeline import CALL_SUM

COLOUR = re.compile(r"\x1b\[[0-9;]*3[1-6]m")


@pytest.fixture
def browse(terminal, stackwell_path, tmp_path):
    def start(*arguments, profile=None, until="? help", **options):
        (tmp_path / "stackwell.data").write_bytes((profile or recording.example()).to_bytes())
        terminal.run(stackwell_path, "report", *arguments, **options)
        return terminal.wait_for(until)

    return start


def names_in_order(screen):
    return re.findall(r"^[\d.% ms]+ \S+ [+-] (\S+)", screen, re.MULTILINE)


def with_one_function(name, file="app.py", line=1):
    profile = recording.Recording()
    profile.sample(0, profile.thread(1, "app"), [profile.python(name, file, line)])
    return profile


def test_where_holds_also_when_the_interpreter_is_switched_on(terminal, browse):
    screen = browse("--where", "thread=python3", "--where", "module=ext.so")
    assert sorted(names_in_order(screen)) == ["compute", "main", "mix"]
    terminal.press("I")
    terminal.wait_for("4 samples", "_PyEval_EvalFrameDefault")


def test_first_screen_has_the_layers_the_trust_and_the_functions(terminal, browse):
    browse()
    terminal.wait_for(
        "python3 app.py",
        "10 samples, 10.0 ms of cpu-clock: Python 10.0%, native 70.0%, kernel 20.0%",
        "90% of stacks complete, 7 samples lost",
        "40.00% 4.00 ms 40.00% ext.so + mix (inlined)",
        "20.00% 2.00 ms 80.00% ext.so + compute",
    )
    assert COLOUR.search(terminal.screen("-e"))
    terminal.press("i")
    terminal.wait_for("Sampler: bpf", "A note from the recorder.", "Events: cpu-clock, page-faults")
    terminal.press("?")
    terminal.wait_for("annotated source")
    terminal.press("q", "q")
    terminal.wait_until_restored()


def test_expanding_shows_callers_and_callees(terminal, browse):
    browse()
    terminal.press("Down", "Enter")
    terminal.wait_for(
        "60.00% app.py called by main",
        "40.00% ext.so calls mix (inlined)",
        "20.00% libc.so.6 + calls write",
        "20.00% ext.so + calls compute",
    )
    terminal.press("Enter")
    terminal.wait_for(without="calls mix")
    terminal.press("e")
    terminal.wait_for("→ vfs_write")
    terminal.press("Down", "c")
    terminal.wait_for("app.py - main", "60.00% ext.so + calls compute")
    terminal.press("C")
    terminal.wait_for(without="calls")
    terminal.press("E")
    terminal.wait_for("called by write", "← main")
    terminal.press("2")
    terminal.wait_for("70.00% 7.00 ms app.py - main", "60.00% 6.00 ms ext.so - compute")


def test_sorting_and_filtering(terminal, browse):
    assert names_in_order(browse())[:2] == ["mix", "compute"]
    terminal.press("s")
    assert names_in_order(terminal.wait_for("▾Total", "+ mix"))[:2] == ["compute", "main"]
    terminal.press("/", "W", "R", "x", "BSpace", "Enter")
    screen = terminal.wait_for("names with 'WR'", "? help", without="compute")
    assert names_in_order(screen) == ["write", "vfs_write"]
    terminal.press("Escape")
    terminal.wait_for("+ compute")


def test_zooms(terminal, browse):
    browse()
    terminal.press("t")
    terminal.wait_for("thread python3 (100): 70.0% of all", "57.14% 4.00 ms 57.14% ext.so + mix")
    terminal.press("d")
    terminal.wait_for("module ext.so: 60.0% of all", without="vfs_write")
    terminal.press("Escape")
    terminal.wait_for("(100): 70.0% of all", "vfs_write")
    terminal.press("t", "k")
    terminal.wait_for("the kernel: 20.0% of all", "100.00% [kernel] + vfs_write", without="mix")
    terminal.press("k", "5")
    terminal.wait_for("20.00% 2.00 ms 101 worker 1 in python3")
    terminal.press("Down", "Enter")
    terminal.wait_for("100.00% 2.00 ms 100.00% ext.so + compute")
    terminal.press("t", "4", "End", "Enter")
    terminal.wait_for("process child (200): 10.0% of all", "0% of stacks complete")
    terminal.press("p", "3")
    terminal.wait_for("60.00% 6.00 ms 80.00% ext.so")


def test_events_interpreter_frames_and_lines(terminal, browse):
    assert "_PyEval" not in browse()
    terminal.press("I")
    terminal.wait_for("70.00% python3 + _PyEval_EvalFrameDefault")
    terminal.press("I", "l")
    terminal.wait_for("compute (ext.c:31)", "compute (ext.c:20)", without="_PyEval")
    terminal.press("Tab")
    terminal.wait_for("2 of page-faults", without="compute")


def test_filters_of_the_command_line_apply(terminal, browse):
    browse("--hide", "mix", "--pid", "100")
    terminal.wait_for("66.67% 6.00 ms 88.89% ext.so + compute", without="+ mix")
    terminal.press("q")
    browse("--focus", "nothing", until="no sample matches --focus 'nothing'")


def test_waiting_time_and_calls_have_columns(terminal, browse):
    profile = recording.Recording()
    thread, main = profile.thread(1, "app"), profile.python("main", "app.py", 1)
    work = profile.python("work", "app.py", 5)
    profile.sample(
        0, thread, [main, profile.native("[waiting]", "[waiting: lock]")], 3 * MILLISECOND
    )
    profile.sample(0, thread, [main, work])
    stack = profile.stack([main, work])
    profile.event(CALL_SUM, 0, thread, profile.type("cpu-clock"), stack, 1234, 0, 0)
    browse(profile=profile)
    terminal.wait_for("Waiting Calls", "100.00% 75.00% app.py + main", "1,234 app.py + work")
    terminal.press("w")
    terminal.wait_for("running: 25.0% of all", without="[waiting")
    terminal.press("w")
    terminal.wait_for("waiting: 75.0% of all", without="work")


def test_source_follows_calls_and_searches(terminal, browse, tmp_path):
    lines = ["def main():", "\tcold()", "\thot()", *[""] * 80, "def hot():", "\tspin # needle"]
    (tmp_path / "app.py").write_text("\n".join(lines))
    profile = recording.Recording()
    thread = profile.thread(1, "app")
    hot = [profile.python("main", "/old/app.py", 3), profile.python("hot", "/old/app.py", 85)]
    profile.sample(0, thread, hot, 3 * MILLISECOND)
    profile.sample(0, thread, [profile.python("main", "/old/app.py", 2)])
    browse("--source-path", ".", profile=profile)
    terminal.press("Down", "a")
    terminal.wait_for("Source of main", "25.00% 25.00% 2 cold()", "75.00% 3 hot() → hot")
    terminal.press("Enter")
    terminal.wait_for("Source of hot", "75.00% 75.00% 85 spin")
    terminal.press("Left", "Tab", "Enter")
    terminal.wait_for("Source of main", "No call was sampled on this line.")
    terminal.type("/NEEDLE\n")
    terminal.wait_for("85 spin # needle")
    terminal.press("q")
    terminal.wait_for("1 Functions")


def test_any_size_will_do(terminal, browse):
    browse()
    for width, height, shown in [(40, 8, "+ mix"), (12, 2, "mix"), (1, 1, ""), (200, 50, "Time")]:
        terminal.resize(width, height)
        terminal.wait_for(shown)
        terminal.press("E", "a", "End", "q", "?", "q", "i", "q", "C", "Home")
    assert "? help" in terminal.wait_for("+ mix", "? help").splitlines()[49]


def test_wide_and_combining_characters_keep_the_columns(terminal, browse):
    profile = with_one_function("解析e\u0301" * 40, "模块模块模块模块模块模块模块.py")
    profile.sample(0, profile.thread(1, "app"), [profile.python("plain", "plain.py", 1)])
    browse(profile=profile)
    terminal.wait_for("+ 解析e\u0301解析", "+ plain")
    rows = [row for row in terminal.screen().splitlines() if " + " in row]
    columns = {len(re.sub("[模块]", "..", row.split("+")[0])) for row in rows}
    assert len(columns) == 1
    assert sum(row.endswith("…") for row in rows) == 1


def test_the_authors_code_stands_above_the_table(terminal, browse):
    browse()
    terminal.wait_for("Your code", "app.py:7")
    terminal.press("y")
    terminal.wait_for("+ compute", without="Your code")


def test_long_names_keep_their_ends(terminal, browse):
    browse(profile=with_one_function("outer::" * 20 + "Table<" + "Key, " * 40 + "int>::insert"))
    terminal.wait_for("+ …outer::", "outer::Table<...>::insert")
    terminal.press(*">" * 9)
    terminal.wait_for("Key, Key")


def test_without_utf_8_or_colour(terminal, browse):
    browse(profile=with_one_function("解é"), before="LC_ALL=C NO_COLOR=1")
    assert terminal.wait_for(r"+ \u89e3\u00e9").isascii()
    assert not COLOUR.search(terminal.screen("-e"))


def test_hostile_names_stay_text(terminal, browse):
    title = terminal.property("pane_title")
    browse(profile=recording.hostile())
    escaped = r"\x1b]0;title\x07\x1b[2J"
    for keys in [("E",), ("2",), ("3",), ("4",), ("5",), ("1", "i"), ("q", "a")]:
        terminal.press(*keys)
        terminal.wait_for(escaped, "stackwell report")
    terminal.wait_for("Source of")
    assert terminal.property("pane_title") == title


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (["--stdio"], {}),
        (["--graph"], {"after": ">graph; head graph"}),
        ([], {"after": "| cat"}),
        ([], {"before": "TERM=dumb"}),
        ([], {"before": "TERM=no-such-terminal"}),
    ],
)
def test_plain_text_where_a_browser_will_not_do(terminal, browse, arguments, options):
    assert "Sampler: bpf" in browse(*arguments, until="status=0", **options)
    assert terminal.property("alternate_on") == "0"


def test_profile_on_standard_input(terminal, browse):
    browse("-", before="echo 'app;outer;inner 3' |")
    terminal.press("Enter")
    terminal.wait_for("called by outer")
    terminal.press("C-c")
    terminal.wait_until_restored()


def test_suspending_and_signals_restore_the_terminal(terminal, browse):
    browse()
    terminal.press("C-z")
    terminal.wait_until_restored(128 + signal.SIGTSTP)
    terminal.run("fg")
    terminal.wait_for("+ mix")
    terminal.press("Enter")
    terminal.wait_for("called by compute")
    os.kill(terminal.command_pid(), signal.SIGTERM)
    terminal.wait_until_restored(128 + signal.SIGTERM)


def test_many_and_deep_stacks(terminal, browse, tmp_path):
    stacks = [f"main;a{i % 100};b{i // 100};leaf{i} 1\n" for i in range(100_000)]
    (tmp_path / "many.folded").write_text("".join(stacks) + "deep;" * 20_000 + "end 100000\n")
    browse("many.folded")
    terminal.press("e", "E", "2", "1")
    terminal.type("/leaf99999\n")
    terminal.press("e")
    terminal.wait_for("called by b999", "← a99")
