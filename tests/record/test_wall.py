"""record --wall: running and waiting time, with every sampler."""

import json
import shutil
import signal

import pytest

from support import privileges
from support.privileges import samplers
from support.recorded import Recorded, gaps_in, is_kernel, workload_environment
from support.sampling import sampled_seconds
from support.waiting import WAITER, runs_by_thread, start_stuck

PHASES = {
    "sleeping": "[waiting: sleep]",
    "computing": None,
    "locking": "[waiting: lock]",
    "polling": "[waiting: I/O]",
}
RUN_QUEUE = "[waiting: run queue]"
UNIT = 0.03
# How often a thread is looked at in a second, without BPF.
LOOK_RATE = 99


def check_phases(recorded, printed):
    spent = json.loads(printed.splitlines()[-1])
    stacks = recorded.stacks.through("main", "phases")
    assert recorded.report["event"] == "wall"
    total = sum(spent.values())
    assert stacks.total() / 1e9 == sampled_seconds(total, rate=LOOK_RATE)
    for phase, leaf in PHASES.items():
        assert stacks.share(phase) == pytest.approx(spent[phase] / total, abs=0.05)
        on_its_own = stacks.through(phase).where(lambda stack: stack[-1] != RUN_QUEUE)
        waiting = on_its_own.where(lambda stack: stack[-1].startswith("[waiting"))
        assert on_its_own.share(leaf) > 0.9 if leaf else not waiting, str(on_its_own)
    assert recorded.complete_samples > 0.98


def test_known_times_of_a_command(record, waiter, sampler):
    recorded = record(waiter, "phases", UNIT, flags=["--wall"])
    check_phases(recorded, recorded.result.stdout)
    kernel = set(filter(is_kernel, recorded.stacks.through("[waiting: lock]").frames()))
    assert any("futex" in frame for frame in kernel) == (sampler == "bpf")
    assert "States:" in recorded.result.stderr


def test_known_times_for_a_user_who_launches(unprivileged_stackwell, waiter):
    result = unprivileged_stackwell("record", "--wall", waiter, "phases", UNIT)
    check_phases(Recorded(unprivileged_stackwell, "stackwell.data"), result.stdout)


def attach_to_phases(stackwell, run, waiter):
    target = run.start(waiter, "phases-on-signal", UNIT)
    target.wait_for_output("ready")
    recorder = stackwell.start("record", "--wall", "-p", target.pid)
    recorder.wait_for_output("recording")
    target.send_signal(signal.SIGUSR1)
    printed = target.wait().stdout
    recorded = Recorded(stackwell, "stackwell.data", recorder.wait())
    check_phases(recorded, printed)
    return recorded


@pytest.mark.bpf
def test_known_times_for_root_who_attaches(stackwell, run, waiter):
    assert attach_to_phases(stackwell, run, waiter).report["sampler"] == "bpf"


def test_known_times_for_a_user_who_attaches(unprivileged_stackwell, unprivileged_run, waiter):
    recorded = attach_to_phases(unprivileged_stackwell, unprivileged_run, waiter)
    if privileges.perf_paranoia() >= 2:
        assert recorded.report["sampler"] == "ptrace"


@samplers("bpf", "ptrace", "perf")
def test_threads_asleep_at_attach_count_and_are_not_woken(stackwell, run, waiter, sampler):
    target = start_stuck(run, waiter)
    runs = runs_by_thread(target.pid)
    stackwell("record", "--wall", "--sampler", sampler, "-p", target.pid, "-d", 0.5)
    assert runs_by_thread(target.pid) == runs
    recorded = Recorded(stackwell, "stackwell.data")
    assert recorded.complete_samples == pytest.approx(1)
    assert len(recorded.report["threads"]) == len(runs)
    for thread in recorded.report["threads"]:
        assert thread["waiting"] == thread["total"]
        assert thread["total"] == pytest.approx(recorded.report["duration"], rel=0.25)
    for path, threads in {
        ("main", "stuck", "[waiting: lock]"): 1,
        ("deadlock", "[waiting: lock]"): 2,
        ("reader", "read_into_alloca", "[waiting: I/O]"): 1,
        ("wait_for_events", "[waiting: I/O]"): 1,
        ("take_signal", "sleep_in_handler", "[waiting: sleep]"): 1,
    }.items():
        assert recorded.stacks.share(*path) == pytest.approx(threads / 7, abs=0.02), path


@samplers("bpf", "signal", "ptrace")
def test_python_waits_have_mixed_stacks(record, build, system_python):
    environment = workload_environment(build, system_python)
    recorded = record(system_python, WAITER, 0.7, flags=["--wall"], env=environment)
    for path in (
        ("in_callback (waiter.py)", "call", "napping (waiter.py)", "[waiting: sleep]"),
        ("locking (waiter.py)", "[waiting: lock]"),
        ("reading (waiter.py)", "read", "[waiting: I/O]"),
        ("parenting (waiter.py)", "[waiting: child]"),
        ("sleep", "[waiting: sleep]"),
    ):
        stacks = recorded.stacks.through(*path)
        assert stacks.total() > 0.5e9, path
        assert not gaps_in(stacks)
    assert recorded.stacks.through("spinning (waiter.py)", "[waiting: GIL]")
    sites = {(row["state"], row["name"]) for row in recorded.report["waits"]}
    assert sites >= {("lock", "locking"), ("io", "reading"), ("gil", "spinning")}


@samplers("bpf", "signal", "ptrace")
def test_threads_that_share_a_cpu_wait_in_the_run_queue(record, waiter):
    recorded = record(waiter, "crowd", 0.6, flags=["--wall"])
    stacks = recorded.stacks.through("crowding", "compute")
    # Of three threads that take turns, ptrace can meet one too seldom, and then says so.
    missed = recorded.report["unsampled"]
    spent = float(recorded.result.stdout)
    assert (stacks.total() + missed) / 1e9 == sampled_seconds(spent, rate=LOOK_RATE, stretches=3)
    assert stacks.share(RUN_QUEUE) > 0.6


@pytest.mark.bpf
@pytest.mark.root
def test_a_short_wait_among_very_many_shorter_ones_has_its_own_stack(run, stackwell_path, waiter):
    # At this rate the events move to the CPUs. In here they see nothing but the target.
    apart = ("unshare", "--pid", "--fork", "--mount-proc", stackwell_path)
    result = run(*apart, "record", "--wall", "--sampler", "bpf", waiter, "chatter", 1)
    spent = json.loads(result.stdout)
    recorded = Recorded(lambda *words: run(stackwell_path, *words), "stackwell.data")
    stacks = recorded.stacks.through("main", "chatter")
    assert stacks.total() == pytest.approx(spent["all"] * 1e9, rel=0.1)
    assert stacks.share("nap") == pytest.approx(spent["nap"] / spent["all"], abs=0.05)
    assert recorded.report["lost"] == 0


@pytest.mark.bpf
@pytest.mark.root
def test_a_target_that_already_switches_fast_has_all_its_time(run, stackwell_path, waiter):
    script = '"$1" chatter 60 & "$2" record --wall --sampler bpf -p $! -d 1'
    run(
        "unshare",
        "--pid",
        "--fork",
        "--mount-proc",
        "sh",
        "-c",
        script,
        "sh",
        waiter,
        stackwell_path,
    )
    recorded = Recorded(lambda *words: run(stackwell_path, *words), "stackwell.data")
    for path in (("main", "chatter"), ("echo",)):
        stacks = recorded.stacks.through(*path)
        assert stacks.total() == pytest.approx(recorded.report["duration"], rel=0.2)
    assert recorded.stacks.through("chatter", "nap", "[waiting: sleep]")
    assert recorded.report["lost"] == 0


def test_states_are_filtered_and_survive_other_formats(stackwell, waiter, tmp_path):
    outputs = ("out.data", "out.folded", "out.pb.gz", "out.svg")
    stackwell("record", "--wall", *(f"-o{name}" for name in outputs), waiter, "phases", 0.01)
    assert "[waiting: lock]" in (tmp_path / "out.svg").read_text()
    recorded = Recorded(stackwell, "out.data")
    states = {row["state"]: row["total"] for row in recorded.report["states"]}
    assert sum(states.values()) == recorded.stacks.total()
    for name in outputs[:3]:
        folded = Recorded(stackwell, name).folded
        assert folded("--state", "running").total() == states["running"]
        assert folded("--state", "waiting").total() == sum(states.values()) - states["running"]
        assert folded("--state", "lock,io").total() == states["lock"] + states["io"]
    text = stackwell("report", "out.data").stdout
    assert any("lock" in line and "locking (" in line for line in text.splitlines())
    assert "The states are:" in stackwell("report", "out.data", "--state", "gil", status=1).stderr
    assert "run-queue" in stackwell("report", "out.data", "--state", "idle", status=2).stderr


def test_it_is_refused_where_memory_cannot_be_read(run, build, stackwell_path, tmp_path):
    sandbox = build.program("record/sandbox.c")
    touch = shutil.which("touch")
    result = run(sandbox, "--strict", stackwell_path, "record", "--wall", touch, "ran", status=1)
    assert "--wall: cannot read the memory" in result.stderr
    assert not (tmp_path / "ran").exists()
