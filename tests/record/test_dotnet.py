""".NET programs, launched and running, on each runtime."""

import contextlib
import os
import re
import select
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from support import web_load
from support.compiler import need_command
from support.dotnet import await_listing, follower_of, need_dotnet
from support.privileges import need_sampler, samplers
from support.processes import TIMEOUT, wait_until
from support.recorded import Recorded, gaps_in, is_gap, is_kernel

# With this, methods are optimized at once, and small ones have no frame.
OPTIMIZED = {"DOTNET_TieredCompilation": 0}
# With these, each call of a method is replaced on the stack (OSR) after 0x64 rounds of a loop.
ALWAYS_REPLACED = {
    "DOTNET_TC_CallCounting": 0,
    "DOTNET_OSR_HitLimit": 1,
    "DOTNET_TC_OnStackReplacement_InitialCounter": 64,
}
RECURSION = [*["Recurse"] * 6, "Leaf"]
ROOT = "__libc_start_main"


@pytest.fixture(scope="session")
def scenes(csharp):
    return csharp.program("dotnet/Scenes.cs")


def ours(*methods):
    return [f"Demo.Scenes.{method}" for method in methods]


def paths_to(stacks, method):
    """The different ways from Play to a method, without the lambdas of the table of scenes."""
    (target,) = ours(method)
    paths = set()
    for stack in stacks.through(target).where(lambda stack: not any(map(is_gap, stack))):
        own = [frame.removeprefix("Demo.Scenes.") for frame in stack if frame.startswith("Demo.")]
        paths.add(tuple(name for name in own[: own.index(method) + 1] if ".cctor" not in name))
    return paths


def share_with(stacks, predicate):
    return stacks.where(lambda stack: any(map(predicate, stack))).total() / stacks.total()


def is_unnamed_managed(frame):
    return frame.startswith(("[jit]+", "[unknown]")) or ".dll+0x" in frame


def assert_recursion(stacks):
    assert stacks.share(ROOT, *ours("Main", "Play", *RECURSION)) > 0.3, str(stacks)[:6000]


def lists_of(pid):
    return [path.name for path in Path("/tmp").glob(f"*-{pid}.*")]


def start(run, *command, **options):
    target = run.start(*command, **options)
    target.wait_for_output("ready")
    return target


def attach(stackwell, pid, *flags):
    result = stackwell("record", "-p", pid, "-d", 0.5, "-o", "out.data", *flags)
    return Recorded(stackwell, "out.data", result)


def end(target):
    """So that it removes its socket."""
    target.send_signal(signal.SIGTERM)
    target.wait(None)


def test_managed_native_and_kernel_frames_are_in_one_stack(record, sampler, dotnet, scenes):
    names = "replaced,async,iterator,closures,generics,native,kernel,library,faults"
    recorded = record(dotnet, scenes, names, 0.15)
    assert recorded.result.stdout == "ready\ndone\n"
    stacks = recorded.sampled
    played = (ROOT, *ours("Main", "Play"))
    for frames in [
        (*played, *ours("Closures", "Closures.lambda#1", "Closures.Local", "Leaf")),
        (*played, *ours("Generics"), "Demo.Box.Lid.Open", *ours("Leaf")),
        (*played, *ours("Yielding", "Leaf")),
        (*played, *ours("Native"), "qsort_r", *ours("Compare", "Leaf")),
        (*played, *ours("Library"), "System.Number.FormatDecimal"),
        (*played, *ours("Faults", "Leaf")),
        ("start_thread", *ours("Awaiting", "Leaf")),
    ]:
        assert stacks.through(*frames), f"{frames}\n{str(stacks)[:6000]}"
    reading = stacks.through(*played, *ours("Kernel"), "SystemNative_PRead")
    assert reading
    kernel = set(filter(is_kernel, reading.frames()))
    assert kernel <= {"[kernel]_[k]"} if sampler == "signal" else len(kernel) > 1
    # It is replaced on the stack.
    assert paths_to(stacks, "Replaced") == {("Main", "Play", "Replaced")}
    assert not stacks.through(*ours("Replaced", "Replaced"))
    assert share_with(stacks, is_unnamed_managed) < 0.01
    assert share_with(stacks, is_gap) < 0.03
    tiers = [row for row in recorded.report["functions"] if "Leaf" in row["name"].split(".")]
    assert [(row["kind"], row["module"]) for row in tiers] == [("dotnet", "Scenes.dll")]


@samplers("signal")
def test_signals_do_not_disturb_the_runtimes_handling_of_faults(record, dotnet, scenes):
    assert record(dotnet, scenes, "faults", 0.3).result.stdout == "ready\ndone\n"


@samplers("perf")
def test_methods_without_a_frame_keep_their_callers(record, dotnet, scenes):
    environment = OPTIMIZED | {"DOTNET_ROOT": dotnet.root}
    stacks = record(scenes.with_suffix(""), "calls", 0.3, env=environment).stacks
    assert paths_to(stacks, "Tiny") == {("Main", "Play", "Calls", "Small", "Tiny")}
    assert paths_to(stacks, "Small") == {("Main", "Play", "Calls", "Small")}


@samplers("perf")
def test_a_method_that_was_replaced_on_the_stack_keeps_its_callers_to_its_end(record, scenes):
    command = (need_dotnet(9), scenes, "replacing", 1)
    stacks = record(*command, flags=("-F", 10_000), env=ALWAYS_REPLACED).stacks
    in_leaf = stacks.where(lambda stack: stack[-1] == "Demo.Scenes.Leaf")
    assert not gaps_in(in_leaf), str(in_leaf)
    assert paths_to(in_leaf, "Leaf") == {("Main", "Play", "Replacing", "Leaf")}


@samplers("signal")
def test_a_script_is_prepared_and_our_folder_is_removed(record, scenes, tmp_path):
    script = f"{need_dotnet(10)} {scenes} recurse 0.3 >&2; echo $DOTNET_PerfMapJitDumpPath"
    (tmp_path / "start").write_text(script)
    recorded = record("sh", "start")
    assert_recursion(recorded.stacks)
    assert recorded.result.stdout.startswith("/")
    assert not Path(recorded.result.stdout.strip()).exists()


@samplers("bpf", "signal", "ptrace")
def test_an_unforeseen_child_is_asked_and_other_commands_keep_their_environment(record, scenes):
    environment = {"PROGRAM": f"{need_dotnet(10)} {scenes} recurse 0.6"}
    recorded = record("sh", "-c", "echo $$; env; exec $PROGRAM", env=environment)
    assert_recursion(recorded.stacks)
    assert "PerfMap" not in recorded.result.stdout
    assert not lists_of(recorded.result.stdout.split()[0])


@samplers("signal")
@pytest.mark.parametrize(("setting", "kept"), [(0, []), (1, ["jit", "perf"]), (3, ["perf"])])
def test_the_users_settings_and_files_stay(record, scenes, tmp_path, setting, kept):
    environment = {"DOTNET_PerfMapEnabled": setting, "DOTNET_PerfMapJitDumpPath": tmp_path}
    recorded = record(need_dotnet(10), scenes, "recurse", 0.2, env=environment)
    assert sorted(path.name.partition("-")[0] for path in tmp_path.glob("*-*")) == kept
    assert recorded.stacks.through(*ours(*RECURSION))


def holdings(pid):
    """Its descriptors, the files that it maps, its threads, and the files named after it.

    The runtime loads assemblies, reads /proc and runs its compiler's thread whenever it likes.
    """
    folder = Path(f"/proc/{pid}")
    try:
        held = [os.readlink(link) for link in (folder / "fd").iterdir()]
        held += [(task / "comm").read_text() for task in (folder / "task").iterdir()]
    except (FileNotFoundError, ProcessLookupError):
        return None
    held += set(re.findall(r"/.*", (folder / "maps").read_text()))
    held += lists_of(pid)
    return sorted(item for item in held if not re.search(r"\.dll$|^/proc/|^.NET Tiered", item))


def start_settled(run, dotnet, scenes):
    """Gives the process, once it is in its loop, and what it holds."""
    target = start(run, dotnet, scenes, "recurse", 0)
    clock = Path(f"/proc/{target.pid}/schedstat")
    begun = int(clock.read_text().split()[0])
    wait_until(lambda: int(clock.read_text().split()[0]) > begun + 2e8, "0.2 s of its work")
    return target, wait_until(lambda: holdings(target.pid), "a look at it")


def assert_left_as_found(target, before):
    """A session's thread may still be on its way out."""
    with contextlib.suppress(pytest.fail.Exception):
        wait_until(lambda: holdings(target.pid) == before, "the end of the sessions")
        return
    assert holdings(target.pid) == before


def test_a_running_process_is_named_by_each_sampler_and_left_as_found(
    stackwell, run, dotnet, scenes
):
    target, before = start_settled(run, dotnet, scenes)
    for sampler in map(need_sampler, ("perf", "bpf", "ptrace")):
        assert_recursion(attach(stackwell, target.pid, "--sampler", sampler).stacks)
    for _ in range(3):
        assert "Demo.Scenes.Play" in stackwell("dump", "-p", target.pid).stdout
    assert_left_as_found(target, before)
    end(target)


@pytest.mark.parametrize("has_code_file", [1, 0])
def test_a_user_who_may_not_read_its_memory_gets_no_false_caller(
    unprivileged_run, unprivileged_stackwell, build, scenes, has_code_file
):
    """The runtime keeps its code in a memfd, unless that may be writable and executable at once."""
    environment = OPTIMIZED | {"DOTNET_EnableWriteXorExecute": has_code_file}
    target = start(unprivileged_run, need_dotnet(9), scenes, "calls", 0, env=environment)
    flags = ("--sampler", need_sampler("perf"), "-p", target.pid, "-d", 0.5, "-o", "out.data")
    unprivileged_run(build.program("record/no_reading.c"), "./stackwell", "record", *flags)
    stacks = Recorded(unprivileged_stackwell, "out.data").stacks
    assert stacks.through(*ours("Tiny"))
    whole = {("Main", "Play", "Calls", "Small", "Tiny")}
    assert paths_to(stacks, "Tiny") == (whole if has_code_file else set())
    end(target)


def test_a_killed_recorder_leaves_the_process_as_found(stackwell, run, dotnet, scenes):
    target, before = start_settled(run, dotnet, scenes)
    flags = ("--sampler", need_sampler("perf"), "-p", target.pid, "-o", "killed.data")
    for moment in (follower_of, await_listing):
        killed = stackwell.start("record", *flags)
        moment(killed)
        follower = os.pidfd_open(follower_of(killed))
        killed.close()
        assert select.select([follower], [], [], TIMEOUT)[0]
        os.close(follower)
        assert_left_as_found(target, before)
    end(target)


def test_recorders_side_by_side_do_not_need_one_another(stackwell, run, scenes):
    target = start(run, need_dotnet(8), scenes, "recurse", 0)
    flags = ("--sampler", need_sampler("perf"))
    stopped = stackwell.start("record", *flags, "-p", target.pid, "-o", "first.data")
    follower_of(stopped)
    stopped.send_signal(signal.SIGSTOP)
    assert_recursion(attach(stackwell, target.pid, *flags).stacks)
    end(target)


def test_a_runtime_that_does_not_answer_holds_up_no_sample(stackwell, run, scenes):
    """Its server waits for the first caller's request, and meanwhile serves no other."""
    target = start(run, need_dotnet(9), scenes, "recurse", 0)
    # A killed process with the same number may have left its socket.
    sockets = Path(tempfile.gettempdir()).glob(f"dotnet-diagnostic-{target.pid}-*")
    path = max(sockets, key=os.path.getmtime)
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(str(path))
        flags = ("--sampler", need_sampler("ptrace"), "-p", target.pid, "-o", "out.data")
        recorder = stackwell.start("record", *flags)
        follower_of(recorder)

        def switches():
            status = Path(f"/proc/{target.pid}/status").read_text()
            return int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)[1])

        begun = switches()
        wait_until(lambda: switches() > begun + 30, "the sampler's stops")
    await_listing(recorder)
    recorder.interrupt()
    stacks = Recorded(stackwell, "out.data", recorder.wait()).sampled
    assert share_with(stacks, is_unnamed_managed) == 0
    assert paths_to(stacks, "Leaf") == {("Main", "Play", *RECURSION)}
    end(target)


def record_changing(stackwell, run, csharp, dotnet, scene, **environment):
    target = start(run, dotnet, csharp.program("dotnet/Changing.cs"), scene, env=environment)
    flags = ("--sampler", need_sampler("perf"), "-p", target.pid, "-o", "out.data")
    recorder = stackwell.start("record", *flags)
    await_listing(recorder)
    recorder.wait_for_output("recording")
    (run.folder / "go").touch()
    target.wait()
    return Recorded(stackwell, "out.data", recorder.wait()).sampled


def test_code_at_a_reused_address_has_its_own_name_and_caller(stackwell, run, csharp, dotnet):
    stacks = record_changing(stackwell, run, csharp, dotnet, "replace", ROUNDS=30_000_000)
    # Code that is gone before its first sample is read can no longer show its frame.
    whole = stacks.where(lambda stack: "[caller missing]" not in stack)
    ends = {stack[-2:] for stack in whole if stack[-1] in ("Even", "Odd")}
    assert ends == {("Demo.Changing.CallEven", "Even"), ("Demo.Changing.CallOdd", "Odd")}


def test_precompiled_generics_that_first_run_later_are_named(stackwell, run, csharp, dotnet):
    stacks = record_changing(stackwell, run, csharp, dotnet, "sort", DOTNET_TC_CallCounting=0)
    sorting = "System.Collections.Generic.GenericArraySortHelper.IntroSort"
    assert stacks.share("Demo.Changing.Sort", sorting) > 0.3, str(stacks)[:6000]
    assert share_with(stacks, is_unnamed_managed) < 0.01


@pytest.mark.root
def test_a_stopped_process_is_not_asked(stackwell, run, scenes):
    target = start(run, need_dotnet(9), scenes, "recurse", 0)
    target.send_signal(signal.SIGSTOP)
    os.waitpid(target.pid, os.WUNTRACED)
    result = stackwell("dump", "-p", target.pid)
    assert "the process is stopped" in result.stdout + result.stderr
    target.send_signal(signal.SIGCONT)
    end(target)
    assert not lists_of(target.pid)


@pytest.mark.bpf
def test_a_process_without_diagnostics_has_whole_stacks_and_a_remedy(stackwell, run, scenes):
    target = start(run, need_dotnet(8), scenes, "recurse", 0, env={"DOTNET_EnableDiagnostics": 0})
    recorded = attach(stackwell, target.pid)
    assert "Start it without DOTNET_EnableDiagnostics=0." in recorded.result.stderr
    assert recorded.stacks.share(ROOT) > 0.9


@pytest.mark.bpf
@pytest.mark.root
def test_another_users_container_is_named_from_the_host(stackwell, run, scenes):
    # Its /tmp is its own, and shows the runtime and the program only through open folders.
    script = f"""
        exec 3<{need_dotnet(9).root} 4<{scenes.parent}
        mount -t tmpfs none /tmp && mkdir /tmp/runtime /tmp/app
        mount -c --bind /proc/self/fd/3 /tmp/runtime && mount -c --bind /proc/self/fd/4 /tmp/app
        cd /tmp && exec setpriv --reuid 65534 --regid 65534 --clear-groups \\
            runtime/dotnet app/Scenes.dll recurse 0
    """
    namespaces = ("unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child")
    if run(*namespaces, "true", status=None).status:
        pytest.skip("cannot make namespaces")
    outer = start(run, *namespaces, "sh", "-c", script, env={"TMPDIR": ""})
    pid = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
    assert_recursion(attach(stackwell, pid).stacks)


@pytest.mark.root
def test_perf_data_is_named_from_the_jitdump(stackwell, run, scenes, tmp_path):
    environment = {"DOTNET_PerfMapEnabled": 2, "DOTNET_PerfMapJitDumpPath": tmp_path}
    perf = (need_command("perf"), "record", "-N", "-e", "cpu-clock", "-F", 200, "-g")
    run(*perf, need_dotnet(8), scenes, "recurse", 0.4, env=environment)
    stacks = Recorded(stackwell, "perf.data").stacks
    assert stacks.share(*ours("Main", "Recurse", "Recurse", "Leaf")) > 0.3, str(stacks)


def assert_named_server(stackwell, path):
    stacks = Recorded(stackwell, path).sampled
    requests = "Microsoft.AspNetCore.Server.Kestrel.Core.Internal.Http.HttpProtocol.ProcessRequests"
    assert stacks.through(requests, "Shop.Handlers.Digest")
    unnamed = stacks.where(lambda stack: any(map(is_unnamed_managed, stack)))
    assert unnamed.total() < 0.01 * stacks.total(), str(unnamed)[:6000]
    assert share_with(stacks, is_gap) < 0.03


def test_a_server_under_load_answers_the_same_and_is_named(stackwell, run, dotnet, csharp):
    sampler = need_sampler({8: "bpf", 9: "perf", 10: "signal"}[dotnet.version])
    command = (dotnet, csharp.program("dotnet/Web.cs", web=True))
    environment = {"ROUNDS": 250_000}
    plain = run.start(*command, env=environment)
    port = web_load.port_of(plain)
    expected = web_load.load(port)
    assert {status for _, status, _, _ in expected} == {200, 404}

    attached = stackwell.start("record", "-p", plain.pid, "-o", "attached.data")
    attached.wait_for_output("recording")
    assert web_load.load(port) == expected
    attached.interrupt()
    attached.wait()
    web_load.stop(port)
    plain.wait()
    assert_named_server(stackwell, "attached.data")

    launched = stackwell.start(
        "record", "--sampler", sampler, "-o", "out.data", "--", *command, env=environment
    )
    port = web_load.port_of(launched)
    assert web_load.load(port) == expected
    web_load.stop(port)
    launched.wait()
    assert_named_server(stackwell, "out.data")
