"""Attaching to a busy server and leaving it, again and again. STACKWELL_WHOLE_SUITE=1 makes 200."""

import os
import random
import re
import time
from pathlib import Path

import pytest

from support.paths import PROGRAMS
from support.privileges import samplers
from support.processes import wait_until
from support.recorded import Recorded

ROUNDS = 200 if os.environ.get("STACKWELL_WHOLE_SUITE") else 4


def footprint(pid, folder):
    process = Path(f"/proc/{pid}")
    settings = r"^(?:TracerPid|Sig[BIC]\w+|Cpus_allowed):.*"
    return {
        "descriptors": {link.name: os.readlink(link) for link in (process / "fd").iterdir()},
        "mappings": re.findall(r"^\S+ (?:..x.|.... .*/).*", (process / "maps").read_text(), re.M),
        "threads": {
            task.name: re.findall(settings, (task / "status").read_text(), re.M)
            for task in (process / "task").iterdir()
        },
        "files": sorted([*folder.iterdir(), *Path("/tmp").glob(f"*[-_.]{pid}[-_.]*")]),
    }


@pytest.fixture(params=["c", "python"])
def server(request, run, build, system_python, tmp_path):
    """Gives the process and its folder."""
    folder = tmp_path / "server"
    folder.mkdir()
    if request.param == "c":
        target = run.start(build.program("record/transfers.c"), "tcp", 0, cwd=folder)
        wait_until(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text, "its client")
    else:
        target = run.start(system_python, PROGRAMS / "record" / "echo_server.py", cwd=folder)
        target.wait_for_output("ready")
    return target, folder


@samplers("bpf", "perf", "ptrace")
def test_the_server_is_left_as_it_was_also_by_a_killed_recorder(stackwell, sampler, server):
    target, folder = server
    before = footprint(target.pid, folder)
    attach = ("record", "--sampler", sampler, "-F", 999, "-p", target.pid)
    for _ in range(ROUNDS // 2):
        stackwell(*attach, "-d", 0.1)
    assert "short" not in target.stdout
    for _ in range(ROUNDS // 2):
        killed = stackwell.start(*attach, "-o", "killed.data")
        time.sleep(random.uniform(0, 0.3))
        killed.close()
    assert footprint(target.pid, folder) == before
    assert Recorded(stackwell, "stackwell.data").stacks
    (folder / "end").touch()
    target.wait()
