"""--as-lttng writes what Trace Compass's analyses of the kernel look for."""

import os
import re
from pathlib import Path

import pytest

from support.kernel_trace import NET_RX, Kernel
from support.recording import START
from support.timeline import EXEC, STRING, field


@pytest.fixture
def lttng(ctf, tmp_path):
    def convert(kernel):
        kernel.save(tmp_path / "kernel.data")
        return ctf("kernel.data", "--as-lttng")

    return convert


def named(trace, name, *keys):
    rows = [event.fields for event in trace.events if event.name == name]
    return [tuple(row.get(key) for key in keys) if len(keys) > 1 else row[keys[0]] for row in rows]


APP = (10, 10)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("release", "states"),
    [
        ("6.1.0-9", {0: 0, 256: 0, 1: 1, 2: 2, 4: 5, 16: 64, 32: 64, 64: 513, 128: 1026}),
        ("4.9.0", {0: 0, 4096: 0, 1: 1, 130: 130, 64: 64, 512: 513, 1026: 1026}),
        ("3.4.0", {512: 0, 2: 2}),
    ],
)
def test_only_a_thread_that_can_run_has_the_state_0(lttng, release, states, order):
    kernel = Kernel(release=release, order=order)
    for state in states:
        kernel.switch(APP, state, 11)
    trace = lttng(kernel)
    assert named(trace, "sched_switch", "prev_state") == list(states.values())
    assert set(named(trace, "sched_switch", "prev_tid", "prev_prio", "next_tid")) == {(10, 20, 11)}
    assert trace.environment["tracer_name"] == "lttng-modules"
    assert (trace.environment["tracer_major"], trace.environment["tracer_minor"]) == ("2", "8")


def test_each_thread_is_described_before_its_first_event(lttng):
    kernel = Kernel()
    kernel.fire("sched:sched_process_fork", (20, 21), 21, b"t21", 22)
    kernel.switch((20, 21), 1, 22)
    kernel.fire("sched:sched_process_fork", (20, 22), 22, b"t22", 30)
    kernel.switch((20, 22), 1, 30)
    kernel.switch((30, 30), 1, 0)
    trace = lttng(kernel)
    dump = "lttng_statedump_process_state"
    assert named(trace, dump, "tid", "pid", "ppid", "name") == [
        (20, 20, 1, "p20"),
        (21, 20, 20, "t21"),
        (22, 20, 20, "t22"),
        (30, 30, 1, "t30"),
    ]
    assert [event.time - START for event in trace.events if event.name == dump] == [999] * 3 + [
        2999
    ]


def test_in_a_pid_namespace_all_numbers_are_the_kernels(lttng):
    kernel = Kernel()
    for task, kernel_id in (((5, 6), 906), ((5, 5), 905), ((7, 8), 908), ((7, 9), 909)):
        kernel.fire("sched:sched_waking", task, 1, 0, kernel_id=kernel_id)
    described = named(lttng(kernel), "lttng_statedump_process_state", "tid", "pid", "vtid", "vpid")
    assert described == [(906, 905, 6, 5), (905, 905, 5, 5), (908, 908, 8, 7), (909, 908, 9, 7)]


def test_a_switch_is_inferred_only_where_one_is_missing(lttng):
    kernel = Kernel()
    kernel.fire("raw_syscalls:sys_enter", APP, 0)
    kernel.fire("raw_syscalls:sys_exit", APP, 0, 1)
    kernel.switch(APP, 1, 11)
    kernel.fire("raw_syscalls:sys_enter", (10, 11), 0)
    kernel.fire("raw_syscalls:sys_enter", (10, 12), 0)
    switches = named(lttng(kernel), "sched_switch", "prev_tid", "next_tid", "inferred")
    assert switches == [(0, 10, 1), (10, 11, None), (11, 12, 1)]


def calls_of(trace):
    return [event.name[len("syscall_") :] for event in trace.events if "syscall_" in event.name]


@pytest.mark.parametrize(
    ("machine", "long", "header"),
    [
        ("x86_64", "q", "/usr/include/x86_64-linux-gnu/asm/unistd_64.h"),
        ("i686", "i", "/usr/include/x86_64-linux-gnu/asm/unistd_32.h"),
        ("aarch64", "q", "/usr/include/asm-generic/unistd.h"),
        ("armv7l", "i", "/usr/arm-linux-gnueabihf/include/asm/unistd-eabi.h"),
    ],
)
def test_system_calls_have_the_names_of_the_kernels_headers(lttng, machine, long, header):
    if not Path(header).exists():
        pytest.skip(f"{header} is not installed; ./dev test installs it on x86-64")
    pattern = r"^#define __NR_(\w+)\s+(?:\(__NR_SYSCALL_BASE \+ )?(\d+)"
    found = re.findall(pattern, Path(header).read_text(), re.MULTILINE)
    # The generic header also has those of other machines, and a count.
    others = ("syscalls", "arch_specific_syscall", "sync_file_range2")
    expected = {
        int(number): name
        for name, number in found
        if name not in others and int(number) < 470 and not (long == "q" and "time64" in name)
    }
    assert len(expected) > 280
    kernel = Kernel(machine, long=long)
    for number in expected:
        kernel.fire("raw_syscalls:sys_enter", APP, number)
    assert calls_of(lttng(kernel)) == [f"entry_{name}" for name in expected.values()]


def test_a_32_bit_program_has_its_own_numbers(lttng):
    kernel, child = Kernel("aarch64"), (11, 11)
    kernel.fire("raw_syscalls:sys_enter", APP, 221)
    kernel.event(EXEC, kernel.now(), kernel.row(APP))
    kernel.mapping(kernel.now(), kernel.row(APP), "[vectors]", 0xFFFF0000, 0)
    kernel.fire("raw_syscalls:sys_exit", APP, 221, 0)
    kernel.fork(kernel.now(), kernel.row(child), 10)
    kernel.fire("raw_syscalls:sys_enter", child, 119)
    kernel.fire("raw_syscalls:sys_exit", child, -1, 0)
    kernel.event(EXEC, kernel.now(), kernel.row(child))
    for number in (119, 999, 1 << 30):
        kernel.fire("raw_syscalls:sys_enter", child, number)
    kernel.fire("syscalls:sys_enter_read", child, 0)
    assert calls_of(lttng(kernel)) == [
        *("entry_execve", "exit_execve", "entry_sigreturn", "exit_sigreturn"),
        *("entry_sched_setscheduler", "entry_unknown_999", "entry_unknown", "entry_read"),
    ]


@pytest.mark.parametrize(
    ("hops", "is_linked"),
    [
        ([("lo", "lo", 100)], True),
        ([("eth0", "veth1", 100), ("veth2", "eth0", 100)], True),
        ([("eth0", "eth0", 100)], False),
        ([("lo", "lo", 500)], False),
    ],
    ids=["loopback", "containers", "from-a-card", "another-packet"],
)
def test_a_wake_up_is_linked_to_the_sender_of_its_packet(lttng, hops, is_linked):
    kernel = Kernel()
    for sender, receiver, size in hops:
        kernel.fire("net:net_dev_queue", APP, 0xFFFF1000, 114, sender.encode())
        if sender == hops[0][0]:
            kernel.fire("irq:softirq_entry", APP, NET_RX)
        kernel.fire("net:netif_receive_skb", APP, 0xFFFF1000, size, receiver.encode())
    kernel.fire("sched:sched_waking", APP, 20, 0)
    kernel.fire("irq:softirq_exit", APP, NET_RX)
    kernel.fire("sched:sched_waking", APP, 21, 0)
    trace = lttng(kernel)
    sent = named(trace, "inet_sock_local_out", "seq", "ack_seq", "flags")
    assert len(sent) == 1
    assert named(trace, "inet_sock_local_in", "seq", "ack_seq", "flags") == sent * is_linked
    names = [event.name for event in trace.events]
    assert (names[names.index("sched_waking") - 1] == "inet_sock_local_in") == is_linked


@pytest.mark.parametrize("order", "<>")
def test_disks_have_names_and_operations_have_bits(lttng, order):
    kernel = Kernel(order=order)
    kernel.property("disk", "8:16 sdb")
    bits = {"R": 4, "RA": 12, "WS": 33, "FWFS": 1569, "FF": 1280, "F": 256, "DE": 130, "N": 0}
    for letters in bits:
        kernel.fire("block:block_rq_issue", APP, 8 << 20 | 16, 64, 8, letters.encode())
    trace = lttng(kernel)
    assert named(trace, "block_rq_issue", "rwbs") == list(bits.values())
    assert named(trace, "lttng_statedump_block_device", "dev", "diskname") == [
        (8 << 20 | 16, "sdb")
    ]


def test_an_allocation_that_fails_is_not_counted(lttng):
    kernel = Kernel()
    kernel.fire("kmem:mm_page_alloc", APP, 77, 2)
    kernel.fire("kmem:mm_page_alloc", APP, 2**64 - 1, 9)
    assert named(lttng(kernel), "kmem_mm_page_alloc", "order") == [2]


def test_what_lacks_a_field_or_a_cpu_keeps_its_name(stackwell, read_ctf, tmp_path):
    """Trace Compass's analyses would end at such an event."""
    kernel = Kernel()
    bare = kernel.tracepoint_type("sched:sched_process_free", field("comm", 0, 4, STRING))
    kernel.tracepoint(0, kernel.row(APP), bare, b"abc\0")
    kernel.cpu = -1
    kernel.switch(APP, 256, 11)
    kernel.save(tmp_path / "kernel.data")
    result = stackwell("convert", "kernel.data", "--as-lttng", "-o", "a.ctf")
    assert "record with --trace-compass" in result.stderr
    names = [event.name for event in read_ctf("a.ctf").events]
    assert names == ["sched:sched_process_free", "sched:sched_switch"]


def test_the_views_of_the_kernel_are_not_of_one_process(stackwell):
    result = stackwell("record", "--trace-compass", "-p", os.getpid(), "-d", 1, status=2)
    assert "--trace-compass records the whole machine" in result.stderr
