"""Under the default sampler, a user's program behaves as it does alone."""

import os
import platform
import shutil

import pytest

from support.processes import Runner
from support.recorded import Recorded
from support.sampling import sampled_seconds

pytestmark = pytest.mark.slow

only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


@pytest.fixture(scope="module")
def delicate(build):
    return build.program("record/delicate.c", "-Wl,-z,now")


@pytest.fixture
def record_as_user(unprivileged_stackwell):
    """`record_as_user(COMMAND..., around=WORDS)` puts those words before `stackwell`."""

    def record(*command, around=(), flags=(), **options):
        outer = unprivileged_stackwell
        with Runner(outer.folder, around, **outer.defaults) as runner:
            result = runner(*outer.prefix, "record", *flags, "--", *command, **options)
        return Recorded(outer, "stackwell.data", result)

    return record


@pytest.fixture(params=["host", "container"])
def place(request, build):
    return [build.program("record/sandbox.c")] * (request.param == "container")


@pytest.mark.parametrize(
    "scene",
    [
        "allow_list",
        "sandboxed_family",
        "sandboxed_exec",
        "locks_memory",
        "limits_memory",
        "small_signal_stacks",
        "handler_on_tight_stack",
        "counts_its_signals",
        "reads_signals_from_a_descriptor",
        "waits_for_any_signal",
    ],
)
def test_it_notices_nothing_and_is_still_sampled(
    record_as_user, unprivileged_run, delicate, place, scene
):
    unprivileged_run(*place, delicate, scene)
    recorded = record_as_user(delicate, scene, around=place)
    assert recorded.report["sampler"] == "signal"
    assert recorded.stacks.total() > 0.29e9
    assert recorded.stacks.through("work").total() > 0.1e9


@pytest.mark.parametrize("scene", ["allow_list", "unseen_sandbox"])
def test_the_note_says_why_another_sampler_stands_in(record_as_user, delicate, scene):
    notes = record_as_user(delicate, scene).result.stderr
    assert "stands in for delicate: it sets up a sandbox" in notes


@pytest.mark.parametrize("forbidden", ["most", "writing"])
def test_a_filter_that_kills_for_our_calls_spares_us_too(
    record_as_user, build, delicate, forbidden
):
    if forbidden == "most":
        around = [build.program("record/sandbox.c"), "--fatal"]
    else:
        around = [build.program("record/no_reading.c", "-DKILLS_WRITERS")]
    recorded = record_as_user(delicate, "plain", around=around)
    assert recorded.stacks.through("main", "work").total() > 0.2e9


def test_a_stopped_recorder_holds_up_no_child(record_as_user, delicate):
    assert int(record_as_user(delicate, "forks_while_parent_is_stopped").result.stdout) < 10


@only_x86
def test_a_32_bit_child_is_not_told_to_load_our_library(record_as_user, build, delicate):
    narrow = build.program("record/narrow.c", "-m32", "-static", "-nostdlib", "-fno-pie")
    path = f"/nowhere::{narrow.parent}:{os.environ['PATH']}"
    record_as_user(delicate, "starts_programs", narrow, env={"PATH": path})


@pytest.mark.root
def test_nor_is_one_that_cannot_read_it(stackwell_path, run, build, tmp_path):
    for file in (stackwell_path, stackwell_path.parent / "libstackwell.so"):
        shutil.copy(file, tmp_path)
    other = build.library("record/plugin.c")
    command = ("setpriv", "--reuid=65534", "sh", "-c", "grep -c plugin /proc/self/maps")
    record = ("./stackwell", "record", "--sampler", "signal", "--")
    result = run(*record, *command, env={"LD_PRELOAD": other})
    assert "ld.so" not in result.stderr
    assert int(result.stdout) > 0


def test_an_old_kernels_tick_is_kept_out_of_system_calls(record_as_user, build, place):
    """There its signal would be sent at once, in the middle of the call."""
    transfers = build.program("record/transfers.c")
    recorded = record_as_user(transfers, "urandom", 0.5, around=["setarch", "--uname-2.6", *place])
    assert recorded.stacks.total() / 1e9 == sampled_seconds(0.5)
    assert recorded.stacks.share("read") < 0.05
    assert recorded.stacks.share("[unsampled: system time]") > 0.8


@only_x86
@pytest.mark.root
def test_a_setuid_child_keeps_its_privileges_under_ptrace(
    record_as_user, unprivileged_run, delicate
):
    privileged = unprivileged_run.folder / "privileged"
    shutil.copy(delicate, privileged)
    privileged.chmod(0o4755)
    flags = ("--sampler", "ptrace", "-F", 999)
    record_as_user(delicate, "starts_setuid_programs", privileged, flags=flags)
