"""Python frames among native ones, on real interpreters."""

import json
import sys

import pytest

from programs.record.true_paths import TRUE_PATHS, is_true, own_frames
from support.privileges import samplers
from support.pythons import need_python
from support.recorded import SCENES, SHARES, is_gap, is_kernel, workload_environment
from support.sampling import TICK_RATE, sampled_seconds, sampled_share

pytestmark = samplers("bpf", "signal")


def py(*names):
    return [f"{name} (scenes.py)" for name in names]


@pytest.fixture
def scene_on(record, build):
    def run(python, *arguments):
        return record(python, SCENES, *arguments, env=workload_environment(build, python))

    return run


@pytest.fixture
def scene(scene_on, system_python):
    return lambda *arguments: scene_on(system_python, *arguments)


def test_known_shares_are_met_and_no_stack_is_wrong(record, build, python, sampler):
    recorded = record(python, SHARES, 0.04, env=workload_environment(build, python))
    rate = TICK_RATE if sampler == "signal" else 999
    wrong_share = 0.001 if sampler == "bpf" else 0.002
    spent = json.loads(recorded.result.stdout)
    total = sum(spent.values())
    stacks = recorded.stacks.through("main (shares.py)")
    for phase, seconds in spent.items():
        share = stacks.share(f"{phase} (shares.py)")
        assert share == sampled_share(seconds / total, rate * total, stretches=4), phase
    assert stacks.total() / 1e9 == sampled_seconds(total)
    wrong = recorded.stacks.where(lambda stack: not is_true(stack))
    assert wrong.total() <= wrong_share * stacks.total(), str(wrong)
    assert recorded.complete_samples >= 0.995
    for path in TRUE_PATHS[:4]:
        assert ("<module>", "main", *path) in set(map(own_frames, stacks))
    if sampler == "bpf":
        assert stacks.through("callback (shares.py)", "read_zeros", "read", "read_zero_[k]")


def test_lines_and_names_outside_ascii(scene_on, python):
    hot = next(n for n, line in enumerate(SCENES.read_text().split("\n"), 1) if "hot line" in line)
    stacks = scene_on(python, "names").folded("--lines")
    for name in ("größe", "計算", "𠀋"):
        under = stacks.through("<module> (données.py:2)", f"{name} (données.py:1)")
        in_loop = under.share(f"spin (scenes.py:{hot})") + under.share(
            f"spin (scenes.py:{hot + 1})"
        )
        assert in_loop > 0.7, str(under)


def test_generators_and_coroutines_sit_under_what_resumes_them(scene_on, python):
    recorded = scene_on(python, "generators")
    recorded.whole(*py("generators", "generator", "spin"), share=0.1)
    recorded.whole(*py("generators", "outer_coroutine", "inner_coroutine", "spin"), share=0.1)


def assert_named_as_made(stacks):
    """A function with an even number calls even(), and the others odd()."""
    for witness, digits in (("even", "0246"), ("odd", "1357")):
        under = stacks.through(*py(witness))
        callers = {stack[stack.index(*py(witness)) - 1] for stack in under}
        assert callers, str(stacks)
        assert all(name.split()[0][-1] in digits for name in callers), str(under)


def test_code_that_is_freed_and_replaced_keeps_its_own_name(scene_on, python, sampler):
    stacks = scene_on(python, "replaced_code", 0).stacks
    assert_named_as_made(stacks)
    made = {f"made_{number} (file_{number}.py)" for number in range(10, 18)}
    seen = {frame for frame in stacks.frames() if frame.startswith("made_")}
    assert seen <= made
    # A thread that shares its CPU can miss every tick for a whole function.
    assert len(seen) >= (len(made) if sampler == "bpf" else len(made) // 2)
    if sampler == "bpf":
        assert all(15e6 <= stacks.through(frame).total() <= 75e6 for frame in made)


def test_replaced_code_is_told_apart_by_the_end_of_a_long_name(scene):
    assert_named_as_made(scene("replaced_code", 300).stacks)


def test_more_mappings_of_the_interpreters_file_change_nothing(scene):
    scene("mapped_again", 0.3).whole(*py("mapped_again", "spin"), share=0.6)


def test_a_thread_made_in_c_has_its_native_and_python_frames(scene_on, python):
    recorded = scene_on(python, "native_thread")
    recorded.whole("native_thread", "burn_[i]", share=0.1)
    called_back = recorded.whole("native_thread", *py("from_native_thread", "spin"), share=0.25)
    assert "<module> (scenes.py)" not in called_back.frames()


def test_a_subinterpreter_sits_under_the_one_that_runs_it(scene_on, python):
    outer = (*py("<module>", "in_subinterpreter"), "run_in_subinterpreter")
    inner = ("<module> (<string>)", "inside (<string>)", "spin (<string>)")
    scene_on(python, "in_subinterpreter").whole(*outer, *inner, share=0.25)


def test_threads_keep_their_own_frames(scene_on, python):
    recorded = scene_on(python, "threads")
    recorded.whole(*py("first_thread", "spin"), share=0.25)
    recorded.whole(*py("second_thread", "spin"), share=0.25)
    assert not recorded.stacks.through(*py("threads", "spin"))


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_workers_appear(scene, method):
    recorded = scene("pool", method)
    assert recorded.whole(*py("worker"), "compute", share=0.2).total() > 0.25e9
    assert len(recorded.report["processes"]) >= 2


def test_a_child_forked_from_a_thread_runs_on_that_stack(scene):
    scene("fork_from_thread").whole(*py("fork_and_wait", "worker"), "compute", share=0.4)


def test_a_child_that_touches_little_of_the_interpreter_has_its_frames(
    record, build, system_python
):
    command = (system_python, "-S", SCENES.with_name("layers.py"), 0.01)
    recorded = record(*command, env=workload_environment(build, system_python))
    recorded.whole("<module> (layers.py)", "in_child (layers.py)", "compute", share=0.5)


def test_an_exec_into_python_is_followed(record, build, system_python):
    command = f"exec env {system_python} {SCENES} spin"
    recorded = record("sh", "-c", command, env=workload_environment(build, system_python))
    assert {stack[0] for stack in recorded.whole(*py("spin"), share=0.4)} == {"python3"}


@pytest.mark.parametrize("function", ["descend", "descend_through_c"])
def test_recursion_900_deep_is_whole(scene, function):
    depth = 900 if function == "descend" else 450  # two Python frames to a level
    stacks = scene("recursion", function, depth).whole("_start", *py("spin"), share=0.4)
    assert {stack.count(*py(function)) for stack in stacks} == {depth + 1}


def test_deeper_recursion_than_the_limit_says_so(scene):
    stacks = scene("recursion", "descend", 3000).stacks.through(*py("spin"))
    assert {stack[1] for stack in stacks} == {"[truncated: more than 2048 frames]"}


def test_plumbing_is_hidden_unless_asked_for_and_builtins_stay(scene):
    recorded = scene("builtin")
    assert "_PyEval_EvalFrameDefault" not in recorded.stacks.frames()
    assert recorded.folded("--all-frames").share("_PyEval_EvalFrameDefault", *py("builtin")) > 0.6
    sorting = recorded.stacks.through(*py("builtin"))
    in_native = sorting.where(lambda stack: "(scenes.py)" not in stack[-1])
    assert in_native.total() > 0.7 * sorting.total()


def test_a_python_loop_owns_its_time(scene_on, python):
    stacks = scene_on(python, "spin").stacks.through(*py("spin"))
    own = stacks.where(lambda stack: stack[-1] in py("spin") or is_kernel(stack[-1]))
    assert own.total() > 0.8 * stacks.total(), str(stacks)


@pytest.mark.parametrize("version", ["3.13", "3.14", "3.15"])
def test_code_from_cpythons_jit_counts_for_its_function(record, build, version):
    python = need_python(f"conda-forge-{version}")
    environment = {**workload_environment(build, python), "PYTHON_JIT": 1}
    recorded = record(python, SCENES, "arithmetic", env=environment)
    stacks = recorded.stacks.through(*py("<module>", "arithmetic"))
    assert stacks.total() > 0.5 * recorded.stacks.total(), str(recorded.stacks)
    whole = stacks.where(lambda stack: not any(map(is_gap, stack)))
    assert whole.total() > 0.9 * stacks.total(), str(stacks)
    assert whole.through(*py("arithmetic", "remainder"))
    assert not any(frame.endswith("_[j]") for frame in whole.frames())
    detailed = recorded.folded("--all-frames", "--lines")
    in_jit = detailed.where(lambda stack: stack[-1] == "[CPython JIT]_[j]")
    assert in_jit.total() > 0.1 * detailed.total(), str(detailed)
    # The JIT does not keep the line up to date.
    for stack in in_jit:
        innermost = next(frame for frame in reversed(stack) if ".py" in frame or "(<" in frame)
        assert ":" not in innermost, stack


def test_numpy_matrix_products_are_whole(record):
    """OpenBLAS's kernels have neither unwind rules nor frame pointers."""
    script = (
        "import numpy\n"
        "def products(kind):\n"
        "    a = numpy.ones((500, 500), kind)\n"
        "    for _ in range(12): a @ a\n"
        "for kind in 'fdFD': products(kind)\n"
    )
    recorded = record(sys.executable, "-c", script, env={"OPENBLAS_NUM_THREADS": 2})
    assert recorded.complete_samples >= 0.995, str(recorded.stacks)
    under_python = recorded.stacks.through("_start", "products (<string>)")
    assert any("gemm_kernel" in frame for frame in under_python.frames())
