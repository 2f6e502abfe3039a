"""Other tools' real files keep their totals in each output."""

import json
import re

import pytest

from support.compiler import need_command

FILES = [
    "folded/recursion.folded",
    "folded/rust-emulator.folded",
    "gperftools/cppbench.prof",
    "perf-data/callgraph-3.8.data",
    "perf-data/hw_and_sw-3.4.data",
    "perf-data/lost_samples-4.4.data",
    "perf-script/cycles-instructions-01.txt",
]


@pytest.mark.parametrize("name", FILES)
def test_totals_survive(stackwell, run, corpus, tmp_path, name):
    report = json.loads(stackwell("report", "--json", corpus / name).stdout)
    events = [event for event in report["events"] if event["total"]]
    totals = [event["total"] for event in events]
    stackwell("convert", corpus / name, "-o", "a.callgrind", "-o", "a.speedscope.json")

    options = ["--auto=no", "--inclusive=yes", "--threshold=100"]
    text = run(need_command("callgrind_annotate"), *options, "a.callgrind").stdout
    row = re.search(r"^.*PROGRAM TOTALS", text, re.MULTILINE)[0].replace(",", "")
    assert [int(number) for number in re.findall(r"(\d+) \(", row)] == totals
    assert max(float(share) for share in re.findall(r"\( *([\d.]+)%\)", text)) == 100

    profiles = json.loads((tmp_path / "a.speedscope.json").read_text())["profiles"]
    for event in events:
        own = [one for one in profiles if one["name"].split(": ")[-1] == event["name"]]
        assert sum(sum(one["weights"]) for one in own) == event["total"]

    if name.startswith("perf-"):
        stackwell("convert", corpus / name, "-o", "a.ctf", "-o", "a.trace.json")
        text = run(need_command("babeltrace2"), "a.ctf").stdout
        assert sum(map(int, re.findall(r"perf_period = (\d+)", text))) == sum(totals)
        assert weight_of_outer_slices(tmp_path / "a.trace.json") == sum(totals)


def weight_of_outer_slices(path):
    depths = {}
    total = 0
    for event in json.loads(path.read_text())["traceEvents"]:
        step = {"B": 1, "E": -1}.get(event["ph"], 0)
        depths[event["tid"]] = depths.get(event["tid"], 0) + step
        if step < 0 and not depths[event["tid"]]:
            total += event["args"]["weight"]
    return total
