"""What `stackwell trace` says of its own cost, and the CPU time that it sets that against."""

import re

import pytest

BURN = """
import os, sys, threading, time
def burn():
    end = time.process_time() + 0.2
    while time.process_time() < end:
        pass
def tell_and_exit():
    print(time.process_time_ns(), flush=True)
    os._exit(0)
"""
# Each process prints its CPU time as it ends, or before it waits to be ended.
SCENES = {
    "sleeping threads": """
for _ in range(8):
    threading.Thread(target=time.sleep, args=[60]).start()
burn()
time.sleep(0.3)
tell_and_exit()
""",
    "short children": """
for _ in range(20):
    if not os.fork():
        sum(range(200_000))
        tell_and_exit()
    os.wait()
tell_and_exit()
""",
    "exec": """
burn()
if len(sys.argv) == 1:
    os.execv(sys.executable, [sys.executable, sys.argv[0], "again"])
tell_and_exit()
""",
    "a child that runs on": """
(is_done, done), (has_ended, alive) = os.pipe(), os.pipe()
if not os.fork():
    os.close(alive)
    burn()
    print(time.process_time_ns(), flush=True)
    os.write(done, b".")
    os.read(has_ended, 1)
    time.sleep(1)
    os._exit(0)
os.read(is_done, 1)
tell_and_exit()
""",
}
# What the kernel may charge a process for its exit, after it has read its clock.
EXIT_TIME = 0.01e9


@pytest.mark.parametrize("scene", SCENES)
def test_the_share_is_of_the_cpu_time_that_the_kernel_charged(
    trace, system_python, tmp_path, scene
):
    (tmp_path / "scene.py").write_text(BURN + SCENES[scene])
    traced = trace(system_python, "scene.py")
    own = [int(line) for line in traced.result.stdout.split()]
    cpu_time = traced.report["traced_cpu_time"]
    assert sum(own) <= cpu_time <= sum(own) + (len(own) + 3) * EXIT_TIME
    [share] = re.findall(r"of CPU time \((\d+)%\)", traced.result.stderr)
    assert int(share) == round(100 * traced.report["hook_time"] / cpu_time)


def assert_hook_time_is_for(report, passes):
    """The cost of one call is rounded to a nanosecond."""
    [hooks] = report["hooks"]
    ends = [min((hooks["cost"] + step) * passes, report["traced_cpu_time"]) for step in (-1, 1)]
    assert ends[0] <= report["hook_time"] <= ends[1]


@pytest.mark.parametrize("mode", [(), ("--timeline",)], ids=["summed", "timeline"])
def test_the_hooks_time_is_that_of_all_calls_under_any_filter(trace, instrumented, mode):
    traced = trace(instrumented, "recursion", "jumps", flags=mode)
    assert_hook_time_is_for(traced.report, traced.calls.total())
    filtered = traced.json("--focus", "jumps")
    assert filtered["hooks"][0]["calls"] == 601
    for key in ("hook_time", "traced_cpu_time"):
        assert filtered[key] == traced.report[key]


def test_each_resumption_of_a_generator_costs_as_a_call_does(trace, python):
    traced = trace(python, "-c", "sum(n for n in range(100_000))", flags=["--only", "<string>"])
    assert traced.calls == {"<module>": 1, "<genexpr>": 1}
    assert_hook_time_is_for(traced.report, 2 + 100_000)


@pytest.mark.parametrize("program", ["instrumented", "profiled"])
def test_native_calls_that_are_left_out_still_cost(trace, request, program):
    traced = trace(request.getfixturevalue(program), "waiting", flags=["--only", "main"])
    assert traced.calls == {"main": 1}
    assert traced.report["hook_time"] > 635621 / 2  # no hook takes less than a cycle or two


def test_python_calls_that_are_left_out_cost_only_before_3_12(trace, python):
    script = "def call(): pass\nfor _ in range(200_000): call()"
    traced = trace(python, "-c", script, flags=["--only", "<module>"])
    assert "call" not in traced.calls
    if python.version < (3, 12):
        assert traced.report["hook_time"] > 200_000
    else:
        assert_hook_time_is_for(traced.report, traced.calls.total())
