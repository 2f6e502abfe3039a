"""record --push: steady profiles, outages, the spool, and memory that stays flat."""

import itertools
import json
import os
import re
import signal
import threading
import time
from pathlib import Path

import pytest

from support.folded import read_folded
from support.paths import PROGRAMS
from support.privileges import need_sampler
from support.processes import wait_until
from support.pyroscope import Pyroscope

# The full minute is too long for every run.
OUTAGE_SECONDS = 60 if os.environ.get("STACKWELL_WHOLE_SUITE") else 1.5
BUSY = ("sha1sum", "/dev/zero")
ENDED_BY_TERM = 128 + signal.SIGTERM


class Pushing:
    """Starts recorders that share one spool."""

    def __init__(self, stackwell, server):
        self.stackwell = stackwell
        self.server = server

    def start(self, *options, command=BUSY, every="100ms", url=None):
        url = url or self.server.url
        own = ("--push", url, "--spool", "spool", "--every", every)
        return self.stackwell.start("record", *own, *options, "--", *command)

    def spooled(self):
        return sorted(self.stackwell.folder.glob("spool/*/*.part"))

    def wait_for_pushed(self, count):
        wait_until(lambda: len(self.server.profiles) >= count, f"{count} profiles")

    def wait_for_spooled(self, count):
        wait_until(lambda: len(self.spooled()) >= count, f"{count} profiles in the spool")

    def leave_some(self, count):
        """Returns the files that a killed service leaves."""
        with self.server.away():
            recorder = self.start("--label", "run=first")
            self.wait_for_spooled(count)
            recorder.close()
        return self.spooled()


@pytest.fixture
def pushing(stackwell, server):
    return Pushing(stackwell, server)


def stop(recorder, status=ENDED_BY_TERM):
    """As systemd does by default: all its processes get the signal."""
    os.killpg(recorder.pid, signal.SIGTERM)
    return recorder.wait(status).stderr


def test_an_interval_that_no_filter_matches_is_not_a_loss(pushing, server, system_python):
    script = "import time\ndef spin():\n    while True: pass\n"
    script += "while time.thread_time() < 0.4: pass\nspin()"
    recorder = pushing.start("--focus", "^spin", command=(system_python, "-c", script))
    pushing.wait_for_pushed(2)
    assert "dropped" not in stop(recorder)
    assert server.profiles


def test_profiles_follow_one_another_and_no_file_is_left(pushing, server, system_python, tmp_path):
    script = "def spin():\n    while True: pass\nspin()"
    recorder = pushing.start("--label", "zone=eu", command=(system_python, "-c", script))
    pushing.wait_for_pushed(5)
    messages = stop(recorder)
    assert f"pushed {len(server.profiles)} profiles to {server.url}\n" in messages
    last = server.profiles[-1]
    assert last.labels == {"service_name": "python3", "zone": "eu", "hostname": os.uname().nodename}
    assert last.types == [("samples", "count"), ("cpu", "nanoseconds")]
    # The last may hold only the exit, which is without the GIL.
    assert set().union(*(each.sample_labels for each in server.profiles)) == {"process", "gil"}
    assert server.stacks.share("python3", "<module>", "spin") > 0.5
    for earlier, later in itertools.pairwise(server.profiles):
        assert earlier.start + earlier.duration <= later.start + 0.05
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_a_killed_recorder_still_sends_the_interval_in_progress(pushing, server, stackwell):
    recorder = pushing.start("-o", "all.data", every="30m")

    def recorded():
        events = json.loads(stackwell("report", "--json", "all.data").stdout)["events"]
        return sum(event["total"] for event in events)

    # The interval is flushed as often as the file, so at least once between two of its flushes.
    recorder.wait_for_output("pushing to")
    first = wait_until(recorded, "a flush")
    second = wait_until(lambda: (total := recorded()) > first and total, "another")
    wait_until(lambda: recorded() > second, "a third")
    recorder.send_signal(signal.SIGKILL)
    pushing.wait_for_pushed(1)
    assert first <= server.stacks.total() <= recorded() + 2e9


def test_outage_loses_nothing(pushing, server, tmp_path):
    recorder = pushing.start("-o", "all.folded", every=f"{OUTAGE_SECONDS / 6}s")
    pushing.wait_for_pushed(1)
    with server.away():
        time.sleep(OUTAGE_SECONDS)
        pushing.wait_for_spooled(3)
    recorder.wait_for_output("the server takes profiles again")
    messages = stop(recorder)
    assert messages.count("cannot reach") == 1
    assert "dropped" not in messages
    assert server.stacks.total() == read_folded(tmp_path / "all.folded").total() > 0
    starts = [profile.start for profile in server.profiles]
    assert starts == sorted(set(starts))
    assert not pushing.spooled()


def test_server_that_hangs_does_not_hold_up_the_recorder(pushing, server):
    released = threading.Event()
    server.interceptor = lambda headers, body: not released.wait(60)
    recorder = pushing.start()
    try:
        pushing.wait_for_spooled(5)
        assert len(server.arrivals) == 1
    finally:
        released.set()
    assert "lost" not in stop(recorder)
    assert len(server.profiles) >= 5


def test_spool_outlasts_a_restart_and_goes_only_to_its_own_server(pushing, server):
    left = pushing.leave_some(3)
    left[1].write_bytes(left[1].read_bytes()[:-9])
    with Pyroscope() as other:
        pushing.start(command=["true"], url=other.url).wait()
    assert not any("run" in profile.labels for profile in other.profiles)
    messages = pushing.start(command=["true"]).wait().stderr
    assert sum("run" in profile.labels for profile in server.profiles) == len(left) - 1
    assert re.search("dropped 1 profile of the time from .* is damaged", messages)


def test_recorders_that_share_a_spool_send_nothing_twice(pushing, server):
    left = pushing.leave_some(6)
    for recorder in [pushing.start(command=["true"]) for _ in range(3)]:
        recorder.wait()
    assert sum("run" in profile.labels for profile in server.profiles) == len(left)


def test_recorders_that_run_together_never_share_a_series(pushing, server):
    def numbers():
        return {profile.labels.get("stackwell_recorder") for profile in server.profiles}

    recorders = [pushing.start() for _ in range(3)]
    wait_until(lambda: len(numbers()) == 3, "profiles of each recorder")
    for recorder in recorders:
        stop(recorder)
    assert numbers() == {None, "2", "3"}
    server.profiles.clear()
    later = pushing.start()
    pushing.wait_for_pushed(1)
    stop(later)
    assert numbers() == {None}


def test_full_spool_drops_the_oldest_and_says_so(pushing, server):
    with server.away():
        recorder = pushing.start("--spool-size", "16K", "-F", "99")
        pushing.wait_for_spooled(1)
        oldest = pushing.spooled()[0]
        recorder.wait_for_output("the spool is full at 16 KiB")
        time.sleep(0.3)
        assert len(pushing.spooled()) <= 4
        assert not oldest.exists()
    messages = stop(recorder)
    counts = [int(count) for count in re.findall(r"warning: dropped (\d+)", messages)]
    assert len(counts) <= 2
    assert f"; dropped {sum(counts)} profile" in messages


def test_rejected_profile_is_dropped_and_the_rest_go_on(pushing, server):
    server.script = [(422, "invalid_argument: odd", {}), (503, "", {})]
    recorder = pushing.start()
    pushing.wait_for_pushed(2)
    messages = stop(recorder)
    assert "answered 422: invalid_argument: odd" in messages
    assert "; dropped 1 profile\n" in messages


def test_wrong_credentials_fail_but_keep_the_profiles(pushing, server):
    server.interceptor = lambda headers, body: (401, "who are you?", {})
    recorder = pushing.start()
    recorder.wait_for_output("answered 401")
    messages = stop(recorder, status=1)
    assert re.search(f"left {len(pushing.spooled())} profiles? in spool/", messages)


def test_dead_uploader_ends_the_recording(pushing, server, run):
    target = run.start(*BUSY)
    recorder = pushing.start("--sampler", need_sampler("perf"), "-p", target.pid, command=())
    pushing.wait_for_pushed(1)
    os.kill(int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text()), 9)
    assert "the uploader has died" in recorder.wait(status=1).stderr


def test_unprivileged_user_spools_under_the_home_folder(unprivileged_stackwell, server):
    home = unprivileged_stackwell.folder
    unprivileged_stackwell(
        *("record", "--push", server.url, "--", "timeout", "0.3", *BUSY),
        env={"HOME": home, "XDG_STATE_HOME": ""},
        status=124,
    )
    assert server.stacks.through("sha1sum")
    assert list(home.glob(".local/state/stackwell/stackwell-*"))


def own_memory(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


@pytest.mark.bpf
def test_stacks_that_are_ever_new_stay_whole_in_flat_memory(pushing, server, system_python):
    command = (system_python, PROGRAMS / "push" / "churn.py")
    recorder = pushing.start("--sampler", "bpf", command=command)

    def memory_after(count):
        """Each stack takes some 280 rows of 24 bytes or more, so 250 of them bring a renewal."""
        wait_until(lambda: sum(len(each.stacks) for each in server.profiles) > count, "stacks")
        return own_memory(recorder.pid)

    early = memory_after(700)
    growth = memory_after(2000) - early
    stop(recorder)
    assert growth < 4 << 20
    late = server.profiles[-2].stacks.through("sum")
    assert late.total() == late.through("python3", "_start", "<module>", "left").total()
    assert any(frame.startswith("work_") for frame in server.profiles[-2].stacks.frames())


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [("--every 0", "100ms to 30m"), ("--every 2h", "100ms to 30m"), ("--spool-size 9", "16K")],
)
def test_bad_options(stackwell, server, arguments, complaint):
    result = stackwell("record", "--push", server.url, *arguments.split(), "true", status=2)
    assert complaint in result.stderr
