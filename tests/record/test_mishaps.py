"""Whatever happens to the recorder, the target runs on and the recording so far opens."""

import json
import os
import platform
import re
import signal
import subprocess
import time

import pytest

from support.paths import PROGRAMS
from support.privileges import need_sampler
from support.processes import wait_until

PATIENT = PROGRAMS / "record" / "patient.py"
WAYS = {
    "bpf": ["record", "--sampler", "bpf"],
    "signal": ["record", "--sampler", "signal"],
    "perf": ["record", "--sampler", "perf"],
    "ptrace": ["record", "--sampler", "ptrace"],
    "wall": ["record", "--wall"],
    "trace": ["trace", "--timeline", "--only", "work"],
}


@pytest.fixture(params=WAYS)
def way(request):
    need_sampler(request.param)
    return WAYS[request.param]


class Scene:
    def __init__(self, stackwell, folder):
        self.stackwell = stackwell
        self.folder = folder

    def number(self, name):
        wait_until((self.folder / name).exists, f"the target to write {name}")
        return int((self.folder / name).read_text())

    def await_rounds(self):
        rounds = self.number("rounds")
        wait_until(lambda: self.number("rounds") > rounds + 2, "the target to go on")

    def check_target_ends_well(self):
        self.await_rounds()
        (self.folder / "go").touch()
        assert self.number("done") > 0

    def recorded(self, path="out.data", *filters):
        """The weight that the file holds, which is 0 unless it opens."""
        result = self.stackwell("report", path, "--json", *filters, status=None)
        return 0 if result.status else json.loads(result.stdout)["events"][0]["total"]

    def await_flush(self, path="out.data"):
        wait_until(lambda: self.recorded(path), "the first samples to be written")


@pytest.fixture
def scene(stackwell, tmp_path):
    return Scene(stackwell, tmp_path)


@pytest.mark.alone
def test_the_recorder_is_killed(stackwell, scene, way, system_python):
    recorder = stackwell.start(*way, "-o", "out.data", "--", system_python, PATIENT)
    scene.number("pid")
    time.sleep(1.7)
    recorder.send_signal(signal.SIGKILL)
    recorder.wait(-signal.SIGKILL)
    scene.check_target_ends_well()
    assert scene.recorded("out.data", "--time", "0.7-") > 0


def test_the_target_is_killed(stackwell, scene, way, system_python):
    recorder = stackwell.start(*way, "-o", "out.data", "--", system_python, PATIENT)
    wait_until(lambda: scene.number("rounds") > 20, "some work")
    os.kill(scene.number("pid"), signal.SIGKILL)
    assert recorder.wait(None).status in (128 + signal.SIGKILL, -signal.SIGKILL)
    assert scene.recorded() > 0
    assert not stackwell("report", "out.data").stderr


@pytest.mark.slow
@pytest.mark.root
def test_the_disk_fills(stackwell_path, run, scene, way, system_python, tmp_path):
    (tmp_path / "disk").mkdir()
    mount = 'mount -t tmpfs -o size=256k none disk && exec "$@"'
    command = [stackwell_path, *way, "-o", "disk/out.data", "--", system_python, PATIENT]
    recorder = run.start("unshare", "--mount", "sh", "-c", mount, "sh", *command)
    disk = f"/proc/{scene.number('pid')}/root{tmp_path}/disk"
    scene.await_flush(f"{disk}/out.data")
    run("sh", "-c", f"cat /dev/zero > {disk}/rest", status=1)
    recorder.wait_for_output("No space left on device")
    assert scene.recorded(f"{disk}/out.data") > 0
    scene.check_target_ends_well()
    recorder.wait(1)


def test_the_pipe_is_closed(stackwell, scene, way, system_python, tmp_path):
    command = [*way, "--to", "data", "-o", "-", "--", system_python, PATIENT]
    recorder = stackwell.start(*command, stdout=subprocess.PIPE, env={"TMPDIR": tmp_path})
    recorder.popen.stdout.close()
    wait_until(lambda: scene.number("rounds") > 20, "some work")
    scene.check_target_ends_well()
    message = recorder.wait(1).stderr
    assert "Broken pipe" in message
    (kept,) = re.findall(r"\S+\.data\b", message)[-1:]
    assert scene.recorded(kept) > 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is x86-64 assembly")
def test_a_cyclic_frame_chain_ends_as_a_broken_stack(record, build):
    stacks = record(build.program("record/cyclic.c")).stacks.through("spin_in_a_cycle")
    cyclic = stacks.where(lambda stack: stack[1].startswith("[broken"))
    assert cyclic.total() > 0.9 * stacks.total() > 0
    assert max(stack.count("spin_in_a_cycle") for stack in stacks) <= 2
