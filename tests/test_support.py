"""The helpers must fail when they should: other tests' verdicts rest on them."""

import os
import re
import sys
from pathlib import Path

import pytest

from support.browser import watch
from support.folded import parse_folded
from support.paths import ROOT
from support.privileges import NOBODY
from support.processes import Runner, wait_until
from support.recorded import is_gap
from support.sampling import sampled_seconds, sampled_share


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


def test_each_gap_of_the_program_is_known_as_one():
    names = re.findall(r'"(\[[^"]+\])"', (ROOT / "src/profile/gap.c").read_text())
    assert len(names) > 10
    assert [name for name in names if not is_gap(name)] == []
    assert not any(map(is_gap, ("[jit]+0x10", "[unknown]", "[.NET stub]", "[kernel]", "main")))


def test_commands_do_not_inherit_ignored_or_blocked_signals(run):
    script = """if True:
        import os, signal, subprocess
        from support.processes import keep_signal_settings_from_commands
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        keep_signal_settings_from_commands()
        os.kill(os.getpid(), signal.SIGHUP)
        subprocess.run(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"])
    """
    status = run("nohup", sys.executable, "-c", script, env={"PYTHONPATH": ROOT / "tests"}).stdout
    assert [int(mask, 16) & 0x7FFFFFFF for mask in status.split()[1::2]] == [0, 0]


def test_the_bound_of_a_share_follows_the_number_of_samples():
    assert sampled_share(0.5, 10_000) == 0.542
    assert sampled_share(0.5, 10_000) != 0.543
    assert sampled_share(0.5, 40_000) != 0.532
    assert sampled_seconds(1, rate=1000) == 1.023
    assert sampled_seconds(1, rate=1000) != 0.976
    assert sampled_seconds(1, rate=1000, stretches=100) == 0.95


def test_too_few_samples_confirm_nothing():
    with pytest.raises(pytest.fail.Exception, match="run it longer"):
        sampled_share(0.5, 100)
