"""-gsplit-dwarf has to give the answers of the same build without it."""

import os
import shutil

import pytest

from support.compiler import need_command
from support.paths import PROGRAMS
from support.symbolizer import Session, address_of, code_of, look_up

SOURCES = PROGRAMS / "symbols"
IN_C = (SOURCES / "inlining.c", SOURCES / "other_unit.c")


def build_both(run, compiler, *flags, sources=IN_C):
    """Returns the split program, its addresses, and the answers for the one that is whole."""
    command = (need_command(compiler), "-O2", "-g", *flags)
    run(*command, *sources, "-o", "whole")
    run(*command, "-c", "-gsplit-dwarf", *sources)
    run(*command, *(f"{source.stem}.o" for source in sources), "-o", "split")
    addresses = code_of(run.folder / "whole")
    expected = look_up(run, run.folder / "whole", addresses)
    assert max(map(len, expected)) >= 3
    return run.folder / "split", addresses, expected


def pack(run, tool):
    objects = sorted(run.folder.glob("*.dwo"))
    run(need_command(tool), "-o", "split.dwp", *objects)
    for path in objects:
        path.unlink()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("layout", ["-fno-function-sections", "-ffunction-sections"])
def test_objects_and_their_package(run, compiler, version, layout):
    program, addresses, expected = build_both(run, compiler, version, layout)
    assert look_up(run, program, addresses) == expected
    if (compiler, version) == ("gcc", "-gdwarf-5"):
        return  # binutils' dwp knows no DWARF 5, and LLVM 14's never ends on gcc's
    pack(run, "dwp" if version == "-gdwarf-4" else "llvm-dwp")
    assert look_up(run, program, addresses) == expected


@pytest.mark.parametrize(
    "flags",
    [
        "g++ -gdwarf-5 -fdebug-types-section",
        "g++ -gdwarf-4 -gz",
        "clang++ -gdwarf-5 -fsplit-dwarf-inlining",
    ],
)
def test_cpp(run, flags):
    program, addresses, expected = build_both(run, *flags.split(), sources=[SOURCES / "names.cpp"])
    assert look_up(run, program, addresses) == expected


def test_a_build_that_was_moved_into_another_root(run, tmp_path):
    program, addresses, expected = build_both(run, "gcc")
    folder = tmp_path / "root" / "opt"
    folder.mkdir(parents=True)
    for path in (program, *tmp_path.glob("*.dwo")):
        shutil.move(path, folder)
    assert look_up(run, "/opt/split", addresses, root=folder.parent) == expected


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("stand_in", ["another build", "a fifo"])
def test_without_its_own_object_a_unit_has_only_lines(run, tmp_path, version, stand_in):
    program, addresses, expected = build_both(run, "gcc", version)
    for source in IN_C:
        (tmp_path / f"{source.stem}.dwo").unlink()
        if stand_in == "a fifo":
            os.mkfifo(tmp_path / f"{source.stem}.dwo")
        else:
            run("gcc", "-O1", "-g", version, "-gsplit-dwarf", "-c", source)
    found = look_up(run, program, addresses, timeout=20)
    assert [[frame[:3] for frame in frames] for frames in found] == [
        [(frames[0].name, frames[-1].file, frames[-1].line)] for frames in expected
    ]


def test_an_object_that_is_overwritten_is_read_no_more(run, tmp_path):
    program, addresses, expected = build_both(run, "gcc")
    deep = next(a for a, frames in zip(addresses, expected, strict=True) if len(frames) >= 3)
    with Session(run, program) as session:
        assert session.ask(address_of(program, "main"))[0][3].endswith("inlining.c")
        (tmp_path / "inlining.dwo").write_bytes(b"\xff" * 100_000)
        assert len(session.ask(deep)) == 1
