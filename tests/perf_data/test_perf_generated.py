"""perf.data of other machines, of newer kernels and with damage, written byte by byte."""

import gzip
import os
import random
import struct

import pytest

from support import perf_data as perf
from support.compiler import need_command
from support.folded import parse_folded
from support.perf_data import DEFERRED, IN_KERNEL, IN_USER, KERNEL, START, Event, PerfData

CODE = 0x400000
TEXT = 0xFFFFFFFF81000000
MODULE = 0xFFFFFFFFC0000000
KERNEL_ID = "ab" * 20
LEAF, CALLER = "app+0x10", "app+0x1f"
BOTH_MODES = pytest.mark.parametrize("mode", ["file", "pipe"])


def program(data):
    return data.name("app") + data.mapping("/nowhere/app", CODE)


def samples(data, count):
    return [data.sample(START + n, IN_USER, CODE + 0x10, CODE + 0x20) for n in range(count)]


@BOTH_MODES
@pytest.mark.parametrize(("order", "long_size"), [("<", 8), ("<", 4), (">", 8), (">", 4)])
def test_byte_orders_and_word_sizes(fold, report, mode, order, long_size):
    flags = (perf.SAMPLE_ID_ALL, perf.EXCLUDE_KERNEL, perf.PRECISE_LOW + 1)
    cycles, faults = Event(1, type=0, flags=flags), Event(2, config=2)
    data = PerfData(cycles, faults, order=order, long_size=long_size)
    data.describe(perf.HOST, "mainframe")
    data.features[11] = data.pack("II", 1, 8) + b"perf\0\0\0\0"
    made = getattr(data, mode)(
        data.sample(START + 2, IN_USER, CODE + 0x10, CODE + 0x20, period=7),
        data.sample(START + 3, IN_USER, CODE, event=faults),
        data.name("app", START),
        data.mapping("/nowhere/app", CODE, time=START + 1),
    )
    assert fold(made) == {("app", CALLER, LEAF): 7}
    summary = report(made)
    assert summary["counts"] == {"cycles:upp": 1, "page-faults": 1}
    assert summary["command"] == "perf"


@BOTH_MODES
@pytest.mark.parametrize("size", [64, 80, 136, 400])
def test_any_size_of_attributes_and_unknown_parts(fold, mode, size):
    data = PerfData(Event(size=size, fields=perf.USUAL_FIELDS | 1 << 30))
    data.features |= {40: b"new", 255: b"newer"}
    unknown = [data.record(kind, bytes(range(24))) for kind in (0, 40, 99, 12345, 1 << 30)]
    sample = data.sample(START, IN_USER, CODE + 0x10, rest=bytes(16))
    assert fold(getattr(data, mode)(program(data), *unknown, sample)) == {("app", LEAF): 1}


@BOTH_MODES
def test_a_hardware_trace_is_stepped_over(report, mode):
    data = PerfData()
    payload = b"".join(samples(data, 3000))
    trace = data.record(71, data.words(len(payload), 0, 0, 0, 0)) + payload
    summary = report(getattr(data, mode)(trace, *samples(data, 2)))
    assert summary["counts"] == {"cpu-clock": 2}
    assert any("hardware trace" in note for note in summary["notes"])


@BOTH_MODES
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_through_a_pipe(stackwell_path, run, tmp_path, mode, pack):
    data = PerfData()
    (tmp_path / "in").write_bytes(pack(getattr(data, mode)(program(data), *samples(data, 5000))))
    result = run("sh", "-c", 'cat in | "$0" convert - -o -', stackwell_path)
    assert result.stdout == f"app;{CALLER};{LEAF} 5000\n"


def zstd_without_end(plain):
    """One open frame of raw blocks, as perf never closes its frame either."""
    blocks = [plain[start : start + 100] for start in range(0, len(plain), 100)]
    return b"\x28\xb5\x2f\xfd\x00\x00" + b"".join(
        (len(block) << 3).to_bytes(3, "little") + block for block in blocks
    )


@pytest.mark.parametrize("kind", [81, 83])
def test_records_split_across_compressed_records(fold, kind):
    data = PerfData()
    packed = zstd_without_end(program(data) + b"".join(samples(data, 50)))
    pieces = [packed[start : start + 37] for start in range(0, len(packed), 37)]
    if kind == 83:
        pieces = [data.words(len(piece)) + perf.padded(piece) for piece in pieces]
    records = [data.record(kind, piece) + data.round() for piece in pieces]
    assert fold(data.file(*records)) == {("app", CALLER, LEAF): 50}
    cut = fold(data.pipe(*records[:-1]))
    assert cut.total() == 49
    assert "cut short" in cut.stderr


@pytest.mark.parametrize("with_rounds", [True, False])
def test_records_out_of_order(fold, with_rounds):
    """One CPU maps a new file at each step, and its buffer is read before or after the other's."""
    data = PerfData()
    records = [data.name("app")]
    steps, each = 40, 2000
    for step in range(steps):
        time = START + step * 1_000_000_000
        records += [data.sample(time + 1 + n, IN_USER, CODE) for n in range(1, each)]
        records += [data.mapping(f"/nowhere/{step}", CODE, time=time)]
        # This one is written a round before its mapping.
        records += [data.sample(time + 1_000_000_001, IN_USER, CODE)] * (step + 1 < steps)
        records += [data.round()] * with_rounds
    stacks = fold(data.file(*records))
    assert stacks == {("app", f"{step}+0x0"): each - (step == 0) for step in range(steps)}
    assert "out of order" not in stacks.stderr


@pytest.mark.parametrize(
    ("with_rounds", "command"),
    [
        (True, '"$0" convert large'),
        (True, 'cat large | "$0" convert -'),
        (False, '"$0" convert large'),
    ],
    ids=["file", "pipe", "no rounds"],
)
def test_memory_is_bounded(stackwell_path, run, tmp_path, with_rounds, command):
    """The file's last record belongs before all its samples, which only a round can wait for."""
    if "libasan" in run("ldd", stackwell_path).stdout:
        pytest.skip("AddressSanitizer cannot start under a limit on memory")
    data = PerfData()
    with (tmp_path / "large").open("wb") as file:
        file.write(data.pipe(program(data), data.round() * with_rounds))
        for n in range(4000):
            file.write(data.sample(START + n * 10**7, IN_USER, CODE + n % 2, rest=bytes(60_000)))
        file.write(data.name("renamed", START - 1))
    # The limit leaves the libraries alone, and would not hold the 240 MB of the input.
    result = run("sh", "-c", f"ulimit -d 150000; {command} -o -", stackwell_path)
    (tmp_path / "large").unlink()
    assert parse_folded(result.stdout).total() == 4000
    assert (result.stdout == "renamed;app+0x0 2000\nrenamed;app+0x1 2000\n") == with_rounds
    assert ("too far out of order to be sorted: 1;" in result.stderr) != with_rounds


@pytest.mark.parametrize(("cpus", "each"), [(2, 300), (100, 6)])
def test_large_samples_of_many_cpus_are_read_again_in_order(stackwell, as_file, cpus, each):
    """Each has its number as its period, and its stack copy is used in part, or hardly."""
    data = PerfData(Event(fields=perf.USUAL_FIELDS | perf.STACK_USER))
    records = [program(data), data.round()]
    for first in range(0, 3 * cpus * each, cpus * each):
        for cpu in range(cpus):
            for n in range(first + cpu, first + cpus * each, cpus):
                size = 20_000 if n % 17 == 0 else 4096
                copy = data.words(size) + bytes(size) + data.words(8 * (n % 500))
                records.append(data.sample(START + n, IN_USER, CODE, period=n + 1, rest=copy))
        records.append(data.round())
    text = stackwell("convert", as_file(data.file(*records)), "--to", "perf-script", "-o", "-")
    periods = [int(line.split()[-2]) for line in text.stdout.splitlines() if "cpu-clock" in line]
    assert periods == list(range(1, 3 * cpus * each + 1))


@pytest.mark.parametrize(
    ("change", "message"),
    [("truncate -s 4M", "the file shrank"), ("shred -n 1 -x", "the file changed")],
)
def test_a_file_that_changes_while_it_is_read(stackwell_path, run, tmp_path, change, message):
    """The first output comes after the first pass, and the full pipe then holds up the second."""
    data = PerfData()
    chain = range(CODE, CODE + 50)
    large = [data.sample(START + n, IN_USER, *chain, rest=bytes(5000)) for n in range(2000)]
    (tmp_path / "in").write_bytes(data.file(program(data), data.round(), *large))
    convert = '"$0" convert in --to perf-script -o -'
    script = f"set -o pipefail; {convert} | {{ head -c 1; {change} in; cat; }} >/dev/null"
    assert message in run("bash", "-c", script, stackwell_path, status=1).stderr


def test_what_was_there_before_starts_with_the_first_sample(report):
    data = PerfData()
    made = data.file(program(data), *(data.sample(START + n * 10**9, CODE) for n in range(3)))
    assert report(made)["duration"] == 2 * 10**9
    assert report(made, "--time", "0-1.5")["counts"] == {"cpu-clock": 2}


def test_a_fork_inherits_mappings_but_a_process_that_was_there_does_not(fold):
    data = PerfData()
    made = data.file(
        program(data),
        data.fork(200, perf.PID) + data.name("older", pid=200),
        data.fork(300, perf.PID, START),
        data.fork(400, perf.PID, START) + data.name("new", START + 1, pid=400, is_exec=True),
        *(data.sample(START + 2, CODE + 0x10, pid=pid) for pid in (200, 300, 400)),
    )
    unknown = f"[unknown]+{CODE + 0x10:#x}"
    assert set(fold(made)) == {("older", unknown), ("app", LEAF), ("new", unknown)}


@pytest.mark.parametrize("between", [0, 60_000])
def test_deferred_call_chains(fold, between):
    data = PerfData()
    others = [data.sample(START + 10 + n, CODE, pid=7) + data.round() for n in range(between)]
    in_kernel = (IN_KERNEL, TEXT, DEFERRED)
    made = data.file(
        program(data),
        data.sample(START, *in_kernel, 5, mode=KERNEL, period=1),
        data.sample(START + 1, *in_kernel, 5, mode=KERNEL, period=2),
        *others,
        data.deferred_chain(START + 10**9, 5, CODE + 0x900, pid=7),
        data.deferred_chain(START + 10**9, 5, CODE + 0x10, CODE + 0x20),
        data.sample(START + 10**9 + 1, *in_kernel, 6, mode=KERNEL, period=4),
    )
    kernel = f"[kernel]+{TEXT:#x}_[k]"
    assert fold(made, "--pid", perf.PID) == {
        ("app", CALLER, LEAF, kernel): 3,
        ("app", "[user stack missing]", kernel): 4,
    }


def test_a_chain_at_the_kernels_limit_is_marked(fold):
    data = PerfData()
    stacks = fold(data.file(program(data), data.sample(START, IN_USER, *[CODE + 1] * 127)))
    assert [stack[1] for stack in stacks] == ["[truncated: call chain limit]"]


def test_a_chain_that_leaves_the_code_is_kept_with_a_note(fold, report):
    data = PerfData()
    made = data.file(program(data), data.sample(START, IN_USER, CODE + 0x10, 0))
    assert fold(made) == {("app", "[unknown]+0x0", LEAF): 1}
    astray = data.sample(START, IN_USER, CODE + 0x10, 0x1234)
    made = data.file(program(data), astray, *samples(data, 3))
    assert fold(made)["app", "[broken: bad return address]", "[unknown]+0x1233", LEAF] == 1
    assert report(made)["complete_stacks"] == 0.75
    assert any("frame pointers" in note for note in report(made)["notes"])


@BOTH_MODES
@pytest.mark.parametrize(("order", "long"), [("<", "Q"), (">", "Q"), (">", "I")])
def test_the_fields_of_a_tracepoint(stackwell, run, as_file, mode, order, long):
    size = struct.calcsize(long)
    text = (
        "name: open\nID: 77\nformat:\n"
        "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
        "\tfield:short result;\toffset:2;\tsize:2;\tsigned:1;\n"
        "\tfield:__data_loc char[] path;\toffset:4;\tsize:4;\tsigned:1;\n"
        f"\tfield:unsigned long flags;\toffset:8;\tsize:{size};\tsigned:0;\n\n"
        'print fmt: "%d", REC->result\n'
    )
    event = Event(type=2, config=77, fields=perf.USUAL_FIELDS | perf.RAW)
    data = PerfData(event, order=order, long_size=size)
    payload = data.pack(f"HhI{long}", 77, -2, 4 << 16 | 16, 258).ljust(16, b"\0") + b"/tm\0"
    sample = data.sample(START, CODE, rest=data.pack("I", len(payload)) + payload)
    tracing = perf.padded(data.tracing_data("files", text))
    if mode == "file":
        data.features[1] = tracing
    before = data.record(66, data.pack("II", len(tracing), 0)) + tracing if mode == "pipe" else b""
    stackwell("convert", as_file(getattr(data, mode)(before, sample)), "-o", "out.ctf")
    printed = run(need_command("babeltrace2"), "out.ctf").stdout
    assert "files:open" in printed
    assert 'result = -2, path = "/tm", flags = 0x102' in printed


@pytest.mark.parametrize(
    "fields",
    [
        "\tfield:__data_loc char[\x7f",
        "\tfield:int a;\toffset:-1;\tsize:4;\n",
        "\tfield:int a;\toffset:0;\tsize:4;\n" * 4097,
    ],
    ids=["cut", "outside", "too many"],
)
def test_a_malformed_tracepoint_loses_only_its_fields(fold, fields):
    data = PerfData(Event(type=2, config=77))
    data.features[1] = data.tracing_data("files", f"name: open\nID: 77\nformat:\n{fields}")
    stacks = fold(data.file(program(data), *samples(data, 3)))
    assert stacks == {("app", CALLER, LEAF): 3}
    assert "formats of the tracepoints are missing" in stacks.stderr


def test_branches_with_an_index_and_counters_before_vector_registers(fold):
    fields = perf.USUAL_FIELDS | perf.BRANCH_STACK | perf.REGS_USER | perf.STACK_USER
    data = PerfData(Event(fields=fields, branch_kinds=1 << 17 | 1 << 19, registers=1 << 32))
    data.describe(perf.ARCHITECTURE, "aarch64")
    branches = data.words(2, 9, *[1] * 6, 3, 3)
    registers = data.words(6, CODE + 0x10) + data.pack("4H", 2, 2, 1, 1) + data.words(*[1000] * 5)
    rest = branches + registers + data.words(8, 0, 8)
    made = data.file(program(data), data.sample(START, IN_KERNEL, TEXT, mode=KERNEL, rest=rest))
    assert [stack[1:3] for stack in fold(made)] == [("[broken: file not readable]", LEAF)]


def test_stack_copies_of_an_unknown_architecture_say_so(fold, report):
    fields = perf.USUAL_FIELDS | perf.REGS_USER | perf.STACK_USER
    data = PerfData(Event(fields=fields, registers=1))
    data.describe(perf.ARCHITECTURE, "riscv64")
    rest = data.words(2, CODE + 0x10, 8, 0, 8)
    made = data.file(program(data), data.sample(START, rest=rest, ip=CODE + 0x10))
    assert [stack[1:] for stack in fold(made)] == [("[not unwound: other architecture]", LEAF)]
    assert any("x86-64" in note for note in report(made)["notes"])


@pytest.mark.parametrize("id_field", [perf.ID, perf.IDENTIFIER])
def test_events_are_never_added_together(report, id_field):
    fields = perf.IP | perf.TID | perf.TIME | perf.ADDR | id_field
    events = [Event(n, type=0, period=10 * n, fields=fields) for n in (1, 2)]
    stranger = Event(9, fields=fields)
    data = PerfData(*events)
    summary = report(data.file(*(data.sample(START, CODE, event=e) for e in [*events, stranger])))
    assert [(event["name"], event["total"]) for event in summary["events"]] == [
        ("cycles", 10),
        ("cycles#2", 20),
    ]
    assert "samples of no known event: 1" in summary["stderr"]


def test_the_kinds_of_core_of_a_hybrid_processor_are_one_event(report):
    fields = perf.IP | perf.TID | perf.TIME | perf.IDENTIFIER | perf.PERIOD
    little, big = (Event(kind, type=0, config=kind << 32, fields=fields) for kind in (10, 4))
    data = PerfData(little, big)
    made = data.file(*(data.sample(START, CODE, event=e, period=e.id) for e in (little, big)))
    assert [(event["name"], event["total"]) for event in report(made)["events"]] == [("cycles", 14)]


def test_a_frequency_without_periods(report):
    flags = (perf.SAMPLE_ID_ALL, perf.FREQUENCY)
    data = PerfData(Event(period=1000, fields=perf.IP | perf.TID, flags=flags))
    event = report(data.file(*samples(data, 3)))["events"][0]
    assert (event["unit"], event["total"]) == ("nanoseconds", 3_000_000)


def test_group_readings_weigh_each_member(report):
    fields = perf.USUAL_FIELDS | perf.READ
    data = PerfData(*(Event(n + 1, 0, n, fields=fields, read_format=31) for n in range(2)))
    readings = [data.words(2, 0, 0, a, 1, 0, b, 2, 0) for a, b in [(10, 5), (25, 5), (30, 12)]]
    summary = report(data.file(*(data.sample(START, CODE, read=read) for read in readings)))
    assert [(event["samples"], event["total"]) for event in summary["events"]] == [(3, 30), (2, 12)]


@pytest.mark.parametrize(("closing_count", "lost"), [(0, 12), (10, 12), (15, 17)])
def test_losses_are_counted_once(report, closing_count, lost):
    data = PerfData(Event(read_format=16))
    made = data.file(
        *samples(data, 1),
        data.side_band(2, data.words(1, 10), START + 1),
        data.side_band(13, data.words(2), START + 2),
        data.side_band(13, data.words(99), misc=1 << 15),
        data.side_band(13, data.words(closing_count)),
    )
    assert report(made)["lost"] == lost


LISTING = f"""\
{TEXT:x} T _text
{TEXT:x} T _stext
{TEXT + 0x100:x} T do_work
{TEXT + 0x200:x} T _etext
{MODULE:x} t stayed\t[snd_pcm]
{MODULE + 0x1000:x} t other\t[other]
{MODULE + 0x2000:x} t moved\t[ext4]
"""


def moved_kernel(slide=0x1200000):
    data = PerfData()
    data.features[perf.BUILD_IDS] = data.build_id("[kernel.kallsyms]", KERNEL_ID, KERNEL)
    text = TEXT + slide
    return data.file(
        data.mapping("[kernel.kallsyms]_text", text, offset=text, pid=-1),
        data.mapping("/lib/modules/1.0/snd-pcm.ko.xz", MODULE, pid=-1),
        data.mapping("/lib/modules/1.0/ext4.ko", MODULE + 0x1000, pid=-1),
        data.name("app"),
        data.sample(START, IN_KERNEL, MODULE + 8, MODULE + 0x1009, text + 0x110, mode=KERNEL),
        data.sample(START, text + 0x110, mode=perf.GUEST_KERNEL),
    )


@pytest.mark.parametrize("place", ["option", "cache"])
def test_kernel_names_follow_the_kernel_but_not_a_module(fold, tmp_path, home, place):
    entry = home / ".debug" / ".build-id" / KERNEL_ID[:2] / KERNEL_ID[2:]
    folder = entry if place == "cache" else tmp_path
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kallsyms").write_text(LISTING)
    stacks = fold(moved_kernel(), *(["--kallsyms", "kallsyms"] if place == "option" else []))
    assert set(stacks) == {
        ("app", "do_work_[k]", f"[ext4]+{MODULE + 0x1008:#x}_[k]", "stayed_[k]"),
        ("app", "[guest]_[k]"),
    }
    assert "some kernel modules" in stacks.stderr


@pytest.mark.parametrize("listing", [None, "/proc/kallsyms", "kallsyms"])
def test_another_kernels_symbols_are_not_used(fold, tmp_path, listing):
    (tmp_path / "kallsyms").write_text(LISTING)
    made = moved_kernel(0x48 if listing == "kallsyms" else 0)
    stacks = fold(made, *(["--kallsyms", listing] if listing else []))
    assert all("+0x" in frame for frame in stacks.frames() - {"app", "[guest]_[k]"})
    assert "no names for the kernel" in stacks.stderr


@pytest.mark.parametrize(
    ("host", "age", "is_named"), [(None, 0, True), ("elsewhere", 0, False), (None, 10**6, False)]
)
def test_a_file_without_id_or_inode_must_be_older_and_on_the_same_host(
    fold, build, tmp_path, host, age, is_named
):
    binary = build.program("perf_data/nested.c", "-no-pie")
    (entry,) = struct.unpack_from("Q", binary.read_bytes(), 24)
    data = PerfData()
    data.describe(perf.HOST, host or os.uname().nodename)
    data.describe(perf.RELEASE, os.uname().release)
    path = tmp_path / "old.data"
    path.write_bytes(data.file(data.mapping(binary, CODE, 0x10000), data.sample(START, entry)))
    os.utime(path, (0, path.stat().st_mtime + 1 - age))
    assert ("_start" in fold(path).frames()) == is_named


@pytest.mark.parametrize("option", ["--symfs", "--kallsyms"])
def test_a_missing_place_for_names_is_an_error(stackwell, as_file, option):
    result = stackwell("report", as_file(PerfData().file()), option, "absent", status=1)
    assert "absent: No such file" in result.stderr
    assert option in result.stderr


@BOTH_MODES
def test_a_cut_anywhere_keeps_the_samples_before_it(report, stackwell, as_file, mode):
    data = PerfData()
    data.describe(perf.HOST, "somewhere")
    records = samples(data, 4)
    made = getattr(data, mode)(*records)
    first = made.index(records[0])
    for size in range(first + 3, len(made), 13):
        whole, rest = divmod(size - first, len(records[0]))
        summary = report(made[:size])
        assert summary["counts"] == {"cpu-clock": min(whole, 4)}
        assert "cut short" in summary["stderr"] or (mode == "pipe" and not rest)
    assert "offset 12" in stackwell("report", as_file(made[:12]), status=1).stderr


@pytest.mark.parametrize("tail", [b"", b"\x09\0\0", bytes(4096)], ids=["none", "cut", "hole"])
def test_a_file_that_was_never_finished(report, tail):
    data = PerfData()
    made = bytearray(data.file(*samples(data, 3)) + tail)
    made[48:56] = bytes(8)
    made[72] = 0xFC
    summary = report(bytes(made))
    assert summary["counts"] == {"cpu-clock": 3}
    assert "killed" in summary["stderr"]


def test_perfs_messages_among_piped_records(report):
    data = PerfData()
    first, second = samples(data, 2)
    woken = b"[ perf record: Woken up 1 times to write data ]\n\n"
    summary = report(data.pipe(first, woken, program(data), second, b"[ perf record: Captured"))
    assert summary["counts"] == {"cpu-clock": 2}
    assert f"text at offset {len(data.pipe(first))}" in summary["stderr"]


@BOTH_MODES
@pytest.mark.parametrize(
    "damage",
    [
        struct.pack("<IHH", 9, 0, 0),
        struct.pack("<IHHQ", 9, 2, 16, 1),
        struct.pack("<IHHQ", 10, 2, 16, 1),
        struct.pack("<IHH8s", 81, 0, 16, b"not zstd"),
        struct.pack("<IHHQ", 83, 0, 16, 999),
        b"\x01\x02\x03\x04\x05\x06\xf0\xff",
    ],
    ids=["size", "sample", "mapping", "zstd", "zstd size", "noise"],
)
def test_a_malformed_record_is_an_error_with_its_offset(stackwell, as_file, mode, damage):
    data = PerfData()
    first, second = samples(data, 2)
    made = getattr(data, mode)(first, damage, second)
    result = stackwell("report", as_file(made), status=1)
    assert f"at offset {made.index(first) + len(first)}:" in result.stderr


def test_random_damage_never_crashes(stackwell, as_file):
    chance = random.Random(1)
    for _ in range(60):
        made = bytearray(moved_kernel())
        for _ in range(3):
            made[chance.randrange(8, len(made))] = chance.choice([0, 1, 0x80, 0xFF])
        process = stackwell.start("report", as_file(bytes(made)))
        assert process.popen.wait(timeout=20) in (0, 1)


def test_report_falls_back_to_perf_data(stackwell, tmp_path):
    assert "stackwell.data" in stackwell("report", status=1).stderr
    data = PerfData()
    (tmp_path / "perf.data").write_bytes(data.file(program(data), *samples(data, 1)))
    assert LEAF in stackwell("report").stdout
    (tmp_path / "stackwell.data").write_text("app;ours 1\n")
    assert "ours" in stackwell("report").stdout
