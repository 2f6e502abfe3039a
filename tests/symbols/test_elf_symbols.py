"""Names from symbol tables and PLT stubs."""

import lzma
import re
import shutil
from pathlib import Path

import pytest

from support.compiler import need_command
from support.paths import PROGRAMS
from support.symbolizer import address_of, functions_of, names_at, output_of

# What is at each 16 bytes of labels.s.
FULL = ["sized", "", "unsized", "unsized", "local", "work", "outer", "nested", "outer", "", ""]
DYNAMIC = ["sized", "", "", "", "", "work", "outer", "outer", "outer", "", ""]


def labels(build, *flags):
    library = build.library("symbols/labels.s", "-g0", "-nostdlib", *flags, compiler="gcc")
    start = address_of(library, "sized")
    return library, [start + 16 * i + 9 for i in range(len(FULL))]


def test_a_full_table(run, build):
    assert names_at(run, *labels(build)) == FULL


@pytest.mark.parametrize("option", ["--strip-all", "--discard-all"])
def test_unlisted_code_borrows_no_name(run, build, tmp_path, option):
    library, addresses = labels(build)
    run("strip", option, library, "-o", "stripped")
    assert names_at(run, tmp_path / "stripped", addresses) == DYNAMIC


def test_an_unwind_entry_bounds_a_symbol_without_size(run, build, tmp_path):
    library, addresses = labels(build)
    start, inside = address_of(library, "unsized"), addresses[3:4]
    run("strip", library, "-o", "stripped")
    assert names_at(run, tmp_path / "stripped", inside, unwind_start=start) == ["unsized"]
    assert names_at(run, library, inside, unwind_start=start + 16) == [""]


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_without_section_headers(run, build, tmp_path, style):
    library, addresses = labels(build, f"-Wl,--hash-style={style}")
    run(need_command("llvm-objcopy"), "--strip-sections", library, "bare")
    assert names_at(run, tmp_path / "bare", addresses) == DYNAMIC


@pytest.mark.parametrize("whole", [True, False])
def test_mini_debug_info(run, build, tmp_path, whole):
    library, addresses = labels(build)
    run("objcopy", "--only-keep-debug", library, "debug")
    run("objcopy", "--strip-all", "--keep-symbol=local", "debug", "mini")
    packed = lzma.compress((tmp_path / "mini").read_bytes())
    (tmp_path / "mini.xz").write_bytes(packed if whole else packed[:-30])
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", library, "stripped")
    names = names_at(run, tmp_path / "stripped", addresses)
    assert names == [*DYNAMIC[:4], "local" if whole else "", *DYNAMIC[5:]]


@pytest.mark.parametrize(
    "command",
    [
        "gcc -fuse-ld=bfd",
        "gcc -fuse-ld=bfd -Wl,-z,now",
        "gcc -fuse-ld=bfd -fcf-protection -Wl,-z,ibtplt",
        "gcc -fuse-ld=gold",
        "gcc -fuse-ld=lld",
        "gcc -fuse-ld=lld -fcf-protection -Wl,-z,force-ibt",
        "clang -fuse-ld=lld --target=aarch64-linux-gnu",
    ],
)
def test_calls_lead_to_named_stubs(run, tmp_path, command):
    compiler, *flags = command.split()
    need_command(flags[0].replace("-fuse-ld=", "ld."))
    source = PROGRAMS / "symbols" / "stubs.c"
    run(compiler, *flags, "-O0", "-shared", "-fPIC", "-nostdlib", source, "-o", "stubs.so")
    listing = output_of("llvm-objdump", "--disassemble-symbols=caller", tmp_path / "stubs.so")
    targets = [int(target, 16) for target in re.findall(r"\t(?:callq|bl)\t(0x\w+)", listing)]
    # For AArch64, clang calls an IFUNC through a register.
    callees = ["imported", "address_taken", "indirect"][: 2 if "aarch64" in command else 3]
    for offset in (0, 7):
        names = names_at(run, tmp_path / "stubs.so", [target + offset for target in targets])
        assert names == [f"{callee}@plt" for callee in callees]


def mapping_of(name):
    rows = (line.split() for line in Path("/proc/self/maps").read_text().splitlines())
    return next((row for row in rows if row[-1].endswith(name)), None) or pytest.skip(f"no {name}")


def test_libc_has_the_names_that_people_call(run):
    libc = mapping_of("/libc.so.6")[-1]
    wanted = ["read", "write", "malloc", "free", "printf", "fork", "pthread_mutex_lock", "qsort"]
    starts = {symbol.name.split("@@")[0]: symbol.start for symbol in functions_of(libc, "-D")}
    assert names_at(run, libc, [starts[name] for name in wanted]) == wanted


def test_the_vdso(run, tmp_path):
    start, end = (int(part, 16) for part in mapping_of("[vdso]")[0].split("-"))
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        (tmp_path / "vdso").write_bytes(memory.read(end - start))
    symbol = next(s for s in functions_of(tmp_path / "vdso", "-D") if "clock_gettime" in s.name)
    assert names_at(run, tmp_path / "vdso", [symbol.start])[0].endswith("clock_gettime")


def test_only_in_the_vdso_does_a_jump_name_its_target(run, build, tmp_path):
    library = build.library("symbols/jumping_vdso.s", "-g0", "-nostdlib", compiler="gcc")
    body = address_of(library, "body")
    for path, expected in (("[vdso]", "clock_gettime"), ("other.so", "")):
        run("strip", library, "-o", path)
        assert names_at(run, path, [body + 9], root=tmp_path, unwind_start=body) == [expected]


def test_no_name_is_taken_from_a_stripped_programs_neighbors(run, build, tmp_path):
    program = build.program("symbols/discarded.c", "-rdynamic")
    main = next(symbol for symbol in functions_of(program) if symbol.name == "main")
    run("strip", shutil.copy(program, tmp_path / "stripped"))
    addresses = [main.start + main.size - 1, address_of(program, "frame_dummy")]
    assert names_at(run, tmp_path / "stripped", addresses) == ["main", ""]
