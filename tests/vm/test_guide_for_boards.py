"""The step of docs/guides/raspberry-pi.md in which perf records a whole machine."""

import re

from support.compiler import need_command
from support.guides import blocks


def test_perf_sched_record_becomes_a_kernel_trace(guest, run):
    recording, converting, *_ = blocks("raspberry-pi.md", "sh")
    result = guest.run(
        'set -e; sudo() { "$@"; }; export USER=root HOME=/tmp; mkdir guide; cd guide\n'
        "mount -t tracefs nodev /sys/kernel/tracing; trap 'umount /sys/kernel/tracing' EXIT\n"
        f"{recording}{converting}chmod -R a+rX ."
    )
    assert result.status == 0, result.stderr
    text = run(need_command("babeltrace2"), guest.scratch / "guide/trace.ctf").stdout
    assert re.search(r' sched_switch: .*prev_comm = "sleep", prev_tid = \d+, prev_prio = 20', text)
    assert re.search(r' sched_wak\w+: .*comm = "sleep", tid = \d+', text)
