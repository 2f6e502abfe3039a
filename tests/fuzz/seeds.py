"""Makes the inputs that fuzzing starts from. Each function yields the bytes of some."""

import gzip
import struct

from support import perf_data as perf
from support import recording
from support.paths import CACHE, ROOT
from support.perf_data import IN_KERNEL, IN_USER, START, Event, PerfData

CODE = 0x400000
KERNEL_TEXT = 0xFFFFFFFF81000000
TRACEPOINT = """name: probe
ID: 7
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:__data_loc char[] path;\toffset:4;\tsize:4;\tsigned:0;
\tfield:int values[2];\toffset:8;\tsize:8;\tsigned:1;

print fmt: "%d", REC->values[0]
"""


def small_library(tools, *flags, compiler="clang++"):
    options = ["-nostdlib", "-fuse-ld=lld", "-Wl,-z,max-page-size=16", *flags]
    return tools.build.library("fuzz/small.cpp", *options, compiler=compiler)


def converted(tools, source, ending):
    tools.stackwell("convert", "-", "-o", f"seed.{ending}", "--lines", stdin=source)
    return (tools.folder / f"seed.{ending}").read_bytes()


def recordings(_):
    yield recording.example().to_bytes()
    yield from (path.read_bytes() for path in sorted((ROOT / "tests/released").glob("*.data")))


def records(_):
    traced = recording.example()
    stack = traced.stack([traced.python("main", "app.py", 1), traced.native("/e.so", "inner")])
    thread, calls = traced.thread(7, "traced"), traced.type("calls")
    # Enter, leave, fork, exec, mapping, sum and sum of calls.
    for tag, *fields in [
        (2, calls, stack),
        (3, calls, stack),
        (4, 2, 2),
        (5,),
        (8, 1, CODE, 4096, 0, 0),
        (9, calls, stack, 5, 1, 1),
        (10, calls, stack, 3, 4, 5),
    ]:
        traced.event(tag, 1 + tag / 10, thread, *fields)
    for made in (recording.example(), recording.hostile(), traced):
        yield made.definitions + b"-" * 8 + made.events


def perf_data(tools):
    usual = perf.USUAL_FIELDS
    dwarf = Event(2, fields=usual | perf.REGS_USER | perf.STACK_USER, registers=0x1C0)
    probe = Event(3, type=2, config=7, fields=usual | perf.RAW | perf.CPU)
    branches = Event(4, type=0, fields=usual | perf.BRANCH_STACK | perf.WEIGHT, branch_kinds=2049)
    for order, architecture in (("<", "x86_64"), (">", "ppc64"), ("<", "aarch64"), ("<", "armv7l")):
        data = PerfData(Event(), dwarf, probe, branches, order=order)
        data.describe(perf.ARCHITECTURE, architecture)
        data.features[perf.BUILD_IDS] = data.build_id("/nowhere/other", "ab" * 20)
        data.features[1] = data.tracing_data("test", TRACEPOINT)
        stack = data.words(2, 0x7010, 0x7000, CODE + 0x500, 32, CODE + 0x520, 0, 0x7018, 0, 32)
        payload = data.pack("IHHIii", 20, 7, 0, 4 << 16 | 16, 1, -2) + b"abc\0"
        contents = [
            data.name("app", is_exec=True),
            data.mapping("[kernel.kallsyms]_text", KERNEL_TEXT, offset=KERNEL_TEXT, pid=-1),
            data.mapping(small_library(tools), CODE),
            data.mapping("/nowhere/other", 2 * CODE),
            data.sample(START, IN_KERNEL, KERNEL_TEXT + 8, IN_USER, CODE + 0x500, 2 * CODE + 8),
            data.sample(START + 2, IN_USER, CODE + 0x500, event=dwarf, rest=stack),
            data.round(),
            data.fork(101, perf.PID, START + 1),
            data.sample(START + 3, IN_USER, CODE, event=probe, rest=payload, pid=101),
            data.sample(START + 4, CODE, event=branches, rest=data.words(1, CODE, CODE + 8, 0, 9)),
            data.sample(START + 5, IN_KERNEL, KERNEL_TEXT, perf.DEFERRED, 5),
            data.deferred_chain(START + 6, 5, CODE + 0x500),
        ]
        yield data.file(*contents)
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
    yield from (text, gzip.compress(text, mtime=0), text.decode().encode("utf-16"))
    yield b"a;take::<[u8; 2]>;b_[j];c_[0] 1.5 2.25\r\n# comment\n"


def pprof(tools):
    yield gzip.decompress(converted(tools, recording.example().to_bytes(), "pb.gz"))


def gperftools(tools):
    maps = f"{CODE:x}-{CODE + 4096:x} r-xp 00000000 08:01 5 {small_library(tools)}\n".encode()
    for layout in ("<12Q", ">12I"):
        yield (
            struct.pack(layout, 0, 3, 0, 1000, 0, 5, 2, CODE + 0x500, CODE + 0x520, 0, 1, 0) + maps
        )


def gmon(_):
    data = struct.pack("<4sI12xBQQII16s", b"gmon", 1, 0, 0x400, 0x800, 16, 100, b"seconds")
    arcs = [struct.pack("<BQQI", 1, 0x400 + 64 * n, 0x7C0 - 48 * n, n + 1) for n in range(16)]
    yield data + struct.pack("<16H", *range(16)) + b"".join(arcs)
    yield data[:20]


def binaries(tools):
    for flags in (
        ["-gdwarf-5"],
        ["-gdwarf-4", "-fno-asynchronous-unwind-tables", "-fno-exceptions"],
        ["-g0", "-fno-asynchronous-unwind-tables", "-fno-exceptions", "-s"],
        ["--target=aarch64-linux-gnu", "-mbranch-protection=standard"],
        ["--target=armv7-linux-gnueabihf", "-mthumb", "-g0"],
        ["--target=armv7-linux-gnueabihf", "-marm", "-g0", "-fno-exceptions"],
    ):
        yield small_library(tools, *flags).read_bytes()
    yield small_library(tools, "-gdwarf-5", compiler="g++").read_bytes()


def ring(_):
    """A code object and a capture that uses it, as abi/capture.h lays them out for x86-64."""
    code = (
        struct.pack("<IiQQQiIII4B", 2, 0, 77, 0, 0, 1, 1, 4, 4, 1, 1, 2, 1) + b"fa.py\x80\0\xd8\1"
    )
    head = struct.pack("<IIQQiiiIIIQ4Q", 1, 0, 5, 1000, 100, 100, 0, 5, 0, 2, 8, 0x7000, 64, 0, 0)
    registers = struct.pack("<17Q", *[0] * 6, 0x7010, 0x7000, *[0] * 8, 0x10900)
    entries = struct.pack("<QiIQiI", 0x7008, 0, 0, 77, 2, 2)
    capture = head + registers + entries + struct.pack("<8Q", *[0x7020, 0x10910] * 4)
    yield b"".join(struct.pack("<H", len(record)) + record for record in (code, capture))


def calls(_):
    """A native function that calls a Python one, summed and as a timeline; see call_memory.c."""
    thread = struct.pack("<Q4Ii3I16s", 50, 2, 4, 0, 2, 100, 1, 0, 0, b"target")
    functions = bytes(40) + struct.pack("<3Q4I", 0x10900, 0, 0, 0, 0, 0, 0)
    functions += struct.pack("<3Q4I", 0, 0, 0, 0, 1, 2, 0)
    nodes = [(0, 0, 0, 0, 0), (0, 0, 0, 0, 2), (1, 20, 1, 1, 3), (1, 10, 2, 2, 0)]
    events = [(10, 2, 0), (20, 3, 0), (30, 3, 1), (40, 2, 1)]
    parts = (
        struct.pack("<I", 2),
        bytes(128) + thread,
        functions,
        b"f\0a.py\0",
        b"".join(struct.pack("<QQIII4x", *node) for node in nodes),
        b"".join(struct.pack("<QII", *event) for event in events),
    )
    for mode in b"\0", b"\1":
        yield mode + b"".join(struct.pack("<H", len(part)) + part for part in parts)


def names(_):
    yield from (
        b"_ZNK6shapes3boxIlE4areaEv.cold.1@@V2",
        b"_ZN4core3ptr13drop_in_place17h0123456789abcdefE.llvm.12",
        b"_RNvCs1234_7mycrate3foo",
        b"void ns::(anonymous namespace)::operator()<int (*)(char)>(int) const [clone .isra.0]",
        b"App.Program+<>c__DisplayClass0_0`1[System.__Canon]<<Main>b__0>d::MoveNext",
        b"7f00-7f10 r-xp 00001000 08:01 5    /a b.so (deleted)",
    )


def generated_code(_):
    spellings = [
        b"void [App] A.B`1+<Run>d__1[System.__Canon]::MoveNext()[OptimizedTier1OSR]",
        b"JS:*f /a.js:1:2",
        b"long a.B$$Lambda/0x10.run(int)",
        b"La/B;run(I)V",
        b"py::f:/a.py",
    ]
    yield b"".join(b"0x%x 20 %s\n" % (CODE + 8 * n, name) for n, name in enumerate(spellings))
    code = b"\x55\x48\x89\xe5\x74\x02\xff\xe0\xff\xd7\x5d\xc3"
    dump = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    for time, name in enumerate(spellings):
        size = 57 + len(name) + len(code)
        dump += struct.pack("<II6Q", 0, size, time, 0, 0, CODE, len(code), 0) + name + b"\0" + code
    yield dump + struct.pack("<II7Q", 1, 64, 9, 0, 0, CODE, 2 * CODE, len(code), 0)
    assemblies = CACHE.glob("dotnet/8/lib/dotnet/shared/*/*/System.ComponentModel.dll")
    yield from (path.read_bytes() for path in assemblies)


def kallsyms(_):
    yield (
        b"ffffffff81000000 T _stext\nffffffff81000100 t f.isra.0\nffffffff81000800 T _etext\n"
        b"ffffffff81000a00 t g\t[ext4]\nffffffff81000900 t bpf_prog_1\t[bpf]\n"
    )
