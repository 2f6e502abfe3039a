"""The ptrace sampler: true stacks, and a target that does not notice."""

import json
import os
import signal
import time

import pytest

from programs.record.true_paths import is_true
from support import privileges
from support.privileges import samplers
from support.processes import wait_until
from support.recorded import SHARES, Recorded, workload_environment
from support.sampling import sampled_share
from support.waiting import thread_states

pytestmark = [
    pytest.mark.slow,
    samplers("ptrace"),
    pytest.mark.usefixtures("sampler"),
]

SPIN = "def spin():\n    print('ready', flush=True)\n    while True: pass\nspin()"


@pytest.fixture
def start_fragile(run, stackwell, build):
    """Gives a target whose calls a stop could spoil, and the recorder that is attached to it."""

    def start(scene):
        target = run.start(build.program("wall/waiter.c"), scene)
        target.wait_for_output("ready")
        recorder = stackwell.start("record", "--sampler", "ptrace", "-F", 999, "-p", target.pid)
        recorder.wait_for_output("recording")
        return target, recorder

    return start


def end(target):
    target.send_signal(signal.SIGTERM)
    return json.loads(target.wait().stdout.splitlines()[-1])


def test_known_shares_are_met_and_no_stack_is_wrong(record, build, python):
    # On a busy machine a poll meets the thread on a CPU only by chance, so the samples are as good
    # as independent. The smallest share would take three times as many, and follows from the rest.
    environment = workload_environment(build, python)
    recorded = record(python, SHARES, 0.06, flags=("-F", 999), env=environment)
    samples = recorded.report["events"][0]["samples"]
    spent = json.loads(recorded.result.stdout)
    stacks = recorded.stacks.through("main (shares.py)")
    for phase in spent.keys() - {"crossings"}:
        share = stacks.share(f"{phase} (shares.py)")
        assert share == sampled_share(spent[phase] / sum(spent.values()), samples), phase
    assert stacks.total() == pytest.approx(sum(spent.values()) * 1e9, rel=0.15)
    wrong = stacks.where(lambda stack: not is_true(stack))
    assert wrong.total() <= 0.02 * stacks.total(), str(wrong)


def test_a_user_attaches_to_python_with_it(unprivileged_stackwell, unprivileged_run, system_python):
    if privileges.ptrace_scope():
        pytest.skip("needs kernel.yama.ptrace_scope at 0")
    target = unprivileged_run.start(system_python, "-c", SPIN)
    target.wait_for_output("ready")
    unprivileged_stackwell("record", "-p", target.pid, "-d", 0.5)
    recorded = Recorded(unprivileged_stackwell, "stackwell.data")
    # On a busy machine a few looks meet it, and the rest of its time is rightly unsampled.
    assert recorded.sampled.share("_start", "<module> (<string>)", "spin (<string>)") == 1
    assert recorded.report["sampler"] == "ptrace"
    assert recorded.report["events"][0]["samples"] < 70


def test_it_follows_forks_and_execs_and_keeps_the_status(record, native):
    recorded = record("sh", "-c", f"{native} plain 0.3; ({native} plain 0.3); exit 7", status=7)
    recorded.whole(native.name, "_start", "main", "plain", "leaf")
    assert len([row for row in recorded.report["processes"] if row["name"] == native.name]) == 2


def test_signals_and_job_control_pass_and_no_call_fails(start_fragile, stackwell):
    target, recorder = start_fragile("events")
    time.sleep(0.5)
    for _ in range(500):
        target.send_signal(signal.SIGRTMIN)
        target.send_signal(signal.SIGWINCH)
        time.sleep(0.0005)
    assert end(target) == {"spoiled": 0, "signals": 500}
    recorder.wait()
    assert Recorded(stackwell, "stackwell.data").stacks.through("main", "fragile")

    target, recorder = start_fragile("events")
    for _ in range(10):
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: thread_states(target.pid) == "T", "it to stop")
        time.sleep(0.02)
        assert thread_states(target.pid) in "Tt"
        target.send_signal(signal.SIGCONT)
        wait_until(lambda: thread_states(target.pid) in "RS", "it to go on")


def test_large_reads_stay_whole_and_keep_their_time(start_fragile, stackwell):
    target, recorder = start_fragile("reads")
    time.sleep(1)
    assert end(target)["spoiled"] == 0
    recorder.wait()
    Recorded(stackwell, "stackwell.data").whole("main", "fragile", "read")


@pytest.mark.parametrize(
    "kind",
    [
        *("write", "writev", "sendmsg", "sendfile", "tcp", "recvmsg", "datagram", "terminal"),
        *("urandom", "readv", "getrandom", "copy"),
    ],
)
def test_no_transfer_ends_short(record, build, kind):
    recorded = record(build.program("record/transfers.c"), kind, 0.25, flags=("-F", 999))
    assert recorded.result.stdout == "0\n"
    assert "calls short" not in recorded.result.stderr
    assert recorded.complete_samples > 0.97


def test_the_programs_own_signals_still_end_a_write_and_no_byte_is_lost(record, build):
    recorded = record(build.program("record/transfers.c"), "interrupted", 0.3, flags=("-F", 999))
    assert int(recorded.result.stdout) > 10


def test_a_call_that_is_about_to_be_made_again_is_left_alone(run, stackwell, build):
    reading, writing = os.pipe()
    target = run.start(build.program("record/rewound.c"), stdin=reading)
    os.close(reading)
    target.wait_for_output("ready")
    assert "write" in stackwell("dump", "-p", target.stdout.split()[0]).stdout
    os.close(writing)
    target.wait()


def test_a_write_that_a_stop_has_met_outlasts_stackwell(run, stackwell, system_python):
    """Its rest is written from the vDSO, where `dump` must see through it."""
    script = """if True:
        import os, sys
        def give(): return os.write(int(sys.argv[1]), bytes(1 << 30))
        print(give())
    """
    reading, writing = os.pipe()
    target = run.start(system_python, "-c", script, writing, pass_fds=[writing])
    os.close(writing)

    def is_in_vdso():
        with open(f"/proc/{target.pid}/maps") as maps, open(f"/proc/{target.pid}/syscall") as call:
            start, end = next(line for line in maps if "[vdso]" in line).split()[0].split("-")
            place = call.read().split()[-1]
        return place != "running" and int(start, 16) <= int(place, 16) < int(end, 16)

    def is_between_stops():
        """A kill in the middle of a stop cuts the call, as docs/reference/safety.md says."""
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: set(thread_states(recorder.pid)) == {"T"}, "the recorder to stop")
        if thread_states(target.pid) == "S" and is_in_vdso():
            return True
        recorder.send_signal(signal.SIGCONT)
        return False

    with open(reading, "rb", buffering=0) as pipe:
        size = len(pipe.read(1))
        recorder = stackwell.start("record", "--sampler", "ptrace", "-F", 999, "-p", target.pid)
        recorder.wait_for_output("recording")
        while not is_in_vdso():
            size += len(block := pipe.read(1 << 16))
            assert block
        wait_until(is_between_stops, "the write to block")
        recorder.close()
        assert "python  give" in stackwell("dump", "-p", target.pid).stdout
        size += sum(map(len, iter(lambda: pipe.read(1 << 16), b"")))
    assert int(target.wait().stdout) == size == 1 << 30


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTSTP], ids=lambda item: item.name)
def test_the_target_runs_on_when_stackwell_does_not(run, stackwell_path, native, number):
    target = run.start(native, "plain", 60)
    # In a group that is not orphaned, or Ctrl-Z would be ignored.
    script = 'set -m; "$@" & echo $!; sleep 60'
    for _ in range(3):
        command = (stackwell_path, "record", "--sampler", "ptrace", "-F", 999, "-p", target.pid)
        shell = run.start("bash", "-c", script, "bash", *command)
        shell.wait_for_output("recording")
        recorder = int(shell.stdout)
        try:
            time.sleep(0.05)
            os.kill(recorder, number)
            if number == signal.SIGTSTP:
                wait_until(lambda pid=recorder: set(thread_states(pid)) == {"T"}, "it to stop")
            wait_until(lambda: thread_states(target.pid) == "R", "the target to run", timeout=5)
        finally:
            if number != signal.SIGKILL:
                os.kill(recorder, signal.SIGKILL)
            for child in children_of(shell.pid):
                os.kill(child, signal.SIGKILL)


def children_of(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as file:
        return list(map(int, file.read().split()))


@pytest.mark.root
def test_refusals_say_why(stackwell, unprivileged_stackwell, run, native):
    target = run.start(native, "plain", 60)
    attach = ("record", "--sampler", "ptrace", "-p", target.pid)
    assert "another user's" in unprivileged_stackwell(*attach, status=1).stderr
    assert "only cpu-clock" in stackwell(*attach, "-e", "page-faults", status=1).stderr
