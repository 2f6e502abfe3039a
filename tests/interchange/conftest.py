import json
import signal
import sys
from pathlib import Path

import pytest

from support.folded import parse_folded


@pytest.fixture
def as_file(tmp_path):
    """Text and bytes go into a file; a path stays as it is."""

    def write(source):
        if not isinstance(source, str | bytes):
            return source
        path = tmp_path / "input"
        path.write_bytes(source.encode() if isinstance(source, str) else source)
        return path

    return write


@pytest.fixture
def fold(stackwell, as_file):
    def convert(source, *arguments):
        return parse_folded(stackwell("convert", as_file(source), "-o", "-", *arguments).stdout)

    return convert


@pytest.fixture
def report(stackwell, as_file):
    def read(source, *arguments):
        return json.loads(stackwell("report", "--json", as_file(source), *arguments).stdout)

    return read


@pytest.fixture
def events(report):
    """The unit, the number of samples and the total of each event, by name."""

    def read(source, *arguments):
        rows = report(source, *arguments)["events"]
        return {row["name"]: (row["unit"], row["samples"], row["total"]) for row in rows}

    return read


@pytest.fixture
def refusal(stackwell, as_file):
    return lambda source, *more: stackwell("report", as_file(source), *more, status=1).stderr


@pytest.fixture(scope="session")
def two_loops(build):
    return build.program("formats/two_loops.c")


@pytest.fixture
def profile_python(run, system_python, tmp_path):
    """Attaches a profiler of tests/requirements.txt to a job.py that is often in `fib`."""

    def attach(name, *arguments):
        program = Path(sys.executable).parent / name
        if not program.exists():
            pytest.skip(f"{name} is not installed; ./dev test installs it")
        (tmp_path / "job.py").write_text(
            "import time\ndef fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\n"
            "print('ready', flush=True)\nwhile True: fib(23); time.sleep(0.005)\n"
        )
        target = run.start(system_python, tmp_path / "job.py")
        target.wait_for_output("ready")
        run(program, *arguments, "-p", str(target.pid))
        target.send_signal(signal.SIGKILL)

    return attach
