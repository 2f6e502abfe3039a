"""stackwell dump."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from support.privileges import samplers
from support.processes import wait_until
from support.recorded import is_gap, workload_environment
from support.waiting import WAITER, runs_by_thread, start_stuck, thread_states

pytestmark = [
    samplers("ptrace"),
    pytest.mark.usefixtures("sampler"),
]


def threads_of(stackwell, pid):
    """The state of each thread, and the names of its frames from the root."""
    dump = json.loads(stackwell("dump", "--json", "-p", pid).stdout)
    return [
        (
            thread["state"],
            [row["name"] for row in thread["frames"][::-1] if row["kind"] != "kernel"],
        )
        for thread in dump["threads"]
    ]


def state_of(threads, *callers):
    """Of the threads in which each of these frames calls the next."""
    return [state for state, names in threads if f";{';'.join(callers)};" in f";{';'.join(names)};"]


@pytest.mark.parametrize("flags", [(), ("-fno-omit-frame-pointer",), ("-O0",)], ids=str)
def test_blocked_threads_have_whole_stacks_and_sleep_on(
    unprivileged_stackwell, unprivileged_run, build, flags
):
    target = start_stuck(unprivileged_run, build.program("wall/waiter.c", *flags))
    runs = runs_by_thread(target.pid)
    threads = threads_of(unprivileged_stackwell, target.pid)
    assert runs_by_thread(target.pid) == runs
    assert not any(is_gap(name) or name == "leave_frames" for _, names in threads for name in names)
    assert state_of(threads, "main", "stuck") == ["lock"]
    assert state_of(threads, "deadlock") == ["lock", "lock"]
    assert state_of(threads, "reader", "read_into_buffer") == ["io"]
    assert state_of(threads, "reader", "read_into_alloca") == ["io"]
    assert state_of(threads, "sleep_in_handler", "nap") == ["sleep"]
    assert state_of(threads, "take_signal") == ["sleep"]


def test_the_text_names_a_deadlock_and_a_stopped_process_stays_so(stackwell, run, build):
    target = start_stuck(run, build.program("wall/waiter.c"))
    text = stackwell("dump", "-p", target.pid).stdout
    holders = dict(re.findall(r"Thread (\d+) .*: waiting: lock 0x\w+, held by thread (\d+)", text))
    first, second = sorted(holders, key=int)
    assert holders == {first: second, second: first}
    assert f"Deadlock: thread {first} waits for {second}, which waits for {first}." in text
    assert re.search(r"native +deadlock \(waiter.c:\d+\)", text)
    assert bool(re.search(r"kernel +\w*futex", text)) == (os.geteuid() == 0)

    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: set(thread_states(target.pid)) == {"T"}, "it to stop")
    assert state_of(threads_of(stackwell, target.pid), "deadlock") == ["stopped", "stopped"]
    wait_until(lambda: set(thread_states(target.pid)) == {"T"}, "it to stay stopped", timeout=5)


def test_python_threads_on_every_version(stackwell, run, build, python):
    target = run.start(python, WAITER, 60, env=workload_environment(build, python))
    target.wait_for_output("ready")
    expected = {
        ("in_callback", "call", "napping"): ["sleep"],
        ("locking",): ["lock"],
        ("reading",): ["io"],
        ("parenting",): ["child"],
        ("<module>",): ["sleep"],
    }
    spinning = {"running"} if python.name.endswith("t") else {"running", "gil"}

    def has_settled():
        threads = threads_of(stackwell, target.pid)
        states = {callers: state_of(threads, *callers) for callers in expected}
        return states == expected and set(state_of(threads, "spinning")) == spinning

    wait_until(has_settled, f"the threads to be as in {expected}", timeout=30)


@pytest.mark.root
def test_errors(stackwell, unprivileged_stackwell, run):
    assert "needs -p PID" in stackwell("dump", status=2).stderr
    assert "there is no process" in stackwell("dump", "-p", 2**31 - 1, status=1).stderr
    stderr = unprivileged_stackwell("dump", "-p", run.start("sleep", 60).pid, status=1).stderr
    assert "another user's" in stderr
    assert "sudo" in stderr


def test_many_mappings_and_an_unload_leave_libraries_their_names(stackwell, run, system_python):
    program = """if True:
        import _ctypes, ctypes, mmap
        _ctypes.dlclose(_ctypes.dlopen("libresolv.so.2"))
        kept = [mmap.mmap(-1, 4096) for _ in range(10000)]
        print("ready", flush=True)
        ctypes.CDLL(None).pause()
    """
    target = run.start(system_python, "-c", program)
    target.wait_for_output("ready")
    call = Path(f"/proc/{target.pid}/stat")
    wait_until(lambda: call.read_text().rpartition(") ")[2].startswith("S"), "its pause")
    output = stackwell("dump", "-p", target.pid).stdout
    assert "libffi" in output
    assert "[unknown]" not in output
