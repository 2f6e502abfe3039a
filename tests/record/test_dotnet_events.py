""".NET's collector, exceptions, contention and allocations, against the runtime's own figures."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from support.dotnet import need_dotnet
from support.privileges import samplers
from support.processes import wait_until
from support.recorded import Recorded

COLLECTION = "[garbage collection]"
EVENTS = ("-e", "exceptions,contention,gc-pauses")
ALLOCATORS = {"Demo.Node": "Nodes", "System.Byte[]": "Buffers", "System.Double[]": "Tables"}


@pytest.fixture(scope="session")
def activity(csharp):
    return csharp.program("dotnet/Activity.cs")


def ours(*methods):
    return tuple(f"Demo.Activity.{method}" for method in methods)


def groups(recorded, event, key):
    rows = recorded.json("--event", event, "--by", key)["groups"]
    return {row["by"][key]: row["total"] for row in rows}


def sessions_of(pid):
    """Each has a thread in the process."""
    names = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/comm")]
    return names.count(".NET EventPipe\n") - 1  # which is also the name of the one that listens


def start_waiting(run, *command, **options):
    target = run.start(*command, stdin=subprocess.PIPE, **options)
    target.wait_for_output("ready")
    return target


def await_relay(recorder):
    """Until a follower has passed on the start of a stream."""

    def relays():
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        files = [Path(f"/proc/{child}/fd/1") for child in children]
        return any("stackwell-events" in str(f.readlink()) and f.stat().st_size for f in files)

    wait_until(relays, "the session")


def proceed(process):
    process.popen.stdin.write(b"\n")
    process.popen.stdin.flush()


def truth_of(result):
    return json.loads(result.stdout.splitlines()[-1])


def launch(stackwell, flags, dotnet, activity, *scenes, **options):
    """The program waits for the session, which a busy machine may start late."""
    command = ("record", *flags, "-o", "out.data", "--", dotnet, activity, "wait", *scenes)
    recorder = start_waiting(stackwell, *command, **options)
    await_relay(recorder)
    proceed(recorder)
    result = recorder.wait()
    return Recorded(stackwell, "out.data", result), truth_of(result)


def attach(stackwell, pid, *flags):
    recorder = stackwell.start("record", "-p", pid, *flags, "-o", "out.data")
    await_relay(recorder)
    return recorder


def assert_allocations(recorded, truth):
    assert recorded.report["event"] == "alloc_space"
    assert "there is no live heap" in " ".join(recorded.report["notes"])
    assert recorded.stacks.total() == pytest.approx(truth["allocated"], rel=0.1)
    by_type = groups(recorded, "alloc_space", "type")
    for name, method in ALLOCATORS.items():
        assert by_type[name] == pytest.approx(truth[name], rel=0.1)
        found = recorded.stacks.through(*ours("Main", method))
        assert found.total() == pytest.approx(truth[name], rel=0.1)
    assert groups(recorded, "alloc_objects", "type")["Demo.Node"] == pytest.approx(5e6, rel=0.1)


@samplers("perf")
def test_the_collector_is_marked_without_any_help_from_the_runtime(record, dotnet, activity):
    for server in (0, 1):
        environment = {"DOTNET_EnableDiagnostics_IPC": 0, "DOTNET_gcServer": server}
        stacks = record(dotnet, activity, "collect", env=environment).sampled
        assert stacks.share(COLLECTION) > 0.3, str(stacks)[:6000]
        assert not stacks.through(COLLECTION, COLLECTION)
        assert not stacks.through(COLLECTION, *ours("Collect"))
        assert server or stacks.through(*ours("Induce")).share(COLLECTION) > 0.9


def test_exceptions_contention_and_pauses_of_a_command(unprivileged_stackwell, dotnet, activity):
    scenes = ("throw", "deep", "contend", "collect", "background")
    server = {"DOTNET_gcServer": int(dotnet.version == 9)}
    recorded, truth = launch(unprivileged_stackwell, EVENTS, dotnet, activity, *scenes, env=server)
    assert groups(recorded, "exceptions", "type") == {
        "Demo.SoldOutException": 201,
        "System.NullReferenceException": 30,
    }
    thrown = {stack[1:]: count for stack, count in recorded.stacks.items()}
    assert thrown.pop(ours("Main", "Throw", "Order", "Order", "Order")) == 200
    assert thrown.pop(ours("Main", "Throw", "Measure")) == 30
    assert [stack[0] for stack in thrown] == ["[truncated: more than 100 frames]"]
    waits = recorded.folded("--event", "contention", "--where", "owner=Holder (*)")
    assert [stack[1:] for stack in waits] == [
        (*ours("Main", "Contend", "Queue"), "[waiting: lock]")
    ]
    assert 0 < waits.total() <= truth["contended"]
    pauses = groups(recorded, "gc-pauses", "generation")
    assert sum(pauses.values()) == pytest.approx(truth["paused"], rel=0.1)
    assert {"2", "background"} <= set(pauses)
    induced = recorded.folded("--event", "gc-pauses", "--where", "generation=2")
    assert induced.share(*ours("Main", "Collect", "Induce"), COLLECTION) == 1


@pytest.mark.bpf
def test_wall_has_pauses_in_their_place_among_the_samples(stackwell, activity, tmp_path):
    flags = ("--wall", "--sampler", "bpf")
    recorded, truth = launch(stackwell, flags, need_dotnet(10), activity, "spin", "collect")
    assert recorded.report["event"] == "wall"
    held = recorded.stacks.through(*ours("Spin"), COLLECTION)
    assert held.total() > 0.5 * truth["paused"], str(recorded.stacks)[:6000]
    stackwell("convert", "out.data", "-o", "out.trace.json")
    events = json.loads((tmp_path / "out.trace.json").read_text())["traceEvents"]
    rows = {e["tid"]: e["args"]["name"] for e in events if e.get("name") == "thread_name"}
    begins = [event for event in events if event.get("name") == COLLECTION]
    pauses = [event["ts"] for event in begins if "gc-pauses" in rows[event["tid"]]]
    sampled = [event["ts"] for event in begins if event["tid"] == event["pid"]]
    # They reach us 0.1 s late or more, and do not show it.
    assert len(pauses) >= 20
    assert min(pauses) < min(sampled) + 50_000


def test_allocations_of_a_command(unprivileged_stackwell, dotnet, activity):
    recorded, truth = launch(unprivileged_stackwell, ["--memory"], dotnet, activity, "allocate")
    assert_allocations(recorded, truth)
    native = groups(recorded, "alloc_space", "type").get(None, 0)
    assert native < recorded.folded("--event", "peak_space").total()
    assert 0 < recorded.folded("--event", "peak_space").total() < truth["allocated"] / 10


def test_allocations_of_a_running_process(
    unprivileged_run, unprivileged_stackwell, dotnet, activity
):
    target = start_waiting(unprivileged_run, dotnet, activity, "wait", "allocate")
    recorder = attach(unprivileged_stackwell, target.pid, "--memory")
    proceed(target)
    truth = truth_of(target.wait())
    recorded = Recorded(unprivileged_stackwell, "out.data", recorder.wait())
    assert_allocations(recorded, truth)
    assert [event["name"] for event in recorded.report["events"]] == [
        "alloc_space",
        "alloc_objects",
    ]


def test_a_deadlock_is_seen_and_the_sessions_end_with_the_recorder(stackwell, run, activity):
    target = start_waiting(run, need_dotnet(8), activity, "wait", "deadlock")
    killed = attach(stackwell, target.pid, "--memory")
    killed.close()
    wait_until(lambda: not sessions_of(target.pid), "the end of the sessions")
    recorder = attach(stackwell, target.pid, "--memory", "-e", "contention")
    proceed(target)
    waiting = Path(f"/proc/{target.pid}/syscall")
    wait_until(lambda: "Holder" in stackwell("dump", "-p", target.pid).stdout, "the lock")
    wait_until(lambda: waiting.read_text().startswith("202 "), "the wait")
    recorder.send_signal(signal.SIGINT)
    recorded = Recorded(stackwell, "out.data", recorder.wait())
    assert recorded.folded("--event", "contention").through(*ours("Queue"))
    wait_until(lambda: not sessions_of(target.pid), "the end of the sessions")
    target.send_signal(signal.SIGTERM)
    target.wait(None)


def test_a_process_that_cannot_tell_gets_a_remedy(stackwell, run, activity):
    off = {"DOTNET_EnableDiagnostics": 0}
    command = (need_dotnet(9), activity, "throw")
    launched = stackwell("record", "-e", "exceptions", "--", *command, env=off)
    target = start_waiting(run, *command, "wait", env=off)
    attached = stackwell("record", "--memory", "-p", target.pid, status=1)
    for result in (launched, attached):
        assert "Start it without DOTNET_EnableDiagnostics=0" in result.stderr
    other = stackwell("record", "-e", "exceptions", "-o", "other.data", "--", "true")
    assert "No .NET process was seen" in other.stderr


@pytest.mark.root
def test_a_container_with_its_own_ids_and_clock(stackwell, run, activity):
    namespaces = ("unshare", "--pid", "--time", "--monotonic=9000", "--fork", "--kill-child")
    namespaces += ("--mount-proc",)
    if run(*namespaces, "true", status=None).status:
        pytest.skip("cannot make namespaces")
    scenes = ("wait", "throw", "contend", "wait")
    outer = start_waiting(run, *namespaces, need_dotnet(10), activity, *scenes)
    pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    recorder = attach(stackwell, pid, *EVENTS)
    proceed(outer)
    wait_until(lambda: outer.stdout.count("ready") == 2, "its scenes")
    recorder.send_signal(signal.SIGINT)
    recorded = Recorded(stackwell, "out.data", recorder.wait())
    assert [(row["tid"], row["total"]) for row in recorded.report["threads"]] == [(pid, 230)]
    assert recorded.folded("--time", "0-600").total() == 230
    proceed(outer)
    outer.wait()
