"""Reading perf.data and the text of `perf script`."""

from harness.rows import Goal, Row
from harness.timing import Command
from subjects.files import Beside, file_row
from workloads import profiles
from workloads.store import Input

SAMPLY: Beside = "samply import, no names", Command("samply import -s -o out {input}", "stackTable")
PERF_CTF: Beside = "perf data convert", Command("perf data convert -i {input} --to-ctf out")
INFERNO: Beside = "inferno, on every CPU", Command("inferno-collapse-perf --all {input}")


def dwarf(name: str, what: str, source: Input, expect: str, scale: float) -> Row:
    work = f"DWARF perf.data to a flame graph: {what}"
    arguments = "convert {input} -o out.svg"
    return file_row(
        name, work, source, arguments, expect, SAMPLY, scales=(scale,), goal=Goal(1.5, 3)
    )


def ctf(name: str, what: str, source: Input, scales: tuple[float, ...]) -> Row:
    work, arguments = f"perf.data to CTF: {what}", "convert {input} --to-ctf out"
    # The events' description, and then a stream, in whose magic number this is a byte.
    expect = "(?s)perf_ip.*?\x1f"
    return file_row(
        name, work, source, arguments, expect, PERF_CTF, scales=scales, goal=Goal(8, 12)
    )


def text(name: str, what: str, source: Input, expect: str) -> Row:
    work, arguments = f"perf script text to folded: {what}", "convert {input} -o -"
    return file_row(name, work, source, arguments, expect, INFERNO, goal=Goal(2, 3))


ROWS = [
    dwarf("dwarf", "30,000 samples of C and Python", profiles.dwarf_halves, "PyEval", 1),
    dwarf(
        "dwarf-debug", "the same, with debug information", profiles.dwarf_halves_debug, "PyEval", 1
    ),
    dwarf("dwarf-gcc", "gcc", profiles.dwarf_gcc, "toplev", 10),
    ctf("ctf", "200,000 and 2,000,000 page faults", profiles.faults, (1, 10)),
    ctf("ctf-debug", "200,000, with debug information", profiles.faults_debug, (1,)),
    ctf("ctf-tests", "`-g` of CPython's tests, whose chains are broken", profiles.chains, (10,)),
    text("text", "find, head and Python, repeated", profiles.repeated_text, "vfs_read"),
    text("text-go", "gofmt", profiles.go_text, "go/printer"),
    file_row(
        "read-perf-dwarf",
        "DWARF perf.data of gcc to a report",
        profiles.dwarf_gcc,
        "report {input}",
        "cc1",
        SAMPLY,
    ),
    file_row(
        "read-perf-chains",
        "`-g` perf.data of gofmt to a report",
        profiles.chains_go,
        "report {input}",
        r"runtime\.",
        SAMPLY,
    ),
    file_row(
        "read-perf-flat",
        "perf.data without stacks, of Python with debug information, to a report",
        profiles.flat,
        "report {input}",
        "_PyEval_EvalFrameDefault",
        ("perf report", Command("perf report --stdio -i {input}")),
    ),
    file_row(
        "report-asm",
        "`--asm` of the evaluation loop in that",
        profiles.flat,
        "report {input} --asm _PyEval_EvalFrameDefault",
        "mov",
        ("perf annotate", Command("perf annotate --stdio -i {input} _PyEval_EvalFrameDefault")),
        scales=(10,),
    ),
    file_row(
        "write-perf-script",
        "`-g` perf.data of gofmt to perf script text",
        profiles.chains_go,
        "convert {input} -o out.perf",
        "go/printer",
        ("perf script", Command("perf script --no-inline -i {input}")),
    ),
]
