"""The CPU time of `record --memory` beside memray and heaptrack, with each tool's own processes.

It also compares the sites at the peak of a pandas job with memray's. Both come from
bench/peers.txt, unless the Python that runs this has them. A missing tool is left out.
"""

import argparse
import importlib.util
import os
import resource
import shutil
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from common import BENCH, STACKWELL, compile_c, output_of

HAS_MEMRAY = importlib.util.find_spec("memray") is not None
MEMRAY = [sys.executable, "-m", "memray", "run", "--quiet", "--force", "--native", "-o", "out"]
STACKWELL_MEMORY = [STACKWELL, "record", "--memory", "-o", "out.data", "--"]
MEBIBYTE = 1 << 20

PANDAS_JOB = """\
import pandas
frame = pandas.read_csv("table.csv")
frame["cost"] = frame["price"] * frame["count"]
groups = frame.groupby(["city", "item"]).agg({"cost": ["sum", "mean"], "user": "nunique"})
"""


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_once(command: list[str], folder: Path) -> tuple[float, int]:
    """Its CPU time, and the size of what it has written."""
    before = cpu_seconds()
    output_of(command, folder)
    seconds = cpu_seconds() - before
    outputs = list(folder.glob("out*"))
    size = sum(path.stat().st_size for path in outputs)
    for path in outputs:
        path.unlink()
    return seconds, size


def compare(title: str, commands: dict[str, list[str]], rounds: int, folder: Path) -> None:
    """The peers are slow, so they run once."""
    runs: dict[str, list[tuple[float, int]]] = {name: [] for name in commands}
    for number in range(rounds):
        for name, command in commands.items():
            if not number or name in ("bare", "stackwell"):
                runs[name].append(run_once(command, folder))
    bare = statistics.median(seconds for seconds, _ in runs["bare"])
    print(title)
    for name, results in runs.items():
        seconds, size = map(statistics.median, zip(*results, strict=True))
        print(f"  {name:34} {seconds:7.2f} s {seconds / bare:7.3f}x {size / 1e6:9.2f} MB")


def with_tools(command: list[str], with_peers: bool) -> dict[str, list[str]]:
    commands = {"bare": command, "stackwell": [*STACKWELL_MEMORY, *command]}
    if with_peers and HAS_MEMRAY and command[0] == sys.executable:
        commands["memray --native"] = [*MEMRAY, *command[1:]]
        commands["memray, with Python's allocators"] = [
            *MEMRAY,
            "--trace-python-allocators",
            *command[1:],
        ]
    if with_peers and shutil.which("heaptrack"):
        commands["heaptrack"] = ["heaptrack", "-o", "out", *command]
    return commands


def write_table(path: Path, rows: int) -> None:
    with path.open("w") as file:
        file.write("user,city,item,price,count\n")
        for i in range(rows):
            file.write(
                f"u{i * 7919 % 500_000},c{i % 211},i{i * 31 % 997},{i % 1000 / 10},{i % 7}\n"
            )


def sites_of_memray(folder: Path) -> Counter[str]:
    output_of([*MEMRAY, "--trace-python-allocators", "job.py"], folder)
    memray = importlib.import_module("memray")
    sites: Counter[str] = Counter()
    for record in memray.FileReader(folder / "out").get_high_watermark_allocation_records():
        if record.allocator != memray.AllocatorType.MMAP:
            for _, file, line in record.stack_trace(max_stacks=1):
                sites[f"{Path(file).name}:{line}"] += record.size
    return sites


def sites_of_stackwell(folder: Path) -> Counter[str]:
    output_of([*STACKWELL_MEMORY, sys.executable, "job.py"], folder)
    sites: Counter[str] = Counter()
    folded = output_of([STACKWELL, "convert", "out.data", "--lines", "-o", "-"], folder)
    for line in folded.splitlines():
        stack, size = line.rsplit(" ", 1)
        places = [frame for frame in stack.split(";") if ".py:" in frame or "<frozen" in frame]
        if places:
            sites[Path(places[-1].rsplit("(", 1)[-1].split(")")[0]).name] += int(size)
    return sites


def compare_sites(folder: Path) -> None:
    write_table(folder / "table.csv", 3_000_000)
    (folder / "job.py").write_text(PANDAS_JOB)
    theirs, ours = sites_of_memray(folder), sites_of_stackwell(folder)
    print(f"{'pandas: MiB at the peak, by Python line':44} {'memray':>8} {'stackwell':>10}")
    for site in [site for site, _ in (theirs | ours).most_common(10)]:
        print(f"  {site:42} {theirs[site] / MEBIBYTE:8.1f} {ours[site] / MEBIBYTE:10.1f}")
    print(f"  {'all':42} {theirs.total() / MEBIBYTE:8.1f} {ours.total() / MEBIBYTE:10.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    peers_python = Path(
        os.environ.get("STACKWELL_CACHE", BENCH.parent / ".cache"), "peers/bin/python"
    )
    if not HAS_MEMRAY and peers_python.exists() and not peers_python.samefile(sys.executable):
        os.execv(peers_python, [str(peers_python), *sys.argv])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        loop = compile_c(BENCH / "malloc_loop.c", folder / "loop")
        python_job = [sys.executable, str(BENCH / "memory_job.py")]
        jobs = {
            "Python: json, dict and NumPy": with_tools(python_job, not options.no_peers),
            "C: malloc and free in four threads": with_tools(
                [loop, "20000000"], not options.no_peers
            ),
            "The same, ten times as long": with_tools([loop, "200000000"], with_peers=False),
        }
        for title, commands in jobs.items():
            compare(title, commands, options.rounds, folder)
        if HAS_MEMRAY and importlib.util.find_spec("pandas") and not options.no_peers:
            compare_sites(folder)


if __name__ == "__main__":
    main()
