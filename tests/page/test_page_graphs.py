"""The page's flame graphs: pointing, zooming, searching, the keys, the themes and the URL."""

from playwright.sync_api import expect

from support import recording


def test_the_tooltip_and_the_colours(example, page):
    assert example.name_at(0.5, 4) == "mix"
    assert example.facts() == {
        "Total": "40.0% (4.00 ms)",
        "Self": "40.0% (4.00 ms)",
        "Samples": "4",
        "Layer": "inlined",
        "Module": "/lib/ext.so",
        "File": "/src/ext.c:1",
    }
    assert example.name_at(0.5, 5) is None

    def colour(depth):
        return example.colour_at(*example.point(0.85, depth))[:3]

    python, native, kernel = map(colour, (2, 3, 5))
    assert [each.index(max(each)) for each in (native, kernel, python)] == [0, 1, 2]
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_class("dark")
    assert sum(colour(3)) < sum(native)
    page.get_by_role("searchbox").fill("compute")
    assert colour(3) == [0xA6, 0x2F, 0xBB]
    example.click("Theme")
    assert colour(3) == [0xE5, 0x8C, 0xF5]


def test_zooming_sorting_and_flipping_by_clicking(example, page):
    page.mouse.click(*example.point(0.8, 4))
    assert example.name_at(0.01, 5) == example.name_at(0.99, 5) == "vfs_write"
    assert example.name_at(0.01, 2) == "main"
    for switch in ["Interpreter", "Lines"] * 2:
        example.click(switch, "checkbox")
        expect(example.status).to_contain_text("write: total 20.0%")
    page.get_by_role("searchbox").fill("vfs|mix")
    expect(page.locator("output")).to_have_text("Matched 60.0% of all, 100.0% of the zoom")
    example.click("Reset zoom")
    assert example.name_at(0.01, 1) == "child"
    example.click("By size", "checkbox")
    assert example.name_at(0.01, 1) == "python3"
    example.click("Flip", "checkbox")
    assert example.name_at(0.01, -2) == "python3"


def test_the_inverted_graph_starts_with_own_time(example, page):
    example.click("Inverted", "tab")
    assert [example.name_at(0.2, depth) for depth in range(1, 6)] == [
        *("mix", "compute", "main", "python3", None)
    ]
    assert [example.name_at(0.5, depth) for depth in range(1, 5)] == [*["compute"] * 3, "python3"]
    assert example.facts()["Total"] == "20.0% (2.00 ms)"
    example.press("/", "w", "r", "i", "t", "e", "Enter")
    expect(page.locator("output")).to_have_text("Matched 30.0%")
    expect(example.status).to_have_text("vfs_write: total 20.0% (2.00 ms)")
    example.press("n")
    expect(example.status).to_have_text("write: total 20.0% (2.00 ms)")
    example.press("n")
    expect(example.status).to_have_text("write: total 10.0% (1.00 ms)")


def test_everything_is_reached_by_keyboard(example, page):
    example.press(*["ArrowDown"] * 5, "ArrowRight", "Enter")
    expect(example.status).to_contain_text("write: total 20.0%")
    example.press("s")
    expect(page.locator("#details h2")).to_have_text("write")
    example.press("Backspace")
    expect(example.status).to_contain_text("compute: total 60.0%")
    example.press("o")
    expect(page.locator("#filters")).to_contain_text("80.0% of the profile")
    example.press("Escape", "Escape", "Escape")
    expect(page.get_by_role("button", name="Reset zoom")).to_be_disabled()
    expect(page.locator("#details")).to_be_hidden()
    expect(page.locator("#filters")).to_be_hidden()

    example.press("3", "End")
    expect(page.locator("#details h2")).to_have_text("[broken: no unwind rules]")
    expect(page.locator("#details")).to_contain_text("-fasynchronous-unwind-tables")
    page.locator("#timeline").focus()
    example.press("ArrowDown", "ArrowRight", *["Shift+ArrowRight"] * 4)
    expect(page.locator(".chip")).to_have_text(["thread python3 (100)", "0 – 0.25 s"])
    expect(page.locator("#filters")).to_contain_text("3 samples")
    example.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("bpf")
    example.click("Close")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_the_url_holds_the_state_and_back_undoes_it(example, page):
    page.get_by_label("Process").select_option("100")
    example.click("kernel")
    example.click("Interpreter", "checkbox")
    example.drag(0.05, 0.65)
    page.mouse.click(*example.point(0.1, 4))
    page.get_by_role("searchbox").fill("mix")
    example.click("Theme")
    example.click("Source")
    page.mouse.move(0, 0)
    example.settle()
    before = page.locator("body").inner_text()
    assert "time=0.05-0.65" in page.url
    assert "compute: total 83.3%" in before
    page.reload()
    example.wait_until_open()
    assert page.locator("body").inner_text() == before
    expect(page.locator("html")).to_have_class("dark")
    page.go_back()
    expect(page.locator("#details")).to_be_hidden()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_be_empty()
    page.go_back()
    expect(page.get_by_role("button", name="Reset zoom")).to_be_disabled()


def test_a_link_to_what_is_not_in_the_profile_shows_all_of_it(show, page):
    fragment = "#view=x&event=9&process=1&thread=2&time=7-x&focus=f&hide=g&zoom=zz.1&selected=h"
    viewer = show(recording.example(), fragment=fragment)
    expect(viewer.status).to_contain_text("all: total 100.0% (10.0 ms)")
    expect(page.locator("#filters")).to_be_hidden()


def test_long_names_lose_what_says_least(example, page):
    forms = {
        "std::vector<std::pair<int, a::b>, c<d> >::_M_insert<e&&>": [
            "std::vector<…>::_M_insert<…>",
            "vector<…>::_M_insert<…>",
            "_M_insert<…>",
        ],
        "ns::operator<< <char, t<char> >": ["ns::operator<<<…>", "operator<<<…>"],
        "ns::It<a>::operator->": ["ns::It<…>::operator->", "It<…>::operator->", "operator->"],
        "(anonymous namespace)::f::{lambda(a::b)#1}::operator()": [
            "f::{lambda(a::b)#1}::operator()"
        ],
        "<alloc::Vec<T> as core::Drop>::drop": ["<alloc::Vec<…> as core::Drop>::drop", "drop"],
        "Shop.Orders.Cart.Add": ["Cart.Add", "Add"],
        "Parser.parse.<locals>.<listcomp>": ["parse.<locals>.<listcomp>"],
        "inflate.isra.0": [],
        "_ext.cpython-311-x86_64-linux-gnu.so+0x1a40": ["_ext+0x1a40"],
    }
    for name, shorter in forms.items():
        assert page.evaluate("shorterNames", name) == [name, *shorter]
