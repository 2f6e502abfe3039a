"""`stackwell trace` and the CoreCLR profiler, on real runtimes."""

import json
import platform
import shutil
import signal
from pathlib import Path

import pytest

from support import web_load
from support.dotnet import need_dotnet
from support.dotnet_calls import CALLERS, SCENES, SMALL_LOG, log_of, read_trace
from support.paths import ROOT
from support.processes import Runner

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="the CoreCLR profiler is for x86-64"
)


@pytest.fixture(scope="module")
def program(csharp):
    return csharp.program("dotnet/Counted.cs")


@pytest.fixture(scope="module")
def newest():
    return need_dotnet(10)


@pytest.fixture(scope="module")
def traced(stackwell_path, tmp_path_factory, dotnet, program):
    folder = tmp_path_factory.mktemp("traced")
    with Runner(folder, [stackwell_path]) as stackwell:
        output = stackwell("trace", "--", dotnet, program, *SCENES, timeout=300).stdout
        trace = read_trace(stackwell)
    trace.output = output
    return trace


@pytest.fixture(scope="module")
def untraced(tmp_path_factory, newest, program):
    """What each scene prints."""
    with Runner(tmp_path_factory.mktemp("untraced")) as run:
        return dict(zip(SCENES, run(newest, program, *SCENES).stdout.splitlines(), strict=True))


@pytest.mark.parametrize("scene", SCENES)
def test_every_call_is_counted_under_its_caller(traced, untraced, scene):
    for method, callers in CALLERS[scene].items():
        wanted = {f"{scene}.{caller}": count for caller, count in callers.items()}
        assert traced.callers[f"{scene}.{method}"] == wanted
        assert traced.calls[f"{scene}.{method}"] == sum(callers.values())
    assert traced.callers[f"{scene}.Run"] == {"Program.Main": 1}
    assert traced.output.splitlines()[SCENES.index(scene)] == untraced[scene]


def test_only_the_application_is_traced_and_the_cost_is_stated(traced):
    assert {name.split(".")[0] for name in traced.calls} == {*SCENES, "Program", "Emitted"}
    assert {row["kind"] for row in traced.report["functions"]} == {"dotnet"}
    assert traced.calls["Emitted.Countdown"] == 1_000_001
    assert traced.calls["Exceptions.Throw"] == 701
    [hooks] = traced.report["hooks"]
    assert hooks["kind"] == "dotnet"
    assert 0 < hooks["cost"] < 10_000
    assert any("tail call" in note for note in traced.report["notes"])


def test_code_that_is_optimized_from_the_start_has_the_same_counts(
    stackwell, traced, dotnet, program
):
    environment = {"DOTNET_TieredCompilation": 0}
    result = stackwell("trace", "--", dotnet, program, *SCENES, env=environment, timeout=300)
    assert result.stdout == traced.output
    assert read_trace(stackwell).calls == traced.calls


def test_hooks_in_the_whole_framework_do_no_harm(stackwell, newest, program, untraced):
    """There are hooks in the vectorized string code, and in the code that throws exceptions."""
    scenes = ["Vectors", "Exceptions"]
    result = stackwell("trace", "--only", "*", "--", newest, program, *scenes, timeout=300)
    assert result.stdout.splitlines() == [untraced[scene] for scene in scenes]
    trace = read_trace(stackwell)
    assert trace.callers["System.Console.WriteLine"]["Program.Main"] == 2
    assert trace.callers["Exceptions.AfterCatch"] == {"Exceptions.Once": 500}


def test_only_chooses_by_name_or_assembly(stackwell, newest, program):
    only = ["--only", "*.Recursion.Fib", "--only", "System.Console.dll"]
    stackwell("trace", *only, "--", newest, program, "Small")
    trace = read_trace(stackwell)
    rows = trace.report["functions"]
    assert [row["calls"] for row in rows if row["module"] != "System.Console.dll"] == [3]
    assert trace.calls["System.Console.WriteLine"] == 1


def test_a_precompiled_application_loses_no_call(stackwell, tmp_path):
    """The C# compiler is one, once it is out of the SDK's folder."""
    sdk = need_dotnet(8)
    for file in sdk.root.glob("sdk/*/Roslyn/bincore/*.*"):
        shutil.copy(file, tmp_path)
    compiler = tmp_path / "csc.dll"
    counts = []
    for precompiled in (1, 0):
        environment = {"DOTNET_ReadyToRun": precompiled, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": 1}
        stackwell("trace", "--", sdk, compiler, "-langversion:?", env=environment)
        counts.append(read_trace(stackwell).calls)
    assert counts[0] == counts[1]
    assert len(counts[0]) > 100


def test_c_and_managed_calls_share_a_tree(stackwell, build, newest, program):
    library = build.library("dotnet/counted.c", "-finstrument-functions")
    stackwell("trace", "--", newest, program, "Native", env={"LIBRARY": library})
    callers = read_trace(stackwell).callers
    assert (callers["each"], callers["Native.Callback"]) == ({"Native.Run": 2}, {"each": 30})


def test_a_killed_program_keeps_its_counts(stackwell, newest, program):
    result = stackwell("trace", "--", newest, program, "Crash", status=None)
    assert result.status in (-signal.SIGKILL, 128 + signal.SIGKILL)
    assert read_trace(stackwell).calls["Recursion.Fib"] == 177


def test_print_and_timeline(stackwell, newest, program, tmp_path):
    outputs = ["--timeline", "-o", "out.trace.json"]
    result = stackwell("trace", "--print", *outputs, "--", newest, program, "Small")
    assert log_of(result.stdout + result.stderr) == SMALL_LOG
    events = json.loads((tmp_path / "out.trace.json").read_text())["traceEvents"]
    assert [event.get("name") for event in events if event["ph"] in "BE"] == [
        f"Counted.{line.split()[1]}" if "Enter" in line else None for line in SMALL_LOG
    ]


@pytest.fixture
def by_hand(stackwell_path, tmp_path):
    """The documented variables, for a copy of the library that is on its own."""
    return {
        "CORECLR_ENABLE_PROFILING": 1,
        "CORECLR_PROFILER": "{5AC3E11A-7D0B-4C5E-9F27-6B1D84E0C3A9}",
        "CORECLR_PROFILER_PATH": shutil.copy(
            stackwell_path.with_name("libstackwell-coreclr.so"), tmp_path
        ),
    }


def test_loaded_by_hand_it_logs(run, by_hand, dotnet, program, untraced):
    assert log_of(run(dotnet, program, "Small", env=by_hand).stderr) == SMALL_LOG
    optimized = by_hand | {"DOTNET_TieredCompilation": 0}
    assert run(dotnet, program, "Vectors", env=optimized).stdout.split() == [untraced["Vectors"]]


def test_the_log_keeps_the_upper_halves_of_vector_registers(run, build):
    if " avx " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no AVX")
    run(build.program("dotnet/vector_registers.c", str(ROOT / "agent/coreclr/x86_64.S")))


OTHER = {"CORECLR_ENABLE_PROFILING": 1, "CORECLR_PROFILER": f"{{{'1' * 8}{'-1111' * 4}{'1' * 8}}}"}


@pytest.mark.parametrize(
    ("environment", "prefix", "remedy"),
    [
        ({"DOTNET_EnableDiagnostics": 0}, [], "env -u DOTNET_EnableDiagnostics "),
        ({"DOTNET_EnableDiagnostics_Profiler": 0}, [], "env -u DOTNET_EnableDiagnostics_Profiler"),
        (OTHER, [], "env -u CORECLR_PROFILER"),
        ({}, ["env", "-u", "CORECLR_ENABLE_PROFILING"], "must pass on the CORECLR_ variables"),
    ],
)
def test_a_profiler_that_did_not_load_is_reported(
    stackwell, newest, program, environment, prefix, remedy
):
    result = stackwell("trace", "--", *prefix, newest, program, "Small", env=environment)
    assert result.stdout == "1\n"
    assert "The hooks for .NET did not load" in result.stderr
    assert remedy in result.stderr


def test_a_server_under_load_answers_as_it_does_untraced(stackwell, run, csharp, dotnet):
    server = csharp.program("dotnet/Web.cs", web=True)
    answers = []
    for start in (run.start, lambda *command: stackwell.start("trace", "--", *command)):
        process = start(dotnet, server)
        port = web_load.port_of(process)
        answers.append(web_load.load(port, 500))
        web_load.stop(port)
        process.wait()
    assert answers[0] == answers[1]
    calls = read_trace(stackwell).calls
    handlers = ["Orders", "Price", "Text", "Slow", "Fail", "Digest", "Mix"]
    counts = [100, 100 * 100, 100, 100, 100, 300, 300 * 20_000]
    assert [calls[f"Shop.Handlers.{name}"] for name in handlers] == counts
