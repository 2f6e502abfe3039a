"""Waiting time on a kernel that has Yama, and no tracepoint for the end of a switch."""

import json

import pytest

from support.folded import parse_folded
from vm.recording import AS_NOBODY, succeed


@pytest.mark.machines("amd64", "amd64-6.12")
def test_bpf_meets_known_times_while_it_records_the_machine(guest, waiter):
    result = succeed(
        guest,
        f"""{waiter} stuck > /dev/null & trap "kill $!" EXIT
        stackwell record --wall --sampler bpf -a -o wall.folded -- sh -c \\
            '{waiter} phases 0.1; {waiter} crowd 1 > /dev/null'""",
    )
    spent = json.loads(result.stdout)
    stacks = parse_folded(succeed(guest, "cat wall.folded").stdout)
    phases = stacks.through("main", "phases")
    for phase, seconds in spent.items():
        assert phases.share(phase) == pytest.approx(seconds / sum(spent.values()), abs=0.05)
    assert phases.through("locking", "do_futex_[k]", "[waiting: lock]")
    assert stacks.through("deadlock", "[waiting: lock]").total() > 2 * phases.total()
    assert stacks.through("crowding").share("compute", "[waiting: run queue]") > 0.5


def test_yama_allows_commands_and_is_named_for_attaching(guest):
    result = succeed(
        guest,
        f"""scope=/proc/sys/kernel/yama/ptrace_scope; before=$(cat $scope); echo 1 > $scope
        {AS_NOBODY} sleep 100 & sleeper=$!
        trap "kill $sleeper; echo $before > $scope" EXIT
        {AS_NOBODY} stackwell record --wall -o - --to folded -- sleep 1
        ! {AS_NOBODY} stackwell dump -p $sleeper""",
    )
    assert parse_folded(result.stdout).through("[waiting: sleep]").total() > 0.8e9
    assert "kernel.yama.ptrace_scope is 1" in result.stderr
