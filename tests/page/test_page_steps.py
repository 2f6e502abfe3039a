"""Back and the URL, and which function the keys and the pointer act on."""

from playwright.sync_api import expect

from support import recording


def seen(viewer):
    """All that is in sight. The graph's zoom is in the status line."""
    viewer.settle()
    box = viewer.page.get_by_role("searchbox")
    return viewer.page.locator("body").inner_text(), box.input_value()


def test_back_undoes_each_step_and_never_the_theme(example, page):
    def click_frame():
        page.mouse.click(*example.point(0.3, 3))
        page.mouse.move(0, 0)

    def type_search(text):
        example.press("/")
        page.keyboard.type(text)

    def in_timeline(key):
        page.locator("#timeline").focus()
        example.press(key)

    steps = [
        lambda: type_search("mix"),
        click_frame,
        lambda: type_search("compute"),
        lambda: in_timeline("ArrowRight"),
        lambda: in_timeline("Shift+ArrowRight"),
        lambda: in_timeline("ArrowDown"),
        lambda: example.drag(0.2, 0.7),
        lambda: example.press("3"),
        lambda: example.press("Escape"),
    ]
    before = []
    for step in steps:
        before.append(seen(example))
        step()
        assert seen(example) != before[-1]
    example.click("Theme")
    while before:
        page.go_back()
        assert seen(example) == before.pop()
        expect(page.locator("html")).to_have_class("dark")


def test_each_graph_keeps_its_zoom(example, page):
    page.mouse.click(*example.point(0.85, 4))
    example.press("2")
    page.mouse.click(*example.point(0.1, 1))
    page.mouse.move(0, 0)
    example.press("3", "Escape", "1")
    expect(example.status).to_contain_text("write: total 20.0%")
    example.press("2")
    expect(example.status).to_contain_text("mix: total 40.0%")


def test_a_link_means_the_same_in_another_run(show, page):
    def run(*folders, line=1):
        made = recording.Recording()
        thread = made.thread(line, "app")
        for folder in folders:
            frames = [
                made.function("", "parse", f"/src/{folder}/util.py", line),
                made.function("", f"under_{folder}", "/src/app.py", line),
            ]
            made.sample(0, thread, frames, event_type=made.type(f"only {folder}"))
            made.sample(0, thread, frames)
        return made

    viewer = show(run("north", "south"))
    page.get_by_label("Event").select_option(label="cpu-clock")
    page.mouse.click(*viewer.point(0.75, 2))
    link = page.evaluate("location.hash")
    viewer.press("o")
    focused = page.evaluate("location.hash")
    for folders in (["east", "south", "north"], ["south"]):
        for fragment in (link, focused):
            page.goto("about:blank")
            viewer = show(run(*folders, line=7), fragment=fragment)
            expect(page.locator("#event :checked")).to_have_text("cpu-clock")
            assert {viewer.name_at(across, 3) for across in (0.1, 0.9)} == {"under_south"}
    page.goto("about:blank")
    show(run("north"), fragment=focused)
    expect(page.locator(".chip")).to_have_count(0)


def test_focus_and_hide_act_on_the_panels_function(example, page):
    example.press("s")
    expect(page.locator("#details h2")).to_have_text("mix")
    example.press("o")
    expect(page.locator(".chip")).to_have_text("focus on mix")
    example.press("o", *["ArrowDown"] * 4)
    expect(page.locator("#details h2")).to_have_text("compute")
    assert example.name_at(0.85, 4) == "write"
    example.press("h")
    expect(page.locator(".chip")).to_have_text("without compute")


def test_hiding_goes_down_the_table(show, page):
    viewer = show("".join(f"app;main;f{i} {200 - i}\n" for i in range(100)), "--hide", "^main$")
    viewer.press("3", *["ArrowDown"] * 40)
    viewer.press("h", "h")
    expect(page.locator(".chip")).to_have_text(["without f40", "without f41"])
    expect(page.locator("#details h2")).to_have_text("f42")
    assert [row[2] for row in viewer.table()].index("f42") > 20
    expect(page.locator("#table-rows [aria-selected=true]")).to_have_css("outline-style", "solid")


def test_a_double_click_in_a_flipped_and_scrolled_graph(show, page):
    stacks = [";".join(f"{side}{i}" for i in range(n)) for side, n in [("a", 45), ("b", 200)]]
    viewer = show("".join(f"app;{stack} 1\n" for stack in stacks), fragment="#flipped=1")
    page.set_viewport_size({"width": 1280, "height": 900})
    viewer.settle()
    assert viewer.name_at(0.5, -1) == "all"
    page.locator("#graph").evaluate("graph => graph.scrollTop -= 40 * 19")
    viewer.settle()
    expect(page.locator("#to-root")).to_have_text("▾ 40 rows below")
    assert viewer.name_at(0.25, -3) == "a40"
    page.mouse.dblclick(*viewer.point(0.25, -3))
    expect(page.locator("#details h2")).to_have_text("a40")
    viewer.settle()
    assert viewer.name_at(0.5, -3) == "a40"
    page.go_back()
    expect(page.locator("#details")).to_be_hidden()
    expect(page.get_by_role("button", name="Reset zoom")).to_be_disabled()


def test_a_resting_pointer_leaves_the_cursor_alone(example, page):
    x, y = example.point(0.3, 2)
    page.mouse.move(x, y)
    example.press("ArrowDown")
    page.mouse.move(x + 1, y)
    expect(example.status).to_contain_text("compute: total 60.0%")
    page.mouse.move(x + 20, y)
    expect(example.status).to_contain_text("main (app.py): total 70.0%")
    page.mouse.move(0, 0)
    example.press("ArrowDown")
    expect(example.status).to_contain_text("mix: total 40.0%")


def test_keys_work_from_a_menu_and_the_focus_is_never_lost(example, page):
    page.get_by_label("Process").focus()
    example.press("ArrowDown", "s")
    expect(page.locator(".chip")).to_have_text("process python3 (100)")
    for button in ("Close", "process python3"):
        example.click(button)
        expect(page.locator("#graph")).to_be_focused()
