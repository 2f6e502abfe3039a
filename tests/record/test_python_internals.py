"""The GIL, the collector, and the names that Python has for threads and C functions."""

import json
import re
import shutil
import sys

import pytest

from support.paths import PROGRAMS
from support.privileges import samplers
from support.pythons import need_python
from support.recorded import Recorded, is_kernel, is_unsampled
from support.recording import FRAME, FUNCTION, MILLISECOND, PYTHON, START, Recording
from support.sampling import sampled_seconds

INTERNALS = PROGRAMS / "record" / "internals.py"
COLLECTION = "[garbage collection]"
HOLD, RELEASE = "hold (internals.py)", "release (internals.py)"
HOLDS_GIL = 4  # a flag of a frame
LONG_NAME = "a name of more than 15 bytes"


def share_in_thread(recorded, name, frame):
    stacks = recorded.folded("--thread", name).where(lambda stack: not is_unsampled(stack))
    return stacks.share(frame)


def is_loading_c_module(stack):
    return any("create_module (<frozen importlib" in name for name in stack)


def check_threads_and_collections(recorded, *, has_gil):
    stacks = recorded.stacks
    if has_gil:
        held = recorded.folded("--where", "gil=held")
        assert held.through(HOLD).total() > 0.9 * stacks.through(HOLD).total()
        assert held.through(RELEASE).total() < 0.2 * stacks.through(RELEASE).total()
    else:
        # CPython enables the GIL while it loads a C module, and only then.
        held = recorded.folded("--by", "gil").where(lambda stack: "[gil=held]" in stack)
        assert held.total() == held.where(is_loading_c_module).total()
    assert share_in_thread(recorded, "the one that holds", HOLD) > 0.7
    assert share_in_thread(recorded, "libère", RELEASE) > 0.7
    finalizing = stacks.where(lambda stack: any("__del__ (internals" in name for name in stack))
    assert finalizing.share(COLLECTION) == 1
    assert all(stack.count(COLLECTION) <= 1 for stack in stacks)
    assert not stacks.through(RELEASE, COLLECTION)


@samplers("signal")
def test_the_gil_the_collector_and_thread_names_of_each_version(record, python):
    recorded = record(python, INTERNALS, "in_turn", 0.4)
    check_threads_and_collections(recorded, has_gil=not python.name.endswith("t"))
    collecting = recorded.stacks.through("collect (internals.py)", COLLECTION).total() / 1e9
    assert collecting == pytest.approx(float(recorded.result.stdout), rel=0.25)


@samplers("bpf", "ptrace")
def test_the_same_with_the_other_samplers(record, system_python):
    recorded = record(system_python, INTERNALS, "in_turn", 1, flags=["-F", "500"])
    check_threads_and_collections(recorded, has_gil=True)


@samplers("bpf")
def test_a_recorder_that_is_held_up_gives_no_thread_the_name_of_another(record, build):
    variables = {"LD_PRELOAD": build.library("record/held_up.c", "-DRARITY=3", "-DLONGEST=1000")}
    recorded = record(need_python("conda-forge-3.14"), INTERNALS, "churn", env=variables)
    stacks = recorded.folded("--by", "thread")
    for name, other in ("red", "blue"), ("blue", "red"):
        assert not stacks.through(f"[thread={name}]", f"{other} (internals.py)"), str(stacks)
        assert stacks.through(f"[thread={name}]", f"{name} (internals.py)"), str(stacks)


@samplers("bpf", "perf")
def test_the_collector_has_the_time_that_its_callbacks_measure(record, system_python):
    recorded = record(system_python, INTERNALS, "in_turn", 0.8)
    collecting = recorded.stacks.through(COLLECTION).total() / 1e9
    assert collecting == sampled_seconds(float(recorded.result.stdout), rate=999, stretches=200)
    assert recorded.folded("--thread", "the one that holds")


@samplers("bpf", "signal", "ptrace")
def test_the_summary_names_who_holds_up_other_threads(record, system_python):
    recorded = record(system_python, INTERNALS, "contended", flags=["--wall"])
    summary = " ".join(recorded.result.stderr.split())
    assert re.search(r"GIL is a bottleneck.* held by hold \(internals.py\).* thread hog", summary)
    assert recorded.stacks.through("contended (internals.py)", "[waiting: GIL]")
    assert not recorded.folded("--where", "gil=held").through("[waiting: GIL]")


@samplers("signal")
def test_threads_that_take_no_turns_get_no_remark(record, system_python):
    flags = ["--wall", "--by", "gil"]
    recorded = record(system_python, INTERNALS, "in_turn", 0, flags=flags)
    assert "bottleneck" not in recorded.result.stderr


@pytest.mark.parametrize(
    ("pids", "seconds", "is_suspected"), [((1, 1), 1, True), ((1, 1), 2, False), ((1, 2), 1, False)]
)
def test_cpu_time_alone_shows_a_gil_that_is_seldom_free(
    stackwell, tmp_path, pids, seconds, is_suspected
):
    made = Recording()
    function = made.define(FUNCTION, PYTHON, 0, "crunch", "/app.py", 1, 0, 0)
    holding = made.define(FRAME, PYTHON, 0, 0, HOLDS_GIL, 1, made.part(function, 2, "/app.py"))
    for tid, (pid, weight) in enumerate(zip(pids, (800, 150), strict=True), 10):
        thread = made.thread(pid, "app", tid, f"worker {tid}")
        made.sample(0, thread, [holding], weight * MILLISECOND)
    made.property("end", str(START + seconds * 1000 * MILLISECOND))
    (tmp_path / "made.data").write_bytes(made.to_bytes())
    report = " ".join(stackwell("report", "made.data").stdout.split())
    assert ("GIL may be a bottleneck" in report) == is_suspected
    assert ("held by crunch (app.py) 100%; 84% in thread worker 10." in report) == is_suspected


def test_a_user_who_attaches_gets_thread_names(
    unprivileged_stackwell, unprivileged_run, system_python
):
    target = unprivileged_run.start(system_python, "-c", INTERNALS.read_text(), "parked")
    target.wait_for_output("ready")
    dumped = json.loads(unprivileged_stackwell("dump", "--json", "-p", target.pid).stdout)
    assert [thread["name"] for thread in dumped["threads"]] == ["python3", LONG_NAME, "sleeper"]
    unprivileged_stackwell("record", "--wall", "-p", target.pid, "-d", 0.5)
    report = Recorded(unprivileged_stackwell, "stackwell.data").report
    assert {thread["name"] for thread in report["threads"]} == {"python3", LONG_NAME, "sleeper"}


def test_an_interpreter_under_another_name_keeps_its_frames(
    unprivileged_stackwell, unprivileged_run, system_python
):
    server = shutil.copy(system_python, unprivileged_stackwell.folder / "server")
    target = unprivileged_run.start(server, "-c", INTERNALS.read_text(), "parked")
    target.wait_for_output("ready")
    unprivileged_stackwell("record", "-p", target.pid, "-d", 1)
    assert Recorded(unprivileged_stackwell, "stackwell.data").report["sampler"] == "ptrace"


@samplers("signal")
@pytest.mark.parametrize(
    "name", ["distribution", "conda-forge-3.8", "conda-forge-3.14t", "conda-forge-3.15"]
)
def test_a_stripped_interpreter_has_the_names_of_its_builtins(record, run, tmp_path, name):
    python = need_python(name)
    run("strip", "-o", tmp_path / "stripped", python.path.resolve())
    home = {"PYTHONHOME": python.path.parent.parent}
    recorded = record(tmp_path / "stripped", INTERNALS, "builtins", env=home)
    stacks = recorded.stacks.through("builtins (internals.py)", "repeat (internals.py)")
    assert stacks.share("repeat (internals.py)", "sorted") > 0.15
    assert stacks.share("re.Pattern.fullmatch") > 0.15
    assert stacks.share("list.__contains__") > 0.15
    if name == "distribution":  # only its extensions are stripped too
        assert stacks.share("_json.Scanner.__call__") > 0.15
    addresses = stacks.where(
        lambda stack: any(re.match(r"(stripped|_json).*\+0x", f) for f in stack)
    )
    assert addresses.total() < 0.05 * stacks.total(), str(addresses)


def line_of(path, text):
    return next(n for n, line in enumerate(path.read_text().split("\n"), 1) if text in line)


@samplers("signal")
def test_cython_has_the_lines_of_its_source_and_names_when_stripped(
    record, run, build, system_python, tmp_path
):
    source = tmp_path / "fused.pyx"
    source.write_text((PROGRAMS / "record" / source.name).read_text())
    run(sys.executable, "-m", "cython", source.name)
    extension = build.extension(tmp_path / "fused.c", system_python, "-O1")
    command = (system_python, "-c", "import fused; fused.Sums().run()")
    stacks = record(*command, env={"PYTHONPATH": extension.parent}).folded("--lines")
    frames = {frame.removesuffix("_[i]") for frame in stacks.frames() if not is_kernel(frame)}
    assert frames >= {
        f"fused.Sums.run (fused.pyx:{line_of(source, 'return sum(')})",
        f"fused.generator (fused.pyx:{line_of(source, 'yield harmonic')})",
        f"fused.harmonic (fused.pyx:{line_of(source, 'total +=')})",
    }

    run("strip", "-o", "fused.so", extension)
    assert record(*command).stacks.share("fused.Sums.run") > 0.5


@samplers("signal")
def test_numba_functions_have_the_names_and_lines_of_their_source(record, stackwell):
    source = PROGRAMS / "record" / "jitted.py"
    recorded = record(sys.executable, source)
    for name in ("__main__.plain", "__main__.described"):
        under = recorded.stacks.through("<module> (jitted.py)", f"{name}_[j]")
        assert under.total() > 0.25e9, str(recorded.stacks)[:4000]
    plain = next(row for row in recorded.report["functions"] if row["name"] == "__main__.plain")
    assert plain["file"] == str(source)
    listing = stackwell("report", recorded.path, "--source", "__main__.described").stdout
    assert re.search(r"\d%.*total \+= 1.0 / number", listing), listing


@samplers("perf")
def test_numba_functions_have_names_without_python_frames(record):
    stacks = record(sys.executable, PROGRAMS / "record" / "jitted.py").stacks
    assert stacks.through("__main__.plain_[j]").total() > 0.25e9
