"""Inlined frames and lines, judged by llvm-symbolizer."""

import json
import os
import re

import pytest

from support.compiler import need_command
from support.paths import PROGRAMS
from support.symbolizer import address_of, code_of, functions_of, look_up

SOURCES = PROGRAMS / "symbols"


def inlining(build, *flags, compiler="gcc"):
    return build.program("symbols/inlining.c", SOURCES / "other_unit.c", *flags, compiler=compiler)


def function_of(frame):
    return frame["FunctionName"].split(" (.")[0].split(".")[0]


def rejoined(frames):
    """Leaves out the calls that gcc describes from a function to a part that it split off."""
    return [
        frame
        for frame, callee in zip(frames, [*frames[1:], None], strict=True)
        if not callee
        or frame["FileName"].endswith(".rs")  # its drop glue nests on one line, and truly
        or (function_of(frame), frame["Line"]) != (function_of(callee), callee["StartLine"])
    ]


def judge(run, binary, addresses):
    command = (need_command("llvm-symbolizer"), "--output-style=JSON", f"--obj={binary}")
    output = run(*command, stdin="".join(f"{address:#x}\n" for address in addresses)).stdout
    return [rejoined(json.loads(line)["Symbol"][::-1]) for line in output.splitlines()]


def place(file, line):
    return (os.path.normpath(file), line) if line else None


def assert_same_places(run, binary, addresses):
    """Returns our frames and the judge's, for each address."""
    ours = look_up(run, binary, addresses)
    theirs = judge(run, binary, addresses)
    for address, frames, expected in zip(addresses, ours, theirs, strict=True):
        if expected[0]["StartLine"] or len(expected) > 1:
            found = [(frame.file, frame.line) if frame.line else None for frame in frames]
            assert found == [place(e["FileName"], e["Line"]) for e in expected], hex(address)
    return list(zip(ours, theirs, strict=True))


def chains_of(run, binary, addresses=None):
    answers = look_up(run, binary, addresses or code_of(binary))
    return {tuple(frame.name for frame in frames) for frames in answers}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags", ["-O0 -gdwarf-4", "-O0 -gdwarf-5", "-O2 -gdwarf-4", "-O2 -gdwarf-5", "-O3 -gz -no-pie"]
)
def test_c_agrees_with_llvm(run, build, compiler, flags):
    program = inlining(build, *flags.split(), compiler=compiler)
    pairs = assert_same_places(run, program, code_of(program))
    for frames, expected in pairs:
        assert [f.name for f in frames] == [function_of(e) for e in expected]
    frames = next(f for f, _ in pairs if [x.name for x in f] == ["cloned", "mix", "stir"])
    assert [(f.definition_file, f.definition_line) for f in frames] == [
        (str(SOURCES / "inlining.c"), 15),
        (str(SOURCES / "mix.h"), 9),
        (str(SOURCES / "mix.h"), 4),
    ]


def test_units_are_found_whether_or_not_aranges_lists_them(run, build, tmp_path):
    listed, mixed = tmp_path / "listed.o", tmp_path / "mixed"
    run("gcc", "-O2", "-g", "-c", SOURCES / "other_unit.c", "-o", listed)
    run(need_command("clang"), "-O2", "-g", SOURCES / "inlining.c", listed, "-o", mixed)
    addresses = code_of(mixed)
    answers = [frames for frames, _ in assert_same_places(run, mixed, addresses)]
    files = {frames[0].file for frames in answers}
    assert {str(SOURCES / "inlining.c"), str(SOURCES / "other_unit.c")} <= files
    run("objcopy", "--remove-section=.debug_aranges", mixed)
    assert look_up(run, mixed, addresses) == answers


def test_unusual_entries_are_stepped_over(run, build):
    program = build.program("symbols/odd_entries.s", "-g0")
    assert chains_of(run, program) >= {("main",), ("main", "inlined")}


def test_a_cold_part_belongs_to_its_function(run, build):
    program = inlining(build)
    cold = next(symbol for symbol in functions_of(program) if symbol.name == "split.cold")
    chains = chains_of(run, program, range(cold.start, cold.start + cold.size))
    assert ("split", "mix", "stir") in chains
    assert {chain[0] for chain in chains} == {"split"}


@pytest.mark.parametrize("flags", ["gcc -flto", "gcc -flto -gdwarf-4", "clang -flto -fuse-ld=lld"])
def test_inlining_across_units(run, build, flags):
    compiler, *options = flags.split()
    if compiler == "clang":
        need_command("ld.lld")
    program = inlining(build, *options, compiler=compiler)
    pairs = assert_same_places(run, program, code_of(program))
    frames = next(f for f, _ in pairs if [x.name for x in f[:3]] == ["split", "other_unit", "mix"])
    files = [os.path.basename(frame.definition_file) for frame in frames[:3]]
    assert files == ["inlining.c", "other_unit.c", "mix.h"]


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(run, build, tmp_path, method):
    if method not in run("objcopy", "--help").stdout:
        pytest.skip(f"objcopy lacks {method}")
    program = inlining(build)
    run("objcopy", f"--compress-debug-sections={method}", program, "packed")
    addresses = code_of(program)
    assert look_up(run, tmp_path / "packed", addresses) == look_up(run, program, addresses)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("flags", ["-O0 -gdwarf-5", "-O2 -gdwarf-4"])
def test_cpp(run, build, compiler, flags):
    program = build.program("symbols/names.cpp", *flags.split(), compiler=compiler)
    answers = [frames for frames, _ in assert_same_places(run, program, code_of(program)[::2])]
    real = {(f[0].name, f[0].definition_file) for f in answers}
    inlined = {(f[1].name, f[1].definition_file) for f in answers if f[0].name == "main" and f[1:]}
    both = {name for name, file in real & inlined if file == str(SOURCES / "names.cpp")}
    assert both >= {
        "shapes::box<int>::area",
        "shapes::file_local",
        "shapes::(anonymous namespace)::hidden::method",
        "plain_c",
    }
    assert any(re.fullmatch(r"main::[^()]+::operator\(\)", name) for name in both)
    assert "shapes::tagged" in {name for name, _ in real}


def test_minimal_debug_information_keeps_the_namespace(run, build):
    program = build.program("symbols/names.cpp", "-gline-tables-only", compiler="clang++")
    assert ("shapes::tagged",) in chains_of(run, program)


@pytest.mark.parametrize("options", [(), ("-Csymbol-mangling-version=v0",)], ids=["default", "v0"])
def test_rust(run, tmp_path, options):
    run(need_command("rustc"), "-O", "-g", *options, SOURCES / "names.rs")
    program = tmp_path / "names"
    area = next(symbol for symbol in functions_of(program) if "6shapes4area" in symbol.name)
    addresses = range(area.start, area.start + area.size)
    assert_same_places(run, program, [*addresses, *code_of(program)[::211]])
    chains = {chain[:2] for chain in chains_of(run, program, addresses)}
    assert ("names::shapes::area", "names::shapes::side") in chains


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_discarded_code_lends_neither_name_nor_line(run, build, linker, version):
    need_command(f"ld.{linker}")
    flags = ("-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}", version)
    program = build.program("symbols/discarded.c", *flags)
    start, main = (address_of(program, name) for name in ("_start", "main"))
    [[at_start], [in_main]] = look_up(run, program, [start, main])
    assert at_start[:3] == ("_start", "", 0)
    assert (in_main.name, in_main.definition_line) == ("main", 12)
    assert in_main.line in (0, 13, 14)
