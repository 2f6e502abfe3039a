"""Runs every shell block of docs/guides, in order, and checks the answers that the guides give."""

import json
import os
import re
import shutil

import pytest

from support.compiler import need_command
from support.dotnet import need_dotnet, wanted_dotnets
from support.guides import GUIDES, blocks
from support.paths import PROGRAMS, ROOT

OWN_NAMESPACES = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
# The guides wait while a machine is busy. Here the wait is the load, and ends sooner.
BUSY_SLEEP = "dd if=/dev/urandom of=/dev/null bs=1M count=200 status=none"
# `perf sched record` takes the whole machine, which only tests/vm may do.
PERF_OF_ONE_COMMAND = """
if [ "$1" = sched ]; then shift; options='-e sched:sched_switch -R'; fi
shift
export PERF_EXEC_PATH=$HOME/commands  # which perf puts first on PATH
exec {perf} record --no-bpf-event --no-buildid --buildid-mmap $options "$@"
"""
APP = """
#include "burn.h"
KEEP void spin(void) { burn(0.05); }
KEEP int main(void) { spin(); }
"""


def script(guide):
    return "set -euxo pipefail\n" + "".join(blocks(guide, "sh"))


def environment(folder, stackwell, **stand_ins):
    """Puts `stackwell` on PATH, and shell scripts in place of other commands."""
    commands = folder / "commands"
    commands.mkdir()
    for name, text in {"stackwell": f'exec {stackwell} "$@"', **stand_ins}.items():
        (commands / name).write_text(f"#!/bin/sh\n{text}\n")
        (commands / name).chmod(0o755)
    return {"PATH": f"{commands}:/usr/bin:{os.environ['PATH']}", "HOME": folder}


def functions(stackwell, *arguments):
    report = json.loads(stackwell("report", "--json", *arguments).stdout)
    return {row["name"]: row for row in report["functions"]}


def test_each_guide_has_a_test():
    guides = {path.stem.replace("-", "_") for path in GUIDES.glob("*.md")}
    assert guides
    assert {f"test_{guide}" for guide in guides} <= globals().keys()


def test_python_extension(unprivileged_run, unprivileged_stackwell):
    guide, folder = "python-extension.md", unprivileged_run.folder
    for source in (ROOT / "examples/mandelbrot").glob("*.*"):
        shutil.copy(source, folder)
    (folder / "region.py").write_text(*blocks(guide, "python"))
    # The package looks for the program and its libraries as in a checkout.
    shutil.copytree(ROOT / "python", folder / "python")
    (folder / "build").symlink_to(folder)
    viewer = f'exec {need_command("callgrind_annotate")} "$1" > viewed.txt'
    env = environment(folder, folder / "stackwell", kcachegrind=viewer)
    result = unprivileged_run("bash", "-c", script(guide), env=env | {"PYTHONPATH": "python"})

    sampled = functions(unprivileged_stackwell, "before.data")
    assert {"shade", "escape_time", "write_pixel"} <= sampled.keys()
    assert re.search(r"% +\d+ +written = write\(", result.stdout)
    viewed = (folder / "viewed.txt").read_text()
    assert "mandelbrot.c:write_pixel" in viewed
    assert "app.py" not in viewed
    counted = functions(unprivileged_stackwell, "calls.data", "--only-module", "mandelbrot*")
    shown = re.findall(r" ([\d,]+) +\S+ \w+ +\S+ \w+  mandelbrot.so  (\w+)", blocks(guide, "")[1])
    # How many pixels lie outside the set depends on rounding.
    exact = {name: int(calls.replace(",", "")) for calls, name in shown if name != "shade_pixel"}
    assert exact["write_pixel"] == 800 * 600
    assert {name: counted[name]["calls"] for name in exact} == exact
    assert "calls=480000 " in (folder / "calls.callgrind").read_text()
    assert "write_pixel" in (folder / "diff.html").read_text()


@pytest.mark.bpf
@pytest.mark.root
def test_busy_machine(run, stackwell_path, tmp_path):
    env = environment(tmp_path, stackwell_path, sudo='exec "$@"', sleep=BUSY_SLEEP)
    result = run(*OWN_NAMESPACES, "bash", "-c", script("busy-machine.md"), env=env)

    assert re.search(r"% .* dd +\[kernel\]\n", result.stdout)
    assert re.search(r"- read\n(.*\n)+.*- vfs_read\n", result.stdout)
    whole, kernel = ((tmp_path / name).read_text() for name in ("cpu.svg", "kernel.svg"))
    assert "vfs_read" in whole
    assert "__libc_start_main" in whole
    assert "vfs_read" in kernel
    assert "__libc_start_main" not in kernel
    assert "vfs_read" in (tmp_path / "cpu.html").read_text()


@pytest.mark.bpf
@pytest.mark.root
def test_raspberry_pi(run, with_tracefs, stackwell_path, build, tmp_path):
    need_command("babeltrace2")
    perf = PERF_OF_ONE_COMMAND.format(perf=need_command("perf"))
    nap = f"{need_command('sleep')} 0.05"
    env = environment(tmp_path, stackwell_path, sudo='exec "$@"', sleep=nap, perf=perf)
    (tmp_path / "app.c").write_text(APP)
    shutil.copy(build.program(tmp_path / "app.c", "-I", PROGRAMS / "record"), tmp_path / "app")
    (tmp_path / "sd-card").symlink_to("/")
    with_tracefs(
        *OWN_NAMESPACES, "bash", "-c", script("raspberry-pi.md"), env=env | {"USER": "root"}
    )

    assert re.search(
        r" sched_switch: .*prev_comm = .sleep.*prev_tid", run("babeltrace2", "trace.ctf").stdout
    )
    assert "syscall_entry_clock_nanosleep" in run("babeltrace2", "everything.ctf").stdout
    assert re.search(r' cycles: .*"spin".*"main"', run("babeltrace2", "stacks.ctf").stdout)
    assert "spin" in (tmp_path / "stacks.ctf/names/functions.map").read_text()


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the CoreCLR profiler is for x86-64")
def test_dotnet_tracing(run, stackwell, stackwell_path, csharp, tmp_path):
    guide, dotnet = "dotnet-tracing.md", need_dotnet(max(wanted_dotnets()))
    (tmp_path / "Shop.cs").write_text(*blocks(guide, "csharp"))
    for built in csharp.program(tmp_path / "Shop.cs").parent.iterdir():
        shutil.copy(built, tmp_path)
    server = run.start(dotnet, "Shop.dll", "serve")
    server.wait_for_output("30")
    env = environment(tmp_path, stackwell_path, dotnet=f'exec {dotnet} "$@"')
    result = run("bash", "-c", script(guide).replace("1234", str(server.pid)), env=env)

    def log(text):
        return re.findall(r"^\[\d+\] ( *(?:Enter|Leave) \S+)", text, re.M)

    _, everything, chosen, *_ = result.stderr.split("+ stackwell trace")
    assert log(everything) == log(blocks(guide, "")[0]) != []
    assert "Enter System.Console.WriteLine" in log(chosen)
    assert "Program.Main" not in str(log(chosen))
    assert functions(stackwell, "calls.data")["Shop.Cart.Price"]["calls"] == 2
    assert "Shop.Cart.Total" in (tmp_path / "calls.trace.json").read_text()
    assert functions(stackwell, "server.data")["Shop.Cart.Price"]["calls"] > 0
