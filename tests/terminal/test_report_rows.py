"""`report --source FILE`, `--order` and `--top`."""

import json
import re

import pytest

from support import recording

APP = """\
import helper
def fib(n):
    return fib(n - 1)
def main():
    fib(9)
    helper.work()
def never():
    pass
main()
"""


@pytest.fixture
def app(tmp_path):
    """Of 10 samples, 5 are in a recursion, 3 in another file, and 2 in main's own line."""
    profile = recording.Recording()
    path = tmp_path / "src" / "app.py"
    path.parent.mkdir()
    path.write_text(APP)
    profile.source(str(path), APP)
    module = profile.python("<module>", str(path), 9)
    fib = profile.python("fib", str(path), 3)
    calls_fib, calls_work = (profile.python("main", str(path), line) for line in (5, 6))
    work = profile.python("work", "/elsewhere/app.py", 2)
    stacks = [[module, calls_fib, fib, fib, fib]] * 5 + [[module, calls_work, work]] * 3
    for stack in stacks + [[module, calls_work]] * 2:
        profile.sample(0, profile.thread(1, "app"), stack)
    (tmp_path / "stackwell.data").write_bytes(profile.to_bytes())
    return path


def lines_of(result):
    """By number: self, total and text."""
    rows = [row for row in result.stdout.splitlines() if row[16:22].strip().isdigit()]
    return {int(row[16:22]): (row[:7].strip(), row[8:15].strip(), row[24:]) for row in rows}


def names_of(result):
    return re.findall(r"^ *[\d.]+%.*app\.py +(\S+)", result.stdout.split("Module")[-1], re.M)


@pytest.mark.parametrize("name", ["src/app.py", "./src/app.py", "link/../src/app.py"])
def test_a_whole_file_has_the_costs_of_all_its_functions(stackwell, app, tmp_path, name):
    (tmp_path / "link").symlink_to("src")
    result = stackwell("report", "--source", name)
    assert "app.py: self 70.00% (7.00 ms), total 100.00% (10.0 ms)" in result.stdout
    lines = lines_of(result)
    assert [text.split("    -> ")[0] for _, _, text in lines.values()] == APP.splitlines()
    assert {number: row[:2] for number, row in lines.items() if row[1]} == {
        3: ("50.00%", "50.00%"),
        5: ("", "50.00%"),
        6: ("20.00%", "50.00%"),
        9: ("", "100.00%"),
    }


def test_files_of_one_name_a_changed_one_and_an_unknown_one(stackwell, app):
    both = stackwell("report", "--source", "app.py").stdout
    assert "2 files match" in both
    assert both.index(str(app)) < both.index("/elsewhere/app.py")

    app.write_text("edited = 1\n" + APP)
    changed = stackwell("report", "--source", app)
    assert "only the recorded lines" in changed.stdout
    assert [text.split("    -> ")[0] for *_, text in lines_of(changed).values()] == APP.splitlines()

    failure = stackwell("report", "--source", "ap.py", status=1).stderr
    assert "no file called 'ap.py' has samples" in failure
    assert "Did you mean: /" in failure


@pytest.mark.usefixtures("app")
def test_order_and_top(stackwell):
    assert names_of(stackwell("report", "--top", "2")) == ["fib", "work"]
    result = stackwell("report", "--order", "total", "--top", "3")
    assert names_of(result) == ["main", "<module>", "fib"]
    assert result.stdout.endswith("  and 1 more\n")
    assert not stackwell("report", "--top", "4").stdout.endswith("more\n")

    graph = stackwell("report", "--graph", "--order", "self", "--top", "1").stdout
    assert "called by main" in graph
    assert "work" not in graph

    cut = json.loads(stackwell("report", "--json", "-g", "--order", "total", "--top", "2").stdout)
    assert [row["name"] for row in cut["functions"]] == ["main", "<module>"]
    assert cut["graph"] == [{"caller": 1, "callee": 0, "total": 10_000_000}]
    groups = json.loads(stackwell("report", "--json", "--by", "file", "--top", "1").stdout)
    assert [group["total"] for group in groups["groups"]] == [7_000_000]


@pytest.mark.usefixtures("app")
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--sort", "total"], 1, "use --order total"),
        (["--order", "name"], 2, "self, total or calls"),
        (["--order", "calls"], 1, "has no calls"),
        (["--top", "0"], 2, "not a number of rows"),
        (["--top", "3", "--tree"], 2, "--top cannot be combined with --tree"),
        (["--order", "self", "--by", "thread"], 2, "sorted by their totals"),
    ],
)
def test_what_is_refused(stackwell, arguments, status, message):
    assert message in stackwell("report", *arguments, status=status).stderr
