"""Writes small nettrace streams, for what a real runtime cannot be made to send."""

import struct

RUNTIME = "Microsoft-Windows-DotNETRuntime"
SAMPLER = "Microsoft-DotNETCore-SampleProfiler"
SESSION = "Microsoft-DotNETCore-EventPipe"
CODE = 0x40000


def text(*strings):
    return "".join(string + "\0" for string in strings).encode("utf-16-le")


def varints(*numbers):
    result = bytearray()
    for number in numbers:
        rest = number % 2**64
        while rest > 0x7F:
            result.append(rest & 0x7F | 0x80)
            rest >>= 7
        result.append(rest)
    return bytes(result)


class Nettrace:
    """Times are in ticks. Each event gets a block of its own."""

    def __init__(self, pointer="Q", frequency=10**9, period=10**6):
        self.pointer = pointer
        self.bytes = b"Nettrace\x14\0\0\0!FastSerialization.1"
        self._kinds = {}
        self._sequences = {}
        self._stacks = 0
        facts = (2026, 3, 0, 1, 12, 0, 0, 0, 0, frequency, struct.calcsize(pointer), 77, 2, period)
        self._object(b"Trace", struct.pack("<8H2Q4I", *facts))

    def _object(self, name, body):
        self.bytes += struct.pack("<3B3I", 5, 5, 1, 2, 2, len(name)) + name + b"\6"
        if name != b"Trace":
            self.bytes += struct.pack("<I", len(body)) + bytes(-len(self.bytes) % 4)
        self.bytes += body + b"\6"

    def _block(self, name, header, payload):
        start = struct.pack("<HH16x", 20, 1)
        self._object(name, start + header + varints(len(payload)) + payload)

    def pack(self, layout, *values):
        """As struct.pack, with P for a pointer."""
        return struct.pack("<" + layout.replace("P", self.pointer), *values)

    def event(self, number, time, payload=b"", *, thread=77, stack=(), provider=RUNTIME, lost=0):
        if (provider, number) not in self._kinds:
            kind = self._kinds[provider, number] = len(self._kinds) + 1
            definition = self.pack("I", kind) + text(provider) + self.pack("I22x", number)
            self._block(b"MetadataBlock", b"\x80\0", definition)
        self._stacks += 1
        addresses = self.pack(f"{len(stack)}P", *stack)
        self._object(b"StackBlock", self.pack("3I", self._stacks, 1, len(addresses)) + addresses)
        before = self._sequences.get(thread, 0) + lost
        self._sequences[thread] = before + 1
        fields = (self._kinds[provider, number], before, thread, 0, thread, self._stacks, time)
        self._block(b"EventBlock", b"\x8f" + varints(*fields), payload)

    def sequence_point(self, time):
        threads = b"".join(self.pack("QI", *pair) for pair in self._sequences.items())
        self._object(b"SPBlock", self.pack("QI", time, len(self._sequences)) + threads)

    def methods(self, *names):
        """Gives a return address in each."""
        self.event(152, 1, self.pack("2Q2I", 2, 3, 0, 0) + text("/app/App.dll", ""))
        self.event(154, 1, self.pack("3QI", 3, 0, 0, 8) + text("App, Version=1"))
        starts = [CODE + 64 * place for place in range(len(names))]
        for start, name in zip(starts, names, strict=True):
            facts = self.pack("3Q3I", start, 2, start, 16, 0, 0x208)
            self.event(143, 1, facts + text("Shop", name, "void  ()"))
        return [start + 8 for start in starts]

    def finish(self):
        return self.bytes + b"\1"


def example(pointer="Q", frequency=10**9):
    """One of each kind, with its threads out of order. Times are whole milliseconds."""
    trace = Nettrace(pointer, frequency)
    ms = frequency // 1000
    main, pay = trace.methods("Main", "Pay\U0001d505")
    stack = (pay, main)
    trace.event(1, 1, text("/srv/shop --token=secret"), provider=SESSION)
    # Another thread ends the pause, and a suspension for another reason asks in between.
    trace.event(7, 14 * ms, thread=78)
    trace.event(9, 11 * ms, trace.pack("2I", 0, 0), thread=79)
    trace.event(8, 15 * ms, thread=79)
    trace.event(7, 16 * ms, thread=79)
    trace.event(0, 9 * ms, trace.pack("I", 2), stack=stack, provider=SAMPLER)
    trace.event(35, 10 * ms, stack=stack)
    trace.event(9, 10 * ms, trace.pack("2I", 1, 0))
    trace.event(8, 11 * ms)
    trace.event(1, 12 * ms, trace.pack("4I", 1, 1, 4, 0))
    trace.event(0, 16 * ms, trace.pack("I", 1), stack=stack, provider=SAMPLER)
    trace.sequence_point(17 * ms)
    thrown = text("Shop.Declined", "card 4111") + trace.pack("PI2H", pay - 1, 0, 0, 0)
    trace.event(80, 18 * ms, thrown, stack=stack)
    trace.event(81, 19 * ms, trace.pack("BH2PQ", 0, 0, 1, 2, 78), stack=stack)
    trace.event(91, 22 * ms, trace.pack("BHd", 0, 0, 3e6))
    tick = trace.pack("2IHQP", 0, 0, 0, 102400, 5) + text("Shop.Cart") + trace.pack("IPQ", 0, 6, 32)
    trace.event(10, 23 * ms, tick, stack=stack)
    return trace
