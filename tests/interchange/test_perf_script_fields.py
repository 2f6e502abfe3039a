"""Text from the real perf, with many sets of fields. Each must agree with the plainest."""

import subprocess
from collections import Counter

import pytest

from support.compiler import need_command
from support.privileges import perf_chain_options

RECORDINGS = {
    "chains": ["-g", "-e", "cpu-clock"],
    "no-chains": ["-e", "cpu-clock"],
    "two-events": ["-g", "-e", "cpu-clock,task-clock"],
}
EXTRAS = [
    "-F +pid",
    "-F +misc,+tod --ns",
    "-F -tid",
    "-F -time",
    "-F -cpu,-time,-period",
    "-F -dso",
    "-F -symoff",
    "-F +addr,+data_src",
    "-F +iregs",
    "-F +insn,+insnlen",
    "-F +srcline",
    "-F +srcline,-time",
    "-F +srccode",
    "-F comm,tid,event,ip,sym",
    "-F comm,event,ip,sym,dso",
    "--header -I",
    "--reltime",
    "--show-task-events --show-mmap-events --show-switch-events",
    "--show-namespace-events --show-task-events -F -time",
]
WITHOUT_EVENT = [
    "comm,ip,sym",
    "comm,pid,tid,cpu,ip,sym,dso",
    "comm,time,ip,sym",
    "comm,tid,period,ip,sym",
]


@pytest.fixture(scope="module", params=RECORDINGS)
def script(request, build, tmp_path_factory):
    """Gives the text of one recording for some options."""
    folder = tmp_path_factory.mktemp("perf")
    program = build.program("formats/named_threads.c", "-fno-omit-frame-pointer")

    def perf(*arguments):
        environment = {"HOME": str(folder), "PATH": "/usr/bin:/bin", "PERF_PAGER": "cat"}
        command = [need_command("perf"), *map(str, arguments)]
        # SIGPIPE stays ignored: perf writes to an addr2line that may have refused its file.
        return subprocess.run(
            command,
            cwd=folder,
            env=environment,
            capture_output=True,
            check=False,
            timeout=60,
            restore_signals=False,
        )

    options = ["-N", "-F", "500", "-d", "-I", "--sample-cpu", "-k", "monotonic", "--switch-events"]
    options += perf_chain_options()
    recorded = perf(
        "record", "-o", "perf.data", *options, *RECORDINGS[request.param], "--", program
    )
    if recorded.returncode != 0:
        pytest.skip(f"perf cannot record here: {recorded.stderr.decode()[:200]}")

    def text(arguments):
        result = perf("script", "-i", "perf.data", "--no-inline", *arguments.split())
        if result.returncode < 0:
            pytest.skip(f"perf itself died of signal {-result.returncode}")
        assert result.returncode == 0, result.stderr
        return result.stdout

    text.has_one_event = request.param != "two-events"
    return text


@pytest.fixture
def shape(fold):
    """The stacks without what depends on the fields: the modules of unnamed code, and kinds."""

    def bare(frame):
        return "?" if frame.startswith("[") else frame.removesuffix("_[k]")

    return lambda text: {(stack[0], *map(bare, stack[1:])) for stack in fold(text)}


def test_threads_and_weights_are_those_of_perf(script, fold):
    expected = Counter()
    for line in script("-G -F comm,period,event").decode().splitlines():
        name, period, event = line.rsplit(maxsplit=2)
        expected[name.strip()] += int(period) * event.startswith("cpu-clock")
    text = script("")
    event = "cpu-clock:u" if b"cpu-clock:u" in text else "cpu-clock"
    stacks = fold(text, "--event", event)
    assert {"[NET 0]", "tmux: server", "pool 2", "dd"} <= set(expected)
    for name, weight in expected.items():
        assert stacks.through(name).total() == weight
    assert stacks.share("work") > 0.1


@pytest.mark.parametrize("options", EXTRAS)
def test_other_fields_change_nothing(script, shape, events, options):
    plain, other = script(""), script(options)
    assert shape(other) == shape(plain)
    counts = [{name: row[1] for name, row in events(text).items()} for text in (plain, other)]
    assert counts[0] == counts[1]


@pytest.mark.parametrize("fields", [*WITHOUT_EVENT, "ip,sym", "ip", "time,ip,dso", "comm,tid"])
def test_fields_without_an_event(script, shape, events, fields):
    text, plain = script(f"-F {fields}"), script("")
    assert events(text)["samples"][1] == sum(row[1] for row in events(plain).values())
    if fields in WITHOUT_EVENT and script.has_one_event:
        assert shape(text) == shape(plain)
