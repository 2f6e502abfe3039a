"""CTF of real recordings, and event by event against perf's own conversion."""

import os
import shutil
from collections import Counter

import pytest

from support.compiler import need_command
from support.folded import read_folded

pytestmark = pytest.mark.root

WORK = ("sh", "-c", "ls / >/dev/null; sleep 0.01")
TRACEPOINTS = "sched:sched_switch,sched:sched_process_exec,raw_syscalls:sys_enter,kmem:kmalloc"
FIRST_CONTEXT_MARKER = 2**64 - 4095


@pytest.fixture
def perf(with_tracefs, tmp_path):
    command = need_command("perf")
    if "--to-ctf" not in with_tracefs(command, "data", "convert", "-h", status=None).stderr:
        pytest.skip("this perf cannot write CTF")
    return lambda *arguments: with_tracefs(command, *arguments, env={"HOME": tmp_path})


def test_record_writes_scheduling_events_in_one_step(with_tracefs, stackwell_path, read_ctf):
    with_tracefs(stackwell_path, "record", "--sched", "-o", "a.ctf", "--", *WORK)
    events = read_ctf("a.ctf").events
    switches = [event for event in events if event.name == "sched:sched_switch"]
    naps = [event for event in switches if event.fields["prev_comm"] == "sleep"]
    assert any(event.fields["prev_state"] == 1 for event in naps)
    assert all(event.fields["prev_pid"] == event.fields["perf_tid"] for event in naps)
    assert all(event.cpu is not None for event in switches)


@pytest.mark.parametrize("sampler", [pytest.param("bpf", marks=pytest.mark.bpf), "perf"])
@pytest.mark.parametrize("events", ["--sched", "--event=sched:sched_switch"])
def test_switches_in_a_pid_namespace_are_whole_and_hide_outsiders(
    with_tracefs, stackwell_path, read_ctf, build, run, tmp_path, sampler, events
):
    program = build.program("napping_threads.c", "-pthread", name="napping")
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    outsider = run.start(*pinned, shutil.copy(program, tmp_path / "outsider"), 10**6)
    record = (stackwell_path, "record", "--sampler", sampler, events, "-a", "-o", "a.ctf")
    own_pids = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
    with_tracefs(*own_pids, *record, "--", *pinned, program, 30)
    recorded = read_ctf("a.ctf").events
    switches = [event for event in recorded if event.name == "sched:sched_switch"]

    # A viewer takes the task that leaves a CPU to have run since that CPU's last switch.
    # Some kernels report nothing while certain outsiders run, and that must show as a loss.
    running, turns, losses = {}, Counter(), 0
    for event in recorded:
        fields = event.fields
        if event.name == "perf_lost":
            running[event.cpu] = None
            losses += fields["count"] if event.cpu == pinned[-1] else 0
        if event.name != "sched:sched_switch":
            continue
        if fields["prev_comm"] == "napping":
            assert running[event.cpu] in (fields["prev_pid"], None)
            turns[fields["prev_pid"]] += 1
        if fields["next_comm"] == "napping":
            assert running.get(event.cpu) in (fields["prev_pid"], None)
        running[event.cpu] = fields["next_pid"]
    assert losses < 30, "one for each thread would be every wake-up"
    assert len(turns) == 1 + 30
    assert min(turns.values()) >= 2

    sides = {
        tuple(event.fields[f"{side}_{key}"] for key in ("comm", "pid", "prio"))
        for event in switches
        for side in ("prev", "next")
    }
    assert {side for side in sides if side[0] not in {"stackwell", "taskset", "napping"}} == {
        ("[idle or other]", 0, 0)
    }
    assert all(event.fields["prev_pid"] or event.fields["next_pid"] for event in switches)
    for event in recorded:
        assert "outsider" not in event.fields.values()
        assert outsider.pid not in [event.fields[key] for key in event.fields if "pid" in key]


@pytest.mark.bpf
def test_record_writes_samples_with_the_addresses_of_the_process(
    stackwell, build, run, read_ctf, tmp_path
):
    program = build.program("record/native.c", "-no-pie")
    stackwell("record", "-F", "199", "-o", "a.ctf", "-o", "a.folded", "--", program, "plain")
    samples = [event.fields for event in read_ctf("a.ctf").events]
    total = read_folded(tmp_path / "a.folded").total()
    assert sum(sample["perf_period"] for sample in samples) == total
    in_leaf = [sample for sample in samples if sample["stack"][:2] == ["burn", "leaf"]]
    assert len(in_leaf) > len(samples) / 2
    addresses = [hex(sample["perf_ip"]) for sample in in_leaf]
    functions = run("addr2line", "-fie", program, *addresses).stdout.splitlines()[::2]
    # A sample counts for the instruction before its address, which may be where the loop is left.
    functions = " ".join(functions).replace("thread_seconds burn", "burn").split()
    assert functions == ["burn", "leaf"] * len(addresses)


def in_order(events):
    return sorted(events, key=lambda event: (event.time, event.cpu, event.name))


def without_markers(fields):
    chain = [address for address in fields["perf_callchain"] if 0 < address < FIRST_CONTEXT_MARKER]
    return fields | {"perf_callchain": chain, "perf_callchain_size": len(chain)}


@pytest.mark.parametrize("options", [[], ["--tod"]])
def test_samples_equal_those_of_perf(perf, stackwell, read_ctf, options):
    perf("record", "-k", "mono", "--kernel-callchains", "-g", "-e", TRACEPOINTS, "--", *WORK)
    perf("data", "convert", *options, "--to-ctf", "theirs")
    stackwell("convert", *options, "--to-ctf", "ours")
    theirs, ours = read_ctf("theirs"), read_ctf("ours")
    assert set(theirs.types) == set(TRACEPOINTS.split(","))
    for name, types in theirs.types.items():
        assert list(ours.types[name].items())[: len(types)] == list(types.items())
    for their, our in zip(in_order(theirs.events), in_order(ours.events), strict=True):
        assert (our.name, our.time, our.cpu) == (their.name, their.time, their.cpu)
        assert {key: our.fields[key] for key in their.fields} == without_markers(their.fields)
    for key in ("host", "sysname", "release", "machine", "domain", "tracer_name"):
        assert ours.environment[key] == theirs.environment[key]


def assert_holds_all_of(theirs, ours, depth=None):
    """A fork or an exit has a second time, a moment after its first; we keep only one."""
    assert theirs.events
    for name, types in theirs.types.items():
        assert ours.types[name].items() >= types.items()
        keys = [key for key in types if key != "time" and "callchain" not in key]
        their, our = (
            [event.fields for event in trace.events if event.name == name]
            for trace in (theirs, ours)
        )
        their, our = (
            sorted(rows, key=lambda row, keys=keys: [row[key] for key in keys])
            for rows in (their, our)
        )
        for expected, found in zip(their, our, strict=True):
            assert [found[key] for key in keys] == [expected[key] for key in keys]
            if "perf_callchain" in types:
                chain = without_markers(expected)["perf_callchain"][:depth]
                assert found["perf_callchain"][: len(chain)] == chain


@pytest.mark.parametrize(
    "options",
    [
        ["-e", "sched:sched_process_exec"],
        ["-e", "page-faults", "-c", "9", "--data", "--weight", "--transaction"],
    ],
    ids=["tracepoint", "data"],
)
def test_all_holds_the_events_of_perf(perf, stackwell, read_ctf, options):
    perf("record", *options, "--", *WORK)
    perf("data", "convert", "--all", "--to-ctf", "theirs")
    stackwell("convert", "-i", "perf.data", "--all", "--force", "--to-ctf", "ours")
    ours = read_ctf("ours")
    assert_holds_all_of(read_ctf("theirs"), ours)
    assert min(event.time for event in ours.events) > 0
    stackwell("convert", "perf.data", "-o", "copy.data")
    stackwell("convert", "copy.data", "--all", "--to-ctf", "copy")
    assert read_ctf("copy").events == ours.events


@pytest.mark.parametrize(
    "name",
    ["singleprocess-3.4", "lost_samples-4.4", "vector-static-gcc", "vector-static-gcc.lbr"],
)
def test_other_machines_files_equal_those_of_perf(perf, stackwell, read_ctf, corpus, name):
    path = corpus / "perf-data" / f"{name}.data"
    perf("data", "convert", "--force", "--all", "-i", path, "--to-ctf", "theirs")
    stackwell("convert", path, "--all", "--to-ctf", "ours")
    # The processor's call stack replaces the callers that were found by frame pointers.
    assert_holds_all_of(read_ctf("theirs"), read_ctf("ours"), 1 if "lbr" in name else None)


def test_a_recording_without_cpus_names_none(perf, stackwell, read_ctf, build):
    program = build.program("record/native.c")
    perf("record", "-e", "cpu-clock", "-F", "99", "--call-graph", "dwarf", "--", program, "plain")
    stackwell("convert", "--to-ctf", "ours")
    events = read_ctf("ours").events
    assert {event.cpu for event in events} == {None}
    assert any(event.fields["stack"][1:4] == ["leaf", "plain", "main"] for event in events)


def test_one_option_records_what_the_views_of_the_kernel_need(
    stackwell_path, run, read_ctf, build, tmp_path
):
    program = build.program("formats/client_and_server.c", "-pthread")
    own_pids = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
    record = ("record", "--trace-compass", "-o", "a.ctf", "--", program)
    assert "Record fewer events" not in run(*own_pids, stackwell_path, *record).stderr
    events = read_ctf("a.ctf").events

    def fields_of(name):
        return [event.fields for event in events if event.name == name]

    ids = {row["prev_comm"]: row["prev_tid"] for row in fields_of("sched_switch")}
    processes = {row["tid"]: row["pid"] for row in fields_of("lttng_statedump_process_state")}
    assert processes[ids["worker"]] == processes[ids["server"]] == ids["server"]
    assert processes[ids["rival"]] == ids["client"]
    turns = [row for row in fields_of("sched_switch") if row["prev_comm"] == "rival"]
    assert turns[-1]["prev_state"] == 64
    assert any(row["prev_state"] == 0 for row in turns)

    # Trace Compass gives an event to the thread that the CPU has last switched to.
    running, senders, calls, crossings, pages = {}, {}, Counter(), Counter(), 0
    for position, event in enumerate(events):
        fields, thread = event.fields, running.get(event.cpu)
        assert fields.get("common_pid", thread) == thread or event.name == "sched_switch"
        if event.name == "sched_switch":
            running[event.cpu] = fields["next_tid"]
        elif event.name == "inet_sock_local_out":
            senders[fields["seq"]] = thread
        elif event.name == "inet_sock_local_in":
            woken = next(later for later in events[position + 1 :] if later.cpu == event.cpu)
            crossings[senders[fields["seq"]], woken.fields["tid"]] += 1
        elif thread == ids["client"]:
            calls[event.name] += 1
            pages += 1 << fields["order"] if event.name == "kmem_mm_page_alloc" else 0
    assert calls["syscall_entry_getppid"] == calls["syscall_exit_getppid"] == 100
    # A reader that has not gone to sleep yet is not woken, as on a busy machine.
    assert (
        0 < crossings[ids["worker"], ids["client"]] + crossings[ids["client"], ids["worker"]] < 25
    )
    assert pages * os.sysconf("SC_PAGE_SIZE") >= 4 << 20
