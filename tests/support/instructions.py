"""Reads what `report --asm` and objdump print."""

import re
from typing import NamedTuple

from support.symbolizer import output_of


class Instruction(NamedTuple):
    sampled: float
    self: float
    total: float
    is_target: bool
    text: str
    place: str


def parse_instructions(report):
    """By address, of the first piece of code."""
    rows, place = {}, ""
    for line in report.split("Address\n")[1].split("\n\n")[0].splitlines():
        if found := re.fullmatch(r" *([0-9a-f]+) ([> ]) (\S.*)", line[24:]):
            shares = (float(line[start : start + 8].strip(" %") or 0) for start in (0, 8, 16))
            rows[int(found[1], 16)] = Instruction(*shares, found[2] == ">", found[3], place)
        else:
            place = line.strip()
    return rows


def hottest(rows):
    return max(rows.values(), key=lambda row: row.self)


def bounds_of(binary, function):
    symbols = output_of("readelf", "-sW", binary)
    start, size = re.search(rf": (\w+) +(\d+) FUNC .* {function}$", symbols, re.MULTILINE).groups()
    thumb_bit = "ELF32" in output_of("readelf", "-h", binary)
    start = int(start, 16) & ~int(thumb_bit)
    return start, start + int(size)


def disassemble(binary, function, *flags):
    """By address, as LLVM has them."""
    start, end = bounds_of(binary, function)
    options = ("-d", "--no-show-raw-insn", f"--start-address={start}", f"--stop-address={end}")
    listing = output_of("llvm-objdump", *options, *flags, binary)
    rows = re.findall(r"^ *([0-9a-f]+):\s+(?:[0-9a-f]{2}\s)*\s*(\S.*)", listing, re.MULTILINE)
    return {int(address, 16): " ".join(text.split()) for address, text in rows}
