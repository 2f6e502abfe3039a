"""What the real perf records of a program with known stacks."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from support.compiler import need_command
from support.privileges import MOUNT_TRACEFS, perf_chain_options
from support.processes import wait_until
from support.recorded import is_gap

CHAIN = ("main", "outer", "inner")
DWARF = ("--call-graph", "dwarf")
CLOCK = ("-e", "cpu-clock", "-c", "500000")


@pytest.fixture(scope="session")
def perf(tmp_path_factory):
    command = [need_command("perf"), "record", "-q", "--no-bpf-event", *perf_chain_options()]
    trial = [*command, "-N", *CLOCK, "-g", "-o", tmp_path_factory.mktemp("perf") / "trial", "true"]
    result = subprocess.run(trial, capture_output=True, text=True, timeout=60, check=False)
    if result.returncode:
        pytest.skip(f"perf cannot record here: {result.stderr.strip()[:200]}")
    return command


@pytest.fixture
def nested(build, tmp_path):
    return shutil.copy(build.program("perf_data/nested.c"), tmp_path)


@pytest.fixture
def record(perf, run, nested):
    """Records `nested` to perf.data, without filling the cache unless it is asked to."""

    def start(*options, program=nested, arguments=(), cache=False):
        options = (*([] if cache else ["-N"]), *CLOCK, *options)
        run(*perf, *options, "-o", "perf.data", program, *arguments)
        return "perf.data"

    return start


def replace_program(build, path, in_place=False):
    """The same code under another name, which a careless reader would show."""
    if not in_place:
        os.unlink(path)
    shutil.copy(build.program("perf_data/nested.c", "-DINNER=impostor"), path)


def samples_by_perf(run, path):
    return len(run("perf", "script", "-i", path, "-G", "-F", "tid").stdout.splitlines())


def assert_whole_stacks(stacks):
    assert stacks.share("_start", *CHAIN) > 0.15, stacks
    assert stacks.through("inner") == stacks.through(*CHAIN)
    assert stacks.share("_start", "main") > 0.9, stacks


@pytest.mark.parametrize("options", [[], ["-z"], ["--buildid-mmap"], ["-k", "monotonic"]], ids=str)
def test_stack_copies_are_unwound(record, fold, report, run, options):
    path = record(*DWARF, *options)
    stacks = fold(path)
    assert_whole_stacks(stacks)
    assert {stack[0] for stack in stacks.through("main")} == {"nested"}
    event = report(path)["events"][0]
    assert (event["unit"], event["samples"]) == ("nanoseconds", samples_by_perf(run, path))
    assert event["total"] == stacks.total() == event["samples"] * 500_000


def test_the_vdso_is_unwound(record, fold):
    stacks = fold(record(*DWARF)).through("ask_the_time", "clock_gettime")
    assert stacks
    assert stacks == stacks.through("_start", "main")


def test_frame_pointer_chains(record, fold, build):
    program = build.program("perf_data/nested.c", "-fno-omit-frame-pointer")
    stacks = fold(record("-g", program=program))
    assert stacks.share(*CHAIN) > 0.15, stacks
    assert not any("0xfffffffffffff" in frame for frame in stacks.frames())


def test_whole_chains_end_in_the_start_up_code(record, fold, build):
    """There the C library has no frame pointer."""
    program = build.program("record/native.c", "-O0", "-fno-omit-frame-pointer")
    for scene in ("plain", "thread"):
        stacks = fold(record("-g", program=program, arguments=[scene]))
        whole = stacks.where(lambda stack: not any(map(is_gap, stack)))
        assert whole.through("leaf").total() > 0.8 * stacks.total(), stacks


def test_chains_without_frame_pointers_are_not_complete(record, fold, report):
    stacks = fold(record("-g"))
    assert stacks.share("inner") > 0.15
    assert all(any(map(is_gap, stack)) for stack in stacks.through("inner")), stacks
    assert report("perf.data")["complete_stacks"] < 0.1


def test_samples_without_callers(record, fold, report):
    stacks = fold(record())
    assert stacks.most_common(1)[0][0] == ("nested", "inner")
    assert any("--call-graph" in note for note in report("perf.data")["notes"])


@pytest.mark.parametrize("options", [[], ["--lines"]], ids=str)
def test_lines_are_left_out_only_where_none_is_shown(record, fold, stackwell, options):
    stackwell("convert", record(*DWARF), "-o", "whole.data")
    stacks = fold("perf.data", *options)
    assert stacks == fold("whole.data", *options)
    assert any("nested.c:" in frame for stack in stacks for frame in stack) == bool(options)


def test_a_pipe_with_perfs_messages(perf, run, stackwell_path, nested, fold):
    loud = " ".join(word for word in [*perf, *CLOCK, *DWARF] if word != "-q")
    script = f'{loud} -o - "$1" 2>&1 | "$0" convert - -o out.folded'
    assert "perf's own messages" in run("sh", "-c", script, stackwell_path, nested).stderr
    assert_whole_stacks(fold("out.folded"))


def test_a_folder_of_threads(record, fold, report, run):
    path = record(*DWARF, "--threads=cpu")
    assert_whole_stacks(fold(path))
    assert sum(report(path)["counts"].values()) == samples_by_perf(run, path)


def test_a_group_sampled_by_its_leader(perf, run, nested, report):
    run(*perf, "-N", "-e", "{cpu-clock,page-faults}:S", "-c", "500000", "-o", "group", nested)
    lines = run("perf", "script", "-i", "group", "-F", "event,period").stdout.splitlines()
    expected = {}
    for period, name in map(str.split, lines):
        expected[name[:-1]] = expected.get(name[:-1], 0) + int(period)
    assert {event["name"]: event["total"] for event in report("group")["events"]} == expected


def test_a_process_that_was_already_running(perf, run, nested, fold):
    target = run.start(nested, 20_000)
    run(*perf, "-N", *CLOCK, *DWARF, "-o", "attached", "-p", target.pid, "sleep", "0.5")
    assert_whole_stacks(fold("attached"))


def test_a_killed_recorder(perf, run, nested, fold, tmp_path):
    recorder = run.start(*perf, *CLOCK, *DWARF, "-o", "killed", nested, 20_000)
    path = tmp_path / "killed"
    wait_until(lambda: path.exists() and path.stat().st_size > 2_000_000, "samples")
    os.killpg(recorder.pid, signal.SIGKILL)
    recorder.popen.wait()
    stacks = fold(path)
    assert "perf was killed" in stacks.stderr
    assert stacks.share("_start", *CHAIN) > 0.15, stacks


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("options", [[], ["--no-buildid"], ["--buildid-mmap"]], ids=str)
def test_a_rebuilt_program_gives_no_names(record, fold, build, nested, options, in_place):
    path = record(*DWARF, *options)
    replace_program(build, nested, in_place)
    stacks = fold(path)
    assert not stacks.frames() & {"impostor", "main"}
    assert any(frame.startswith("nested+0x") for frame in stacks.frames())
    assert "no names for nested" in stacks.stderr
    assert "--symfs" in stacks.stderr


@pytest.mark.parametrize(
    ("options", "rebuild"),
    [
        ([], 'cp "$1" new; mv new "$0"'),
        (["-k", "monotonic"], 'cp "$1" "$0"'),
        ([], 'cp "$1" "$0"'),
        (["--no-buildid"], 'cp "$1" "$0"'),
    ],
    ids=["replaced", "overwritten", "without a clock", "without build ids"],
)
def test_a_program_rebuilt_while_perf_records(perf, run, build, nested, fold, options, rebuild):
    successor = build.program("perf_data/nested.c", "-DINNER=impostor")
    script = f'"$0"; {rebuild}; sleep 0.05'
    run(*perf, *CLOCK, *options, "-o", "perf.data", "sh", "-c", script, nested, successor)
    stacks = fold("perf.data")
    assert "impostor" not in stacks.frames()
    assert "no names for nested" in stacks.stderr


def test_a_later_copy_cannot_vouch_for_an_overwritten_program(record, report, build, nested, run):
    made_at = os.stat(nested).st_mtime
    path = record("--no-buildid")
    assert not any("nested has been overwritten" in note for note in report(path)["notes"])
    wait_until(lambda: time.time() > made_at + 1.1, "the program to age")
    replace_program(build, nested, in_place=True)
    run("sh", "-c", f"sleep 0.02; cp {path} copy")
    assert any("nested has been overwritten" in note for note in report("copy")["notes"])


@pytest.mark.parametrize("options", [[], ["--no-buildid"]], ids=str)
def test_symfs(record, fold, build, nested, tmp_path, options):
    path = record(*DWARF, *options)
    kept = tmp_path / "root" / nested.lstrip("/")
    kept.parent.mkdir(parents=True)
    shutil.copy(nested, kept)
    replace_program(build, nested)
    assert_whole_stacks(fold(path, "--symfs", "root"))


def test_symfs_does_not_override_a_build_id(record, fold, build, nested, tmp_path):
    path = record(*DWARF)
    wrong = tmp_path / "root" / nested.lstrip("/")
    wrong.parent.mkdir(parents=True)
    replace_program(build, wrong, in_place=True)
    assert_whole_stacks(fold(path, "--symfs", "root"))


def test_the_build_id_cache(record, fold, build, nested, home):
    path = record(*DWARF, cache=True)
    replace_program(build, nested)
    assert_whole_stacks(fold(path))
    moved = (home / ".debug").rename(home / "moved")
    assert "inner" not in fold(path).frames()
    assert_whole_stacks(fold(path, env={"PERF_BUILDID_DIR": moved}))


@pytest.mark.root
@pytest.mark.parametrize("options", [[], ["--no-buildid"], ["-z"]], ids=str)
def test_the_kernel_that_recorded_is_named(record, fold, options):
    """One sample in a hundred is there, so a shorter run can have none."""
    stacks = fold(record(*DWARF, *options, arguments=[800]))
    assert stacks.through("main", "ask_the_time", "do_syscall_64_[k]")


@pytest.mark.root
@pytest.mark.parametrize("other", ["host", "release", "address"])
def test_without_a_build_id_another_kernel_needs_the_users_word(record, fold, tmp_path, other):
    recorded = (tmp_path / record(*DWARF, "--no-buildid")).read_bytes()
    if other == "address":
        end = recorded.index(b"[kernel.kallsyms]_text")
        ours = recorded[end - 8 : end]
        theirs = (int.from_bytes(ours, "little") + 2**21).to_bytes(8, "little")
        changed = recorded[: end - 8] + theirs + recorded[end:]
    else:
        ours = (os.uname().nodename if other == "host" else os.uname().release).encode() + b"\0"
        changed = recorded.replace(ours, b"?" + ours[1:])
        # Whether libc is still taken for the recorded one depends on the file system.
        assert "do_syscall_64_[k]" in fold(changed, "--kallsyms", "/proc/kallsyms").frames()
    stacks = fold(changed)
    assert all(name.startswith("[") for name in stacks.frames() if name.endswith("_[k]"))
    assert "--kallsyms" in stacks.stderr


@pytest.mark.root
def test_so_does_a_recording_from_before_this_boot(record, fold, tmp_path):
    path = record(*DWARF, "--no-buildid")
    os.utime(tmp_path / path, (1, 1))
    assert "no names for" in (stacks := fold(path)).stderr
    assert all(name.startswith("[") for name in stacks.frames() if name.endswith("_[k]"))


@pytest.fixture
def record_tracepoints(perf, run, nested):
    def start(output):
        script = f'{MOUNT_TRACEFS} || exit 77; exec "$@" -o {output} {nested} 5'
        events = ("-e", "syscalls:sys_enter_getppid", "-e", "sched:sched_process_exec")
        process = run.start(
            "unshare", "-m", "sh", "-c", script, "sh", *perf, "-N", *events, *DWARF, "-m", "16M"
        )
        if process.popen.wait(timeout=60) == 77 or "unshare" in process.stderr:
            pytest.skip("tracefs cannot be mounted")
        return "traced"

    return start


@pytest.mark.root
@pytest.mark.parametrize("output", ["traced", "- > traced"], ids=["file", "pipe"])
def test_tracepoints(record_tracepoints, fold, report, output):
    path = record_tracepoints(output)
    assert report(path)["counts"]["sched:sched_process_exec"] == 1
    stacks = fold(path, "--event", "syscalls:sys_enter_getppid")
    assert stacks.through(*CHAIN).total() * 101 == stacks.total() > 0
