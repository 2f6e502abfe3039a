"""`stackwell trace -p`, which rewrites the IL of a running .NET process."""

import json
import os
import shutil
import signal
import struct
import subprocess
import threading
from pathlib import Path

import pytest

from support import web_load
from support.dotnet import need_dotnet
from support.dotnet_calls import CALLERS, SMALL_LOG, log_of, read_trace
from support.paths import PROGRAMS
from support.processes import Runner, wait_until

# A recursion of last calls stays one of tail calls, so all of it is under its first caller.
REWRITTEN = {
    **{scene: CALLERS[scene] for scene in ("Tiers", "Tails", "Threads", "Names", "Vectors")},
    "Recursion": CALLERS["Recursion"] | {"Even": {"Run": 501}, "Odd": {"Run": 500}},
    "Exceptions": CALLERS["Exceptions"],
    "Shapes": {
        "Choose": {"Guarded": 6},
        "Seven": {"Guarded": 6, "OnStack": 1, "Run": 1},
        "Narrow": {"Choose": 1},
        "Cell.With": {"Run": 2},
        "Cell.Place": {"Run": 2},
        "Cell.set_Other": {"Run": 1},
        "Halve": {"Run": 1},
    },
    "Lines": {"Fail": {"Run": 1, "Fail": 1}},
    "Prefixed": {"Ping": {"Run": 500_002}, "Pong": {"Run": 500_001}, "Deeper": {"Run": 1}},
    "Inlined": {"Small": {"Caller": 1000}},
}
ROUNDS = 50 if os.environ.get("STACKWELL_WHOLE_SUITE") else 4


@pytest.fixture(scope="module")
def program(csharp):
    dll = csharp.program(
        "dotnet/Attached.cs", "-main:Counted.Listener", str(PROGRAMS / "dotnet/Counted.cs")
    )
    addition, tail_prefix = struct.pack("<BIB", 0x20, 0x7A11CA11, 0x58), b"\0\0\0\0\xfe\x14"
    dll.write_bytes(dll.read_bytes().replace(addition, tail_prefix))
    return dll


class Target:
    def __init__(self, run, *command, **options):
        self.process = run.start(*command, stdin=subprocess.PIPE, **options)
        self.process.wait_for_output("ready\n")
        self.pid = self.process.pid

    def play(self, *scenes):
        """What each scene prints."""
        before = self.process.stdout.count("\n")
        os.write(self.process.popen.stdin.fileno(), "".join(f"{s}\n" for s in scenes).encode())

        def is_done():
            assert self.process.popen.poll() is None, self.process.stderr
            return self.process.stdout.count("\n") >= before + len(scenes)

        wait_until(is_done, "the scenes to end", 300)
        return self.process.stdout.splitlines()[before:]

    def end(self):
        self.process.popen.stdin.close()
        self.process.wait()

    def is_left_alone(self):
        folder = Path(f"/proc/{self.pid}")
        names = subprocess.getoutput(f"cat {folder}/task/*/comm").splitlines()
        return "stackwell" not in names and "memfd:stackwell" not in (folder / "maps").read_text()


@pytest.fixture
def target(run, program):
    return Target(run, need_dotnet(10), program)


def attach(stackwell, pid, *patterns, options=()):
    only = [f"--only={pattern}" for pattern in patterns]
    tracer = stackwell.start("trace", "-p", pid, *only, *options)
    tracer.wait_for_output("press Ctrl-C")
    return tracer


def leave(tracer):
    tracer.interrupt()
    return tracer.wait()


def trace(stackwell, target, scenes, *patterns):
    tracer = attach(stackwell, target.pid, *patterns)
    printed = target.play(*scenes)
    leave(tracer)
    result = read_trace(stackwell)
    result.printed, result.notes = printed, "\n".join(result.report["notes"])
    return result


def assert_callers(result, scene):
    for method, callers in REWRITTEN[scene].items():
        wanted = {f"{scene}.{caller}": count for caller, count in callers.items()}
        assert result.callers[f"{scene}.{method}"] == wanted, method
        assert result.calls[f"{scene}.{method}"] == sum(callers.values()), method


@pytest.fixture(scope="module")
def traced(stackwell_path, tmp_path_factory, dotnet, program):
    """Each scene has run before, so that it is optimized as far as it gets."""
    folder = tmp_path_factory.mktemp("traced")
    with Runner(folder) as run, Runner(folder, [stackwell_path]) as stackwell:
        target = Target(run, dotnet, program)
        before = target.play(*REWRITTEN)
        result = trace(stackwell, target, REWRITTEN, "Attached.dll")
        result.before, result.after = before, target.play(*REWRITTEN)
        target.end()
    return result


@pytest.mark.parametrize("scene", REWRITTEN)
def test_every_call_is_counted_and_the_results_stay(traced, scene):
    assert_callers(traced, scene)
    position = list(REWRITTEN).index(scene)
    assert traced.after[position] == traced.before[position]
    assert scene == "Inlined" or traced.printed[position] == traced.before[position]


def test_the_report_tells_the_cost_and_what_is_left_out(traced):
    [hooks] = traced.report["hooks"]
    assert 0 < hooks["cost"] < 10_000
    assert "no IL that can be rewritten: Counted.Threads.pthread_create, Counted" in traced.notes
    assert "tail call" in traced.notes
    assert "A loop that was running" not in traced.notes
    assert "compiled expressions" not in traced.notes


def test_an_inliner_is_compiled_again_and_gets_its_code_back(stackwell, run, program):
    """From .NET 9 on, its allocations tell whether it has its callee inlined."""
    target = Target(run, need_dotnet(9), program)
    for _ in range(2):
        assert target.play("Inlined") == ["(3500, inlined)"]
        result = trace(stackwell, target, ["Inlined"], "*.Inlined.Unbox")
        assert (result.printed, result.calls) == (["(3500, called)"], {"Inlined.Unbox": 1000})
    assert target.play("Inlined") == ["(3500, inlined)"]


def test_precompiled_code_loses_no_call(stackwell, run, dotnet, program):
    """Neither in an assembly that is loaded during the trace, nor in one that was there."""
    patterns = ["*.Late.Run", "System.Collections.Immutable.*.get_*"]
    target = Target(run, dotnet, program)
    first, second = (trace(stackwell, target, ["Late"], *patterns).calls for _ in range(2))
    launched = [*(f"--only={pattern}" for pattern in patterns), dotnet, program]
    stackwell("trace", *launched, stdin="Late\n")
    assert first == read_trace(stackwell).calls
    stackwell("trace", *launched, stdin="Late\nLate\n")
    assert first + second == read_trace(stackwell).calls
    assert second.total() > 20


def test_a_command_is_traced_the_same_way_on_other_architectures(stackwell, dotnet, program):
    scenes = ["Exceptions", "Names", "Shapes", "Prefixed", "Inlined"]
    environment = {"STACKWELL_TEST_REWRITING": 1}
    stackwell("trace", dotnet, program, stdin="\n".join(scenes), env=environment)
    result = read_trace(stackwell)
    for scene in scenes:
        assert_callers(result, scene)
    assert result.callers["Names.Run"] == {"Listener.Main": 1}


def test_print_and_timeline_between_other_traces(stackwell, target, tmp_path):
    wanted = [line[2:] for line in SMALL_LOG[1:-1]]
    assert trace(stackwell, target, ["Small"], "*.Fib").calls == {"Recursion.Fib": 3}
    options = ["--print", "--timeline", "-o", "out.trace.json"]
    tracer = attach(stackwell, target.pid, "Counted.*", options=options)
    target.play("Small")
    tracer.wait_for_output("Leave Counted.Small.Run")
    assert log_of(leave(tracer).stderr) == wanted
    events = json.loads((tmp_path / "out.trace.json").read_text())["traceEvents"]
    assert [event.get("name") for event in events if event["ph"] in "BE"] == [
        f"Counted.{line.split()[1]}" if "Enter" in line else None for line in wanted
    ]
    assert trace(stackwell, target, ["Small"], "*.Pass").calls == {"Small.Pass": 1}


@pytest.mark.parametrize("options", [[], ["--timeline"]], ids=["summed", "timeline"])
def test_the_process_recovers_when_stackwell_is_killed(stackwell, target, options):
    target.play("Busy", "Inlined")
    tracer = attach(stackwell, target.pid, "*.Busy.Step", "*.Unbox", options=options)
    assert target.play("Inlined") == ["(3500, called)"]
    tracer.send_signal(signal.SIGKILL)
    wait_until(target.is_left_alone, "the hooks to leave")
    assert target.play("Busy", "Inlined") == ["1", "(3500, inlined)"]
    assert trace(stackwell, target, ["Small"], "*.Fib").calls == {"Recursion.Fib": 3}
    assert target.is_left_alone()
    target.end()


def test_attaching_while_the_compiler_is_inlining_does_no_harm(stackwell, run, program):
    """.NET 8 deadlocks if a method gets a new version at that moment."""
    target = Target(run, need_dotnet(8), program)
    target.play("Compiling")
    for _ in range(3):
        leave(attach(stackwell, target.pid, "*.Compiling.Small", "*.Generic.List.*"))
    assert target.play("Compiling") == ["True"]
    target.end()


def test_the_trace_ends_with_its_processes_or_its_time(stackwell, run, program, target):
    result = stackwell("trace", "-p", target.pid, "--only", "*.Fib", "-d", "0.05")
    assert "None of the methods that match --only was called" in result.stderr
    targets = [target, Target(run, need_dotnet(8), program)]
    tracer = attach(stackwell, ",".join(str(each.pid) for each in targets), "*.Fib")
    for each in targets:
        each.play("Small")
        each.end()
    tracer.wait()
    assert read_trace(stackwell).calls == {"Recursion.Fib": 6}


def test_what_cannot_be_counted_is_named(stackwell, run, dotnet, program):
    target = Target(run, dotnet, program)
    target.play("Endless", "Collectible")
    patterns = ["*.Endless.Step", "*.Plugins.First", "System.Math.Sqrt", "*.Nullable.get_HasValue"]
    notes = trace(stackwell, target, ["Plugins"], *patterns).notes
    assert "That may be so for: Counted.Endless.Step in Counted.Endless.Loop." in notes
    assert "is collectible or built at run time: Counted.Plugins.First, Counted.Endless" in notes
    assert "System.Math.Sqrt" in notes
    assert "System.Nullable.get_HasValue" in notes
    target.end()


def refusal(stackwell, target, pattern="*.Fib"):
    result = stackwell("trace", "-p", target.pid, "--only", pattern, status=1)
    assert f"cannot trace process {target.pid}: " in result.stderr
    return result.stderr


def test_a_refusal_leaves_the_process_ready_for_the_next_trace(stackwell, target):
    assert "no method that can be rewritten matches --only 'Fib'" in refusal(
        stackwell, target, "Fib"
    )
    assert "are longer than" in refusal(stackwell, target, "x" * 20_000)
    target.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in Path(f"/proc/{target.pid}/stat").read_text(), "it to stop")
    assert "it is stopped" in refusal(stackwell, target)
    target.process.send_signal(signal.SIGCONT)
    tracer = attach(stackwell, target.pid, "*.Fib")
    assert "another `stackwell trace`" in refusal(stackwell, target)
    target.play("Small")
    leave(tracer)
    assert read_trace(stackwell).calls == {"Recursion.Fib": 3}


@pytest.mark.parametrize("switch", ["EnableDiagnostics", "EnableDiagnostics_Profiler"])
def test_diagnostics_that_are_off_are_named(stackwell, run, program, switch):
    target = Target(run, need_dotnet(10), program, env={f"DOTNET_{switch}": 0})
    assert f"started with DOTNET_{switch}=0" in refusal(stackwell, target)


def test_another_profiler_is_left_alone(stackwell, run, build, dotnet, program):
    environment = {
        "CORECLR_ENABLE_PROFILING": 1,
        "CORECLR_PROFILER": f"{{{'1' * 8}{'-1111' * 4}{'1' * 8}}}",
        "CORECLR_PROFILER_PATH": build.library("dotnet/other_profiler.c"),
    }
    target = Target(run, dotnet, program, env=environment)
    for _ in range(2):
        assert "it has another profiler" in refusal(stackwell, target)
    assert target.play("Small") == ["1"]
    target.end()


def test_it_needs_no_rights(unprivileged_stackwell, unprivileged_run, program):
    folder = unprivileged_run.folder
    target = Target(unprivileged_run, need_dotnet(8), program, env={"TMPDIR": folder})
    result = trace(unprivileged_stackwell, target, ["Small"], "*.Fib")
    assert result.calls == {"Recursion.Fib": 3}
    assert not list(Path(folder).glob("stackwell-*"))


@pytest.mark.root
@pytest.mark.parametrize("flags", ["exec", "noexec"])
def test_another_users_container(stackwell_path, run, program, tmp_path, flags):
    """It cannot see our files or reach our sockets."""
    ours = tmp_path / "oürs"
    ours.mkdir()
    for file in [stackwell_path, *stackwell_path.parent.glob("libstackwell-c*.so")]:
        shutil.copy(file, ours)
    script = f"""
        exec 3<{need_dotnet(9).root} 4<{program.parent}
        mount -t tmpfs none {ours} && mount -t tmpfs none /var/tmp
        mount -t tmpfs -o {flags} none /tmp && mkdir /tmp/runtime /tmp/app
        mount -c --bind /proc/self/fd/3 /tmp/runtime && mount -c --bind /proc/self/fd/4 /tmp/app
        cd /tmp && exec setpriv --reuid 65534 --regid 65534 --clear-groups \\
            runtime/dotnet app/Attached.dll
    """
    namespaces = ("unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child")
    if run(*namespaces, "true", status=None).status:
        pytest.skip("cannot make namespaces")
    target = Target(run, *namespaces, "sh", "-c", script, env={"TMPDIR": ""})
    target.pid = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().strip()
    with Runner(tmp_path, [ours / stackwell_path.name]) as stackwell:
        for _ in range(2):
            assert_callers(trace(stackwell, target, ["Threads"], "*.Threads.*"), "Threads")
    root = Path(f"/proc/{target.pid}/root")
    assert not [*root.glob("tmp/*stackwell*"), *root.glob("var/tmp/*")]


def test_a_server_under_load_survives_rounds_of_attaching(stackwell, run, csharp, dotnet):
    server = run.start(dotnet, csharp.program("dotnet/Web.cs", web=True), env={"ROUNDS": 200})
    port = web_load.port_of(server)
    answers = web_load.load(port, 50)
    outcomes, has_enough = [], threading.Event()

    def keep_asking():
        while not has_enough.wait(0.02):
            outcomes.append(False)
            outcomes[-1] = web_load.load(port, 50) == answers

    def await_a_whole_load():
        wanted = len(outcomes) + 2
        wait_until(lambda: len(outcomes) >= wanted or not client.is_alive(), "the server to answer")

    client = threading.Thread(target=keep_asking)
    client.start()
    try:
        for number in range(ROUNDS):
            tracer = attach(stackwell, server.pid, "Shop.*", "*.Kestrel.*.HttpProtocol.*")
            await_a_whole_load()
            if number % 4 == 2:
                tracer.send_signal(signal.SIGKILL)
                await_a_whole_load()
            else:
                leave(tracer)
    finally:
        has_enough.set()
        client.join()
    assert all(outcomes)
    tracer = attach(stackwell, server.pid, "Shop.*")
    assert web_load.load(port, 50) == answers
    assert "uses compiled expressions" in leave(tracer).stderr
    calls = read_trace(stackwell).calls
    handlers = ["Orders", "Price", "Text", "Slow", "Fail", "Digest", "Mix"]
    counts = [10, 10 * 100, 10, 10, 10, 30, 30 * 200]
    assert [calls[f"Shop.Handlers.{name}"] for name in handlers] == counts
    web_load.stop(port)
    server.wait()
