"""--memory on C and C++ programs whose allocations are known."""

import ctypes.util
import os
import signal
from pathlib import Path

import pytest

from support.paths import PROGRAMS, ROOT
from support.privileges import need_sampler
from support.processes import wait_until
from support.pyroscope import Pyroscope
from support.recorded import is_gap

MIB = 1 << 20
LARGE = 4 * MIB
ALLOCATORS = {
    "c": ("malloc", "free"),
    "jemalloc": ("mallocx", "dallocx"),
    "tcmalloc_minimal": ("tc_malloc", "tc_free"),
    "mimalloc": ("mi_malloc", "mi_free"),
}


def library_of(name):
    return ctypes.util.find_library(name) or pytest.skip(f"no lib{name}; see scripts/packages.txt")


def large(amounts):
    """The C library has a few small blocks of its own."""
    return {name: round(amount / MIB) for name, amount in amounts.items() if amount >= MIB}


def test_leak_spike_and_churn_are_told_apart(record, scenes):
    heap = record(scenes, "mixed")
    assert large(heap.leaves("inuse_space")).keys() == {"leak"}
    assert heap.leaves("inuse_space")["leak"] == pytest.approx(32 * MIB, rel=0.1)
    assert heap.leaves("inuse_objects")["leak"] == pytest.approx(32 * 1024, rel=0.1)
    peak = heap.leaves("peak_space")
    assert peak["spike"] == pytest.approx(128 * MIB, rel=0.1)
    assert peak.total() == pytest.approx(144 * MIB, rel=0.1)
    assert heap.leaves("alloc_space")["churn"] == pytest.approx(8192 * MIB, rel=0.1)
    assert heap.leaves("alloc_objects")["churn"] == pytest.approx(2048 * 1024, rel=0.1)
    assert not any(map(is_gap, heap.folded("--event", "alloc_space").frames()))
    line = (PROGRAMS / "memory/scenes.c").read_text().split("/* the leak */")[0].count("\n") + 1
    assert any(
        f"scenes.c:{line}" in stack[-1]
        for stack in heap.folded("--event", "inuse_space", "--lines")
    )


def test_small_heap_is_within_its_stated_error(record, scenes):
    """The margin is two deviations, so three of them are six."""
    heap = record(scenes, "small")
    event = next(event for event in heap.report["events"] if event["name"] == "inuse_space")
    assert abs(event["total"] - 200_000) <= 3 * event["margin"] < 150_000


@pytest.mark.parametrize("allocator", ["", "jemalloc"])
def test_whole_malloc_family(record, scenes, allocator):
    heap = record(scenes, "family", env={"LD_PRELOAD": allocator and library_of(allocator)})
    names = "malloc calloc realloc reallocarray aligned_alloc memalign posix_memalign valloc"
    functions = [f"by_{name}" for name in names.split()]
    assert {name: heap.under("inuse_space", name) // MIB for name in functions} == dict.fromkeys(
        functions, 4
    )
    assert large(heap.leaves("inuse_space"))["failed_realloc"] == 4
    assert "moved" not in heap.leaves("inuse_space")
    assert round(heap.folded("--event", "alloc_space").total() / MIB) == 8 * 8 + 4 + 12


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("way", ["linked", "preloaded before us"])
def test_operators_and_other_allocators(record, build, allocator, way):
    library = library_of(allocator)
    flags = ("-Wl,--no-as-needed", f"-l:{library}") if way == "linked" and allocator != "c" else ()
    program = build.program("memory/operators.cpp", "-std=c++17", *flags)
    script = f'LD_PRELOAD={library}:$LD_PRELOAD exec "$@"'
    before = () if way == "linked" or allocator == "c" else ("sh", "-c", script, "sh")
    heap = record(*before, program, *ALLOCATORS[allocator])
    functions = ["by_new", "by_array", "by_aligned", "by_nothrow", "by_own_interface"]
    assert large(heap.leaves("inuse_space")) == dict.fromkeys(functions, 4)
    assert large(heap.leaves("alloc_space")) == dict.fromkeys(functions, 8)
    assert heap.folded("--event", "mapped_alloc_space").total() == 0


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitized_programs_run(record, build, sanitizer):
    program = build.program("memory/scenes.c", f"-fsanitize={sanitizer}")
    heap = record(program, "after_exec", env={"ASAN_OPTIONS": "detect_leaks=0"})
    if sanitizer == "thread":
        assert "ThreadSanitizer" in heap.notes
    else:
        assert large(heap.leaves("inuse_space")) == {"after_exec": 64}


def test_mappings_are_a_kind_of_their_own(record, scenes):
    heap = record(scenes, "mappings")
    assert large(heap.leaves("peak_space")) == {"leak": 8}
    assert heap.under("mapped_inuse_space", "map_with_holes") == 40 * MIB
    assert heap.under("mapped_inuse_space", "map_and_grow") == 16 * MIB
    assert heap.folded("--event", "mapped_peak_space").total() == 64 * MIB
    assert heap.folded("--event", "mapped_alloc_space").total() // MIB == 32 + 64 + 16


@pytest.mark.parametrize("sampler", [None, "bpf", "signal", "perf"])
def test_forks_and_execs_also_beside_a_sampler(stackwell, open_heap, scenes, sampler):
    flags = ("-F", "999", "--sampler", need_sampler(sampler)) if sampler else ()
    stackwell("record", "--memory", *flags, "--", scenes, "forks")
    heap = open_heap("stackwell.data")
    assert large(heap.leaves("inuse_space")) == {"in_parent": 16, "in_child": 32, "after_exec": 64}
    assert large(heap.leaves("peak_space")) == {"in_parent": 16, "after_exec": 64}
    assert ("cpu-clock" in [event["name"] for event in heap.report["events"]]) == bool(sampler)


def test_a_fork_that_is_heard_late_takes_no_names_from_the_exec(
    stackwell, open_heap, scenes, build
):
    held_up = build.library("record/held_up.c", "-DAT_SOCKETS", "-DRARITY=3", "-DLONGEST=4000")
    flags = ("--memory", "-F", "999", "--sampler", need_sampler("signal"))
    stackwell("record", *flags, "--", scenes, "execs", env={"LD_PRELOAD": held_up})
    assert large(open_heap("stackwell.data").leaves("alloc_space")) == {"after_exec": 300 * 64}


def test_threads_signals_and_forks_leave_nothing(record, scenes):
    heap = record(scenes, "storm", env={"STACKWELL_TEST_RENEWAL": "1"})
    assert heap.under("alloc_space", "pass_blocks") > 0
    assert heap.under("inuse_space", "pass_blocks") == heap.under("inuse_space", "churn") == 0
    assert heap.folded("--event", "mapped_inuse_space").total() == 0


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL], ids=["stopped", "killed"])
def test_program_runs_on_and_unheard_frees_are_no_leaks(stackwell, open_heap, scenes, number):
    reading, writing = os.pipe()
    recorder = stackwell.start("record", "--memory", "--", scenes, "unheard", stdin=reading)
    recorder.wait_for_output("held")
    recorder.send_signal(number)
    os.write(writing, b"\n")
    wait_until(lambda: "freed" in recorder.stdout, "the program to go on")
    os.write(writing, b"\n")
    os.close(reading), os.close(writing)
    if number == signal.SIGSTOP:
        recorder.send_signal(signal.SIGCONT)
        recorder.wait()
        heap = open_heap("stackwell.data")
        assert heap.report["lost"] > 0
        assert heap.leaves("alloc_space")["hold"] > 0
        assert large(heap.leaves("inuse_space")) == {"leak": 4}


def test_blocks_that_can_no_longer_be_followed_are_no_leaks(record, scenes):
    heap = record(scenes, "sandboxed")
    assert large(heap.leaves("peak_space")) == {"in_parent": 16}
    assert not heap.leaves("inuse_space")
    assert "sandbox" in heap.notes


def test_resident_size_is_explained(record, scenes):
    resident = record(scenes, "touched").report["memory"]["resident"]
    assert resident["heap"] == pytest.approx(64 * MIB, rel=0.01)
    assert resident["unexplained"] < 4 * MIB


def test_static_allocator_is_named(record, build):
    heap = record(build.program("memory/own_allocator.c", "-fno-builtin"))
    assert "allocator linked into it" in heap.notes
    assert not large(heap.leaves("alloc_space"))
    assert heap.folded("--event", "mapped_peak_space").total() >= 48 * MIB


def test_what_cannot_be_entered_is_refused_or_named(stackwell, record, build, scenes):
    refusal = stackwell("record", "--memory", "-p", os.getpid(), status=2).stderr
    assert "deadlock" in refusal
    assert "stackwell record --memory -- COMMAND" in refusal
    static = build.program("memory/scenes.c", "-static")
    assert "statically linked" in stackwell("record", "--memory", "--", static, status=1).stderr
    assert "The memory of sleep is not recorded" in record("env", "-i", "/bin/sleep", "1.5").notes


@pytest.fixture
def small_cgroup():
    """A memory cgroup of 48 MiB below our own."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = {controllers: path for _, controllers, path in lines}
    is_old = "memory" in paths
    parent = Path("/sys/fs/cgroup" + (f"/memory{paths['memory']}" if is_old else paths.get("", "")))
    folder = parent / f"stackwell-test-{os.getpid()}"
    try:
        folder.mkdir()
        (folder / ("memory.limit_in_bytes" if is_old else "memory.max")).write_text(str(48 * MIB))
        swap = folder / ("memory.swappiness" if is_old else "memory.swap.max")
        if swap.exists():
            swap.write_text("0")
    except OSError as error:
        if folder.exists():
            folder.rmdir()
        pytest.skip(f"cannot make a memory cgroup: {error.strerror}")
    yield folder
    wait_until(lambda: not (folder / "cgroup.procs").read_text(), "the cgroup to empty")
    folder.rmdir()


@pytest.mark.root
def test_kill_for_memory_is_named(small_cgroup, stackwell, open_heap, scenes):
    script = f'echo $$ >{small_cgroup}/cgroup.procs && exec "$@"'
    command = ("record", "--memory", "--", "sh", "-c", script, "sh", scenes)
    assert "out-of-memory" not in stackwell(*command, "killed", status=137).stderr
    stackwell(*command, "hog", status=137)
    heap = open_heap("stackwell.data")
    assert "out-of-memory killer ended scenes" in heap.notes
    assert "limit of 48.0 MiB" in heap.notes
    assert heap.leaves("inuse_space")["hog"] == pytest.approx(42 * MIB, rel=0.2)


def test_regions_in_c(run, open_heap, build, stackwell_path):
    folder = stackwell_path.parent
    flags = (
        "-fno-ipa-icf",
        f"-I{ROOT}/include",
        f"-L{folder}",
        f"-Wl,-rpath,{folder}",
        "-lstackwell",
    )
    run(build.program("memory/region.c", *flags), build.library("memory/plugin.c"))
    first, second = open_heap("first.data"), open_heap("second.data")
    assert round(first.folded("--event", "inuse_space").total() / MIB) == 8
    assert first.under("inuse_space", "kept") == first.under("alloc_space", "freed") == LARGE
    assert large(second.leaves("inuse_space")) == {"plugin": 8}
    assert second.report["events"][0]["name"] == "cpu-clock"


def test_each_push_has_all_that_is_live(stackwell, scenes):
    with Pyroscope() as server:

        def pushed(name):
            found = [profile for profile in server.profiles if profile.types[-1] == (name, "bytes")]
            return [profile.stacks.through("leak").total() for profile in found]

        flags = ("--memory", "--push", server.url, "--every", "1")
        environment = {"STACKWELL_TEST_RENEWAL": "1"}
        recorder = stackwell.start("record", *flags, "--", scenes, "steady", env=environment)
        wait_until(lambda: len(pushed("inuse_space")) >= 3, "three intervals")
        recorder.interrupt()
        recorder.wait(status=None)
    assert pushed("inuse_space")[1:3] == pushed("peak_space")[1:3] == [4 * LARGE] * 2
    assert sum(pushed("alloc_space")) == 4 * LARGE
