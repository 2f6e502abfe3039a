"""Native code that is hard to unwind or to name."""

import platform
import re
import shutil

import pytest

from support.paths import PROGRAMS
from support.privileges import samplers
from support.recorded import gaps_in, is_kernel

bpf_only = samplers("bpf")
# perf copies at most 64 KiB, and stops at an untouched page.
full_copy = samplers("bpf", "signal")

ROOT = ("_start", "__libc_start_main", "main")
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")

BUILDS = {
    "gcc-O0": ("gcc", "-O0"),
    "gcc-O3-no-pie": ("gcc", "-O3", "-no-pie"),
    "clang-O2": ("clang", "-O2"),
    "clang-lld": ("clang", "-fuse-ld=lld"),
    "static": ("gcc", "-static", "-DSTATIC"),
    "debug-frame": ("gcc", *NO_TABLES, "-gz"),
    "frame-pointers-only": ("gcc", *NO_TABLES, "-g0", "-fno-omit-frame-pointer"),
    "nothing-gcc": ("gcc", *NO_TABLES, "-g0"),
    "nothing-clang": ("clang", *NO_TABLES, "-g0"),
    "musl": ("musl-gcc",),
}


def user_part(stack):
    return tuple(frame for frame in stack if not is_kernel(frame))


@bpf_only
@pytest.mark.parametrize("variant", BUILDS)
@pytest.mark.parametrize(
    ("scene", "frames"),
    [
        ("libc_callback", ("_start", "main", "libc_callback", "compare", "leaf")),
        ("signal_handler", ("_start", "main", "wait_for_signal", "handler", "leaf")),
        ("thread", ("thread_main", "leaf")),
    ],
)
def test_stacks_are_whole_however_the_program_was_built(record, build, variant, scene, frames):
    compiler, *flags = BUILDS[variant]
    record(build.program("record/native.c", *flags, compiler=compiler), scene).whole(*frames)


def test_a_plain_stack_has_exactly_its_frames(record, native):
    stacks = record(native, "plain").whole(*ROOT, "plain", "leaf")
    hottest = stacks.most_common(1)[0][0]
    assert hottest[:3] == ("native", "_start", "__libc_start_main")
    assert hottest[4:] == ("main", "plain", "leaf", "burn_[i]")


def test_recursion_900_deep_is_whole(record, native):
    stacks = record(native, "recursion", 900).whole(*ROOT, "descend", "leaf")
    assert {stack.count("descend") for stack in stacks} == {900}


def test_a_stack_of_too_many_frames_says_so_at_its_root(record, native):
    for stack in record(native, "recursion", 3000).stacks.through("leaf"):
        assert stack[1] == "[truncated: more than 2048 frames]"
        assert 2040 < stack.count("descend") < 2048


@full_copy
@pytest.mark.parametrize("size", [200_000, 500_000])
def test_a_large_frame_with_untouched_pages_is_crossed(record, native, size):
    record(native, "large_frame", size).whole(*ROOT, "large_frame", "leaf")


def test_a_stack_beyond_the_copy_says_so_and_counts_as_incomplete(record, native):
    recorded = record(native, "large_frame", 600_000)
    assert recorded.stacks.share("[truncated: stack copy ended]", "large_frame", "leaf") > 0.9
    assert recorded.report["complete_stacks"] < 0.1
    assert "512 KiB" in recorded.result.stderr


def test_a_signal_handler_leads_back_to_what_it_interrupted(record, native):
    record(native, "signal_handler").whole(*ROOT, "wait_for_signal", "handler", "leaf")


@full_copy
def test_so_does_one_on_an_alternate_stack(record, native):
    record(native, "alternate_stack").whole(*ROOT, "wait_for_signal", "handler", "leaf")


def test_a_coroutine_ends_at_its_own_start(record, native):
    assert "main" not in record(native, "coroutine").whole("plain", "leaf").frames()


@samplers("bpf", "perf")
def test_the_vdso_is_crossed(record, native):
    recorded = record(native, "clock_calls", flags=("-F", 4000))
    assert recorded.complete_samples > 0.995
    assert recorded.stacks.share(*ROOT, "clock_calls", "clock_gettime") > 0.1
    in_vdso = sum(row["self"] for row in recorded.report["functions"] if row["module"] == "[vdso]")
    assert in_vdso > 0.1 * recorded.stacks.total()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is x86-64 assembly")
def test_a_plt_stub_is_named_and_crossed(record, build):
    program = build.program("record/stub.c", "-Wl,-z,lazy")
    record(program).whole(*ROOT, "call_through_stub", "getppid@plt")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has retpolines")
@samplers("signal")
@pytest.mark.parametrize(
    "command",
    [
        "gcc -fcf-protection=none -mindirect-branch=thunk-inline -mfunction-return=thunk",
        "clang -mretpoline",
    ],
    ids=["gcc", "clang"],
)
def test_a_retpoline_is_crossed_and_adds_no_caller(record, build, command):
    compiler, *flags = command.split()
    stacks = record(build.program("record/indirect.c", *flags, compiler=compiler)).sampled
    inside = stacks.where(lambda stack: any(re.search("^caller|thunk|retpo", f) for f in stack))
    assert inside.total() > 0.5 * stacks.total()
    assert inside == inside.through(*ROOT), str(stacks)
    for stack in map(user_part, inside):
        assert len(set(stack)) == len(stack), stack


@bpf_only
def test_both_sides_of_clone_are_whole(record, native):
    """glibc has no unwind rules for the instructions after that system call."""
    recorded = record(native, "thread_churn", flags=("-F", 4000))
    assert recorded.complete_samples > 0.995, str(recorded.stacks)
    assert recorded.stacks.through(*ROOT, "pthread_create", "kernel_clone_[k]")


def test_libraries_loaded_at_one_address_keep_their_own_names(record, build, native):
    plugins = [
        build.library("record/plugin.c", f"-DWORK={name}", name=f"{name}.so")
        for name in ("first", "second")
    ]
    recorded = record(native, "plugins", ",".join(map(str, plugins)))
    recorded.whole(*ROOT, "plugins", "first", share=0.4)
    recorded.whole(*ROOT, "plugins", "second", share=0.4)


@pytest.mark.alone
@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("removal", ["rm child", "echo gone > child"])
def test_a_30_ms_child_is_named_though_its_file_is_gone(record, build, sampler, build_id, removal):
    program = build.program("record/native.c", f"-Wl,--build-id={build_id}")
    recorded = record("sh", "-c", f"cp {program} child && ./child plain 0.03; {removal}")
    stacks = recorded.stacks.where(lambda stack: stack[0] == "child")
    least = 0 if sampler == "signal" else 15e6  # it has only a few ticks to go by
    assert stacks.through(*ROOT, "plain", "leaf").total() > least, str(stacks)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_program_rebuilt_at_the_same_path_gets_its_new_names(record, build, build_id):
    programs = [
        build.program("record/native.c", f"-Wl,--build-id={build_id}", f"-Dleaf={name}")
        for name in ("old_leaf", "new_leaf")
    ]
    recorded = record("sh", "-c", "; ".join(f"cp {path} a; ./a plain 0.1" for path in programs))
    recorded.whole("main", "old_leaf", share=0.35)
    recorded.whole("main", "new_leaf", share=0.35)


@samplers("signal")
def test_split_dwarf_gives_inlined_functions_or_else_a_note(record, run, tmp_path):
    run("gcc", "-O2", "-g", "-gsplit-dwarf", PROGRAMS / "record" / "native.c", "-o", "split")
    recorded = record("./split", "plain")
    recorded.whole("leaf", "burn_[i]")
    assert ".dwo" not in recorded.result.stderr
    for path in tmp_path.glob("*.dwo"):
        path.unlink()
    recorded = record("./split", "plain")
    assert "burn_[i]" not in recorded.whole("leaf").frames()
    assert "split lacks inlined functions" in recorded.result.stderr


def test_stripped_code_has_one_address_name_for_each_function(record, run, native, tmp_path):
    stripped = shutil.copy(native, tmp_path / "stripped")
    run("strip", stripped)
    symbols = [line.split() for line in run("nm", "--defined-only", native).stdout.splitlines()]
    named = {name: f"stripped+{int(address, 16):#x}" for address, _, name in symbols}
    record(stripped, "plain").whole(named["_start"], named["main"], named["plain"], named["leaf"])


def test_generated_code_is_crossed_by_its_frame_pointer(record, native):
    stacks = record(native, "generated_code", "framed").whole(*ROOT, "generated_code", "plain")
    assert any(frame.startswith("[jit]+0x") for frame in stacks.frames())


def test_generated_code_without_one_is_crossed_by_its_instructions(record, native):
    record(native, "generated_code", "bare").whole(*ROOT, "generated_code", "plain")


def test_generated_code_that_hides_its_way_back_ends_the_stack_with_the_reason(record, native):
    stacks = record(native, "generated_code", "opaque").stacks.through("plain", "leaf")
    assert {stack[1] for stack in stacks} == {"[broken: no unwind rules]"}
    assert "main" not in stacks.frames()


@pytest.mark.root
@samplers("bpf", "perf")
def test_kernel_frames_follow_the_system_call(record):
    stacks = record("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=6000").stacks
    reading = stacks.through("__libc_start_main", "read", "vfs_read_[k]", "read_zero_[k]")
    assert reading.total() > 0.5 * stacks.total()
    for stack in reading:
        assert stack[: len(user_part(stack))] == user_part(stack)
    assert not gaps_in(reading)


@pytest.mark.parametrize("sampler", ["perf"], indirect=True)
def test_without_python_frames_a_function_of_nuitka_keeps_its_time(record, build):
    stacks = record(build.program("record/nuitka_names.c", "-g0")).stacks
    assert stacks.share("main", "impl_app$$$function__1_spin") > 0.5, str(stacks)
