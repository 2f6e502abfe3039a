"""stackwell diff with several runs on a side: the gate, the leads, --per and Markdown."""

import json
import random
from collections import Counter

import cmarkgfm
import pytest

from support import recording
from support.paths import PROGRAMS

MILLISECOND = 1_000_000


def folded(stacks):
    return "".join(f"{stack} {weight}\n" for stack, weight in stacks.items())


def flat(count):
    """Sixty functions of equal cost, with so many samples in all."""
    return {f"app;main;f{n}": count // 60 + (n < count % 60) for n in range(60)}


@pytest.fixture
def diff(stackwell, tmp_path):
    def compare(before, after, *options, status=0):
        words = []
        for side, runs in (("a", before), ("b", after)):
            for number, stacks in enumerate(runs):
                (tmp_path / f"{side}{number}").write_text(folded(stacks))
                words.append(f"{side}{number}")
        words.insert(len(before), "--vs")
        return stackwell("diff", *words, *options, status=status)

    return compare


def leads(result):
    rows = json.loads(result.stdout)["functions"]
    return [(row["name"], row["total"]["verdict"]) for row in rows if row["leads"]]


def first_row(result):
    return result.stdout.split("Function\n")[1].splitlines()[0].split()


def test_a_slowdown_that_is_spread_evenly_fails_the_gate(diff):
    before = [flat(count) for count in (1000, 1010, 1020)]
    after = [flat(count) for count in (1120, 1130, 1140)]
    result = diff(before, after, "--fail-above", "8", status=3)
    assert "has grown by 12.00% of the total before" in result.stderr
    assert "1,000 to 1,020 samples in a run" in result.stdout
    diff(before, after, "--fail-above", "12")
    diff(after, before, "--fail-above", "0")
    diff(before, after, "--fail-above", "0", "--shares")


def test_one_run_of_twice_the_work_fails_the_gate(diff):
    result = diff([flat(300)], [flat(600)], "--fail-above", "5", status=3)
    assert "has grown by 100.00%" in result.stderr
    assert "One run on each side cannot show how much runs vary" in result.stdout


def test_a_disturbed_run_neither_hides_a_slowdown_nor_makes_one(diff):
    def runs(*counts):
        return [flat(count) for count in counts]

    diff(runs(1000, 1150, 1010), runs(1120, 1130, 1125), "--fail-above", "8", status=3)
    diff(runs(1000, 1010, 1005), runs(1130, 1010, 1140), "--fail-above", "8")


@pytest.mark.parametrize(("before", "after"), [(2, 2), (3, 3), (5, 2), (1, 4)])
def test_the_noise_of_the_whole_is_exceeded_once_in_twenty(diff, before, after):
    sides = [
        [{"app;f": first + 1000 * run, "app;g": 99} for run in range(count)]
        for first, count in ((99_901, before), (99_902, after))
    ]
    excess = sum(range(before)) + sum(range(after))
    factor = json.loads(diff(*sides, "--json").stdout)["overall"]["noise"] / excess
    chance = random.Random(1)

    def is_exceeded():
        old, new = ([chance.expovariate(1) for _ in range(count)] for count in (before, after))
        rest = sum(old) + sum(new) - before * min(old) - after * min(new)
        return min(new) - min(old) > factor * rest

    assert sum(is_exceeded() for _ in range(20_000)) == pytest.approx(1000, abs=120)


@pytest.mark.parametrize(("runs", "limit"), [(2, 9.925), (3, 4.604), (6, 3.169)])
def test_the_noise_of_a_share_is_that_of_students_test(diff, runs, limit):
    half = 5 * 10**11
    shifts = [(2 * n - runs + 1) * 10**10 for n in range(runs)]
    side = [{"app;f": half + shift + 1, "app;g": half - shift - 1} for shift in shifts]
    variance = sum(shift**2 for shift in shifts) / (runs - 1)
    noise = json.loads(diff(side, side, "--json").stdout)["functions"][0]["noise"]
    assert noise == pytest.approx(limit * (variance * 2 / runs) ** 0.5 / half * 50, rel=1e-3)


def test_runs_that_vary_widely_pass_and_say_that_they_cannot_tell(diff):
    def runs(*counts):
        return [{"app;main;f": count, "app;main;g": 5001} for count in counts]

    before, after = runs(80_000, 100_000, 120_000), runs(90_000, 115_000, 140_000)
    assert "More runs, or longer ones" in diff(before, after, "--fail-above", "5").stdout
    diff(before[1:2], after[1:2], "--fail-above", "5", status=3)


def test_chance_and_a_changing_machine_rarely_fail_the_gate(diff):
    chance = random.Random(2)

    def run(factor):
        count = round(2000 * factor * (1 + chance.expovariate(50)))
        names = chance.choices(range(100), [1 / (n + 1) for n in range(100)], k=count)
        return {f"app;main;f{name}": samples for name, samples in Counter(names).items()}

    for _ in range(10):
        before = [run(1) for _ in range(3)]
        diff(before, [run(1) for _ in range(3)], "--fail-above", "8")
        diff(before, [run(1.15) for _ in range(3)], "--fail-above", "8", status=3)


def test_a_side_has_the_cost_of_its_fastest_run_and_the_shares_of_all(diff):
    before = [{"app;f": f, "app;g": g} for f, g in ((990, 1010), (1030, 1010), (1010, 1010))]
    result = json.loads(diff(before, [{"app;f": 2000, "app;g": 1000}], "--json").stdout)
    first = result["functions"][0]
    assert (first["name"], first["before"]["self"], first["after"]["self"]) == ("f", 1000, 2000)
    assert first["change"] == pytest.approx(50)
    assert [run["total"] for run in result["before"]["runs"]] == [2000, 2040, 2020]


def test_per_compares_the_cost_of_an_item(diff):
    before = [{"app;parse": 1001 * MILLISECOND, "app;send": 1000 * MILLISECOND}]
    more = [{"app;parse": 3003 * MILLISECOND, "app;send": 3000 * MILLISECOND}]
    fewer = [{"app;parse": 1001 * MILLISECOND, "app;send": 500 * MILLISECOND}]
    diff(before, more, "--fail-above", "0", "--per", "1000:3000")
    result = diff(before, fewer, "--fail-above", "20", "--per", "1000:500", status=3)
    assert "from 2,001,000 to 3,002,000 for each of 1000 and 500 items" in result.stdout
    assert first_row(result)[2:5] == ["grown", "1,001,000", "2,002,000"]
    assert "parse has grown by 50.02%" in result.stderr


def python_job(transform, *, outer="main", clean=1000):
    """`transform` has no self time. It only calls NumPy, which spends it in many places."""
    root = f"python3;<module> (/src/job.py);{outer} (/src/job.py)"
    numpy = "sort (/venv/lib/python3.11/site-packages/numpy/core.py)"
    stacks = {f"{root};load (/src/job.py)": 4000}
    stacks |= {f"{root};transform (/src/job.py);{numpy};k{n}": transform // 20 for n in range(20)}
    stacks[f"{root};clean (/src/job.py);{numpy};k0"] = clean
    return {stack: weight for stack, weight in stacks.items() if weight}


def test_the_function_that_was_changed_leads_though_it_has_no_self_time(diff):
    result = diff([python_job(4000)], [python_job(1800)])
    assert first_row(result)[2:] == ["shrunk", "4,000", "1,800", "-55%", "job.py", "transform"]


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (python_job(16_000), [("transform", "grown")]),
        (python_job(0), [("transform", "gone")]),
        (python_job(2000, clean=2000), [("transform", "shrunk"), ("clean", "grown")]),
        (python_job(8000, outer="run"), [("transform", "grown")]),
        (python_job(4000, outer="run"), []),
    ],
)
def test_each_change_has_one_lead(diff, after, expected):
    assert leads(diff([python_job(4000)], [after], "--json")) == expected


def test_a_native_function_leads_over_its_callers_and_the_kernel(diff):
    def run(writes):
        stacks = {f"app;main;serve;flush;k{n}_[k]": writes for n in range(40)}
        return [stacks | {"app;main;serve;parse": 3000}]

    assert leads(diff(run(50), run(75), "--json")) == [("flush", "grown")]
    result = diff(run(50), run(75), "--fail-above", "5", "--shares", status=3)
    assert "flush has grown by 10.00% of the total, with what it calls" in result.stderr


def test_the_gate_names_the_changed_function_before_the_library_that_it_calls(diff):
    before = python_job(4000)
    root = "python3;<module> (/src/job.py);main (/src/job.py)"
    after = before | {f"{root};transform (/src/job.py);list.sort": 3000}
    lines = diff([before], [after], "--fail-above", "8", status=3).stderr.splitlines()
    assert [line.split()[2] for line in lines] == ["transform", "list.sort"]


@pytest.mark.parametrize(
    ("after", "failure"),
    [
        ({"app;renamed": 5000}, ""),
        ({"app;faster": 1000}, ""),
        ({"app;half": 2500, "app;other_half": 2500}, ""),
        ({"app;slower": 7000}, "slower has grown by 70.00%"),
        ({"app;slower": 7000, "app;rest": 3000}, "slower has grown by 20.00%"),
        ({"app;renamed": 5000, "app;extra": 2000}, "extra has grown by 20.00%"),
        ({"app;old": 3000, "app;extra": 2000}, "extra has grown by 20.00%"),
    ],
)
def test_a_function_that_replaces_another_fails_only_by_what_it_adds(diff, after, failure):
    rest = {"app;rest": 5000}
    status = 3 if failure else 0
    result = diff([rest | {"app;old": 5000}], [rest | after], "--fail-above", "8", status=status)
    assert failure in result.stderr


def test_the_gate_names_ten_regressions_and_json_has_all(diff):
    result = diff([flat(60_000)], [flat(180_000)], "--fail-above", "1", "--json", status=3)
    assert result.stderr.count("regression:") == 10
    assert "and 51 more" in result.stderr
    assert len(json.loads(result.stdout)["regressions"]) == 61


def test_a_real_python_function_that_got_faster_leads(stackwell, system_python):
    job = PROGRAMS / "diff" / "job.py"
    for name, rounds in (("old", 20), ("new", 9)):
        stackwell("record", "-o", f"{name}.data", "--", system_python, job, rounds)
    assert leads(stackwell("diff", "old.data", "new.data", "--json"))[0] == ("transform", "shrunk")


def test_markdown_keeps_names_as_text(stackwell, page, tmp_path):
    names = ["a|b", r"a\|b", "`x` ``y", "<img src=x>", "@team #1", "[a](http://b)", "**b**", "x\\"]
    for name, weight in (("@a|.folded", 1000), ("b.folded", 2001)):
        (tmp_path / name).write_text(folded({f"app;{each}": weight for each in names}))
    gate = ["--fail-above", "5", "--to", "markdown"]
    text = stackwell("diff", "@a|.folded", "b.folded", *gate, status=3).stdout
    page.set_content(cmarkgfm.github_flavored_markdown_to_html(text))
    assert sorted(page.locator("td:first-child > code").all_text_contents()) == sorted(names)
    assert page.locator("strong").all_text_contents() == ["Regression above 5%"]
    assert "@a|.folded" in page.locator("li > code").all_text_contents()
    assert page.locator("a, img").count() == 0


def test_markdown_is_short_and_has_no_control_characters(diff, stackwell, tmp_path):
    text = diff([flat(60_001)], [flat(120_001)], "--to", "markdown").stdout
    assert text.count("| grown |") == 10
    assert "Not shown: " in text
    (tmp_path / "odd.data").write_bytes(recording.hostile().to_bytes())
    assert "\x1b" not in stackwell("diff", "a0", "odd.data", "--to", "markdown").stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("a0 a1 b0", 2, "old-*.data --vs new-*.data"),
        ("a0 a1 --vs", 2, "a file on each side"),
        ("--vs a0 b0", 2, "a file on each side"),
        ("a0 --vs a1 --vs b0", 2, "--vs is given twice"),
        ("a0 ./a0 --vs b0", 2, "./a0 is given twice"),
        ("a0 b0 --per 5", 2, "two positive numbers"),
        ("a0 b0 --per 1,000:2,000", 2, "two positive numbers"),
        ("a0 b0 --per 0:nan", 2, "two positive numbers"),
        ("a0 b0 --per 1:2 --shares", 2, "--per excludes --shares"),
        ("a0 time.data --vs b0", 1, "Record the runs of one side in the same way"),
    ],
)
def test_wrong_use_gets_its_cause(diff, stackwell, tmp_path, words, status, message):
    diff([flat(100), flat(101)], [flat(100)])
    (tmp_path / "time.data").write_bytes(recording.example().to_bytes())
    assert message in stackwell("diff", *words.split(), status=status).stderr
