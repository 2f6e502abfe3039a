"""The page's menus for --by and --where."""

import json

import pytest
from playwright.sync_api import expect

from support import recording
from support.pprof import requests
from support.timeline import perf_script


def choose(viewer, menu, text):
    box = viewer.page.get_by_label(menu, exact=True)
    (label,) = [each for each in offered(viewer, menu) if each.partition(" · ")[0] == text]
    box.select_option(label=label)
    viewer.settle()


def offered(viewer, menu):
    return viewer.page.get_by_label(menu, exact=True).locator("option").all_text_contents()


def test_a_label_groups_the_graph_and_a_group_narrows_every_view(show):
    viewer = show(requests().bytes())
    assert viewer.name_at(0.5, 1) == "main.main"
    expect(viewer.page.get_by_label("Group", exact=True)).to_be_hidden()
    choose(viewer, "Group by", "By route")
    names = [viewer.name_at(across, 1) for across in (0.1, 0.35, 0.9)]
    assert names == ["[no route]", "[route=/a]", "[route=/b]"]
    assert offered(viewer, "Group") == [
        "All groups",
        "/b · 53.3%",
        "No route · 26.7%",
        "/a · 20.0%",
    ]

    choose(viewer, "Group", "/b")
    choose(viewer, "Group by", "By size")
    viewer.page.reload()
    viewer.wait_until_open()
    assert [viewer.name_at(across, 1) for across in (0.1, 0.9)] == [
        "[no size]",
        "[size=2048 bytes]",
    ]
    viewer.click("Functions", "tab")
    assert [row[:2] for row in viewer.table()] == [["6.00 ms", "6.00 ms"], ["2.00 ms", "8.00 ms"]]
    viewer.click("route=/b")
    assert [row[:2] for row in viewer.table()] == [["9.00 ms", "9.00 ms"], ["6.00 ms", "15.0 ms"]]


def test_a_zoom_into_a_group_outlasts_a_reload(show):
    viewer = show(requests().bytes(), "--by", "file")
    viewer.page.mouse.click(*viewer.point(0.9, 1))
    viewer.page.reload()
    viewer.wait_until_open()
    assert viewer.name_at(0.05, 1) == "[file=/src/main.go]"


def test_by_adds_a_key_and_opens_the_page_grouped(show):
    assert "By cpu" not in offered(show(perf_script(40, cpus=2)), "Group by")
    viewer = show(perf_script(40, cpus=2), "--by", "cpu,function")
    assert [viewer.name_at(0.9, depth) for depth in (2, 3)] == ["[cpu=1]", "[function=leaf1]"]
    choose(viewer, "Group by", "Not grouped")
    viewer.page.reload()
    viewer.wait_until_open()
    assert viewer.name_at(0.9, 2) == "main"


@pytest.mark.parametrize("profile", [recording.example().to_bytes(), requests().bytes()], ids=len)
def test_every_key_has_the_groups_of_the_report(show, stackwell, profile):
    viewer = show(profile)
    keys = [text.removeprefix("By ") for text in offered(viewer, "Group by")[1:]]
    assert {"process", "pid", "thread", "module", "package", "file"} <= set(keys)
    for key in keys:
        rows = json.loads(stackwell("report", "input", "--json", "--by", key).stdout)["groups"]
        whole = sum(row["total"] for row in rows)
        choose(viewer, "Group by", f"By {key}")
        shown = [text.removesuffix("%").split(" · ") for text in offered(viewer, "Group")[1:]]
        assert {value: float(share) for value, share in shown} == pytest.approx(
            {row["by"][key] or f"No {key}": 100 * row["total"] / whole for row in rows}, abs=0.1
        ), key


def test_keys_and_values_stay_text(show):
    made = recording.Recording()
    for name in recording.HOSTILE_NAMES:
        labels = {name: name, "__proto__": name}
        made.labelled_sample(0, made.thread(1, "app"), [made.python("f", "a.py", 1)], **labels)
    viewer = show(made, "--by", "__proto__")
    assert len(offered(viewer, "Group")) == 1 + len(recording.HOSTILE_NAMES)
    choose(viewer, "Group by", f"By {recording.HOSTILE_NAMES[1]}")
    choose(viewer, "Group", recording.HOSTILE_NAMES[1])
    expect(viewer.page.locator("#filters")).to_contain_text("1 sample")
    assert viewer.page.evaluate("window.owned") is None
