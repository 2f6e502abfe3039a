"""speedscope files, in speedscope itself."""

import json
import re

import pytest

from support.paths import ROOT
from support.recording import HOSTILE_NAMES
from support.timeline import perf_script, traced_calls

SPEEDSCOPE = ROOT / "node_modules/speedscope/dist/release/index.html"


@pytest.fixture
def sandwich(stackwell, browser, tmp_path):
    """Opens the file, and gives for each profile its title and each frame's total and self."""
    if not SPEEDSCOPE.is_file():
        pytest.skip("speedscope is not installed; ./dev test installs it")
    with browser.new_context(offline=True) as context:
        page = context.new_page()

        def show(*arguments, profiles=1, **options):
            stackwell("convert", *arguments, "-o", "a.speedscope.json", **options)
            page.goto(SPEEDSCOPE.as_uri())
            page.set_input_files("input[type=file]", tmp_path / "a.speedscope.json")
            page.get_by_text("Sandwich").click()
            found = []
            for index in range(profiles):
                if index:
                    page.keyboard.press("n")
                    page.get_by_text(f"({index + 1}/{profiles})").wait_for()
                found.append(read_table(page))
            assert page.evaluate("window.owned") is None
            return found

        yield show


def read_table(page):
    page.locator("tr td:visible").first.wait_for()
    title = re.search(r"Sandwich\n(.*)", page.inner_text("body"))[1]
    rows = page.locator("tr:visible").evaluate_all(
        "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    )
    return title, {name: (total.split()[0], own.split()[0]) for total, own, name in rows[1:]}


def test_each_thread_and_event_is_a_profile(sandwich):
    profiles = sandwich("in.data", profiles=4)
    assert [title for title, _ in profiles] == [
        "python3 (pid 100): cpu-clock (1/4)",
        "worker 1 (pid 100, tid 101): cpu-clock (2/4)",
        "child (pid 200): cpu-clock (3/4)",
        "python3 (pid 100): page-faults (4/4)",
    ]
    first, worker, child, faults = (table for _, table in profiles)
    assert first["main (app.py)"] == ("7.00ms", "1.00ms")
    assert first["mix"] == ("4.00ms", "4.00ms")
    assert worker["compute"] == ("2.00ms", "2.00ms")
    assert child["[broken: no unwind rules]"][0] == "1.00ms"
    assert faults["main (app.py)"] == ("2", "2")


def test_sums_need_no_times(sandwich, tmp_path):
    assert sandwich("in.folded")[0][1] == {
        "app": ("8", "1"),
        "main": ("7", "2"),
        "work": ("5", "5"),
    }
    traced_calls().save(tmp_path / "calls.data")
    assert sandwich("calls.data")[0][1]["main"] == ("10.00ms", "5.00ms")


def test_hostile_names_stay_text(sandwich):
    names = [name for _, table in sandwich("hostile.data", profiles=6) for name in table]
    expected = {re.sub("[\udc80-\udcff]", "\ufffd", name) for name in HOSTILE_NAMES}
    assert set(names) == expected


def convert(stackwell, text):
    result = stackwell("convert", "-", "--to", "speedscope", "-o", "-", stdin=text)
    document = json.loads(result.stdout)
    (profile,) = document["profiles"]
    leaves = [document["shared"]["frames"][stack[-1]]["name"] for stack in profile["samples"]]
    return list(zip(leaves, profile["weights"], strict=True)), result.stderr


def test_samples_keep_their_order(stackwell):
    samples, _ = convert(stackwell, perf_script(4))
    assert samples == [("leaf0", 10**6), ("leaf1", 10**6)] * 2


def test_too_many_samples_are_added_up(stackwell):
    samples, stderr = convert(stackwell, perf_script(2) * 500_005)
    assert samples == [("leaf0", 500_005 * 10**6), ("leaf1", 500_005 * 10**6)]
    assert "too many samples to keep in time order" in stderr
