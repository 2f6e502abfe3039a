"""The command lines of the programs that are profiled. At scale 1, most take about 0.3 s."""

import itertools
import math
import os
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.timing import Command
from harness.tools import PROGRAMS, PYTHON, ROOT, MissingError, compile_c, find, output_of, quote
from workloads.store import once

# Modules of CPython's test suite that neither wait nor use the network.
TESTS = """
    typing enum fractions dataclasses re difflib collections heapq textwrap configparser pprint
    descr dict list bisect csv string struct functools contextlib operator optparse minidom grammar
    patma exception_group ordered_dict userstring htmlparser argparse
"""
SQL = """
    create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < {})
        select i, hex(i * 7919 % 100003) as name, i % 997 as kind from n;
    create index by_name on t(name);
    select count(*) from (select kind, count(distinct name), avg(i) from t group by kind);
"""
REPORT = "stackwell report --top 100000 out.data"
PERF_STATISTICS = "perf report --stats -i out.perf"
# Without its thread for BPF events, perf does not idle for a second at its end.
PERF = "perf record -q -N --no-bpf-event"
# In here, Stackwell can see only what the command starts. All of that ends with the command.
APART = "unshare --pid --fork --mount-proc --kill-child"
# py-spy often fails to wait for its child, after it has written its output.
WHATEVER_STATUS = """sh -c '"$@"; true' sh"""


@dataclass(frozen=True)
class Job:
    line: Callable[[float], str]
    # A regular expression for a function that each profile of it has.
    function: str


def count(scale: float, at_one: float) -> int:
    return max(1, round(scale * at_one))


def pinned(line: str) -> str:
    return f"taskset -c {max(os.sched_getaffinity(0))} {line}"


def recorded(options: str, line: str, expect: str) -> Command:
    """Stackwell, with a subcommand and its options, on a command line."""
    return Command(f"stackwell {options} -o out.data -- {line}", expect, REPORT)


def perf_recorded(options: str, line: str, perf: str = PERF) -> Command:
    return Command(f"{perf} {options} -o out.perf -- {line}", "SAMPLE events", PERF_STATISTICS)


def test_arguments(scale: float) -> str:
    if not Path(sysconfig.get_path("stdlib"), "test", "test_typing.py").exists():
        raise MissingError("needs CPython's test suite")
    modules = TESTS.split()[: count(scale, 3)]
    return "-m unittest -q " + " ".join(f"test.test_{name}" for name in modules)


def testing(scale: float) -> str:
    """Scale 10 is all the modules. More is further runs, since they slow down in one process."""
    runs = [
        f"{PYTHON} {test_arguments(min(10, scale - done))}"
        for done in range(0, math.ceil(scale), 10)
    ]
    return runs[0] if len(runs) == 1 else f"sh -c {quote(' && '.join(runs))}"


def rewriting(files: int, python: str = PYTHON) -> str:
    return f"{quote(python)} {quote(PROGRAMS / 'real_job.py')} {files}"


def compiling(scale: float) -> str:
    files = [path for path in sorted(ROOT.glob("src/base/*.c")) if path.stem != "own_library"]
    chosen = itertools.islice(itertools.cycle(files), count(scale, 5))
    sources = " ".join(map(quote, chosen))
    return f"@gcc -O2 -D_GNU_SOURCE -I {quote(ROOT / 'src')} -c {sources}"


def go_root() -> Path:
    return Path(output_of("go env GOROOT", ROOT).strip())


def formatting(scale: float) -> str:
    folder = quote(go_root() / "src" / "net" / "http")
    return f"{quote(go_root() / 'bin' / 'gofmt')} -l" + f" {folder}" * count(scale, 1)


def typescript(options: str = "", checks: bool = False) -> str:
    """It parses the page's code, and may check its types too."""
    line = f"@node {options} @tsc --project {quote(ROOT / 'tsconfig.json')}"
    return line if checks else f"{line} --listFilesOnly"


def script(name: str, text: str) -> Path:
    return once(f"script-{name}", f"{name}.py", lambda path: path.write_text(text))


def nested_calls(depth: int, innermost: str) -> str:
    """A Python program that runs a statement `depth` frames deep, each a function of its own."""
    lines = [f"def level_{level}(): level_{level + 1}()" for level in range(2, depth)]
    return "\n".join([*lines, f"def level_{depth}():\n    {innermost}", "level_2()", ""])


def deep_python(name: str, extension: Path, statement: str) -> str:
    """Runs a statement 30 frames deep, where it can import the extension."""

    def make(path: Path) -> None:
        headers = f"-I{sysconfig.get_path('include')}"
        compile_c(extension, path.with_name(f"{extension.stem}.so"), "-shared", "-fPIC", headers)
        path.write_text(nested_calls(30, statement))

    return f"{PYTHON} {quote(once(name, 'deep.py', make))}"


def redis_pair(client_options: str) -> str:
    """Redis and its benchmark, which talk through a socket in the current folder."""
    lines = f"""
        {quote(find("redis-server"))} --port 0 --unixsocket socket --save '' > /dev/null &
        until [ -S socket ]; do sleep 0.01; done
        {quote(find("redis-benchmark"))} -s socket --csv {client_options} && kill $! && wait
    """
    return f"sh -c {quote(lines)}"


REWRITING = Job(lambda scale: rewriting(count(scale, 12)), r"real_job\.py")
PYTHON_TESTS = Job(testing, "<module>")
SQLITE = Job(
    lambda scale: f"@sqlite3 :memory: {quote(SQL.format(count(scale, 200_000)))}", "sqlite3VdbeExec"
)
GCC = Job(compiling, "cc1")
GOFMT = Job(formatting, "go/printer")
TYPESCRIPT = Job(lambda _: typescript(), "createProgram")
REDIS = Job(lambda scale: redis_pair(f"-t set,get -n {count(scale, 10_000)}"), "aeMain")
JAVAP = Job(
    lambda _: "@java -m jdk.jdeps/com.sun.tools.javap.Main -c -p java.lang.String java.io.File",
    "com.sun.tools",
)
