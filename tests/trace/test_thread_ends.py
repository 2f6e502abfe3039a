"""Calls that are open when their thread ends, while the process goes on for another second."""

import pytest

from support.traced import GPROF, INSTRUMENT

NAP = 100e6
# An end that no hook sees is found by looking, and a look can be late on a busy machine.
LOOK = 300e6
TIMELINE = ("--timeline",)

modes = pytest.mark.parametrize("mode", [(), TIMELINE], ids=["summed", "timeline"])
threads = pytest.mark.parametrize("thread", ["main", "other"])


def check_found_by_looking(traced):
    assert traced.calls["doomed"] == 1
    assert traced.calls["step"] == 100
    assert 0 < traced.function("doomed")["total"] <= int(traced.result.stdout) + LOOK


@pytest.mark.slow
@modes
@threads
@pytest.mark.parametrize("way", ["exit", "cancel"])
def test_instrumented_calls_end_with_their_thread(trace, build, mode, thread, way):
    traced = trace(build.program("trace/thread_ends.c", *INSTRUMENT), thread, way, flags=mode)
    assert traced.callers("doomed") == {"run_doomed": 1}
    assert NAP <= traced.function("doomed")["total"] <= int(traced.result.stdout)


@modes
@threads
def test_a_raw_exit_is_noticed(trace, build, mode, thread):
    program = build.program("trace/thread_ends.c", *INSTRUMENT)
    check_found_by_looking(trace(program, thread, "raw", flags=mode))


@threads
def test_gprof_calls_in_a_timeline_end_with_their_thread(trace, build, thread):
    program = build.program("trace/thread_ends.c", *GPROF)
    check_found_by_looking(trace(program, thread, "exit", flags=TIMELINE))


@pytest.mark.root
@pytest.mark.parametrize(("thread", "way"), [("main", "raw"), ("other", "exit")])
def test_threads_end_in_another_pid_namespace(trace, run, build, thread, way):
    own_pids = ("unshare", "--pid", "--fork", "--kill-child")
    if run(*own_pids, "true", status=None).status:
        pytest.skip("cannot make namespaces")
    program = build.program("trace/thread_ends.c", *INSTRUMENT)
    traced = trace(*own_pids, program, thread, way)
    check_found_by_looking(traced)
    assert way == "raw" or traced.function("doomed")["total"] >= NAP


@modes
@threads
def test_python_calls_end_with_their_thread(trace, system_python, mode, thread):
    script = """if True:
        import ctypes, os, sys, threading, time
        libc, is_ending = ctypes.CDLL(None), threading.Event()
        def doomed():
            time.sleep(0.1)
            is_ending.set()
            libc.pthread_exit(None)
        def step():
            time.sleep(0.01)
        def survive():
            is_ending.wait()
            print(time.monotonic_ns() - start, flush=True)
            for _ in range(100):
                step()
            os._exit(0)
        here, there = (doomed, survive) if sys.argv[1] == "main" else (survive, doomed)
        start = time.monotonic_ns()
        threading.Thread(target=there).start()
        here()
    """
    check_found_by_looking(trace(system_python, "-c", script, thread, flags=mode))
