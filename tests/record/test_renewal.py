"""The answers stay the same when the profile is renewed after every drain."""

import pytest

from support.privileges import samplers
from support.recorded import gaps_in, workload_environment
from support.waiting import WAITER

RENEWING = {"STACKWELL_TEST_RENEWAL": 1}


@samplers("bpf", "signal", "ptrace")
def test_waits_that_outlast_a_renewal_keep_their_stacks(record, build, system_python):
    environment = workload_environment(build, system_python) | RENEWING
    recorded = record(system_python, WAITER, 0.7, flags=["--wall"], env=environment)
    for path in (
        ("in_callback (waiter.py)", "call", "napping (waiter.py)", "[waiting: sleep]"),
        ("locking (waiter.py)", "[waiting: lock]"),
        ("reading (waiter.py)", "read", "[waiting: I/O]"),
    ):
        stacks = recorded.stacks.through(*path)
        assert stacks.total() > 0.5e9, path
        assert not gaps_in(stacks)


def test_native_stacks_stay_whole(record, native):
    record(native, "plain", env=RENEWING).whole("_start", "main", "plain")


@pytest.mark.bpf
def test_top_renews_only_once_its_frames_have_names(stackwell, native):
    table = stackwell("top", "--sampler", "bpf", native, "plain", env=RENEWING).stdout
    assert " burn" in table
    assert "native+0x" not in table
