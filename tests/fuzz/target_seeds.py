"""Makes the first inputs for what is read from a target. Each function yields the bytes of some.

What an input refers to goes into `tools.folder`, where the fuzzer will run.
"""

import lzma
import struct
import zlib
from pathlib import Path

from support import nettrace
from support.dotnet import CSharp
from support.paths import CACHE, PROGRAMS

CODE = 0x400000
DIVIDER = b"-" * 8  # see next_part() in fuzz.h
X86_64, AARCH64, ARM = range(3)
FOR_AARCH64 = ["--target=aarch64-linux-gnu", "-mbranch-protection=standard"]
FOR_THUMB = ["--target=armv7-linux-gnueabihf", "-mthumb"]
FOR_A32 = ["--target=armv7-linux-gnueabihf", "-marm"]
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-exceptions"]


def small_library(tools, *flags, source="small.cpp", compiler="clang"):
    options = [
        "-nostdlib",
        "-fuse-ld=lld",
        "-Wl,-z,max-page-size=16,--apply-dynamic-relocs",
        *flags,
    ]
    return tools.build.library(f"fuzz/{source}", *options, compiler=compiler)


def objcopy(tools, source, *options, name="copy"):
    tools.run("llvm-objcopy", *options, source, tools.folder / name)
    return (tools.folder / name).read_bytes()


def binaries(tools):
    for flags in (
        ["-gdwarf-5"],
        ["-gdwarf-4", *NO_TABLES, "-fcf-protection", "-Wl,-z,now"],
        FOR_AARCH64,
        [*FOR_THUMB, "-g0"],
    ):
        yield small_library(tools, *flags).read_bytes()
    yield small_library(tools, "-gdwarf-5", compiler="g++").read_bytes()
    yield small_library(tools, "-g0", "-Wl,-Bsymbolic", source="runtimes.c").read_bytes()
    yield small_library(tools, "-g0", "-s", source="python_tables.c").read_bytes()

    whole = small_library(tools, "-gdwarf-5")
    yield objcopy(tools, whole, "--strip-sections")
    yield objcopy(tools, whole, "--compress-debug-sections=zlib")
    tools.run("objcopy", "--compress-debug-sections=zstd", whole, tools.folder / "copy")
    yield (tools.folder / "copy").read_bytes()
    objcopy(tools, whole, "--only-keep-debug", name="app.debug")
    yield objcopy(tools, whole, "--strip-all", f"--add-gnu-debuglink={tools.folder}/app.debug")
    symbols = objcopy(tools, whole, "--only-keep-debug", "--strip-debug")
    (tools.folder / "symbols.xz").write_bytes(
        lzma.compress(symbols, check=lzma.CHECK_NONE, preset=0)
    )
    yield objcopy(
        tools, whole, "--strip-all", f"--add-section=.gnu_debugdata={tools.folder}/symbols.xz"
    )
    shared = [tools.folder / name for name in ("first", "second")]
    for path in shared:
        path.write_bytes(small_library(tools, "-gdwarf-4", compiler="g++").read_bytes())
    tools.run("dwz", "-m", tools.folder / "common", "-M", "common", *shared)
    yield shared[0].read_bytes()


def probed_code(tools):
    for flags in (["-g0"], ["-g0", "-fcf-protection", "-O0"]):
        yield small_library(tools, *flags, source="probed.c").read_bytes()
    yield small_library(tools, "-g0", compiler="g++").read_bytes()


def static_probes(tools):
    headers = ("-g0", "-idirafter", next(Path("/usr/include").glob("**/sys/sdt.h")).parent.parent)
    for flags, arguments in (
        ([], b"-4@%edi 1@%ah 8@%r12 -8@-16(%rbp,%r9d,8) 2@$5 4@8+table(%rip) 8@(,%rax,2) 8f@%xmm0"),
        (FOR_AARCH64, b"-4@x0 8@[sp, 16] 4@[x1, x2, lsl 2] 1@#5 8@[x3] 4@wzr"),
    ):
        library = small_library(tools, *headers, *flags, source="probed.c").read_bytes()
        yield DIVIDER.join(
            [library, arguments, b"usdt:libapp:shop:order name=arg1:string arg0:s16"]
        )


def split_dwarf(tools):
    for version in ("-gdwarf-4", "-gdwarf-5"):
        unit = tools.folder / "unit.o"
        options = ["-O2", "-fPIC", version, "-gsplit-dwarf", "-ffunction-sections"]
        tools.run("clang", *options, "-c", PROGRAMS / "fuzz" / "small.cpp", "-o", unit)
        library, package = tools.folder / "library", tools.folder / "package"
        tools.run("ld.lld", "-shared", "-z", "max-page-size=16", unit, "-o", library)
        tools.run("llvm-dwp", unit.with_suffix(".dwo"), "-o", package)
        yield library.read_bytes() + DIVIDER + package.read_bytes()
        yield library.read_bytes() + DIVIDER + unit.with_suffix(".dwo").read_bytes()
        unit.with_suffix(".dwo").unlink()


def debug_objects(tools):
    unit = tools.folder / "unit.o"
    tools.run("clang", "-O2", "-gdwarf-4", "-c", PROGRAMS / "fuzz" / "runtimes.c", "-o", unit)
    yield unit.read_bytes()


def cython_lines(_):
    yield b'/* "app.pyx":1\n*/\nvoid f() {\n/* "View.MemoryView":9\n*/\n/* "a/app.pyx":3\n*/\n}\n'


def loaded_files(tools):
    state = tools.folder / "state.c"
    state.write_text("int _rtld_global[32] = {[4] = 1, [14] = 1};")
    yield tools.build.library(state, "-g0", "-nostdlib", "-Wl,-z,max-page-size=16").read_bytes()


def thread_in(code_size):
    """Registers and a stack that lead into the code and into the stack; see unwinding.c."""
    words = [0x1010, *[0x7000] * 33]
    for number in range(40):
        words += [0x7010 + 16 * number, 0x1000 + code_size * number // 40]
    return struct.pack(f"<{len(words)}H", *words)


def with_expressions(operations):
    """Calls, and an entry of .debug_frame for them whose rules are expressions."""
    code = b"\xff\xd0" * 16
    common = struct.pack("<i8B", -1, 1, 0, 1, 0x78, 16, 0x0C, 7, 8)
    cfa = bytes([0x77, 8, 0x12, 0x31, 0x28, 0, 0, 0x16, 0x1A, 0x38, 0x22])
    rules = bytes([0x0F, len(cfa), *cfa, 0x10, 16, 2, 0x38, 0x1C, 0x0A, 0x44, 0x16, 6, 1, 6, 0x0B])
    # Each operation in turn, after two values and before an operand, for registers 0 to 15.
    rules += b"".join(
        bytes([0x16, number, 5, 0x32, 0x33, operation, 1, 0x96])
        for number, operation in enumerate(operations)
    )
    entry = struct.pack("<IQQ", 0, 0x1000, len(code)) + rules
    frames = b"".join(struct.pack("<I", len(part)) + part for part in (common, entry))
    return [code, b"", frames, b"", b""]


def unwinding(tools):
    sections = [".text", ".eh_frame", ".debug_frame", ".ARM.exidx", ".ARM.extab"]
    places = [
        f"-Wl,--section-start={name}={0x1000 * page:#x}"
        for page, name in enumerate(sections, 1)
        if name != ".debug_frame"
    ]
    operations = [*range(0x08, 0x30), 0x92, 0x94]
    made = [(X86_64, with_expressions(operations[first::3])) for first in range(3)]
    for architecture, flags in (
        (X86_64, []),
        (AARCH64, FOR_AARCH64),
        (ARM, [*FOR_THUMB, "-funwind-tables"]),
        (ARM, [*FOR_A32, "-funwind-tables"]),
    ):
        library = small_library(tools, *flags, *places, "-Wl,-Bsymbolic", source="frames.c")
        parts = [section_of(library.read_bytes(), name) for name in sections]
        made += [(architecture, parts), (architecture, [parts[0], b"", b"", *parts[3:]])]
    for architecture, parts in made:
        yield bytes([architecture]) + DIVIDER.join([*parts, thread_in(len(parts[0]))])


def instructions(tools):
    targets = ("x86_64-linux-gnu", "aarch64-linux-gnu", "armv7-linux-gnueabihf")
    for encoding, flags in enumerate([*([f"--target={name}"] for name in targets), FOR_THUMB]):
        options = (*flags, "-nostdlib", "-fuse-ld=lld", "-w")
        library = tools.build.library("instructions/portable.c", *options, compiler="clang")
        tools.run("llvm-objcopy", "-O", "binary", "-j", ".text", library, tools.folder / "text")
        yield bytes([encoding, 0, 4]) + (tools.folder / "text").read_bytes()


def section_of(elf, name):
    """The contents of a section of a little-endian file, or nothing."""
    word = "Q" if elf[4] == 2 else "I"
    table, size, count, names = struct.unpack_from(f"<{word}10xHHH", elf, 40 if elf[4] == 2 else 32)
    rows = [struct.unpack_from(f"<II4{word}", elf, table + size * row) for row in range(count)]
    for label, _, _, _, offset, length in rows:
        if elf.startswith(name.encode() + b"\0", rows[names][4] + label):
            return elf[offset : offset + length]
    return b""


def python(_):
    """Each layout, with a few harmless scribbles; see python.c."""
    offsets = {13: (168, 184, 192), 14: (192, 208, 216), 15: (192, 208, 240)}
    for minor, is_free_threaded in [*((minor, 0) for minor in range(8, 16)), (13, 1), (14, 1)]:
        version = 0x030000F0 | minor << 16
        runtime = bytearray()
        if minor in offsets:
            runtime = bytearray(b"xdebugpy".ljust(256, b"\0"))
            places = (8, 16, 40, 64, 72, *offsets[minor])
            values = (version, is_free_threaded, 8, 8, 24, 8, 72, 152)
            for place, value in zip(places, values, strict=True):
                struct.pack_into("<Q", runtime, place, value)
        parts = [runtime, b"\x80\0\xd8\1\xef\x43\1\xf7\2\0\1\1", b"\0\1\x0d", b"\x13\1\x81\1\2"]
        yield struct.pack("<I", version) + DIVIDER.join(parts)


def python_objects(_):
    """For each version, an object of each kind with pointers and counts; see python_objects.c."""
    for version in range(8):
        words = [
            (0x80 + (kind * 7 + word * version) % 24)
            if (word + kind) % 3 and word != 7
            else word % 4
            for kind in range(24)
            for word in range(22)
        ]
        objects = (bytes([kind + 1, *words[22 * kind : 22 * kind + 22]]) for kind in range(24))
        yield bytes([version]) + b"".join(objects)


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
    lines = b"10000-12000 r-xp 0 00:00 0\n12000-13000 r-xp 1000 08:01 7 /nowhere (deleted)\n"
    mappings = struct.pack("<IIQ", 4, len(lines), 1) + lines
    yield b"".join(struct.pack("<H", len(record)) + record for record in (mappings, capture))
    # A mapping of abi/heap.h, and what is left of it after an munmap().
    birth = struct.pack("<IIQIIQQ", 16, 0, 5, 300_000, 1, 8192, 2) + capture
    death = struct.pack("<IIQII" + "IIQQ" * 2, 17, 300_000, 6, 1, 0, 300_001, 1, 4096, 2, *[0] * 4)
    yield b"".join(struct.pack("<H", len(record)) + record for record in (code, birth, death))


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


def messages(_):
    yield b"\2\1" + struct.pack("<QIIii?16s7x", 0, 1, 0, 100, 1, True, b"target")


def proc(_):
    yield from (
        b"7f00-7f10 r-xp 00001000 08:01 5    /a b.so (deleted)\n7f10-7f20 rw-s 0 0:1 5 /memfd:x\n",
        b"Name:\ta\nState:\tR\nTgid:\t7\nPPid:\t1\nTracerPid:\t0\nUid:\t1\t1\nGid:\t2\t2\n"
        b"Groups:\t4 5\nNSpid:\t7\t1\nSigBlk:\t00ff\n",
        b"7 (a) b) S " + b" ".join(b"%d" % number for number in range(4, 53)) + b"\n",
        b"202 0x7f00 0x80 0x2 0x0 0x0 0x0 0x7ffc 0x7f08\n",
        b"A=1\0TMPDIR=/tmp\0--perf\0",
        b"0-3,8\n",
    )


SPELLINGS = [
    b"void [App] A.B`1+<Run>d__1[System.__Canon]::MoveNext()[OptimizedTier1OSR]",
    b"stub<1> GenerateResolveStub<Stub>",
    b"JS:*f /a.js:1:2",
    b"long a.B$$Lambda/0x10.run(int)",
    b"La/B;run(I)V",
    b"Interpreter",
    b"py::f:/a.py",
]


def names(_):
    yield from SPELLINGS
    yield from (
        b"_ZNK6shapes3boxIlE4areaEv.cold.1@@V2",
        b"_ZN4core3ptr13drop_in_place17h0123456789abcdefE.llvm.12",
        b"_RNvCs1234_7mycrate3foo",
        b"void ns::(anonymous namespace)::operator()<int (*)(char)>(int) const [clone .isra.0]",
        b"App.Program+<>c__DisplayClass0_0`1[System.__Canon]" + DIVIDER + b"<Main>g__Local|4_0",
        b"App.Program+<<Main>b__0>d" + DIVIDER + b"MoveNext",
        b"__pyx_pw_4fast_6Series_11__init__" + DIVIDER + b"fast.cpython-311.so",
        b"pybind11::cpp_function::dispatcher",
    )


def perf_map(start=CODE):
    return b"".join(b"0x%x 20 %s\n" % (start + 8 * n, name) for n, name in enumerate(SPELLINGS))


def jitdump(start=CODE):
    """Each function takes 16 bytes, and the return address of its call is at 10."""
    code = b"\x55\x48\x89\xe5\x74\x02\xff\xe0\xff\xd7\x5d\xc3"
    dump = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    for number, name in enumerate(SPELLINGS):
        fields = (0, 57 + len(name) + len(code), number, 0, 0, start + 16 * number, len(code), 0)
        dump += struct.pack("<II6Q", *fields) + name + b"\0" + code
    return dump + struct.pack("<II7Q", 1, 64, 9, 0, 0, start, start + 0x800, len(code), 0)


def generated_code(_):
    yield from (perf_map(), jitdump())
    assemblies = CACHE.glob("dotnet/8/lib/dotnet/shared/*/*/System.ComponentModel.dll")
    yield from (path.read_bytes() for path in assemblies)


def event_pipe(_):
    trace = nettrace.Nettrace()
    method = struct.pack("<3Q3I", 1, 2, CODE, 16, 0x6000001, 0x288)
    trace.event(143, 1, method + nettrace.text("A.\U0001d505", "F", "void  ()"))
    trace.event(190, 2, struct.pack("<2QBH2i2IHQ", 1, 0, 0, 2, -2, 0, 0, 4, 0, 0))
    module = struct.pack("<3Q", 2, 3, 0) + nettrace.text("/A.dll", "")
    trace.event(152, 3, module + b"i" * 22 + nettrace.text("/A.pdb"), stack=[CODE])
    trace.sequence_point(4)
    trace.event(154, 5, struct.pack("<3QI", 3, 0, 0, 8) + nettrace.text("App, Version=1"))
    yield struct.pack("<14sHBBHQ", b"DOTNET_IPC_V1", 28, 0xFF, 0, 0, 1) + trace.finish()


def portable_pdbs(tools):
    library = CSharp(tools.folder).library("dotnet/Lines.cs", "-debug:embedded")
    assembly = library.read_bytes()
    pdb = zlib.decompressobj(-15).decompress(assembly[assembly.index(b"MPDB") + 8 :])
    yield DIVIDER + assembly
    packed = zlib.compress(b"MZ" * 50)[2:]
    yield struct.pack("<3IB40x3QBB5s", 6, 0, 1, 0, 84, 100, len(packed), 1, 5, b"A.dll") + packed
    precompiled = CACHE.glob("dotnet/*/lib/dotnet/shared/*/*/System.ComponentModel.dll")
    yield from (pdb + DIVIDER + other for other in (assembly, *map(Path.read_bytes, precompiled)))


def kallsyms(_):
    yield (
        b"ffffffff81000000 T _stext\nffffffff81000100 t f.isra.0\nffffffff81000800 T _etext\n"
        b"ffffffff81000a00 t g\t[ext4]\nffffffff81000900 t bpf_prog_1\t[bpf]\n"
    )
