"""pprof files in both directions, judged by the real pprof."""

import gzip
import re
import resource
import shutil
from collections import Counter

import pytest

from support.corpus import corpus_rows
from support.pprof import Proto, field, message, pprof_stacks, run_pprof

CPU = (("samples", "count"), ("cpu", "nanoseconds"))


def as_pprof_shows(stacks, has_process=True):
    """Folded stacks without the process, files and suffixes."""
    shown = Counter()
    for stack, weight in stacks.items():
        frames = (
            re.sub(r"( \(.*(\.py|>)\))?(_\[[kj]\])?$", "", frame) for frame in stack[has_process:]
        )
        shown[tuple(frame.replace("_[i]", " (inline)") for frame in frames)] += weight
    return shown


@pytest.mark.parametrize("row", corpus_rows("pprof"))
def test_the_corpus(corpus, events, row):
    found = events(corpus / row["path"])
    for name, unit, total in re.findall(r"(\w+)/(\w+)=(\d+)", row["totals"]):
        if name == "samples":
            assert [samples for _, samples, _ in found.values()] == [int(total)]
            continue
        decrease = found.get(f"{name}-decrease", (unit, 0, 0))[2]
        assert found[name][2] - decrease == int(total) * (1000 if unit == "microseconds" else 1)


@pytest.mark.parametrize("name", ["lines.pb.gz", "thread-labels.pb.gz", "fgprof.pb.gz"])
def test_stacks_are_read_as_pprof_reads_them(corpus, run, fold, report, tmp_path, name):
    path = tmp_path / name
    shutil.copy(corpus / "pprof" / name, path)
    has_process = any(row["name"] for row in report(path)["processes"])
    theirs = pprof_stacks(run, path, options=["-symbolize=none"])
    ours = as_pprof_shows(fold(path), has_process)
    assert Counter(map(len, ours)) == Counter(map(len, theirs))
    assert sorted(ours.values()) == sorted(theirs.values())
    assert set(ours) & set(theirs)


@pytest.mark.parametrize("packed", [True, False])
def test_inlines_labels_and_kinds(fold, report, packed):
    proto = Proto(*CPU, packed=packed)
    app = proto.mapping("/bin/app", 0x1000, 0x2000)
    kernel = proto.mapping("[kernel.kallsyms]", 0xFFFFFFFF81000000, 0xFFFFFFFF82000000)
    stack = [
        proto.location("vfs_read", mapping=kernel, address=0xFFFFFFFF81000010),
        proto.location(mapping=app, address=0x1234),
        proto.location("inner", "_ZN1A4hostEi", mapping=app, address=0x1100),
        proto.location("main", file="/srv/app.py"),
    ]
    proto.sample(stack, [2, 20], pid=12, tid="13", thread_name="worker")
    proto.sample(stack[-1:], [1, 10], comm="other")
    data = proto.bytes() + field(99, b"a later field")
    assert fold(data) == {
        ("app", "main (app.py)", "A::host", "inner_[i]", "app+0x234", "vfs_read_[k]"): 20,
        ("other", "main (app.py)"): 10,
    }
    thread = report(data)["threads"][0]
    assert (thread["pid"], thread["tid"], thread["name"]) == (12, 13, "worker")


def test_sample_types_are_events_and_the_default_comes_first(events):
    proto = Proto(("objects", "count"), ("wait", "milliseconds"), ("space", "bytes"))
    proto.sample([proto.location("f")], [1, 2, 3])
    proto.sample([proto.location("g")], [0, 0, -1])
    assert list(events(proto.bytes()).items()) == [
        ("space", ("bytes", 0, 3)),
        ("objects", ("count", 0, 1)),
        ("wait", ("nanoseconds", 0, 2_000_000)),
        ("space-decrease", ("bytes", 0, 1)),
    ]
    assert next(iter(events(proto.bytes() + field(14, proto.string("wait"))))) == "wait"


def unsymbolized(run, program, path, build_id):
    """One sample in heavy(), in a mapping that says `path` and `build_id`."""
    address = int(re.search(r"(\w+) t heavy", run("nm", program).stdout)[1], 16)
    page = address & ~0xFFF
    proto = Proto(*CPU)
    mapping = proto.mapping(str(path), 0x550000 + page, 0x551000 + page, page, build_id)
    proto.sample([proto.location(mapping=mapping, address=0x550000 + address)], [1, 10])
    return proto.bytes()


def test_addresses_are_named_only_from_a_matching_binary(run, fold, refusal, two_loops, tmp_path):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", two_loops).stdout)[1]
    shutil.copy(two_loops, tmp_path)

    def name(path, stated_id, *options):
        (stack,) = fold(unsymbolized(run, two_loops, path, stated_id), *options)
        return stack[1].split("+")[0]

    assert name(two_loops, build_id) == "heavy"
    assert name(two_loops, "ab" * 20) == "two_loops"
    assert name(two_loops, "") == "two_loops"
    assert name("/gone/app", "", "--exe", two_loops) == "heavy"
    assert name("/two_loops", build_id, "--symfs", tmp_path) == "heavy"
    assert name("/two_loops", "ab" * 20, "--symfs", tmp_path) == "two_loops"
    assert "build id" in refusal(unsymbolized(run, two_loops, "/a", "ab" * 20), "--exe", two_loops)


def test_many_mappings_of_one_file_need_few_descriptors(stackwell, run, as_file, two_loops):
    address = int(re.search(r"(\w+) t heavy", run("nm", two_loops).stdout)[1], 16)
    page = address & ~0xFFF
    proto = Proto(*CPU)
    for base in range(1 << 24, 201 << 24, 1 << 24):
        mapping = proto.mapping(f"/{two_loops.name}", base + page, base + page + 0x1000, page)
        proto.sample([proto.location(mapping=mapping, address=base + address)], [1, 10])

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    options = ("--symfs", two_loops.parent, "-o", "-")
    folded = stackwell("convert", as_file(proto.bytes()), *options, preexec_fn=limit).stdout
    assert re.fullmatch(r"two_loops;heavy\S* 2000\n", folded)


@pytest.mark.parametrize(
    "compress", [bytes, lambda data: gzip.compress(data, 1)], ids=["plain", "gzip"]
)
def test_a_file_too_large_to_hold_is_read_twice(fold, compress):
    proto = Proto(*CPU)
    proto.sample([proto.location("f")], [1, 10])
    sample = proto.fields[-1] + field(99, bytes(1000))
    assert fold(compress(proto.bytes() + 20_000 * sample)) == {("f",): 200_010}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (field(2, message(b"\x05", b"\x01\x01")), "id that the file does not define"),
        (field(2, message(b"", b"\x01")), "one value for each"),
        (field(2, message(b"\x80", b"\x01\x01")), "malformed"),
        (field(1, message(77, 1)), "string that the file does not hold"),
        (field(4, message(1)) * 2, "id of an earlier one"),
        (b"\x12\x7f", "cut short"),
    ],
)
def test_a_malformed_file_gives_the_offset(refusal, fault, words):
    proto = Proto(*CPU)
    proto.location("f", "g")
    assert re.search(rf"offset \d+ .*{words}", refusal(proto.bytes() + fault))


@pytest.mark.bpf
def test_pprof_reads_a_recording_as_we_do(stackwell, run, fold, events, system_python, tmp_path):
    script = "import json\nfor i in range(30000): json.dumps([i])"
    stackwell("record", "-o", "a.data", "-o", "a.pb.gz", "--", system_python, "-c", script)
    data, written = tmp_path / "a.data", tmp_path / "a.pb.gz"
    # Namesakes, such as each file's <module>, keep their file there.
    assert as_pprof_shows(pprof_stacks(run, written), False) == as_pprof_shows(fold(data))
    assert (
        pprof_stacks(run, written, options=["-sample_index=samples"]).total()
        == events(data)["cpu-clock"][1]
    )
    raw = run_pprof(run, "-raw", files=[written])
    assert "samples/count cpu/nanoseconds" in raw
    assert re.search(r"/python3\S* [0-9a-f]{40} \[FN\]", raw)
    assert events(written) == events(data)
    assert fold(written, "--lines") == fold(data, "--lines")


@pytest.mark.bpf
def test_pprof_can_name_our_addresses_again(stackwell, run, two_loops, tmp_path):
    stackwell("record", "-o", "a.pb.gz", "--", two_loops)
    stacks = pprof_stacks(run, tmp_path / "a.pb.gz", options=["-symbolize=force:local"])
    assert sum(weight for stack, weight in stacks.items() if "heavy" in stack) > stacks.total() / 2


def test_events_threads_and_hostile_names(stackwell, run, as_file, events, tmp_path):
    text = (
        b"one 1/2 1.0: 5 cycles:\n\t1 f<a(b)>\xff (/a)\n\n"
        b"two 1/3 2.0: 7 cycles:\n\t2 g (/a)\n\ntwo 1/3 3.0: 9 faults:\n\t2 g (/a)\n"
    )
    stackwell("convert", as_file(text), "-o", "a.pb.gz")
    written = tmp_path / "a.pb.gz"
    assert pprof_stacks(run, written) == {("f<a(b)>\\xff",): 5, ("g",): 7}
    assert pprof_stacks(run, written, options=["-sample_index=faults"]) == {("g",): 9}
    assert pprof_stacks(run, written, options=["-tagfocus=thread=two"]) == {("g",): 7}
    assert events(written) == events(text)


def test_a_run_too_short_for_a_sample_has_the_usual_columns(stackwell, run, tmp_path):
    stackwell("record", "-F", 1, "-o", "brief.pb.gz", "true")
    raw = run_pprof(run, "-raw", files=[tmp_path / "brief.pb.gz"])
    assert "samples/count cpu/nanoseconds" in raw
