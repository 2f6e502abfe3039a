import json
from types import SimpleNamespace

import pytest

from support import recording
from support.compiler import need_command
from support.paths import ROOT


@pytest.fixture(autouse=True)
def _inputs(tmp_path):
    (tmp_path / "in.data").write_bytes(recording.example().to_bytes())
    (tmp_path / "hostile.data").write_bytes(recording.hostile().to_bytes())
    (tmp_path / "in.folded").write_text("app;main;work 5\napp;main 2\napp 1\n")


@pytest.fixture
def printable_names():
    """recording.HOSTILE_NAMES, as they read once nothing in them is invisible."""
    return [
        *recording.HOSTILE_NAMES[:3],
        r"a;b\x0ac 7\x0d",
        r"\x1b]0;title\x07\x1b[2J\u009b",
        r"bad\xff\xc3utf\uffff",
    ]


@pytest.fixture
def read_ctf(run):
    """Has babeltrace2 read all of a trace, and returns what its library finds there."""

    def read(path):
        run(need_command("babeltrace2"), "--output-format=dummy", path)
        if run("/usr/bin/python3", "-c", "import bt2", status=None).status:
            pytest.skip("python3-bt2 is not installed; ./dev test installs it")
        text = run("/usr/bin/python3", "-I", ROOT / "tests/support/ctf_to_json.py", path).stdout
        trace = SimpleNamespace(**json.loads(text))
        trace.events = [SimpleNamespace(**event) for event in trace.events]
        return trace

    return read


@pytest.fixture
def ctf(stackwell, read_ctf):
    """Converts to CTF, and reads that."""

    def convert(*arguments, **options):
        stackwell("convert", *arguments, "-o", "out.ctf", **options)
        return read_ctf("out.ctf")

    return convert
