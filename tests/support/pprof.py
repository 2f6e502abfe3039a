"""Runs the real pprof, and writes small profile.proto files without any of Stackwell's code."""

import re
from collections import Counter

import pytest

from support.paths import CACHE

PPROF = CACHE / "go" / "pprof"


def existing(path):
    """Both pprofs take the name of a missing file for that of a server."""
    assert path.is_absolute()
    assert path.is_file()
    return path


def run_pprof(run, *options, files):
    if not PPROF.is_file():
        pytest.skip("pprof is not installed; ./dev test installs it if go is on PATH")
    return run(PPROF, *options, *map(existing, files), env={"HOME": files[-1].parent}).stdout


def pprof_stacks(run, *files, options=()):
    """The value of each stack as pprof sees it, outermost frame first."""
    text = run_pprof(run, "-traces", "-unit=ns", *options, files=files)
    stacks = Counter()
    for trace in re.split(r"^-+\+-+\n", text, flags=re.MULTILINE)[1:-1]:
        found = re.search(r"^ *(\d+)(?:ns)?   (.*)", trace, flags=re.MULTILINE | re.DOTALL)
        frames = [line.strip() for line in found[2].strip().split("\n")]
        stacks[tuple(reversed(frames))] += int(found[1])
    return +stacks


def varint(number):
    number %= 1 << 64
    groups = [number >> shift & 0x7F for shift in range(0, number.bit_length() or 1, 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """The values are those of the fields 1, 2, 3 and so on."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


class Proto:
    def __init__(self, *types, packed=True):
        self.packed = packed
        self.strings = {"": 0}
        self.fields = []
        self.last_id = 1 << 40
        for name, unit in types:
            self.fields.append(field(1, message(self.string(name), self.string(unit))))

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings))

    def define(self, number, *values, rest=b""):
        self.last_id += 7
        self.fields.append(field(number, message(self.last_id, *values) + rest))
        return self.last_id

    def mapping(self, path, start, limit, offset=0, build_id=""):
        return self.define(3, start, limit, offset, self.string(path), self.string(build_id))

    def location(self, *names, mapping=0, address=0, file=""):
        """The names are those of its lines, innermost first."""
        functions = [self.define(5, self.string(name), 0, self.string(file)) for name in names]
        lines = b"".join(field(4, message(function, 7)) for function in functions)
        return self.define(4, mapping, address, rest=lines)

    def repeated(self, number, values):
        if self.packed:
            return field(number, b"".join(map(varint, values)))
        return b"".join(field(number, value) for value in values)

    def label(self, key, value):
        """A value is a text, a number, or a number and its unit."""
        if isinstance(value, str):
            return field(3, message(self.string(key), self.string(value)))
        number, unit = value if isinstance(value, tuple) else (value, "")
        return field(3, message(self.string(key), 0, number, self.string(unit)))

    def sample(self, locations, values, **labels):
        """A list gives a key several values."""
        body = self.repeated(1, locations) + self.repeated(2, values)
        for key, given in labels.items():
            for value in given if isinstance(given, list) else [given]:
                body += self.label(key, value)
        self.fields.append(field(2, body))

    def bytes(self):
        table = (field(6, text.encode(errors="surrogateescape")) for text in self.strings)
        return b"".join([*self.fields, *table])


def requests():
    """15 ms of a server: 3 for the route /a, 8 for /b, of which 6 in `query`, and 4 for neither."""
    proto = Proto(("samples", "count"), ("cpu", "nanoseconds"))
    main = proto.location("main.main", file="/src/main.go")
    query = proto.location("database/sql.(*DB).query", file="/go/src/database/sql/sql.go")
    proto.sample([query, main], [3, 3_000_000], route="/a", size=(512, "bytes"), tag=["x", "y"])
    proto.sample([query, main], [6, 6_000_000], route="/b", size=(2048, "bytes"), offset=-7)
    proto.sample([main], [2, 2_000_000], route="/b", state="CA", module="billing")
    proto.sample([main], [4, 4_000_000])
    return proto
