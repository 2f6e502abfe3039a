"""The median, 99th percentile and maximum of a function's calls."""

import json
import math

import pytest

PROGRAM = """
import time
def nap(seconds): time.sleep(seconds)
def numbers(): yield 1; yield 2
for turn in range(200):
    nap(0.03 if turn == 7 else 0.01 if turn % 50 == 0 else 0)
    list(numbers())
"""


def test_percentiles_are_those_of_the_timeline(trace, system_python, stackwell, tmp_path):
    flags = ("--timeline", "--only", "nap", "--only", "numbers", "-o", "out.trace.json")
    traced = trace(system_python, "-c", PROGRAM, flags=flags)
    events = json.loads((tmp_path / "out.trace.json").read_text())["traceEvents"]
    marks = [event for event in events if event["ph"] in "BE"]
    times = sorted(
        (end["ts"] - begin["ts"]) * 1000
        for begin, end in zip(marks[::2], marks[1::2], strict=True)
        if begin["name"].startswith("nap")
    )
    nap = traced.function("nap")
    assert nap["timed_calls"] == len(times) == 200
    assert nap["maximum"] == pytest.approx(times[-1], abs=2)
    for key, share in ("median", 0.5), ("p99", 0.99):
        true = times[math.ceil(share * 200) - 1]
        assert true - 2 <= nap[key] <= true * 65 / 64 + 2
    assert "median" not in traced.function("numbers")
    assert "Median 99% Maximum" in " ".join(stackwell("report", "out.data").stdout.split())

    stackwell("convert", "out.data", "out.data", "-o", "twice.data")
    twice = json.loads(stackwell("report", "--json", "--hide", "numbers", "twice.data").stdout)
    (merged,) = twice["functions"]
    assert (merged["timed_calls"], merged["p99"]) == (400, nap["p99"])
