"""Writes version 1 recordings from docs/internals/recording-format.md alone, with known contents.

It shares nothing with the program, so it also holds the program to what the format promises.
"""

import struct
import zlib

DEFINITIONS, EVENTS, END = 1, 2, 3
PROPERTY, TYPE, PROCESS, THREAD, MODULE, FUNCTION, FRAME, FRAME_NAME, STACK = range(9)
DISTINCTION, SOURCE, LABELS = 9, 10, 12
SAMPLE, LOSS, BIRTH, DEATH, RESIDENT = 0, 1, 13, 14, 15
FREED, OUTLIVED, UNKNOWN_FATE = range(3)
ALLOCATED, IN_USE, AT_PEAK = 64, 128, 256
NATIVE, KERNEL, PYTHON = range(3)
PLUMBING = 1
NO_RULES = 3
BLOCK_SIZE = 1 << 17
MILLISECOND = 1_000_000
START = 5_000 * MILLISECOND


def signed(value):
    return 2 * value if value >= 0 else -2 * value - 1


def encode(*fields):
    """Numbers become varints, text gets its NUL, and bytes stay as they are."""
    encoded = bytearray()
    for field in fields:
        if isinstance(field, int) and field < 0x80:
            encoded.append(field)
        elif isinstance(field, int):
            groups = [field >> shift & 0x7F for shift in range(0, field.bit_length() or 1, 7)]
            encoded += bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])
        elif isinstance(field, str):
            encoded += field.encode(errors="surrogateescape") + b"\0"
        else:
            encoded += field
    return bytes(encoded)


def chunk(kind, records):
    """The zstd frame holds blocks that are stored as they are."""
    stored = struct.pack("<IBI", 0xFD2FB528, 0xA0, len(records))
    for start in range(0, len(records) or 1, BLOCK_SIZE):
        block, is_last = records[start : start + BLOCK_SIZE], start + BLOCK_SIZE >= len(records)
        stored += (len(block) << 3 | is_last).to_bytes(3, "little") + block
    header = struct.pack("<4I", kind, len(stored), len(records), zlib.crc32(stored))
    return header + struct.pack("<I", zlib.crc32(header)) + stored


class Recording:
    """`trailer` is added to every record and part, as a later minor version might do."""

    def __init__(self, trailer=b""):
        self.trailer = trailer
        self.definitions, self.events = bytearray(), bytearray()
        self.ids = {}
        self.time = 0
        self.property("sampler", "bpf")
        self.property("start", str(START))

    def part(self, *fields):
        body = encode(*fields) + self.trailer
        return encode(len(body), body)

    def define(self, tag, *fields):
        known = self.ids.setdefault(tag, {})
        if fields not in known:
            known[fields] = len(known) + (tag != TYPE)
            self.definitions += encode(tag, self.part(*fields))
        return known[fields]

    def property(self, key, value):
        self.define(PROPERTY, key, value)

    def type(self, name, unit="nanoseconds"):
        return self.define(TYPE, name, unit, 0, 0, 0)

    def thread(self, pid, name, tid=None, thread_name=None):
        process = self.define(PROCESS, signed(pid), signed(1), name)
        return self.define(THREAD, process, signed(tid or pid), thread_name or name)

    def python(self, name, file, line):
        function = self.define(FUNCTION, PYTHON, 0, name, file, 1, 0, 0)
        return self.define(FRAME, PYTHON, 0, 0, 0, 1, self.part(function, line, file))

    def function(self, path, name, file="", line=0, signature="", variant=""):
        """A frame at the start of a function of its own. Without a module's path it is Python."""
        kind, module = (NATIVE, self.define(MODULE, path, "", 0)) if path else (PYTHON, 0)
        known = self.ids.setdefault(FUNCTION, {})
        function = known[object()] = len(known) + 1
        if signature or variant:
            self.definitions += encode(DISTINCTION, self.part(signature, variant))
        self.definitions += encode(FUNCTION, self.part(kind, module, name, file, line, 0, 0))
        return self.define(FRAME, kind, 0, 0, 0, 1, self.part(function, line, file))

    def source(self, path, text, with_lines=True):
        data = text.encode()
        lines = text.splitlines() if with_lines else []
        version = (len(data) + 1) << 32 | zlib.crc32(data)
        self.define(SOURCE, path, version, len(lines), *(encode(1, line) for line in lines))

    def synthetic(self, name, gap=0):
        """A frame that is no code, such as "[waiting: lock]"."""
        function = self.define(FUNCTION, NATIVE, 0, name, "", 0, 0, gap)
        return self.define(FRAME, NATIVE, 0, 0, 0, 1, self.part(function, 0, ""))

    def gap(self):
        return self.synthetic("[broken: no unwind rules]", NO_RULES)

    def native(self, path, *names, file="", line=0, role=0):
        """The first name is the real function, and the others are inlined."""
        kind = KERNEL if path == "[kernel]" else NATIVE
        module = self.define(MODULE, path, "", 0)
        functions = [self.define(FUNCTION, kind, module, name, file, 1, role, 0) for name in names]
        locations = encode(*(self.part(function, line, file) for function in functions))
        frame = self.define(FRAME, kind, module, zlib.crc32(locations), 0, 0)
        self.define(FRAME_NAME, frame, len(names), locations)
        return frame

    def stack(self, frames, caller=0):
        known = self.ids.setdefault(STACK, {})
        for frame in frames:
            if (caller, frame) not in known:
                known[caller, frame] = len(known) + 1
                self.definitions += encode(STACK, self.part(len(known) - caller, frame))
            caller = known[caller, frame]
        return caller

    def event(self, tag, seconds, thread, *fields):
        time = START + round(seconds * 1e9)
        self.events += encode(tag, self.part(signed(time - self.time), thread, 0, *fields))
        self.time = time

    def sample(self, seconds, thread, frames, weight=MILLISECOND, event_type=None):
        event_type = self.type("cpu-clock") if event_type is None else event_type
        self.event(SAMPLE, seconds, thread, self.stack(frames), 3, event_type, weight)

    def labelled_sample(self, seconds, thread, frames, **labels):
        parts = (self.part(key, value, "", 0) for key, value in labels.items())
        label_set = self.define(LABELS, len(labels), *parts)
        fields = self.stack(frames), 67, self.type("cpu-clock"), MILLISECOND, label_set
        self.event(SAMPLE, seconds, thread, *fields)

    def memory_types(self, with_deaths=True):
        """Gives the type of births."""
        if with_deaths:
            self.define(TYPE, "peak_space", "bytes", 0, AT_PEAK, 0)
            self.define(TYPE, "inuse_space", "bytes", 0, IN_USE, 0)
            self.define(TYPE, "inuse_objects", "count", 0, IN_USE, 0)
        births = self.define(TYPE, "alloc_space", "bytes", 0, ALLOCATED, 0)
        self.define(TYPE, "alloc_objects", "count", 0, ALLOCATED, 0)
        return births

    def birth(self, seconds, thread, frames, size, block, count=1):
        births = self.memory_types(with_deaths=block > 0)
        self.event(BIRTH, seconds, thread, births, self.stack(frames), size, count, block, 0, 0)

    def death(self, seconds, block, fate=FREED):
        self.event(DEATH, seconds, 0, block, fate)

    def resident(self, seconds, pid, anonymous, shared=0):
        self.event(RESIDENT, seconds, 0, signed(pid), anonymous, shared)

    def loss(self, seconds, count):
        self.event(LOSS, seconds, 0, 2**32 - 1, count)

    def to_bytes(self, version=(1, 0), extra_chunk=b""):
        header = b"\x89STKWL\r\n" + struct.pack("<2H", *version)
        body = chunk(DEFINITIONS, self.definitions) + extra_chunk + chunk(EVENTS, self.events)
        return header + body + chunk(END, b"")


def example(trailer=b""):
    """Ten samples of 1 ms, one every 0.1 s, with two page faults and seven samples lost."""
    recording = Recording(trailer)
    recording.property("command", "python3 app.py")
    recording.property("note", "A note from the recorder.")
    recording.type("unused")
    main = [
        recording.native("/bin/python3", "_PyEval_EvalFrameDefault", role=PLUMBING),
        recording.python("main", "/src/app.py", 7),
    ]
    compute = recording.native("/lib/ext.so", "compute", file="/src/ext.c", line=20)
    inlined = recording.native("/lib/ext.so", "compute", "mix", file="/src/ext.c", line=31)
    write = [recording.native("/lib/libc.so.6", "write"), recording.native("[kernel]", "vfs_write")]
    first = recording.thread(100, "python3")
    worker = recording.thread(100, "python3", 101, "worker 1")
    samples = [
        *[(first, [*main, inlined])] * 4,
        *[(first, [*main, compute, *write])] * 2,
        (first, main),
        *[(worker, [compute, compute, compute])] * 2,
        (recording.thread(200, "child"), [recording.gap(), write[0]]),
    ]
    for index, (thread, frames) in enumerate(samples):
        recording.sample(index / 10, thread, frames)
    recording.sample(0.95, first, main, 2, recording.type("page-faults", "count"))
    recording.loss(0.96, 7)
    recording.property("end", str(START + 1000 * MILLISECOND))
    return recording


def heap(scale=1):
    """Two processes over ten seconds. The heap is 1,110 at 2 s, 310 at 4 s and 730 at 7 s."""
    recording = Recording()
    first, worker = recording.thread(1, "app"), recording.thread(1, "app", 2, "worker")
    second = recording.thread(3, "tool")

    def birth(seconds, thread, name, size, block, count=1):
        frames = [recording.python("main", "app.py", 1), recording.python(name, "app.py", 2)]
        recording.birth(seconds, thread, frames, size * scale, block, count)

    birth(0.5, first, "table", 100, 1)
    birth(1, worker, "early_leak", 10, 2)
    birth(2, first, "spike", 1000, 3)
    recording.resident(2.5, 1, 1500 * scale, 100 * scale)
    recording.death(3, 3)
    recording.resident(3.5, 1, 400 * scale, 100 * scale)
    birth(4, second, "helper", 200, 3)
    recording.death(5, 3, OUTLIVED)
    birth(6, worker, "late_leak", 20, 3)
    birth(7, first, "bump", 600, 4)
    recording.death(8, 4)
    recording.death(9, 1)
    recording.property("end", str(START + 10_000 * MILLISECOND))
    return recording


HOSTILE_NAMES = [
    "</script><script>window.owned=1</script>",
    '"><img src=x onerror="window.owned=1">',
    "<!--<script>]]>&amp;'",
    "a;b\nc 7\r",
    "\x1b]0;title\x07\x1b[2J\x9b",
    "bad\udcff\udcc3utf\uffff",
]


def with_tasks():
    """Four samples of one stack, with the label `task` as a, a, b and not at all."""
    recording = Recording()
    thread, frames = recording.thread(1, "app"), [recording.python("main", "app.py", 1)]
    for index, task in enumerate("aab"):
        recording.labelled_sample(index / 1000, thread, frames, task=task)
    recording.sample(0.003, thread, frames)
    return recording


def hostile():
    """Each of HOSTILE_NAMES in every place that holds text, with one sample for each."""
    recording = Recording()
    for index, name in enumerate(HOSTILE_NAMES):
        recording.property("command", name)
        recording.property("note", name)
        frame = recording.native(name, name, name, file=name, line=1)
        event_type = recording.type(HOSTILE_NAMES[0], HOSTILE_NAMES[4])
        recording.sample(0, recording.thread(index + 1, name), [frame], 1, event_type)
    return recording
