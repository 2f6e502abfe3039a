"""Python inside other programs, compiled or on greenlets; binding tools; and unknown versions."""

import shutil
import subprocess
import sys

import pybind11
import pytest

from support.paths import PROGRAMS
from support.privileges import samplers
from support.recorded import is_gap, is_kernel

pytestmark = samplers("bpf", "signal")

CALLER = "import {0}\ndef callback(): sum(range(9000000))\ndef main(): {0}.{1}(callback)\nmain()"


def hottest_under(stacks, frame):
    stack = stacks.through(frame).most_common(1)[0][0]
    return [name for name in stack[stack.index(frame) + 1 :] if not is_kernel(name)]


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_an_embedded_interpreter_that_is_started_twice(record, run, build, system_python, linking):
    library = f"python{system_python.version[0]}.{system_python.version[1]}"
    folder = run(f"{system_python}-config", "--configdir").stdout.strip()
    static = (f"{folder}/lib{library}.a", "-lm", "-lz", "-lexpat")
    flags = static if linking == "static" else (f"-l{library}",)
    program = build.program(
        "record/embedder.c", f"-I{system_python.include}", "-fno-pie", "-no-pie", *flags
    )
    recorded = record(program)
    scripted = ("run_script", "<module> (<string>)", "scripted (<string>)")
    recorded.whole("_start", "main", *scripted, share=0.6)
    recorded.whole("main", "run_again", *scripted, share=0.3)


def test_cython_functions_have_the_names_of_the_source(record, run, build, system_python, tmp_path):
    run(sys.executable, "-m", "cython", PROGRAMS / "record" / "cythonic.pyx", "-o", "cythonic.c")
    extension = build.extension(tmp_path / "cythonic.c", system_python)
    script = CALLER.format("cythonic", "Series().total")
    stacks = record(system_python, "-c", script, env={"PYTHONPATH": extension.parent}).stacks
    assert [name.removesuffix("_[i]") for name in hottest_under(stacks, "main (<string>)")] == [
        "cythonic.Series.total.<wrapper>",
        "cythonic.Series.total",
        "cythonic.harmonic",
    ]
    assert stacks.through("cythonic.Series.total.<wrapper>", "callback (<string>)")


@pytest.mark.slow
def test_the_glue_of_pybind11_is_hidden(record, build, system_python):
    extension = build.extension("record/bound.cpp", system_python, f"-I{pybind11.get_include()}")
    script = CALLER.format("bound", "Mesh().refine")
    recorded = record(system_python, "-c", script, env={"PYTHONPATH": extension.parent})
    method = ["pybind11::cpp_function::dispatcher", "geometry::mesh::refine<double>"]
    assert hottest_under(recorded.stacks, "main (<string>)") == [*method, "burn_[i]"]
    calling = recorded.stacks.through("callback (<string>)")
    assert {stack[stack.index("callback (<string>)") - 1] for stack in calling} == {method[1]}
    assert any("argument_loader" in frame for frame in recorded.folded("--all-frames").frames())


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nuitka")
    command = (sys.executable, "-m", "nuitka", "--quiet", "--lto=no", "--disable-cache=all")
    source = PROGRAMS / "record" / "compiled.py"
    subprocess.run([*command, "-o", "compiled", source], cwd=folder, check=True, timeout=600)
    return folder / "compiled"


def own_functions(stack, file):
    return tuple(frame.split()[0] for frame in stack if frame.endswith(f" ({file})"))


@pytest.mark.slow
def test_functions_that_nuitka_compiled_stand_where_they_run(record, compiled):
    recorded = record(compiled)
    stacks = recorded.whole("_start", "spin (compiled.py)", share=0.6)
    assert {own_functions(stack, "compiled.py") for stack in stacks} == {
        ("<module>", "main", *path, "spin")
        for path in (
            ["descend"] * 4,
            ["through_python"],
            ["through_c"],
            ["generator"],
            ["outer_coroutine", "inner_coroutine"],
        )
    }
    for path in (
        ("through_python (compiled.py)", "dumps (__init__.py)", "spin (compiled.py)"),
        ("through_c (compiled.py)", "ffi_call", "spin (compiled.py)"),
        ("main (compiled.py)", "Handle._run (events.py)", "outer_coroutine (compiled.py)"),
    ):
        assert stacks.share(*path) > 0.1, str(stacks)
    assert not any("(compiled.py:" in frame for frame in recorded.folded("--lines").frames())


def test_a_greenlet_has_only_its_own_frames(record):
    recorded = record(sys.executable, PROGRAMS / "record" / "greenlets.py")
    for work, callers in (
        ("first_work", ["first"]),
        ("second_work", ["second", *["at_depth"] * 3]),
    ):
        stacks = recorded.whole(f"{work} (greenlets.py)", share=0.1)
        assert {stack[1] for stack in stacks} == {"greenlet::UserGreenlet::inner_bootstrap"}
        paths = {own_functions(stack, "greenlets.py") for stack in stacks}
        assert paths <= {(*callers, work), (*callers, work, "spin")}
    assert recorded.complete_samples > 0.99, str(recorded.stacks)
    # Also in mid-switch, no stack has the root of one greenlet and the frames of another.
    for stack in recorded.stacks.where(lambda stack: not any(map(is_gap, stack))):
        outermost = own_functions(stack, "greenlets.py")[:1]
        if outermost:
            assert (outermost == ("<module>",)) == (stack[1] == "_start"), stack


def test_an_unknown_version_gives_native_stacks_and_a_message(record, run, system_python, tmp_path):
    """The distribution's interpreter, claiming to be 3.99."""
    future = shutil.copy(system_python.path, tmp_path / "future")
    version = int(run(system_python, "-c", "import sys; print(sys.hexversion)").stdout)
    image = future.read_bytes()
    claim = (version & ~0xFF0000 | 99 << 16).to_bytes(8, "little")
    future.write_bytes(image.replace(version.to_bytes(8, "little"), claim))
    recorded = record(future, "-c", "sum(i for i in range(5000000))", env={"PYTHONHOME": "/usr"})
    assert "future has only native frames" in recorded.result.stderr
    recorded.whole("_start", "_PyEval_EvalFrameDefault", share=0.7)
    assert "python" not in {row["kind"] for row in recorded.report["functions"]}
