"""Writes perf.data files that the machine running the tests could not record."""

import struct
from dataclasses import dataclass

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD = (1 << bit for bit in range(9))
RAW, BRANCH_STACK, REGS_USER, STACK_USER = (1 << bit for bit in range(10, 14))
STREAM_ID, WEIGHT, DATA_SOURCE = 1 << 9, 1 << 14, 1 << 15
IDENTIFIER, TRANSACTION, WEIGHT_STRUCT = 1 << 16, 1 << 17, 1 << 24
USUAL_FIELDS = IP | TID | TIME | CALLCHAIN | PERIOD | IDENTIFIER

KERNEL, USER, GUEST_KERNEL = 1, 2, 4
IN_KERNEL, IN_USER, DEFERRED = (2**64 - marker for marker in (128, 512, 640))
EXCLUDE_KERNEL, FREQUENCY, PRECISE_LOW, SAMPLE_ID_ALL = 5, 10, 15, 18
BUILD_IDS, HOST, RELEASE, ARCHITECTURE = 2, 3, 4, 6

PID = 100
START = 5_000_000_000
HEADER_SIZE = 104


def padded(data):
    return data + bytes(-len(data) % 8)


@dataclass
class Event:
    """cpu-clock unless told otherwise. `flags` are the numbers of the bits that are set."""

    id: int = 1
    type: int = 1
    config: int = 0
    period: int = 1
    fields: int = USUAL_FIELDS
    read_format: int = 0
    flags: tuple = (SAMPLE_ID_ALL,)
    branch_kinds: int = 0
    registers: int = 0
    size: int = 128


class PerfData:
    """The methods return records; `file()` and `pipe()` put them together."""

    def __init__(self, *events, order="<", long_size=8):
        self.events = events or (Event(),)
        self.order = order
        self.long_size = long_size
        self.features = {}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, len(body) + 8) + body

    def chosen(self, event, fields):
        return b"".join(value for field, value in fields if event.fields & field)

    def side_band(self, kind, body, time=0, misc=USER, pid=PID, event=None):
        event = event or self.events[0]
        trailer = [
            (TID, self.pack("ii", pid, pid)),
            (TIME, self.words(time)),
            (ID, self.words(event.id)),
            (STREAM_ID, self.words(event.id)),
            (CPU, self.words(0)),
            (IDENTIFIER, self.words(event.id)),
        ]
        return self.record(kind, padded(body) + self.chosen(event, trailer), misc)

    def sample(
        self, time, *chain, period=1, event=None, mode=USER, pid=PID, read=b"", rest=b"", ip=0
    ):
        """`chain` is leaf first. `rest` is what follows it, from the raw data on."""
        event = event or self.events[0]
        fields = [
            (IDENTIFIER, self.words(event.id)),
            (IP, self.words(ip or next((word for word in chain if word < DEFERRED), 0))),
            (TID, self.pack("ii", pid, pid)),
            (TIME, self.words(time)),
            (ADDR, self.words(0)),
            (ID, self.words(event.id)),
            (STREAM_ID, self.words(event.id)),
            (CPU, self.words(0)),
            (PERIOD, self.words(period)),
            (READ, read),
            (CALLCHAIN, self.words(len(chain), *chain)),
        ]
        return self.record(9, self.chosen(event, fields) + rest, mode)

    def name(self, name, time=0, pid=PID, is_exec=False):
        body = self.pack("ii", pid, pid) + name.encode() + b"\0"
        return self.side_band(3, body, time, is_exec << 13, pid)

    def fork(self, pid, parent, time=0):
        return self.side_band(7, self.pack("iiiiQ", pid, parent, pid, parent, time), time)

    def mapping(self, path, start, size=0x1000, offset=0, time=0, pid=PID):
        body = self.pack("iiQQQ", pid, pid, start, size, offset) + str(path).encode() + b"\0"
        return self.side_band(1, body, time, KERNEL if pid < 0 else USER, pid)

    def deferred_chain(self, time, cookie, *chain, pid=PID):
        return self.side_band(22, self.words(cookie, len(chain), *chain), time, pid=pid)

    def round(self):
        return self.record(68)

    def build_id(self, path, text, mode=USER):
        body = self.pack("i24s", -1, bytes.fromhex(text)) + str(path).encode() + b"\0"
        return self.record(67, padded(body), mode)

    def describe(self, feature, text):
        text = padded(text.encode() + b"\0")
        self.features[feature] = self.pack("I", len(text)) + text

    def tracing_data(self, system, text):
        start = b"\x17\x08Dtracing0.6\0" + self.pack("BBI", self.order == ">", self.long_size, 4096)
        start += b"header_page\0" + self.words(0) + b"header_event\0" + self.words(0)
        formats = system.encode() + b"\0" + self.pack("IQ", 1, len(text)) + text.encode()
        return start + self.pack("II", 0, 1) + formats + bytes(16)

    def attributes(self, event):
        # In a big-endian word the first field is on top, with its own bits in the usual order.
        swapped = {PRECISE_LOW: PRECISE_LOW + 1, PRECISE_LOW + 1: PRECISE_LOW}
        bits = [63 - swapped.get(bit, bit) if self.order == ">" else bit for bit in event.flags]
        data = self.pack("II", event.type, event.size)
        data += self.words(event.config, event.period, event.fields, event.read_format)
        data += self.words(sum(1 << bit for bit in bits), 0, 0, 0)
        data += self.words(event.branch_kinds, event.registers)
        return data.ljust(128, b"\0").ljust(event.size, b"\xff")[: event.size]

    def magic(self):
        return self.words(int.from_bytes(b"PERFILE2", "little"))

    def feature_bits(self):
        bits = sum(1 << feature for feature in self.features)
        width = 8 * self.long_size
        longs = [bits >> shift & (1 << width) - 1 for shift in range(0, 256, width)]
        return self.pack(f"{len(longs)}{'Q' if width == 64 else 'I'}", *longs)

    def file(self, *records):
        ids = self.words(*(event.id for event in self.events))
        entries = b"".join(
            self.attributes(event) + self.words(HEADER_SIZE + 8 * position, 8)
            for position, event in enumerate(self.events)
        )
        data = b"".join(records)
        data_offset = HEADER_SIZE + len(ids) + len(entries)
        header = self.magic() + self.words(HEADER_SIZE, self.events[0].size + 16)
        header += self.words(HEADER_SIZE + len(ids), len(entries), data_offset, len(data), 0, 0)
        offset = data_offset + len(data) + 16 * len(self.features)
        table, sections = b"", b""
        for _, section in sorted(self.features.items()):
            table += self.words(offset + len(sections), len(section))
            sections += section
        return header + self.feature_bits() + ids + entries + data + table + sections

    def pipe(self, *records):
        start = self.magic() + self.words(16)
        for event in self.events:
            start += self.record(64, self.attributes(event) + self.words(event.id))
        for feature, section in self.features.items():
            start += self.record(80, self.words(feature) + padded(section))
        return start + b"".join(records)
