"""Other projects' perf.data files give the counts that their manifest lists."""

import csv
import re

import pytest

from support import paths


def manifest_rows():
    manifest = paths.CORPUS / "MANIFEST.tsv"
    if not manifest.exists():
        return [{"path": "no corpus"}]
    with manifest.open(encoding="utf-8", newline="") as lines:
        rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row for row in rows if row["format"] == "perf.data"]


def plain_name(name):
    """The perf that counted adds an H where it has made up the name, and keeps cores apart."""
    return re.sub(r"^cpu_core/(.*)/$", r"\1", re.sub(r"(:\w*)H$", r"\1", name))


@pytest.mark.parametrize("row", manifest_rows(), ids=lambda row: row["path"].split("/")[-1])
def test_counts(corpus, report, row):
    summary = report(corpus / row["path"])
    counts = {plain_name(name): n for name, n in summary["counts"].items() if n}
    totals = dict(item.rsplit("=", 1) for item in row["totals"].split("; ") if "=" in item)
    if row["expected_samples"].isdigit():
        assert sum(counts.values()) == int(row["expected_samples"])
        if totals:
            assert counts == {plain_name(name): int(n) for name, n in totals.items()}
    else:
        # One record of a group holds a sample for each member.
        records = max(counts.values()) if "|READ|" in row["special"] else sum(counts.values())
        assert [records] == [int(n) for n in totals.values()]
    for warning in summary["stderr"].splitlines():
        assert re.search("no names for|showing only|perf's own messages|no samples", warning)


@pytest.mark.parametrize("name", ["callgraph-3.8", "vector-static-gcc.zstd", "contentsize.pipe"])
def test_nothing_on_this_machine_names_another_machines_code(corpus, fold, name):
    stacks = fold(corpus / "perf-data" / f"{name}.data")
    frames = {frame for stack in stacks for frame in stack[1:]}
    assert len(frames) > 10
    assert [frame for frame in frames if not re.search(r"\+0x\w+(_\[[kj]\])?$|\]$", frame)] == []
    assert stacks.stderr.count("no names for") == 1


def test_arm_stack_copies_without_their_files_give_the_sampled_frame(corpus, fold, report):
    path = corpus / "perf-data" / "simpleperf-arm64-apk.data"
    stacks = fold(path)
    assert {stack[1] for stack in stacks} == {"[broken: file not readable]"}
    assert all(not stack[2].endswith("_[k]") for stack in stacks)
    assert any("--symfs" in note for note in report(path)["notes"])


def test_call_stacks_of_the_branch_recorder(corpus, fold):
    stacks = fold(corpus / "perf-data" / "vector-static-gcc.lbr.data")
    assert max(sum(frame.startswith("vector") for frame in stack[1:]) for stack in stacks) > 4


def test_lost_samples(corpus, report):
    assert report(corpus / "perf-data" / "lost_samples-4.4.data")["lost"] == 2
