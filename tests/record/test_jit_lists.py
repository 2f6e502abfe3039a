"""Perf maps, jitdumps and code without either, from small compilers of our own."""

import os
from pathlib import Path

import pytest

from support.compiler import need_command
from support.privileges import NOBODY, samplers
from support.recorded import Recorded, is_gap

pytestmark = pytest.mark.slow

one_sampler = samplers("signal")


@pytest.fixture(scope="session")
def compiler(build):
    return build.program("jit/compiler.c", "-fno-omit-frame-pointer", "-O0")


def take_maps(result):
    """Removes the maps of the processes that have printed their numbers. True if all were left."""
    paths = [Path(f"/tmp/perf-{pid}.map") for pid in result.stdout.split()]
    were_left = all(map(os.path.lexists, paths))
    for path in paths:
        path.unlink(missing_ok=True)
    return were_left


def assert_halves(stacks, first, second):
    for name in (first, second):
        assert 0.4 < stacks.share("_start", "main", f"{name}_[j]", "spin") < 0.6, str(stacks)


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_code_that_is_replaced_is_named_by_time(record, compiler, kind):
    recorded = record(compiler, kind, "first one", "second")
    assert take_maps(recorded.result) == (kind == "map")
    assert_halves(recorded.stacks, "first one", "second")


@one_sampler
@pytest.mark.parametrize("kind", ["map", "late"])
def test_processes_with_code_at_one_address_keep_their_own_names(record, compiler, kind):
    recorded = record("sh", "-c", f"{compiler} {kind} one & {compiler} {kind} other; wait")
    take_maps(recorded.result)
    assert_halves(recorded.stacks, "one", "other")


@one_sampler
@pytest.mark.parametrize(
    "plant",
    [
        "mkfifo $map",
        "ln -s /dev/zero $map",
        "truncate -s 1T $map",
        "head -c 300000 /dev/urandom >$map",
        "echo 20000000 8 stale >$map; touch -d yesterday $map",
        pytest.param(f"echo 20000000 8 foreign >$map; chown {NOBODY} $map", marks=pytest.mark.root),
    ],
)
def test_a_map_that_is_not_one_or_not_its_own_gives_no_names(record, compiler, plant):
    recorded = record("sh", "-c", f"map=/tmp/perf-$$.map; {plant}; exec {compiler} none a")
    assert take_maps(recorded.result)
    recorded.whole("main", "[jit]+0x20000005_[j]", "spin", share=0.5)


@one_sampler
def test_code_without_a_list_gets_a_note(record, compiler):
    assert "write /tmp/perf-PID.map" in record(compiler, "none", "a", "b", "c", "d").result.stderr


@pytest.fixture(scope="session")
def unlisted(build):
    return build.program("jit/unlisted.c")


def in_generated_code(stacks):
    """Checks that each such stack has its true callers or a gap, and returns both kinds."""
    found = stacks.where(lambda stack: any(frame.startswith("[jit]") for frame in stack))
    whole = found.where(lambda stack: not any(map(is_gap, stack)))
    for stack in whole:
        place = next(i for i, frame in enumerate(stack) if frame.startswith("[jit]"))
        assert stack[place - 3 : place] == ("main", "outer", "middle"), str(found)
    return found, whole


@samplers("bpf", "signal", "perf", "ptrace")
def test_unlisted_code_without_a_frame_pointer_has_its_true_callers(record, unlisted):
    stacks = record(unlisted, "leaf", "scratch", "tail", "tail").stacks
    found, whole = in_generated_code(stacks)
    # Code is read when its samples are, and by then the next may have taken its place.
    assert whole.total() > 0.4 * found.total() > 0, str(stacks)


@pytest.mark.parametrize("kind", ["leaf", "scratch", "tail"])
@samplers("bpf")
def test_unlisted_code_that_stays_is_always_unwound(record, unlisted, kind):
    found, whole = in_generated_code(record(unlisted, kind, kind, kind, kind).stacks)
    assert whole.total() > 0.99 * found.total() > 0, str(found)


@samplers("bpf")
def test_unlisted_code_is_read_again_when_it_is_replaced(record, unlisted):
    found, whole = in_generated_code(record(unlisted, "scratch", *["larger"] * 4).stacks)
    assert whole.total() > 0.7 * found.total() > 0, str(found)


@samplers("bpf")
def test_unlisted_code_that_cannot_be_followed_says_so(record, unlisted):
    found, whole = in_generated_code(record(unlisted, "opaque").stacks)
    assert found.share("[broken: no unwind rules]", "spin") > 0.95, str(found)
    assert not whole.through("spin")


@pytest.mark.root
def test_perf_data_does_not_skip_the_callers_of_unlisted_code(stackwell, run, unlisted):
    perf = (need_command("perf"), "record", "-N", "-e", "cpu-clock", "-F", 500)
    run(*perf, "--call-graph=dwarf", unlisted, "leaf", "tail")
    found, _ = in_generated_code(Recorded(stackwell, "perf.data").stacks)
    assert found.share("[broken: no unwind rules]") > 0.95, str(found)


@pytest.mark.root
@pytest.mark.parametrize("options", [["--call-graph=dwarf", "-k", "mono"], ["--call-graph=dwarf"]])
def test_perf_data_is_named_by_time_on_either_clock(stackwell, run, compiler, options):
    perf = (need_command("perf"), "record", "-N", "-e", "cpu-clock", "-F", 500, *options)
    run(*perf, compiler, "dump", "first", "second")
    assert_halves(Recorded(stackwell, "perf.data").stacks, "first", "second")


@pytest.mark.root
def test_perf_data_is_named_from_a_map_here_or_under_symfs(stackwell, run, compiler, tmp_path):
    result = run(need_command("perf"), "record", "-N", "-ge", "cpu-clock", compiler, "map", "mine")
    recorded = Recorded(stackwell, "perf.data")
    here = recorded.folded()
    take_maps(result)
    (tmp_path / f"perf-{result.stdout.strip()}.map").write_text("20000000 8 moved\n")
    assert "[jit]" not in stackwell("report", "perf.data").stderr
    assert "mine_[j]" in here.frames()
    assert "moved_[j]" in recorded.folded("--symfs", tmp_path).frames()
    assert "several functions" not in stackwell("report", "--symfs", tmp_path, "perf.data").stdout
    with (tmp_path / f"perf-{result.stdout.strip()}.map").open("a") as perf_map:
        perf_map.write("20000000 8 successor\n")
    report = stackwell("report", "--symfs", tmp_path, "perf.data").stdout
    assert "100% of the generated frames" in report
