"""Chrome traces, in Perfetto's own UI. Opening one is slow, so the scenes are merged into one."""

import struct

import pytest

from support import recording
from support.perfetto import Perfetto
from support.processes import Runner
from support.recording import MILLISECOND, START
from support.timeline import SIGNED, STRING, Timeline, field, traced_calls

SLICES = (
    "from slice join thread_track on track_id = thread_track.id"
    " join thread using (utid) join process using (upid)"
)


def jitter():
    timeline = Timeline()
    thread = timeline.thread(20, "app")
    main, left, right = (timeline.native("/app", name) for name in ("main", "left", "right"))
    for at, leaf in [(1, left), (2.1, left), (2.9, right), (4.2, right), (10, right)]:
        timeline.sample(at / 1000, thread, [main, leaf])
    timeline.sample(0.011, thread, [])
    return timeline


def cycles():
    timeline = Timeline()
    event_type = timeline.type("cycles", "count")
    for at, name in [(1, "a"), (1.25, "b"), (1.5, "c"), (50, "d")]:
        frames = [timeline.native("/app", name)]
        timeline.sample(at / 1000, timeline.thread(30, "app"), frames, 10**9, event_type)
    return timeline


def one_sample(name, seconds):
    timeline = Timeline()
    timeline.sample(seconds, timeline.thread(40, "app"), [timeline.native("/app", name)])
    return timeline


def idle():
    timeline = Timeline()
    for cpu in range(2):
        timeline.cpu = cpu
        timeline.sample(0.001, timeline.thread(0, "swapper"), [timeline.native("[kernel]", "idle")])
    return timeline


def switches():
    timeline = Timeline()
    switch = timeline.tracepoint_type(
        "sched:sched_switch",
        field("prev_comm", 0, 8, STRING),
        field("prev_pid", 8, 4, bits=SIGNED),
        field("next_pid", 12, 4, bits=SIGNED),
    )
    timeline.cpu = 1
    for at, (previous, following) in enumerate([(0, 55), (55, 56), (56, 0), (0, 55), (57, 0)]):
        payload = struct.pack("<8s2i", b"task<%d>" % previous, previous, following)
        timeline.tracepoint(at, timeline.thread(previous, "task"), switch, payload)
    return timeline


@pytest.fixture(scope="module")
def query(browser, stackwell_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("perfetto")
    scenes = [recording.example(), recording.hostile(), traced_calls(), jitter(), cycles()]
    scenes += [one_sample("late", 9), one_sample("early", 1), idle(), switches()]
    for index, scene in enumerate(scenes):
        (folder / str(index)).write_bytes(scene.to_bytes())
    with Runner(folder, [stackwell_path]) as stackwell:
        stackwell("convert", *range(len(scenes)), "-o", "a.trace.json")
    with browser.new_context(offline=True, service_workers="block") as context:
        context.set_default_timeout(120_000)
        perfetto = Perfetto(context)
        perfetto.open(folder / "a.trace.json")
        yield perfetto.query


def slices_of(query, pid):
    """The name, start and length of each, in milliseconds."""
    columns = f"slice.name, (ts - {START}) / 1e6, dur / 1e6"
    return query(f"select {columns} {SLICES} where pid = {pid} order by ts, depth")


@pytest.mark.slow
def test_perfetto_has_no_complaint(query):
    assert query("select name from stats where value and severity != 'info'") == []
    assert query("select name from slice where dur < 0") == []


def test_totals_survive_and_each_event_has_its_row(query):
    columns = "pid, process.name, thread.name, sum(extract_arg(slice.arg_set_id, 'args.weight'))"
    assert query(f"select {columns} {SLICES} where pid in (100, 200) and not depth group by 3") == [
        (200, "child", "child (cpu-clock)", MILLISECOND),
        (100, "python3", "python3 (cpu-clock)", 7 * MILLISECOND),
        (100, "python3", "python3 100 (page-faults)", 2),
        (100, "python3", "worker 1 (cpu-clock)", 2 * MILLISECOND),
    ]
    assert query("select sum(dur), depth from slice where name = 'mix'") == [(4 * MILLISECOND, 2)]
    lost = "select extract_arg(arg_set_id, 'args.count') from slice where name = 'lost samples'"
    assert query(lost) == [(7,)]


def test_samples_join_despite_jitter_but_not_across_a_sleep(query):
    assert slices_of(query, 20) == [
        ("main", 0, 4),
        ("left", 0, 2),
        ("right", 2, 2),
        ("main", 9, 1),
        ("right", 9, 1),
        ("[no frames]", 10, 1),
    ]


def test_counts_take_their_width_from_the_spacing(query):
    expected = [("a", 0.75, 0.25), ("b", 1, 0.25), ("c", 1.25, 0.25), ("d", 49.5, 0.5)]
    assert slices_of(query, 30) == expected


def test_merged_inputs_keep_their_times(query):
    assert slices_of(query, 40) == [("early", 999, 1), ("late", 8999, 1)]


def test_the_idle_task_has_a_row_for_each_cpu(query):
    rows = query(f"select thread.name, ts {SLICES} where slice.name = 'idle' order by 1")
    assert rows == [(f"swapper on CPU {cpu} (cpu-clock)", START) for cpu in range(2)]


def test_calls_are_exact(query):
    assert slices_of(query, 7) == [("main", 0, 10), ("work", 1, 2), ("work", 4, 3)]


def test_tracepoints_keep_their_fields_and_switches_fill_the_cpus(query):
    turns = f"select slice.name, dur / 1e9 {SLICES} where thread.name = 'CPU 1' order by ts"
    assert query(turns) == [("task<55>", 1), ("task<56>", 1)]
    next_pid = "extract_arg(arg_set_id, 'args.fields.next_pid')"
    marks = query(f"select {next_pid} from slice where name = 'sched:sched_switch' order by ts")
    assert marks == [(55,), (56,), (0,), (55,), (0,)]


def test_hostile_names_stay_text(query, printable_names):
    rows = query(f"select slice.name, process.name {SLICES} where depth and pid < 7 order by pid")
    # This version of Perfetto leaves an escaped backslash as two.
    found = [[name.replace("\\\\", "\\") for name in row] for row in rows]
    assert found == [[name, name] for name in printable_names]
