"""A perf.data of a whole machine, read there and on another."""

import pytest

from support.folded import parse_folded


@pytest.fixture(scope="module")
def program(guest, build):
    """Leaves the recording and the guest's kernel symbols in the shared folder."""
    path = build.program("perf_data/nested.c")
    recorded = guest.run(
        f"perf record -N -a -e cpu-clock -F 99 --call-graph dwarf -o /tmp/all.data -- {path} 1000"
        " && cp /tmp/all.data /proc/kallsyms . && chmod a+r all.data kallsyms"
    )
    assert recorded.status == 0, recorded.stderr
    return path


def idle_share(stacks):
    return stacks.share("swapper", "do_idle_[k]")


def test_the_machine_that_recorded_names_everything(guest, program):
    result = guest.run("stackwell convert all.data -o -")
    assert result.status == 0, result.stderr
    stacks = parse_folded(result.stdout)
    assert stacks.through(program.name, "_start", "main", "outer", "inner"), stacks
    assert idle_share(stacks) > 0.1, stacks


def test_another_machine_needs_its_kernel_symbols(guest, program, stackwell):
    convert = ("convert", guest.scratch / "all.data", "-o", "-")
    bare = parse_folded(stackwell(*convert).stdout)
    assert bare.through(program.name, "main", "outer", "inner"), bare
    kernel_frames = [frame for frame in bare.frames() if frame.endswith("_[k]")]
    assert all("+0x" in frame or frame.startswith("bpf_prog") for frame in kernel_frames)
    named = stackwell(*convert, "--kallsyms", guest.scratch / "kallsyms")
    assert idle_share(parse_folded(named.stdout)) > 0.1
