"""Input past each limit of docs/limits.md is refused clearly, within a cap on memory."""

import resource
import struct
import zlib

import pytest

from support import recording
from support.perf_data import PerfData
from support.pprof import Proto, field, varint
from support.recording import FRAME, FUNCTION, NATIVE, Recording

MEMORY_CAP = 512 << 20
TOO_DEEP = "more than 1048576 frames"
TOO_COMPRESSED = "over 1000 times its size"


def zstd(head, byte, size):
    """A frame of `head`, and then of one byte over and over, which takes 4 bytes for 128 KiB."""
    block = 1 << 17
    frame = struct.pack("<IBB", 0xFD2FB528, 0, 0x38) + (len(head) << 3).to_bytes(3, "little") + head
    repeated = (block << 3 | 2).to_bytes(3, "little") + byte
    return frame + repeated * (size // block) + b"\1\0\0"


def stored_chunk(stored, size):
    header = struct.pack("<4I", recording.EVENTS, len(stored), size, zlib.crc32(stored))
    return header + struct.pack("<I", zlib.crc32(header)) + stored


def deep_pprof():
    proto = Proto(("samples", "count"))
    location = proto.location("f")
    return proto.bytes() + field(2, field(1, varint(location) * 2_000_000) + field(2, b"\1"))


def deeply_inlined():
    made = Recording()
    function = made.define(FUNCTION, NATIVE, 0, "f", "", 0, 0, 0)
    frame = made.define(FRAME, NATIVE, 0, 0, 0, 10_000, made.part(function, 0, "") * 10_000)
    made.sample(0, made.thread(1, "app"), [frame] * 10_000)
    return made.to_bytes()


def perf_with_a_huge_section():
    return PerfData().pipe(struct.pack("<IHHII", 66, 0, 16, 1 << 30, 0))


def recording_with(chunks):
    return lambda: Recording().to_bytes(extra_chunk=chunks)


@pytest.fixture
def capped(stackwell, stackwell_path):
    if b"__asan_init" in stackwell_path.read_bytes():
        pytest.skip("AddressSanitizer cannot start under a cap on memory")

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    return lambda *arguments, **options: stackwell(*arguments, preexec_fn=cap, **options)


CASES = {
    "depth, folded": (lambda: "app" + ";f" * 7_000_000 + " 1\n", TOO_DEEP),
    "depth, perf script": (
        lambda: "app 1 1.0: cycles:\n" + "\t1 f (a)\n" * 1_100_000,
        "over a million frames",
    ),
    "depth, pprof": (deep_pprof, TOO_DEEP),
    "depth, inlined": (deeply_inlined, TOO_DEEP),
    "line": (lambda: zstd(b"a;b 1\n", b"x", 100 << 20), "longer than 16 MiB"),
    "field of pprof": (
        lambda: Proto(("samples", "count")).bytes() + b"\x32" + varint(1 << 30) + bytes(1 << 21),
        "16 MiB",
    ),
    "section of perf.data": (perf_with_a_huge_section, "impossible size"),
    "chunk": (recording_with(stored_chunk(b"", 1 << 30)), "too large"),
    "expansion of a file": (lambda: zstd(PerfData().file(), b"\0", 100 << 30), TOO_COMPRESSED),
    "expansion of chunks": (
        recording_with(stored_chunk(zstd(b"", b"\0", 64 << 20), 64 << 20) * 1000),
        TOO_COMPRESSED,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused(capped, tmp_path, case):
    make, message = CASES[case]
    cause, remedy = capped(
        "convert", "-", "-o", "out.svg", stdin=make(), status=1
    ).stderr.splitlines()
    assert message in cause
    assert remedy.startswith("  ")
    assert not list(tmp_path.iterdir())


def test_a_stack_at_the_limit_is_read(capped):
    line = "app" + ";f" * 2**20 + " 1\n"
    assert capped("convert", "-", "-o", "-", stdin=line).stdout == line


def test_a_very_long_symbol_is_cut_visibly(capped):
    text = f"app 1 1.0: cycles:\n\t1 {'n' * 10_000_000} (a)\n"
    assert capped("convert", "-", "-o", "-", stdin=text).stdout == f"app;{'n' * 2045}... 1\n"
