"""Regions of the Python package, of the C library, and of the stand-in for gperftools."""

import ctypes.util
import functools
from pathlib import Path

from harness.compare import together
from harness.rows import Result, added_row
from harness.timing import Command
from harness.tools import PROGRAMS, ROOT, STACKWELL, MissingError, quote
from workloads import jobs
from workloads.jobs import REPORT, count, pinned
from workloads.store import compiled

BUILD = Path(STACKWELL).parent
REGION = """
import runpy, sys
region, sys.argv = sys.argv[1], sys.argv[2:]
exec(region.replace("WORK", "runpy.run_path(sys.argv[0])"))
"""
CPROFILE = "import cProfile; p = cProfile.Profile(); p.enable(); WORK; p.dump_stats('out.pstats')"
MEMRAY = "import memray\nwith memray.Tracker('out.bin', native_traces=True): WORK"
NUMBERS = 400_000
GPERFTOOLS = "gperftools, at the kernel's tick"


def python(arguments: str) -> str:
    return pinned(f"env PYTHONPATH={quote(ROOT / 'python')} @peers_python {arguments}")


def rewriting(scale: float) -> str:
    return f"{quote(PROGRAMS / 'real_job.py')} {count(scale, 12)}"


def region(options: str, rival: str, expect: str, scale: float) -> Result:
    def line(statement: str) -> str:
        return python(
            f"{quote(jobs.script('region', REGION))} {quote(statement)} {rewriting(scale)}"
        )

    ours = line(f"import stackwell\nwith stackwell.profile('out.data', {options}): WORK")
    theirs = Command(line(rival), expect)
    return together(Command(line("WORK")), Command(ours, r"\.py", REPORT), theirs)


def module(scale: float) -> Result:
    job = rewriting(scale)
    ours = Command(python(f"-m stackwell -o out.data {job}"), "work", REPORT)
    theirs = Command(python(f"-m cProfile -o out.pstats {job}"), "work")
    return together(Command(python(job)), ours, theirs)


def c_regions(interface: str, are_many: bool, scale: float) -> Result:
    """One long region, or many of about 30 ms."""
    regions, numbers = (count(scale, 6), NUMBERS) if are_many else (1, count(scale, 5) * NUMBERS)

    def command(*flags: str) -> Command:
        program = compiled(PROGRAMS / "regions.c", *flags)
        line = pinned(f"env CPUPROFILE_FREQUENCY=999 {program} {regions} {numbers}")
        if "-DBARE" in flags:
            return Command(line)
        return Command(line, "sort", "stackwell report out.prof")

    def linked(folder: Path, name: str) -> list[str]:
        return [f"-L{folder}", f"-l{name}", f"-Wl,-rpath,{folder}"]

    if not ctypes.util.find_library("profiler"):
        raise MissingError("needs gperftools")
    if interface == "gperftools":
        ours = command("-DGPERFTOOLS", *linked(BUILD / "gperftools", "profiler"))
    else:
        ours = command(f"-I{ROOT / 'include'}", *linked(BUILD, "stackwell"))
    return together(command("-DBARE"), ours, command("-DGPERFTOOLS", "-lprofiler"))


ROWS = [
    added_row(
        "api-python",
        "rewriting Python source by `stackwell.profile()`",
        functools.partial(region, "", CPROFILE, "work"),
        "cProfile",
    ),
    added_row(
        "api-python-calls",
        "it by `calls=True`",
        functools.partial(region, "calls=True", CPROFILE, "work"),
        "cProfile",
    ),
    added_row(
        "api-python-memory",
        "it by `memory=True`",
        functools.partial(region, "memory=True", MEMRAY, "memray"),
        "memray.Tracker",
    ),
    added_row("api-python-module", "it by `python -m stackwell`", module, "cProfile"),
    added_row(
        "api-c",
        "`qsort` by one region of `stackwell_start()`",
        functools.partial(c_regions, "stackwell", False),
        GPERFTOOLS,
    ),
    added_row(
        "api-c-many",
        "it by 3 and 30 short regions",
        functools.partial(c_regions, "stackwell", True),
        GPERFTOOLS,
    ),
    added_row(
        "api-gperftools",
        "it by one region of our `ProfilerStart()`",
        functools.partial(c_regions, "gperftools", False),
        GPERFTOOLS,
    ),
]
