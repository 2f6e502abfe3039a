"""Profiles of elapsed time: ranges that cut waits, and the threads that matter among idle ones."""

import json
import random

from playwright.sync_api import expect

from support import recording
from support.recording import MILLISECOND, START


def stall():
    """For a second five threads wait. "late" runs from 0.8 s on, and "busy" from 0.1 to 0.4 s."""
    made = recording.Recording()
    wall = made.type("wall")
    serve = [made.native("/bin/app", name) for name in ("main", "serve")]
    wait = [made.native("/lib/libc.so.6", "pthread_cond_wait")]
    wait += [made.native("[kernel]", f"futex{i}") for i in range(30)]
    wait += [made.synthetic("[waiting: lock]")]
    work = [made.native("/bin/app", "work")]
    idle = [(0.405, wait), (0.81, wait), (1, wait)]
    lives = [("idle", idle)] * 5
    lives += [("late", [(0.8, wait), (0.9, work)]), ("busy", [(0.1, wait), (0.4, work)])]
    samples = [
        (end, made.thread(1, "app", tid, name), serve + frames, round((end - start) * 1e9), wall)
        for tid, (name, life) in enumerate(lives, 1)
        for (start, _), (end, frames) in zip([(0, None), *life], life, strict=False)
    ]
    for sample in sorted(samples):
        made.sample(*sample)
    made.property("end", str(START + 1000 * MILLISECOND))
    return made


def offered(page):
    return page.get_by_label("Thread").locator("option").all_text_contents()[1:]


def test_a_range_cuts_waits_as_the_filter_does(show, page, stackwell):
    viewer = show(stall())
    page.get_by_label("Thread").select_option("1/1")
    for start, end, samples in [(0.3, 0.5, 2), (0.55, 0.75, 1), (0.01, 0.21, 1)]:
        viewer.drag(start, end)
        expect(viewer.status).to_contain_text("all: total 100.0% (200 ms)")
        expect(page.locator(".kept")).to_contain_text(f": {samples} sample")
        flags = ["--json", "--thread", "1", "--time", f"{start}-{end}"]
        (report,) = json.loads(stackwell("report", "input", *flags).stdout)["events"]
        assert (report["total"], report["samples"]) == (200 * MILLISECOND, samples)
    page.goto("about:blank")
    viewer = show(stall(), "--time", "0.3-0.7", fragment="#thread=1/1&time=0.6-")
    expect(viewer.status).to_contain_text("all: total 100.0% (100 ms)")


def test_any_range_of_overlapping_waits_is_exact(show, page, stackwell):
    made, dice = recording.Recording(), random.Random(1)
    thread, frames = made.thread(1, "app"), [made.native("/bin/app", "task")]
    ends = sorted(dice.randrange(1, 10**9) for _ in range(300))
    stretches = [(end - dice.randrange(1, 10 ** dice.randint(2, 9)), end) for end in ends]
    for start, end in stretches:
        made.sample(end / 1e9, thread, frames, end - start, made.type("tasks"))
    viewer = show(made)
    for first, last in [(0, 137), (137, 138), (401, 977)]:
        low, high = first * MILLISECOND or -(10**9), last * MILLISECOND
        parts = [min(end, high) - max(start, low) for start, end in stretches]
        parts = [part for part in parts if part > 0]
        time = f"{first / 1000}-{last / 1000}"
        (report,) = json.loads(stackwell("report", "input", "--json", "--time", time).stdout)[
            "events"
        ]
        assert (report["total"], report["samples"]) == (sum(parts), len(parts))
        page.goto(f"{viewer.path.as_uri()}#time={time}")
        expect(page.locator(".kept")).to_contain_text(f": {len(parts)} samples")
        expect(viewer.status).to_contain_text(page.evaluate("formatDuration", sum(parts)))


def test_too_many_cells_make_the_steps_coarser_and_keep_the_sums(show, page):
    made = recording.Recording()
    frames = [made.native("/bin/app", "serve")]
    threads = [made.thread(1, "app", tid) for tid in range(1, 31)]
    for seconds in (4e-7, 8e-7):
        length = len(made.events)
        for thread in threads:
            made.sample(seconds, thread, frames, 150, made.type("wall"))
    made.events += made.events[length:] * 19_000
    viewer = show(made, fragment="#time=0.0010001-0.005")
    expect(page.locator(".chip")).to_have_text("0.001 – 0.005 s")
    expect(viewer.status).to_contain_text("all: total 100.0% (45.0 ms)")


def test_threads_come_by_their_work_and_follow_the_filters(show, page):
    def track_in_sight(position):
        page.mouse.move(*viewer.track_point(None, position))
        return viewer.tooltip.locator("b").text_content()

    page.set_viewport_size({"width": 1366, "height": 768})
    viewer = show(stall())
    assert page.locator("#timeline").evaluate("box => box.scrollHeight == box.clientHeight")
    assert [track_in_sight(at) for at in (0, 1, 6)] == ["busy (7)", "late (6)", "idle (5)"]
    page.get_by_label("State").select_option("running")
    assert offered(page)[:3] == ["busy (7) · 75.0%", "late (6) · 25.0%", "idle (1) · 0.0%"]
    viewer.drag(0.35, 0.95)
    assert offered(page)[:2] == ["late (6) · 66.7%", "busy (7) · 33.3%"]
    assert track_in_sight(0) == "late (6)"
    assert viewer.facts()["In the range"] == "100 ms"
    page.get_by_label("Group by").select_option("thread")
    groups = page.get_by_label("Group", exact=True).locator("option")
    expect(groups).to_have_text(["All groups", "late · 66.7%", "busy · 33.3%"])


def test_a_waiting_thread_shows_the_programs_frames(show, page):
    page.set_viewport_size({"width": 1366, "height": 768})
    viewer = show(stall())
    page.get_by_label("Thread").select_option("1/1")
    viewer.settle()
    assert viewer.name_at(0.5, 3) == "serve"
    expect(page.locator("#to-root")).to_be_hidden()
    viewer.press("2")
    viewer.settle()
    assert "serve" in [viewer.name_at(0.5, depth) for depth in range(12, 22)]
    viewer.click("rows above")
    viewer.settle()
    assert viewer.name_at(0.5, 1) == "[waiting: lock]"


def test_a_choice_without_samples_says_so(example, page):
    page.get_by_label("Process").select_option("200")
    page.get_by_label("Event").select_option(label="page-faults")
    expect(page.locator("#process :checked")).to_have_text("child (200) · no samples")
    expect(page.locator("#empty")).to_have_text("child (200) has no samples of page-faults.")
    page.get_by_label("Process").select_option("")
    expect(example.status).to_contain_text("all: total 100.0% (2)")


def test_the_timeline_stays_in_place_when_the_legend_shrinks(example, page):
    for width in range(900, 1300, 100):
        page.set_viewport_size({"width": width, "height": 768})
        example.settle()
        top = page.locator("#timeline").bounding_box()["y"]
        page.get_by_label("Thread").select_option("100/101")
        assert page.locator("#timeline").bounding_box()["y"] == top
        page.get_by_label("Thread").select_option("")
