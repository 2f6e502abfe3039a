"""The total is what the kernel charged, and each part of it is in its place or says why not."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support import privileges
from support.privileges import need_sampler
from support.processes import Runner
from support.recorded import Recorded, is_kernel, is_unsampled
from support.sampling import TICK_RATE, sampled_seconds

RATE = 999
# How to record: as which user, with which sampler, and which one that must be.
WAYS = {
    "bpf": ("root", "bpf", "bpf"),
    "perf": ("root", "perf", "perf"),
    "user": ("user", "auto", "signal"),
    "container": ("container", "auto", "signal"),
    "user-perf": ("user", "perf", "perf"),
    "ptrace": ("container", "ptrace", "ptrace"),
}
EXACT_WAYS = ["bpf", "perf", "user"]


def ways(*names):
    return pytest.mark.parametrize("way", names, indirect=True)


class Way:
    def __init__(self, name, runner, outer):
        self.name = name
        self.runner = runner
        self.outer = outer

    def arguments(self, *words):
        return (*self.outer.prefix, "record", "--sampler", WAYS[self.name][1], *words)

    def record(self, *command, flags=(), **options):
        result = self.runner(*self.arguments(*flags, "--", *command), **options)
        return Timed(self.outer, "stackwell.data", result, result.stdout)


class Timed(Recorded):
    """A recording of parts.c, with the figures that it has printed."""

    def __init__(self, stackwell, path, result, printed):
        super().__init__(stackwell, path, result)
        self.printed = printed

    @property
    def truth(self):
        return json.loads(self.printed.splitlines()[-1])

    def seconds(self, *frames):
        return self.stacks.through(*frames).total() / 1e9

    def check_total(self):
        assert self.seconds() == pytest.approx(self.truth["total"], rel=0.02), str(self.stacks)

    def check_part(self, function, **sampling):
        expected = sampled_seconds(self.truth[function], rate=RATE, **sampling)
        assert self.seconds(function) == expected, str(self.stacks)[:6000]


@pytest.fixture(params=WAYS)
def way(request, stackwell, unprivileged_stackwell, build):
    who, sampler, _ = WAYS[request.param]
    if who == "root":
        need_sampler("bpf")  # perf too needs it, to keep the timers of the CPUs to its target
    elif who == "user" and privileges.perf_paranoia() != 2:
        pytest.skip("needs kernel.perf_event_paranoid at its usual 2")
    elif sampler == "ptrace" and privileges.ptrace_scope() > 1:
        pytest.skip("needs kernel.yama.ptrace_scope at 0 or 1")
    outer = stackwell if who == "root" else unprivileged_stackwell
    prefix = [build.program("record/sandbox.c")] if who == "container" else []
    with Runner(outer.folder, prefix, **outer.defaults) as runner:
        yield Way(request.param, runner, outer)


@pytest.fixture(scope="module")
def parts(build):
    return build.program("record/parts.c")


def test_the_total_is_the_kernels_and_the_rest_is_stated(way, parts):
    recorded = way.record(parts, "threads=700", "children=200", "calls=200", "steady=300")
    recorded.check_total()
    report = recorded.report
    assert report["sampler"] == WAYS[way.name][2]
    unsampled = recorded.stacks.where(is_unsampled).total()
    assert report["unsampled"] == unsampled
    assert report["complete_stacks"] <= 1 - unsampled / recorded.stacks.total() + 1e-5
    stated = re.search(r"^Trust:.* ([\d.]+)% \(.*\) unsampled", recorded.result.stderr, re.M)
    share = 100 * unsampled / recorded.stacks.total()
    assert (float(stated[1]) if stated else 0) == pytest.approx(share, abs=0.011)


@pytest.mark.slow
def test_the_total_of_a_shell_loop_is_the_kernels(way):
    script = "i=0; while [ $i -lt 1000 ]; do env true; i=$((i + 1)); done; times"
    recorded = way.record("bash", "-c", script, env={"LC_ALL": "C"})
    times = re.findall(r"(\d+)m([\d.]+)s", recorded.printed)
    truth = sum(60 * int(minutes) + float(seconds) for minutes, seconds in times)
    assert recorded.seconds() == pytest.approx(truth, rel=0.02)
    if WAYS[way.name][0] == "root":
        assert recorded.report["unsampled"] < 0.15 * recorded.stacks.total()
    elif WAYS[way.name][2] == "signal":
        assert recorded.seconds("true", "[unsampled: program start]") > 0.05 * truth


@ways(*EXACT_WAYS)
@pytest.mark.parametrize(
    ("part", "count", "functions"),
    [
        ("threads", 3000, ["in_thread"]),
        ("children", 700, ["in_child"]),
        ("timer", 250, ["first", "second"]),
    ],
)
def test_short_and_timer_driven_work_gets_its_time(way, parts, part, count, functions):
    recorded = way.record(parts, f"{part}={count}")
    recorded.check_total()
    for function in functions:
        recorded.check_part(function, stretches=count)


@ways("bpf")
def test_a_round_rate_does_not_keep_step_with_a_timer(way, parts):
    """The children move the timers to the CPUs, where they go by the real time."""
    recorded = way.record(parts, *["children=1", "half_timer=50"] * 5, flags=("-F", 1000))
    recorded.check_part("first", stretches=250)


@ways("bpf", "perf")
def test_the_timers_of_the_cpus_sample_no_other_program(way, parts, run):
    run.start(shutil.copy(parts, run.folder / "stranger"), "steady=60000")
    recorded = way.record(parts, "children=300")
    assert {row["name"] for row in recorded.report["processes"]} == {"parts"}


@pytest.mark.slow
@ways(*EXACT_WAYS)
def test_children_that_nobody_waits_for_keep_their_samples(way, parts):
    way.record(parts, "unwaited=700").check_part("in_child", stretches=700)


@ways("container")
def test_work_in_step_with_the_tick_goes_to_no_wrong_function(way, parts):
    recorded = way.record(parts, "timer=250")
    recorded.check_total()
    for function in ("first", "second"):
        excess = recorded.seconds(function) - recorded.truth[function]
        assert excess < 0.04 * recorded.seconds(), str(recorded.stacks)
    assert recorded.report["unsampled"] > 0.4 * recorded.stacks.total()


@ways("container")
def test_a_rate_beyond_the_tick_is_noted(way, parts):
    recorded = way.record(parts, "steady=10", flags=("-F", 2 * TICK_RATE))
    assert f"at most at this kernel's tick, {TICK_RATE} Hz" in recorded.result.stderr


@ways("user")
@pytest.mark.parametrize("frequency", [99, 999, 2000])
def test_a_user_gets_the_rate_that_was_asked_for(way, parts, frequency):
    recorded = way.record(parts, "steady=1000", flags=("-F", frequency))
    in_user_mode = recorded.sampled.where(lambda stack: not is_kernel(stack[-1]))
    samples = recorded.report["events"][0]["samples"]
    assert in_user_mode.total() / 1e9 * frequency <= samples + 1
    assert samples == pytest.approx(frequency, rel=0.15)


@ways("user")
def test_a_users_round_rate_does_not_keep_step_with_the_tick(way, parts):
    """In step, a thread's every sample could be due while the tick's signal is delivered."""
    recorded = way.record(parts, f"steady={50_000 // TICK_RATE}", flags=("-F", TICK_RATE))
    in_user_mode = recorded.sampled.where(lambda stack: not is_kernel(stack[-1]))
    assert in_user_mode.total() % (10**9 // TICK_RATE), str(recorded.stacks)


@ways("user")
def test_a_thread_does_without_its_perf_event_while_it_switches_fast(way, parts):
    recorded = way.record(parts, "chatter=1000", "steady=1000")
    recorded.check_total()
    # Ticks meet one of the two threads by chance, and fewer of them where others share the CPU.
    assert 0.4 < recorded.seconds("chatter") / recorded.truth["chatter"] < 1.4
    assert recorded.json("--focus", "^steady$")["events"][0]["samples"] > 0.5 * RATE


@ways("bpf", "perf")
def test_what_too_high_a_rate_loses_stands_under_that_reason(way, parts):
    limit = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
    recorded = way.record(parts, "steady=400", flags=("-F", limit))
    recorded.check_total()
    assert "The kernel held back samples" in recorded.result.stderr
    unsampled = recorded.stacks.where(is_unsampled)
    assert unsampled == unsampled.through("[unsampled: rate too high]")


def test_system_time_is_the_kernels(way, parts):
    recorded = way.record(parts, "calls=1000")
    kernel = recorded.stacks.where(lambda stack: is_kernel(stack[-1]))
    assert kernel.total() > 0.9 * recorded.stacks.total(), str(recorded.stacks)
    assert (
        recorded.report["processes"][0]["kernel"] > 0.9 * recorded.report["processes"][0]["total"]
    )
    if WAYS[way.name][0] != "root":
        assert {stack[-1] for stack in kernel} == {"[kernel]_[k]"}
    if way.name == "user-perf":
        assert kernel.share("[unsampled: system time]") == 1
    else:
        placed = kernel.where(lambda stack: not is_unsampled(stack))
        assert placed.share("in_calls") > 0.95, str(placed)


@pytest.mark.slow
@ways("bpf", "perf", "user-perf", "ptrace")
def test_attaching_counts_from_then_on(way, parts):
    if WAYS[way.name][2] == "ptrace" and privileges.ptrace_scope():
        pytest.skip("needs kernel.yama.ptrace_scope at 0")
    reader, writer = os.pipe()
    scenes = [
        "children=100",
        "steady=200",
        "await=0",
        "threads=1500",
        "children=500",
        "steady=1200",
    ]
    target = way.runner.start(parts, *scenes, stdin=reader)
    os.close(reader)
    target.wait_for_output("ready")
    recorder = way.runner.start(*way.arguments("-p", target.pid))
    recorder.wait_for_output("Ctrl-C")
    os.write(writer, b"\n")
    target.wait_for_output("total")
    recorder.interrupt()
    Timed(way.outer, "stackwell.data", recorder.wait(), target.stdout).check_total()
    os.close(writer)


@ways("bpf", "user")
def test_a_rate_that_cannot_be_kept_loses_no_time(way, parts):
    limit = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
    way.record(parts, "steady=500", flags=("-F", min(limit, 100_000))).check_total()


@ways("ptrace")
def test_waiting_for_a_cpu_is_not_running(way, build):
    """Two processes wake each other on one CPU, so each waits for it in a write."""
    recorded = way.record(build.program("record/ping_pong.c"), 2, flags=("-F", 499))
    placed = recorded.sampled
    in_writes = placed.through("pass_on").total() / 1e9
    assert in_writes < recorded.truth["pass_on"] + 0.1 * recorded.seconds(), str(placed)
    recorded.check_total()


@ways("ptrace")
def test_a_stop_from_another_cpu_gives_the_next_system_call_no_time_of_others(way, parts):
    own, other = sorted(os.sched_getaffinity(0))[:2]
    command = way.arguments("-F", 499, "--", "taskset", "-c", other, parts, "steady=1000")
    with Runner(way.outer.folder, ["taskset", "-c", own], **way.outer.defaults) as pinned:
        result = pinned(*way.runner.prefix, *command)
    recorded = Timed(way.outer, "stackwell.data", result, result.stdout)
    in_clock = recorded.sampled.through("steady", "clock_gettime").total() / 1e9
    assert in_clock < recorded.truth["system"] + 0.1 * recorded.seconds(), str(recorded.stacks)
    assert recorded.seconds("steady") > 0
    recorded.check_total()


SEALED = {
    "static": (["-static"], []),
    "thread sanitizer": (["-fsanitize=thread"], []),
    "takes the signal": ([], ["take_signal=0"]),
}


@pytest.mark.slow
@ways("user", "container")
@pytest.mark.parametrize("kind", SEALED)
def test_a_child_that_the_agent_cannot_sample_gets_another_sampler(way, build, kind):
    flags, scenes = SEALED[kind]
    if way.name == "container" and privileges.ptrace_scope() > 1:
        pytest.skip("needs kernel.yama.ptrace_scope at 0 or 1")
    program = build.program("record/parts.c", *flags, name="sealed")
    # A sanitizer's fixed addresses may lie where a new kernel puts the program.
    recorded = way.record(
        "sh", "-c", 'setarch -R "$@"; true', "sh", program, *scenes, "steady=2000"
    )
    recorded.check_total()
    assert recorded.seconds("sealed", "main", "steady") > 0.6 * recorded.truth["steady"]
    other = "perf" if way.name == "user" else "ptrace"
    assert f"The {other} sampler stands in for sealed" in recorded.result.stderr


@ways("user", "container")
def test_a_static_command_gets_another_sampler(way, build):
    recorded = way.record(build.program("record/parts.c", "-static"), "steady=1000")
    assert recorded.report["sampler"] == ("perf" if way.name == "user" else "ptrace")
    assert recorded.seconds("main", "steady") > 0.6 * recorded.truth["steady"]


@pytest.mark.slow
@ways("user", "container")
def test_a_thread_that_blocks_the_signal_gets_another_sampler(way, parts):
    recorded = way.record(parts, "blocked=2000", "steady=1000")
    recorded.check_total()
    assert recorded.seconds("while_blocked") > 0.6 * recorded.truth["while_blocked"]
    assert recorded.seconds("steady") < 1.2 * recorded.truth["steady"]
    assert "threads that block SIGURG" in recorded.result.stderr


@ways("user")
def test_an_undumpable_program_is_sampled(way, parts):
    way.record(parts, "undumpable=0", "steady=1000").whole("_start", "main", "steady")


def test_a_daemon_is_named_with_the_command_that_records_it(way, parts):
    script = f"{parts} steady=60000 & echo $!; sleep 0.3"
    recorded = way.record("sh", "-c", script)
    daemon = int(recorded.printed)
    os.kill(daemon, signal.SIGKILL)
    assert "run on unrecorded: parts" in recorded.result.stderr
    assert f"stackwell record -p {daemon}" in recorded.result.stderr
    assert recorded.seconds("parts") > 0


@ways("user")
def test_unsampled_time_survives_every_format_that_has_names(way, parts):
    recorded = way.record(parts, "children=100")
    unsampled = recorded.report["unsampled"]
    assert unsampled > 0
    for name in ("a.folded", "a.pb.gz", "a.data"):
        way.outer("convert", "stackwell.data", "-o", name)
        assert Recorded(way.outer, name).report["unsampled"] == unsampled, name
