"""A chain that someone else has walked is true, or says where it is not."""

import re
import shutil
from collections import Counter
from typing import NamedTuple

import pytest

from support import perf_data as perf
from support.perf_data import IN_KERNEL, IN_USER, KERNEL, START, Event, PerfData
from support.symbolizer import output_of

CODE = 0x400000
STACK = 0x7FFE0000
TEXT = 0xFFFFFFFF81000000
MISSING, ENDED = "[caller missing]", "[truncated: call chain ended]"


class Function(NamedTuple):
    start: int
    after_calls: list


@pytest.fixture
def chain(build, fold, tmp_path):
    """Folds one sample of nested.c, whose functions are in `chain.functions`."""
    program = build.program(
        "perf_data/nested.c",
        *("--target=x86_64-linux-gnu", "-O0", "-fno-omit-frame-pointer", "-no-pie"),
        compiler="clang",
    )
    shutil.copy(program, tmp_path / "app")

    def convert(*addresses, precisely_at=0):
        data = PerfData(Event(flags=(perf.SAMPLE_ID_ALL, *[perf.PRECISE_LOW] * bool(precisely_at))))
        data.describe(perf.ARCHITECTURE, "x86_64")
        sample = data.sample(START, IN_USER, *addresses, ip=precisely_at)
        made = data.file(data.name("app"), data.mapping("/app", CODE, 0x10000), sample)
        (stack,) = fold(made, "--symfs", tmp_path)
        return stack[1:]

    def unwind(interrupted, returns, precisely_at):
        """The same from a copy of the stack, whose frames hold nothing but their links."""
        fields = perf.USUAL_FIELDS | perf.REGS_USER | perf.STACK_USER
        flags = (perf.SAMPLE_ID_ALL, perf.PRECISE_LOW)
        data = PerfData(Event(fields=fields, flags=flags, registers=0b111 << 6))
        data.describe(perf.ARCHITECTURE, "x86_64")
        links = [word for n, to in enumerate(returns, 1) for word in (STACK + 16 * n, to)]
        size = 8 * len(links)
        rest = data.words(2, STACK, STACK, interrupted, size, *links, size)
        sample = data.sample(START, rest=rest, ip=precisely_at)
        made = data.file(data.name("app"), data.mapping("/app", CODE, 0x10000), sample)
        (stack,) = fold(made, "--symfs", tmp_path)
        return stack[1:]

    convert.unwind = unwind
    listing = output_of("objdump", "-d", program)
    convert.functions = {
        name: Function(int(start, 16), [int(a, 16) for a in re.findall(r"call.*\n +(\w+):", body)])
        for start, name, body in re.findall(r"(\w+) <(\w+)>:\n((?:.+\n)+)", listing)
    }
    return convert


@pytest.mark.parametrize("options", [[], ["--lines", "--all"], ["--hide", "0x5$"], ["--as-cycles"]])
def test_ctf_has_what_follows_a_wrong_link(chain, stackwell, as_file, tmp_path, options):
    """Such words stay out of the stacks if CTF is the only output, which must not show."""
    inner, outer = (chain.functions[name].after_calls[-1] for name in ("inner", "outer"))
    tails = [(6, 6, 6), (0,), (outer + 1, chain.functions["main"].start, outer), (STACK,) * 125]
    data = PerfData()
    data.describe(perf.ARCHITECTURE, "x86_64")
    samples = [
        data.sample(START, IN_USER, *head, *tail)
        for head in ([inner, outer], [inner], [0x1234])
        for tail in tails
    ]
    made = as_file(data.file(data.name("app"), data.mapping("/app", CODE, 0x10000), *samples))
    arguments = ("convert", made, "--symfs", tmp_path, *options)
    stackwell(*arguments, "-o", "alone.ctf")
    stackwell(*arguments, "-o", "beside.ctf", "-o", "out.folded")
    alone, beside = (
        {path.name: path.read_bytes() for path in (tmp_path / name).rglob("*") if path.is_file()}
        for name in ("alone.ctf", "beside.ctf")
    )
    assert f"[unknown]+{STACK - 1:#x}\0".encode() * 125 in alone["perf_stream_any"]
    assert alone == beside


def test_one_chain_in_a_row_means_other_code_after_an_exec_and_in_another_process(
    chain, fold, tmp_path
):
    inner, outer = (chain.functions[name].after_calls[-1] for name in ("inner", "outer"))
    data = PerfData()
    data.describe(perf.ARCHITECTURE, "x86_64")
    made = data.file(
        data.name("app"),
        data.name("app", pid=7),
        data.mapping("/app", CODE, 0x10000),
        data.sample(START, IN_USER, inner, outer, pid=7),
        data.sample(START + 1, IN_USER, inner, outer, period=10),
        data.sample(START + 2, IN_USER, inner, outer, period=20),
        data.name("app", time=START + 3, is_exec=True),
        data.sample(START + 4, IN_USER, inner, outer, period=100),
    )
    leaves = Counter()
    for stack, weight in fold(made, "--symfs", tmp_path).items():
        leaves[stack[-1]] += weight
    assert leaves == {f"[unknown]+{inner:#x}": 101, "inner": 30}


def test_each_link_is_checked(chain):
    inner = chain.functions["inner"]
    body = inner.after_calls[0]
    outer, main, start = (chain.functions[n].after_calls[-1] for n in ("outer", "main", "_start"))
    assert chain(body, outer, main, start) == ("_start", "main", "outer", "inner")
    assert chain(body, outer, main, start, 0x1234, 0) == ("_start", "main", "outer", "inner")
    assert chain(body, outer) == (ENDED, "outer", "inner")
    assert chain(body) == (ENDED, "inner")
    assert chain(inner.start, main, start) == ("_start", "main", MISSING, "inner")
    assert chain(body, outer + 1, main) == (
        "[broken: bad return address]",
        f"[unknown]+{main - 1:#x}",
        f"[unknown]+{outer:#x}",
        "inner",
    )


def test_a_precise_sample_whose_function_has_returned(chain):
    body = chain.functions["inner"].after_calls[0]
    outer, main, start = (chain.functions[n].after_calls[-1] for n in ("outer", "main", "_start"))
    assert chain(outer, main, start, precisely_at=body) == ("_start", "main", MISSING, "inner")
    assert chain(body, outer, precisely_at=body - 5) == (ENDED, "outer", "inner")
    assert chain.unwind(outer, (main, start), body) == ("_start", "main", MISSING, "inner")
    assert chain.unwind(body, (outer, main, start), body - 5) == (
        "_start",
        "main",
        "outer",
        "inner",
    )


def test_chains_without_their_files_are_said_to_be_unchecked(report):
    data = PerfData()
    sample = data.sample(START, IN_USER, CODE + 0x10, CODE + 0x20)
    notes = report(data.file(data.mapping("/nowhere/app", CODE), sample))["notes"]
    assert any("cannot be checked" in note for note in notes)


KERNEL_FUNCTIONS = [
    "entry",
    "dispatch",
    "bystander",
    "target",
    "asm_interrupt",
    "__x86_indirect_thunk_rax",
    "srso_return_thunk",
    "srso_safe_ret",
    "_etext",
]
ENTRY, DISPATCH, BYSTANDER, TARGET, INTERRUPT, RETPOLINE, THUNK, SAFE_RETURN, END = (
    TEXT + 0x100 * (1 + number) for number in range(len(KERNEL_FUNCTIONS))
)
CALLERS = [DISPATCH + 9, ENTRY + 9]


@pytest.fixture
def fold_kernel(fold, tmp_path):
    names = ["_text", *KERNEL_FUNCTIONS]
    lines = [f"{TEXT + 0x100 * number:x} T {name}\n" for number, name in enumerate(names)]
    (tmp_path / "kallsyms").write_text("".join(lines))

    def convert(data, *records):
        start = data.mapping("[kernel.kallsyms]_text", TEXT, offset=TEXT, pid=-1)
        stacks = fold(data.file(start, *records), "--kallsyms", "kallsyms")
        return {" ".join(stack[1:]).replace("_[k]", "") for stack in stacks}

    return convert


@pytest.mark.parametrize(
    ("addresses", "expected"),
    [
        ([RETPOLINE + 16, TARGET, *CALLERS], "entry dispatch __x86_indirect_thunk_rax"),
        ([RETPOLINE + 16, TARGET], f"{MISSING} __x86_indirect_thunk_rax"),
        ([RETPOLINE], f"{MISSING} __x86_indirect_thunk_rax"),
        (
            [SAFE_RETURN, THUNK + 5, TARGET, *CALLERS],
            "entry dispatch srso_return_thunk srso_safe_ret",
        ),
        (
            [INTERRUPT + 1, THUNK, TARGET, *CALLERS],
            "entry dispatch srso_return_thunk asm_interrupt",
        ),
        ([THUNK, TARGET + 16, *CALLERS], "entry dispatch target srso_return_thunk"),
        ([DISPATCH + 1, TARGET, ENTRY + 9], "entry bystander dispatch"),
    ],
    ids=["call", "no more", "start", "srso", "interrupted", "plain return", "never returns"],
)
def test_the_target_of_a_retpoline_is_no_caller(fold_kernel, addresses, expected):
    data = PerfData()
    assert fold_kernel(data, data.sample(START, IN_KERNEL, *addresses, mode=KERNEL)) == {expected}


def test_a_precise_sample_in_a_kernel_function_that_has_returned(fold_kernel):
    data = PerfData(Event(flags=(perf.SAMPLE_ID_ALL, perf.PRECISE_LOW)))
    sample = data.sample(START, IN_KERNEL, *CALLERS, mode=KERNEL, ip=TARGET + 1)
    assert fold_kernel(data, sample) == {f"entry {MISSING} target"}


def test_a_bpf_program_in_the_place_of_another_has_its_own_name(fold_kernel):
    data = PerfData()
    place = 0xFFFFFFFFC0000000
    records = []
    for time, name in enumerate([b"bpf_prog_first", b"bpf_prog_second"], START):
        announcement = data.pack("QIHH", place, 64, 1, 0) + name + b"\0"
        records += [data.side_band(17, announcement, time, KERNEL)]
        records += [data.sample(time, IN_KERNEL, place + 8, *CALLERS, mode=KERNEL)]
    assert fold_kernel(data, *records) == {
        "entry dispatch bpf_prog_first",
        "entry dispatch bpf_prog_second",
    }
