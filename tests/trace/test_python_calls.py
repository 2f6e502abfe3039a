"""Python functions, and the C around them, in every interpreter."""

import sys

import pytest

from support.paths import PROGRAMS
from support.pythons import need_python
from support.traced import GPROF, INSTRUMENT

SCENES = PROGRAMS / "trace" / "scenes.py"


def with_extension(build, python, flags):
    return {"PYTHONPATH": build.extension("trace/myext.c", python, *flags).parent}


def check_mixed_calls(traced):
    assert traced.callers("work") == {"mixed": 100, "called_back": 100}
    assert traced.callers("step") == {"work": 1200, "call_back": 101}
    assert traced.callers("called_back") == {"call_back": 100}
    assert traced.callers("failing_callback") == {"call_back": 1}
    assert traced.callers("after_c") == {"mixed": 101}
    assert traced.callers("from_c_thread") == {"own_thread": 1}


def test_counts_and_callers_are_exact(trace, run, build, python):
    environment = with_extension(build, python, INSTRUMENT)
    traced = trace(python, "-X", "dev", SCENES, env=environment)
    assert traced.result.stdout == run(python, SCENES, env=environment).stdout
    assert traced.callers("fibonacci") == {"<module>": 1, "fibonacci": 1972}
    assert traced.callers("thrower") == {"catcher": 100, "thrower": 400}
    assert traced.callers("recover") == {"catcher": 100}
    assert traced.callers("generator") == {"suspending": 2}
    assert traced.callers("in_generator") == {"generator": 6}
    assert traced.callers("coroutine") == {"suspending": 1}
    assert traced.callers("in_thread") == {"worker": 4000}
    assert traced.callers("in_child") == {"forks": 1}
    assert traced.calls["forks"] == 1
    assert (traced.calls["one"], traced.calls["two"]) == (2, 1)
    assert traced.callers("under_own_profiler") == {"own_profiler": 1}
    endless, depth = map(int, traced.result.stdout.split()[-2:])
    assert (traced.calls["endless"], traced.calls["descend"]) == (endless, depth + 1)
    check_mixed_calls(traced)
    assert traced.function("fibonacci")["file"] == str(SCENES)
    assert {hook["kind"] for hook in traced.report["hooks"]} == {"native", "python"}
    assert not traced.report["notes"]


def test_an_extension_built_with_pg(trace, build, python):
    check_mixed_calls(trace(python, SCENES, env=with_extension(build, python, GPROF)))


def test_only_module_leaves_the_extension(trace, build, system_python):
    traced = trace(system_python, SCENES, env=with_extension(build, system_python, INSTRUMENT))
    report = traced.json("--only-module", "myext*")
    assert {function["module"] for function in report["functions"]} == {"myext.so"}
    assert {f["name"]: f["calls"] for f in report["functions"]}["step"] == 1301
    assert sum(f["self"] for f in report["functions"]) == report["events"][0]["total"]


@pytest.mark.parametrize("mode", [(), ("--timeline",)], ids=["summed", "timeline"])
def test_only_chooses_among_python_and_native(trace, build, system_python, mode):
    flags = (*mode, "--only", "mixe?", "--only", "myext*")
    environment = with_extension(build, system_python, INSTRUMENT)
    traced = trace(system_python, SCENES, flags=flags, env=environment)
    assert {f["name"] for f in traced.report["functions"] if f["kind"] == "python"} == {"mixed"}
    assert traced.callers("work") == {"mixed": 100, "call_back": 100}


def test_an_embedded_interpreter_that_is_started_twice(trace, build, system_python):
    library = "-lpython{}.{}".format(*system_python.version)
    flags = (*INSTRUMENT, f"-I{system_python.include}", library)
    traced = trace(build.program("record/embedder.c", *flags))
    assert traced.callers("run_script") == {"main": 1, "run_again": 1}
    assert traced.callers("scripted") == {"<module>": 2}
    assert traced.folded().through("run_again", "run_script", "scripted (<string>)")


def test_another_user_of_code_extras_is_called_for_its_own_alone(trace, python):
    """CPython's own test_code is one, and would crash if it were called during the exit."""
    script = """if True:
        import ctypes, gc
        api, freed = ctypes.pythonapi, []
        def find(*names):
            return next(getattr(api, name) for name in names if hasattr(api, name))
        request = find("PyUnstable_Eval_RequestCodeExtraIndex", "_PyEval_RequestCodeExtraIndex")
        set_extra = find("PyUnstable_Code_SetExtra", "_PyCode_SetExtra")
        free = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda value: freed.append(value))
        index = ctypes.c_ssize_t(request(free))
        theirs, other = eval("lambda: 1"), eval("lambda: 2")
        theirs(), other()
        set_extra(ctypes.py_object(theirs.__code__), index, ctypes.c_void_p(7))
        del theirs, other
        gc.collect()
        print(freed)
    """
    assert trace(python, "-c", script).result.stdout == "[7]\n"


def test_greenlets_are_noticed(trace):
    script = """if True:
        import greenlet
        def pause(): greenlet.getcurrent().parent.switch()
        def start(): paused.switch()
        paused = greenlet.greenlet(pause)
        start()
    """
    assert "switched stacks" in trace(sys.executable, "-c", script).result.stderr


def test_a_subinterpreter_is_noticed(trace):
    script = "from concurrent import interpreters; interpreters.create().exec('pass')"
    traced = trace(need_python("conda-forge-3.14"), "-c", script)
    assert "subinterpreters" in traced.result.stderr


def test_another_frame_evaluator_is_noticed(trace):
    script = """if True:
        import ctypes
        api = ctypes.pythonapi
        api.PyInterpreterState_Main.restype = ctypes.c_void_p
        main = ctypes.c_void_p(api.PyInterpreterState_Main())
        api._PyInterpreterState_SetEvalFrameFunc(main, api._PyEval_EvalFrameDefault)
    """
    assert (
        "own Python frame evaluator"
        in trace(need_python("conda-forge-3.10"), "-c", script).result.stderr
    )
