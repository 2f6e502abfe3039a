"""Counts and callers of native code, across compilers, and through whatever a program can do."""

import signal

import pytest

from support.paths import ROOT
from support.traced import GPROF, INSTRUMENT

BUILDS = {
    "gcc-O0": ("gcc", *INSTRUMENT, "-O0"),
    "gcc-O2": ("gcc", *INSTRUMENT),
    "gcc-O3-fortified": ("gcc", *INSTRUMENT, "-O3", "-D_FORTIFY_SOURCE=2", "-no-pie"),
    "clang-O0": ("clang", *INSTRUMENT, "-O0"),
    "clang-O2": ("clang", *INSTRUMENT),
    "gcc-pg-O0": ("gcc", *GPROF, "-O0"),
    "gcc-pg-O2": ("gcc", *GPROF),
    "gcc-fentry": ("gcc", *GPROF, "-mfentry"),
    "clang-pg-O2": ("clang", *GPROF),
    "gcc-both": ("gcc", *GPROF, *INSTRUMENT),
}
FOLDED = "[folded: outer callers not kept]"


@pytest.fixture(params=["instrumented", "profiled"])
def program(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[(), ("--timeline",)], ids=["summed", "timeline"])
def mode(request):
    return request.param


@pytest.mark.parametrize("variant", BUILDS)
def test_counts_and_callers_are_exact(trace, build, tmp_path, variant):
    compiler, *flags = BUILDS[variant]
    program = build.program("trace/scenes.c", *flags, compiler=compiler)
    scenes = ("recursion", "jumps", "callback", "registers", "threads", "forks", "signals")
    traced = trace(program, *scenes)
    assert traced.callers("fibonacci") == {"recursion": 1, "fibonacci": 1972}
    assert traced.callers("dive") == {"jumps": 100, "dive": 400}
    assert traced.callers("after_jump") == {"jumps": 100}
    assert traced.callers("compare") == {"callback": 1}
    assert traced.callers("in_thread") == {"worker": 8000}
    assert (traced.calls["worker"], traced.calls["leave_thread"]) == (8, 4)
    assert traced.callers("in_child") == {"forks": 20}
    assert all(traced.callers(scene) == {"main": 1} for scene in scenes)
    assert traced.calls["main"] == 1

    mix, handled = traced.result.stdout.splitlines()
    assert mix == "mix 126"
    handled = int(handled.split()[1])
    assert traced.callers("in_handler") == {"handler": handled}
    assert sum(traced.callers("handler").values()) == handled
    if "-pg" not in flags:
        assert set(traced.callers("handler")) <= {"take_signals", "interrupted"}
    assert set(traced.callers("interrupted")) == {"take_signals"}
    assert traced.report["lost"] == 0
    assert not (tmp_path / "gmon.out").exists()


@pytest.mark.parametrize("variant", ["gcc-O0", "gcc-O2", "clang-O0", "clang-O2", "gcc-pg-O2"])
def test_exceptions(trace, build, variant):
    compiler, *flags = BUILDS[variant]
    compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
    traced = trace(build.program("trace/exceptions.cpp", *flags, compiler=compiler))
    assert traced.result.stdout == "done\n"
    assert traced.callers("guarded") == {"catcher": 100}
    assert traced.callers("thrower") == {"guarded": 100, "thrower": 300}
    assert traced.callers("guard::~guard") == {"guarded": 100}
    assert traced.calls["recover"] == 100
    if variant == "clang-O2":
        assert "-fno-inline" in traced.result.stderr
    else:
        assert traced.callers("recover") == {"catcher": 100}
        assert not traced.report["notes"] or "-pg" in flags


def test_a_split_function_is_not_counted_twice(trace, run, build):
    program = build.program("trace/split.c", *GPROF)
    if ".part." not in run("nm", program).stdout:
        pytest.skip("this gcc does not split the function")
    assert trace(program).calls == {"main": 1, "split": 100, "split.part": 50}


def test_a_timeline_has_the_same_counts(trace, program):
    scenes = ("recursion", "jumps", "callback", "threads", "forks", "coroutines", "execs")
    summed = trace(program, *scenes)
    assert summed.calls["fibonacci"] == 2 * 1973
    assert summed.calls["yield"] == 10
    timeline = trace(program, *scenes, flags=["--timeline"])
    assert timeline.calls == summed.calls
    assert timeline.callers("after_jump") == {"jumps": 100}


def test_signal_handlers_in_a_timeline(trace, instrumented):
    traced = trace(instrumented, "signals", flags=["--timeline"])
    assert traced.callers("in_handler") == {"handler": int(traced.result.stdout.split()[1])}


def test_libraries_that_replace_one_another(trace, build, instrumented):
    first = build.library("trace/plugin.c", *INSTRUMENT, "-DNAME=in_first", name="first.so")
    second = build.library("trace/plugin.c", *INSTRUMENT, "-DNAME=in_other", name="second.so")
    traced = trace(instrumented, "plugins", env={"FIRST": first, "SECOND": second})
    found = {(f["module"], f["name"]): f["calls"] for f in traced.report["functions"]}
    assert found == {
        ("scenes", "main"): 1,
        ("scenes", "plugins"): 1,
        ("first.so", "plugin"): 3,
        ("first.so", "in_first"): 3,
        ("second.so", "plugin"): 3,
        ("second.so", "in_other"): 3,
    }


@pytest.mark.parametrize("ending", ["exit", signal.SIGSEGV, signal.SIGKILL])
def test_nothing_is_lost_however_it_ends(trace, instrumented, mode, ending):
    status, variables = (7, {}) if ending == "exit" else (128 + ending, {"SIGNAL": int(ending)})
    traced = trace(instrumented, "recursion", "ending", flags=mode, status=status, env=variables)
    assert traced.calls["fibonacci"] == 1973
    assert traced.callers("last_call") == {"ending": 1}
    assert traced.function("last_call")["self"] > 90e6


def test_deep_recursion_keeps_counts_and_callers(trace, program, mode):
    traced = trace(program, "deep", flags=mode)
    assert traced.callers("descend") == {"deep": 1, "descend": 50000}
    assert traced.callers("leaf") == {"descend": 1}
    assert traced.function("main")["total"] == traced.report["events"][0]["total"]


def test_more_paths_than_there_is_room_for(trace, build, mode):
    traced = trace(build.program("trace/paths.c", *INSTRUMENT, f"-I{ROOT}/src"), flags=mode)
    half = 2**11
    assert traced.callers("left") == {"main": 1, "left": half, "right": half - 1}
    assert traced.callers("right") == {"left": half, "right": half - 1}
    assert [gap["name"] for gap in traced.report["gaps"]] == [FOLDED]


def test_more_threads_than_there_are_slots(trace, instrumented, mode):
    traced = trace(instrumented, "many_threads", flags=mode)
    assert traced.calls["brief"] == 5000


def test_threads_have_their_names(trace, instrumented):
    names = [thread["name"] for thread in trace(instrumented, "threads").report["threads"]]
    assert names.count("worker") >= 4
    assert "scenes" in names


def test_instrumented_time_is_elapsed_time(trace, instrumented, mode):
    traced = trace(instrumented, "nap", flags=mode)
    assert 200e6 <= traced.function("nap")["self"] <= traced.report["duration"]
    assert traced.function("main")["total"] >= traced.function("nap")["total"]


def test_gprof_time_comes_from_samples(trace, profiled):
    traced = trace(profiled, "shares", "nap")
    assert traced.function("heavy")["self"] == pytest.approx(300e6, abs=30e6)
    assert traced.function("shares")["self"] == pytest.approx(100e6, abs=30e6)
    assert traced.function("leaf")["self"] + traced.function("nap")["self"] < 20e6
    assert "samples" in traced.result.stderr
