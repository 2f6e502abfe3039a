"""The instructions of code that is gone with its process."""

import re
import sys

from support.compiler import need_command
from support.instructions import hottest, parse_instructions
from support.paths import PROGRAMS

SOURCES = PROGRAMS / "instructions"
SLOW = re.compile("v?(sqrt|div)sd ")


def slowest_of(stackwell, function, *inputs):
    report = stackwell("report", *inputs, "--asm", function).stdout
    row = hottest(parse_instructions(report))
    assert SLOW.match(row.text), report
    return row


def test_dotnet_has_the_line_of_the_slow_instruction(stackwell, dotnet, csharp):
    stackwell("record", "--", dotnet, csharp.program(SOURCES / "Divide.cs"))
    assert slowest_of(stackwell, "Shrink").place.endswith("by); // slow")
    first = stackwell("report", "--lines", "--top", "1").stdout.splitlines()[-2]
    assert "Divide.cs:14" in first


def test_java_which_lists_its_code_only_as_it_exits(stackwell, run, tmp_path):
    run(need_command("javac"), "-J-XX:TieredStopAtLevel=1", "-d", tmp_path, SOURCES / "Divide.java")
    stackwell("record", "--", need_command("java"), "-XX:-Inline", "-cp", tmp_path, "Divide")
    slowest_of(stackwell, "shrink")


def test_numba_with_and_without_lines(stackwell):
    stackwell("record", "--", sys.executable, PROGRAMS / "record" / "jitted.py")
    assert "divsd" in stackwell("report", "--asm", "plain").stdout
    rows = parse_instructions(stackwell("report", "--asm", "described").stdout)
    assert any("divsd" in row.text and "1.0 / number" in row.place for row in rows.values())


def test_node_whose_values_stay_out_of_a_page(stackwell, tmp_path):
    command = (need_command("node"), "--no-turbo-inlining", SOURCES / "divide.js")
    stackwell("record", "-o", "out.data", "-o", "out.html", "--", *command)
    slowest_of(stackwell, "shrink", "out.data")
    assert "0x1badcafe" in stackwell("report", "out.data", "--asm", "shrink").stdout
    page = (tmp_path / "out.html").read_text()
    assert re.search(r'"imul \w+, \w+, 0x\.\.\."', page)
    assert "1badcafe" not in page


def test_a_jitdump_beside_a_perf_data(stackwell, run):
    command = (need_command("node"), "--perf-prof", "--no-turbo-inlining", SOURCES / "divide.js")
    run(need_command("perf"), "record", "-N", "-k", "1", "-e", "cpu-clock", "--", *command)
    slowest_of(stackwell, "shrink", "perf.data")
