"""A launched command runs as it would alone, and mistakes are caught before it starts."""

import os
import pwd
import signal
import stat

import pytest

from support import privileges
from support.processes import wait_until
from support.recorded import Recorded
from support.sampling import sampled_seconds

COUNT_SIGNALS = """
import signal, sys, time
seen = []
signal.signal(int(sys.argv[1]), lambda *_: seen.append(1))
print("ready", flush=True)
while not seen: pass
time.sleep(0.3)
print("signals:", len(seen))
sys.exit(7)
"""
DESCRIBE_SELF = (
    "grep -E '^(Sig(Blk|Ign)|Umask)' /proc/self/status; ls /proc/self/fd; ulimit -Sn; nice; cat"
)


@pytest.fixture
def start(stackwell, sampler):
    return lambda *words, **options: stackwell.start(
        "record", "--sampler", sampler, *words, **options
    )


def test_the_default_output_is_private_and_an_older_one_is_kept(start, native, tmp_path):
    start("--", native, "plain", 0.05).wait()
    first = (tmp_path / "stackwell.data").read_bytes()
    result = start("-g", native, "plain", 0.05).wait()
    assert (tmp_path / "stackwell.data.old").read_bytes() == first
    assert stat.S_IMODE((tmp_path / "stackwell.data").stat().st_mode) == 0o600
    assert result.stdout == ""
    assert all(word in result.stderr for word in ("burn", "complete", "lost", "stackwell report"))


def test_several_outputs_are_written_and_nothing_else(start, native, tmp_path):
    start("-o", "a.html", "-o", "a.svg", "-o", "a.folded", "--", native, "plain", 0.05).wait()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.folded", "a.html", "a.svg"]
    assert all("leaf" in path.read_text() for path in tmp_path.iterdir())


@pytest.mark.parametrize(("script", "status"), [("exit 42", 42), ("kill -SEGV $$", 139)])
def test_the_status_is_the_commands(record, script, status):
    assert "Wrote" in record("sh", "-c", script, status=status).result.stderr


def test_the_command_inherits_what_it_would_alone(record, run):
    alone = run("sh", "-c", DESCRIBE_SELF, stdin="input").stdout
    assert record("sh", "-c", DESCRIBE_SELF, stdin="input").result.stdout == alone


def test_closed_standard_descriptors_stay_closed_and_spoil_nothing(stackwell, run, native, sampler):
    command = f"test ! -e /proc/self/fd/2 && {native} plain"
    recorder = (*stackwell.prefix, "record", "--sampler", sampler, "sh", "-c", command)
    run("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *recorder)
    Recorded(stackwell, "stackwell.data").whole("main", "leaf")


@pytest.mark.parametrize("frequency", [50, 200])
def test_the_frequency_sets_the_number_of_samples_but_not_their_sum(record, native, frequency):
    event = record(native, "plain", 1, flags=("-F", frequency)).report["events"][0]
    assert event["samples"] / frequency == sampled_seconds(1, rate=frequency)
    assert event["total"] / 1e9 == sampled_seconds(1, rate=frequency)
    assert (event["name"], event["unit"]) == ("cpu-clock", "nanoseconds")


def test_after_the_duration_the_outputs_appear_and_the_command_runs_on(start, native, tmp_path):
    script = f"{native} plain 0.1; until test -e go; do sleep 0.02; done; exit 5"
    recorder = start("-d", 0.5, "-o", "a.folded", "--", "sh", "-c", script)
    recorder.wait_for_output("waiting for the command")
    assert "leaf" in (tmp_path / "a.folded").read_text()
    (tmp_path / "go").touch()
    recorder.wait(5)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_command_once(start, stackwell, system_python, number, send):
    recorder = start("--", system_python, "-c", COUNT_SIGNALS, int(number))
    recorder.wait_for_output("ready")
    send(recorder.pid, number)
    assert "signals: 1" in recorder.wait(7).stdout
    assert Recorded(stackwell, "stackwell.data").stacks.total() > 0


def test_a_killed_recorder_leaves_the_command_running_and_a_recording(
    start, stackwell, native, tmp_path
):
    recorder = start("--", "sh", "-c", f"until test -e go; do {native} plain; done; touch done")

    def has_names():
        return "leaf" in stackwell("report", status=None).stdout

    wait_until(has_names, "a flush")
    recorder.send_signal(signal.SIGKILL)
    recorder.wait(-signal.SIGKILL)
    (tmp_path / "go").touch()
    wait_until((tmp_path / "done").exists, "the command to end by itself")
    assert has_names()
    assert "warning" in stackwell("report").stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ((), 2, "needs a command"),
        (("--", "no-such-program"), 1, "no-such-program: command not found"),
        (("--", "/etc/passwd"), 1, "Permission denied"),
        (("-p", 2**22 + 1), 1, "there is no process"),
        (("-p", "abc"), 2, "not a list of process numbers"),
        (("-F", 0, "touch", "ran"), 2, "-F needs"),
        (("-d", "soon", "touch", "ran"), 2, "-d needs"),
        (("--sampler", "magic", "touch", "ran"), 2, "no sampler 'magic'"),
        (("-e", "cycels", "touch", "ran"), 2, "no event 'cycels'"),
        (("-e", "cpu-clock:z", "touch", "ran"), 2, "unknown modifier"),
        (("--cgroup", "no/such.service", "touch", "ran"), 1, "no cgroup"),
        (("-o", "missing/a.html", "touch", "ran"), 1, "missing"),
        (("-o", "a.unknown", "touch", "ran"), 2, "a.unknown"),
    ],
)
def test_a_mistake_is_reported_before_anything_is_touched(
    stackwell, tmp_path, arguments, status, message
):
    (tmp_path / "stackwell.data").write_text("older")
    stderr = stackwell("record", *arguments, status=status).stderr
    assert message in stderr
    assert len(stderr.splitlines()) >= 2, "a cause and a remedy"
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "stackwell.data": "older"
    }


@pytest.mark.root
@pytest.mark.parametrize("flags", [(), ("--as-root",)])
def test_under_sudo_the_user_runs_the_command_and_owns_the_outputs(start, tmp_path, flags):
    user = pwd.getpwuid(privileges.NOBODY)
    sudo = {"SUDO_UID": user.pw_uid, "SUDO_GID": user.pw_gid, "SUDO_USER": user.pw_name}
    script = "id -u; id -G; echo $HOME"
    result = start(*flags, "-o", "a.data", "-o", "a.svg", "sh", "-c", script, env=sudo).wait()
    if flags:
        assert result.stdout.split()[0] == "0"
    else:
        assert result.stdout.split() == [str(user.pw_uid), str(user.pw_gid), user.pw_dir]
    assert {path.stat().st_uid for path in tmp_path.iterdir()} == {user.pw_uid}
