"""cProfile's files give the figures that Python's own pstats reads from them."""

import itertools
import json
import marshal
import pstats
import random
from collections import Counter

import pytest

from support.paths import ROOT

TANGLE = ROOT / "tests" / "programs" / "formats" / "tangle.py"
UNKNOWN = "[calls not known]"


def nanoseconds(seconds):
    return round(seconds * 1e9)


def figures(result):
    return {
        row["name"]: (row["calls"], row.get("recursive_calls", 0), row["self"], row["total"])
        for row in result["functions"]
    }


def stats_of(stacks):
    """What cProfile would write, if each stack's leaf had run for so many microseconds."""
    stats = {}
    for path in {stack[:end] for stack in stacks for end in range(1, len(stack) + 1)}:
        own = stacks.get(path, 0) / 1e6
        total = sum(time for stack, time in stacks.items() if stack[: len(path)] == path) / 1e6
        is_first = path[-1] not in path[:-1]
        row = stats.setdefault(("a.py", 1, path[-1]), [0, 0, 0, 0, {}])
        row[:4] = row[0] + is_first, row[1] + 1, row[2] + own, row[3] + total * is_first
        if len(path) > 1:
            is_first = path[-2:] not in itertools.pairwise(path[:-1])
            old = row[4].get(("a.py", 1, path[-2]), (0, 0, 0, 0))
            more = 1, is_first, own, total * is_first
            row[4]["a.py", 1, path[-2]] = tuple(map(sum, zip(old, more, strict=True)))
    return {key: tuple(row) for key, row in stats.items()}


def expected_figures(stats):
    return {
        name: (calls, calls - primitive, nanoseconds(own), nanoseconds(total))
        for (_, _, name), (primitive, calls, own, total, _) in stats.items()
    }


def test_real_file_of_each_python(run, python, report, tmp_path):
    run(python, "-m", "cProfile", "-o", "out.prof", TANGLE, "12")
    stats = pstats.Stats(str(tmp_path / "out.prof"))
    result = report(tmp_path / "out.prof", "--graph")
    ours = figures(result)
    own_code = {key: row for key, row in stats.stats.items() if key[0] == str(TANGLE)}
    for name, row in expected_figures(own_code).items():
        assert name == "<module>" or ours[name] == pytest.approx(row, abs=200), name
    assert (ours["fib"][:2], ours["odd"][:2], ours["wrapper"][:2]) == (
        (465, 464),
        (500, 480),
        (3, 1),
    )
    assert result["events"][0]["calls"] == stats.total_calls
    # The import machinery is a cycle of dozens of functions.
    totals = Counter(
        (row["calls"], row["self"], row["total"] // 10**5) for row in result["functions"]
    )
    for key, (_, calls, own, total, _) in stats.stats.items():
        near = nanoseconds(total) // 10**5
        assert any(totals[calls, nanoseconds(own), near + step] for step in (-1, 0, 1)), key
    names = [row["name"] for row in result["functions"]]
    edges = {(names[edge["caller"]], names[edge["callee"]]): edge for edge in result["graph"]}
    assert edges["main", "even"]["calls"] == 20
    assert edges["outer", "fib"]["total"] == ours["fib"][3]
    assert {"list.append", "str.join"} <= set(names)


@pytest.mark.parametrize("seed", range(12))
def test_any_cycles_keep_their_totals_and_calls(report, seed):
    chance = random.Random(seed)
    names = "abcdefghijkl"[: 3 + seed]
    stacks = {
        ("main", *chance.choices(names, k=chance.randrange(7))): chance.randrange(1, 10**5)
        for _ in range(40)
    }
    stats = stats_of(stacks)
    ours = figures(report(marshal.dumps(stats)))
    ours.pop(UNKNOWN, None)
    assert ours == expected_figures(stats)


@pytest.mark.parametrize("version", [2, 4])
def test_a_shared_callee_is_divided_by_the_cost_of_each_caller(fold, version):
    stacks = {("m", "a", "s", "t"): 60, ("m", "a", "s"): 30, ("m", "b", "s", "t"): 20}
    found = fold(marshal.dumps(stats_of(stacks | {("m", "b", "s"): 10}), version))
    assert {"".join(name[0] for name in stack[1:]): time for stack, time in found.items()} == {
        "mast": 60_000,
        "mas": 30_000,
        "mbst": 20_000,
        "mbs": 10_000,
    }


def test_every_output_says_that_the_stacks_are_estimates(stackwell, as_file):
    source = as_file(marshal.dumps(stats_of({("a", "b"): 5})))
    assert "stacks are estimated from a call graph" in stackwell("report", source).stdout
    for output in ("a.folded", "a.svg", "a.speedscope.json", "a.data", "a.pb.gz"):
        assert "stacks are estimates" in stackwell("convert", source, "-o", output).stderr
    assert "stacks are estimates" in stackwell("diff", source, source, "-o", "d.folded").stderr
    for kept in ("a.data", "a.pb.gz"):
        assert "stacks are estimates" in stackwell("convert", kept, "-o", "-").stderr


def test_time_of_functions_that_cprofile_drops_stays_with_their_caller(
    run, system_python, report, tmp_path
):
    (tmp_path / "twins.py").write_text(
        "def main():\n    (lambda: sum(range(99999)))(); (lambda: sum(range(99999)))()\nmain()\n"
    )
    run(system_python, "-m", "cProfile", "-o", "out.prof", "twins.py")
    expected = expected_figures(pstats.Stats(str(tmp_path / "out.prof")).stats)
    ours = figures(report(tmp_path / "out.prof"))
    for name in ("main", "<lambda>"):
        assert ours[name] == pytest.approx(expected[name], abs=200)
    assert ours["sum"][3] == pytest.approx(ours["<lambda>"][3] + ours[UNKNOWN][3], rel=0.2)


@pytest.mark.parametrize("callers", [lambda row: {}, lambda row: dict.fromkeys(row, 1)])
def test_totals_hold_where_callers_are_missing_or_only_counted(report, callers):
    stats = stats_of({("m", "a", "s"): 90, ("m", "b", "s"): 10, ("m", "b"): 5})
    result = report(marshal.dumps({key: (*row[:4], callers(row[4])) for key, row in stats.items()}))
    assert expected_figures(stats).items() <= figures(result).items()
    assert "each caller's calls is missing" in json.dumps(result["notes"])


def test_counts_of_a_sampled_file_are_no_calls(report):
    main, first, second = ("a.py", 9, "main"), ("a.py", 2, "step"), ("a.py", 3, "step")
    stats = {
        main: (0, 7, 0.0, 0.007, {}),
        first: (3, 3, 0.003, 0.003, {main: 3}),
        second: (4, 4, 0.004, 0.004, {main: 4}),
        ("__sampled__",): True,
    }
    result = report(marshal.dumps(stats))
    assert result["events"][0]["samples"] == 7
    assert {row["name"]: (row["total"], row.get("calls")) for row in result["functions"]} == {
        "main": (7_000_000, None),
        "step": (7_000_000, None),
    }


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "cut short at offset"),
        (lambda data: marshal.dumps({("a.py", 1, "f"): (1, 1, "x", 0.0, {})}), "not that of a"),
        (lambda data: marshal.dumps({("a", 1, compile("", "", "exec")): 1}), "-m cProfile"),
        (lambda data: marshal.dumps({("a.py", 1, "f"): (1, 1, 1e99, 1e99, {})}), "64 bits"),
    ],
)
def test_damage_is_named(refusal, damage, message):
    assert message in refusal(damage(marshal.dumps(stats_of({("a", "b"): 5}))))


def test_addresses_in_the_labels_of_builtins_do_not_fail_a_gate(stackwell, report, tmp_path):
    for name, base in (("old", 0x7F1000), ("new", 0x7F9000)):
        labels = [f"<built-in method __new__ of type object at {base + at:#x}>" for at in (0, 64)]
        labels.append(f"<function Random.seed at {base + 128:#x}>")
        main = ("a.py", 1, "main")
        stats = {main: (1, 1, 1.0, 7.0, {})}
        for cost, label in enumerate(labels, 1):
            stats["~", 0, label] = (5, 5, cost, cost, {main: (5, 5, cost, cost)})
        (tmp_path / name).write_bytes(marshal.dumps(stats))
    assert {name: row[2] for name, row in figures(report(tmp_path / "new")).items()} == {
        "main": 10**9,
        "__new__": 10**9,
        "__new__#2": 2 * 10**9,
        "<function Random.seed>": 3 * 10**9,
    }
    stackwell("diff", "old", "new", "--fail-above", "0")


def test_diff_does_not_list_every_function_that_differs_by_a_microsecond(stackwell, tmp_path):
    for name, each, big in (("old", 5, 10**6), ("new", 6, 2 * 10**6)):
        stacks = {("main", f"f{n}"): each for n in range(100)} | {("main", "big"): big}
        (tmp_path / name).write_bytes(marshal.dumps(stats_of(stacks)))
    table = stackwell("diff", "old", "new").stdout
    assert "big" in table
    assert "and 85 more" in table


@pytest.mark.parametrize("name", ["out.pb.gz", "out.speedscope.json"])
def test_a_copy_without_counts_does_not_claim_zero_calls(stackwell, tmp_path, name):
    (tmp_path / "in").write_bytes(marshal.dumps(stats_of({("main", "f"): 2000})))
    stackwell("convert", "in", "-o", name)
    assert "Traced:   2.00 ms of elapsed time" in stackwell("report", name).stdout
