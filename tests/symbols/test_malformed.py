"""Damaged files, under the sanitizers."""

import random
import re

import pytest

from support.paths import PROGRAMS
from support.symbolizer import code_of, driver, output_of


def regions_of(program):
    """The offset and size of the section headers, and of each section that we read."""
    listing = output_of("readelf", "-SW", program)
    rows = re.findall(r"\] (\.\S+) +\S+ +\w{16} (\w+) (\w+)", listing)
    read = re.compile(r"debug_(?!loc)|sym|str|plt|rela|version$")
    regions = [(int(start, 16), int(size, 16)) for name, start, size in rows if read.search(name)]
    headers = int(re.search(r"at offset (\w+)", listing)[1], 16)
    return [*regions, (headers, program.stat().st_size - headers)]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_damage_causes_no_crash_or_hang(run, build, tmp_path, compiler):
    other = PROGRAMS / "symbols" / "other_unit.c"
    program = build.program("symbols/inlining.c", other, compiler=compiler)
    requests = "".join(f"{address:x}\n" for address in code_of(program)[::5])
    generator = random.Random(1)
    for start, size in regions_of(program) * 3:
        image = bytearray(program.read_bytes())
        for _ in range(generator.choice([1, 4, 16])):
            image[start + generator.randrange(size)] = generator.choice([0, 1, 0x13, 0x80, 0xFF])
        (tmp_path / "damaged").write_bytes(image)
        # libelf and libdw leak on some of their paths of failure.
        options = {"stdin": requests, "env": {"ASAN_OPTIONS": "detect_leaks=0"}, "timeout": 20}
        answer = run(driver(), tmp_path / "damaged", **options).stdout
        assert answer.count("\n\n") >= requests.count("\n")
