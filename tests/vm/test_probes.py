"""Probes on each kernel, and on the kernel's own functions."""

import shutil
from pathlib import Path

import pytest

from support.paths import NEW_CLANG_STACKWELL
from support.recorded import Recorded, is_kernel
from support.traced import Traced
from vm.machines import KERNELS
from vm.recording import succeed

pytestmark = pytest.mark.machines(*KERNELS, "arm64")


@pytest.fixture(params=["distribution's clang", "new clang"])
def ours(request, guest):
    """The program, with its BPF compiled by each. An ARM guest has only the first."""
    if request.param != "new clang" or not guest.machine.is_native:
        return "stackwell"
    if not NEW_CLANG_STACKWELL.exists():
        pytest.skip("./dev test-vm builds with the newest clang, if micromamba is on PATH")
    return NEW_CLANG_STACKWELL


@pytest.mark.quick
def test_calls_are_counted_and_timed(guest, stackwell, build, ours):
    only = " ".join(f"--only {name}" for name in ("outer", "leaf", "tiny", "step", "nap"))
    program, path = build.program("probes/scenes.c"), guest.scratch / "calls.data"
    path.unlink(missing_ok=True)
    succeed(guest, f"echo plain fibers family naps | {ours} trace -o {path} {only} {program}")
    traced = Traced(stackwell, path)
    assert traced.calls == {"outer": 1000, "leaf": 2200, "tiny": 5500, "step": 200, "nap": 200}
    assert {name: traced.function(name)["timed_calls"] for name in traced.calls} == traced.calls
    assert traced.stacks.through("plain", "outer", "helper", "leaf")
    assert traced.stacks.through("run_fiber", "step", "helper", "leaf")
    assert traced.function("nap")["maximum"] > 60_000_000


@pytest.mark.quick
def test_events_have_their_stacks_and_fields(guest, stackwell, build, ours):
    events = "kprobe:vfs_write,usdt:shop:order,'uprobe:order item=arg1:string'"
    program = build.program("probes/marked.c", "-idirafter", sdt_folder(guest))
    path = guest.scratch / "events.data"
    path.unlink(missing_ok=True)
    succeed(guest, f"echo tea | {ours} record -o {path} -e {events} {program}")
    recorded = Recorded(stackwell, path)

    def groups(event, key):
        rows = recorded.json("--event", event, "--by", key)["groups"]
        return {row["by"][key]: row["samples"] for row in rows}

    assert groups("kprobe:vfs_write", "count") == {"7": 6, "6": 1}
    assert groups("usdt:shop:order", "arg3") == {"-7": 3, "300": 3}
    assert groups("uprobe:order", "item") == {"refund": 2, "tea": 4}
    for stack in recorded.folded("--event", "kprobe:vfs_write"):
        assert stack[-1] == "vfs_write_[k]"
        assert is_kernel(stack[-2])
        assert "main" in stack


def sdt_folder(guest):
    """The host's <sys/sdt.h> is for every architecture."""
    folder = guest.scratch / "include"
    (folder / "sys").mkdir(parents=True, exist_ok=True)
    for header in Path("/usr/include").glob("**/sys/sdt*.h"):
        shutil.copy(header, folder / "sys")
    return folder


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ("kprobe:absent_function", "/proc/kallsyms"),
        ("kprobe:vfs_*", "at most 8"),
        ("kprobe:vfs_write size", "It has: file, buf, count, pos."),
    ],
)
def test_a_wrong_kernel_function_is_explained(guest, event, message):
    result = guest.run(f"stackwell record -o wrong.data -e '{event}' -- echo ran")
    assert (result.status, result.stdout) == (1, "")
    assert message in result.stderr
