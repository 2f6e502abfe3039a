"""The page's table, timeline and switches, which must give the command line's numbers."""

import json
import random

import pytest
from playwright.sync_api import expect

from support import recording
from support.viewer import Viewer

ENTER, LEAVE, CALL_SUM = 2, 3, 10
HELPER = 2


@pytest.fixture
def check(stackwell):
    """Compares the table with the report that the same filters give."""

    def duration(nanoseconds):
        return f"{nanoseconds / 1e6:#.3g}".rstrip(".") + " ms" if nanoseconds else ""

    def compare(viewer, *flags):
        report = json.loads(stackwell("report", "input", "--json", *flags).stdout)
        expected = [
            [duration(row["self"]), duration(row["total"]), row["name"]]
            for row in report["functions"]
        ]
        assert expected
        assert sorted([*row[:2], row[-2]] for row in viewer.table()) == sorted(expected), flags

    return compare


def tangle():
    """A second of random stacks with recursion and an interpreter, in two processes."""
    made = recording.Recording()
    loop = made.native("/bin/python3", "_PyEval_EvalFrameDefault", role=recording.PLUMBING)
    choices = [
        *([loop, made.python(name, "/src/app.py", line)] for name in "fg" for line in (3, 4)),
        [made.native("/bin/python3", "PyLong_FromLong", role=HELPER)],
        [made.native("/lib/ext.so", "compute")],
        [made.native("/lib/ext.so", "compute", "mix")],
    ]
    kernel = [made.native("[kernel]", name) for name in ("sys_read", "sys_copy")]
    threads = [made.thread(1, "app"), made.thread(1, "app", 2, "worker"), made.thread(3, "child")]
    dice = random.Random(1)
    for index in range(400):
        frames = [frame for part in dice.choices(choices, k=dice.randint(1, 5)) for frame in part]
        made.sample(index / 400, dice.choice(threads), frames + kernel[: dice.randint(0, 2)])
    made.property("end", str(recording.START + 1000 * recording.MILLISECOND))
    return made


def test_every_switch_gives_the_numbers_of_its_filter(show, page, check):
    viewer = show(tangle(), fragment="#view=functions")
    check(viewer)
    viewer.click("Interpreter", "checkbox")
    check(viewer, "--all-frames")
    viewer.click("kernel")
    check(viewer, "--all-frames", "--hide", "^sys_")
    viewer.click("Interpreter", "checkbox")
    viewer.click("Python")
    check(viewer, "--hide", "^sys_|^f$|^g$")
    viewer.press("Escape")

    page.get_by_label("Process").select_option("1")
    check(viewer, "--pid", "1")
    page.get_by_label("Thread").select_option("1/2")
    check(viewer, "--thread", "worker")
    viewer.drag(0.75, 0.25)
    narrowed = ["--thread", "worker", "--time", "0.25-0.75"]
    check(viewer, *narrowed)
    viewer.select("g")
    viewer.click("Focus")
    check(viewer, *narrowed, "--focus", "^g$")
    viewer.select("compute")
    viewer.click("Hide")
    check(viewer, *narrowed, "--focus", "^g$", "--hide", "compute")


@pytest.mark.parametrize(
    "flags", [["--hide", "^f$"], ["--only-module", "python3"], ["--all-frames", "--time", "0.5-"]]
)
def test_a_filtered_page_has_the_numbers_of_the_report(show, check, flags):
    check(show(tangle(), *flags, fragment="#view=functions"), *flags)


def test_the_table_sorts_and_leads_to_callers_and_callees(example, page):
    def names():
        return [row[2] for row in example.table()]

    example.select("compute")
    assert example.table()[:2] == [
        ["4.00 ms", "4.00 ms", "mix", "ext.so"],
        ["2.00 ms", "8.00 ms", "compute", "ext.so"],
    ]
    assert example.neighbours("callers") == [["60.0%", "main", ""], ["20.0%", "compute", ""]]
    assert [row[:2] for row in example.neighbours("callees")] == [
        *(["40.0%", "mix"], ["20.0%", "compute"], ["20.0%", "write"])
    ]
    page.locator(".callers").get_by_text("main").click()
    expect(page.locator("#details h2")).to_have_text("main")
    example.click("Total")
    assert names()[:2] == ["compute", "main"]
    page.get_by_role("button", name="Function", exact=True).click()
    assert names() == sorted(names())
    page.get_by_role("button", name="Function", exact=True).click()
    assert names() == sorted(names(), reverse=True)
    page.get_by_role("searchbox").fill("write")
    assert names() == ["write", "vfs_write"]


def test_the_timeline_shows_and_chooses_threads_and_times(example, page):
    def green_at(seconds, track):
        x, y = example.track_point(seconds - 0.0005, track)
        red, green, _, alpha = example.colour_at(x, y + 7, "#tracks")
        return alpha and green > red

    assert [bool(green_at(0.4, track)) for track in range(3)] == [True, False, False]
    assert not green_at(0.3, 0)
    example.drag(0.35, 0.85)
    expect(page.locator("#layers")).to_contain_text("kernel 40.0%")
    assert example.name_at(0.5, 5) == "vfs_write"
    example.drag(0.85, 0.95)
    expect(page.locator(".chip")).to_have_text("0.35 – 0.95 s")
    page.mouse.click(*example.track_point(None, 1))
    expect(example.status).to_contain_text("total 100.0% (2.00 ms)")
    page.keyboard.down("Control")
    page.mouse.click(*example.track_point(None, 2))
    page.keyboard.up("Control")
    expect(example.status).to_contain_text("total 100.0% (3.00 ms)")
    example.click("Zoom the timeline in")
    example.drag(0.1, 0.5)
    expect(page.locator(".chip")).to_have_text(["2 threads", "0.41 – 0.65 s"])
    expect(page.locator("#empty")).to_have_text("No sample passes the filters.")


def test_events_are_never_added_together(example, page):
    expect(page.get_by_label("Event").locator("option")).to_have_text(["cpu-clock", "page-faults"])
    page.get_by_label("Event").select_option(label="page-faults")
    expect(page.locator("#trust")).to_contain_text("1 sample, 2 of page-faults")
    expect(page.locator("#layers")).to_have_text("Python 100.0%")
    expect(example.status).to_contain_text("all: total 100.0% (2)")


def test_waiting_can_be_shown_alone_or_left_out(show, page):
    viewer = show("app;main;work 1\napp;main;read;[waiting: I/O] 3\n")
    expect(page.locator("#layers")).to_contain_text("waiting 75.0%")
    viewer.click("waiting")
    expect(viewer.status).to_contain_text("total 100.0% (1)")
    page.get_by_label("State").select_option("waiting")
    assert viewer.name_at(0.99, 4) == "[waiting: I/O]"
    assert viewer.facts()["Total"] == "100.0% (3)"


def test_counted_calls(show, page):
    made = recording.Recording()
    main, parse, leaf = (made.native("/bin/app", name) for name in ("main", "parse", "leaf"))
    thread, traced = made.thread(1, "app"), made.type("traced")
    for frames, calls in [([main], 1), ([main, parse], 20), ([main, parse, leaf], 3000)]:
        own = 6 * recording.MILLISECOND
        made.event(CALL_SUM, -5, thread, traced, made.stack(frames), calls, own, own)
    viewer = show(made)
    expect(page.locator("#timeline")).to_be_hidden()
    assert viewer.name_at(0.1, 3) == "parse"
    assert viewer.facts()["Calls"] == "20"
    viewer.select("parse")
    viewer.click("Calls")
    assert viewer.table()[0] == ["6.00 ms", "6.00 ms", "3,000", "2.00 µs", "leaf", "app"]
    assert viewer.neighbours("callees") == [["33.3%", "leaf", "3,000 calls"]]
    viewer.click("Hide")
    assert [row[:3] for row in viewer.table()][1] == ["12.0 ms", "18.0 ms", "1"]


def test_a_range_cuts_traced_calls_as_the_filter_does(show, check):
    made = recording.Recording()
    main, step = (made.native("/bin/app", name) for name in ("main", "step"))
    thread, traced = made.thread(1, "app"), made.type("traced")
    made.event(ENTER, 0, thread, traced, made.stack([main]))
    for start in (0.1, 0.4, 0.7):
        made.event(ENTER, start, thread, traced, made.stack([main, step]))
        made.event(LEAVE, start + 0.2, thread, traced, made.stack([main, step]))
    made.event(LEAVE, 0.95, thread, traced, made.stack([main]))
    viewer = show(made, fragment="#view=functions&time=0.25-0.75")
    check(viewer, "--time", "0.25-0.75")
    assert viewer.table()[0][:3] == ["300 ms", "300 ms", "2"]


def test_summed_calls_have_no_timeline_and_recursion_is_one_call(stackwell, build, tmp_path, page):
    program = build.program("page/fib.c", "-O0", "-finstrument-functions")
    stackwell("trace", "-o", "t.data", "-o", "t.html", "--", program)
    (row,) = [line for line in stackwell("report", "t.data").stdout.splitlines() if "fib [" in line]
    per_call = " ".join(row.split()[9:11]).replace("us", "µs")
    viewer = Viewer(page, tmp_path / "t.html", "#view=functions")
    expect(page.locator("#timeline")).to_be_hidden()
    assert viewer.table()[0][1:5] == [per_call, "21,891", per_call, "fib"]
    expect(page.locator("#details")).to_contain_text("21,891 calls, 21,890 of them recursive")


def test_samples_without_times_have_no_timeline(show, page):
    viewer = show("app 1/1 [000] 0.000000: 1 cycles:\n\t10 work (/bin/app)\n\n" * 2)
    assert viewer.name_at(0.5, 2) == "work"
    expect(page.locator("#timeline")).to_be_hidden()


def test_large_amounts_fit_their_columns(show, page):
    made = recording.Recording()
    thread, cycles = made.thread(1, "app"), made.type("cycles", "a long unit")
    for name, amount in [("a", 19_398_765), ("b", 999_600), ("c", 99_999), ("d", 123 * 10**15)]:
        stack = made.stack([made.native("/bin/app", name)])
        made.event(CALL_SUM, 0, thread, cycles, stack, amount // 1000, amount, amount)
    viewer = show(made, fragment="#view=functions")
    assert [row[0] for row in viewer.table()] == ["123 P", "19.4 M", "1.00 M", "99,999"]
    cut = "cells => cells.filter(c => c.scrollWidth > c.clientWidth).map(c => c.textContent)"
    assert page.locator("#table-rows span").evaluate_all(cut) == []


def test_your_code_has_the_numbers_of_the_report(show, page, stackwell):
    made = recording.Recording()
    made.source(
        "/src/job.py", "def main():\n    load()\n    np.sort(a)\ndef load():\n    loads(t)\n"
    )
    sort = made.python("sort", "/venv/lib/python3.12/site-packages/numpy/core.py", 9)
    qsort, collector = made.native("/lib/ext.so", "qsort"), made.synthetic("[garbage collection]")
    main = [made.python("main", "/src/job.py", line) for line in (2, 3)]
    load = made.python("load", "/src/job.py", 5)
    for frames, milliseconds in [
        ([main[1], sort, qsort], 40),
        ([main[1], sort, load], 5),
        ([main[0], load, qsort], 20),
        ([main[0], load, collector, qsort], 15),
        ([main[0]], 10),
        ([qsort], 10),
    ]:
        made.sample(0, made.thread(1, "python"), frames, milliseconds * recording.MILLISECOND)
    viewer = show(made)
    viewer.press("4")
    assert viewer.table() == [
        ["50.0 ms", "90.0 ms", "main", "40.0%job.py:3np.sort(a)"],
        ["25.0 ms", "40.0 ms", "load", "25.0%job.py:5loads(t)"],
    ]
    lines = json.loads(stackwell("report", "input", "--json").stdout)["own_lines"]
    assert {row["line"]: row["own"] / 1e6 for row in lines} == {2: 10, 3: 40, 5: 25}
    page.locator(".callees").get_by_text("sort").click()
    expect(page.locator("#details h2")).to_have_text("sort")
    show("app;main 1\n")
    expect(page.get_by_role("tab", name="Your code")).to_be_hidden()
