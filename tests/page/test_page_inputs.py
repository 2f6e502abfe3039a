"""The page with odd, hostile and large profiles, and on odd screens."""

import pytest
from playwright.sync_api import expect

from support import recording
from support.viewer import Viewer


def test_hostile_names_stay_text_everywhere(show, page):
    viewer = show(recording.hostile())
    assert "\x1b" not in viewer.path.read_text(encoding="utf-8")
    count = len(recording.HOSTILE_NAMES)
    names = {viewer.name_at((index + 0.5) / count, 2) for index in range(count)}
    assert names >= {*recording.HOSTILE_NAMES[:3], r"a;b\x0ac 7\x0d", r"bad\xff\xc3utf\uffff"}
    viewer.click("Functions", "tab")
    assert {row[2] for row in viewer.table()} == names
    for name in recording.HOSTILE_NAMES[:3]:
        expect(page.locator("#remarks")).to_contain_text(name)
        expect(page.get_by_label("Process")).to_contain_text(name)
        viewer.select(name)
        viewer.click("Focus")
        page.reload()
        expect(page.locator("#details h2")).to_have_text(name)
        viewer.click("focus on")
    assert page.evaluate("window.owned") is None
    expect(page.locator("img")).to_have_count(0)


def test_an_empty_profile_says_so_in_every_view(show, page):
    viewer = show(recording.Recording())
    for key in "123":
        viewer.press(key, "ArrowDown", "ArrowRight", "Enter", "n", "s", "o", "h", "z", "End")
        expect(page.get_by_text("There are no samples.").first).to_be_visible()


def test_sums_have_no_timeline(show, page, stackwell):
    pprof = stackwell(
        "convert", "-", "--to", "pprof", "-o", "-", stdin=recording.example().to_bytes()
    )
    viewer = show(pprof.stdout_bytes)
    expect(page.locator("#timeline")).to_be_hidden()
    expect(viewer.status).to_contain_text("total 100.0% (10.0 ms)")
    page.get_by_label("Process").select_option("200")
    expect(viewer.status).to_contain_text("total 100.0% (1.00 ms)")


def test_the_end_of_the_deepest_stack_is_reached(show, page):
    viewer = show("app" + ";recurse" * 2047 + ";bottom 1\napp;other 1\n")
    page.get_by_role("searchbox").fill("bottom")
    viewer.press("Enter")
    expect(viewer.status).to_contain_text("bottom: total 50.0%")
    viewer.settle()
    assert viewer.name_at(0.75, -1) == "bottom"
    viewer.press("2")
    viewer.settle()
    assert viewer.name_at(0.25, 1) == "bottom"


def test_100_000_narrow_stacks_are_drawn_and_searched(show, page):
    viewer = show("".join(f"app;group{i % 100};leaf{i} 1\n" for i in range(100_000)))
    assert viewer.name_at(0.5, 3).startswith("leaf")
    page.get_by_role("searchbox").fill(r"leaf\d*7$")
    expect(page.locator("output")).to_have_text("Matched 10.0%")
    viewer.click("Functions", "tab")
    expect(viewer.status).to_have_text("10,000 functions")


def test_thousands_of_threads_of_a_tracepoint(show, page):
    sample = "w{0} 1/{0} [000] {1:.6f}: sched:sched_wakeup: x=1\n\t10 work{0} (/bin/app)\n\n"
    viewer = show("".join(sample.format(tid, 100 + tid / 1000) for tid in range(1, 3001)))
    expect(page.get_by_label("Thread").locator("option")).to_have_count(3001)
    page.locator("#timeline").evaluate("timeline => timeline.scrollTop = 2000 * 18")
    viewer.settle()
    page.mouse.click(*viewer.track_point(None, 0))
    assert viewer.name_at(0.5, 2) == "work2001"


def test_a_narrow_dense_screen(example, browser):
    size, scale = {"width": 360, "height": 700}, 2.5
    with browser.new_context(viewport=size, device_scale_factor=scale, offline=True) as context:
        viewer = Viewer(context.new_page(), example.path)
        canvas = viewer.page.locator("#canvas")
        assert canvas.evaluate("c => c.width / c.clientWidth") == pytest.approx(scale, abs=0.01)
        assert viewer.name_at(0.85, 5) == "vfs_write"
        red, green, *_ = viewer.colour_at(*viewer.point(0.88, 5))
        assert green > red
        for key in "1s3":
            viewer.press(key)
            assert viewer.page.evaluate("document.documentElement.scrollWidth") == size["width"]
