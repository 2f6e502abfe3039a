"""The instructions and the lines of programs that really run."""

import re
import shutil

import pytest

from support.compiler import need_command
from support.instructions import hottest, parse_instructions
from support.paths import PROGRAMS
from support.privileges import need_sampler
from support.terminal import Terminal

SLOW = PROGRAMS / "instructions" / "slow.c"


@pytest.fixture
def slow(build, tmp_path):
    return shutil.copy(build.program(SLOW, "-fno-math-errno"), tmp_path / "slow")


def line_of(scene):
    lines = SLOW.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"slow when {scene}" in line)


@pytest.mark.parametrize(
    ("sampler", "scene", "instruction"),
    [
        ("bpf", "missing", "mov"),
        ("perf", "inlined", "sqrtsd|divsd"),
        ("signal", "inlined", "sqrtsd|divsd"),
        ("ptrace", "inlined", "sqrtsd|divsd"),
    ],
)
def test_the_slow_line_has_the_cost_after_the_binary_is_deleted(
    stackwell, slow, sampler, scene, instruction
):
    stackwell("record", "--sampler", need_sampler(sampler), "--", slow, scene)
    slow.unlink()
    row = hottest(parse_instructions(stackwell("report", "--asm", scene).stdout))
    assert re.match(instruction, row.text)
    assert row.place.startswith(f"slow.c:{line_of(scene)}  ")
    assert f"slow when {scene}" in row.place
    first = stackwell("report", "--lines", "--only-module", "slow", "--top", "1").stdout
    assert f"slow.c:{line_of(scene)}" in first
    if scene == "inlined":
        assert "[in shrink, inlined at line" in row.place
        assert "shrink [inlined in inlined]" in stackwell("report", "--asm", "shrink").stdout


def test_a_page_fault_is_at_its_own_instruction(stackwell, slow):
    stackwell("record", "--sampler", need_sampler("perf"), "-e", "page-faults", slow, "missing")
    row = hottest(parse_instructions(stackwell("report", "--asm", "main").stdout))
    assert row.sampled > 99
    assert re.match(r"mov\w* \w+ ptr \[", row.text)


def test_a_window_has_its_code(stackwell, slow):
    stackwell("record", "--last", "5s", "--", slow)
    slow.unlink()
    assert "sqrtsd" in stackwell("report", "--asm", "inlined").stdout


def test_shares_are_those_of_perf_annotate(stackwell, run, slow, tmp_path, monkeypatch):
    need_sampler("perf")
    monkeypatch.setenv("HOME", str(tmp_path))
    perf = need_command("perf")
    run(perf, "record", "-e", "cpu-clock", "-F", "3000", "--", slow)
    theirs = run(perf, "annotate", "--stdio", "-s", "inlined").stdout
    shares = re.findall(r"^ +([\d.]+) +: +([0-9a-f]+):", theirs, re.MULTILINE)
    slow.unlink()
    ours = parse_instructions(stackwell("report", "perf.data", "--asm", "inlined").stdout)
    assert {at: row.sampled for at, row in ours.items()} == {
        int(at, 16): pytest.approx(float(share), abs=0.011) for share, at in shares
    }


def test_what_has_no_instructions_says_why(stackwell, system_python, build):
    stackwell("record", "--", system_python, "-c", "def f(): sum(range(10**7))\nf()")
    assert "f is interpreted" in stackwell("report", "--asm", "f", status=1).stderr
    assert "--json" in stackwell("report", "--asm", "f", "--json", status=2).stderr
    stackwell("trace", "--", build.program(SLOW, "-fno-math-errno", "-finstrument-functions"))
    assert "traced calls have no" in stackwell("report", "--asm", "main", status=1).stderr


def test_top_reads_the_instructions_from_the_file(stackwell_path, slow, tmp_path):
    with Terminal(tmp_path) as terminal:
        options = ("--interval", "200ms", "--only-module", "slow")
        terminal.run(stackwell_path, "top", *options, "--", slow, "inlined", "600")
        terminal.wait_for("shrink")
        terminal.press("/", *"shrink", "Enter", "A")
        terminal.wait_for("Instructions of shrink", "sqrtsd")
        terminal.press("q", "q")
        terminal.wait_until_restored()
