"""What Stackwell knows of ARM code, against compilers' tables and CPython's headers."""

import collections
import re
import shutil

import pytest

from support.paths import ROOT

DRIVERS = ROOT / "build" / "sanitize" / "tests" / "drivers"
only_arm64 = pytest.mark.machines("arm64")
only_armhf = pytest.mark.machines("armhf")


def need_driver(name):
    if not (DRIVERS / name).exists():
        pytest.skip(f"{name} is not built; `./dev test` builds it")
    return DRIVERS / name


def places_in(listing):
    """Each instruction, and the return address of each call, as the driver takes them."""
    for address, raw, name in re.findall(
        r"^ +(\w+):\t([\w ]+?) *\t([a-z]+)", listing, re.MULTILINE
    ):
        if name not in ("nop", "udf"):
            yield f"{address} 0\n"
        if name in ("bl", "blx", "blr"):
            is_thumb = len(raw.split()[0]) == 4
            yield f"{int(address, 16) + len(raw.replace(' ', '')) // 2 + is_thumb:x} 1\n"


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        pytest.param("gcc", "-mthumb", marks=only_armhf),
        pytest.param("gcc", "-marm -march=armv6+fp", marks=only_armhf),
        pytest.param("gcc", "-mthumb -funwind-tables", marks=only_armhf),
        pytest.param("clang", "-mthumb", marks=only_armhf),
        pytest.param(
            "gcc", "-mbranch-protection=standard -fno-omit-frame-pointer", marks=only_arm64
        ),
    ],
)
def test_rules_without_tables_are_those_of_the_compiler(guest, build, run, compiler, flags):
    """The code is a part of Stackwell's own, and is stripped."""
    first, *rest = sorted((ROOT / "src").glob("base/*.c")) + sorted(
        (ROOT / "src").glob("ui/report/*.c")
    )
    macros = ("-D_GNU_SOURCE", '-DLIBRARY_FOLDER="lib"')
    options = (*rest, f"-I{ROOT / 'src'}", *macros, "-w", *flags.split())
    if compiler == "clang":
        options += ("-fuse-ld=lld",)
    described = build.library(first, *options, compiler=compiler)
    tool = guest.machine.triplet
    bare = described.with_name("bare.so")
    run(f"{tool}-objcopy", "--strip-all", "--remove-section=.eh_frame*", described, bare)
    places = "".join(places_in(run(f"{tool}-objdump", "-d", "-j.text", described).stdout))
    lines = run(need_driver("compare_unwind_rules"), described, bare, stdin=places).stdout
    verdicts = collections.Counter(line.split()[0] for line in lines.splitlines())
    assert verdicts["same"] > 0.6 * verdicts.total() > 3000, verdicts
    assert verdicts["missing"] < 0.005 * verdicts["same"], verdicts
    # A compiler's table can be an instruction late in an epilogue, but never at a call.
    assert verdicts["wrong"] < (0.05 if compiler == "clang" else 0.002) * verdicts["same"], verdicts
    assert not re.findall(r"^wrong \w+ 1 .*", lines, re.MULTILINE)


def narrow_headers(guest, python, folder):
    """Debian has one version for armhf. The others' headers differ in pyconfig.h alone."""
    if python.name == "distribution":
        return guest.machine.root / python.include.relative_to("/")
    settings = shutil.copytree(python.include, folder / "include") / "pyconfig.h"
    sizes = r"(define (SIZEOF|ALIGNOF)_(LONG|VOID_P|SIZE_T|UINTPTR_T|PTHREAD_T|TIME_T)) 8"
    text = re.sub(sizes, r"\1 4", settings.read_text())
    settings.write_text(re.sub(r"#define HAVE_GCC_(ASM_FOR_X|UINT128).*", "", text))
    return settings.parent


def offsets_in(text):
    pairs = map(str.split, text.splitlines())
    return {name: int(value) for name, value in pairs if int(value) and "opcode" not in name}


@only_armhf
def test_the_32_bit_layout_is_that_of_the_headers(guest, build, run, python, tmp_path):
    headers = narrow_headers(guest, python, tmp_path)
    includes = (f"-I{headers}", f"-I{headers}/internal/mimalloc")
    expected = guest.run(str(build.program("record/python_layout.c", *includes))).stdout
    found = run(need_driver("python_layout"), build.library("arm/interpreter.c", *includes)).stdout
    assert offsets_in(found) == offsets_in(expected)
