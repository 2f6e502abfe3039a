"""Makes the first inputs for profiles and settings. Each function yields the bytes of some.

What an input refers to goes into `tools.folder`, where the fuzzer will run; see profiles.c.
"""

import gzip
import itertools
import json
import marshal
import shutil
import struct

from fuzz import target_seeds
from fuzz.target_seeds import CODE, DIVIDER, small_library
from support import nettrace, recording
from support import perf_data as perf
from support.kernel_trace import NET_RX, Kernel
from support.paths import ROOT
from support.perf_data import IN_KERNEL, IN_USER, START, Event, PerfData
from support.pprof import Proto, field

KERNEL_TEXT = 0xFFFFFFFF81000000
TEXT = 0x1000
TEXT_OPTION = f"-Wl,--section-start=.text={TEXT:#x},-Bsymbolic"
TRACEPOINT = """name: probe
ID: 7
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:__data_loc char[] path;\toffset:4;\tsize:4;\tsigned:0;
\tfield:int values[2];\toffset:8;\tsize:8;\tsigned:1;

print fmt: "%d", REC->values[0]
"""
SWITCH_FIELDS = [
    ("prev_comm", 1, 0, 0, 4, 1, 0),
    ("prev_pid", 0, 0, 4, 4, 4, 1),
    ("prev_state", 0, 0, 8, 1, 1, 1),
    ("next_comm", 1, 1, 12, 4, 1, 0),
    ("next_pid", 0, 0, 16, 4, 4, 1),
    ("list", 2, 0, 0, 8, 2, 2),
]


def converted(tools, source, ending):
    path = tools.folder / f"seed.{ending}"
    tools.stackwell("convert", "-", "-o", path, "--lines", stdin=source)
    return path.read_bytes()


def recordings(_):
    yield recording.example().to_bytes()
    yield from (path.read_bytes() for path in sorted((ROOT / "tests/released").glob("*.data")))


def with_every_event():
    made = recording.example()
    stack = made.stack([made.python("main", "app.py", 1), made.native("/e.so", "inner")])
    thread, calls = made.thread(7, "traced"), made.type("calls")
    made.labelled_sample(0.99, thread, [made.native("/e.so", "inner")], route="/a", zone="eu")
    # Enter, leave, fork, exec, mapping, sum, sum of calls and exit.
    for tag, *fields in [
        (2, calls, stack),
        (3, calls, stack),
        (4, 2, 2),
        (5,),
        (8, 1, CODE, 4096, 0, 0),
        (9, calls, stack, 5, 1, 1),
        (10, calls, stack, 3, 4, 5),
        (7,),
    ]:
        made.event(tag, 1 + tag / 10, thread, *fields)
    return made


def with_a_tracepoint():
    made = recording.Recording()
    fields = [made.part(*fields) for fields in SWITCH_FIELDS]
    switch = made.define(recording.TYPE, "sched:sched_switch", "count", 1, 1, len(fields), *fields)
    payload = struct.pack("<4siiIi4s", b"app", 7, 1, 4 << 16 | 20, 8, b"next")
    stack = made.stack([made.native("[kernel]", "schedule")])
    for seconds in (0.1, 0.2):
        extras = (1, 1, bytes(8))
        made.event(0, seconds, made.thread(7, "app"), stack, 51, switch, 1, 24, payload, *extras)
    return made


def with_waits_and_calls():
    made = recording.Recording()
    for key, value in [
        ("owner", "1:2:3,4:0 7 8"),
        ("folder", "/"),
        ("hook_cost.python", "90"),
        ("hook_time.python", "1 20 1800"),
        ("traced_cpu", "1 5000"),
    ]:
        made.property(key, value)
    main, thread = made.python("main", "app.py", 2), made.thread(7, "app")
    calls = made.type("traced")
    made.event(10, 0.1, thread, calls, made.stack([main]), 3, 400, 500)
    made.event(
        9, 0.2, thread, calls, made.stack([main, made.native("", "[waiting: lock]")]), 5, 1, 1
    )
    return made


def with_namesakes_and_source():
    made = recording.example()
    frames = [
        made.function("/lib/ext.so", "compute", file="/src/ext.c", line=2, signature="(int)"),
        made.function("/opt/ext.so", "compute", variant=" (a.c)"),
        made.function(None, "main", file="/src/app.py", line=3, variant=":9"),
    ]
    made.sample(0, made.thread(1, "app"), frames)
    made.source("/src/app.py", "@wrap\ndef main():\n\tf()\n" * 3)
    made.source("/src/ext.c", "{\n", with_lines=False)
    return made


def with_a_kernels_timeline():
    made, task = Kernel(), (10, 11)
    made.property("disk", "8:0 sda")
    made.fire("raw_syscalls:sys_enter", task, 1)
    made.fire("net:net_dev_queue", task, 64, 114, b"lo")
    made.fire("irq:softirq_entry", task, NET_RX)
    made.fire("net:netif_receive_skb", task, 64, 100, b"lo")
    made.fire("sched:sched_waking", task, 20, 0)
    made.fire("block:block_rq_issue", task, 8 << 20, 0, 8, b"FWS")
    made.fire("kmem:mm_page_alloc", task, 7, 0)
    made.fire("sched:sched_process_fork", task, 11, b"child", 12)
    made.switch(task, 256, 12)
    made.fire("raw_syscalls:sys_exit", (12, 12), 56, 0)
    return made


def with_code():
    made = recording.Recording()
    module = made.define(recording.MODULE, "/app", "", 0)
    main = made.define(recording.FUNCTION, 0, module, "main", "app.py", 1, 0, 0)
    code = bytes.fromhex("f7f6 75fc e810000000 ffe0 c3")
    # The texts, a line with inlined code, a callee's name, and a case of a jump table.
    details = recording.encode(3, "", "app.py", "f", 1, 0, 1, 2, 2, 1, 2, 50, 2, 22, 0)
    for encoding in range(4):
        start = TEXT << encoding
        made.define(13, module, main, encoding, start, len(code), code, details)
        for offset, flags in ((2, 8), (8, 1)):
            frame = made.define(recording.FRAME, 0, module, start + offset, flags, 0)
            made.define(recording.FRAME_NAME, frame, 1, made.part(main, 2, "app.py"))
            made.sample(0, made.thread(1, "app"), [frame])
    return made


def records(tools):
    (tools.folder / "app.py").write_bytes(b"\xef\xbb\xbfdef main():\r\n\tf('\x1b\xff')\n")
    makers = (recording.hostile, recording.heap, with_every_event)
    makers += (with_a_tracepoint, with_waits_and_calls, with_a_kernels_timeline)
    for make in (*makers, with_namesakes_and_source, with_code):
        made = make()
        yield made.definitions + DIVIDER + made.events


def tracepoints(_):
    yield TRACEPOINT.encode()
    yield (
        b"name: b\nID: 8\nformat:\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
        b"\tfield:const char * a;\toffset:8;\tsize:8;\tsigned:0;\n"
        b"\tfield:__rel_loc u8[] b;\toffset:16;\tsize:4;\tsigned:0;\n"
        b"\tfield:char c[sizeof(struct x) + 1];\toffset:20;\tsize:16;\n\n"
    )


def stored_zstd(plain):
    """It has no checksum, so what it holds can be mutated."""
    return b"\x28\xb5\x2f\xfd\0\x38" + (len(plain) << 3 | 1).to_bytes(3, "little") + plain


def describe_machine(data, architecture):
    data.describe(perf.ARCHITECTURE, architecture)
    data.describe(perf.HOST, "host")
    data.describe(perf.RELEASE, "6.1")
    name = data.pack("I8s", 8, b"named")
    attributes = data.attributes(data.events[0])
    data.features |= {
        1: data.tracing_data("test", TRACEPOINT),
        perf.BUILD_IDS: data.build_id("/nowhere/other", "ab" * 20),
        7: data.pack("II", 2, 2),
        11: data.pack("I", 1) + name,
        12: data.pack("II", 1, len(attributes))
        + attributes
        + data.pack("I", 1)
        + name
        + data.words(1),
        29: data.pack("IIQQ", 1, 1, 2 * START, START),
    }


def perf_data(tools):
    """Every kind of record, in each kind of container."""
    (tools.folder / "kallsyms").write_bytes(next(target_seeds.kallsyms(tools)))
    usual = perf.USUAL_FIELDS
    probe = Event(3, type=2, config=7, fields=usual | perf.RAW | perf.CPU)
    branches = Event(4, type=0, fields=usual | perf.BRANCH_STACK | perf.WEIGHT, branch_kinds=2049)
    group = Event(5, type=3, fields=usual | perf.READ, read_format=12)
    for order, architecture in (("<", "x86_64"), (">", "ppc64")):
        data = PerfData(Event(), probe, branches, group, order=order)
        describe_machine(data, architecture)
        payload = data.pack("IHHIii", 20, 7, 0, 4 << 16 | 16, 1, -2) + b"abc\0"
        other = data.pack("iiQQQIIQQII", 100, 100, CODE, 4096, 0, 8, 1, 5, 1, 5, 2)
        program = data.pack("QIHH", KERNEL_TEXT + 0x900, 64, 1, 0) + b"bpf_prog_1\0"
        contents = [
            data.name("app", is_exec=True),
            data.mapping("[kernel.kallsyms]_stext", KERNEL_TEXT, offset=KERNEL_TEXT, pid=-1),
            data.mapping("/ext4.ko", KERNEL_TEXT + 0xA00, pid=-1),
            data.side_band(10, other + b"/nowhere/other\0"),
            data.side_band(17, program),
            data.sample(START, IN_KERNEL, KERNEL_TEXT + 0xA08, KERNEL_TEXT + 8, IN_USER, CODE + 8),
            data.round(),
            data.fork(101, perf.PID, START + 1),
            data.sample(START + 2, CODE, event=group, read=data.words(2, 7, 5, 9, 4)),
            data.sample(START + 3, IN_USER, CODE, event=probe, rest=payload, pid=101),
            data.sample(START + 4, CODE, event=branches, rest=data.words(1, CODE, CODE + 8, 0, 9)),
            data.sample(START + 5, IN_KERNEL, KERNEL_TEXT, perf.DEFERRED, 5),
            data.deferred_chain(START + 6, 5, CODE + 0x500),
            data.side_band(2, data.words(1, 3), START + 7),
            data.side_band(4, data.pack("iiiiQ", 101, 100, 101, 100, START + 8), START + 8),
            data.record(78, data.words(2, 4) + b"renamed\0"),
        ]
        packed = stored_zstd(b"".join(contents))
        yield data.file(*contents)
        yield data.pipe(*contents, b"[ perf record: Woken up 1 times ]\n")
        yield data.file(data.record(81, packed[:200]), data.record(81, packed[200:]))
        tracing = perf.padded(data.features.pop(1))
        yield data.pipe(
            data.record(66, data.pack("II", len(tracing), 0)) + tracing,
            data.record(83, data.words(len(packed)) + perf.padded(packed)),
        )


def perf_stacks(tools):
    """Copies of stacks that lead through libraries, through Go and through generated code."""
    root = tools.folder / "root"
    (root / "tmp").mkdir(parents=True, exist_ok=True)
    generated = 2 * CODE
    (root / "jit-100.dump").write_bytes(target_seeds.jitdump(generated))
    (root / "tmp" / "perf-100.map").write_bytes(target_seeds.perf_map(generated + 0x100))
    for architecture, flags, registers, runtime in (
        ("x86_64", [], 0x1C0, "/libcoreclr.so"),
        ("x86_64", [], 0x1C0, "/node"),
        ("aarch64", target_seeds.FOR_AARCH64, 0xF << 29, "/libjvm.so"),
        ("armv7l", [*target_seeds.FOR_THUMB, "-g0"], 0xE080, "/other"),
    ):
        library = small_library(tools, *flags, TEXT_OPTION, source="runtimes.c")
        shutil.copy(library, root / architecture)
        code = library.read_bytes().index(target_seeds.section_of(library.read_bytes(), ".text"))
        fields = perf.USUAL_FIELDS | perf.REGS_USER | perf.STACK_USER
        data = PerfData(Event(fields=fields, registers=registers))
        data.describe(perf.ARCHITECTURE, architecture)
        stack = data.words(0x7010, generated + 26, 0x7020, generated + 0x10A, 0x7030, CODE + 8)
        contents = [
            data.mapping(f"/{architecture}", CODE, offset=code),
            data.mapping("//anon", generated),
            data.mapping("/jit-100.dump", 3 * CODE),
            data.mapping(runtime, 4 * CODE),
            data.fork(101, perf.PID, START),
        ]
        for pid, place in (
            (100, generated + 4),
            (101, CODE + 4),
            (100, generated + 0x400),
            (100, CODE + 20),
        ):
            values = {0x1C0: (0x7000, 0x7000), 0xE080: (0x7000, 0x7000, CODE + 9)}
            values = values.get(registers, (0x7000, CODE + 8, 0x7000))
            state = data.words(1 if architecture == "armv7l" else 2, *values, place)
            copy = data.words(len(stack)) + stack + data.words(len(stack))
            contents.append(data.sample(START + 1, IN_USER, place, rest=state + copy, pid=pid))
        contents.append(data.sample(START + 2, IN_USER, CODE + 4, generated + 10, rest=bytes(16)))
        yield data.pipe(*contents)


def perf_script(tools):
    yield converted(tools, recording.example().to_bytes(), "perf")
    yield (
        b"# cmdline : perf record\n# event : name = cycles, x\n"
        b"a b #1 12/13 [001] 1.5: 10 cycles:u:\n\t1f run<void (T&)>(int)+0x1 (/a.so (deleted))\n"
        b"  a.c:12 (inlined)\n\t1f py::f:/a.py (/tmp/perf-12.map)\n\t2 [unknown] ([unknown])\n\n"
        b"   dd 7 2.5: sched:sched_switch: a=1 ==> b=2\n"
        b"   dd 7 2.6: PERF_RECORD_LOST lost 5\n   dd 7 2.7: 5 cycles: ffff f+0x1 ([kernel])\n"
    )


def folded(tools):
    text = converted(tools, recording.example().to_bytes(), "folded")
    yield from (
        text,
        gzip.compress(text, mtime=0),
        stored_zstd(text),
        text.decode().encode("utf-16"),
    )
    yield b"a;take::<[u8; 2]>;b_[j];c_[0] 1.5 2.25\r\n# comment\n"


def add_program(tools):
    """Puts `app` in place. Gives the offset of its code, and the places in it that follow calls."""
    program = shutil.copy(small_library(tools, TEXT_OPTION), tools.folder / "app").read_bytes()
    code = target_seeds.section_of(program, ".text")
    return program.index(code), [at + 5 for at, byte in enumerate(code) if byte == 0xE8]


def pprof(tools):
    yield gzip.decompress(converted(tools, recording.example().to_bytes(), "pb.gz"))
    offset, returns = add_program(tools)
    proto = Proto(("samples", "count"), ("cpu", "nanoseconds"), packed=False)
    mapping = proto.mapping("app", CODE, CODE + 4096, offset)
    unnamed = proto.location(mapping=mapping, address=CODE + returns[0])
    proto.sample([unnamed, proto.location("inner", "main", file="a.go")], [1, 9], pid=7, thread="a")
    proto.sample([unnamed], [1, 2**64 - 9], state="waiting", route=["/a", "/b"], size=(8, "bytes"))
    proto.fields += [field(number, proto.string("cpu")) for number in (7, 9, 10, 12, 13, 14)]
    yield from (proto.bytes(), stored_zstd(proto.bytes()))
    proto.fields += [field(7, proto.string(r"(?:in+e\w|[^\]a-c]{2,3})*?")), field(8, 1)]
    yield proto.bytes()


def gperftools(tools):
    offset, returns = add_program(tools)
    stack = [CODE + place for place in returns[:2]]
    maps = f"build=/b\n{CODE:x}-{CODE + 4096:x} r-xp {offset:08x} 08:01 5 $build/app\n".encode()
    for layout in ("<12Q", ">12I"):
        yield struct.pack(layout, 0, 3, 0, 1000, 0, 5, 2, *stack, 0, 1, 0) + maps
    symbols = b"--- symbol\nbinary=a\n0x10 f--g\n---\n--- profile\n"
    yield symbols + struct.pack("<12Q", 0, 3, 0, 1, 0, 5, 2, 16, 17, 0, 1, 0) + maps


def gmon(tools):
    returns = [TEXT + place for place in add_program(tools)[1]]
    header = struct.pack("<4sI12x", b"gmon", 1)
    histogram = struct.pack(
        "<BQQII16s16H", 0, TEXT + 2, TEXT + 130, 16, 100, b"seconds", *range(16)
    )
    pairs = itertools.product(returns, returns)
    arcs = b"".join(struct.pack("<BQQI", 1, caller, callee, 3) for caller, callee in pairs)
    yield from (header + histogram + arcs, header + arcs + struct.pack("<BI16x", 2, 1))


def nettraces(_):
    yield from (nettrace.example(pointer).finish() for pointer in "QI")


def pstats(_):
    main, even, odd = (("a.py", line, name) for line, name in enumerate(("main", "even", "odd"), 1))
    builtin = ("~", 0, "<method 'sort' of 'list' objects>")
    stats = {
        main: (1, 1, 0.5, 9.0, {}),
        even: (1, 2**40, 3.0, 8.0, {main: (1, 1, 1.0, 8.0), odd: (4, 1, 2.0, 5.0)}),
        odd: (1, 4, 4.0, 7.0, {even: (4, 1, 4.0, 7.0)}),
        builtin: (2, 2, 1.0, 1.0, {odd: (2, 2, 1.0, 1.0)}),
    }
    counted = {key: (*row[:4], dict.fromkeys(row[4], 1)) for key, row in stats.items()}
    yield from (marshal.dumps(stats), marshal.dumps(counted, 2))
    yield marshal.dumps(counted | {("__sampled__",): True})


def callgrind(tools):
    yield converted(tools, recording.example().to_bytes(), "callgrind")
    yield (
        b"creator: callgrind-3\npid: 7\ncmd: a b\nthread: 1\npositions: instr line\n"
        b"event: t : time (10 us)\nevents: Ir t\nob=(1) /a\nfl=(1) a.c\nfn=(1) main\n0x10 3 5 .\n"
        b"cfn=(2) f(int)\ncalls=1 +2 7\n+1 * 90 4\nfn=(2)\n* +4 20 1\nfi=(2) b.h\njump=1 * *\n* *\n"
        b"cfi=(1)\ncfn=(3) g\ncalls=3 0 0\n-1 -2 70 3\nfl=(1)\nfn=(3)\n1 1 30 3\n"
        b"cfn=(4) f(int)'2\ncalls=2 0 0\n1 1 40\nfn=(4)\n2 2 40\ntotals: 95 4\n"
    )


def cpuprofile(_):
    def node(number, name, url="", **more):
        frame = {"functionName": name, "url": url, "lineNumber": 1, "columnNumber": 2}
        return {"id": number, "callFrame": frame, "hitCount": 2, **more}

    nodes = [
        node(1, "(root)", children=[2, 3]),
        node(2, "(idle)"),
        node(3, "main", "file:///a%20b.js", positionTicks=[{"line": 4, "ticks": 1}]),
        node(4, "(garbage collector)", parent=3),
    ]
    profile = {"nodes": nodes, "startTime": 5, "endTime": 900000}
    yield json.dumps(profile).encode("utf-16")
    yield json.dumps(profile | {"samples": [3, 4, 2, 3], "timeDeltas": [1, -1, 5e5, 2]}).encode()


def speedscope(tools):
    yield converted(tools, recording.example().to_bytes(), "speedscope.json")
    changes = [("O", 0, 0), ("O", 1, 0.5), ("C", 1, 2)]
    events = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in changes]
    profiles = [
        {"unit": "seconds", "events": events, "endValue": 3},
        {"name": "CPU time profile for 1", "weights": [0.5, 2], "samples": [[0, 1], []]},
    ]
    frames = [{"name": "main", "file": "a.py", "line": 3}, {"name": "f", "line": 1, "col": 2}]
    yield json.dumps({"profiles": profiles, "shared": {"frames": frames}}).encode()


def austin(_):
    stack = b"P7;T0:8;:INVALID:;a.py:main:3;native@7f:ns::f:9;kernel:read:0;:GC:"
    yield b"# austin: 3\n# mode: full\n" + stack + b" 10,1,-4096\nP7;T9 1,0,5\n# duration: 12\n"
    yield stack + b" 10\n# mode: memory\n" + stack + b" -5\n"


def push(tools):
    """Credentials, an answer, and a file of the spool; see settings.c."""
    user = b"# a comment\nSTACKWELL_PUSH_USER=me\nSTACKWELL_PUSH_PASSWORD='a b'\n"
    token = b"STACKWELL_PUSH_TOKEN=t0\r\nSTACKWELL_PUSH_TENANT=x"
    body = converted(tools, recording.example().to_bytes(), "pb.gz")
    for credentials, status, text in (
        (user, 401, b"me: a b, Basic bWU6YSBi\n"),
        (token, 422, b"pushing IngestInput: invalid_argument"),
    ):
        answer = struct.pack("<HQ", status, 3) + text
        yield DIVIDER.join([credentials, answer, b"1-2-1-7.part", b"app{}\0" + body])


def options(_):
    yield from (b"1.5-3", b"12,34", b"500ms", b"64M", b"2.5%", b"lock,run-queue", b"a.b=c", b"perf")
    yield from (b"http://127.0.0.1:1/ingest/", b"cycles:ukp", b"r01c2,wall,LLC-load-misses")
