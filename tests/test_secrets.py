"""What outputs and messages reveal. Checks each cell of the table in docs/reference/safety.md."""

import ctypes
import gzip
import json
import re
import shlex
import struct
from pathlib import Path

import pytest

from support.privileges import need_sampler
from support.pyroscope import Pyroscope
from support.recording import FRAME, FRAME_NAME, FUNCTION, KERNEL, MODULE, Recording
from support.timeline import STRING, Timeline, field

PAGE = Path(__file__).parents[1] / "docs/reference/safety.md"
KERNEL_ADDRESS = 0xFFFFFFFF9ABCDEF1
TITLED = ["html", "svg", "dot", "callgrind", "speedscope.json", "trace.json", "pb.gz", "ctf"]
SHARED = [*TITLED, "folded", "prof", "perf"]


def documented_table():
    """For each output, the headings under which it has a "yes"."""
    section = PAGE.read_text().partition("## What each output reveals")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| ")]
    headings, *rows = [[cell.strip(" `") for cell in row] for row in rows]
    return {
        row[0]: {heading for heading, cell in zip(headings, row, strict=True) if cell == "yes"}
        for row in rows
    }


def spellings(address):
    groups = [address >> shift & 0x7F for shift in range(0, 64, 7)]
    varint = bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])
    return [b"%x" % address, b"%d" % address, struct.pack("<Q", address), varint]


PLANTED = {
    "Arguments": [b"planted-argument"],
    "Host name": [b"planted-host"],
    "Working folder": [b"planted-cwd"],
    "Paths of files": [b"planted-folder"],
    "Thread names": [b"planted-thread"],
    "Kernel addresses": spellings(KERNEL_ADDRESS),
    "Tracepoint fields": [b"planted-field"],
    "Labels": [b"planted-label"],
    "Source code": [b"planted_source"],
}


@pytest.fixture
def planted(tmp_path):
    source = tmp_path / "planted-folder" / "app.py"
    source.parent.mkdir()
    source.write_text("def main():\n    planted_source()\n")
    timeline = Timeline()
    timeline.property("command", "app --token=planted-argument")
    timeline.property("host", "planted-host")
    timeline.property("folder", "/planted-cwd")
    thread = timeline.thread(7, "app", 8, "planted-thread")
    kernel = timeline.define(MODULE, "[kernel]", "", 0)
    function = timeline.define(FUNCTION, KERNEL, kernel, "vfs_read", "", 0, 0, 0)
    in_kernel = timeline.define(FRAME, KERNEL, kernel, KERNEL_ADDRESS, 0, 0)
    timeline.define(FRAME_NAME, in_kernel, 1, timeline.part(function, 0, ""))
    timeline.mapping(0, thread, "/planted-folder/lib.so", 0x10000, 0)
    native = timeline.code("/planted-folder/lib.so", 0x10, "compute")
    timeline.source(str(source), source.read_text())
    frames = [timeline.python("main", str(source), 2), native, in_kernel]
    timeline.labelled_sample(0.1, thread, frames, customer="planted-label")
    opened = timeline.tracepoint_type("fs:open", field("name", 0, 16, STRING))
    timeline.tracepoint(0.2, thread, opened, b"planted-field\0\0\0", frames)
    timeline.save(tmp_path / "in.data")
    return "in.data"


@pytest.fixture
def contents(tmp_path):
    """All that an output holds, decompressed."""
    zstd = ctypes.CDLL("libzstd.so.1")

    def read(name):
        path = tmp_path / name
        if path.is_dir():
            return b"".join(part.read_bytes() for part in path.rglob("*") if part.is_file())
        data = path.read_bytes()
        if path.suffix != ".data":
            return gzip.decompress(data) if path.suffix == ".gz" else data
        records, offset = b"", 12
        while offset < len(data):
            stored_size, size = struct.unpack_from("<2I", data, offset + 4)
            stored, offset = data[offset + 20 :], offset + 20 + stored_size
            chunk = ctypes.create_string_buffer(size)
            sizes = ctypes.c_size_t(size), ctypes.c_size_t(stored_size)
            assert zstd.ZSTD_decompress(chunk, sizes[0], stored, sizes[1]) == size
            records += chunk.raw
        return records

    return read


def pushed(stackwell, *arguments):
    with Pyroscope() as server:
        bodies = []
        server.interceptor = lambda _, body: bodies.append(gzip.decompress(body))
        stackwell("convert", *arguments, "--push", server.url)
    return b"".join(bodies) + repr([profile.labels for profile in server.profiles]).encode()


@pytest.mark.parametrize("output", [".data", *(f".{e}" for e in SHARED), "report --json", "--push"])
def test_an_output_reveals_what_the_manual_says(stackwell, planted, contents, output):
    if output == "--push":
        data = pushed(stackwell, planted, "--arguments")
    elif output.startswith("."):
        stackwell("convert", planted, "--source-path", ".", "-o", f"out{output}")
        data = contents(f"out{output}")
    else:
        data = stackwell(*output.split(), planted).stdout_bytes
    found = {name for name, marks in PLANTED.items() if any(mark in data for mark in marks)}
    assert found == documented_table()[output]


def options_for(endings):
    return [word for ending in endings for word in ("-o", f"out.{ending}")]


HOLDS_SECRETS = """
import os, sys, time
def work(value):
    end = time.process_time() + 0.1
    while time.process_time() < end: value.upper()
work(os.environ["TOKEN"] + sys.stdin.read())
"""


@pytest.mark.parametrize("way", ["bpf", "perf", "signal", "ptrace", "trace"])
def test_a_real_run_keeps_arguments_in_the_recording_and_the_rest_nowhere(
    stackwell, system_python, contents, way
):
    start = (
        ("trace", "--timeline") if way == "trace" else ("record", "--sampler", need_sampler(way))
    )
    endings = [ending for ending in SHARED if way != "trace" or ending not in ("prof", "perf")]
    result = stackwell(
        *start,
        *options_for(["data", *endings]),
        *("--", system_python, "-c", HOLDS_SECRETS, "--token=planted-argument"),
        env={"TOKEN": "planted-variable"},
        stdin="planted-input",
    )
    assert "planted" not in result.stderr
    assert re.search(b"work|Py_BytesMain", contents("out.folded"))
    assert set(re.findall(rb"planted-[a-z]+", contents("out.data"))) == {b"planted-argument"}
    for ending in endings:
        assert not re.search(b"planted|--token", contents(f"out.{ending}")), ending


@pytest.mark.parametrize("command", ["record", "trace", "convert"])
def test_arguments_go_out_when_asked_for(stackwell, system_python, planted, contents, command):
    program = ("--", system_python, "-c", "sum(range(2_000_000))", "planted-argument")
    rest = {"record": program, "trace": ("--timeline", *program), "convert": (planted,)}[command]
    stackwell(command, "--arguments", *options_for(TITLED), *rest)
    for ending in TITLED:
        assert b"planted-argument" in contents(f"out.{ending}"), ending


def test_reports_and_comparisons_show_arguments_only_when_asked(stackwell, planted, tmp_path):
    for form in ("--stdio", "--graph", "--json"):
        assert "planted-argument" not in stackwell("report", form, planted).stdout
        assert "planted-argument" in stackwell("report", form, planted, "--arguments").stdout
    stackwell("diff", planted, planted, *options_for(["html", "svg", "json", "txt", "folded"]))
    assert not any("planted-argument" in path.read_text() for path in tmp_path.glob("out.*"))


def test_code_that_is_defined_but_in_no_sample_is_not_listed(stackwell, tmp_path):
    made = Recording()
    for name in "used", "spare":
        path = tmp_path / f"{name}.py"
        path.write_text(f"{name}_text = 1\n")
        frame = made.python(name, str(path), 1)
        made.source(str(path), path.read_text())
        if name == "used":
            made.sample(0, made.thread(1, "app"), [frame])
        made.stack([frame])
    (tmp_path / "in.data").write_bytes(made.to_bytes())
    page = stackwell("convert", "in.data", "--to", "html", "-o", "-").stdout
    assert "used_text" in page
    assert "spare_text" not in page
    result = stackwell("report", "in.data", "--source", "spare", status=1)
    assert "no function called 'spare' was sampled" in result.stderr


def test_dump_shows_arguments_only_when_asked(stackwell, run, system_python):
    need_sampler("ptrace")
    script = "import time; print('ready', flush=True); time.sleep(60)"
    target = run.start(system_python, "-c", script, "planted-argument")
    target.wait_for_output("ready")
    for form in ((), ("--json",)):
        assert "planted" not in stackwell("dump", "-p", target.pid, *form).stdout
        assert "planted" in stackwell("dump", "-p", target.pid, *form, "--arguments").stdout


def shown_command(stackwell, data):
    return json.loads(stackwell("report", "--json", "-", stdin=data).stdout)["command"]


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("env TOKEN=secret app", "env"),
        ("'/opt/my app/run' secret", "'/opt/my app/run'"),
        ("'bob'\\''s app' 'a secret'", "'bob'\\''s app'"),
        ("bob's-app secret it's", "bob's-app"),
        ("perf record -- app --name secret (pid 1)", "perf"),
        ("'cgroup' secret", "'cgroup'"),
        ("Web Content (pid 12), nginx (pid 13)", None),
        ("cgroup /system.slice/a b.service", None),
        ("all processes", None),
    ],
)
def test_a_command_is_cut_to_its_program(stackwell, command, shown):
    recording = Recording()
    recording.property("command", command)
    assert shown_command(stackwell, recording.to_bytes()) == (shown or command)


def test_other_tools_commands_are_cut_too(stackwell, planted, tmp_path):
    text = "# ========\n# cmdline : perf record app secret\n#\napp 1 [000] 1.0: 1 cycles:\n"
    assert shown_command(stackwell, text) == "perf"
    stackwell("convert", planted, "--arguments", "-o", "whole.pb.gz")
    assert shown_command(stackwell, (tmp_path / "whole.pb.gz").read_bytes()) == "app"


@pytest.mark.parametrize(
    "name",
    [
        "bob's run.data",
        "-x.data",
        "~{a,b}!#^.data",
        "=ls.data",
        "$(touch ran).data",
        "é\t%s\n\udcff.data",
    ],
)
def test_the_next_command_works_when_pasted(stackwell, stackwell_path, run, tmp_path, name):
    stderr = stackwell("record", "-o", name, "true").stderr
    hints = re.search(r"^Next: +(.*), or (.*)", stderr, re.MULTILINE).groups()
    for shell in ("sh", "bash"):
        for hint in hints:
            run(shell, "-c", hint.replace("stackwell", shlex.quote(str(stackwell_path)), 1))
        (tmp_path / "profile.html").unlink()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_the_filters_in_a_note_can_be_pasted(stackwell, planted):
    pattern = "it's|main"
    report = stackwell("report", planted, "--focus", pattern).stdout
    assert shlex.split(re.search(r"Filtered by (.*)\.", report)[1]) == ["--focus", pattern]
