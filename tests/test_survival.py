"""A recording survives, no output destroys what it should not, and "Wrote" is true."""

import json
import os
import re
import resource
import shutil
import signal
import stat
import struct

import pytest

from support.privileges import NOBODY
from support.processes import wait_until
from support.pythons import need_python
from support.recording import Recording, example

ENDINGS = ["data", "html", "pb.gz", "ctf"]
SPIN = "i=0; while [ $i -lt 40000 ]; do i=$((i + 1)); done"
# It works until the file `go` is there.
WORK = f"touch started$0; {SPIN}; until [ -e go ]; do :; done"


def snapshot(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def wrote(result):
    found = re.search(r"^Wrote: +(.*)", result.stderr, re.MULTILINE)
    return found[1].split(", ") if found else []


def outputs(stem):
    return [word for ending in ENDINGS for word in ("-o", f"{stem}.{ending}")]


@pytest.fixture
def samples(stackwell):
    """The number of samples in a file, which is 0 unless it opens."""

    def count(path):
        result = stackwell("report", "--json", path, status=None)
        events = [] if result.status else json.loads(result.stdout)["events"]
        return sum(event["samples"] for event in events)

    return count


@pytest.fixture
def good(stackwell, tmp_path):
    """Makes out/x.ENDING of an earlier run, and gives their contents."""
    (tmp_path / "out").mkdir()
    stackwell("convert", "-", *outputs("out/x"), stdin=example().to_bytes())
    return snapshot(tmp_path / "out")


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


def assert_intact(good, folder):
    assert good.items() <= snapshot(folder).items()


@pytest.mark.parametrize(
    ("command", "status", "tag"),
    [
        (("record", "-F", 10, "true"), 0, "empty-run"),
        (("record", "sh", "-c", f"{SPIN}; exit 3"), 3, "failed-run"),
        (("record", "sh", "-c", "kill -SEGV $$"), 139, "failed-run"),
        (("trace", "--timeline", "sh", "-c", "exit 3"), None, "failed-run"),
        (("convert", "empty.data"), 0, "empty-run"),
    ],
)
def test_a_failed_or_empty_run_gives_way(stackwell, tmp_path, good, command, status, tag):
    (tmp_path / "empty.data").write_bytes(Recording().to_bytes())
    beside = [f"x.{tag}.{ending}" for ending in ENDINGS]
    for _ in range(2):
        result = stackwell(command[0], *outputs("out/x"), *command[1:], status=status)
        assert_intact(good, tmp_path / "out")
        assert names(tmp_path / "out") == sorted([*beside, *(f"x.{e}" for e in ENDINGS)])
        assert all(f"wrote out/{name} instead" in result.stderr for name in beside)
        assert command[0] == "convert" or wrote(result) == [f"out/{name}" for name in beside]
    assert f"out/x.{tag}.data is from a later run" in stackwell("report", "out/x.data").stderr


def test_a_command_that_fails_after_real_work_takes_the_name(
    stackwell, system_python, tmp_path, good, samples
):
    script = "import time\nwhile time.process_time() < 0.6: pass\nraise SystemExit(1)"
    result = stackwell("record", *outputs("out/x"), system_python, "-c", script, status=1)
    assert wrote(result) == [f"out/x.{ending}" for ending in ENDINGS]
    assert samples("out/x.data") > 10
    old = {re.sub(r"^[^/]*", r"\g<0>.old", name): data for name, data in good.items()}
    assert_intact(old, tmp_path / "out")


@pytest.mark.parametrize("end", ["exit 124", "kill -INT $$", "kill -TERM $$"])
def test_a_command_that_was_told_to_end_has_not_failed(stackwell, tmp_path, good, end):
    result = stackwell("record", "-o", "out/x.html", "sh", "-c", f"{SPIN}; {end}", status=None)
    assert wrote(result) == ["out/x.html"]
    assert snapshot(tmp_path / "out").keys() == good.keys()


def test_any_run_replaces_what_is_empty(stackwell, tmp_path):
    (tmp_path / "x.data").touch()
    (tmp_path / "x.html").touch()
    (tmp_path / "x.pb.gz").symlink_to("nothing")
    (tmp_path / "x.ctf").mkdir()
    result = stackwell("record", *outputs("x"), "test", "-e", "x.data", "-a", "-e", "no", status=1)
    assert sorted(wrote(result)) == names(tmp_path) == sorted(f"x.{e}" for e in ENDINGS)


@pytest.mark.parametrize("command", ["record", "trace"])
@pytest.mark.parametrize(
    ("output", "left"),
    [("x.html", "x.html.unfinished.data"), ("x.data", "x.unfinished.data")],
)
def test_a_killed_recorder_leaves_a_recording_and_the_old_file(
    stackwell, system_python, tmp_path, good, command, output, left
):
    script = "import os\ndef work(): sum(range(9999))\nwhile not os.path.exists('go'): work()"
    timeline = ("--timeline",) if command == "trace" else ()
    recorder = stackwell.start(
        command, *timeline, "-o", f"out/{output}", system_python, "-c", script
    )

    def converts():
        return "work" in stackwell("convert", f"out/{left}", "-o", "-", status=None).stdout

    wait_until(converts, "a flush")
    recorder.send_signal(signal.SIGKILL)
    recorder.wait(-signal.SIGKILL)
    (tmp_path / "go").touch()
    assert converts()
    assert stat.S_IMODE((tmp_path / "out" / left).stat().st_mode) == 0o600
    assert_intact(good, tmp_path / "out")
    stackwell("record", "-o", f"out/{output}", "sh", "-c", SPIN)
    assert converts()


def test_running_out_of_memory_leaves_a_recording_and_names_it(stackwell, tmp_path, samples):
    """The interpreter's debug information needs far more than the recorder has by then."""
    script = f"{WORK}; {need_python('conda-forge-3.13')} -c 'sum(range(9999999))'"
    recorder = stackwell.start("record", "-o", "x.svg", "sh", "-c", script)
    wait_until(lambda: samples("x.svg.unfinished.data"), "a flush")
    resource.prlimit(recorder.pid, resource.RLIMIT_DATA, (1, 1))
    (tmp_path / "go").touch()
    stderr = recorder.wait(1).stderr
    assert "memory" in stderr
    assert "kept as x.svg.unfinished.data" in stderr
    assert not wrote(recorder)
    assert samples("x.svg.unfinished.data")


@pytest.mark.parametrize("has_older", [False, True])
def test_recorders_side_by_side_each_keep_their_own(stackwell, tmp_path, good, has_older):
    stem = "out/x" if has_older else "out/new"
    recorders = [
        stackwell.start("record", "--arguments", *outputs(stem), "sh", "-c", WORK, f"run{number}")
        for number in range(4)
    ]
    wait_until(lambda: len(list(tmp_path.glob("started*"))) == 4, "all to start")
    (tmp_path / "go").touch()
    written = [wrote(recorder.wait()) for recorder in recorders]
    for number, (data, html, pprof, ctf) in enumerate(written):
        for path in (data, pprof):
            assert f"run{number}\n" in stackwell("report", "--arguments", path).stdout
        for path in (html, f"{ctf}/metadata"):
            assert f"run{number}" in (tmp_path / path).read_text()
    assert good["x.data"] in snapshot(tmp_path / "out").values()
    assert not [name for name in names(tmp_path / "out") if re.search(r"^\.|unfinished", name)]


def test_short_runs_beside_a_long_one_do_not_replace_each_other(stackwell, tmp_path, samples):
    long = stackwell.start("record", "sh", "-c", WORK)
    wait_until((tmp_path / "startedsh").exists, "the first to start")
    written = [wrote(stackwell("record", "sh", "-c", SPIN)) for _ in range(3)]
    stackwell("convert", "-", "-o", "stackwell.data", stdin=example().to_bytes())
    (tmp_path / "go").touch()
    assert wrote(long.wait()) == ["stackwell.data"]
    assert written == [["stackwell-2.data"], ["stackwell-3.data"], ["stackwell-4.data"]]
    assert samples("stackwell.data") > samples("stackwell-5.data") > 0


def test_what_the_command_puts_under_the_name_stays(stackwell, tmp_path, good, samples):
    script = f"{SPIN}; cd out; rm -r x.*; cp /bin/true x.data; echo mine | tee x.html > x.ctf"
    result = stackwell("record", *outputs("out/x"), "sh", "-c", script)
    assert wrote(result) == ["out/x-2.data", "out/x-2.html", "out/x.pb.gz", "out/x-2.ctf"]
    assert samples("out/x-2.data")
    assert (tmp_path / "out/x.html").read_text() == (tmp_path / "out/x.ctf").read_text() == "mine\n"
    assert (tmp_path / "out/x.data").read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize(
    "cleaning",
    [
        "rm -f a/b/*",
        "rm -r a",
        "rm -r a/b; mkdir a/b",
        "mv a/b a/before; mkdir a/b",
        "mv a/b/x.data a/moved; rm -r a/b",
    ],
)
def test_a_command_that_cleans_the_folder_loses_nothing(
    stackwell, tmp_path, samples, temporary, cleaning
):
    (tmp_path / "a/b").mkdir(parents=True, mode=0o700)
    result = stackwell("record", *outputs("a/b/x"), "sh", "-ec", f"{SPIN}; {cleaning}; {SPIN}")
    assert wrote(result) == [f"a/b/x.{ending}" for ending in ENDINGS]
    assert names(tmp_path / "a/b") == sorted(f"x.{ending}" for ending in ENDINGS)
    assert samples("a/b/x.data") == samples("a/b/x.pb.gz") > 0
    assert "incomplete" not in stackwell("report", "a/b/x.data").stderr
    assert "mkdir" in cleaning or stat.S_IMODE((tmp_path / "a/b").stat().st_mode) == 0o700
    assert not names(temporary)


@pytest.mark.parametrize("cleaning", ["ls -A out >&2", "rm -r out", "mv out before; mkdir out"])
def test_a_disk_without_links_or_unnamed_files(stackwell, build, tmp_path, good, samples, cleaning):
    variables = {"LD_PRELOAD": build.library("formats/simple_disk.c")}
    result = stackwell(
        "record", *outputs("out/x"), "sh", "-c", f"{SPIN}; {cleaning}", env=variables
    )
    assert wrote(result) == [f"out/x.{ending}" for ending in ENDINGS]
    assert samples("out/x.data") == samples("out/x.pb.gz") > 0
    assert not good.items() & snapshot(tmp_path / "out").items()
    assert (".stackwell-" in result.stderr) == cleaning.startswith("ls")
    assert not [*tmp_path.rglob(".*"), *tmp_path.rglob("*unfinished*")]


def test_a_recorder_killed_after_the_cleaning_leaves_the_recording(
    stackwell, tmp_path, samples, temporary
):
    (tmp_path / "build").mkdir()
    recorder = stackwell.start("record", "-o", "build/x.svg", "sh", "-c", f"rm -r build; {WORK}")
    recorder.wait_for_output("was removed")
    wait_until(lambda: any(map(samples, temporary.iterdir())), "a flush")
    recorder.send_signal(signal.SIGKILL)
    recorder.wait(-signal.SIGKILL)
    (kept,) = temporary.iterdir()
    assert str(kept) in recorder.stderr
    assert samples(kept)
    assert not (tmp_path / "build").exists()


@pytest.mark.parametrize("successor", ["ln -s elsewhere build", "touch build"])
def test_if_the_folder_cannot_come_back_the_recording_is_kept_elsewhere(
    stackwell, tmp_path, samples, temporary, successor
):
    (tmp_path / "build").mkdir()
    (tmp_path / "elsewhere").mkdir()
    script = f"rm -r build; {successor}; {SPIN}"
    result = stackwell("record", *outputs("build/x"), "sh", "-c", script, status=1)
    assert not wrote(result)
    assert samples(re.search(r"is kept as (\S+),", result.stderr)[1])
    assert not names(tmp_path / "elsewhere")


def test_wrote_follows_a_link_that_was_turned_elsewhere(stackwell, tmp_path):
    for release in ("one", "two"):
        (tmp_path / release).mkdir()
    (tmp_path / "current").symlink_to("one")
    result = stackwell("record", *outputs("current/x"), "ln", "-sfn", "two", "current")
    assert wrote(result) == [f"{tmp_path}/one/x.{ending}" for ending in ENDINGS]


@pytest.mark.root
def test_under_sudo_a_restored_folder_belongs_to_the_user(stackwell, tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    sudo = {"SUDO_UID": NOBODY, "SUDO_GID": NOBODY}
    stackwell("record", "--as-root", *outputs("a/b/x"), "rm", "-r", "a", env=sudo)
    assert {path.stat().st_uid for path in tmp_path.rglob("*")} == {NOBODY}


def test_a_user_without_root_is_served_alike(unprivileged_stackwell):
    folder = unprivileged_stackwell.folder
    unprivileged_stackwell("record", "-o", "x.data", "sh", "-c", f"mkdir build; {SPIN}")
    before = (folder / "x.data").read_bytes()
    result = unprivileged_stackwell(
        "record",
        "-o",
        "x.data",
        "-o",
        "build/x.svg",
        "sh",
        "-c",
        "rm -r build x.unf*; false",
        status=1,
    )
    assert wrote(result) == ["x.failed-run.data", "build/x.svg"]
    assert (folder / "x.data").read_bytes() == before


@pytest.fixture
def on_small_disk(stackwell_path, run, tmp_path, good):
    """Runs a script with a copy of `out` on a disk of its own, and copies that back."""

    def play(script):
        (tmp_path / "disk").mkdir()
        whole = f"""mount -t tmpfs -o size=1m none disk && cp -a out/. disk || exit 99
            {script}
            status=$?; rm -r out disk/filler; cp -a disk out; exit $status"""
        return run("unshare", "--mount", "sh", "-c", whole, env={"S": stackwell_path}, status=1)

    return play


@pytest.mark.root
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_full_disk_is_noticed_before_the_command_runs(on_small_disk, tmp_path, good, ending):
    result = on_small_disk(f'cat /dev/zero > disk/filler; "$S" record -o disk/x.{ending} touch ran')
    assert re.search("stackwell: cannot write disk/x.*No space left", result.stderr)
    assert not (tmp_path / "ran").exists()
    assert snapshot(tmp_path / "out") == good


@pytest.mark.root
def test_a_disk_that_fills_leaves_the_old_files(on_small_disk, tmp_path, good):
    fill = "cat /dev/zero > disk/filler; for i in $(seq 200); do env true; done"
    result = on_small_disk(f"\"$S\" record {' '.join(outputs('disk/x'))} sh -c '{fill}'")
    assert all(re.search(r"failed-run(?!\.data)", name) for name in wrote(result))
    assert "kept as disk/x.failed-run.data" in result.stderr
    assert_intact(good, tmp_path / "out")


def test_a_limit_of_no_bytes_is_an_error_and_no_signal(stackwell, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    with open(os.devnull, "wb") as nowhere:
        stackwell("record", "touch", "ran", preexec_fn=limit, stderr=nowhere, status=1)
    assert not names(tmp_path)


PROGRAMS = {
    "app": b"\x7fELF\2\1\1" + bytes(57),
    "script": b"#!/bin/sh\n",
    "module.py": b"import os\n",
    "app.dll": b"MZ" + struct.pack("<2H", 0x90, 3),
    "app.jar": b"PK\3\4\x14\0",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_no_command_replaces_a_program(stackwell, tmp_path, name):
    (tmp_path / "in.data").write_bytes(example().to_bytes())
    (tmp_path / name).write_bytes(PROGRAMS[name])
    (tmp_path / "link.svg").symlink_to(name)
    before = snapshot(tmp_path)
    for output in (name, "link.svg"):
        for command, *rest in (
            ("record", "touch", "ran"),
            ("trace", "touch", "ran"),
            ("convert", "in.data"),
            ("diff", "in.data", "in.data"),
        ):
            stderr = stackwell(command, "--to", "svg", "-o", output, *rest, status=1).stderr
            assert "would overwrite a program" in stderr
    assert snapshot(tmp_path) == before


def test_a_program_named_like_the_old_recording_stays(stackwell, tmp_path, good):
    shutil.copy("/bin/true", tmp_path / "out/x.data.old")
    before = snapshot(tmp_path / "out")
    assert wrote(stackwell("record", "-o", "out/x.data", "sh", "-c", SPIN)) == ["out/x-2.data"]
    assert_intact(before, tmp_path / "out")


@pytest.mark.parametrize(
    "command",
    [
        ("record", "-o", "a.html", "./a.html"),
        ("record", "-o", "a.html", "cat", "./a.html"),
        ("trace", "-o", "a.html", "grep", "--file=a.html"),
        ("record", "-o", "a.html", "cat"),
        ("convert", "in.data", "--kallsyms", "a.html", "-o", "a.html"),
        ("diff", "in.data", "in.data", "--exe", "a.html", "-o", "a.html"),
    ],
)
def test_no_command_replaces_an_input(stackwell, tmp_path, command):
    (tmp_path / "in.data").write_bytes(example().to_bytes())
    (tmp_path / "a.html").write_text("true\n")
    (tmp_path / "a.html").chmod(0o755)
    with open(tmp_path / "a.html" if command[-1] == "cat" else os.devnull, "rb") as stdin:
        assert "would overwrite the input" in stackwell(*command, stdin=stdin, status=1).stderr
    assert names(tmp_path) == ["a.html", "in.data"]
    assert (tmp_path / "a.html").read_text() == "true\n"


def test_a_perf_data_file_is_kept_like_a_recording(stackwell, tmp_path):
    (tmp_path / "perf.data").write_bytes(b"PERFILE2" + bytes(96))
    stackwell("convert", "-", "--to", "svg", "-o", "perf.data", stdin="app;main 1\n")
    assert (tmp_path / "perf.data.old").read_bytes().startswith(b"PERFILE2")


def test_the_longest_name_still_has_names_beside_it(stackwell, tmp_path):
    name = "x" * 250 + ".html"
    for _ in range(2):
        (written,) = wrote(stackwell("record", "-o", name, "false", status=1))
    assert written.endswith("x.failed-run.html")
    assert names(tmp_path) == sorted([name, written])
