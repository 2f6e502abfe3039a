"""The page's table, timeline and switches, which must give the command line's numbers."""

import json
import random

import pytest
from playwright.sync_api import expect

from support import recording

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


def test_too_many_cells_make_the_steps_coarser_and_keep_the_sums(show, page, check):
    made = recording.Recording()
    call = made.type("traced"), made.stack([made.native("/bin/app", "serve")])
    threads = [made.thread(1, "app", tid) for tid in range(1, 25)]
    for tag, seconds in [(ENTER, 0), (LEAVE, 0.0095)]:
        for thread in threads:
            made.event(tag, seconds, thread, *call)
    viewer = show(made, fragment="#view=functions&time=0.0010001-0.005")
    expect(page.locator(".chip")).to_have_text("0.001 – 0.005 s")
    check(viewer, "--time", "0.001-0.005")
