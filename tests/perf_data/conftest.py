"""Fixtures that read a perf.data, with a build-id cache of the test's own."""

import json

import pytest

from support.folded import parse_folded


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("PERF_BUILDID_DIR", raising=False)
    return folder


@pytest.fixture
def as_file(tmp_path):
    """Writes bytes to a file, and leaves a path as it is."""

    def write(source):
        if not isinstance(source, bytes):
            return source
        (tmp_path / "made.data").write_bytes(source)
        return "made.data"

    return write


@pytest.fixture
def fold(stackwell, as_file):
    """The stacks of a path or of bytes, with the warnings as `.stderr`."""

    def convert(source, *arguments, **options):
        result = stackwell("convert", as_file(source), *arguments, "-o", "-", **options)
        stacks = parse_folded(result.stdout)
        stacks.stderr = result.stderr
        return stacks

    return convert


@pytest.fixture
def report(stackwell, as_file):
    """The JSON report, with the samples of each event as "counts" and the warnings as "stderr"."""

    def read(source, *arguments, **options):
        result = stackwell("report", as_file(source), "--json", *arguments, **options)
        summary = json.loads(result.stdout)
        counts = {event["name"]: event["samples"] for event in summary["events"]}
        return summary | {"counts": counts, "stderr": result.stderr}

    return read
