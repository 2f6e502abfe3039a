"""What holds across all the formats that can be read: totals, merging and the progress bar."""

import itertools
import os
import pty
import select
import subprocess
import time

import pytest

from support.corpus import corpus_rows

ENDINGS = ["data", "pb.gz", "prof", "perf", "folded"]
SAMPLE = "app 12 5.000001: 1000 cpu-clock:\n\t1234 leaf (/bin/app)\n\t5678 main (/bin/app)\n\n"


@pytest.mark.bpf
def test_totals_survive_every_pair_of_formats(stackwell, events, fold, two_loops, tmp_path):
    outputs = [word for ending in ENDINGS for word in ("-o", f"first.{ending}")]
    stackwell("record", *outputs, "--", two_loops)
    original = events(tmp_path / "first.data")
    heavy = fold(tmp_path / "first.data").through("main", "heavy").total()
    assert heavy > 0
    # gperftools' samples all weigh the same, so each stack is rounded to a whole number of them.
    _, samples, total = original["cpu-clock"]
    rounding = total / samples**0.5
    for first, second in itertools.product(ENDINGS, ENDINGS):
        if second == "prof" and first in ("perf", "folded"):
            continue  # They have no mappings.
        stackwell("convert", f"first.{first}", "-o", f"second.{second}")
        path = tmp_path / f"second.{second}"
        assert fold(path).total() == total, (first, second)
        found = fold(path).through("main", "heavy").total()
        assert abs(found - heavy) <= rounding * ("prof" in (first, second)), (first, second)
        assert "folded" in (first, second) or events(path) == original, (first, second)


def weights(events):
    return {name: total for name, (_, _, total) in events.items()}


FORMATS = ("perf-script", "pprof", "gperftools-cpu", "folded")
ROWS = [row for name in FORMATS for row in corpus_rows(name) if "large" not in row.id]


@pytest.mark.parametrize("row", ROWS)
def test_the_corpus_survives_each_format(corpus, stackwell, fold, events, tmp_path, row):
    totals = events(corpus / row["path"])
    endings = ["data", "pb.gz", "perf", "folded"] + ["prof"] * (row["format"] == "gperftools-cpu")
    stackwell("convert", corpus / row["path"], *(f"--output=a.{ending}" for ending in endings))
    for ending in endings:
        copy = tmp_path / f"a.{ending}"
        if ending == "folded":
            assert events(copy)["samples"][2] == next(iter(totals.values()))[2]
        else:
            assert weights(events(copy)) == weights(totals), ending
        if ending in ("data", "pb.gz"):
            assert fold(copy) == fold(corpus / row["path"]), ending


def test_inputs_of_different_formats_merge(stackwell, as_file, events, fold, tmp_path):
    text = as_file(SAMPLE)
    stackwell("convert", "-i", text, "-o", "a.pb.gz", "-o", "a.data", "-o", "a.folded")
    others = ("-i", "a.pb.gz", "a.data")
    assert fold(text, *others) == {("app", "main", "leaf"): 3000}
    assert events(text, *others, "a.folded") == {
        "cpu-clock": ("nanoseconds", 3, 3000),
        "samples": ("count", 1000, 1000),
    }
    (tmp_path / "counts").write_text(SAMPLE.replace(" 1000", ""))
    result = stackwell("convert", text, "counts", "-o", "-")
    assert result.stdout == "app;main;leaf 1000\n"
    assert "not added" in result.stderr


def read_terminal(descriptor):
    return os.read(descriptor, 4096) if select.select([descriptor], [], [], 0.02)[0] else b""


def test_progress_shows_on_a_terminal_and_is_erased(stackwell_path, tmp_path):
    ours, theirs = pty.openpty()
    command = [stackwell_path, "convert", "-", "-o", tmp_path / "a.folded"]
    shown = b""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=theirs, env={"TERM": "xterm"}
    ) as process:
        deadline = time.monotonic() + 30
        while b"MB/s" not in shown and time.monotonic() < deadline:
            process.stdin.write(SAMPLE.encode() * 100)
            process.stdin.flush()
            shown += read_terminal(ours)
    while more := read_terminal(ours):
        shown += more
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0
    assert b"MB/s  standard input" in shown
    assert shown.endswith(b"\r\x1b[K")


def test_async_profilers_tiers_are_jit_frames(fold):
    assert fold("java;a_[0];b_[1];c_[j] 1\n") == {("java", "a_[j]", "b_[j]", "c_[j]"): 1}
