"""Costs stand only beside the text that the code had, and no input can choose a page's files."""

import os
import shutil
import time

import pytest

from support import privileges, recording
from support.paths import PROGRAMS
from support.pprof import Proto

APP = """\
TOKEN = "far from any sample"
import os, sys, time
#
#
#
#
#
def work(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        old_text = sum(range(2000))
    return "tail of work"
#
#
#
#
"""
EDITED = APP.replace("old_text", "new_text")


@pytest.fixture
def app(tmp_path):
    def write(ending="work(0.1)"):
        (tmp_path / "app.py").write_text(f"{APP}{ending}\n")
        return tmp_path / "app.py"

    return write


@pytest.fixture
def views(stackwell):
    """The text of the report and of the page."""

    def show(*arguments, function="work"):
        arguments = arguments or ("stackwell.data",)
        return (
            stackwell("report", *arguments, "--source", function).stdout,
            stackwell("convert", *arguments, "--to", "html", "-o", "-").stdout,
        )

    return show


def write_later_than(path, text, date):
    """File times are coarse, so it may take several tries."""
    path.write_text(text)
    while path.stat().st_mtime <= date:
        path.write_text(text)


@pytest.mark.parametrize("command", ["record", "trace"])
def test_the_lines_outlast_an_edit_and_the_file(stackwell, system_python, app, views, command):
    script = app()
    stackwell(command, "--", system_python, script)
    script.write_text("\n" + EDITED)
    for view in views():
        assert "old_text" in view
        assert "new_text" not in view
    script.unlink()
    stackwell("convert", "stackwell.data", "-o", "copy.data")
    report, page = views("copy.data")
    assert "tail of work" in report
    assert "old_text" in page
    assert command == "trace" or "far from any sample" not in page
    stackwell("convert", "stackwell.data", "--no-source", "-o", "bare.data")
    assert not any("old_text" in view for view in views("bare.data"))


def test_kcachegrind_is_not_sent_to_an_edited_file(stackwell, system_python, app):
    script = app()
    stackwell("record", "--", system_python, script)
    convert = ("convert", "stackwell.data", "--to", "callgrind", "-o", "-")
    assert f"{script}\n" in stackwell(*convert).stdout
    script.write_text(EDITED)
    after = stackwell(*convert).stdout
    assert f"{script}\n" not in after
    assert f"{script} (since edited)\n" in after


def test_without_root(unprivileged_stackwell, system_python):
    script = unprivileged_stackwell.folder / "app.py"
    script.write_text(APP + "work(0.2)\n")
    unprivileged_stackwell("record", "--", system_python, script)
    script.unlink()
    assert "old_text" in unprivileged_stackwell("report", "--source", "work").stdout


def test_no_source_keeps_only_the_version(stackwell, system_python, app, views):
    script = app()
    stackwell("record", "--no-source", "--", system_python, script)
    original = script.read_text()
    script.write_text(original.replace("old_text", "new_text"))
    for view in views():
        assert "old_text" not in view
        assert "new_text" not in view
        assert "has changed since the recording began" in view
    script.write_text(original)
    assert all("old_text" in view for view in views())


def test_an_edit_during_the_recording(stackwell, system_python, app, views):
    edit = (
        "text = open(__file__).read(); open(__file__, 'w').write(text.replace('old' + '_', 'new_'))"
    )
    script = app(f"work(2)\n{edit}\nwork(0.05)")
    stackwell("record", "--", system_python, script)
    assert "new_text" in script.read_text()
    assert all("old_text" in view and "new_text" not in view for view in views())


def test_an_edit_before_attaching(stackwell, run, system_python, app, views, tmp_path):
    script = app("work(0.05); print('up', flush=True); work(60)")
    server = run.start(system_python, script)
    server.wait_for_output("up")
    script.write_text(EDITED + "\n")
    stackwell("record", "-p", server.pid, "-d", "0.2")
    server.close()
    for view in views():
        assert "new_text" not in view
        assert "has changed since its code was built or loaded" in view
    vouched, _ = views("stackwell.data", "--source-path", tmp_path)
    assert "new_text" in vouched
    assert "is from --source-path" in vouched


def test_a_link_that_now_leads_to_another_release(stackwell, run, system_python, views, tmp_path):
    main = "def main():\n    work(0.05); print('up', flush=True); work(60)\nmain()\n"
    for release, text in (("old", APP), ("new", EDITED.replace("def work", "\ndef work")[:-2])):
        (tmp_path / release).mkdir()
        (tmp_path / release / "app.py").write_text(text + main)
    (tmp_path / "current").symlink_to("old")
    server = run.start(system_python, tmp_path / "current/app.py")
    server.wait_for_output("up")
    run("ln", "-sfn", "new", "current")
    stackwell("record", "-p", server.pid, "-d", "0.2")
    assert not any("new_text" in view for view in views())


def test_two_versions_in_one_recording(stackwell, system_python, app, views):
    app("work(float(sys.argv[1]))")
    script = f"{system_python} app.py 1.5; sed -i s/old_/new_/ app.py; {system_python} app.py 0.1"
    stackwell("record", "--", "sh", "-c", script)
    assert not any("old_text" in view or "new_text" in view for view in views())


def test_an_edit_after_the_build(stackwell, run, views, tmp_path):
    source = tmp_path / "lines.c"
    shutil.copy(PROGRAMS / "terminal/lines.c", source)
    run("gcc", "-O2", "-g", source, "-o", "lines")
    write_later_than(source, "\n" + source.read_text(), (tmp_path / "lines").stat().st_mtime)
    stackwell("record", "--", "./lines")
    for view in views(function="compute"):
        assert "scramble(state)" not in view
        assert "has changed since its code was built" in view


def made_up(path, text=None, with_lines=True):
    made = recording.Recording()
    made.property("host", os.uname().nodename)
    made.property("owner", f"{os.getuid()}:{os.getgid()}::0 1")
    made.sample(0, made.thread(1, "app"), [made.python("work", str(path), 11)])
    if text:
        made.source(str(path), text, with_lines)
    return made.to_bytes()


@pytest.fixture
def public_app():
    with privileges.public_folder() as folder:
        (folder / "app.py").write_text(APP)
        yield folder / "app.py"


@pytest.mark.parametrize("form", ["data", "folded", "pprof"])
def test_an_input_without_source_goes_by_its_date(
    stackwell, stackwell_path, run, public_app, tmp_path, form
):
    profile = public_app.parent / "input"
    stackwell(
        "convert", "-", "--lines", "--to", form, "-o", tmp_path / "out", stdin=made_up(public_app)
    )
    profile.write_bytes(made_up(public_app) if form == "data" else (tmp_path / "out").read_bytes())

    def annotated(*options):
        return stackwell("report", profile, "--source", "work", *options, cwd=profile.parent).stdout

    assert "old_text" in annotated()
    piped = run(
        "sh", "-c", f"cat input | {stackwell_path} report - --source work", cwd=profile.parent
    )
    assert "no date to tell by" in piped.stdout
    write_later_than(public_app, EDITED, time.time())
    for options in ((), ("--source-path", profile.parent)):
        assert "new_text" not in annotated(*options)
        assert "has changed since the recording began" in annotated(*options)


def test_merged_versions_show_neither(views, tmp_path):
    (tmp_path / "old").write_bytes(made_up("/src/app.py", APP))
    (tmp_path / "new").write_bytes(made_up("/src/app.py", EDITED))
    assert all("old_text" in view for view in views("old", "old"))
    for view in views("old", "new"):
        assert "different versions" in view
        assert "old_text" not in view
        assert "new_text" not in view


def test_an_inputs_word_puts_no_file_into_a_page(stackwell, public_app, tmp_path):
    def page(contents, *options):
        (tmp_path / "input").write_bytes(contents)
        return stackwell("convert", "input", *options, "--to", "html", "-o", "-").stdout

    proto = Proto(("cpu", "nanoseconds"))
    proto.sample([proto.location("work", file=str(public_app))], [1])
    wrong_version = made_up(public_app, EDITED, with_lines=False)
    for claim in (made_up(public_app), proto.bytes(), wrong_version):
        assert "def work" not in page(claim)
    assert "def work" in page(proto.bytes(), "--source-path", public_app.parent)
    assert "def work" in page(made_up(public_app, APP, with_lines=False))
    settings = shutil.copy(public_app, public_app.parent / "settings.conf")
    assert "def work" not in page(made_up(settings), "--source-path", public_app.parent)


@pytest.mark.parametrize("name", ["other.py", "passwd"])
def test_a_targets_word_puts_no_file_into_a_recording(stackwell, system_python, public_app, name):
    other = public_app.with_name(name)
    other.write_text("unrelated = 1\n" * 20 if name == "other.py" else APP + "unrelated = 1\n")
    script = f"exec(compile({APP + 'work(0.1)'!r}, {str(other)!r}, 'exec'))"
    page = stackwell("record", "--to", "html", "-o", "-", "--", system_python, "-c", script).stdout
    assert str(other) in page
    assert "unrelated = 1" not in page
