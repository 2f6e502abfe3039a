"""A call stands on the line that makes it, as callgrind_annotate shows it."""

import re
from collections import Counter

import pytest

from support.compiler import need_command
from support.paths import PROGRAMS
from support.traced import GPROF, INSTRUMENT

SITES = PROGRAMS / "trace" / "sites"
MARK = re.compile(r"(?:#|//) (\w+) (\d+)$")


def expected_calls(source):
    lines = source.read_text().splitlines()
    return {(line.strip(), mark[1]): int(mark[2]) for line in lines if (mark := MARK.search(line))}


@pytest.fixture
def annotated_calls(stackwell, run):
    """By the text of the line, and the callee."""

    def read(source):
        stackwell("convert", "out.data", "-o", "callgrind.out")
        command = need_command("callgrind_annotate")
        result = run(
            command, "--auto=no", "--context=99", "--show-percs=no", "callgrind.out", source
        )
        calls, line = Counter(), None
        for row in result.stdout.partition("-- User-annotated source")[2].splitlines():
            if call := re.search(r"=> \S*:\S*?(\w+) \(([\d,]+)x\)", row):
                calls[line, call[1]] += int(call[2].replace(",", ""))
            else:
                line = re.sub(r"^ *[\d,.]+ +", "", row)
        return calls

    return read


def test_python(trace, python, annotated_calls):
    source = SITES.with_suffix(".py")
    traced = trace(python, source)
    calls = annotated_calls(source)
    assert {site: n for site, n in calls.items() if site[1] != "Table"} == expected_calls(source)
    assert traced.calls["fibonacci"] == 21891


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("hooks", [INSTRUMENT, GPROF], ids=["instrumented", "pg"])
def test_native_code(trace, build, annotated_calls, compiler, hooks):
    source = SITES.with_suffix(".c")
    trace(build.program("trace/sites.c", "-g", *hooks, compiler=compiler))
    assert annotated_calls(source) == expected_calls(source)


def lines_calling(stackwell, callee):
    folded = stackwell("convert", "out.data", "--lines", "-o", "-").stdout
    return set(re.findall(rf";([^;]+);{callee} \([^;]+$", folded, re.MULTILINE))


def test_an_extension_is_called_from_a_line_of_python(trace, stackwell, build, python):
    folder = build.extension("trace/myext.c", python, "-g", *INSTRUMENT).parent
    script = "import myext\nmyext.work(1)\n\nmyext.work(2)"
    trace(python, "-c", script, env={"PYTHONPATH": folder})
    assert lines_calling(stackwell, "work") == {"<module> (<string>:2)", "<module> (<string>:4)"}


def test_a_caller_keeps_its_line_across_functions_that_are_left_out(trace, stackwell, python):
    source = SITES.with_suffix(".py")
    trace(python, source, flags=["--only", "main", "--only", "leaf"])
    lines = source.read_text().splitlines()
    found = {lines[int(at.split(":")[1][:-1]) - 1] for at in lines_calling(stackwell, "leaf")}
    callees = sorted(MARK.search(line)[1] for line in found)
    assert callees == ["__getitem__", "__init__", "numbers", "twice", "twice"]


def test_recursion_from_two_lines_does_not_multiply_the_paths(trace, stackwell, build):
    trace(build.program("trace/sites.c", "-g", *INSTRUMENT))
    assert len(stackwell("convert", "out.data", "--lines", "-o", "-").stdout.splitlines()) < 60
