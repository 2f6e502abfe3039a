"""python -m stackwell."""

import pytest

from support.folded import read_folded

pytestmark = pytest.mark.usefixtures("package")

SCRIPT = """
import multiprocessing, os, sys, time

def work():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        sum(range(2000))

def in_child():
    work()

if __name__ == "__main__":
    print(sys.argv, sys.path[0], __file__, sorted(globals()), sys.flags, sys._xoptions)
    print(os.environ.get("LC_CTYPE"), sys.stdout.write_through)
    work()
    if sys.argv[1] == "raise":
        raise KeyError("mine")
    child = multiprocessing.get_context("spawn").Process(target=in_child)
    child.start()
    child.join()
    sys.exit(7)
"""


@pytest.fixture(autouse=True)
def script(tmp_path):
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool" / "app.py").write_text(SCRIPT)


@pytest.mark.parametrize("target", [["tool/app.py"], ["-m", "tool.app"]], ids=["script", "module"])
def test_the_program_runs_as_it_does_alone(run, system_python, tmp_path, target):
    python = [system_python, "-X", "mine=1", "-uB"]
    arguments = [*target, "exit", "-o", "", "--help"]
    options = {"status": 7, "env": {"LANG": "C", "LC_ALL": "", "LC_CTYPE": ""}}
    alone = run(*python, *arguments, **options)
    profiled = run(*python, "-m", "stackwell", "-F200", "-o", "out.folded", *arguments, **options)
    assert profiled.stdout == alone.stdout
    stacks = read_folded(tmp_path / "out.folded")
    assert stacks.through("<module> (app.py)", "work (app.py)").total() > 0.05e9
    assert stacks.through("in_child (app.py)", "work (app.py)").total() > 0.05e9


def test_an_exception_gives_its_own_traceback_and_a_profile(run, python, tmp_path):
    alone = run(python, "tool/app.py", "raise", status=1)
    profiled = run(python, "-Bmstackwell", "--output=out.folded", "tool/app.py", "raise", status=1)
    assert profiled.stderr.startswith(alone.stderr)
    assert "work (app.py)" in read_folded(tmp_path / "out.folded").frames()


def test_the_options_are_those_of_record(run, system_python):
    code = "def work(): sum(range(9_000_000))\nwork()"
    options = ["--frequency", "500", "--hide", "module", "--lines", "-o", "-"]
    stacks = run(system_python, "-m", "stackwell", *options, f"-c{code}").stdout
    assert "work (<string>:1)" in stacks
    assert "<module>" not in stacks
    help_text = run(system_python, "-m", "stackwell", "--help").stdout
    assert help_text.startswith("Usage: python -m stackwell")
    assert "--only-module GLOB" in help_text


def test_the_default_output_can_be_reported(run, system_python):
    run(system_python, "-m", "stackwell", "tool/app.py", "raise", status=1)
    assert "app.py" in run(system_python, "-m", "stackwell", "report").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give a script"),
        (["-o"], "-o needs a value"),
        (["--bogus", "tool/app.py"], "unknown option --bogus"),
        (["missing.py"], "there is no script missing.py"),
        (["-o", "out.unknown", "tool/app.py"], "cannot tell the format"),
    ],
)
def test_wrong_usage_runs_and_writes_nothing(run, system_python, tmp_path, arguments, cause):
    result = run(system_python, "-m", "stackwell", *arguments, status=2)
    assert cause in result.stderr
    assert result.stdout == ""
    assert [path.name for path in tmp_path.iterdir()] == ["tool"]
