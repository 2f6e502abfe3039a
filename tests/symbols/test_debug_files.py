"""Separate debug files, dwz supplements and debuginfod."""

import http.server
import os
import re
import shutil
import threading

import pytest

from support.compiler import need_command
from support.paths import PROGRAMS
from support.symbolizer import Session, address_of, code_of, look_up, names_at, output_of


def compile_program(build, *flags):
    return build.program("symbols/inlining.c", PROGRAMS / "symbols" / "other_unit.c", *flags)


def build_id_of(path):
    return re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))[1]


def build_id_path(path):
    build_id = build_id_of(path)
    return f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"


def place(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, target)


def install(run, program):
    """Leaves root/opt/app, which links to app.debug, and that file outside the root."""
    (run.folder / "root" / "opt").mkdir(parents=True)
    run("objcopy", "--only-keep-debug", program, "app.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", program, "root/opt/app")
    return run.folder / "root", run.folder / "app.debug"


def name_of_main(run, program, **options):
    addresses = [address_of(program, "main")]
    return names_at(run, "/opt/app", addresses, root=run.folder / "root", **options)[0]


@pytest.mark.parametrize("folder", ["opt", "opt/.debug", "usr/lib/debug/opt"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_by_link(run, build, folder, build_id):
    program = compile_program(build, f"-Wl,--build-id={build_id}")
    root, debug = install(run, program)
    assert name_of_main(run, program) == ""
    place(debug, root / folder / "app.debug")
    addresses = code_of(program)
    assert look_up(run, "/opt/app", addresses, root=root) == look_up(run, program, addresses)


def test_by_build_id(run, build):
    program = compile_program(build)
    root, debug = install(run, program)
    place(debug, root / build_id_path(program))
    assert name_of_main(run, program) == "main"


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_stale_file_is_not_used(run, build, build_id):
    program = compile_program(build, f"-Wl,--build-id={build_id}")
    root, _ = install(run, program)
    stale = compile_program(build, f"-Wl,--build-id={build_id}", "-gdwarf-4")
    place(stale, root / "opt" / "app.debug")
    if build_id != "none":
        place(stale, root / build_id_path(program))
    assert name_of_main(run, program) == ""


def test_neither_a_fifo_nor_a_link_out_of_the_root_is_opened(run, build):
    program = compile_program(build)
    root, debug = install(run, program)
    os.mkfifo(root / "opt" / "app.debug")
    (root / "opt" / ".debug").symlink_to(debug.parent)
    assert name_of_main(run, program, timeout=20) == ""


def share_with_dwz(run, program, name, *options):
    shutil.copy(program, run.folder / "one")
    shutil.copy(program, run.folder / "two")
    run(need_command("dwz"), *options, "-m", "common", "-M", name, "one", "two")
    return run.folder / "one", run.folder / "common"


@pytest.mark.parametrize("way", ["absolute", "relative", "build id"])
def test_dwz_supplement(run, build, tmp_path, way):
    program = compile_program(build)
    name = "../shared/common" if way == "relative" else "/shared/common"
    packed, common = share_with_dwz(run, program, name)
    root = tmp_path / "root"
    place(packed, root / "opt" / "app")
    place(common, root / (build_id_path(common) if way == "build id" else "shared/common"))
    addresses = code_of(program)
    assert look_up(run, "/opt/app", addresses, root=root) == look_up(run, program, addresses)


def test_a_supplement_in_the_form_of_dwarf_5(run, build, tmp_path):
    program = compile_program(build)
    addresses = code_of(program)
    packed, common = share_with_dwz(run, program, "common", "--dwarf-5")
    assert look_up(run, packed, addresses) == look_up(run, program, addresses)

    packed = packed.rename(tmp_path / "kept")
    common.unlink()
    alone = look_up(run, packed, addresses)
    share_with_dwz(run, compile_program(build, "-O1"), "common", "--dwarf-5")
    assert look_up(run, packed, addresses) == alone


def test_a_supplement_that_is_a_fifo_is_not_opened(run, build, tmp_path):
    program = compile_program(build)
    packed, _ = share_with_dwz(run, program, tmp_path / "fifo")
    os.mkfifo(tmp_path / "fifo")
    addresses = code_of(program)
    assert names_at(run, packed, addresses, timeout=20) == names_at(run, program, addresses)


def test_an_overwritten_file_gives_only_what_was_read_before(run, build, tmp_path):
    program = compile_program(build)
    path = shutil.copy(program, tmp_path / "app")
    with Session(run, path) as session:
        assert session.ask(address_of(program, "main"))[0][1].endswith("inlining.c")
        shutil.copyfile(compile_program(build, "-O0"), path)
        assert session.ask(address_of(program, "split")) == [["split", "", "0", "", "0"]]


def test_a_series_of_look_ups_is_dropped_if_its_file_has_changed(run, build, tmp_path):
    begin, end = 2**64 - 2, 2**64 - 3
    program = compile_program(build)
    path = shutil.copy(program, tmp_path / "app")
    with Session(run, path) as session:
        for verdict in "holds", "dropped":
            session.ask(begin)
            assert session.ask(address_of(program, "main"))[0][1].endswith("inlining.c")
            if verdict == "dropped":
                shutil.copyfile(compile_program(build, "-O0"), path)
            assert session.ask(end) == [[verdict]]
        assert session.ask(address_of(program, "main")) == [["main", "", "0", "", "0"]]


class Server(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.server.body)))
        self.end_headers()
        self.wfile.write(self.server.body)


@pytest.fixture
def server():
    with http.server.HTTPServer(("127.0.0.1", 0), Server) as started:
        started.requests = []
        threading.Thread(target=started.serve_forever, args=(0.01,)).start()
        yield started
        started.shutdown()


def asking(port, folder):
    url = f"http://127.0.0.1:{port}"
    return {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": folder / "cache", "no_proxy": "*"}


def test_debuginfod_is_loaded_and_asked_only_when_set(run, build, server, tmp_path):
    program = compile_program(build)
    root, debug = install(run, program)
    server.body = debug.read_bytes()
    trace = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": tmp_path / "loaded"}

    def was_loaded():
        return any("libdebuginfod" in path.read_text() for path in tmp_path.glob("loaded.*"))

    assert name_of_main(run, program, env=trace) == ""
    assert not was_loaded()
    environment = asking(server.server_port, tmp_path)
    assert name_of_main(run, program, env=environment | trace) == "main"
    assert was_loaded()
    shutil.rmtree(tmp_path / "cache")
    place(debug, root / "opt" / "app.debug")
    assert name_of_main(run, program, env=environment) == "main"
    assert server.requests == [f"/buildid/{build_id_of(program)}/debuginfo"]


def test_a_wrong_file_from_a_server_is_not_used(run, build, server, tmp_path):
    program = compile_program(build)
    install(run, program)
    server.body = compile_program(build, "-gdwarf-4").read_bytes()
    assert name_of_main(run, program, env=asking(server.server_port, tmp_path)) == ""
    assert server.requests
