"""What a search finds, in the page and in the SVG image alike."""

import pytest
from playwright.sync_api import expect

from support import recording

INSERT = "std::map<std::string, std::vector<int> >::insert<char const*>"


def solver():
    """100 ms in a process and a program called "solver"."""
    made = recording.Recording()

    def own(name):
        return made.native("/bin/solver", name, file="/src/solver.cc", line=1)

    start = [own("main"), made.python("<module>", "/src/train.py", 1)]
    wait = [made.native("/lib/libc.so.6", "read"), made.synthetic("[waiting: lock]")]
    for frames, milliseconds in [
        ([own("solve"), own("solve_step")], 48),
        ([made.python("train", "/src/train.py", 2)], 20),
        (wait, 10),
        ([made.native("/lib/libc.so.6", "libc.so.6+0x1a40")], 1),
        ([own("solver+0x99")], 2),
        ([own("Less::operator()")], 3),
        ([own("Less::operator<")], 4),
        ([own(INSERT)], 5),
        ([made.native("/lib/libz.so.1", "deflate", file="/src/zlib/trees.c", line=1)], 7),
    ]:
        made.sample(0, made.thread(1, "solver-main"), start + frames, milliseconds * 10**6)
    return made.to_bytes()


BY_PLACE = ", by module or file"
ANSWERS = {
    "solve": "Matched 48.0%",
    "train": "Matched 20.0%",
    " train  ": "Matched 20.0%",
    "train (train.py)": "Matched 20.0%",
    "[waiting: lock]": "Matched 10.0%",
    "[waiting: sleep]": "No match",
    "operator()": "Matched 3.0%",
    "operator||": "No match",
    "std::map<…>::insert<…>": "Matched 5.0%",
    "map<...>::insert": "Matched 5.0%",
    "std::map::insert": "Matched 5.0%",
    "defl…": "Matched 7.0%",
    "libc+0x1a40": "Matched 1.0%",
    "libc.so": "Matched 11.0%" + BY_PLACE,
    "libz": "Matched 7.0%" + BY_PLACE,
    "trees.c": "Matched 7.0%" + BY_PLACE,
    "train.py": "Matched 100.0%" + BY_PLACE,
    "in:zlib": "Matched 7.0%" + BY_PLACE,
    "solver-main": "Matched 100.0%",
    "^(train|read)$": "Matched 30.0%",
    "solve_[r-t]": "Matched 48.0%",
    "SOLVE": "No match",
    " ": "",
}


@pytest.mark.parametrize("ending", ["html", "svg"])
def test_search_finds_what_is_shown(stackwell, tmp_path, page, ending):
    stackwell("convert", "-", "-o", f"out.{ending}", stdin=solver())
    page.goto((tmp_path / f"out.{ending}").as_uri())
    answers = {}
    for query in ANSWERS:
        page.get_by_role("searchbox").fill(query)
        answers[query] = page.locator("output").text_content()
    assert answers == ANSWERS
    page.get_by_role("searchbox").fill("train")
    page.get_by_role("button", name="In files").click()
    expect(page.locator("output")).to_have_text("Matched 100.0%" + BY_PLACE)


@pytest.mark.parametrize("ending", ["html", "svg"])
def test_n_goes_through_a_function_and_its_caller(stackwell, tmp_path, page, ending):
    stackwell("convert", "-", "-o", f"out.{ending}", stdin=solver())
    page.goto((tmp_path / f"out.{ending}").as_uri())
    page.get_by_role("searchbox").fill("solve")
    for key, name, position in [
        ("Enter", "solve", "1 of 2"),
        ("n", "solve_step", "2 of 2"),
        ("n", "solve", "1 of 2"),
        ("N", "solve_step", "2 of 2"),
    ]:
        page.keyboard.press(key)
        expect(page.locator("#status")).to_contain_text(f"{name}: total 48.0")
        expect(page.locator("#match-position")).to_have_text(position)


def test_the_table_lists_a_library_and_the_panel_follows_it(show, page):
    viewer = show(solver())
    viewer.select("train")
    page.get_by_role("searchbox").fill("libc.so")
    assert [row[2] for row in viewer.table()] == ["libc.so.6+0x1a40", "read"]
    page.get_by_role("searchbox").fill("deflate")
    expect(page.locator("#details h2")).to_have_text("deflate")
    viewer.click("Hide")
    expect(page.locator(".chip")).to_have_text("without deflate")
    expect(page.locator("#empty")).to_have_text("No function here matches the search.")
    expect(page.get_by_role("button", name="Focus")).to_be_hidden()

    page.get_by_role("searchbox").fill("solve_step")
    page.locator(".callers .neighbour").click()
    expect(page.locator("#table-rows [aria-selected=true] .name")).to_have_text("solve")


def test_the_heading_of_a_long_template_names_its_method(show, page):
    name = f"std::map<{'std::pair<int, std::string>, ' * 20}int>::find"
    show(f"app;{name} 1\n").select(name)
    expect(page.locator("#details h2")).to_have_text("std::map<…>::find")
    page.get_by_text("Whole name").click()
    assert name in page.locator("#details").inner_text()
