"""The care that is taken of an output that is a folder."""

import os
import resource
import signal
import subprocess

import pytest

from support.timeline import perf_script


def contents(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


@pytest.mark.parametrize("name", ["a.ctf", "a.ctf/", "./link.ctf"])
def test_an_empty_folder_and_an_earlier_trace_are_replaced_whole(stackwell, tmp_path, name):
    (tmp_path / "a.ctf").mkdir()
    (tmp_path / "link.ctf").symlink_to("a.ctf")
    others = set(tmp_path.iterdir())
    stackwell("convert", "-", "--as-cycles", "-o", name, stdin=perf_script(4, cpus=4))
    assert {"perf_stream_3", "names/functions.map"} <= set(contents(tmp_path / "a.ctf"))
    stackwell("convert", "in.data", "-o", name)
    assert set(contents(tmp_path / "a.ctf")) == {"metadata", "perf_stream_0"}
    assert set(tmp_path.iterdir()) == others
    assert (tmp_path / "link.ctf").is_symlink()


@pytest.mark.parametrize(
    "stranger",
    ["notes.txt", ".hidden", "metadata", "perf_stream_9", "channel0_0", "names/mine", "a/b/c"],
)
def test_a_folder_that_holds_anything_else_is_left_alone(stackwell, tmp_path, stranger):
    stackwell("convert", "in.data", "-o", "a.ctf")
    path = tmp_path / "a.ctf" / stranger
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("/* CTF 1.8 */ by hand")
    before = contents(tmp_path)
    stderr = stackwell("convert", "in.data", "-o", "a.ctf", status=1).stderr
    assert f"will not replace the folder a.ctf: it holds {stranger[:3]}" in stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--to-ctf", "."], 1, "will not replace"),
        (["--to-ctf", "in.data"], 1, "a file has that name"),
        (["--to-ctf", "no/such.ctf"], 1, "Create its folder first"),
        (["--to-ctf", ""], 1, "cannot write"),
        (["--to", "ctf", "-o", "-"], 2, "cannot go to standard output"),
        (["-o", "a.ctf", "--to-ctf", "./a.ctf/"], 2, "its own place"),
        (["-o", "empty/a.svg", "--to-ctf", "empty"], 2, "its own place"),
    ],
)
def test_bad_places_are_refused(stackwell, tmp_path, arguments, status, message):
    (tmp_path / "empty").mkdir()
    before = contents(tmp_path)
    assert message in stackwell("convert", "in.data", *arguments, status=status).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("samples", "cpus"), [(2000, 8), (2000, 1), (10000, 1)])
def test_a_failed_write_leaves_the_earlier_trace(stackwell, tmp_path, samples, cpus):
    """Large packets are written by another thread, and the last may be the only one."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))

    stackwell("convert", "in.data", "-o", "a.ctf")
    before = contents(tmp_path)
    text = perf_script(samples, cpus=cpus)
    result = stackwell("convert", "-", "-o", "a.ctf", stdin=text, preexec_fn=limit, status=1)
    assert "cannot write a.ctf: File too large" in result.stderr
    assert contents(tmp_path) == before


def test_a_kill_leaves_nothing(stackwell, tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    before = contents(tmp_path)
    process = stackwell.start("convert", "-", "-o", "a.ctf", stdin=subprocess.PIPE)
    with process.popen.stdin as pipe:
        pipe.write(perf_script(50_000).encode())
        pipe.flush()
        process.send_signal(signal.SIGKILL)
        process.wait(-signal.SIGKILL)
    assert contents(tmp_path) == before


@pytest.mark.root
def test_under_sudo_the_trace_belongs_to_the_user(stackwell, tmp_path):
    stackwell("record", "-o", "a.ctf", "true", env={"SUDO_UID": 65534, "SUDO_GID": 65534})
    paths = [tmp_path / "a.ctf", *(tmp_path / "a.ctf").iterdir()]
    assert {path.stat().st_uid for path in paths} == {65534}
