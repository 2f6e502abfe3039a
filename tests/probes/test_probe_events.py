"""User functions and USDT probes as events. Kernel functions are tested in tests/vm."""

import shlex
import signal

import pytest

from support.privileges import MOUNT_TRACEFS
from support.processes import wait_until
from support.recorded import Recorded, is_gap

pytestmark = pytest.mark.root


@pytest.fixture
def marked(build, own_copy):
    return own_copy(build.program("probes/marked.c"))


@pytest.fixture
def record(stackwell):
    def run(events, *command, **options):
        result = stackwell("record", "-o", "out.data", "-e", events, "--", *command, **options)
        return Recorded(stackwell, "out.data", result)

    return run


def groups(recorded, keys, *filters):
    rows = recorded.json("--by", keys, *filters)["groups"]
    return {tuple(row["by"].values()): row["samples"] for row in rows}


def test_a_user_function_with_its_stack_and_arguments(record, marked, kernel):
    event = "uprobe:order number=arg0:s32 item=arg1:string"
    recorded = record(event, marked, stdin="tea tea", env=kernel)
    expected = {(str(i), "refund" if i < 0 else "tea"): 2 for i in range(-2, 4)}
    assert groups(recorded, "number,item") == expected
    (stack,) = recorded.stacks
    assert stack[-2:] == ("main", "order")
    assert not any(map(is_gap, stack))
    assert recorded.json("--where", "item=refund")["events"][0]["samples"] == 4


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", []), ("gcc", ["-O0"]), ("gcc", ["-fno-pie", "-no-pie"]), ("clang", [])],
)
def test_usdt_arguments_wherever_the_compiler_has_put_them(
    record, build, own_copy, compiler, flags
):
    program = own_copy(build.program("probes/marked.c", *flags, compiler=compiler))
    recorded = record("usdt:shop:*", program, stdin="tea")
    assert recorded.result.stdout == "tea 1\n"
    counts = {event["name"]: event["samples"] for event in recorded.report["events"]}
    assert counts == {"usdt:shop:order": 6, "usdt:shop:close": 1}
    rows = [(i, sum(range(-2, i + 1)), (-7, 300)[i & 1], 42) for i in range(-2, 4)]
    found = groups(recorded, "arg0,arg2,arg3,arg4", "--event", "usdt:shop:order")
    assert found == {tuple(map(str, row)): 1 for row in rows}


def test_a_semaphore_falls_when_stackwell_is_killed(serve, stackwell, marked, kernel):
    server = serve(marked)
    code = server.code()
    recorder = stackwell.start("record", "-e", "usdt:shop:order", "-p", server.pid, env=kernel)
    wait_until(lambda: server.ask("tea") == "tea 1", "the probe")
    recorder.send_signal(signal.SIGKILL)
    wait_until(lambda: (server.ask("tea"), server.code()) == ("tea 0", code), "the probe to go")


def test_the_distributions_python_has_its_frames_at_its_own_probes(record, system_python, own_copy):
    program = "import gc\ndef tidy(): gc.collect(1)\ngc.disable()\nfor _ in range(5): tidy()"
    recorded = record(
        "usdt:python:gc__start generation=arg0",
        own_copy(system_python),
        "-c",
        program,
        env={"PYTHONHOME": "/usr"},
    )
    assert groups(recorded, "generation", "--focus", "^tidy$") == {("1",): 5}


def test_the_whole_machine_and_the_last_seconds(run, stackwell, stackwell_path, marked):
    inside = [
        "unshare",
        "--pid",
        "--fork",
        "--mount-proc",
        stackwell_path,
        "record",
        "-o",
        "out.data",
    ]
    run(*inside, "-a", "--last", 60, "-e", f"usdt:{marked}:shop:order", "--", marked, stdin="tea")
    assert groups(Recorded(stackwell, "out.data"), "arg4") == {("42",): 6}


def test_a_probe_that_perf_has_defined(run, stackwell, stackwell_path, marked, kernel):
    # perf refuses a name that any other group on the machine has.
    event = f"stackwell:order_{marked.stat().st_ino}"
    script = f"""
        {MOUNT_TRACEFS}
        perf probe -q -x {marked} {event}=order || exit
        {shlex.quote(str(stackwell_path))} record -e {event} -o out.data -- {marked}
        perf probe -q -d {event}"""
    run("unshare", "-m", "sh", "-c", script, stdin="tea", env=kernel | {"HOME": marked.parent})
    stacks = Recorded(stackwell, "out.data").stacks
    assert {stack[-2:]: count for stack, count in stacks.items()} == {("main", "order"): 6}


@pytest.mark.parametrize(
    ("event", "status", "message"),
    [
        ("usdt:shop:open", 1, "usdt:shop:order"),
        ("usdt:shop:close size=arg0", 1, "has no argument 'arg0'"),
        ("uprobe:absent", 1, "stripped program"),
        ("usdt:order", 2, "usdt:python:gc__start"),
        ("uprobe:order arg0:float", 2, "path=arg0:string"),
    ],
)
def test_a_wrong_probe_is_explained_before_the_command_runs(
    stackwell, marked, event, status, message
):
    result = stackwell("record", "-e", event, "--", marked, stdin="tea", status=status)
    assert message in " ".join(result.stderr.split())
    assert not result.stdout
