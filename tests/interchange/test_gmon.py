"""gmon.out from programs built with -pg, against the real gprof."""

import re
import struct

import pytest

from support.compiler import need_command

SOURCE = "formats/two_loops.c"


@pytest.fixture
def profiled(run, build, tmp_path):
    def start(*flags, steps=1000):
        program = build.program(SOURCE, "-fno-omit-frame-pointer", "-pg", *flags)
        run(program, steps)
        return program, tmp_path / "gmon.out"

    return start


@pytest.mark.parametrize("flags", [("-pie",), ("-no-pie",), ("-O0",), ("-static",)], ids=str)
def test_times_and_calls_are_those_of_gprof(run, profiled, report, flags):
    program, path = profiled(*flags, steps=500_000)
    rows = {row["name"]: row for row in report(path, "--exe", program)["functions"]}
    graph = run(need_command("gprof"), "-b", "-q", program, path).stdout
    entry = r"^\[\d+\] +[\d.]+ +([\d.]+) +([\d.]+) +(?:(\d+)(?:\+(\d+))?)? +(\w+) \["
    compared = set()
    for own, children, calls, recursive, name in re.findall(entry, graph, re.MULTILINE):
        if name not in ("main", "round_of_work", "descend", "heavy", "light"):
            continue
        compared.add(name)
        assert rows[name]["calls"] == int(calls or 0) + int(recursive or 0)
        # gprof rounds to hundredths, and its bins give up to 1% more time than was counted.
        assert rows[name]["self"] / 1e9 == pytest.approx(float(own), abs=0.011, rel=0.02)
        total = float(own) + float(children)
        assert rows[name]["total"] / 1e9 == pytest.approx(total, abs=0.021, rel=0.02)
    assert compared >= {"round_of_work", "descend", "heavy", "light"}
    assert [rows[name]["calls"] for name in ("heavy", "light", "descend")] == [100, 200, 300]
    assert rows["heavy"]["self"] > 0


def test_a_missing_or_wrong_program(build, profiled, refusal, as_file):
    _, path = profiled()
    assert "needs --exe" in refusal(path)
    assert "cannot open --exe" in refusal(path, "--exe", "missing")
    assert "not an ELF file" in refusal(path, "--exe", as_file("text"))
    for flags in (
        (),
        ("-fno-omit-frame-pointer", "-pg", "-O1"),
        ("-fno-omit-frame-pointer", "-pg", "-no-pie"),
    ):
        assert "not the program that wrote it" in refusal(
            path, "--exe", build.program(SOURCE, *flags)
        )


def test_a_damaged_file_gives_the_offset(profiled, refusal):
    program, path = profiled()
    whole = path.read_bytes()
    assert f"offset {len(whole) - 21} is cut short" in refusal(whole[:-1], "--exe", program)
    assert f"offset {len(whole)} is of no known kind" in refusal(whole + b"\7", "--exe", program)


def test_a_cycle_keeps_its_time_under_its_caller(run, profiled, fold):
    program, path = profiled("-no-pie")
    symbols = {
        name: int(address, 16)
        for address, name in re.findall(r"(\w+) [tT] (\w+)", run("nm", program).stdout)
    }
    arcs = list(struct.iter_unpack("<BQQI", path.read_bytes()[-6 * 21 :]))

    def entry(name):
        return min(callee for _, _, callee, _ in arcs if callee >= symbols[name])

    start = symbols["heavy"]
    data = struct.pack("<4sI12xBQQII16sH", b"gmon", 1, 0, start, start + 4, 1, 100, b"seconds", 9)
    for caller, callee in (("main", "heavy"), ("heavy", "light"), ("light", "heavy")):
        data += struct.pack("<BQQI", 1, symbols[caller], entry(callee), 50)
    assert fold(data, "--exe", program) == {("two_loops", "main", "heavy"): 90_000_000}
