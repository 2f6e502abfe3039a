"""Reads what `report --asm` and objdump print, and makes samples for it."""

import re
import shutil
from typing import NamedTuple

from support import perf_data as perf
from support.symbolizer import output_of

BASE = 0x10000000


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


def library_for(build, source, target, *flags):
    options = (f"--target={target}", "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id", "-w", *flags)
    return build.library(f"instructions/{source}", *options, compiler="clang")


def write_samples(folder, library, chains, architecture="x86_64", event=None):
    """Writes lib.so, and made.data: a perf.data with a sample of it at each chain, or address."""
    shutil.copy(library, folder / "lib.so")
    data = perf.PerfData(event or perf.Event())
    data.describe(perf.ARCHITECTURE, architecture)
    segments = output_of("readelf", "-lW", library).splitlines()
    (code,) = (line.split() for line in segments if "LOAD" in line and " E " in line)
    offset, address = (int(number, 16) & ~0xFFF for number in code[1:3])
    records = [data.name("app"), data.mapping("/lib.so", BASE + address, 0x100000, offset)]
    for chain in chains:
        addresses = [BASE + one for one in (chain if isinstance(chain, tuple) else [chain])]
        records.append(data.sample(perf.START + len(records), perf.IN_USER, *addresses))
    (folder / "made.data").write_bytes(data.file(*records))
