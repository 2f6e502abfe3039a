"""`convert`: inputs, filters, folded text, and the care that it takes of files."""

import gzip
import itertools
import os
import resource
import stat

import pytest

from support import recording
from support.folded import parse_folded, read_folded

EXAMPLE_FOLDED = """\
child;[broken: no unwind rules];write 1000000
python3;compute;compute;compute 2000000
python3;main (app.py) 1000000
python3;main (app.py);compute;mix_[i] 4000000
python3;main (app.py);compute;write;vfs_write_[k] 2000000
"""
SIMPLE = "app;größe;😀 3\napp;main 5\n"


@pytest.fixture(autouse=True)
def example(tmp_path):
    (tmp_path / "in.data").write_bytes(recording.example().to_bytes())
    return tmp_path / "in.data"


@pytest.fixture
def fold(stackwell):
    return lambda *arguments, **options: stackwell("convert", *arguments, "-o", "-", **options)


def milliseconds(result):
    stacks = parse_folded(result.stdout)
    return {";".join(stack): weight // recording.MILLISECOND for stack, weight in stacks.items()}


def test_folded_text_follows_the_contract(fold):
    result = fold("in.data")
    assert result.stdout == EXAMPLE_FOLDED
    assert "page-faults" in result.stderr


def test_lines_and_all_frames(fold):
    stack = "python3;_PyEval_EvalFrameDefault;main (app.py:7);compute (ext.c:31);mix (ext.c:31)_[i]"
    assert milliseconds(fold("in.data", "--lines", "--all-frames"))[stack] == 4


@pytest.mark.parametrize("options", [[], ["--lines"]])
def test_folded_text_survives_a_round_trip(fold, options):
    text = fold("in.data", *options).stdout
    assert fold("-", *options, stdin=text).stdout == text


@pytest.mark.parametrize("through_recording", [False, True])
@pytest.mark.parametrize(
    ("options", "total"),
    [
        (["--pid", "200"], 1),
        (["--pid", "200,100"], 10),
        (["--thread", "work*"], 2),
        (["--thread", "101", "--thread", "child"], 3),
        (["--time", "0.2-0.5"], 3),
        (["--time", "0.7-"], 3),
        (["--time", "-.15"], 2),
        (["--focus", "^mix$|vfs"], 6),
        (["--focus", "write", "--pid", "100"], 2),
        (["--hide", "."], 10),
        (["--only-module", "app.py"], 7),
        (["--only-module", "/lib/lib*"], 3),
    ],
)
def test_filters_keep_the_right_time(stackwell, fold, options, total, through_recording):
    if through_recording:
        stackwell("convert", "in.data", *options, "-o", "out.data")
        assert fold("out.data").stdout == fold("in.data", *options).stdout
    assert sum(milliseconds(fold("in.data", *options)).values()) == total


def test_dropped_frames_give_their_time_to_the_caller(fold):
    assert milliseconds(fold("in.data", "--only-module", "ext*")) == {
        "python3;compute": 2,
        "python3;compute;compute;compute": 2,
        "python3;compute;mix_[i]": 4,
    }
    assert milliseconds(fold("in.data", "--hide", "mix|write|broken")) == {
        "child;[broken: no unwind rules]": 1,
        "python3;compute;compute;compute": 2,
        "python3;main (app.py)": 1,
        "python3;main (app.py);compute": 6,
    }


def test_a_recording_keeps_all_events_and_frames_unless_told(stackwell, fold):
    stackwell("convert", "in.data", "-o", "all.data")
    faults = fold("all.data", "--event", "page-faults", "--all-frames").stdout
    assert faults == "python3;_PyEval_EvalFrameDefault;main (app.py) 2\n"
    stackwell("convert", "in.data", "--event", "page-faults", "-o", "one.data")
    assert fold("one.data").stdout == "python3;main (app.py) 2\n"


@pytest.mark.parametrize(
    ("options", "offered"),
    [
        (["--event", "cycles"], "cpu-clock, page-faults"),
        (["--pid", "7"], "100 (python3), 200 (child)"),
        (["--thread", "nobody"], "worker 1"),
        (["--time", "5-"], "0.960 seconds"),
        (["--focus", "nothing"], "compute"),
        (["--only-module", "nothing"], "ext.so"),
        (["--pid", "200", "--focus", "mix"], "none passes them all"),
    ],
)
def test_a_filter_without_a_match_says_what_there_is(stackwell, tmp_path, options, offered):
    result = stackwell("convert", "in.data", *options, "-o", "out.svg", "-o", "out.data", status=1)
    assert options[1] in result.stderr
    assert offered in result.stderr
    assert os.listdir(tmp_path) == ["in.data"]


def test_filters_that_cannot_apply_say_so(fold):
    assert "--hide matches no function" in fold("in.data", "--hide", "nothing").stderr
    assert "without times" in fold("-", "--time", "1-", stdin=SIMPLE, status=1).stderr


def test_inputs_merge(fold):
    once = milliseconds(fold("in.data"))
    assert milliseconds(fold("in.data", "-i", "in.data")) == {s: 2 * w for s, w in once.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_text_encodings_give_the_same_result(fold, encoding, line_end):
    mark = "\ufeff" if encoding.endswith(("-le", "-be")) else ""
    text = mark + (SIMPLE * 10_000).replace("\n", line_end).rstrip()
    assert fold("-", stdin=text.encode(encoding)).stdout == "app;größe;😀 30000\napp;main 50000\n"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_byte_order_mark_is_not_guessed(fold, encoding):
    result = fold("-", stdin=SIMPLE.encode(encoding), status=1)
    assert "lacks a byte-order mark: save it as UTF-8" in result.stderr


def test_compressed_inputs_and_pipes(run, stackwell_path, fold, example):
    data = example.read_bytes()
    members = gzip.compress(data[:100]) + gzip.compress(data[100:])
    assert fold("-", stdin=members).stdout == EXAMPLE_FOLDED
    zstd_frame = recording.chunk(0, data)[20:]
    assert fold("-", stdin=zstd_frame).stdout == EXAMPLE_FOLDED
    script = '"$0" convert in.data --to data -o - | "$0" convert - -o -'
    assert run("sh", "-c", script, stackwell_path).stdout == EXAMPLE_FOLDED


def test_a_cut_gzip_stream_gives_only_whole_lines(fold):
    whole = gzip.compress(b"app;main 12345\n" * 100, compresslevel=0)
    result = fold("-", stdin=whole[: -8 - len("45\n")])
    assert result.stdout == f"app;main {99 * 12345}\n"
    assert "cut short" in result.stderr


def test_lines_are_in_byte_order(fold):
    lines = ["p;f 1", "p;f;g 1", "p;f2 1", "p;f (a.py);g 1", "p;f.x;g 1", "p 1", "p2;f 1"]
    assert fold("-", stdin="\n".join(lines)).stdout.splitlines() == sorted(lines)


def test_a_line_reads_the_same_whatever_the_line_before_it_shares(fold):
    items = ["f", "f2", "g_[i]", "", "[u8", " 2]", "h (a.py)"]
    stacks = [
        ";".join(some) for size in (2, 3, 4) for some in itertools.product(items, repeat=size)
    ]
    lines = [f"{stack};end {number}\n" for number, stack in enumerate(sorted(stacks), 1)]
    apart = fold("-", stdin="other 0\n".join(lines)).stdout
    assert fold("-", stdin="".join(lines)).stdout == apart
    assert sum(parse_folded(apart).values()) == sum(range(len(lines) + 1))


def test_a_semicolon_in_a_name_does_not_split_it(fold):
    once = fold("-", stdin="app;take::<[u8; 2]>;leaf 1\n").stdout
    assert once == "app;take::<[u8: 2]>;leaf 1\n"


def test_hostile_names_stay_within_their_frames(fold):
    text = fold("-", stdin=recording.hostile().to_bytes()).stdout_bytes.decode()
    assert text.replace("\n", "").isprintable()
    assert [len(stack) for stack in parse_folded(text)] == [3] * len(recording.HOSTILE_NAMES)


def test_a_very_deep_stack_needs_no_deep_stack(stackwell, tmp_path):
    line = "app" + ";recurse" * 150_000 + " 1\n"
    stackwell("convert", "-", "-o", "a.folded", "-o", "a.html", "-o", "a.data", stdin=line)
    assert (tmp_path / "a.folded").read_text() == line
    assert "recurse" in stackwell("report", "--graph", "a.data").stdout


def test_folded_files_of_other_tools(stackwell, tmp_path, corpus):
    rows = [line.split("\t") for line in (corpus / "MANIFEST.tsv").read_text().splitlines()]
    rows = [row for row in rows if row[0].startswith("folded/")]
    assert rows
    for row in rows:
        stackwell("convert", corpus / row[0], "-o", "out.folded")
        expected = next(cell for cell in row if "folded weight=" in cell).rsplit("=", 1)[1]
        scale = {"folded/austin.folded": 1000, "folded/fractional.folded": 10**6}.get(row[0], 1)
        assert read_folded(tmp_path / "out.folded").total() == round(float(expected) * scale), row[
            0
        ]


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        (["0.31", "2", "1.5e-05"], [310_000, 2_000_000, 15]),
        (["3e-07", "1e-09"], [300_000, 1000]),
        (["3.0", "4."], [3, 4]),
        (["4000000000.5", "1.5"], [4_000_000_001, 1]),
    ],
)
def test_weights_with_fractions_keep_their_shares(fold, weights, expected):
    text = "".join(f"app;f{number} {weight}\n" for number, weight in enumerate(weights))
    assert [int(line.split()[1]) for line in fold("-", stdin=text).stdout.splitlines()] == expected


def test_what_a_later_minor_version_adds_is_skipped(fold):
    later = recording.example(trailer=b"\x05more")
    later.define(99, "a new kind of definition")
    later.event(99, 2, 0, "a new kind of event")
    later.sample(3, later.thread(300, "late"), [])
    data = later.to_bytes(version=(1, 7), extra_chunk=recording.chunk(99, b"new"))
    assert fold("-", "--time", "-1", stdin=data).stdout == EXAMPLE_FOLDED
    assert milliseconds(fold("-", "--time", "3-3.001", stdin=data)) == {"late": 1}


def test_a_recording_without_its_end_opens_with_a_warning(fold, example):
    result = fold("-", stdin=example.read_bytes()[:-5])
    assert result.stdout == EXAMPLE_FOLDED
    assert "incomplete" in result.stderr


def with_unknown_thread():
    broken = recording.example()
    broken.sample(2, 99, [])
    return broken.to_bytes()


BAD_INPUTS = {
    "is empty": b"",
    "is a program": b"\x7fELF\x02\x01\x01\x00" + bytes(100),
    "not a profile": b"\x89PNG\r\n\x1a\n" + bytes(100),
    "offset 0": b"Dear reader,\nthis is prose.\n",
    "newer Stackwell": recording.example().to_bytes(version=(2, 0)),
    "inside its header": b"\x89STKWL\r\n\x01",
    "head -c 12 ": recording.example().to_bytes().replace(b"compute", b"commute"),
    "out of range": with_unknown_thread(),
    "line 2": b"a;b 1\na;b\n",
    "line 3": b"a;b 1\n\na;b -1\n",
    "64 bits": f"a;b {2**63}\na;c {2**63}\n".encode(),
    "gzip data is damaged": gzip.compress(b"a;b 1\n")[:-8] + bytes(8),
}


@pytest.mark.parametrize("message", BAD_INPUTS)
def test_a_bad_input_gets_a_cause_and_a_remedy(stackwell, tmp_path, message):
    (tmp_path / "bad").write_bytes(BAD_INPUTS[message])
    (tmp_path / "out.svg").write_text("precious")
    result = stackwell("convert", "bad", "-o", "out.svg", status=1)
    assert result.stderr.startswith("stackwell: bad: ")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 2
    assert (tmp_path / "out.svg").read_text() == "precious"


def test_a_missing_input_and_a_folder(fold):
    assert "missing: cannot open: No such file" in fold("in.data", "missing", status=1).stderr
    assert "is a folder" in fold(".", status=1).stderr


def test_an_unwritable_output_fails_before_any_reading(stackwell, tmp_path):
    os.mkfifo(tmp_path / "never")
    (tmp_path / "folder.svg").mkdir()
    for output in ("missing/out.svg", "folder.svg", "x" * 300 + ".svg"):
        assert (
            f"cannot write {output}" in stackwell("convert", "never", "-o", output, status=1).stderr
        )


def test_a_read_only_output_is_not_replaced(unprivileged_stackwell):
    output = unprivileged_stackwell.folder / "out.svg"
    output.touch(0o444)
    result = unprivileged_stackwell("convert", "-", "-o", output, stdin=SIMPLE, status=1)
    assert "Permission denied" in result.stderr


def test_an_input_is_never_overwritten(stackwell, tmp_path, example):
    before = example.read_bytes()
    (tmp_path / "link.svg").symlink_to("in.data")
    (tmp_path / "in.data.old").write_bytes(before)
    for source, output in [
        ("in.data", "in.data"),
        ("in.data", "link.svg"),
        ("in.data.old", "in.data"),
    ]:
        assert "would overwrite" in stackwell("convert", source, "-o", output, status=1).stderr
    assert example.read_bytes() == (tmp_path / "in.data.old").read_bytes() == before


@pytest.mark.parametrize("format_name", ["data", "svg"])
def test_an_existing_recording_is_kept(stackwell, tmp_path, example, format_name):
    before = example.read_bytes()
    stackwell("convert", "-", "-o", "in.data", "--to", format_name, stdin=SIMPLE)
    assert (tmp_path / "in.data.old").read_bytes() == before != example.read_bytes()


def test_only_recordings_are_private(stackwell, tmp_path):
    stackwell("convert", "in.data", "-o", "out.data", "-o", "out.html", umask=0o022)
    assert stat.S_IMODE((tmp_path / "out.data").stat().st_mode) == 0o600
    assert stat.S_IMODE((tmp_path / "out.html").stat().st_mode) == 0o644


def test_links_and_pipes_are_not_replaced(stackwell, run, tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "link.folded").symlink_to("real")
    os.mkfifo(tmp_path / "pipe.folded")
    reader = run.start("cat", "pipe.folded")
    stackwell("convert", "in.data", "-o", "link.folded", "-o", "pipe.folded")
    assert reader.wait().stdout == (tmp_path / "real").read_text() == EXAMPLE_FOLDED
    assert (tmp_path / "link.folded").is_symlink()
    assert (tmp_path / "pipe.folded").is_fifo()


def test_a_failed_write_leaves_the_old_file_and_the_other_outputs(stackwell, tmp_path):
    (tmp_path / "out.html").write_text("precious")
    result = stackwell(
        *("convert", "in.data", "-o", "out.html", "-o", "out.folded"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        status=1,
    )
    assert "cannot write out.html: File too large" in result.stderr
    assert (tmp_path / "out.html").read_text() == "precious"
    assert sorted(os.listdir(tmp_path)) == ["in.data", "out.folded", "out.html"]


@pytest.mark.parametrize("command", [["convert", "in.data", "-o", "-"], ["report", "in.data"]])
def test_a_full_disk_and_a_closed_pipe_are_clean_errors(stackwell, command):
    with open("/dev/full", "wb") as full:
        assert "No space left" in stackwell(*command, stdout=full, status=1).stderr
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "wb") as pipe:
        if command[0] == "report":  # as under `| head`
            assert "pipe" not in stackwell(*command, stdout=pipe).stderr
        else:
            assert "Broken pipe" in stackwell(*command, stdout=pipe, status=1).stderr
