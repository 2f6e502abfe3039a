"""The helpers must fail when they should: other tests' verdicts rest on them."""

import os
from pathlib import Path

import pytest

from support.browser import watch
from support.folded import parse_folded
from support.privileges import NOBODY
from support.processes import Runner, wait_until


def test_folded_text_is_summed_by_stack():
    stacks = parse_folded("app;main;f (a b.py) 3\napp;main 4\napp;main;f (a b.py) 1\n")
    assert stacks == {("app", "main", "f (a b.py)"): 4, ("app", "main"): 4}
    assert stacks.share("app", "f (a b.py)") == 0.5
    assert not stacks.through("main", "app")


def test_wrong_status_fails_and_shows_standard_error(run):
    with pytest.raises(pytest.fail.Exception, match=r"(?s)status 3, not 0.*\ncause"):
        run("sh", "-c", "cat >&2; exit 3", stdin="cause")


def test_command_that_hangs_fails(run):
    with pytest.raises(pytest.fail.Exception, match="still runs"):
        run("sleep", 60, timeout=0.05)


def test_orphans_are_ended(tmp_path):
    def has_ended():
        try:
            return "zombie" in Path(f"/proc/{orphan}/status").read_text()
        except OSError:
            return True

    with Runner(tmp_path) as run:
        orphan = int(run("sh", "-c", "sleep 600 & echo $!").stdout)
        assert not has_ended()
    wait_until(has_ended, "the orphan to end")


def test_unprivileged_user_owns_its_folder(unprivileged_run):
    unprivileged_run("touch", "file")
    assert (unprivileged_run.folder / "file").stat().st_uid == (os.geteuid() or NOBODY)


def test_interpreter_is_the_one_named(python, run):
    version = "{}.{}".format(*python.version)
    assert run(python, "--version").stdout.startswith(f"Python {version}.")
    assert python.name == "distribution" or python.name.removesuffix("t").endswith(version)
    assert (python.include / "Python.h").is_file()


@pytest.mark.parametrize(
    ("html", "problem"),
    [
        ("<script>console.error('bad')</script>", "console: bad"),
        ("<script>missing()</script>", "exception: missing is not defined"),
        ("<script src='beside.js'></script>", "request: file:"),
    ],
)
def test_page_problems_are_noticed(browser, tmp_path, html, problem):
    (tmp_path / "beside.js").touch()
    (tmp_path / "page.html").write_text(html)
    with browser.new_page() as page:
        problems = watch(page)
        page.goto((tmp_path / "page.html").as_uri())
    assert any(found.startswith(problem) for found in problems), problems


def test_quiet_page_passes(page, tmp_path):
    (tmp_path / "page.html").write_text("<title>quiet</title>")
    page.goto((tmp_path / "page.html").as_uri())
    assert page.title() == "quiet"
