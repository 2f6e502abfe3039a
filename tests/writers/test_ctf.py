"""CTF from recordings with known contents, as Babeltrace 2 reads it."""

import re
import resource
import struct
from collections import Counter

import pytest

from support.compiler import need_command
from support.recording import MILLISECOND, START, with_tasks
from support.timeline import (
    ADDRESS,
    ARRAY,
    AT_OFFSET,
    EXEC,
    EXIT,
    RETURN,
    SIGNED,
    STRING,
    Timeline,
    field,
    perf_script,
    traced_calls,
)


def values(trace, key):
    return [event.fields[key] for event in trace.events if key in event.fields]


def test_every_sample_of_every_event_is_there(ctf):
    trace = ctf("in.data")
    clock = [event for event in trace.events if event.name == "cpu-clock"]
    assert [event.time for event in clock] == [START + i * 100 * MILLISECOND for i in range(10)]
    assert values(trace, "perf_period") == [MILLISECOND] * 10 + [2]
    assert [event.name for event in trace.events[10:]] == ["page-faults", "perf_lost"]
    worker = clock[7].fields
    assert (worker["perf_pid"], worker["perf_tid"], worker["thread_name"]) == (100, 101, "worker 1")
    assert trace.losses == [[START + 960 * MILLISECOND, 7]]
    assert (trace.environment["domain"], trace.environment["tracer_name"]) == ("kernel", "perf")


def test_babeltrace2_prints_the_names(stackwell, run):
    stackwell("convert", "in.data", "--to-ctf", "trace")
    lines = run(need_command("babeltrace2"), "trace").stdout.splitlines()
    assert 'stack = [ [0] = "mix", [1] = "compute", [2] = "main (app.py)" ]' in lines[0]


def test_filters_choose_the_names_and_the_interpreter_keeps_its_addresses(ctf):
    plain = ctf("in.data").events[0].fields
    whole = ctf("in.data", "--lines", "--all-frames", "--pid", "100", "--event", "cpu-clock")
    assert whole.events[0].fields["stack"][2:] == ["main (app.py:7)", "_PyEval_EvalFrameDefault"]
    assert whole.events[0].fields["perf_callchain"] == plain["perf_callchain"]
    assert plain["perf_callchain_size"] == 2
    assert len(values(whole, "stack")) == 9


@pytest.fixture
def family(tmp_path):
    """A parent, a child that inherits its mapping, and the same child after an exec."""
    timeline = Timeline()
    parent, child = timeline.thread(1, "parent"), timeline.thread(2, "child")
    frames = [timeline.code("/app", 0x1103, "main", RETURN), timeline.code("/app", 0x1200, "work")]
    timeline.property("wall_offset", str(10**18))
    timeline.mapping(-START / 1e9, parent, "/app", 0x70000, 0x1000)
    timeline.sample(1, parent, frames)
    timeline.fork(2, child, 1)
    timeline.sample(3, child, frames)
    timeline.event(EXEC, 4, child)
    timeline.mapping(5, child, "/app", 0x90000, 0x1000)
    timeline.event(EXIT, 6, child)
    timeline.sample(7, child, frames)
    timeline.sample(8, parent, frames)
    timeline.save(tmp_path / "family.data")
    return "family.data"


def test_addresses_follow_forks_and_execs(ctf, family):
    old, new = [0x70200, 0x70104], [0x90200, 0x90104]
    trace = ctf(family)
    assert values(trace, "perf_callchain") == [old, old, new, old]
    assert values(trace, "perf_ip") == [old[0], old[0], new[0], old[0]]
    child = ctf(family, "--pid", "2", "--all")
    assert values(child, "perf_callchain") == [old, new]
    assert set(values(child, "pid")) == {2}


def test_all_adds_the_life_of_processes_and_nothing_is_at_time_zero(ctf, family):
    events = [event for event in ctf(family, "--all").events if event.name != "cpu-clock"]
    assert [(event.name, round((event.time - START) / 1e9)) for event in events] == [
        ("perf_mmap2", 1),
        ("perf_fork", 2),
        ("perf_comm", 4),
        ("perf_mmap2", 5),
        ("perf_exit", 6),
    ]
    assert events[0].time == START + 10**9 - 1
    assert events[0].fields.items() >= {"pid": 1, "start": 0x70000, "filename": "/app"}.items()
    assert events[1].fields == {"pid": 2, "ppid": 1, "tid": 2, "ptid": 1, "time": events[1].time}
    assert events[2].fields == {"pid": 2, "tid": 2, "comm": "child"}


def test_tod_gives_the_time_of_day_or_says_why_not(ctf, family, stackwell):
    assert ctf(family, "--tod").events[0].time == 10**18 + START + 10**9
    stderr = stackwell("convert", "in.data", "--tod", "-o", "b.ctf", status=1).stderr
    assert "time of day" in stderr


@pytest.mark.parametrize("option", ["--all", "--tod", "--as-cycles", "--as-lttng"])
def test_options_of_ctf_are_not_ignored_elsewhere(stackwell, option):
    stderr = stackwell("convert", "in.data", option, "-o", "a.svg", status=2).stderr
    assert f"{option} applies only to CTF" in stderr


def test_an_unknown_cpu_is_not_cpu_0_and_each_loss_is_counted(ctf, run, tmp_path):
    timeline = Timeline()
    for index, cpu in enumerate([-1, 3, -1]):
        timeline.cpu = cpu
        timeline.loss(index, 10 + index)
        timeline.loss(index, 1)
        timeline.sample(index + 0.5, timeline.thread(1, "app"), [])
    timeline.save(tmp_path / "cpus.data")
    trace = ctf("cpus.data")
    assert [event.cpu for event in trace.events if event.name == "cpu-clock"] == [None, 3, None]
    assert sorted(trace.losses) == [[START + i * 10**9, n] for i in range(3) for n in (1, 10 + i)]
    assert values(trace, "count") == [0, 10, 1, 0, 11, 1, 12, 1]
    # Trace Compass stops reading at a packet without events.
    details = run(need_command("babeltrace2"), "out.ctf", "-c", "sink.text.details").stdout
    assert details.count("Packet beginning") == len(trace.events)


@pytest.mark.parametrize("order", ["<", ">"])
def test_fields_of_every_kind_and_name(ctf, tmp_path, order):
    timeline = Timeline()
    names = ["event", "uint32_t", "perf_ip", "a", "a", "_a", "stack", "1 b-é", "", "-Bool"]
    event_type = timeline.tracepoint_type(
        "odd:fields",
        field("small", 0, 2, bits=SIGNED),
        field("pointer", 2, 4, bits=ADDRESS),
        field("comm", 6, 8, STRING),
        field("pair", 14, 4, ARRAY, item=2),
        field("list", 18, 4, ARRAY, AT_OFFSET, item=2, bits=SIGNED),
        field("list_size", 0, 1),
        field("rest", 28, 0, STRING),
        *(field(name, 14, 2) for name in names),
        big_endian=order == ">",
    )
    numbers = (-2, 0xF00D, "größen".encode(), 5, 6, 6 << 16 | 22, -1, 2, 3)
    payload = struct.pack(order + "hI8s2HI3h", *numbers) + b"tail\n"
    timeline.tracepoint(0, timeline.thread(1, "😀"), event_type, payload)
    timeline.tracepoint(1, timeline.thread(1, "😀"), event_type, payload[:3])
    timeline.save(tmp_path / "fields.data")
    trace = ctf("fields.data")
    whole, cut = (event.fields for event in trace.events)
    expected = {"small": -2, "pointer": 0xF00D, "comm": "größen", "pair": [5, 6]}
    expected |= {
        "list": [-1, 2, 3],
        "list_size_dupl_1": 3,
        "rest": r"tail\x0a",
        "thread_name": "😀",
    }
    expected |= dict.fromkeys(["event", "uint32_t", "perf_ip_dupl_1", "a", "a_dupl_2", "stack"], 5)
    assert whole.items() >= expected.items()
    assert list(whole.values()).count(5) == len(names)
    assert (
        cut.items() >= {"small": -2, "pointer": 0, "comm": "", "pair": [0, 0], "list": []}.items()
    )
    types = {"small": "s32", "pointer": "u64x", "pair": "u32[2]", "list": "s32[]"}
    assert trace.types["odd:fields"].items() >= types.items()


def test_hostile_names_stay_text(ctf, printable_names):
    trace = ctf("hostile.data")
    assert values(trace, "stack") == [[name, name] for name in printable_names]
    assert values(trace, "thread_name") == printable_names
    assert trace.events[0].name == printable_names[0]
    assert [trace.environment[f"note_{number}"] for number in range(1, 7)] == printable_names


def test_many_cpus_need_few_descriptors(stackwell, read_ctf):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    stackwell("convert", "-", "-o", "a.ctf", stdin=perf_script(600, cpus=300), preexec_fn=limit)
    assert [event.cpu for event in read_ctf("a.ctf").events] == [*range(300)] * 2


def test_a_long_trace_has_many_packets(stackwell, run):
    stackwell("convert", "-", "-o", "a.ctf", stdin=perf_script(20_000, cpus=2))
    counts = run(need_command("babeltrace2"), "a.ctf", "-c", "sink.utils.counter", "-p", "step=+0")
    assert re.search(r"\b20000 Event messages", counts.stdout)
    assert int(re.search(r"(\d+) Packet beginning", counts.stdout)[1]) > 4


def test_merged_inputs_keep_their_times(ctf):
    once = Counter(event.time for event in ctf("in.data").events)
    thrice = ctf("in.data", "in.data", "in.data")
    assert Counter(event.time for event in thrice.events) == once + once + once
    assert sum(count for _, count in thrice.losses) == 21


def test_time_that_keeps_running_backwards_still_gives_a_valid_trace(stackwell, read_ctf, tmp_path):
    timeline = Timeline()
    for index in range(100):
        timeline.sample(100 - index, timeline.thread(1, "app"), [])
    timeline.save(tmp_path / "back.data")
    assert "36 events are too far out" in stackwell("convert", "back.data", "-o", "a.ctf").stderr
    assert len(read_ctf("a.ctf").events) == 100


def read_names(tmp_path):
    lines = (tmp_path / "out.ctf/names/functions.map").read_text().splitlines()
    return {int(start, 16): name for start, _, name in (line.split(" ", 2) for line in lines)}


def test_as_cycles_gives_each_function_one_named_address(ctf, tmp_path):
    trace = ctf("in.data", "--as-cycles")
    assert [event.name for event in trace.events[:11]] == ["cycles"] * 10 + ["page-faults"]
    names = read_names(tmp_path)
    chains = values(trace, "perf_callchain")
    assert [[names[address] for address in chain] for chain in chains] == values(trace, "stack")
    assert ctf("in.data", "--as-cycles", "--event", "page-faults").events[0].name == "cycles"


def test_calls_become_a_user_space_trace(ctf, tmp_path):
    traced_calls().save(tmp_path / "calls.data")
    trace = ctf("calls.data")
    names = read_names(tmp_path)
    assert trace.environment["domain"] == "ust"
    assert [(event.name, names[event.fields["addr"]]) for event in trace.events] == [
        ("func_entry", "main"),
        *[("func_entry", "work"), ("func_exit", "work")] * 2,
        ("func_exit", "main"),
    ]
    assert trace.events[0].fields.items() >= {"vtid": 7, "vpid": 7, "procname": "app"}.items()


def test_a_recording_without_samples_gives_an_empty_trace(ctf, tmp_path):
    Timeline().save(tmp_path / "empty.data")
    assert ctf("empty.data").events == []


@pytest.mark.parametrize("name", ["a.ctf", "a.trace.json"])
def test_sums_cannot_go_on_a_time_axis(stackwell, tmp_path, name):
    result = stackwell("convert", "in.folded", "-o", name, "-o", "a.svg", status=1)
    assert "needs the time of each sample" in result.stderr
    assert [path.name for path in tmp_path.glob("a.*")] == ["a.svg"]
    assert "leaving out" in stackwell("convert", "in.folded", "in.data", "-o", name).stderr


def test_labels(ctf):
    events = ctf("-", stdin=with_tasks().to_bytes()).events
    labels = [event.fields.get("labels") for event in events]
    assert labels == [["task=a"], ["task=a"], ["task=b"], None]
    assert {event.name for event in events} == {"cpu-clock"}
