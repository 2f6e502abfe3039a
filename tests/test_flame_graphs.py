"""The SVG image, and what the HTML page has in common with it. tests/page has the rest."""

from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from support import recording

EXAMPLE = recording.example().to_bytes()
FORMATS = ["html", "svg"]


@pytest.fixture
def show(stackwell, tmp_path, page):
    def convert_and_open(profile, ending):
        stackwell("convert", "-", "-o", f"out.{ending}", stdin=profile)
        page.goto((tmp_path / f"out.{ending}").as_uri())
        if ending == "html":
            expect(page.get_by_role("searchbox")).to_be_visible()
        return tmp_path / f"out.{ending}"

    return convert_and_open


def frame(page, name):
    return page.locator("#frames > g").filter(has=page.locator(f"title:text-matches('^{name}')"))


@pytest.mark.parametrize("ending", FORMATS)
def test_the_header_gives_layers_and_trust(show, page, ending):
    show(EXAMPLE, ending)
    for text in [
        "python3",
        "Python 10.0%",
        "kernel 20.0%",
        "10 samples, 10.0 ms of cpu-clock, 90% of stacks complete, 7 samples lost",
        "A note from the recorder.",
    ]:
        expect(page.get_by_text(text).locator("visible=true").last).to_be_visible()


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


def test_hostile_names_stay_text_in_svg(show, page):
    path = show(recording.hostile().to_bytes(), "svg")
    assert "\x1b" not in path.read_text(encoding="utf-8")
    names = {title.split("\n")[0] for title in page.locator("title").all_text_contents()}
    assert names >= {*recording.HOSTILE_NAMES[:3], r"a;b\x0ac 7\x0d", r"bad\xff\xc3utf\uffff"}
    assert page.evaluate("window.owned") is None


@pytest.mark.parametrize("ending", FORMATS)
def test_a_profile_without_samples_says_so(show, page, ending):
    show(recording.Recording().to_bytes(), ending)
    expect(page.get_by_text("0 samples, 0 samples lost")).to_be_visible()
