"""gperftools' CPU profiles in both directions, against the real library and both pprofs."""

import re
import shutil
import struct
from pathlib import Path

import pytest

from support.compiler import need_command
from support.corpus import corpus_rows
from support.pprof import existing, pprof_stacks

MAPS = b"""build=/opt
1000-2000 r-xp 00003000 00:00 0 $build/app
5000-6000 r-xp 00000000 00:00 0 /lib/a b.so
"""


def profile(*records, word="<Q", maps=MAPS):
    words = [0, 3, 0, 10_000, 0]
    for count, *addresses in records:
        words += [count, len(addresses), *addresses]
    return b"".join(struct.pack(word, value) for value in [*words, 0, 1, 0]) + maps


@pytest.fixture
def profiled(run, tmp_path):
    """Runs a copy of a program under the real libprofiler. Gives the copy and the profile."""
    library = next(Path("/usr/lib").glob("*/libprofiler.so.0"), None)
    if not library:
        pytest.skip("libgoogle-perftools-dev is not installed; ./dev test installs it")

    def start(program):
        copy = Path(shutil.copy(program, tmp_path / "app"))
        environment = {
            "LD_PRELOAD": library,
            "CPUPROFILE": "real.prof",
            "CPUPROFILE_FREQUENCY": 1000,
        }
        run(copy, "800000", env=environment)
        return copy, tmp_path / "real.prof"

    return start


@pytest.mark.parametrize("row", corpus_rows("gperftools-cpu"))
def test_the_corpus(corpus, events, row):
    samples, total = map(int, re.findall(r"=(\d+)", row["totals"]))
    assert events(corpus / row["path"]) == {"cpu": ("nanoseconds", samples, total)}


@pytest.mark.parametrize("word", ["<Q", ">Q", "<I", ">I"])
def test_word_sizes_and_byte_orders(fold, word):
    data = profile((2, 0x5010, 0x1021), (1, 0x5010, 0x5010, 0x1021), (4, 0x9000), word=word)
    assert fold(data) == {
        ("app", "app+0x3020", "a b.so+0x10"): 30_000_000,
        ("app", "[unknown]+0x9000"): 40_000_000,
    }


def test_a_cut_file_gives_its_whole_records(report):
    result = report(profile((2, 0x5010), (1, 0x5020), maps=b"")[:-30])
    assert result["events"][0]["samples"] == 2
    assert "cut short" in result["notes"][0]


def test_a_malformed_record_gives_its_offset(refusal):
    assert "offset 40 " in refusal(profile()[:40] + struct.pack("<2Q", 1, 1 << 40))


@pytest.mark.parametrize("flag", ["-pie", "-no-pie"])
def test_a_real_profile_is_named_as_pprof_names_it(run, build, profiled, fold, flag):
    program, path = profiled(build.program("formats/two_loops.c", flag))
    ours, theirs = fold(path), pprof_stacks(run, program, path)
    assert ours.total() == theirs.total()
    assert ours.through("main", "round_of_work", "heavy").total() > 0
    for name in ("heavy", "light"):
        assert ours.through(name).total() == sum(n for stack, n in theirs.items() if name in stack)


def test_another_build_at_the_same_path_gives_no_names(
    build, profiled, fold, refusal, two_loops, tmp_path
):
    program, path = profiled(two_loops)
    program.write_bytes(build.program("formats/two_loops.c", "-O0").read_bytes())
    assert not {"main", "heavy", "light"} & fold(path).frames()
    path.touch()
    assert not {"main", "heavy", "light"} & fold(path).frames()
    assert "does not fit" in refusal(path, "--exe", program)

    assert "heavy" in fold(path, "--exe", two_loops).frames()
    copy = tmp_path / "root" / program.relative_to("/")
    copy.parent.mkdir(parents=True)
    shutil.copy(two_loops, copy)
    assert "heavy" in fold(path, "--symfs", tmp_path / "root").frames()
    assert "cannot open the folder" in refusal(path, "--symfs", "missing")


@pytest.mark.bpf
@pytest.mark.parametrize("flag", ["-pie", "-no-pie"])
def test_both_pprofs_name_what_we_write_of_two_processes(
    stackwell, run, build, fold, events, tmp_path, flag
):
    program = build.program("formats/two_loops.c", flag)
    stackwell("record", "-o", "a.data", "-o", "a.prof", "--", "sh", "-c", f"{program}; {program}")
    data, written = tmp_path / "a.data", tmp_path / "a.prof"
    assert events(written) == events(data)
    # The format's samples all weigh the same, so each stack is rounded to a whole number of them.
    _, samples, total = events(data)["cpu-clock"]
    heavy = round(fold(written).through("main", "round_of_work", "heavy").total() / total * samples)
    exact = fold(data).through("heavy").total() / total * samples
    assert abs(heavy - exact) <= samples**0.5 < exact / 4

    stacks = pprof_stacks(run, program, written, options=["-sample_index=samples"])
    assert sum(count for stack, count in stacks.items() if "heavy" in stack) == heavy
    text = run(need_command("google-pprof"), "--text", existing(program), existing(written)).stdout
    assert int(re.search(r"(\d+) +[\d.]+% heavy$", text, re.MULTILINE)[1]) == heavy


@pytest.mark.bpf
def test_programs_at_one_address_are_kept_apart(stackwell, run, build, tmp_path):
    first = build.program("formats/two_loops.c", "-no-pie")
    second = build.program("formats/two_loops.c", "-no-pie", "-O1", "-Dheavy=other", name="second")
    stackwell("record", "-o", "a.data", "--", "sh", "-c", f"{first}; {second}")
    assert "several programs" in stackwell("convert", "a.data", "-o", "a.prof").stderr
    names = {frame for stack in pprof_stacks(run, tmp_path / "a.prof") for frame in stack}
    assert {"heavy", "other"} <= names


@pytest.mark.bpf
def test_it_says_what_it_cannot_hold(stackwell, system_python):
    stackwell("record", "-o", "a.data", "--", system_python, "-c", "import os; os.urandom(1 << 25)")
    assert "no kernel or Python frames" in stackwell("convert", "a.data", "-o", "a.prof").stderr


def test_names_alone_are_refused(stackwell, as_file, tmp_path):
    result = stackwell("convert", as_file("app;main 1\n"), "-o", "a.prof", status=1)
    assert "needs the address of each frame" in result.stderr
    assert not (tmp_path / "a.prof").exists()


def test_file_with_symbols_from_google_pprof(fold, events, refusal):
    symbols = b"--- symbol\nbinary=/bin/app\n0x10 walk(int)--operator--()--step\n0x1f main\n---\n"

    def raw(period, *stack):
        words = [0, 3, 0, period, 0, 7, len(stack), *stack, 0, 1, 0]
        return symbols + b"--- profile\n" + struct.pack(f"<{len(words)}Q", *words)

    walk = ("walk", "operator--_[i]", "step_[i]")
    assert fold(raw(100, 0x10, 0x20)) == {("app", "main", *walk): 700_000}
    assert fold(raw(1, 0x10, 0x10, 0x1F)) == {("app", "main", *walk, *walk): 7}
    assert events(raw(1, 0x10)) == {"samples": ("count", 7, 7)}
    assert "'--- heap'" in refusal(symbols + b"--- heap\nheap profile: 1: 2 [1: 2] @ heap\n")


def test_real_file_with_symbols(run, stackwell, two_loops, report, tmp_path):
    need_command("google-pprof")
    stackwell("record", "-o", "in.prof", "--", two_loops)
    raw = run("google-pprof", "--raw", two_loops, existing(tmp_path / "in.prof")).stdout_bytes
    before, after = report(tmp_path / "in.prof"), report(raw)
    assert after["functions"][0]["name"] == before["functions"][0]["name"]
    assert after["events"][0]["total"] == before["events"][0]["samples"]
    assert not after["notes"]
