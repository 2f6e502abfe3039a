"""`top`, on a terminal and without one."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support.privileges import need_sampler
from support.processes import wait_until

# Runs first() until the file "switch" exists, and then second().
PHASES = """
import os, sys
def first():
    for i in range(100000): pass
def second():
    for i in range(100000): pass
open("pid", "w").write(str(os.getpid()))
print("\\x1b[2J\\x1b[31mwrecking\\x1b[0m")
print("input:", repr(sys.stdin.read()), file=sys.stderr, flush=True)
while not os.path.exists("end"):
    second() if os.path.exists("switch") else first()
sys.exit(7)
"""


@pytest.fixture
def phases(system_python, tmp_path):
    (tmp_path / "phases.py").write_text(PHASES)
    return [system_python.path, "phases.py"]


def self_share(screen, name):
    found = re.search(rf"([\d.]+)% +[\d.]+% +phases.py +(?:\+ )?{name}$", screen, re.MULTILINE)
    return float(found[1]) if found else 0


def has_ended(tmp_path):
    """A zombie has no program."""
    return not Path(f"/proc/{(tmp_path / 'pid').read_text()}/exe").exists()


def test_a_launched_command_live(terminal, stackwell_path, phases, tmp_path):
    terminal.run(stackwell_path, "top", "--interval", "0.1", "--half-life", "0.2", "--", *phases)
    assert "wrecking" not in terminal.wait_for("stackwell top", "phases.py + first")
    terminal.type("/first\n")
    terminal.press("Enter")
    terminal.wait_for("called by <module>")
    terminal.press("a")
    terminal.wait_for("Source of first", "% 4 for i in range(100000): pass")
    terminal.press("q", "C", "Escape", "Home", "O")
    terminal.wait_for("\nwrecking\ninput: ''")

    terminal.press("q", "f")
    paused = terminal.wait_for("PAUSED", "+ first")
    (tmp_path / "switch").touch()
    count = re.search(r"([\d,]+) samples,", paused)[0]
    assert "second" not in terminal.wait_for("PAUSED", without=count)
    terminal.press("f")
    wait_until(lambda: self_share(terminal.wait_for("live"), "second") > 80, "first() to fade")

    terminal.press("q")
    assert "wrecking" in terminal.wait_until_restored()
    assert has_ended(tmp_path)


def test_reset_and_the_end_of_the_command(terminal, stackwell_path, phases, tmp_path):
    terminal.run(stackwell_path, "top", "--interval", "0.1", "--half-life", "1h", "--", *phases)
    terminal.wait_for("+ first")
    (tmp_path / "switch").touch()
    terminal.wait_for("+ first", "+ second")
    terminal.press("z")
    terminal.wait_for("+ second", without="+ first")
    wait_until(lambda: "live, 0 s" not in terminal.wait_for("live"), "more than a brief run")
    (tmp_path / "end").touch()
    terminal.wait_for("ENDED with status 7", "+ second")
    terminal.press("C-c")
    terminal.wait_until_restored(7)


def test_reset_forgets_the_samples_that_await_names(terminal, stackwell_path, phases, tmp_path):
    def held_back():
        screen = terminal.wait_for("more await names")
        return int(re.search(r"([\d,]+) more await", screen)[1].replace(",", ""))

    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = f"DEBUGINFOD_URLS=http://127.0.0.1:{silent.getsockname()[1]}"
        settings = [server, f"DEBUGINFOD_CACHE_PATH={tmp_path}/cache", "no_proxy=127.0.0.1"]
        top = [stackwell_path, "top", "--interval", "0.1", "--half-life", "1h"]
        terminal.run("env", *settings, *top, "--", *phases)
        wait_until(lambda: held_back() > 150, "samples of first()")
        (tmp_path / "switch").touch()
        switched = held_back()
        wait_until(lambda: held_back() > switched + 400, "the last of those")
        terminal.press("z", "f")
        terminal.wait_for("PAUSED")
    terminal.press("f")
    assert "+ first" not in terminal.wait_for("+ second", without="await names")


@pytest.mark.bpf
def test_an_attached_process_outlives_it(terminal, stackwell_path, run, phases, tmp_path):
    target = run.start(*phases)
    target.wait_for_output("input:")
    terminal.run(stackwell_path, "top", "-p", target.pid)
    terminal.wait_for("+ first")
    terminal.press("C-z")
    terminal.wait_until_restored(128 + signal.SIGTSTP)
    terminal.run("fg")
    terminal.wait_for("+ first")
    os.kill(terminal.command_pid(), signal.SIGTERM)
    terminal.wait_until_restored()
    assert not has_ended(tmp_path)


@pytest.mark.parametrize("sampler", ["bpf", "signal", "ptrace"])
def test_plain_tables_without_a_terminal(stackwell, phases, tmp_path, sampler):
    top = stackwell.start("top", "--sampler", need_sampler(sampler), "--interval", "0.2", *phases)
    wait_until(lambda: top.stdout.count(" first\n") > 1, "two tables")
    (tmp_path / "end").touch()
    last = top.wait(7).stdout.split("After ")[-1]
    assert self_share(last, "first") > 30
    assert "\x1b" not in last


def test_where_knows_the_cpu_and_the_code_of_a_live_sample(stackwell, phases, tmp_path):
    need_sampler("bpf")
    cpu = max(os.sched_getaffinity(0))
    conditions = ("--where", f"cpu={cpu}", "--where", "function=first")
    top = stackwell.start("top", *conditions, "--interval=0.2", "taskset", "-c", cpu, *phases)
    wait_until(lambda: " first\n" in top.stdout, "a table")
    (tmp_path / "end").touch()
    assert self_share(top.wait(7).stdout.split("After ")[-1], "first") == 100
    (tmp_path / "end").unlink()
    assert "idle" in stackwell("top", "-d", "0.3", "--where", "cpu=none", *phases).stdout


def test_it_ends_with_its_reader_and_takes_the_commands_children(stackwell, phases, tmp_path):
    shell = ["sh", "-c", '"$@"; true', "sh", *phases]
    top = stackwell.start("top", "--interval", "0.1", "--", *shell, stdout=subprocess.PIPE)
    top.wait_for_output("input:")
    top.popen.stdout.close()
    top.wait(0)
    wait_until(lambda: has_ended(tmp_path), "the shell's child to end")


def test_it_ends_with_its_duration(stackwell):
    assert "idle" in stackwell("top", "-d", "0.2", "--focus", "none", "sleep", "100").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "top needs -p PID"),
        (["-o", "x.svg", "true"], "top has no option -o"),
        (["--interval", "soon", "true"], "--interval needs a positive number"),
        (["--half-life", "2h", "true"], "an hour at most"),
    ],
)
def test_wrong_usage(stackwell, arguments, message):
    assert message in stackwell("top", *arguments, status=2).stderr
