"""record --last keeps a window: all of that, and nothing else."""

import ctypes
import json
import re
import signal
import struct
from itertools import pairwise
from pathlib import Path

import pytest

from support import privileges
from support.compiler import need_command
from support.folded import read_folded
from support.privileges import need_sampler, samplers
from support.processes import wait_until
from support.recorded import Recorded, gaps_in

RENEWING = {"STACKWELL_TEST_RENEWAL": 1}
MILLISECOND = 1_000_000
DEFINITIONS = 1


@pytest.fixture(scope="module")
def phases(build):
    return build.program("record/phases.c", "-pthread")


class Window(Recorded):
    def __init__(self, stackwell, path):
        super().__init__(stackwell, path)
        data, place, definitions = (stackwell.folder / path).read_bytes(), 12, b""
        while place < len(data):
            kind, stored, size = struct.unpack_from("<3I", data, place)
            room = ctypes.create_string_buffer(size)
            content = data[place + 20 : place + 20 + stored]
            sizes = ctypes.c_size_t(size), ctypes.c_size_t(stored)
            ctypes.CDLL("libzstd.so.1").ZSTD_decompress(room, sizes[0], content, sizes[1])
            definitions += room.raw if kind == DEFINITIONS else b""
            place += 20 + stored
        (self.start,) = map(int, re.findall(rb"start\0(\d+)\0", definitions))
        (self.end,) = map(int, re.findall(rb"end\0(\d+)\0", definitions))

    def check_books(self, printed):
        """Against the CPU time that phases.c has printed just before and after either end."""
        readings = [tuple(map(int, line.split())) for line in printed.splitlines()]

        def bounds(moment):
            before = max(used for time, used in [(0, 0), *readings] if time <= moment)
            later = (used for time, used in readings if time >= moment)
            return before, min(later, default=before + 3 * MILLISECOND)

        first, last = bounds(self.start), bounds(self.end)
        # Another process's clock lags by up to a tick while it runs.
        slack = 5 * MILLISECOND + (last[0] - first[0]) // 100
        assert last[0] - first[1] - slack <= self.stacks.total() <= last[1] - first[0] + slack


@samplers("bpf", "signal", "perf", "ptrace")
def test_a_snapshot_and_the_end_each_hold_their_own_time(stackwell, sampler, phases):
    steps = ("early=300", "middle=900", "ask", "late=900")
    result = stackwell("record", "--sampler", sampler, "--last", "400ms", "--", phases, *steps)
    for path, phase in (("stackwell.1.data", "middle"), ("stackwell.data", "late")):
        window = Window(stackwell, path)
        assert window.report["duration"] == window.end - window.start >= 400 * MILLISECOND
        assert window.sampled.share("main", phase) > 0.7
        assert "early" not in window.stacks.frames()
        assert window.report["lost"] == 0
        window.check_books(result.stdout)
    assert "middle" not in window.stacks.frames()
    assert sorted(path.name for path in stackwell.folder.iterdir()) == [
        "stackwell.1.data",
        "stackwell.data",
    ]


def test_unsampled_time_stays_in_the_window_that_has_spent_it(unprivileged_stackwell, phases):
    """Without root, perf sees no system time. The accounting books it late, and some at the end."""
    if privileges.perf_paranoia() != 2:
        pytest.skip("needs kernel.perf_event_paranoid at its usual 2")
    stackwell = unprivileged_stackwell
    steps = ("early=200", "in_kernel=500", "ask", "idle=900")
    flags = ("--sampler", "perf", "-F", 99, "--last", 0.3)
    printed = stackwell("record", *flags, "--", phases, *steps).stdout
    busy = Window(stackwell, "stackwell.1.data")
    busy.check_books(printed)
    assert busy.stacks.share("[unsampled: system time]") > 0.7
    Window(stackwell, "stackwell.data").check_books(printed)


@samplers("bpf", "signal", "ptrace")
def test_a_wait_counts_for_the_window_alone(stackwell, sampler, phases):
    steps = ("sleeper", "idle=1200", "ask", "idle=300")
    flags = ("--sampler", sampler, "--wall", "--last", 0.5)
    stackwell("record", *flags, "--", phases, *steps, env=RENEWING)
    window = Window(stackwell, "stackwell.1.data")
    asleep = window.stacks.through("sleeper", "[waiting: sleep]")
    assert asleep.total() == pytest.approx(window.end - window.start, rel=0.1)
    assert not gaps_in(asleep)


@samplers("signal")
def test_so_does_a_task(stackwell, sampler, system_python):
    script = (
        "import asyncio, os, signal\n"
        "async def patient():\n"
        "    asyncio.get_running_loop().call_later(1.2, os.kill, os.getppid(), signal.SIGUSR2)\n"
        "    await asyncio.sleep(1.5)\n"
        "asyncio.run(patient())\n"
    )
    (stackwell.folder / "app.py").write_text(script)
    flags = ("--sampler", sampler, "--wall", "--last", 0.5)
    stackwell("record", *flags, "--", system_python, "app.py", env=RENEWING)
    window = Window(stackwell, "stackwell.1.data")
    waited = window.folded("--event", "tasks").through("patient (app.py)").total()
    assert waited == pytest.approx(window.end - window.start, rel=0.1)
    (stackwell.folder / "app.py").unlink()
    listing = stackwell("report", window.path, "--event", "tasks", "--source", "patient").stdout
    assert "await asyncio.sleep(1.5)" in listing


@pytest.mark.root
@samplers("bpf", "perf")
def test_no_event_is_lost_while_snapshots_are_written(stackwell, sampler, phases):
    steps = ("calls=600", *["ask", "calls=150"] * 4)
    flags = ("--sampler", sampler, "-e", "syscalls:sys_enter_lseek", "--last", 0.4)
    stackwell("record", *flags, "--", phases, *steps, env=RENEWING)
    windows = []
    for name in ("1.", "2.", "3.", "4.", ""):
        stackwell("convert", f"stackwell.{name}data", "-o", "calls.perf")
        text = (stackwell.folder / "calls.perf").read_text()
        numbers = [int(number, 0) for number in re.findall(r"offset[=:] ?(\w+)", text)]
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        assert text.count(" numbered_calls ") == len(numbers)
        windows.append(numbers)
    assert windows[0][0] > 1
    assert all(later[0] <= earlier[-1] + 1 for earlier, later in pairwise(windows))


@pytest.mark.parametrize("environment", [{}, RENEWING], ids=["plain", "renewing"])
def test_every_format_gets_its_number_and_the_addresses(stackwell, run, phases, environment):
    endings = "data html svg folded pb.gz prof perf callgrind dot speedscope.json trace.json ctf"
    outputs = [word for ending in endings.split() for word in ("-o", f"x.{ending}")]
    folder = stackwell.folder
    (folder / "x.1.svg").write_text("from an earlier run")
    steps = ("early=50", "fork", "idle=400", "late=300", "ask", "idle=300")
    result = stackwell("record", "--last", 0.25, *outputs, "--", phases, *steps, env=environment)
    expected = {f"x.{number}{ending}" for number in ("", "2.") for ending in endings.split()}
    assert {path.name for path in folder.iterdir()} == expected | {"x.1.svg"}
    assert (folder / "x.1.svg").read_text() == "from an earlier run"
    window = Window(stackwell, "x.2.data")
    assert read_folded(folder / "x.2.folded") == window.stacks
    assert "burn(0.001)" in stackwell("report", "x.2.data", "--source", "work_and_rest").stdout

    late = int(re.search(r"late is at (\w+)", result.stderr)[1], 16)
    events = run(need_command("babeltrace2"), "x.2.ctf").stdout.splitlines()
    chains = [re.findall(r"= (0x\w+)", event) for event in events if '"late"' in event]
    assert chains
    assert all(any(0 <= int(address, 16) - late < 400 for address in chain) for chain in chains)


def test_the_signal_is_not_passed_on_and_a_pipe_has_no_number(stackwell, phases):
    flags = ("--last", "1m", "-o", "-", "--to", "folded")
    recorder = stackwell.start("record", *flags, "--", phases, "early=50", "idle=60000")
    recorder.wait_for_output(f"`kill -USR2 {recorder.pid}` writes them to stackwell.1.data")
    wait_until(lambda: recorder.stdout, "the first phase to end")
    recorder.send_signal(signal.SIGUSR2)
    recorder.wait_for_output("Wrote:")
    assert "early" in Window(stackwell, "stackwell.1.data").stacks.frames()
    recorder.send_signal(signal.SIGTERM)
    assert ";early;" in recorder.wait(status=128 + signal.SIGTERM).stdout


def test_a_snapshot_that_fails_does_not_end_the_recording(stackwell, phases):
    steps = ("early=200", "ask", "idle=500", "late=300")
    flags = ("--last", 0.2, "--focus", "^late$", "-o", "x.folded", "-o", "x.data")
    result = stackwell("record", *flags, "--", phases, *steps, status=1)
    assert "1 of the snapshots could not be written" in result.stderr
    assert "early" in Window(stackwell, "x.1.data").stacks.frames()
    assert read_folded(stackwell.folder / "x.folded").share("late") == 1


def test_a_folder_that_was_replaced_gets_the_snapshot_and_loses_nothing(stackwell, phases):
    folder = stackwell.folder / "out"
    folder.mkdir()
    script = (
        f"{phases} early=50; rm -r out; mkdir out; ln -s ../other out/x.1.data; kill -USR2 $PPID"
    )
    stackwell("record", "--last", 60, "-o", "out/x.data", "--", "sh", "-c", script)
    assert "early" in Window(stackwell, "out/x.2.data").stacks.frames()
    assert not (stackwell.folder / "other").exists()


def test_memory_is_bounded_when_all_is_ever_new(stackwell, phases):
    flags = ("--sampler", need_sampler("bpf"), "--last", 0.2, "-F", 2000)
    recorder = stackwell.start("record", *flags, "--", phases, "churn=60000")

    def memory_after(processes):
        wait_until(lambda: recorder.stdout.count("\n") > processes, "enough processes")
        status = Path(f"/proc/{recorder.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) << 10

    # Each process brings about 2,000 new nodes of stacks, of at least 8 bytes each.
    early = max(memory_after(count) for count in (150, 300, 450))
    late = min(memory_after(count) for count in (1000, 1100, 1200))
    assert late < early + (4 << 20)
    recorder.send_signal(signal.SIGTERM)
    recorder.wait(status=128 + signal.SIGTERM)
    report = json.loads(stackwell("report", "--json").stdout)
    assert 1 < len(report["processes"]) < 400
    assert {"left", "right", "descend"} <= {function["name"] for function in report["functions"]}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--last", 5, "--memory"), "--last cannot go with --memory"),
        (("--last", 5, "--push", "http://pyroscope.invalid"), "cannot go with --last"),
        (("--last", 0), "--last needs a positive number of seconds"),
    ],
)
def test_what_it_cannot_mean_is_refused(stackwell, flags, cause):
    assert cause in stackwell("record", *flags, "--", "true", status=2).stderr
    assert not list(stackwell.folder.iterdir())
