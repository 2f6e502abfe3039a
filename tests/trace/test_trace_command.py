"""The command line of `stackwell trace`, its messages, and what it does to the program."""

import json
import os
import re
import signal
import subprocess

import pytest

from support.paths import PROGRAMS
from support.processes import wait_until
from support.traced import INSTRUMENT, Traced, trace_with

LOG_LINE = re.compile(r"\[\d+\] ( *)(Enter|Leave) (\S+)")


def test_sums_keep_the_file_small_and_state_the_cost(stackwell, instrumented, tmp_path):
    result = stackwell("trace", "--", instrumented, "waiting")
    assert (tmp_path / "stackwell.data").stat().st_size < 4000
    assert Traced(stackwell, "stackwell.data").calls["fibonacci"] == 635621
    assert re.search(r"hooks cost \d+ ns per native call", result.stderr)


def test_a_timeline_is_whole_and_in_order(stackwell, instrumented):
    traced = trace_with(stackwell, instrumented, "waiting", "threads", flags=["--timeline"])
    assert traced.calls["fibonacci"] == 635621
    text = stackwell("convert", "out.data", "--thread", "worker", "--to", "chrome", "-o", "-")
    events = [event for event in json.loads(text.stdout)["traceEvents"] if event["ph"] in "BE"]
    times = [event["ts"] for event in events]
    assert times == sorted(times)
    assert len(times) > 8


def test_print_shows_calls_while_they_are_open(stackwell, instrumented):
    flags = ("--print", "--only", "main", "--only", "waiting", "--only", "l*")
    process = stackwell.start("trace", *flags, instrumented, "waiting", stdin=subprocess.PIPE)
    process.wait_for_output("Leave leaf")
    assert "Leave waiting" not in process.stderr
    process.popen.stdin.close()
    result = process.wait()
    assert [(len(a), b, c) for a, b, c in LOG_LINE.findall(result.stderr)] == [
        (0, "Enter", "main"),
        (2, "Enter", "waiting"),
        (4, "Enter", "leaf"),
        (4, "Leave", "leaf"),
        (2, "Leave", "waiting"),
        (0, "Leave", "main"),
    ]
    assert result.stdout == "waiting\nwent on to 196418\n"
    assert Traced(stackwell, "stackwell.data").calls == {"main": 1, "waiting": 1, "leaf": 1}


def test_only_skips_what_lies_between(trace, instrumented):
    traced = trace(instrumented, "recursion", "jumps", flags=["--only", "main", "--only", "fib*"])
    assert traced.calls == {"main": 1, "fibonacci": 1973}
    assert traced.callers("fibonacci") == {"main": 1, "fibonacci": 1972}


@pytest.mark.parametrize(("mode", "caller_line"), [((), 5), (("--timeline",), 4)], ids=str)
def test_lines_gives_where_each_function_starts(
    stackwell, build, system_python, tmp_path, mode, caller_line
):
    script = "def inner():\n    pass\n\ndef outer():\n    inner()\nouter()\n"
    (tmp_path / "app.py").write_text(script)
    result = stackwell("trace", "--lines", *mode, "-o", "-", "--", system_python, "app.py")
    assert f";outer (app.py:{caller_line});inner (app.py:1) " in result.stdout
    assert re.search(r" 1 .* inner \(app.py:1\)", result.stderr)

    program = build.program("trace/scenes.c", *INSTRUMENT)
    source = (PROGRAMS / "trace" / "scenes.c").read_text().splitlines()
    result = stackwell("trace", "--lines", *mode, "-o", "-", "--", program, "recursion")
    (line,) = set(re.findall(r"fibonacci \(scenes.c:(\d+)\) \d", result.stdout))
    assert " fibonacci(int" in source[int(line) - 1]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("hooks", ["-O2 -finstrument-functions", "-O0 -pg"])
def test_lines_gives_each_native_function_its_own_file(stackwell, tmp_path, compiler, hooks):
    (tmp_path / "twice.h").write_text("\nstatic inline int twice(int x)\n{\n    return 2 * x;\n}\n")
    (tmp_path / "app.c").write_text(
        '#include "twice.h"\n'
        "static int\nleaf(int x)\n{\n    return twice(x);\n}\n"
        "int main(int count, char **words)\n{\n    return leaf(count) - 2;\n}\n"
    )
    subprocess.run([compiler, "-g", *hooks.split(), "app.c", "-o", "app"], cwd=tmp_path, check=True)
    expected = ["main (app.c:7)", "leaf (app.c:3)", "twice (twice.h:2)"]

    summary = stackwell("trace", "--lines", "--", "./app").stderr
    assert sorted(re.findall(r" 1 .* (\w+ \(\S+:\d+\))$", summary, re.MULTILINE)) == sorted(
        expected
    )
    log = stackwell("trace", "--lines", "--print", "--", "./app").stderr
    assert re.findall(r"Enter (.*)", log) == expected


def test_lines_gives_each_python_function_its_own_file(stackwell, system_python, tmp_path):
    (tmp_path / "steps.py").write_text("\n\ndef count():\n    yield 1\n")
    (tmp_path / "app.py").write_text(
        "import steps\n"
        "class Walker:\n    def walk(self):\n        return (lambda: next(steps.count()))()\n"
        "Walker().walk()\n"
    )
    flags = ["--print", "--only", "*app.py", "--only", "count"]
    log = stackwell("trace", "--lines", *flags, "--", system_python, "app.py").stderr
    places = re.findall(r"Enter \S*?([\w<>]+) \((\S+)\)$", log, re.MULTILINE)
    assert places == [
        ("<module>", "app.py:1"),
        ("Walker", "app.py:2"),
        ("walk", "app.py:3"),
        ("<lambda>", "app.py:4"),
        ("count", "steps.py:3"),
    ]
    assert "app.py:" not in stackwell("trace", *flags, "--", system_python, "app.py").stderr


@pytest.mark.parametrize("mode", [(), ("--timeline",), ("--only", "*")], ids=str)
def test_after_its_duration_the_program_runs_on(stackwell, instrumented, mode):
    command = (instrumented, "waiting")
    process = stackwell.start("trace", "-d", "1", *mode, *command, stdin=subprocess.PIPE)
    process.wait_for_output("no longer recording")
    process.popen.stdin.close()
    assert process.wait().stdout == "waiting\nwent on to 196418\n"
    assert "fibonacci" not in Traced(stackwell, "stackwell.data").calls


@pytest.mark.parametrize("mode", [(), ("--timeline",), ("--only", "*")], ids=str)
def test_the_program_outlives_stackwell(stackwell, instrumented, mode):
    process = stackwell.start("trace", *mode, instrumented, "waiting", stdin=subprocess.PIPE)
    process.wait_for_output("waiting")
    process.send_signal(signal.SIGKILL)
    process.popen.wait()
    process.popen.stdin.close()
    wait_until(lambda: "went on to 196418" in process.stdout, "the program to finish")


def test_ctrl_c_keeps_the_calls_so_far(stackwell, instrumented):
    process = stackwell.start("trace", instrumented, "waiting", stdin=subprocess.PIPE)
    process.wait_for_output("waiting")
    process.interrupt()
    process.wait(status=128 + signal.SIGINT)
    process.popen.stdin.close()
    assert Traced(stackwell, "stackwell.data").calls == {"main": 1, "waiting": 1, "leaf": 1}


def test_children_of_a_shell_without_privileges(unprivileged_stackwell, instrumented):
    script = f"{instrumented} recursion & {instrumented} recursion; wait; exit 3"
    traced = trace_with(unprivileged_stackwell, "sh", "-c", script, status=3)
    assert traced.calls["fibonacci"] == 2 * 1973
    assert [process["name"] for process in traced.report["processes"]] == ["scenes"] * 2


def test_a_stripped_program_has_one_name_for_each_function(trace, run, profiled):
    run("strip", "-o", "stripped", profiled)
    symbols = {line.split()[-1]: line for line in run("nm", profiled).stdout.splitlines()}
    address = int(symbols["fibonacci"].split()[0], 16)
    assert trace("./stripped", "recursion").calls[f"stripped+{address:#x}"] == 1973


def test_code_without_hooks_gets_the_remedy(trace):
    message = trace("sh", "-c", "exit 5", status=5).result.stderr
    assert "Nothing to trace" in message
    assert "-finstrument-functions" in message
    assert "-F" not in message


def test_a_pattern_that_matches_nothing(trace, instrumented):
    message = trace(instrumented, "recursion", flags=["--only", "fib"]).result.stderr
    assert "No function that ran matches --only 'fib'" in message


def test_a_static_program_is_refused(stackwell, build):
    program = build.program("trace/plugin.c", *INSTRUMENT, "-static", "-Wl,--defsym=main=plugin")
    result = stackwell("trace", program, status=1)
    assert "statically linked" in result.stderr
    assert "without -static" in result.stderr


def test_a_cleared_environment_is_noticed(trace, instrumented):
    message = trace("env", "-i", instrumented, *["nap"] * 8).result.stderr
    assert "The hooks did not load in scenes" in message
    assert "LD_PRELOAD" in message


def test_a_program_that_is_slow_to_load_is_not_said_to_lack_the_hooks(trace, build, instrumented):
    slow = f"LD_AUDIT={build.library('record/slow_start.c')}"
    traced = trace("env", slow, instrumented, "recursion")
    assert traced.calls["fibonacci"] == 1973
    assert "did not load" not in traced.result.stderr


@pytest.mark.parametrize("pause", [0, 0.2])
def test_a_program_that_scribbles_on_the_memory(stackwell, system_python, pause):
    """Without a pause, Stackwell may not have seen its thread yet."""
    script = f"""if True:
        import ctypes, os, time
        time.sleep({pause})
        line = next(line for line in open("/proc/self/maps") if "stackwell-calls (" in line)
        ctypes.memmove(int(line.split("-")[0], 16), os.urandom(1 << 20), 1 << 20)
        time.sleep(0.1)
        os._exit(4)
    """
    result = stackwell("trace", "--timeline", system_python, "-c", script, status=4)
    assert "overwrote the memory of the hooks" in result.stderr


def test_the_hooks_need_only_libc_and_no_vector_register(run, stackwell_path):
    library = stackwell_path.with_name("libstackwell-calls.so")
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", library).stdout)
    assert needed == ["libc.so.6"]
    if os.uname().machine == "x86_64":
        assert not re.search(r"%[xyz]mm", run("objdump", "-d", library).stdout)


@pytest.mark.parametrize("arguments", [(), ("--only", "", "true"), ("-p", "1")])
def test_wrong_usage(stackwell, arguments):
    assert "stackwell" in stackwell("trace", *arguments, status=2).stderr
