"""stackwell diff: matching, noise, the gate and the differential flame graph."""

import json
import random
from collections import Counter
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from support import recording
from support.recording import FRAME, FUNCTION, MODULE, NATIVE, Recording

OLD = "app;main;parse 1000\napp;main;solve 2000\napp;main;legacy 500\napp;main;log 500\n"
NEW = "app;main;parse 1800\napp;main;solve 2030\napp;main;cache 300\napp;main;log 500\n"


@pytest.fixture
def diff(stackwell, tmp_path):
    def compare(before, after, *options, status=0):
        for name, contents in (("before", before), ("after", after)):
            data = contents.to_bytes() if isinstance(contents, Recording) else contents.encode()
            (tmp_path / name).write_bytes(data)
        return stackwell("diff", "before", "after", *options, status=status)

    return compare


def verdicts(result):
    rows = json.loads(result.stdout)["functions"]
    return sorted(
        (row["name"], row["module"], row["verdict"])
        for row in rows
        if row["before"]["self"] or row["after"]["self"]
    )


def profile_of(process, *functions):
    """Each function is (module, build id, name, samples)."""
    made = Recording()
    thread = made.thread(1, process)
    for path, build_id, name, samples in functions:
        module = made.define(MODULE, path, build_id, 0)
        function = made.define(FUNCTION, NATIVE, module, name, "", 0, 0, 0)
        frame = made.define(FRAME, NATIVE, 0, 0, 0, 1, made.part(function, 0, ""))
        for _ in range(samples):
            made.sample(0, thread, [frame])
    return made


def test_the_table_puts_real_changes_first_and_marks_noise(diff):
    text = diff(OLD, NEW).stdout
    rows = [line.split() for line in text.split("Function\n")[1].splitlines()]
    assert [(row[-1], row[0], row[2], row[3], row[4]) for row in rows] == [
        ("parse", "+20.00%", "grown", "1,000", "1,800"),
        ("legacy", "-12.50%", "gone", "500", "0"),
        ("cache", "+7.50%", "new", "0", "300"),
        ("solve", "+0.75%", "noise", "2,000", "2,030"),
        ("log", "+0.00%", "same", "500", "500"),
    ]
    assert "Overall:  +15.75%" in text


@pytest.mark.parametrize(
    ("limit", "named"), [("0", ["parse", "cache"]), ("19.9%", ["parse"]), ("20", [])]
)
def test_the_gate_names_each_function_above_the_limit(diff, limit, named):
    result = diff(OLD, NEW, "--fail-above", limit, status=3 if named else 0)
    assert [line.split()[2] for line in result.stderr.splitlines()] == named


def test_a_large_change_in_few_samples_is_noise(diff):
    diff("app;f 4\napp;g 6\n", "app;f 9\napp;g 5\n", "--fail-above", "1")


def test_chance_alone_rarely_fails_the_strictest_gate_among_many_functions(diff):
    chance = random.Random(1)

    def sampled():
        counts = Counter(chance.choices(range(500), [1 / (n + 1) for n in range(500)], k=20000))
        return "".join(f"app;f{name} {count}\n" for name, count in counts.items())

    for _ in range(10):
        diff(sampled(), sampled(), "--fail-above", "0")


def test_a_recording_compares_with_folded_nanoseconds_by_their_period(diff):
    before = profile_of("app", ("/app", "", "f", 100), ("/app", "", "g", 100))
    result = diff(before, "app;f 113000000\napp;g 200000000\n", "--json")
    assert json.loads(result.stdout)["compared"] == "amounts"
    assert verdicts(result) == [("f", "", "noise"), ("g", "", "grown")]


def test_different_units_are_compared_by_share(diff):
    before = profile_of("app", ("/app", "", "f", 300), ("/app", "", "g", 100))
    result = diff(before, "app;f 3001\napp;g 1000\n", "--fail-above", "0")
    assert "shares of each one's total are compared" in result.stdout
    assert "75.00%  75.01%" in result.stdout


def test_a_longer_run_fails_with_a_hint_and_passes_by_share(diff):
    longer = "app;f 2000\napp;g 4010\n"
    result = diff("app;f 1000\napp;g 2000\n", longer, "--fail-above", "5", status=3)
    assert "--shares" in result.stdout
    diff("app;f 1000\napp;g 2000\n", longer, "--fail-above", "0", "--shares")


def test_namesakes_stay_apart_and_a_renamed_module_still_matches(diff):
    before = profile_of(
        "app-1",
        ("/a/libx.so", "aa", "init", 200),
        ("/a/liby.so", "bb", "init", 50),
        ("/a/libz.so.1", "cc", "work", 100),
    )
    after = profile_of(
        "app-2",
        ("/b/libx.so", "dd", "init", 50),
        ("/b/liby.so", "ee", "init", 200),
        ("/b/libz.so.2", "ff", "work", 100),
    )
    assert verdicts(diff(before, after, "--json")) == [
        ("init", "libx.so", "shrunk"),
        ("init", "liby.so", "grown"),
        ("work", "libz.so.2", "same"),
    ]
    assert "app-2;work 100000000 100000000\n" in diff(before, after, "-o", "-").stdout


def test_addresses_are_compared_only_within_one_build(diff):
    before = profile_of("app", ("/a.so", "aa", "a.so+0x10", 90), ("/b.so", "bb", "b.so+0x10", 90))
    after = profile_of("app", ("/a.so", "aa", "a.so+0x20", 90), ("/b.so", "cc", "b.so+0x20", 90))
    assert verdicts(diff(before, after, "--json")) == [
        ("a.so+0x10", "a.so", "gone"),
        ("a.so+0x20", "a.so", "new"),
        ("b.so [code without symbols]", "b.so", "same"),
    ]


def test_inlining_is_no_change_and_recursion_counts_once(diff):
    result = diff("app;f;f;g 500\n", "app;f;f;g_[i] 500\n", "--json")
    assert verdicts(result) == [("g", "", "same")]
    assert {row["after"]["total"] for row in json.loads(result.stdout)["functions"]} == {500}


def test_filters_apply_to_both_files(diff):
    result = diff(OLD, NEW, "--focus", "solve|log", "--json", "--fail-above", "0")
    assert [name for name, _, _ in verdicts(result)] == ["log", "solve"]


def test_the_second_file_gives_the_event_of_the_first(diff):
    before = Recording()
    faults = before.type("page-faults", "count")
    before.sample(0, before.thread(1, "app"), [before.python("main", "app.py", 1)], 2, faults)
    result = json.loads(diff(before, recording.example(), "--json").stdout)
    assert (result["after"]["event"], result["after"]["total"]) == ("page-faults", 2)


@pytest.mark.parametrize("ending", ["html", "svg"])
def test_the_flame_graph_shows_vanished_code(diff, page, tmp_path, ending):
    diff(OLD, NEW, "-o", f"diff.{ending}")
    page.goto((tmp_path / f"diff.{ending}").as_uri())

    def box(name):
        title = page.locator(f"title:text-matches('^{name}')")
        return page.locator("#frames > g").filter(has=title).locator("rect")

    def redness(name):
        red, _, blue = bytes.fromhex(box(name).get_attribute("fill")[1:])
        return red - blue

    assert redness("cache") > redness("parse") > 30 > abs(redness("solve"))
    assert redness("legacy") < -30
    assert box("legacy").bounding_box()["width"] == pytest.approx(
        box("log").bounding_box()["width"], abs=2
    )
    box("legacy").click()
    expect(box("parse")).to_be_hidden()


def test_names_stay_text(stackwell, page, tmp_path):
    (tmp_path / "<a>.data").write_bytes(recording.hostile().to_bytes())
    result = stackwell(
        "diff", "<a>.data", "<a>.data", "-o", "d.html", "-o", "d.svg", "-o", "d.json"
    )
    assert "\x1b" not in result.stdout
    ElementTree.parse(tmp_path / "d.svg")
    json.loads((tmp_path / "d.json").read_text())
    page.goto((tmp_path / "d.html").as_uri())
    expect(page.locator("pre")).to_contain_text(recording.HOSTILE_NAMES[0])
    assert page.evaluate("window.owned") is None


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--fail-above", "much"], 2, "takes a percentage"),
        (["--fail-above", "-1"], 2, "takes a percentage"),
        (["third"], 2, "two files, not 3"),
        (["-o", "out.ctf"], 2, "End it in .html"),
        (["-o", "before", "--to", "svg"], 1, "would overwrite the input before"),
        (["--focus", "legacy"], 1, "after: "),
    ],
)
def test_wrong_use_gets_its_cause(diff, tmp_path, options, status, message):
    assert message in diff(OLD, NEW, *options, status=status).stderr
    assert (tmp_path / "before").read_text() == OLD


def test_the_gate_does_not_pass_an_empty_recording(diff):
    assert "after holds no samples" in diff(OLD, Recording(), "--fail-above", "5", status=1).stderr


def test_a_rebuild_passes_the_gate_and_a_planted_slowdown_fails_it(stackwell, build):
    builds = {"first": [], "rebuilt": ["-O1", "-falign-functions=4096"], "slow": ["-DSLOW"]}
    for name, flags in builds.items():
        program = build.program("diff/stages.c", *flags, name=name)
        stackwell("record", "-o", f"{name}.data", "--", program)
    stackwell("diff", "first.data", "rebuilt.data", "--fail-above", "10")
    gate = ["--fail-above", "10", "--hide", "^burn$"]
    result = stackwell("diff", "first.data", "slow.data", *gate, status=3)
    assert [line.split()[2] for line in result.stderr.splitlines()] == ["parse"]


def test_a_long_module_name_does_not_shift_its_row(diff):
    module = "/lib/myext.cpython-311-x86_64-linux-gnu.so"
    made = profile_of("app", (module, "", "compute", 5), ("/lib/libm.so.6", "", "sine", 3))
    other = profile_of("app", (module, "", "compute", 7), ("/lib/libm.so.6", "", "sine", 4))
    title, *rows = diff(made, other).stdout.splitlines()[-3:]
    assert {row[title.index("Function") :] for row in rows} == {"compute", "sine"}
