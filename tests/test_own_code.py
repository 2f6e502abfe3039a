"""Python's packages, the author's own code at the head of a report, and the call tree."""

import json
import re
import subprocess
import zipapp
from collections import Counter

import pytest

from support.recording import MILLISECOND, Recording

SITE = "/v/lib/python3.12/site-packages"
INTERPRETER = "/usr/bin/python3.12"
BUILTIN = 4


@pytest.fixture
def job(tmp_path):
    """100 samples of a job whose `score` is called back by a library."""
    made = Recording()
    made.property("import_root", "/srv/flask")
    apply = [
        made.python("main", "/srv/flask/app.py", 20),
        made.python("apply", f"{SITE}/pandas/core/frame.py", 900),
        made.python("each_row", f"{SITE}/pandas/core/apply.py", 50),
    ]
    score = [*apply, made.python("score", "/srv/flask/app.py", 7)]
    get = made.python("get", f"{SITE}/pandas/core/series.py", 30)
    unnamed = made.native(INTERPRETER, "python3.12+0x5cfad0", role=BUILTIN)
    stacks = [
        ([*score, get, unnamed], 45),
        ([*score, get, made.native("/lib/libc.so.6", "memcpy")], 5),
        ([*apply, made.python("score", "/srv/flask/app.py", 8)], 10),
        (apply, 25),
        (
            [
                made.python("main", "/srv/flask/app.py", 21),
                made.python("run", f"{SITE}/flask/app.py", 9),
            ],
            15,
        ),
    ]
    thread = made.thread(1, "python3")
    for frames, count in stacks:
        for _ in range(count):
            made.sample(0, thread, frames)
    (tmp_path / "job.data").write_bytes(made.to_bytes())
    return "job.data"


def report_json(stackwell, *arguments):
    return json.loads(stackwell("report", "--json", *arguments).stdout)


def groups(stackwell, key, *arguments):
    rows = report_json(stackwell, "--by", key, *arguments)["groups"]
    return Counter({row["by"][key]: row["samples"] for row in rows})


def table(text, title):
    """Its rows, with one blank between cells and without amounts."""
    (found,) = (part for part in text.split("\n\n") if title in part.splitlines()[0])
    return [" ".join(re.sub(r"[\d.]+ ms", "", row).split()) for row in found.splitlines()[1:]]


def test_a_report_leads_with_the_authors_lines(stackwell, job):
    text = stackwell("report", job).stdout
    assert "Your code" in text.split("\n\n")[1]
    assert table(text, "Your code") == [
        "60.00% 60.00% score (app.py), from app.py:20",
        "50.00% 50.00% app.py:7 50% get (pandas)",
        "10.00% 10.00% app.py:8",
        "40.00% 100.00% main (app.py)",
        "25.00% 85.00% app.py:20 25% apply (pandas)",
        "15.00% 15.00% app.py:21 15% run (flask)",
    ]
    assert report_json(stackwell, job)["own_lines"][2] == {
        "name": "main",
        "file": "/srv/flask/app.py",
        "line": 20,
        "own": 25 * MILLISECOND,
        "total": 85 * MILLISECOND,
        "callee": "apply",
    }


def test_the_tree_cuts_libraries_short(stackwell, job):
    assert table(stackwell("report", job, "--tree").stdout, "Function") == [
        "100.00% python3",
        "100.00% app.py `- main",
        "85.00% pandas/core/frame.py |- apply",
        "60.00% 10.00% app.py | |- ... score",
        "50.00% 50.00% pandas/core/series.py | | `- get",
        "25.00% 25.00% pandas/core/apply.py | `- each_row",
        "15.00% 15.00% flask/app.py `- run",
    ]
    assert "memcpy" in stackwell("report", job, "--tree", "--all-frames").stdout
    assert "--json" in stackwell("report", job, "--tree", "--json", status=2).stderr


def test_an_import_is_named_after_its_package(stackwell, tmp_path):
    made = Recording()
    frames = [
        made.python("<module>", "/srv/app.py", 2),
        made.python("_load", "<frozen importlib._bootstrap>", 9),
        made.native(INTERPRETER, "exec", role=BUILTIN),
        made.python("<module>", f"{SITE}/pandas/__init__.py", 5),
    ]
    made.sample(0, made.thread(1, "app"), frames)
    (tmp_path / "app.data").write_bytes(made.to_bytes())
    assert "app.py:2 100% import pandas" in table(stackwell("report", "app.data").stdout, "Own")[1]
    tree = table(stackwell("report", "app.data", "--tree").stdout, "Function")
    assert tree[2:] == ["100.00% 100.00% pandas/__init__.py `- <module>"]


def test_the_tree_folds_recursion_and_sums_up_small_branches(stackwell):
    small = "".join(f"app;main;small{number} 5\n" for number in range(20))
    text = stackwell("report", "--tree", "-", stdin=f"app;main;walk;walk;walk 900\n{small}").stdout
    assert table(text, "Function")[2:] == [
        "90.00% 900 90.00% - |- walk [recursive]",
        "10.00% 100 `- 20 more, each under 1%",
    ]


def test_a_deep_tree_keeps_a_narrow_margin(stackwell):
    stack = ";".join(f"f{number}" for number in range(2000))
    text = stackwell("report", "--tree", "-", stdin=f"app;{stack} 1\n").stdout
    assert len(table(text, "Function")) == 2001
    assert max(map(len, text.splitlines())) < 100


def test_a_package_has_the_builtins_that_it_calls(stackwell, job):
    assert groups(stackwell, "package", job) == {"pandas": 75, "flask": 15, "app": 10}
    assert groups(stackwell, "package", job, "--where", "package=pandas") == {"pandas": 75}


def test_the_authors_app_is_not_flasks(stackwell, job):
    assert groups(stackwell, "module", job, "--where", "module=app.py") == {"app.py": 10}
    assert groups(stackwell, "function", job, "--where", "package=flask") == {"run": 15}
    assert groups(stackwell, "function", job, "--only-module", "flask/*") == {"run": 15}


def test_a_package_is_hidden_or_focused_on(stackwell, job):
    hidden = groups(stackwell, "package", job, "--hide", "package=^(pandas|flask)$")
    assert hidden == {"app": 100}
    assert groups(stackwell, "process", job, "--focus", "package=pandas") == {"python3": 85}
    assert "matches no function" in stackwell("report", job, "--hide", "pandas").stderr


def test_an_installed_program_stands_in_for_the_authors_code(stackwell, tmp_path):
    made = Recording()
    frames = [
        made.python("<module>", "/v/bin/tool", 8),
        made.python("main", f"{SITE}/tool/cli.py", 3),
        made.python("loads", "/usr/lib/python3.12/json/__init__.py", 9),
    ]
    made.sample(0, made.thread(1, "tool"), frames)
    (tmp_path / "tool.data").write_bytes(made.to_bytes())
    assert table(stackwell("report", "tool.data").stdout, "The code of tool") == [
        "100.00% 100.00% main (tool/cli.py)",
        "100.00% 100.00% cli.py:3 100% loads (json)",
    ]


SPIN = """\
import time
def spin_{name}():
    end = time.process_time() + 0.05
    while time.process_time() < end: sum(range(500))
"""


def test_packages_wherever_they_lie(stackwell, python, tmp_path):
    """The folder `flask` only holds a script, and `shop` is as an editable install leaves it."""
    site = "lib/python3.99/site-packages"
    files = {
        "flask/app.py": "app",
        "checkout/src/shop/billing/tax.py": "shop",
        "checkout/src/shop/data/rates.py": "shop",
        f"{site}/flask/views.py": "flask",
        "zipped/inside/deep/part.py": "inside",
        "bare/packed/deep/piece.py": "packed",
    }
    expected = {}
    for file, package in files.items():
        path = tmp_path / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(SPIN.format(name=path.stem))
        expected[f"spin_{path.stem}"] = package
    for folder in "checkout/src/shop", "checkout/src/shop/billing", f"{site}/flask":
        (tmp_path / folder / "__init__.py").touch()
    for folder in "zipped/inside", "zipped/inside/deep", "bare/packed", "bare/packed/deep":
        (tmp_path / folder / "__init__.py").touch()
    zipapp.create_archive(tmp_path / "zipped", tmp_path / "lib.zip", main="a:b")
    zipapp.create_archive(tmp_path / "bare", tmp_path / "tool", main="a:b")
    zipped_modules = "inside.deep.part", "packed.deep.piece"
    with (tmp_path / "flask/app.py").open("a") as script:
        script.write("spin_app()\n")
        for module in "shop.billing.tax", "shop.data.rates", "flask.views", *zipped_modules:
            script.write(f"import {module}; {module}.spin_{module.rpartition('.')[2]}()\n")
    search_path = ":".join(str(tmp_path / end) for end in (site, "checkout/src", "lib.zip", "tool"))
    summary = stackwell(
        "record", "--", python, "flask/app.py", env={"PYTHONPATH": search_path}
    ).stderr
    assert "while time.process_time() < end" in summary.partition("Self")[0]
    subprocess.run(["rm", "-r", "checkout", "tool"], cwd=tmp_path, check=True)
    rows = report_json(stackwell, "--by", "function,package", "--only-module", "*.py")["groups"]
    found = {row["by"]["function"]: row["by"]["package"] for row in rows}
    assert {name: found[name] for name in expected} == expected


def test_no_source_keeps_it_out_of_the_summary(stackwell, system_python, tmp_path):
    (tmp_path / "app.py").write_text(SPIN.format(name="it") + "spin_it()\n")
    summary = stackwell("record", "--no-source", "--", system_python, "app.py").stderr
    assert "app.py:4" in summary
    assert "range(500)" not in summary
