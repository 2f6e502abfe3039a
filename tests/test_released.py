"""Recordings of released versions, which every later one must open whole. Never replace one.

Each NAME.data in tests/released has a NAME.folded, which the version that recorded it wrote with
`convert --all-frames --lines --event cpu-clock`.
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
    if rewritten:
        stackwell("convert", recording, "-o", "new.data")
        recording = "new.data"
    result = stackwell(
        "convert", recording, "--all-frames", "--lines", "--event", "cpu-clock", "-o", "-"
    )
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
