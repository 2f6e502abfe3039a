"""The Python lines that hold the most memory at the peak of a pandas job, beside memray's."""

import json
import tempfile
from collections import Counter
from pathlib import Path

from harness.tools import output_of, quote

MEBIBYTE = 1 << 20

PANDAS_JOB = """\
import pandas
frame = pandas.read_csv("table.csv")
frame["cost"] = frame["price"] * frame["count"]
groups = frame.groupby(["city", "item"]).agg({"cost": ["sum", "mean"], "user": "nunique"})
"""
# The Python of bench/peers.txt has memray, so it reads the file.
READ_MEMRAY = """
import collections, json, memray, os
sites = collections.Counter()
for record in memray.FileReader("out").get_high_watermark_allocation_records():
    if record.allocator != memray.AllocatorType.MMAP:
        for _, file, line in record.stack_trace(max_stacks=1):
            sites[f"{os.path.basename(file)}:{line}"] += record.size
print(json.dumps(sites))
"""


def write_table(path: Path, rows: int) -> None:
    with path.open("w") as file:
        file.write("user,city,item,price,count\n")
        for i in range(rows):
            file.write(
                f"u{i * 7919 % 500_000},c{i % 211},i{i * 31 % 997},{i % 1000 / 10},{i % 7}\n"
            )


def sites_of_memray(folder: Path) -> Counter[str]:
    output_of("peers_python -m memray run --native --trace-python-allocators -o out job.py", folder)
    return Counter(json.loads(output_of(f"peers_python -c {quote(READ_MEMRAY)}", folder)))


def sites_of_stackwell(folder: Path) -> Counter[str]:
    output_of("stackwell record --memory -o out.data -- @peers_python job.py", folder)
    sites: Counter[str] = Counter()
    folded = output_of("stackwell convert out.data --lines -o -", folder)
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


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        compare_sites(Path(folder))
