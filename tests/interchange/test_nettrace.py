"""The .nettrace files of dotnet-trace. The runtime writes the same by itself."""

import gzip
import json
import struct

import pytest

from support import nettrace
from support.paths import PROGRAMS
from support.recorded import Recorded

# dotnet-trace's providers for `--profile cpu-sampling`, and allocations
PROVIDERS = f"{nettrace.SAMPLER}:0:5,{nettrace.RUNTIME}:814C14FCCBD:5"
PAY = ("shop", "Shop.Main", "Shop.Pay\U0001d505")
MS = 10**6


def read(stackwell, contents):
    (stackwell.folder / "in.nettrace").write_bytes(contents)
    return Recorded(stackwell, "in.nettrace")


def test_a_real_trace_agrees_with_its_runtime(stackwell, run, csharp, dotnet):
    variables = {
        "DOTNET_EnableEventPipe": 1,
        "DOTNET_EventPipeConfig": PROVIDERS,
        "DOTNET_EventPipeOutputPath": "real.nettrace",
    }
    scenes = ("allocate", "collect", "throw", "contend")
    program = csharp.program("dotnet/Activity.cs")
    truth = json.loads(run(dotnet, program, *scenes, env=variables).stdout)
    trace = Recorded(stackwell, "real.nettrace")
    assert trace.report["event"] == "thread-time"
    assert "dropped" not in " ".join(trace.report["notes"])
    # .NET 8 does not list a few of its own stubs.
    unnamed = trace.stacks.where(lambda stack: any("+0x" in frame for frame in stack))
    assert unnamed.total() < 0.1 * trace.stacks.total()
    # The holder of the lock sleeps five times for 60 ms.
    waiting = trace.stacks.through("Demo.Activity.Main", "Demo.Activity.Contend")
    assert waiting.total() >= 0.9 * truth["contended"]
    assert trace.stacks.through("Demo.Activity.Main").total() <= trace.report["duration"] + MS

    def total(event, *frames):
        return trace.folded("--event", event).through(*frames).total()

    assert total("alloc_space") == pytest.approx(truth["allocated"], rel=0.1)
    assert total("gc-pauses") == pytest.approx(truth["paused"], rel=0.1)
    assert 0 < total("contention", "Demo.Activity.Queue") <= truth["contended"]
    assert total("exceptions", "Demo.Activity.Throw", "Demo.Activity.Order") == 200
    leaves = {stack[-1] for stack in trace.folded("--event", "exceptions", "--lines")}
    source = (PROGRAMS / "dotnet" / "Activity.cs").read_text().splitlines()
    line = source.index("            throw new SoldOutException();") + 1
    assert any(leaf.endswith(f"Activity.cs:{line})") for leaf in leaves), leaves


@pytest.mark.parametrize(("pointer", "frequency"), [("Q", 10**9), ("I", 10**7)])
def test_every_kind_of_event_for_any_pointer_and_clock(stackwell, pointer, frequency):
    trace = read(stackwell, gzip.compress(nettrace.example(pointer, frequency).finish()))
    assert trace.stacks == {
        PAY: 4 * MS,
        (*PAY, "[garbage collection]"): 4 * MS,
    }
    for event, keys, values, weight, *leaf in [
        (
            "gc-pauses",
            "generation,reason",
            ["1", "large allocation"],
            4 * MS,
            "[garbage collection]",
        ),
        ("contention", "owner", ["shop (78)"], 3 * MS, "[waiting: lock]"),
        ("exceptions", "type", ["Shop.Declined"], 1),
        ("alloc_objects", "type", ["Shop.Cart"], 3200),
    ]:
        assert trace.folded("--event", event) == {(*PAY, *leaf): weight}
        (group,) = trace.json("--event", event, "--by", keys)["groups"]
        assert list(group["by"].values()) == values
    assert trace.json("--by", "owner")["event"] == "contention"


def test_a_pause_keeps_its_place_on_the_timeline_and_secrets_stay_out(stackwell, tmp_path):
    trace = nettrace.example()
    for number, time in ((9, 30), (8, 30), (7, 40), (9, 41), (8, 41), (7, 51)):
        trace.event(number, time * MS, trace.pack("2I", 6, 0))
    read(stackwell, trace.finish())
    stackwell("convert", "in.nettrace", "-o", "all.trace.json")
    assert not any(word in (tmp_path / "all.trace.json").read_text() for word in ("secret", "card"))
    stackwell("convert", "in.nettrace", "--event", "gc-pauses", "-o", "out.trace.json")
    events = json.loads((tmp_path / "out.trace.json").read_text())["traceEvents"]
    begins = [event["ts"] for event in events if event.get("name") == "[garbage collection]"]
    assert [time - begins[0] for time in begins] == [0, 20000, 31000]


def test_what_is_missing_is_said(stackwell):
    trace = nettrace.example()
    trace.event(0, 24 * MS, stack=[0x999], provider=nettrace.SAMPLER, lost=5)
    whole = trace.finish()
    notes = " ".join(read(stackwell, whole).report["notes"])
    assert "dropped 5 events" in notes
    assert "the rundown that lists them at the end is missing" in notes
    for contents, fault in ((whole[:-9], "cut short"), (whole[:-2] + b"xx", "damaged")):
        rest = read(stackwell, contents)
        assert rest.stacks.total() == 8 * MS
        assert f"is {fault} after offset" in " ".join(rest.report["notes"])


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"Nettrace" + struct.pack("<3I", 0, 6, 0), "is of nettrace version 6"),
        (nettrace.Nettrace().bytes, "is cut short after offset 102, before its first event"),
        (nettrace.Nettrace(frequency=0).finish(), "is damaged after offset 32"),
    ],
    ids=["newer", "cut", "damaged"],
)
def test_a_file_that_cannot_be_used_is_refused(stackwell, tmp_path, contents, message):
    (tmp_path / "in.nettrace").write_bytes(contents)
    assert message in stackwell("report", "in.nettrace", status=1).stderr
