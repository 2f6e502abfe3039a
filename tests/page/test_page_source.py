"""Source in the page, with the cost of each line."""

import re

import pytest
from playwright.sync_api import expect

from support import recording
from support.viewer import Viewer

SCRIPT = """\
def spin():
    total = 0
    for number in range(3_000_000):
        total += number * number  # the hot line
    return total

spin()
"""


@pytest.fixture
def listed(tmp_path):
    """A recursive function at lines 100 to 102 of a file with markup and a secret in it."""
    lines = [f"line {number}" for number in range(1, 301)]
    lines[100] = "\tx = '</script><img src=x onerror=owned=1>' \x1b[2J"
    lines[200] = "secret"
    (tmp_path / "app.py").write_bytes("\n".join(lines).encode().replace(b"line 102", b"bad\xff"))
    made = recording.Recording()
    calling, working = (made.python("walk", str(tmp_path / "app.py"), line) for line in (101, 102))
    native = made.native("/lib/ext.so", "compute", file="/nowhere/ext.c", line=20)
    for index, frames in enumerate([[calling] * 2 + [working]] * 3 + [[calling, native]]):
        made.sample(index, made.thread(1, "app"), frames)
    return made


def test_lines_count_each_sample_once_and_stay_text(show, page, listed, tmp_path):
    viewer = show(listed, "--source-path", tmp_path)
    page.mouse.dblclick(*viewer.point(0.5, 2))
    source = viewer.source()
    assert source[101] == ("", "100.0%", r"    x = '</script><img src=x onerror=owned=1>' \x1b[2J")
    assert source[102] == ("75.0%", "75.0%", r"bad\xff")
    assert source[103] == ("", "", "line 103")
    assert page.evaluate("window.owned") is None
    assert "secret" not in viewer.path.read_text()

    viewer.click("native")
    assert viewer.source()[101][:2] == ("25.0%", "100.0%")
    viewer.click("native")
    viewer.click("Lines", "checkbox")
    viewer.name_at(0.9, 4)
    expect(viewer.status).to_contain_text("walk (app.py:102): total 75.0%")
    viewer.select("compute")
    assert viewer.source() == {20: ("25.0%", "25.0%", "")}
    expect(page.locator(".source")).to_contain_text("No source")


def test_no_source_leaves_only_the_costs(show, page, listed, tmp_path):
    viewer = show(listed, "--source-path", tmp_path, "--no-source")
    assert "line 103" not in viewer.path.read_text()
    viewer.select("walk")
    assert viewer.source() == {101: ("", "100.0%", ""), 102: ("75.0%", "75.0%", "")}
    expect(page.locator(".source")).to_contain_text("--no-source")


def test_recorded_python(stackwell, system_python, page, tmp_path):
    script = tmp_path / "spin.py"
    script.write_text(SCRIPT)
    stackwell("record", "-o", "out.html", "-o", "out.data", "--", system_python, script)
    viewer = Viewer(page, tmp_path / "out.html")
    viewer.select("spin")
    expect(page.locator(".hottest")).to_contain_text("total += number * number")
    expect(page.locator(".source")).not_to_contain_text("changed")

    script.write_text("\n" + SCRIPT)
    stackwell("convert", "out.data", "-o", "changed.html")
    Viewer(page, tmp_path / "changed.html").select("spin")
    expect(page.locator(".hottest")).to_contain_text("total += number * number")
    stackwell("record", "--no-source", "-o", "shared.html", "--", system_python, script)
    assert "the hot line" not in (tmp_path / "shared.html").read_text()


def test_recorded_c(stackwell, build, page, tmp_path):
    stackwell("record", "-o", "out.html", "--", build.program("formats/two_loops.c"))
    viewer = Viewer(page, tmp_path / "out.html")
    viewer.select("churn")
    assert viewer.source()[9][2] == "        sink = sink * 31 + 7;"
    viewer.select("heavy")
    expect(page.locator(".hottest")).to_contain_text("churn(3 * steps);")


def test_every_line_in_the_page_is_listed(show, page, tmp_path):
    (tmp_path / "app.py").write_text("".join(f"line {number}.\n" for number in range(1, 400)))
    path = str(tmp_path / "app.py")
    made = recording.Recording()
    frames = [made.python("<module>", path, 30), made.python("long", path, 9)]
    frames += [made.python("long", path, line) for line in (40, 120)]
    frames += [made.function(None, "traced", file=path, line=200)]
    elsewhere = made.define(recording.FUNCTION, recording.PYTHON, 0, "included", path, 300, 0, 0)
    location = made.part(elsewhere, 1, "/other.py")
    frames += [made.define(recording.FRAME, recording.PYTHON, 0, 0, 0, 1, location)]
    for frame in frames:
        made.sample(0, made.thread(1, "app"), [frame])
    viewer = show(made, "--source-path", tmp_path)
    listed = set()
    for name in ("<module>", "long", "traced", "included"):
        viewer.select(name)
        listed |= {row[2] for row in viewer.source().values() if row[2]}
    assert set(re.findall(r"line \d+\.", viewer.path.read_text())) == listed
    assert not {"line 80.", "line 198.", "line 300."} & listed
