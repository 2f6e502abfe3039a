"""Instructions in the terminal browser and in the page."""

import pytest
from playwright.sync_api import expect

from support import recording
from support.recording import FRAME, FRAME_NAME, FUNCTION, MODULE, NATIVE, encode
from support.terminal import Terminal
from support.viewer import Viewer

CODE, INTERRUPTED, RETURN = 13, 8, 1
SOURCE = "int mix(int n)\n{\n    n = 1000 / n;\n    return <b>step</b>(n);\n}\n"
# div esi; add eax, 1; jne to the start; call rax; 40 nops; mov eax, 0x5ec2e7; ret
MIX = bytes.fromhex("f7f6 83c001 75f9 ffd0" + "90" * 40 + "b8e7c25e00 c3")


def with_code(versions=(MIX,)):
    """6 samples land after the division, 1 after the addition, and 3 in the function it calls."""
    made = recording.Recording()
    module = made.define(MODULE, "/nowhere/app", "", 0)
    made.source("/nowhere/app.c", SOURCE)
    mix = made.define(FUNCTION, NATIVE, module, "mix", "/nowhere/app.c", 1, 0, 0)

    def frame(offset, flags, line):
        added = made.define(FRAME, NATIVE, module, 0x1000 + offset, flags, 0)
        made.define(FRAME_NAME, added, 1, made.part(mix, line, "/nowhere/app.c"))
        return added

    step = made.native("/nowhere/app", "step")
    stacks = [[frame(2, INTERRUPTED, 3)]] * 6 + [[frame(5, INTERRUPTED, 4)]]
    for stack in stacks + [[frame(8, RETURN, 4), step]] * 3:
        made.sample(0, made.thread(1, "app"), stack)
    lines = encode(2, 0, 1, 3, 0, 0, 2, 1, 4, 0, 0)
    for code in versions:
        made.define(
            CODE, module, mix, 0, 0x1000, len(code), code, 2, "", "/nowhere/app.c", lines, 0
        )
    return made.to_bytes(version=(1, 2))


@pytest.fixture(autouse=True)
def recorded(tmp_path):
    (tmp_path / "stackwell.data").write_bytes(with_code())


def test_the_browser_goes_between_source_and_instructions(stackwell_path, tmp_path):
    with Terminal(tmp_path) as terminal:
        terminal.run(stackwell_path, "report")
        terminal.wait_for("? help")
        terminal.press("A")
        screen = terminal.wait_for("Instructions of mix", "after the slow one")
        assert "app.c:3 n = 1000 / n;\n60.00% 60.00% 1000 div esi\n" in screen
        assert "\n85.71% 10.00% 10.00% 1002 add eax, 0x1\n" in screen
        assert "\n30.00% 1007 call rax → step\n" in screen
        terminal.press("Tab", "Enter")
        terminal.wait_for("No instructions: the profile has not kept the code of step")
        terminal.press("a")
        terminal.wait_for("Source of mix")
        terminal.press("A", "q")
        terminal.wait_for("2 Call tree")


def test_the_page_has_only_the_instructions_near_a_cost(stackwell, page, tmp_path):
    stackwell("convert", "stackwell.data", "-o", "out.html")
    assert "5ec2e7" in stackwell("report", "--asm", "mix").stdout
    assert "5ec2e7" not in (tmp_path / "out.html").read_text()
    viewer = Viewer(page, tmp_path / "out.html")
    viewer.select("mix")
    viewer.click("Instructions")
    rows = viewer.cells(".instructions tbody tr")
    assert rows[:6] == [
        ["", "app.c:3  n = 1000 / n;"],
        ["", "60.00%", "60.00%", "1000  ", "div esi"],
        ["", "app.c:4  return <b>step</b>(n);"],
        ["85.71%", "10.00%", "10.00%", "1002  ", "add eax, 0x1"],
        ["14.29%", "", "", "1005  ", "jnz 1000 <mix>"],
        ["", "", "30.00%", "1007  ", "call rax    → step"],
    ]
    assert rows[-1] == ["⋮"]
    expect(page.locator(".instructions p")).to_contain_text("Of the whole recording")
    page.go_back()
    expect(page.locator(".instructions")).to_have_count(0)
    viewer.press("i")
    expect(page.locator(".instructions")).to_have_count(1)


@pytest.mark.parametrize("flags", [["--no-source"], ["--hide", "^mix$"]])
def test_code_that_is_left_out(stackwell, tmp_path, flags):
    stackwell("convert", "stackwell.data", "-o", "out.html", "-o", "out.data", *flags)
    assert "div esi" not in (tmp_path / "out.html").read_text()
    stackwell("report", "out.data", "--asm", "mix", status=1)


def test_two_versions_at_one_address_show_neither(stackwell, tmp_path):
    (tmp_path / "stackwell.data").write_bytes(with_code([MIX, MIX[::-1]]))
    assert "has not kept the code" in stackwell("report", "--asm", "mix", status=1).stderr
