"""Stripped programs: the hint, --symfs, debuginfod's failures, and Go's own lines."""

import http.server
import json
import re
import shutil
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from support.compiler import need_command
from support.paths import PROGRAMS
from support.privileges import need_sampler
from support.recorded import Recorded
from support.recording import FRAME, MODULE, NATIVE, Recording
from support.symbolizer import functions_of, look_up, output_of

SOURCE = "symbols/stripped.c"


def build_id_of(path):
    return re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))[1]


def place(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def notes_of(result):
    text = " ".join((result.stdout + result.stderr).split())
    return re.findall(r"\d+% of the total is in code of .*? Then record again[^.]*\.", text)


@pytest.fixture
def whole(build, run):
    """The program with its symbols. Its stripped copy is ./app, and its debug file ./kept."""
    program = build.program(SOURCE)
    run("objcopy", "--strip-all", program, "app")
    run("objcopy", "--only-keep-debug", program, "kept")
    return program


def record(stackwell, *arguments, **options):
    flags = ("--sampler", need_sampler("perf"), "-F", 4000, "-o", "out.data")
    return Recorded(stackwell, "out.data", stackwell("record", *flags, *arguments, **options))


def assert_named(stacks):
    assert stacks.share("main", "hot", "step_[i]") > 0.5, str(stacks)


def test_a_stripped_program_gets_one_hint_and_a_whole_one_none(stackwell, whole):
    recorded = record(stackwell, "--", "./app")
    for result in recorded.result, stackwell("report", "out.data"):
        (hint,) = notes_of(result)
        assert "code of app that has no symbols. Use a build that is not stripped" in hint
        assert "DEBUGINFOD_URLS=http" in hint
    assert not notes_of(record(stackwell, "--", whole).result)


def test_the_hint_names_the_package_that_dpkg_names(stackwell, run):
    program = Path(need_command("sha256sum")).resolve()
    package = run(need_command("dpkg-query"), "-S", program).stdout.partition(":")[0]
    run("truncate", "-s", "64M", "large")
    (hint,) = notes_of(record(stackwell, "--", program, "large").result)
    assert f"Install {package}-dbgsym" in hint


def test_the_hint_names_the_package_in_a_files_note(stackwell, build):
    note = '--package-metadata={"type":"rpm","name":"shop-server","version":"1"}'
    program = build.program(SOURCE, "-s", "-Xlinker", note)
    (hint,) = notes_of(record(stackwell, "--", program).result)
    assert "`dnf debuginfo-install shop-server`" in hint


def test_symfs_names_a_recording_from_each_kind_of_folder(stackwell, whole, tmp_path):
    recorded = record(stackwell, "--", "./app")
    assert not recorded.stacks.through("hot")
    build_id = build_id_of(whole)
    by_id = f".build-id/{build_id[:2]}/{build_id[2:]}.debug"
    folders = {
        "root": (whole, f".{tmp_path}/app"),
        "copies": (whole, "app"),
        "debug": ("kept", "app.debug"),
        "packages": ("kept", f"usr/lib/debug/{by_id}"),
        "store": ("kept", by_id),
    }
    for folder, (source, path) in folders.items():
        place(tmp_path / source, tmp_path / folder / path)
    for is_gone in False, True:
        if is_gone:
            (tmp_path / "app").unlink()
        for folder in folders:
            assert_named(recorded.folded("--symfs", folder))

    result = stackwell("report", "out.data", "--symfs", "store", "--source", "step")
    assert re.search(r"% +\d+ .*sink = ", result.stdout)
    assert "div" in stackwell("report", "out.data", "--symfs", "store", "--asm", "hot").stdout
    assert not notes_of(stackwell("report", "out.data", "--symfs", "store"))
    changes = stackwell("diff", "out.data", "out.data", "--symfs", "store", "--json").stdout
    assert "step" in {row["name"] for row in json.loads(changes)["functions"]}
    stackwell("convert", "out.data", "--symfs", "store", "-o", "named.data")
    assert_named(Recorded(stackwell, "named.data").stacks)


def test_symfs_with_another_build_or_no_folder_says_so(stackwell, build, whole, tmp_path):
    recorded = record(stackwell, "--", "./app")
    place(build.program(SOURCE, "-O1"), tmp_path / "other" / "app")
    assert not recorded.folded("--symfs", "other").through("hot")
    assert "adds no names" in stackwell("report", "out.data", "--symfs", "other").stderr
    for command in ("report", "out.data"), ("record", "true"), ("dump", "-p", 1):
        result = stackwell(command[0], "--symfs", "absent", *command[1:], status=1)
        assert "cannot open the folder absent" in result.stderr


def test_symfs_serves_the_commands_that_watch_a_process(stackwell, run, build, whole, tmp_path):
    place(tmp_path / "kept", tmp_path / "symbols" / "app.debug")
    assert_named(record(stackwell, "--symfs", "symbols", "--", "./app").stacks)
    target = run.start("./app", "wait")
    target.wait_for_output("waiting")
    assert re.search(r"\bmain\b", stackwell("dump", "-p", target.pid, "--symfs", "symbols").stdout)

    hooked = build.program(SOURCE, "-finstrument-functions", "-DROUNDS=10")
    run("objcopy", "--strip-all", hooked, "hooked")
    place(hooked, tmp_path / "symbols" / "hooked")
    stackwell("trace", "--symfs", "symbols", "-o", "early.data", "--", "./hooked")
    stackwell("trace", "-o", "late.data", "--", "./hooked")
    for path, *flags in ("early.data",), ("late.data", "--symfs", "symbols"):
        rows = Recorded(stackwell, path).json(*flags)["functions"]
        assert {row["name"]: row["calls"] for row in rows} == {"main": 1, "hot": 1, "step": 10}


class Server(http.server.BaseHTTPRequestHandler):
    """It has the files of `server.files`, and leaves any other request without an answer."""

    def do_GET(self):
        build_id = self.path.split("/")[2]
        self.server.requests.append(build_id)
        if build_id not in self.server.files:
            self.server.is_done.wait()
            return
        self.server.is_done.wait(self.server.delay)
        body = self.server.files[build_id].read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Server) as started:
        started.requests, started.files, started.delay = [], {}, 0
        started.is_done = threading.Event()
        started.env = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{started.server_port}",
            "DEBUGINFOD_CACHE_PATH": tmp_path / "cache",
            "no_proxy": "*",
        }
        threading.Thread(target=started.serve_forever, args=(0.01,)).start()
        yield started
        started.is_done.set()
        started.shutdown()


def ask(stackwell, server, program, *build_ids, **env):
    """Reports on an address of each build, in this order. Only the program's is of real code."""
    start = next(symbol.start for symbol in functions_of(program) if symbol.name == "hot")
    made = Recording()
    for build_id in build_ids:
        module = made.define(MODULE, f"/{build_id}", build_id, 0)
        made.sample(0, made.thread(1, "app"), [made.define(FRAME, NATIVE, module, start, 0, 0)])
    (stackwell.folder / "made.data").write_bytes(made.to_bytes())
    result = stackwell("report", "made.data", "--json", "--symfs", ".", env=server.env | env)
    report = json.loads(result.stdout)
    return "hot" in {row["name"] for row in report["functions"]}, " ".join(report["notes"])


@pytest.mark.slow
def test_a_server_has_as_long_as_its_own_client_gives_it(stackwell, server, whole):
    server.files, server.delay = {build_id_of(whole): whole}, 11
    assert ask(stackwell, server, whole, *server.files) == (True, "")


def test_a_silent_server_is_given_up_and_the_cache_is_not(stackwell, server, whole):
    ours = build_id_of(whole)
    server.files = {ours: whole}
    hasty = {"DEBUGINFOD_TIMEOUT": 1, "DEBUGINFOD_RETRY_LIMIT": 0}
    is_named, notes = ask(stackwell, server, whole, "aa01", ours, **hasty)
    assert is_named
    assert "no debuginfod server answered in time" in notes
    server.requests.clear()
    is_named, notes = ask(stackwell, server, whole, "aa01", "aa02", "aa03", ours, **hasty)
    assert is_named
    assert notes.count("in time") == 1
    assert server.requests == ["aa01", "aa02"]


def test_a_server_that_cannot_be_reached_is_named_once(stackwell, server, whole):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        _, notes = ask(stackwell, server, whole, "aa01", "aa02", DEBUGINFOD_URLS=url)
    assert notes.count("no debuginfod server could be reached") == 1


def test_the_librarys_own_progress_is_left_to_it(stackwell, server, whole):
    server.files = {build_id_of(whole): whole}
    ask(stackwell, server, whole, *server.files, DEBUGINFOD_CACHE_PATH="first")
    env = server.env | {"DEBUGINFOD_PROGRESS": 1}
    assert "Downloading" in stackwell("report", "made.data", "--symfs", ".", env=env).stderr


def test_stripped_go_has_the_lines_and_inlined_calls_of_its_dwarf(run, tmp_path):
    shutil.copy(PROGRAMS / "jit" / "scenes.go", tmp_path)
    command = [need_command("go"), "build", "-o", "whole", "scenes.go"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=600)
    run("objcopy", "--strip-all", "whole", "stripped")
    functions = functions_of(tmp_path / "whole")
    addresses = [at for f in functions for at in range(f.start, f.start + f.size, 97)]
    expected, found = (look_up(run, tmp_path / name, addresses) for name in ("whole", "stripped"))
    assert sum(len(frames) > 2 for frames in expected) > 100
    for address, by_dwarf, by_table in zip(addresses, expected, found, strict=True):
        # The DWARF lacks lines for some of the compiler's wrappers.
        if by_dwarf[0].line:
            assert [row[:3] for row in by_table] == [row[:3] for row in by_dwarf], hex(address)
