"""What `record --memory` adds to a job, with each tool's own processes."""

from harness.compare import added, together
from harness.rows import Goal, Result, Row, Score, added_row
from harness.timing import Command
from harness.tools import PROGRAMS, quote
from workloads import jobs
from workloads.jobs import count, pinned, recorded
from workloads.store import compiled

MEMORY = "record --memory"


def heaptrack(line: str) -> Command:
    return Command(f"heaptrack -o out {line}", "Heaptrack finished")


def beside_memray(script: str, expect: str) -> Result:
    """In its fast mode, memray does not see Python's small objects."""
    python = "@peers_python"
    memray = pinned(f"{python} -m memray run --quiet --native -o out.bin {script}")
    line = pinned(f"{python} {script}")
    return together(Command(line), recorded(MEMORY, line, expect), Command(memray, "memray"))


def numpy_job(_: float) -> Result:
    return beside_memray(quote(PROGRAMS / "memory_job.py"), "memory_job")


def rewriting(scale: float) -> Result:
    return beside_memray(f"{quote(PROGRAMS / 'real_job.py')} {count(scale, 12)}", r"\.py")


def sqlite(scale: float) -> Result:
    line = jobs.SQLITE.line(scale)
    return added(Command(line), recorded(MEMORY, line, "sqlite3"), heaptrack(line))


def malloc_loop(scale: float) -> Result:
    line = pinned(f"{compiled(PROGRAMS / 'malloc_loop.c')} {count(scale, 20_000_000)}")
    return together(None, recorded(MEMORY, line, "replace_blocks"), Command(line))


ROWS = [
    added_row(
        "memory-numpy", "JSON, dicts and NumPy by `--memory`", numpy_job, "memray --native", (1,)
    ),
    added_row("memory-python", "rewriting Python source", rewriting, "memray --native"),
    added_row("memory-sqlite", "SQLite", sqlite, "heaptrack", (0.3, 3)),
    Row(
        "memory-malloc",
        "Four threads that only call `malloc` and `free`",
        malloc_loop,
        "the bare job",
        Score.MORE,
        scales=(1,),
        goal=Goal(10),
    ),
]
