"""A function or an event that is called as one of Stackwell's own is not taken for it."""

import json

import pytest

from support.recording import Recording
from support.timeline import CALL_SUM

WAIT = "[waiting: lock]"


def report(stackwell, path, *options):
    return json.loads(stackwell("report", path, "--json", *options).stdout)


@pytest.mark.parametrize("version", [(1, 1), (1, 2)])
@pytest.mark.parametrize("through", ["data", "pb.gz", "folded"])
def test_a_function_that_is_called_as_a_wait_runs(stackwell, tmp_path, version, through):
    recording = Recording()
    frames = [recording.python("main", "/src/app.py", 1), recording.python(WAIT, "/src/app.py", 2)]
    recording.sample(0, recording.thread(1, "app"), frames)
    (tmp_path / "in.data").write_bytes(recording.to_bytes(version))
    output = tmp_path / f"out.{through}"
    stackwell("convert", tmp_path / "in.data", "-o", output)
    functions = report(stackwell, output, "--state", "running")["functions"]
    assert [function["name"] for function in functions] == [WAIT, "main"]


@pytest.mark.parametrize("through", ["data", "pb.gz", "folded"])
def test_a_wait_stays_a_wait(stackwell, tmp_path, through):
    (tmp_path / "in.folded").write_text(f"app;main;{WAIT} 3\napp;main;work 1\n")
    output = tmp_path / f"out.{through}"
    stackwell("convert", tmp_path / "in.folded", "-o", output)
    functions = report(stackwell, output, "--state", "lock")["functions"]
    assert [function["name"] for function in functions] == [WAIT, "main"]


def test_a_sampled_event_may_be_called_traced(stackwell, tmp_path):
    recording = Recording()
    frames = [recording.python("main", "/src/app.py", 1)]
    recording.sample(0, recording.thread(1, "app"), frames, event_type=recording.type("traced"))
    (tmp_path / "in.data").write_bytes(recording.to_bytes((1, 2)))
    stackwell("convert", tmp_path / "in.data", "-o", tmp_path / "out.pb.gz")
    for name in ["in.data", "out.pb.gz"]:
        assert "1 sample, 1.00 ms of traced" in stackwell("report", tmp_path / name).stdout


@pytest.mark.parametrize("through", ["data", "pb.gz"])
def test_traced_time_stays_elapsed_time(stackwell, tmp_path, through):
    recording = Recording()
    stack = recording.stack([recording.python("main", "/src/app.py", 1)])
    thread = recording.thread(1, "app")
    recording.event(CALL_SUM, 0, thread, recording.type("traced"), stack, 3, 1000, 1000)
    (tmp_path / "in.data").write_bytes(recording.to_bytes((1, 1)))
    stackwell("convert", "in.data", "-o", f"out.{through}")
    assert "of elapsed time" in stackwell("report", f"out.{through}").stdout
