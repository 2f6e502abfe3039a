"""Traced calls, as sums and as a timeline, through the filters to reports and other formats."""

import json
import random
import re
from collections import Counter

import pytest

from support.compiler import need_command
from support.recording import MILLISECOND, START
from support.timeline import CALL_SUM, ENTER, LEAVE, Timeline

MODULES = {"main": "app.py", "callback": "app.py", "even": "myext.so", "odd": "myext.so"}
MODULES |= {"leaf": "myext.so", "other": "libother.so"}


class Calls(Timeline):
    cpu = -1

    def __init__(self):
        super().__init__()
        self.traced = self.type("traced")
        self.property("hook_cost.native", "1000")
        self.property("hook_cost.python", "20000")

    def frames(self, path):
        return [
            self.python(name, "/src/app.py", 1)
            if MODULES[name] == "app.py"
            else self.native(f"/lib/{MODULES[name]}", name)
            for name in path
        ]

    def add(self, tag, at, tid, path, *fields):
        thread, stack = self.thread(7, "app", tid), self.stack(self.frames(path))
        self.event(tag, at / 1000, thread, self.traced, stack, *fields)


def random_steps(tid):
    """(tag, millisecond, tid, path): a step each millisecond, with recursion and cycles."""
    chance = random.Random(tid)
    steps, path = [(ENTER, 0, tid, ("main",))], ("main",)
    while path:
        if len(steps) < 300 and (len(path) == 1 or chance.random() < 1 - len(path) / 9):
            path += (chance.choice(list(MODULES)[1:]),)
            steps.append((ENTER, len(steps), tid, path))
        else:
            steps.append((LEAVE, len(steps), tid, path))
            path = path[:-1]
    return steps


STEPS = sorted(random_steps(7) + random_steps(8), key=lambda step: step[1])


def expected(shows=lambda name: True, keeps=lambda at, tid, path: True):
    """(calls, self, total) of each function, in milliseconds, straight from the steps."""
    calls, own, total = Counter(), Counter(), Counter()
    for tag, at, tid, path in STEPS:
        after = path if tag == ENTER else path[:-1]
        shown = [name for name in after if shows(name)]
        if shown and keeps(at, tid, after):
            calls[after[-1]] += tag == ENTER and shows(after[-1])
            own[shown[-1]] += 1
            total.update(set(shown))
    return {name: (calls[name], own[name], total[name]) for name in total}


def expected_edges():
    return Counter(path[-2:] for tag, _, _, path in STEPS if tag == ENTER and path[1:])


@pytest.fixture(autouse=True)
def _traces(tmp_path):
    timeline, sums = Calls(), Calls()
    for tag, at, tid, path in STEPS:
        timeline.add(tag, at, tid, path)
        if after := path if tag == ENTER else path[:-1]:
            sums.add(CALL_SUM, 0, tid, after, int(tag == ENTER), MILLISECOND, MILLISECOND)
    timeline.save(tmp_path / "timeline.data")
    sums.save(tmp_path / "sums.data")


@pytest.fixture
def rows(stackwell):
    def read(*arguments):
        report = json.loads(stackwell("report", "--json", *arguments).stdout)
        return {
            row["name"]: (row["calls"], row["self"] / MILLISECOND, row["total"] / MILLISECOND)
            for row in report["functions"]
        }

    return read


FILTERS = {
    "": {},
    "--only-module myext*": {"shows": lambda name: MODULES[name] == "myext.so"},
    "--hide ^odd|main": {"shows": lambda name: name not in ("odd", "main")},
    "--focus callback": {"keeps": lambda at, tid, path: "callback" in path},
    "--thread 8": {"keeps": lambda at, tid, path: tid == 8},
}


@pytest.mark.parametrize("filters", FILTERS)
@pytest.mark.parametrize("name", ["sums.data", "timeline.data"])
def test_counts_and_times_are_exact_under_every_filter(stackwell, rows, name, filters):
    assert rows(name, *filters.split()) == expected(**FILTERS[filters])
    stackwell("convert", name, *filters.split(), "-o", "filtered.data")
    assert rows("filtered.data") == expected(**FILTERS[filters])


def test_calls_are_cut_to_the_time_asked_for(stackwell, rows):
    inside = expected(keeps=lambda at, tid, path: 100 <= at < 150)
    assert rows("timeline.data", "--time", "0.1-0.15") == inside
    stackwell("convert", "timeline.data", "--time", "0.1-0.15", "-o", "cut.data")
    assert rows("cut.data") == inside
    assert "seconds after" in stackwell("report", "timeline.data", "--time", "9-", status=1).stderr


def test_merged_timelines_add_up(rows):
    twice = {name: tuple(2 * n for n in row) for name, row in expected().items()}
    assert rows("timeline.data", "timeline.data") == twice


def test_lost_exits_and_continued_calls_do_not_shift_the_rest(rows, tmp_path):
    calls = Calls()
    calls.add(ENTER, 0, 7, ["main"], 1)
    calls.add(ENTER, 1, 7, ["main", "even"])
    calls.add(ENTER, 2, 7, ["main", "even"])
    calls.add(LEAVE, 4, 7, ["main", "odd"])
    calls.add(ENTER, 3, 7, ["main", "odd", "leaf"])
    calls.add(ENTER, 9, 8, ["other"])
    calls.save(tmp_path / "torn.data")
    assert rows("torn.data") == {
        "main": (0, 1, 9),
        "even": (2, 3, 3),
        "odd": (0, 0, 5),
        "leaf": (1, 5, 5),
        "other": (1, 0, 0),
    }


def test_the_report_reads_like_gprofs(stackwell, tmp_path):
    calls = Calls()
    path = ["main", "even", "odd", "even"]
    for depth, (count, own) in enumerate([(1, 2), (2, 4), (1000, 10), (998, 4)], 1):
        calls.add(CALL_SUM, 0, 7, path[:depth], count, own * MILLISECOND, 0)
    calls.save(tmp_path / "cycle.data")

    def lines(*options):
        text = stackwell("report", "cycle.data", *options).stdout
        return [" ".join(line.split()) for line in text.splitlines()]

    assert lines()[0] == "Traced: 2,001 calls, 20.0 ms of elapsed time"
    assert lines()[-4:] == [
        "Self Total Calls Self/call Total/call Module Function",
        "50.00% 10.0 ms 70.00% 14.0 ms 1,000 10.0 us 14.0 us myext.so odd",
        "40.00% 8.00 ms 90.00% 18.0 ms 1,000 8.00 us 9.00 ms myext.so even [998 recursive]",
        "10.00% 2.00 ms 100.00% 20.0 ms 1 2.00 ms 20.0 ms app.py main",
    ]
    assert lines("--only-module", "myext*")[-1].startswith("44.44% 8.00 ms 100.00% 18.0 ms 1,000 ")
    assert lines("--graph")[-8:-4] == [
        "40.00% 8.00 ms 90.00% 18.0 ms 1,000 myext.so even [998 recursive]",
        "90.00% 18.0 ms 2/1,000 app.py called by main",
        "20.00% 4.00 ms 998/1,000 myext.so called by odd",
        "70.00% 14.0 ms 1,000/1,000 myext.so calls odd",
    ]
    assert (
        "Note: The hooks cost 1.00 us per native call, 20.0 us per Python call: about 2.02 ms for"
        in " ".join(lines())
    )


def save_run(path, start, cpu_time=None):
    """2 ms of hooks in `main` and 4 ms in `even`, whose thread also sleeps for ten seconds."""
    calls = Calls()
    calls.property("start", str(start))
    if cpu_time:
        calls.property("hook_time.python", f"{start} 100 {2 * MILLISECOND}")
        calls.property("hook_time.native", f"{start} 4000 {4 * MILLISECOND}")
        calls.property("traced_cpu", f"{start} {cpu_time * MILLISECOND}")
    calls.add(CALL_SUM, 0, 7, ["main"], 100, 3 * MILLISECOND, 0)
    calls.add(CALL_SUM, 0, 8, ["even"], 4000, 10_000 * MILLISECOND, 0)
    calls.save(path)


@pytest.mark.parametrize(
    ("arguments", "shown", "whole"),
    [
        ("a.data", "6.00 ms", (6, 8, 75)),
        ("a.data --thread 7", "2.00 ms", (6, 8, 75)),
        ("a.data --only-module myext*", "4.00 ms", (6, 8, 75)),
        ("filtered.data", "2.00 ms", (6, 8, 75)),
        ("a.data b.data", "12.0 ms", (12, 48, 25)),
        ("overestimated.data", "6.00 ms", (5, 5, 100)),
        ("old.data", "6.00 ms", None),
        ("a.data old.data", "12.0 ms", None),
        ("old.data a.data --thread 7", "4.00 ms", None),
        ("a.data a.data", "12.0 ms", None),
    ],
)
def test_the_hooks_share_is_of_the_cpu_time_of_whole_runs(
    stackwell, tmp_path, arguments, shown, whole
):
    save_run(tmp_path / "a.data", START, cpu_time=8)
    save_run(tmp_path / "overestimated.data", START, cpu_time=5)
    save_run(tmp_path / "b.data", START + 1, cpu_time=40)
    save_run(tmp_path / "old.data", START + 2)
    stackwell("convert", "a.data", "--thread", "7", "-o", "filtered.data")
    [note] = re.findall("The hooks cost .*", stackwell("report", *arguments.split()).stdout)
    report = json.loads(stackwell("report", "--json", *arguments.split()).stdout)
    assert f"about {shown} for the calls shown" in note
    if whole:
        hooks, cpu_time, share = whole
        assert report["hook_time"] == hooks * MILLISECOND
        assert report["traced_cpu_time"] == cpu_time * MILLISECOND
        assert f"of CPU time ({share}%)" in note
    else:
        assert "%" not in note
        assert not {"hook_time", "traced_cpu_time"} & set(report)


@pytest.mark.parametrize("name", ["sums.data", "timeline.data"])
def test_every_graph_has_the_true_counts(stackwell, run, name):
    report = json.loads(stackwell("report", "--json", "--graph", name).stdout)
    names = [row["name"] for row in report["functions"]]
    edges = {(names[e["caller"]], names[e["callee"]]): e["calls"] for e in report["graph"]}
    assert edges == expected_edges()

    stackwell("convert", name, "-o", "callgrind.out.1", "-o", "out.dot")
    options = ["--auto=no", "--threshold=100", "--inclusive=yes", "--tree=calling"]
    text = run(need_command("callgrind_annotate"), *options, "callgrind.out.1").stdout
    edges, totals = {}, {}
    for cost, mark, function, count in re.findall(
        r"^ *([\d,]+) .*?([*>]) +\S+:(\w+)(?: \((\d+)x\))?", text, re.MULTILINE
    ):
        if mark == "*":
            caller = function
            totals[function] = int(cost.replace(",", "")) / MILLISECOND
        elif function != "main":
            edges[caller, function] = int(count)
    assert edges == expected_edges()
    assert totals == {function: row[2] for function, row in expected().items()}

    graph = json.loads(run(need_command("dot"), "-Tjson", "out.dot").stdout)
    names = [re.match(r"\w+", box["label"])[0] for box in graph["objects"]]
    assert expected_edges() == {
        (names[arrow["tail"]], names[arrow["head"]]): int(arrow["label"].split()[-2])
        for arrow in graph["edges"]
    }


def test_sampled_time_adds_no_call_to_callgrind(stackwell, tmp_path):
    profile = Timeline()
    thread, clock = profile.thread(7, "app"), profile.type("cpu-clock")
    work = profile.native("/app", "work", file="/app.c", line=9)
    sites = [profile.native("/app", "main", file="/app.c", line=line) for line in (3, 4)]
    profile.sample(0, thread, [sites[0], work])
    profile.event(CALL_SUM, 0, thread, clock, profile.stack([sites[1], work]), 50, 0, 0)
    profile.save(tmp_path / "pg.data")
    text = stackwell("convert", "pg.data", "--to", "callgrind", "-o", "-").stdout
    assert re.findall(r"calls=(\d+) .*\n(\d+) (\d+)", text)[1:] == [("50", "4", "1000000")]


@pytest.mark.parametrize("filters", ["--only-module myext*", "--focus odd --time 0.1-0.2"])
def test_a_filtered_timeline_still_nests(ctf, stackwell, rows, tmp_path, filters):
    stackwell("convert", "timeline.data", *filters.split(), "-o", "out.trace.json")
    slices = json.loads((tmp_path / "out.trace.json").read_text())["traceEvents"]
    chrome = [(e["tid"], e["ts"] / 1000, e.get("name")) for e in slices if e["ph"] in "BE"]
    trace_compass = [
        (e.fields["vtid"], e.time / MILLISECOND, e.name == "func_entry" and e.fields["function"])
        for e in ctf("timeline.data", *filters.split()).events
    ]
    wanted = {name: row[1] for name, row in rows("timeline.data", *filters.split()).items()}
    for steps in (chrome, trace_compass):
        stacks, latest, own = {7: [], 8: []}, {}, Counter()
        for tid, at, entered in steps:
            if stacks[tid]:
                own[stacks[tid][-1]] += at - latest[tid]
            latest[tid] = at
            stacks[tid] = [*stacks[tid], entered.split()[0]] if entered else stacks[tid][:-1]
        assert (own, stacks) == (wanted, {7: [], 8: []})


@pytest.mark.parametrize("form", ["folded", "pprof", "perf-script"])
def test_a_timeline_reaches_the_formats_of_samples(stackwell, form):
    stackwell("convert", "timeline.data", "--to", form, "-o", "out")
    report = json.loads(stackwell("report", "--json", "out").stdout)
    own = {row["name"]: row["self"] / MILLISECOND for row in report["functions"]}
    assert own == {name: row[1] for name, row in expected().items()}


def test_sums_on_a_time_axis_ask_for_a_timeline(stackwell):
    assert "--timeline" in stackwell("convert", "sums.data", "-o", "a.ctf", status=1).stderr
