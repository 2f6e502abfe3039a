"""Files of callgrind and cachegrind give the figures of callgrind_annotate and cg_annotate."""

import re
from collections import Counter

import pytest

from support.compiler import need_command

HEAD = "events: Ir Dr\nfl=a.c\n"
CALLS = HEAD + "fn=main\n3 10 1\ncfn=work\ncalls=2 7\n4 30 5\nfn=work\n7 30 5\n"


@pytest.fixture
def valgrind(run, build, tmp_path):
    def profile(tool, *options):
        need_command("valgrind")
        program = build.program("formats/tangle.c", "-O0")
        run("valgrind", "-q", f"--tool={tool}", f"--{tool}-out-file=out", *options, program)
        return tmp_path / "out"

    return profile


def annotated(run, *command):
    """The first column. A function has a row for each of its files, and for its recursion."""
    text = run(*command).stdout.replace(",", "")
    rows = re.findall(r"^ *(\d+) \([ \d.]+%\)  [^:\n]+:(\S+?)('2)?( \[.*\])?$", text, re.MULTILINE)
    return [(name, int(cost), recursion, module) for cost, name, recursion, module in rows]


def own_costs(rows):
    costs = Counter()
    for name, cost, *_ in rows:
        costs[name] += cost
    return costs


def our_own_costs(result):
    return own_costs((row["name"].split(" (")[0], row["self"]) for row in result["functions"])


def test_real_callgrind(valgrind, run, report):
    path = valgrind("callgrind")
    tool = ("callgrind_annotate", "--threshold=100", "--auto=no")
    result = report(path)
    assert result["events"][0]["total"] == int(re.search(r"totals: (\d+)", path.read_text())[1])
    theirs = own_costs(annotated(run, *tool, path))
    assert len(theirs) > 100
    assert theirs.items() <= our_own_costs(result).items()

    rows = {row["name"]: row for row in result["functions"]}
    inclusive = annotated(run, *tool, "--inclusive=yes", path)
    totals = {name: cost for name, cost, recursion, module in inclusive if module and not recursion}
    for name in ("main", "fib", "even", "odd", "compare", "qsort", "_dl_start", "dl_main"):
        assert rows[name]["total"] == totals[name], name
    counts = [
        (rows[name]["calls"], rows[name]["recursive_calls"]) for name in ("fib", "even", "odd")
    ]
    assert counts == [(1973 + 67, 1972 + 66), (21, 20), (20, 19)]
    assert not result["gaps"]


def test_options_of_callgrind_change_no_figure(valgrind, report):
    def figures(*options):
        rows = report(valgrind("callgrind", *options), "--lines")["functions"]
        return {
            (row["name"], row.get("line")): (row["self"], row["calls"])
            for row in rows
            if (row["file"] or "").endswith("tangle.c")
        }

    plain = figures()
    assert plain["compare", 23][0] > 0
    assert plain == figures(
        "--dump-instr=yes", "--collect-jumps=yes", "--combine-dumps=yes", "--dump-before=qsort"
    )


def test_real_cachegrind(valgrind, run, report):
    path = valgrind("cachegrind", "--cache-sim=yes", "--LL=262144,8,64")
    summary = re.search(r"summary: (.*)", path.read_text())[1].split()
    result = report(path, "--event", "D1mr")
    assert [event["total"] for event in result["events"]] == list(map(int, summary))
    command = ("cg_annotate", "--show=D1mr", "--sort=D1mr", "--threshold=0", "--auto=no", path)
    theirs = +own_costs(annotated(run, *command))
    assert len(theirs) > 20
    assert theirs.items() <= our_own_costs(result).items()
    assert "holds no callers" in result["notes"][0]


def test_our_own_file_gives_back_totals_in_cycles(stackwell, as_file, report, tmp_path):
    source = as_file("f (a.py);g (a.py);f (a.py) 50\nf (a.py) 7\nh (b.py);g (a.py) 3\n")
    stackwell("convert", source, "-o", "out.callgrind")
    before, after = report(source), report(tmp_path / "out.callgrind")
    assert after["functions"] == before["functions"]
    assert after["event"] == "samples"


def test_events_with_units_threads_and_numbers_of_every_form(events, report):
    text = (
        "version: 1\ncreator: xdebug 3\ncmd: /srv/a.php\npositions: instr line\n"
        "event: t : wall (elapsed us)\nevents: Time_(10ns) Memory_(bytes) t\n"
        "thread: 1\nfl=(1) a.php\nfn=(1) {main}\n0x10 5 2 . 0x10\n+4 * 1 64\n"
        "thread: 2\nfl=(1)\nfn=(1)\n-2 +1 4\n"
    )
    assert events(text) == {
        "Time_(10ns)": ("nanoseconds", 0, 70),
        "Memory_(bytes)": ("bytes", 0, 64),
        "t": ("nanoseconds", 0, 16_000),
    }
    result = report(text, "--lines")
    assert {row["line"]: row["self"] for row in result["functions"]} == {5: 30, 6: 40}
    assert {row["tid"]: row["total"] for row in result["threads"]} == {1: 30, 2: 40}


@pytest.mark.parametrize(
    "saved",
    [CALLS.replace("\n", "\r\n").encode("utf-16"), ("\ufeff" + CALLS.rstrip()).encode()],
    ids=["utf-16", "no last newline"],
)
def test_text_as_people_save_it(report, saved):
    assert report(saved) == report(CALLS)


@pytest.mark.parametrize("rest", ["", "cfn=work\ncalls=2 7\n", "cf", "totals: 41\n"])
def test_a_cut_file_is_told(report, rest):
    result = report("creator: callgrind-3.19\n" + CALLS + rest)
    assert re.search("cut short|add up to 40, not to the 41", result["notes"][0])
    assert result["events"][0]["total"] == 40


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "fn=(4)\n", "line 3 refers to a number"),
        (HEAD + "fn=f\n1 2 3 4\n", "line 4 has more costs"),
        (HEAD + "fn=f\n1 -2\n", "stackwell diff"),
        (HEAD + "fn=f\ncalls=1 2\n1 2\n", "without a callee"),
        (HEAD + "fn=f\ncfn=g\ncalls=1 2\nfn=g\n", "line 6 follows a call"),
        ("version: 2\n" + CALLS, "version"),
    ],
)
def test_damage_is_named(refusal, text, message):
    assert message in refusal(text)


def test_the_empty_file_beside_those_of_threads_is_skipped(stackwell, tmp_path):
    head = "# callgrind format\nversion: 1\npid: 7\n"
    (tmp_path / "out.7").write_text("")
    for thread in (1, 2):
        text = f"{head}thread: {thread}\nevents: Ir\nfn=work\n1 {thread * 100}\n"
        (tmp_path / f"out.7-0{thread}").write_text(text)
    assert "300 of Ir" in stackwell("report", "out.7", "out.7-01", "out.7-02").stdout
    assert "out.7: is empty" in stackwell("report", "out.7", "out.7-02", status=1).stderr
