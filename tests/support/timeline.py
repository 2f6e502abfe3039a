"""Adds CPUs, tracepoints, the life of processes and calls to the recordings of recording.py."""

from support.recording import (
    FRAME,
    FRAME_NAME,
    FUNCTION,
    MODULE,
    NATIVE,
    SAMPLE,
    START,
    TYPE,
    Recording,
    encode,
    signed,
)

ENTER, LEAVE, FORK, EXEC, RENAME, EXIT, MAPPING, SUM, CALL_SUM = range(2, 11)
INTEGER, STRING, ARRAY = range(3)
IN_PLACE, AT_OFFSET = range(2)
SIGNED, ADDRESS = 1, 2
RETURN = 1


def field(name, offset, size, kind=INTEGER, place=IN_PLACE, item=None, bits=0):
    return name, kind, place, offset, size, item or (size if kind == INTEGER else 1), bits


class Timeline(Recording):
    """Each event is on the CPU that `cpu` names at the time; -1 is unknown."""

    cpu = 0

    def event(self, tag, seconds, thread, *fields):
        time = START + round(seconds * 1e9)
        step = signed(time - self.time)
        self.events += encode(tag, self.part(step, thread, signed(self.cpu), *fields))
        self.time = time

    def code(self, path, address, name, flags=0):
        module = self.define(MODULE, path, "", 0)
        function = self.define(FUNCTION, NATIVE, module, name, "", 0, 0, 0)
        frame = self.define(FRAME, NATIVE, module, address, flags, 0)
        self.define(FRAME_NAME, frame, 1, self.part(function, 0, ""))
        return frame

    def mapping(self, seconds, thread, path, start, module_address):
        module = self.define(MODULE, path, "", 0)
        self.event(MAPPING, seconds, thread, module, start, 0x1000, 0, module_address)

    def fork(self, seconds, child, parent_pid):
        self.event(FORK, seconds, child, signed(parent_pid), signed(parent_pid))

    def tracepoint_type(self, name, *fields, big_endian=False):
        parts = encode(*(self.part(*one) for one in fields))
        return self.define(TYPE, name, "count", 1, 1 + 2 * big_endian, len(fields), parts)

    def tracepoint(self, seconds, thread, event_type, payload, frames=()):
        stack = self.stack(frames)
        self.event(SAMPLE, seconds, thread, stack, 19, event_type, 1, len(payload), payload)

    def call_sum(self, thread, frames, calls, own, total):
        self.event(CALL_SUM, 0, thread, self.type("time"), self.stack(frames), calls, own, total)

    def save(self, path):
        path.write_bytes(self.to_bytes())


def traced_calls():
    """`main` runs for 10 ms, and calls `work` twice, for 2 ms and for 3 ms."""
    timeline = Timeline()
    thread = timeline.thread(7, "app")
    main = [timeline.code("/app", 0x10, "main")]
    work = [*main, timeline.code("/app", 0x20, "work")]
    steps = [(ENTER, 0, main), (ENTER, 1, work), (LEAVE, 3, work), (ENTER, 4, work)]
    for tag, at, frames in [*steps, (LEAVE, 7, work), (LEAVE, 10, main)]:
        timeline.event(tag, at / 1000, thread, timeline.type("time"), timeline.stack(frames))
    return timeline


def perf_script(count, cpus=1, functions=2):
    """Text with `count` samples of 1 ms, each unlike the one before it."""
    return "".join(
        f"app 7 [{index % cpus:03}] {1 + index / 1000:.6f}: 1000000 cpu-clock:\n"
        f"\t{0x1000 + index % functions:x} leaf{index % functions} (/app)\n\t10 main (/app)\n\n"
        for index in range(count)
    )
