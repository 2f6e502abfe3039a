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


def deep_stacks(count, depth):
    """Stacks of one sample each, which part at the root."""
    made = recording.Recording()
    thread = made.thread(1, "app")
    recursion = [made.native("/bin/app", f"recurse<{'int, ' * 40}int>")] * depth
    for index in range(count):
        made.sample(0, thread, [made.native("/bin/app", f"root{index}"), *recursion])
    made.sample(0, thread, [made.native("/bin/app", "wide"), *recursion], count * 10**6)
    return made.to_bytes()


def test_svg_of_deep_stacks_stays_small_and_says_what_it_lacks(show, page):
    path = show(deep_stacks(100, 1000), "svg")
    assert path.stat().st_size < 6e6
    widths = {}
    for group in ElementTree.parse(path).find("*[@id='frames']"):
        _, total, depth = map(int, group.get("data-place").split())
        widths.setdefault(depth, []).append(total)
    assert len(widths[50]) == 101
    assert widths[1002] == [10**8]
    left_out = 2 + 101 * 1001 - sum(map(len, widths.values()))
    expect(page.get_by_text(f"deepest: {left_out:,} frames")).to_be_visible()
    page.get_by_role("searchbox").fill("wide")
    expect(page.locator("output")).to_have_text("Matched at least 50.0%")


def test_svg_draws_nothing_under_what_is_too_narrow(stackwell):
    folded = "".join(f"app;leaf{i};under 1\n" for i in range(20_000))
    image = stackwell("convert", "-", "--to", "svg", "-o", "-", stdin=folded.encode()).stdout
    assert "<title>under" not in image
    assert 1000 < image.count("<title>leaf") <= 1180


def test_svg_names_the_method_of_a_long_template(show, page):
    arguments = "std::pair<int, std::string>, " * 20
    path = show(
        f"app;std::map<{arguments}int>::find 9\napp;ns::Box<{arguments}int>::fill 1\n".encode(),
        "svg",
    )
    written = [group[2].text for group in ElementTree.parse(path).find("*[@id='frames']")]
    assert written[2:] == ["Box<…>::fill", "std::map<…>::find"]
    assert page.locator("#frames text").all_text_contents()[3] == "std::map<…>::find"


def test_svg_wraps_its_notes_and_keeps_its_tools_in_sight(show, page):
    page.set_viewport_size({"width": 1024, "height": 500})
    made = recording.Recording()
    made.property("note", "A long note. " * 30 + "The end.")
    made.sample(0, made.thread(1, "app"), [made.native("/bin/app", f"f{i}") for i in range(60)])
    show(made.to_bytes(), "svg")
    note = page.get_by_text("The end.").bounding_box()
    assert note["x"] + note["width"] <= 1024
    assert note["y"] + note["height"] <= frame(page, "all").bounding_box()["y"]
    page.keyboard.type("/f59\n")
    for part in (frame(page, "f59"), page.get_by_role("searchbox"), page.locator("#legend")):
        expect(part).to_be_in_viewport(ratio=0.9)


def test_svg_has_keys_steps_and_a_dark_theme(show, page):
    page.emulate_media(color_scheme="dark")
    show(EXAMPLE, "svg")
    expect(page.locator("#paper")).to_have_css("fill", "rgb(21, 23, 28)")
    for key in [*["ArrowDown"] * 5, "ArrowRight", "Enter", "t"]:
        page.keyboard.press(key)
    expect(page.locator("#status")).to_contain_text("write: total 20.00%")
    expect(page.locator("#paper")).to_have_css("fill", "rgb(255, 255, 255)")
    page.keyboard.type("/vfs")
    expect(frame(page, "mix")).to_be_hidden()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_be_empty()
    page.reload()
    expect(frame(page, "mix")).to_be_hidden()
    page.go_back()
    expect(frame(page, "mix")).to_be_visible()


@pytest.mark.parametrize("ending", FORMATS)
def test_search_in_a_comparison_gives_both_shares(stackwell, tmp_path, page, ending):
    trunk = ";".join(f"f{i}" for i in range(60))
    (tmp_path / "before").write_text(f"app;{trunk};parse;parse 200\napp;old 800\n")
    (tmp_path / "after").write_text(f"app;{trunk};parse;parse 300\napp;new;parse 50\napp;new 150\n")
    stackwell("diff", "before", "after", "-o", f"out.{ending}")
    page.goto((tmp_path / f"out.{ending}").as_uri())
    page.keyboard.type("/parse\n")
    expect(page.locator("output")).to_have_text("Matched 20.0% before, 70.0% after")
    for part in (page.locator(".cursor"), page.get_by_role("searchbox"), page.locator("#legend")):
        expect(part).to_be_in_viewport(ratio=0.9)


@pytest.mark.parametrize("ending", FORMATS)
def test_a_profile_without_a_command_is_titled_by_its_file(stackwell, tmp_path, page, ending):
    (tmp_path / "checkout.folded").write_text("app;main 1\n")
    stackwell("convert", tmp_path / "checkout.folded", "-o", f"out.{ending}")
    page.goto((tmp_path / f"out.{ending}").as_uri())
    expect(page.locator("h1")).to_have_text("checkout.folded")
