"""Recordings of released versions, which every later one must open whole. Never replace one.

Each NAME.data in tests/released has a NAME.folded, which the version that recorded it wrote with
`convert --all-frames --lines`. The figures below are from that version's `report --json`.
"""

import json
from pathlib import Path

import pytest

RELEASED = Path(__file__).with_name("released")
VERSION_1 = RELEASED / "version-1.data"


@pytest.mark.parametrize("recording", sorted(RELEASED.glob("*.data")), ids=lambda path: path.stem)
@pytest.mark.parametrize("rewritten", [False, True])
def test_every_stack_is_as_its_release_gave_it(stackwell, recording, rewritten):
    expected = recording.with_suffix(".folded").read_text()
    event = ("--event", "cpu-clock") if recording == VERSION_1 else ()
    if rewritten:
        stackwell("convert", recording, "-o", "new.data")
        recording = "new.data"
    result = stackwell("convert", recording, "--all-frames", "--lines", *event, "-o", "-")
    assert result.stdout == expected
    assert not result.stderr


def test_version_1_keeps_its_events_tasks_times_and_fields(stackwell):
    report = json.loads(stackwell("report", VERSION_1, "--json").stdout)
    assert [(event["name"], event["samples"], event["total"]) for event in report["events"]] == [
        ("cpu-clock", 57, 1965517206),
        ("sched:sched_process_exec", 3, 3),
    ]
    assert [(row["pid"], row["name"]) for row in report["processes"]] == [
        (12992, "python3"),
        (13043, "dd"),
    ]
    assert (report["sampler"], report["duration"]) == ("bpf", 2047162219)
    text = stackwell("convert", VERSION_1, "--to", "perf-script", "-o", "-").stdout
    assert "836.300286275" in text
    assert "sched_process_exec: filename=/usr/bin/python3 pid=12992 old_pid=12992" in text


def report_of(stackwell, name):
    result = stackwell("report", RELEASED / f"version-1.1-{name}.data", "--json")
    assert not result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("name", "total", "costs"), [("sums", 12159065, (31, 57)), ("timeline", 31500480, (26, 104))]
)
def test_version_1_1_keeps_its_calls(stackwell, name, total, costs):
    """The generator is resumed twice and main() goes on in a child, none of which is a call."""
    report = report_of(stackwell, name)
    calls = {function["name"]: function["calls"] for function in report["functions"]}
    assert calls == {"main": 1, "numbers": 1, "fib": 15}
    assert report["events"][0]["total"] == total
    assert tuple(hooks["cost"] for hooks in report["hooks"]) == costs


def test_version_1_1_keeps_its_timeline(stackwell):
    recording = RELEASED / "version-1.1-timeline.data"
    trace = json.loads(stackwell("convert", recording, "--to", "chrome", "-o", "-").stdout)
    begun = [(event["pid"], event["ts"]) for event in trace["traceEvents"] if event["ph"] == "B"]
    assert len(begun) == 20
    assert (begun[0], begun[-1]) == ((20119, 2319941341.589), (20124, 2319956100.887))


def test_version_1_1_keeps_its_waiting(stackwell):
    states = report_of(stackwell, "wall")["states"]
    assert {row["state"]: row["total"] for row in states if row["total"]} == {
        "running": 105263156,
        "sleep": 259995786,
        "io": 210526312,
        "lock": 276268784,
        "run-queue": 105263156,
    }


def test_version_1_1_keeps_its_managed_frames(stackwell):
    functions = report_of(stackwell, "dotnet")["functions"]
    assert {(row["name"], row["module"]) for row in functions if row["kind"] == "dotnet"} == {
        ("Shop.Program.Main", "Shop.dll"),
        ("Shop.Cart.Total", "Shop.dll"),
    }


def test_version_1_1_keeps_its_gaps(stackwell):
    assert {gap["name"]: gap["share"] for gap in report_of(stackwell, "gaps")["gaps"]} == {
        "[caller missing]": 0.3,
        "[folded: outer callers not kept]": 0.2,
    }


def test_version_1_2_keeps_its_unsampled_and_system_time(stackwell):
    report = json.loads(
        stackwell("report", RELEASED / "version-1.2-unsampled.data", "--json").stdout
    )
    assert (report["events"][0]["samples"], report["events"][0]["total"]) == (27, 153585000)
    assert report["unsampled"] == 17906625
    assert sum(row["kernel"] for row in report["processes"]) == 68238805


def test_version_1_2_keeps_its_labels(stackwell):
    result = stackwell("report", RELEASED / "version-1.2-labels.data", "--json", "--by=route,size")
    groups = json.loads(result.stdout)["groups"]
    assert {tuple(group["by"].values()): group["samples"] for group in groups} == {
        ("/a", "512 bytes"): 3,
        ("/b", "2048 bytes"): 6,
        ("/b", None): 2,
        (None, None): 4,
        ("/timed", None): 1,
    }
