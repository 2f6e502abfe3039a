"""V8's .cpuprofile and speedscope's JSON, against plain sums over the same files."""

import json
from collections import Counter

import pytest

from support.compiler import need_command

SCRIPT = """function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
function main() {
  for (const end = Date.now() + 100; Date.now() < end; ) fib(20);
}
main();
"""


def node(number, name, *children, url="file:///a%20b/x.js", **more):
    frame = {"functionName": name, "url": url, "lineNumber": number, "columnNumber": 0}
    return {"id": number, "callFrame": frame, "children": children, **more}


def v8(samples=(3, 2, 3, 4), deltas=(100, 200, 300, 400), **changes):
    ticks = [{"line": 8, "ticks": 1}, {"line": 9, "ticks": 1}]
    nodes = [
        node(3, "", hitCount=2, positionTicks=ticks),
        node(1, "(root)", 2, 4, url=""),
        node(2, "main", 3, hitCount=1),
        node(4, "(idle)", url="", hitCount=1),
    ]
    profile = {"nodes": nodes, "startTime": 5000, "endTime": 6000}
    return json.dumps(profile | {"samples": samples, "timeDeltas": deltas} | changes)


def speedscope(*profiles, **options):
    frames = [
        {"name": "main", "file": "/a.py", "line": 3},
        {"name": "f"},
        {"name": "g", "col": None},
    ]
    return json.dumps({"profiles": profiles, "shared": {"frames": frames}}, **options)


def sampled(weights=(1, 2, 4), unit="milliseconds", name="t", samples=([0, 1], [0], [0, 1])):
    return {"type": "sampled", "name": name, "unit": unit, "weights": weights, "samples": samples}


def evented(*events):
    rows = [{"at": at, "frame": frame, "type": kind} for kind, frame, at in events]
    return {"type": "evented", "name": "e", "unit": "seconds", "events": rows}


def by_name(result, key):
    sums = Counter()
    for row in result["functions"]:
        sums[row["name"]] += row[key]
    return +sums


def test_real_node(run, report, tmp_path):
    need_command("node")
    (tmp_path / "job.js").write_text(SCRIPT)
    run("node", "--cpu-prof", "--cpu-prof-name=out", "job.js")
    profile = json.loads((tmp_path / "out").read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in profile["nodes"]}
    expected, now, latest = Counter(), 0, 0
    for sample, delta in zip(profile["samples"], profile["timeDeltas"], strict=True):
        now += delta
        expected[names[sample]] += 1000 * max(now - latest, 0)
        latest = max(now, latest)
    result = report(tmp_path / "out")
    event = result["events"][0]
    assert (event["samples"], event["total"]) == (len(profile["samples"]), expected.total())
    own = by_name(result, "self")
    assert own["fib"] == expected["fib"] > 0
    assert by_name(result, "total")["main"] >= own["fib"] + own["main"]
    assert {row["file"] for row in result["functions"] if row["name"] == "fib"} == {
        str(tmp_path / "job.js")
    }


def test_v8_times_lines_and_idleness(fold, report):
    main = ("v8", "main_[j]")
    assert fold(v8(), "--lines") == {
        (*main, "anonymous@x.js:4 (x.js:8)_[j]"): 100_000,
        (*main, "anonymous@x.js:4 (x.js:9)_[j]"): 300_000,
        main: 200_000,
        ("v8", "(idle)", "[waiting: other]"): 400_000,
    }
    assert fold(v8(), "--state", "running").total() == 600_000
    assert fold(v8(), "--time", "0.00061-").frames().isdisjoint({"main_[j]"})
    assert "/a b/x.js" in {row["file"] for row in report(v8())["functions"]}


def test_v8_sample_out_of_order_takes_no_time_twice(events):
    assert events(v8(deltas=(500, -200, 300, 100))) == {"wall": ("nanoseconds", 4, 700_000)}


def test_v8_hits_without_samples(report):
    own = by_name(report(v8(samples=(), deltas=())), "self")
    assert (own["main"], own["anonymous@x.js:4"]) == (250_000, 500_000)


@pytest.mark.root
def test_real_py_spy(profile_python, report, tmp_path):
    profile_python("py-spy", "record", "-d", "1", "-r", "200", "-f", "speedscope", "-o", "out")
    document = json.loads((tmp_path / "out").read_text())
    names = [frame["name"] for frame in document["shared"]["frames"]]
    own, total = Counter(), Counter()
    for profile in document["profiles"]:
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
            own.update({names[frame]: round(weight * 1e9) for frame in stack[-1:]})
            total.update({names[frame]: round(weight * 1e9) for frame in stack})
    result = report(tmp_path / "out")
    assert by_name(result, "self")["fib"] == own["fib"] > 0
    for name in ("fib", "<module>"):
        assert by_name(result, "total")[name] == total[name]
    assert {row["kind"] for row in result["functions"]} == {"python"}


@pytest.mark.parametrize("options", [{}, {"sort_keys": True, "indent": 2}])
def test_speedscope_keys_in_any_order(fold, options):
    stacks = fold(speedscope(sampled(), sampled(unit="seconds", name="u"), **options), "--lines")
    assert {stack[-2:]: weight for stack, weight in stacks.items() if stack[-1] == "f"} == {
        ("main (a.py:3)", "f"): 5_005_000_000
    }
    assert stacks.total() == 7_007_000_000


def test_speedscope_events(report):
    profile = evented(
        ("O", 0, 1), ("O", 1, 1.5), ("C", 1, 3), ("C", 0, 4), ("O", 2, 9), ("C", 2, 10)
    )
    own = by_name(report(speedscope(profile)), "self")
    assert own == {"main": 1_500_000_000, "f": 1_500_000_000, "g": 1_000_000_000}


def test_speedscope_measures_are_not_added_together(events):
    profiles = [sampled(name=f"{kind} time profile for 7:0") for kind in ("CPU", "Wall")]
    profiles += [sampled(unit="bytes"), sampled(unit="none", weights=(0.25, 0.5, 0))]
    assert events(speedscope(*profiles)) == {
        "cpu": ("nanoseconds", 3, 7_000_000),
        "wall": ("nanoseconds", 3, 7_000_000),
        "memory": ("bytes", 3, 7),
        "samples": ("millionths", 3, 750_000),
    }


def test_our_own_speedscope_file_comes_back(stackwell, as_file, fold, report, tmp_path):
    chain = (
        "\t1 vfs_read ([kernel.kallsyms])\n\t2 py::f:/a.py (/tmp/perf-7.map)\n\t3 main (/app)\n\n"
    )
    source = as_file(f"app 7/8 1.0: 5 cpu-clock:\n{chain}app 7/8 1.1: 9 cycles:\n{chain}")
    stackwell("convert", source, "-o", "out.speedscope.json")
    for event in ("cpu-clock", "cycles"):
        before = report(source, "--event", event)
        after = report(tmp_path / "out.speedscope.json", "--event", event)
        assert (after["functions"], after["threads"]) == (before["functions"], before["threads"])


@pytest.mark.parametrize("text", [v8(), speedscope(sampled(), indent=1)], ids=["v8", "speedscope"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_people_save_it(fold, text, encoding):
    assert fold(("\n" + text).replace("\n", "\r\n").encode(encoding)) == fold(text)


def test_more_samples_than_are_held_in_memory(events):
    count = 300_000
    text = v8(samples=[2, 3] * count, deltas=[1, 2] * count)
    assert events(text, "--focus", "anonymous") == {"wall": ("nanoseconds", count, 2000 * count)}


DAMAGE = {
    "cut short at offset": v8()[:-30],
    "malformed JSON": v8() + "{}",
    "JSON, but malformed": '{"name": NaN, ' + speedscope(sampled())[1:],
    "4 samples, but 1 timeDeltas": v8(deltas=[1]),
    "node 9, which is missing": v8(samples=[9], deltas=[1]),
    "its own ancestor": v8(nodes=[node(3, "a", 2), node(2, "b", 3)]),
    "two nodes have the id 3": v8(nodes=[node(3, "a"), node(3, "b")]),
    "samples[] is not a number": v8(samples=["a"]),
    "nested over 1000 deep": v8()[:-1] + ', "x": ' + "[" * 2000,
    "longer than 4 MiB": v8(more="x" * (5 << 20)),
    "3 samples, but 1 weights": speedscope(sampled(weights=[1])),
    "negative": speedscope(sampled(weights=[1, -1, 1])),
    "lists only 3": speedscope(sampled(weights=[1], samples=[[7]])),
    "nor closes the innermost": speedscope(evented(("O", 0, 1), ("O", 1, 2), ("C", 0, 3))),
    "earlier than": speedscope(evented(("O", 0, 2), ("C", 0, 1))),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_named(refusal, message):
    assert message in refusal(DAMAGE[message])
