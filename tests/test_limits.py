"""Input past each limit of docs/reference/safety.md is refused, within caps on memory and time."""

import itertools
import random
import resource
import struct
import zlib

import pytest

from support import recording
from support.perf_data import IN_KERNEL, IN_USER, KERNEL, START, PerfData
from support.pprof import Proto, field, varint
from support.recording import FRAME, FUNCTION, MODULE, NATIVE, PROCESS, SAMPLE, THREAD, Recording

MEMORY_CAP = 512 << 20
CPU_SECONDS_CAP = 10
TOO_DEEP = "more than 1048576 frames"
TOO_LARGE_A_TREE = "make a call tree of more than"
TOO_MANY_MAPPINGS = "more than 8388608 mappings at once"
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


def inlined_into_many():
    proto = Proto(("samples", "count"))
    inlined = proto.location(*["f"] * 5000)
    for number in range(5000):
        proto.sample([inlined, proto.location(f"caller {number}")], [1])
    return proto.bytes()


def one_stack_in_many_processes():
    made = Recording()
    clock, stack = made.type("cpu-clock"), made.stack([made.python("f", "", 1)] * 5000)
    for pid in range(1, 5000):
        made.event(SAMPLE, 0, made.thread(pid, f"worker {pid}"), stack, 3, clock, 1)
    return made.to_bytes()


def perf_with_many_forks():
    data = PerfData()
    mappings = (data.mapping("/a", 8192 * number) for number in range(1, 4096))
    return data.pipe(*mappings, *(data.fork(pid, 100, START) for pid in range(200, 10_000)))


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
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))

    return lambda *arguments, **options: stackwell(*arguments, preexec_fn=cap, **options)


CASES = {
    "depth, folded": (lambda: "app" + ";f" * 7_000_000 + " 1\n", TOO_DEEP),
    "depth, perf script": (
        lambda: "app 1 1.0: cycles:\n" + "\t1 f (a)\n" * 1_100_000,
        "over a million frames",
    ),
    "depth, pprof": (deep_pprof, TOO_DEEP),
    "depth, inlined": (deeply_inlined, TOO_DEEP),
    "tree, inlined": (inlined_into_many, TOO_LARGE_A_TREE),
    "tree, processes": (one_stack_in_many_processes, TOO_LARGE_A_TREE),
    "mappings": (perf_with_many_forks, TOO_MANY_MAPPINGS),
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


def test_a_recording_holds_as_many_inlined_frames_as_any_input(capped):
    text = "app 1 1.0: cycles:\n" + "\t1 f (inlined)\n" * 100_000 + "\t1 g (a)\n"
    capped("convert", "-", "-o", "out.data", stdin=text)
    assert capped("convert", "out.data", "-o", "-").stdout == "app;g" + ";f_[i]" * 100_000 + " 1\n"


def test_a_very_long_symbol_is_cut_visibly(capped):
    name = f"{'n' * 10_000_000}::fill"
    result = capped("convert", "-", "-o", "-", stdin=f"app 1 1.0: cycles:\n\t1 {name} (a)\n")
    mark = f"...#{zlib.crc32(name.encode()):08x}..."
    assert result.stdout == f"app;{name[:1521]}{mark}{name[-512:]} 1\n"


def test_any_other_string_is_cut_visibly(capped):
    made = Recording()
    made.sample(0, made.thread(1, "app"), [made.native("/a.so", "n" * 1_000_000)], 1)
    result = capped("convert", "-", "-o", "-", stdin=made.to_bytes())
    assert result.stdout == f"app;{'n' * 16381}... 1\n"


def test_too_many_inherited_mappings_are_refused_for_ctf(capped):
    made = Recording()
    parent, mapping, fork = made.thread(1, "app"), 8, 4
    for number in range(1, 4096):
        made.event(mapping, 0, parent, made.define(MODULE, f"/{number}", "", 0), 0, 1, 0, 0)
    for pid in range(2, 10_000):
        made.event(fork, 0, made.thread(pid, "app"), recording.signed(1), recording.signed(1))
    result = capped("convert", "-", "-o", "out.ctf", stdin=made.to_bytes(), status=1)
    assert TOO_MANY_MAPPINGS in result.stderr


# The inputs from here on would not fit in the cap on time if that grew with their square.
MANY = 50_000


@pytest.fixture(scope="module")
def chain():
    """Each stack is one frame deeper than the last, and ends in a wait."""
    made = Recording()
    clock, thread = made.type("cpu-clock"), made.thread(1, "app")
    frame, wait, stack = made.python("f", "f.py", 1), made.native("", "[waiting: lock]"), 0
    for _ in range(MANY):
        stack = made.stack([frame], stack)
        made.event(SAMPLE, 0, thread, made.stack([wait], stack), 3, clock, 1)
    return made.to_bytes()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["report", "--graph", "--lines", "--hide", "absent"], "50,000 samples"),
        (["report", "--source", "f"], "total 100.00%"),
        (["convert", "-o", "-", "--to", "callgrind"], f"calls={MANY} "),
        (["convert", "-o", "-", "--to", "html"], "f.py"),
    ],
    ids=["report", "source", "callgrind", "html"],
)
def test_stacks_that_share_their_frames_are_not_spelled_out(capped, chain, arguments, expected):
    assert expected in capped(*arguments, "-", stdin=chain).stdout


def test_definitions_that_differ_in_one_field_are_found_at_once(capped):
    made = Recording()
    function = made.define(FUNCTION, NATIVE, 0, "f", "", 0, 0, 0)
    clock = made.type("cpu-clock")
    for number in range(MANY):
        made.property("key", str(number))
        made.type(f"event {number}")
        thread = made.define(THREAD, made.define(PROCESS, 2, 2 * number, "app"), 2, "app")
        frame = made.define(FRAME, NATIVE, 0, 0, 0, 1, made.part(function, 1, f"{number}.c"))
        made.event(SAMPLE, 0, thread, made.stack([frame]), 3, clock, 1)
    assert capped("convert", "-", "-o", "-", stdin=made.to_bytes()).stdout == f"app;f {MANY}\n"


def test_a_frame_and_a_stack_that_are_defined_again_and_again(capped, tmp_path):
    made = Recording()
    function = made.define(FUNCTION, NATIVE, 0, "f", "", 0, 0, 0)
    clock, thread = made.type("cpu-clock"), made.thread(2, "app")
    frame = made.part(NATIVE, 0, 0, 0, 1, made.part(function, 1, ""))
    count = 4 * MANY
    for number in range(1, count + 1):
        made.definitions += recording.encode(FRAME, frame, recording.STACK, made.part(number, 1))
        made.event(SAMPLE, 0, thread, number, 3, clock, 1)
    (tmp_path / "same.data").write_bytes(made.to_bytes())
    # The second input is looked up among the definitions of the first.
    assert capped("convert", "same.data", "same.data", "-o", "-").stdout == f"app;f {2 * count}\n"


def test_a_long_line_of_forks_over_a_long_time(capped):
    data = PerfData()
    records = [data.mapping("//anon", 0x1000)]
    for pid in range(101, 101 + MANY):
        time = START * pid
        records += [data.fork(pid, pid - 1, time), data.sample(time, IN_USER, 0x1010, pid=pid)]
    result = capped("convert", "-", "-o", "-", stdin=data.pipe(*records))
    assert sum(int(line.split()[-1]) for line in result.stdout.splitlines()) == MANY


def calls_in_a_row(count, last_callee):
    """Each function has a cost of 1, and calls the next."""
    callees = [*range(1, count), last_callee]
    return "events: Ir\n" + "".join(
        f"fn=f{i}\n1 1\ncfn=f{callee}\ncalls=1 1\n2 {count - i - 1}\n"
        for i, callee in enumerate(callees)
    )


def test_a_deep_call_graph_is_not_spelled_out(capped):
    assert "50,000 of Ir" in capped("report", "-", stdin=calls_in_a_row(MANY, MANY)).stdout


def test_a_vast_cycle_is_refused(capped):
    assert "so tangled" in capped("report", "-", stdin=calls_in_a_row(5000, 1), status=1).stderr


def test_mappings_in_falling_order_of_address(capped):
    data = PerfData()
    starts = range(8192 * 5 * MANY, 0, -8192)
    records = [data.mapping("/a", start) for start in starts]
    sample = data.sample(START, IN_USER, starts[MANY] + 0x10)
    assert "a+0x10 1" in capped("convert", "-", "-o", "-", stdin=data.pipe(*records, sample)).stdout


def test_bpf_programs_in_falling_order_of_address(capped):
    data = PerfData()
    starts = range(0xFFFFFFFFD0000000, 0xFFFFFFFFD0000000 - 64 * 5 * MANY, -64)
    records = [
        data.side_band(17, data.pack("QIHH", start, 64, 1, 0) + b"bpf_prog_%x\0" % start)
        for start in starts
    ]
    sample = data.sample(START, IN_KERNEL, starts[MANY] + 0x10, mode=KERNEL)
    result = capped("convert", "-", "-o", "-", stdin=data.pipe(*records, sample))
    assert f"bpf_prog_{starts[MANY]:x}_[k] 1" in result.stdout


@pytest.mark.parametrize(("name", "kind"), [("setup", "functions"), ("module.py", "files")])
def test_source_of_many_namesakes(capped, name, kind):
    text = "".join(f"app;setup (/{n}/module.py:1) {n + 1}\n" for n in range(2 * MANY))
    report = capped("report", "--source", name, "-", stdin=text).stdout
    assert f"{2 * MANY} {kind} match" in report
    assert report.index(f"/{2 * MANY - 1}/module.py") < report.index(f"/{2 * MANY - 2}/module.py")


def test_names_that_were_made_to_collide_in_a_fixed_hash(capped):
    """Any choice of one block from each pair gives the same hash_bytes()."""
    word, factor = 2**64 - 1, 0xD6E8FEB86659FD93
    dice = random.Random(1)

    def twin(block, flipped):
        mixed = int.from_bytes(block, "little") * factor & word
        return ((mixed ^ flipped ^ flipped >> 32) * pow(factor, -1, 2**64) & word).to_bytes(
            8, "little"
        )

    def pair_of(flipped):
        while True:
            block = bytes(dice.choices(b"abcdefghijklmnop", k=8))
            if not set(other := twin(block, flipped)) & set(b"\0\t\n\r ;()[]"):
                return block, other

    # The top bit passes a multiplication unchanged, and the next word takes it out again.
    first, second = pair_of(1 << 63), pair_of(1 << 28)
    blocks = (first[0] + second[0], first[1] + second[1])
    names = (b"".join(choice) for choice in itertools.product(blocks, repeat=16))
    text = b"".join(b"app;%s_and_an_end 1\n" % name for name in names)
    assert "65,536" in capped("report", "--top", "1", "-", stdin=text).stdout
