"""The text that we write, held to the rules by which the Firefox Profiler imports it."""

import re
from collections import Counter

import pytest

HOSTILE = (
    "# main 12/13 [001] 5.000001: 1000 cpu-clock:\n"
    "\tffffffff81000000 f ([xfs])\n"
    "\t10 (anonymous namespace)::g (inlined)\n"
    "\t10 a b.so[+1a40] (/my app/a b.so)\n"
    "\t20 py::<module>:<frozen runpy> (/tmp/perf-1.map)\n"
    "\t30 JS:f (/tmp/perf-1.map)\n"
)


@pytest.fixture
def write(stackwell, as_file):
    return lambda source, *more: stackwell(
        "convert", as_file(source), "--to", "perf-script", "-o", "-", *more
    )


def as_firefox_reads(text):
    """The number of samples by thread id and stack. A line that it would drop fails the test."""
    samples = Counter()
    for paragraph in filter(None, text.split("\n\n")):
        head, *lines = paragraph.split("\n")
        # It wants a name in the first column, ids, and no later word that looks like a time.
        found = re.fullmatch(r"[^\s#{].* +\d+/(\d+) +(?:\[\d+\] +)?\d+\.\d+:(.*)", head)
        assert found, head
        assert not re.search(r"\s[\d.]+:", found[2])
        frames = [re.fullmatch(r"\s+[0-9a-f]+ ([^(].*) \((\S+)\)", line) for line in lines]
        assert all(frames), paragraph
        samples[int(found[1]), tuple(frame[1] for frame in reversed(frames))] += 1
    return samples


def test_no_frame_is_lost_to_its_name_or_module(write, report):
    text = write(HOSTILE).stdout
    assert as_firefox_reads(text) == {
        (13, ("JS:f", "<module>", "a b.so[+1a40]", "::(anonymous namespace)::g", "f")): 1
    }
    assert report(text)["functions"] == report(HOSTILE)["functions"]


@pytest.mark.bpf
def test_a_recording_of_python(stackwell, write, fold, events, system_python, tmp_path):
    stackwell(
        "record", "-o", "a.data", "--", system_python, "-c", "sum(i * i for i in range(10**6))"
    )
    data = tmp_path / "a.data"
    text = write(data).stdout
    unsampled = text.count("[unsampled: ")
    assert as_firefox_reads(text).total() == events(data)["cpu-clock"][1] + unsampled
    assert events(text) == events(data)
    assert fold(text) == fold(data)
    assert fold(write(data, "--lines").stdout, "--lines") == fold(data, "--lines")


def test_sums_are_written_with_a_warning(write, fold):
    result = write("app;main;f 5\nother;g 7\n")
    assert "without times" in result.stderr
    assert len({thread for thread, _ in as_firefox_reads(result.stdout)}) == 2
    assert fold(result.stdout) == {("app", "main", "f"): 5, ("other", "g"): 7}


def test_losses_and_several_events_are_kept(write, report, events):
    text = "a 1 1.0: 5 cycles:\n\t1 f (/a)\n\na 1 1.5: PERF_RECORD_LOST lost 3\n"
    text += "a 1 2.0: cpu-clock:\n\t1 f (/a)\n"
    result = write(text)
    assert "--event keeps one" in result.stderr
    assert events(result.stdout) == {"cycles": ("count", 1, 5), "cpu-clock": ("count", 1, 1)}
    assert report(result.stdout)["lost"] == 3
