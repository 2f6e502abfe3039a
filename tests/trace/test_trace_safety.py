"""A traced program behaves as it does alone, and what that costs the trace is said."""

import re
import signal
import subprocess
import time

import pytest

from support.processes import wait_until
from support.traced import GPROF, INSTRUMENT, Traced, trace_with

BOUND_AT_ONCE = "-Wl,-z,now"  # the loader needs more stack than one scene has
ESSENTIAL = "rt_sigprocmask mmap munmap mremap getpid gettid futex"
WHOLE = {"descend": 1001, "in_thread": 1, "in_child": 1}


@pytest.fixture(scope="session", params=[INSTRUMENT, GPROF], ids=["instrumented", "pg"])
def delicate(build, request):
    return build.program("trace/delicate.c", *request.param, BOUND_AT_ONCE)


@pytest.fixture(scope="session")
def sampled(build):
    return build.program("trace/delicate.c", *GPROF, BOUND_AT_ONCE)


@pytest.fixture
def numbers(run):
    """`numbers("read write")` gives those of the system calls, as delicate.c takes them."""
    macros = run("cc", "-dM", "-E", "-include", "sys/syscall.h", "-xc", "/dev/null").stdout
    known = dict(re.findall(r"#define __NR_(\w+) (\d+)", macros))
    return lambda names: ",".join(known[name] for name in names.split() if name in known)


def work_of(traced):
    return {name: traced.calls[name] for name in WHOLE}


@pytest.mark.parametrize(
    ("scene", "forbidden", "has_child"),
    [
        ("forbidding", "process_vm_readv prctl tgkill sigaltstack timer_create getsockopt", True),
        ("forbidding", "socket", False),
        ("forbidding", "memfd_create", False),
        ("forbidding_unseen", "socket prctl process_vm_readv timer_create", False),
    ],
)
def test_calls_are_counted_in_a_sandbox(trace, delicate, numbers, scene, forbidden, has_child):
    traced = trace(delicate, scene, numbers(forbidden))
    assert work_of(traced) == WHOLE | {"in_child": has_child}
    assert ("forked processes are not counted" in traced.result.stderr) != has_child


def test_a_sandbox_with_little_in_it_is_traced(trace, delicate, numbers):
    allowed = numbers(f"{ESSENTIAL} exit_group")
    traced = trace(delicate, "allowing", allowed, flags=["--only", "descend", "--timeline"])
    assert traced.calls == {"descend": 1001}


@pytest.mark.parametrize("scene", ["allowing", "strict"])
def test_a_sandbox_with_nothing_in_it_ends_the_trace(trace, delicate, numbers, scene):
    traced = trace(delicate, scene, numbers("exit_group"))
    assert traced.calls == {"main": 1, scene: 1}
    assert "its later calls are not counted" in traced.result.stderr


@pytest.mark.parametrize(
    ("forbidden", "is_traced"), [("process_vm_readv", True), ("socket", False)]
)
def test_a_program_that_starts_in_a_sandbox(trace, delicate, numbers, forbidden, is_traced):
    traced = trace(delicate, "forbidding", numbers(forbidden), delicate, "plain")
    assert work_of(traced) == (WHOLE if is_traced else dict.fromkeys(WHOLE, 0))
    assert ("program that it started is not traced" in traced.result.stderr) != is_traced


@pytest.mark.parametrize("user", ["stackwell", "unprivileged_stackwell"])
def test_mlockall_locks_the_program_alone(request, user, delicate):
    traced = trace_with(request.getfixturevalue(user), delicate, "locking")
    assert (traced.calls["descend"], traced.calls["in_child"]) == (1001, 1)


def test_a_limit_on_address_space_is_the_programs_alone(unprivileged_stackwell, delicate):
    script = f"{delicate} limiting && ulimit -v 131072 && {delicate} limited"
    traced = trace_with(unprivileged_stackwell, "sh", "-c", script)
    assert (traced.calls["limited"], traced.calls["in_child"]) == (2, 2)


@pytest.mark.parametrize(
    "scene", ["handling", "blocking", "small_signal_stack", "small_stack", "cancelling"]
)
def test_the_samples_of_pg_code_go_unnoticed(trace, sampled, scene):
    assert trace(sampled, scene).function("burn")["self"] > 100e6


def test_the_hooks_fit_on_a_small_stack(trace, delicate):
    assert trace(delicate, "small_stack").callers("leaf") == {"in_child": 1}


def test_a_leak_checker_finds_nothing_of_ours(trace, build):
    program = build.program("trace/delicate.c", *INSTRUMENT, "-fsanitize=address")
    assert trace(program, "leaving_main").calls["in_thread"] == 1


def run_while_stopped(stackwell, program, *scenes, flags=(), status=0, pause=0, **options):
    """The program gets to its end before Stackwell goes on."""
    script = f"echo ready; read go; {program} {' '.join(scenes)} </dev/null; echo status $?"
    command = ("trace", "-o", "out.data", *flags, "sh", "-c", script)
    process = stackwell.start(*command, stdin=subprocess.PIPE, **options)
    process.wait_for_output("ready")
    process.send_signal(signal.SIGSTOP)
    process.popen.stdin.close()
    wait_until(lambda: f"status {status}" in process.stdout, "the program's end")
    time.sleep(pause)
    process.send_signal(signal.SIGCONT)
    return Traced(stackwell, "out.data", process.wait())


def test_a_stopped_recorder_holds_up_nothing_and_loses_nothing(stackwell, build, instrumented):
    first = build.library("trace/plugin.c", *INSTRUMENT, "-DNAME=in_first", name="first.so")
    second = build.library("trace/plugin.c", *INSTRUMENT, "-DNAME=in_other", name="second.so")
    options = {"env": {"FIRST": first, "SECOND": second}}
    scenes = ("recursion", "forks", "threads", "plugins")
    expected = trace_with(stackwell, instrumented, *scenes, **options).calls
    assert run_while_stopped(stackwell, instrumented, *scenes, **options).calls == expected


def test_calls_that_were_open_at_the_end_do_not_last_through_a_stop(stackwell, instrumented):
    traced = run_while_stopped(stackwell, instrumented, "ending", status=7, pause=0.5)
    assert 90e6 < traced.function("last_call")["self"] < traced.report["duration"] - 0.5e9


def test_a_stopped_recorder_ends_a_timeline_that_is_full(stackwell, instrumented):
    traced = run_while_stopped(stackwell, instrumented, "waiting", flags=["--timeline"])
    assert 1000 < traced.calls["fibonacci"] < 635621
    assert "ran on untraced" in traced.result.stderr
    assert "overwrote" not in traced.result.stderr


def test_a_stopped_recorder_cannot_choose_functions(stackwell, instrumented):
    traced = run_while_stopped(stackwell, instrumented, "recursion", flags=["--only", "fib*"])
    assert traced.calls["fibonacci"] == 1973
    assert "whatever --only says" in traced.result.stderr


def test_coroutines_are_noticed(trace, instrumented):
    assert "switched stacks" in trace(instrumented, "coroutines").result.stderr
    others = trace(instrumented, "jumps", "signals", "threads", "forks", "callback", "deep")
    assert "switched stacks" not in others.result.stderr
