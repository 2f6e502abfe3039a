"""The HTML page and the SVG image, used as a person would use them."""

from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from support import recording

ROW_HEIGHT = 19
EXAMPLE = recording.example().to_bytes()
FORMATS = ["html", "svg"]


@pytest.fixture
def show(stackwell, tmp_path, page):
    def convert_and_open(profile, ending):
        stackwell("convert", "-", "-o", f"out.{ending}", stdin=profile)
        page.goto((tmp_path / f"out.{ending}").as_uri())
        return tmp_path / f"out.{ending}"

    return convert_and_open


def point(page, across, depth):
    """A point of the canvas, `across` being from 0 to 1."""
    box = page.locator("canvas").bounding_box()
    return box["x"] + across * box["width"], box["y"] + (depth + 0.5) * ROW_HEIGHT


def name_at(page, across, depth):
    page.mouse.move(*point(page, across, depth))
    tooltip = page.locator("#tooltip")
    return tooltip.locator("b").text_content() if tooltip.is_visible() else None


def colour_at(page, across, depth):
    return page.locator("canvas").evaluate(
        "(canvas, [across, y]) =>"
        " [...canvas.getContext('2d').getImageData(across * canvas.width, y, 1, 1).data]",
        [across, depth * ROW_HEIGHT + 2],
    )


def frame(page, name):
    return page.locator("#frames > g").filter(has=page.locator(f"title:text-matches('^{name}')"))


@pytest.mark.parametrize("ending", FORMATS)
def test_the_header_gives_layers_and_trust(show, page, ending):
    show(EXAMPLE, ending)
    for text in [
        "python3 app.py",
        "Python 10.0%",
        "kernel 20.0%",
        "10 samples, 10.0 ms of cpu-clock, 90% of stacks complete, 7 samples lost",
        "A note from the recorder.",
    ]:
        expect(page.get_by_text(text).last).to_be_visible()


@pytest.mark.parametrize("ending", FORMATS)
@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("compute", "Matched 80.0%"),
        ("^(mix|vfs)", "Matched 60.0%"),
        ("main (app", "Matched 70.0%"),
        ("MIX", "No match"),
    ],
)
def test_search_counts_each_sample_once(show, page, ending, query, answer):
    show(EXAMPLE, ending)
    page.keyboard.press("/")
    page.keyboard.type(query)
    expect(page.locator("output")).to_have_text(answer)
    page.keyboard.press("Escape")
    expect(page.locator("output")).to_have_text("")


def test_html_tooltip(show, page):
    show(EXAMPLE, "html")
    assert name_at(page, 0.5, 4) == "mix"
    assert page.locator("#tooltip dd").all_text_contents() == [
        *["40.0% (4.00 ms)"] * 2,
        *["4", "inlined", "/lib/ext.so", "/src/ext.c:1"],
    ]
    assert name_at(page, 0.5, 5) is None


def test_html_colours_follow_layers_search_and_theme(show, page):
    show(EXAMPLE, "html")
    python, native, kernel = (colour_at(page, 0.85, depth)[:3] for depth in (2, 3, 5))
    assert [colour.index(max(colour)) for colour in (native, kernel, python)] == [0, 1, 2]
    page.get_by_role("button", name="Theme").click()
    assert sum(colour_at(page, 0.85, 3)[:3]) < sum(native)
    page.get_by_role("searchbox").fill("compute")
    assert colour_at(page, 0.85, 3) == [0xA6, 0x2F, 0xBB, 0xFF]


def test_html_zooms_and_flips_by_clicking(show, page):
    show(EXAMPLE, "html")
    page.mouse.click(*point(page, 0.8, 4))
    assert name_at(page, 0.01, 5) == name_at(page, 0.99, 5) == "vfs_write"
    assert name_at(page, 0.01, 2) == "main"
    page.get_by_role("button", name="Reset zoom").click()
    assert name_at(page, 0.01, 1) == "child"
    page.get_by_role("button", name="Flip").click()
    rows = page.locator("canvas").bounding_box()["height"] / ROW_HEIGHT
    assert name_at(page, 0.01, rows - 2) == "child"


def test_html_by_keyboard(show, page):
    show(EXAMPLE, "html")
    for key in ["ArrowDown"] * 5 + ["ArrowRight", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#status")).to_contain_text("write: total 20.0%")
    assert name_at(page, 0.01, 4) == "write"
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Reset zoom")).to_be_disabled()


def test_html_reaches_the_end_of_a_deep_stack(show, page):
    show("app" + ";recurse" * 2000 + ";bottom 1\napp;other 1\n", "html")
    page.get_by_role("searchbox").fill("bottom")
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("bottom: total 50.0%")
    rows = page.locator("canvas").bounding_box()["height"] / ROW_HEIGHT
    page.wait_for_function("() => new Promise(done => requestAnimationFrame(() => done(true)))")
    assert name_at(page, 0.75, rows - 1) == "bottom"


def test_html_draws_and_searches_100_000_narrow_stacks(show, page):
    show("".join(f"app;group{i % 100};leaf{i} 1\n" for i in range(100_000)), "html")
    assert name_at(page, 0.5, 3).startswith("leaf")
    page.get_by_role("searchbox").fill(r"leaf\d*7$")
    expect(page.locator("output")).to_have_text("Matched 10.0%")


def test_svg_zooms_by_clicking(show, page):
    show(EXAMPLE, "svg")

    def share_of_width(name):
        widths = [frame(page, n).locator("rect").bounding_box()["width"] for n in (name, "all")]
        return widths[0] / widths[1]

    assert share_of_width("mix") == pytest.approx(0.4, abs=0.01)
    frame(page, "main").click()
    assert share_of_width("mix") == pytest.approx(4 / 7, abs=0.01)
    expect(frame(page, "child")).to_be_hidden()
    page.get_by_text("Reset zoom").first.click()
    expect(frame(page, "child")).to_be_visible()


def test_svg_is_whole_without_its_script(stackwell):
    image = ElementTree.fromstring(
        stackwell("convert", "-", "--to", "svg", "-o", "-", stdin=EXAMPLE).stdout_bytes
    )
    frames = {group[2].text: group for group in image.find("*[@id='frames']")}
    title, box, _ = frames["mix"]
    assert title.text.splitlines()[:3] == [
        "mix",
        "total 40.00% (4.00 ms), self 40.00% (4.00 ms)",
        "inlined in ext.so",
    ]
    assert float(box.get("width")) == pytest.approx(
        0.4 * float(frames["all"][1].get("width")), 0.01
    )


@pytest.mark.parametrize("ending", FORMATS)
def test_hostile_names_stay_text(show, page, ending):
    path = show(recording.hostile().to_bytes(), ending)
    assert "\x1b" not in path.read_text(encoding="utf-8")
    if ending == "html":
        count = len(recording.HOSTILE_NAMES)
        names = {name_at(page, (index + 0.5) / count, 2) for index in range(count)}
    else:
        names = {title.split("\n")[0] for title in page.locator("title").all_text_contents()}
    assert names >= {*recording.HOSTILE_NAMES[:3], r"a;b\x0ac 7\x0d", r"bad\xff\xc3utf\uffff"}
    assert page.evaluate("window.owned") is None


@pytest.mark.parametrize("ending", FORMATS)
def test_a_profile_without_samples_says_so(show, page, ending):
    show(recording.Recording().to_bytes(), ending)
    expect(page.get_by_text("0 samples, 0 samples lost")).to_be_visible()
