"""Each other output format, and pushing."""

import contextlib
import gzip
import http.server
import threading
from collections.abc import Iterator

from harness.compare import race, together
from harness.rows import Result, Row, Score, added_row
from harness.timing import Command
from harness.tools import FailureError, quote
from subjects.files import Beside, file_row
from workloads import generated, profiles
from workloads.jobs import PYTHON_TESTS, REPORT, pinned

FUNCTION = "_callTestMethod"


def writer(form: str, ending: str, expect: str = FUNCTION, then: str = "") -> Row:
    work, arguments = (
        f"CPython's tests at 20 kHz to `*.{ending}`",
        f"convert {{input}} -o out.{ending}",
    )
    return file_row(f"write-{form}", work, profiles.old_recording, arguments, expect, then=then)


def from_pprof(form: str, ending: str, option: str, expect: str = "unparse") -> Row:
    beside: Beside = (
        f"pprof {option}",
        Command(f"pprof {option} -symbolize=none -output out.{ending} {{input}}"),
    )
    work, arguments = (
        f"A Python job's pprof file to `*.{ending}`",
        f"convert {{input}} -o out.{ending}",
    )
    return file_row(f"write-{form}", work, profiles.own_pprof, arguments, expect, beside)


@contextlib.contextmanager
def server() -> Iterator[str]:
    """The URL of one on loopback that takes every profile, and must get some of Python."""
    bodies = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response_only(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()
    if not any(b"<module>" in gzip.decompress(body) for body in bodies):
        raise FailureError("no profile of Python was pushed")


def pushing_file(scale: float) -> Result:
    path = profiles.recording(scale)
    convert = f"stackwell convert {quote(path)}"
    with server() as url:
        to_file = Command(f"{convert} -o out.pb.gz", FUNCTION)
        return race(Command(f"{convert} --push {url}"), to_file, profiles.recording.size(scale))


def pushing_live(scale: float) -> Result:
    job = pinned(PYTHON_TESTS.line(scale))
    to_file = Command(f"stackwell record -o out.pb.gz -- {job}", PYTHON_TESTS.function)
    with server() as url:
        pushed = Command(f"stackwell record --push {url} --every 1s --spool spool -- {job}")
        return together(Command(job), pushed, to_file)


ROWS = [
    writer("data", "data", then=REPORT),
    writer("html", "html"),
    writer("folded", "folded"),
    writer("speedscope", "speedscope.json"),
    writer("chrome", "trace.json"),
    writer("ctf", "ctf", "perf_ip"),
    writer("gperftools", "prof", "Py", "stackwell report out.prof"),
    file_row(
        "write-svg",
        "The folded stacks of CPython's tests to `*.svg`",
        profiles.folded,
        "convert {input} -o out.svg",
        FUNCTION,
        ("inferno", Command("inferno-flamegraph {input}")),
    ),
    file_row(
        "write-svg-many",
        "10,000 and 100,000 generated stacks to `*.svg`",
        generated.folded_stacks,
        "convert {input} -o out.svg",
        "function_",
        ("inferno", Command("inferno-flamegraph {input}")),
    ),
    from_pprof("pprof", "pb.gz", "-proto"),
    from_pprof("callgrind", "callgrind", "-callgrind"),
    from_pprof("dot", "dot", "-dot", " -> "),
    Row(
        "push",
        "`convert --push` of CPython's tests",
        pushing_file,
        "to `*.pb.gz`",
        Score.COST,
        size_unit="samples",
    ),
    added_row(
        "push-live", "them by `record --push --every 1s`", pushing_live, "to `*.pb.gz`", (5,)
    ),
]
