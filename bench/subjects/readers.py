"""Each other input format, to a report."""

from harness.rows import Goal, Row
from harness.timing import Command
from subjects.files import GZIP, Beside, file_row
from workloads import dotnet, generated, profiles
from workloads.store import Input

PPROF: Beside = "pprof -top", Command("pprof -top -symbolize=none {input}")
PSTATS = "import pstats, sys; pstats.Stats(sys.argv[1]).sort_stats('tottime').print_stats()"
PARSE = "console.log(Object.keys(JSON.parse(fs.readFileSync(process.argv[1]))))"


def json_parse(key: str) -> Beside:
    return "Node's JSON.parse alone", Command(f"node -e '{PARSE}' {{input}}", key)


def reader(
    form: str, what: str, source: Input, expect: str, beside: Beside | None, options: str = ""
) -> Row:
    return file_row(f"read-{form}", what, source, f"report {{input}} {options}", expect, beside)


ROWS = [
    file_row(
        "pprof",
        "pprof to a report: a Python job with all its frames",
        profiles.own_pprof,
        "report {input}",
        "_PyEval_EvalFrameDefault",
        PPROF,
        goal=Goal(3, 10),
    ),
    file_row(
        "pprof-go",
        "pprof to a report: the profile that comes with Go's compiler",
        profiles.go_pprof,
        "report {input}",
        r"runtime\.",
        PPROF,
        scales=(1,),
        goal=Goal(3, 10),
    ),
    reader("data", "A recording of CPython's tests", profiles.old_recording, r"\.py", None),
    reader(
        "data-million", "100,000 and a million generated samples", generated.samples, "step_", None
    ),
    reader("folded", "inferno's folded stacks of gofmt", profiles.go_folded, r"runtime\.", None),
    reader(
        "folded-many",
        "10,000 and 100,000 generated stacks",
        generated.folded_stacks,
        "function_",
        None,
    ),
    reader(
        "gperftools",
        "libprofiler's file of CPython's tests",
        profiles.gperftools,
        "Py",
        ("pprof -top", Command("pprof -top @python {input}")),
    ),
    reader(
        "pstats",
        "cProfile's file of CPython's tests",
        profiles.pstats,
        "<module>",
        ("pstats", Command(f'python -c "{PSTATS}" {{input}}')),
    ),
    reader(
        "callgrind",
        "callgrind's file of Python's start",
        profiles.callgrind,
        "Py",
        ("callgrind_annotate", Command("callgrind_annotate --auto=no {input}")),
    ),
    reader(
        "gmon",
        "gmon.out of 500 and 5,000 generated functions",
        profiles.gmon,
        "step_",
        ("gprof", Command("gprof -b {folder}/app {input}")),
        "--exe {folder}/app",
    ),
    reader("cpuprofile", "Node's file of tsc", profiles.cpuprofile, "tsc", json_parse("nodes")),
    reader(
        "speedscope",
        "py-spy's speedscope file of CPython's tests",
        profiles.speedscope,
        r"\.py|<frozen",
        json_parse("profiles"),
    ),
    reader("austin", "Austin's text of CPython's tests", profiles.austin, r"\.py|<frozen", GZIP),
    reader("nettrace", ".NET's trace of the C# compiler", dotnet.nettrace, "CodeAnalysis", GZIP),
]
