"""`stackwell trace` on programs that were not compiled for it."""

import json
import os
import platform
import pty
import shutil
import signal
import subprocess

import pytest

from support.compiler import need_command
from support.paths import PROGRAMS
from support.processes import wait_until
from support.traced import INSTRUMENT, Traced, trace_with

pytestmark = pytest.mark.root


@pytest.fixture
def play(stackwell, scenes):
    def trace(scene, *patterns, flags=(), program=scenes, **options):
        only = [f"--only={pattern}" for pattern in patterns]
        return trace_with(stackwell, program, flags=(*only, *flags), stdin=scene, **options)

    return trace


def timed(traced):
    return {f["name"]: f["timed_calls"] for f in traced.report["functions"] if "timed_calls" in f}


def notes(traced):
    return " ".join(traced.report["notes"])


def trace_a_round(server, attach, word, *patterns, **options):
    """The program gives the same answer before, during and after, and ends up with its own code."""
    before, code = server.ask(word), server.code()
    finish = attach(server.pid, *patterns, **options)
    assert server.code() != code
    assert server.ask(word) == before
    traced = finish()
    assert (server.ask(word), server.code()) == (before, code)
    return traced


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", ["-fcf-protection"]), ("gcc", ["-O0", "-static"]), ("clang", ["-no-pie"])],
)
def test_counts_and_callers_are_exact(play, build, own_copy, compiler, flags):
    if platform.machine() != "x86_64" and flags == ["-fcf-protection"]:
        flags = ["-mbranch-protection=standard"]
    program = own_copy(build.program("probes/scenes.c", *flags, compiler=compiler))
    traced = play("plain", "outer", "lea[f]", "tiny", program=program)
    assert traced.calls == timed(traced) == {"outer": 1000, "leaf": 2000, "tiny": 2000}
    assert traced.callers("leaf") == {"outer": 1000, "helper": 1000}
    assert traced.callers("tiny") == {"outer": 1000, "plain": 1000}
    assert ("plain", "outer", "helper", "leaf") in {stack[-4:] for stack in traced.stacks}
    outer = traced.function("outer")
    assert outer["total"] >= outer["self"] + traced.function("leaf")["total"]
    assert traced.report["hooks"][0]["cost"] > 0


def test_a_recursion_is_counted_at_any_depth(play):
    traced = play("recursion", "fibonacci", "descend")
    assert traced.calls == timed(traced) == {"fibonacci": 1973, "descend": 3001}
    assert traced.callers("descend") == {"recursion": 1, "descend": 3000}
    fibonacci = traced.function("fibonacci")
    assert fibonacci["recursive_calls"] == 1972
    assert fibonacci["total"] == fibonacci["maximum"]


@pytest.mark.parametrize("patterns", [["doze"], ["doze", "nap"]])
def test_times_include_what_a_function_jumps_to(play, patterns):
    traced = play("naps", *patterns)
    seen = sorted(int(line) for line in traced.result.stderr.splitlines() if line.isdigit())
    assert traced.calls == timed(traced) == dict.fromkeys(patterns, 200)
    for name in patterns:
        function = traced.function(name)
        assert 100_000 < function["median"] <= seen[99] * 65 / 64
        assert 20_000_000 < function["p99"] <= seen[197] * 65 / 64
        assert 60_000_000 < function["maximum"] <= seen[199]
        assert 160_000_000 < function["total"] <= sum(seen)
    assert traced.callers(patterns[-1]) == {["naps", "doze"][len(patterns) - 1]: 200}


def test_a_jump_after_a_call_through_a_pointer_is_timed_or_owned_up_to(play):
    traced = play("indirect", "nap")
    nap = traced.function("nap")
    assert nap["calls"] == 10
    assert nap["median"] > 30_000_000
    assert f"No end was seen for {10 - nap['timed_calls']} call" in notes(traced)


def test_a_call_that_longjmp_has_left_is_nobodys_caller(play):
    traced = play("leaps", "leap", "leaf")
    assert traced.calls == {"leap": 100, "leaf": 100}
    assert timed(traced) == {"leap": 50, "leaf": 100}
    assert not traced.stacks.through("leap", "helper")
    assert "No end was seen for 50 calls of leap" in notes(traced)


def test_fibers(serve, attach, scenes, kernel):
    traced = trace_a_round(serve(scenes), attach, "fibers", "step", "leaf", env=kernel)
    assert traced.calls == timed(traced) == {"step": 200, "leaf": 200}
    assert {stack[1:] for stack in traced.stacks} == {
        ("run_fiber", "step"),
        ("run_fiber", "step", "helper", "leaf"),
    }


def test_exceptions(serve, attach, build, own_copy, kernel):
    server = serve(own_copy(build.program("probes/throwing.cpp")))
    traced = trace_a_round(server, attach, "go", "shop::*", env=kernel)
    counts = {"shop::serve": 300, "shop::buy": 300, "shop::check": 500}
    assert traced.calls == timed(traced) == counts
    assert traced.callers("shop::check") == {"shop::buy": 300, "shop::serve": 200}


def test_stripped_go(serve, attach, tmp_path):
    source = PROGRAMS / "probes" / "goroutines.go"
    build = [need_command("go"), "build", "-ldflags=-s -w", "-o", tmp_path / "goroutines", source]
    subprocess.run(build, check=True, timeout=600)
    server = serve(tmp_path / "goroutines")
    traced = trace_a_round(server, attach, "go", "main.handle", "main.descend")
    assert traced.calls == timed(traced) == {"main.handle": 40, "main.descend": 2000}
    assert traced.callers("main.descend") == {"main.relay": 40, "main.descend": 1960}
    assert traced.function("main.handle")["total"] > traced.function("main.descend")["total"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is x86-64 assembly")
def test_assembly_with_loops_side_doors_and_data(play, run, scenes):
    traced = play("assembly", "spin", "entered", "tabled")
    assert traced.calls == timed(traced) == {"spin": 10, "entered": 10, "tabled": 10}
    assert traced.result.stdout == run(scenes, stdin="assembly").stdout


def test_threads_and_children_count_from_their_first_instruction(play, kernel):
    traced = play("family", "tiny", env=kernel)
    assert traced.calls == timed(traced) == {"tiny": 3500}
    assert len(traced.report["processes"]) == 5


def test_a_function_of_the_c_library_behind_a_wrapper(stackwell, scenes):
    traced = trace_with(stackwell, "env", "A=1", scenes, flags=["--only=usleep"], stdin="indirect")
    assert traced.calls == timed(traced) == {"usleep": 10}


def test_another_process_of_the_program_is_left_alone(serve, attach, scenes):
    target, other = serve(scenes), serve(scenes)
    code = other.code()
    finish = attach(target.pid, "tiny")
    assert other.code() == code
    other.ask("plain")
    target.ask("plain")
    assert finish().calls == {"tiny": 2000}


def test_one_that_starts_later_is_let_go(serve, attach, scenes):
    target = serve(scenes)
    finish = attach(target.pid, "tiny")
    other = serve(scenes)
    probed = other.code()
    other.ask("plain")
    target.ask("plain")
    wait_until(lambda: other.code() != probed, "the probes to leave the other process")
    target.ask("plain")
    assert finish().calls == {"tiny": 4000}


def test_two_traces_at_once(serve, attach, stackwell, scenes):
    server = serve(scenes)
    answer = server.ask("plain")
    first = attach(server.pid, "outer")
    second = stackwell.start("trace", "-o", "second.data", "-p", server.pid, "--only=outer")
    second.wait_for_output("counting the calls")
    assert server.ask("plain") == answer
    second.interrupt()
    second.wait()
    (outer, *_) = json.loads(stackwell("report", "--json", "second.data").stdout)["functions"]
    assert outer["timed_calls"] == timed(first())["outer"] == 1000


def test_nothing_stays_when_stackwell_is_killed(serve, attach, scenes, kernel):
    server = serve(scenes)
    answer, code = server.ask("plain"), server.code()
    tracer = attach(server.pid, "leaf", env=kernel).tracer
    server.tell("hurry")
    server.process.wait_for_output("hurrying")
    tracer.send_signal(signal.SIGKILL)
    tracer.wait(status=-signal.SIGKILL)
    wait_until(lambda: server.code() == code, "the probes to go")
    (scenes.parent / "stop").touch()
    server.process.wait_for_output("hurry 0")
    assert server.ask("plain") == answer


def test_counts_stay_exact_when_the_ring_is_full(serve, attach, scenes):
    server = serve(scenes)
    finish = attach(server.pid, "relay")
    finish.tracer.send_signal(signal.SIGSTOP)
    server.ask("flood")
    finish.tracer.send_signal(signal.SIGCONT)
    traced = finish()
    assert traced.calls == {"relay": 300_000}
    missed = 300_000 - traced.callers("relay")["flood"]
    assert f"{missed:,} calls came faster" in notes(traced)


def test_a_hot_function_gets_cheaper_and_keeps_its_times(serve, attach, scenes, kernel):
    server = serve(scenes)
    finish = attach(server.pid, "leaf", env=kernel)
    for _ in range(10):
        server.ask("plain")
    server.ask("fibers")
    traced = finish()
    assert traced.calls == timed(traced) == {"leaf": 20_200}


def test_a_deleted_program_in_namespaces_of_its_own(serve, attach, scenes):
    server = serve(["unshare", "--mount", "--pid", "--fork", "--kill-child", scenes])
    scenes.unlink()
    finish = attach(server.pid, "outer")
    server.ask("plain")
    assert finish().callers("outer") == {"plain": 1000}


def test_from_inside_a_pid_namespace(run, stackwell, stackwell_path, scenes):
    inside = ["unshare", "--pid", "--fork", "--mount-proc", stackwell_path]
    run(*inside, "trace", "-o", "out.data", "--only=tiny", scenes, stdin="family")
    assert timed(Traced(stackwell, "out.data")) == {"tiny": 3500}


def test_a_warning_comes_before_heavy_probes_stay(serve, stackwell, scenes):
    server = serve(scenes)
    code = server.code()
    server.tell("hurry")
    server.process.wait_for_output("hurrying")
    ours, theirs = pty.openpty()
    tracer = stackwell.start("trace", "-p", server.pid, "--only=leaf", stderr=theirs)
    shown = b""
    while b"Ctrl-C" not in shown and b"counting" not in shown:
        shown += os.read(ours, 1000)
    assert b"warning: these probes fire" in shown
    assert server.code() == code
    tracer.interrupt()
    tracer.wait(status=1)
    os.close(ours)
    os.close(theirs)


def test_print_and_timeline(play, tmp_path):
    flags = ["--print", "--timeline", "-o", "out.trace.json"]
    traced = play("plain", "outer", "leaf", flags=flags)
    steps = [line.split("]", 1)[1].split(" (")[0] for line in traced.result.stderr.splitlines()[:6]]
    assert steps == [" Enter outer", *["   Enter leaf", "   Leave leaf"] * 2, " Leave outer"]
    assert traced.calls == timed(traced) == {"outer": 1000, "leaf": 2000}
    events = json.loads((tmp_path / "out.trace.json").read_text())["traceEvents"]
    assert sum(event["ph"] == "B" for event in events) == 3000


@pytest.mark.parametrize("launcher", [[], ["bash", "-c"]])
def test_hooks_keep_the_programs_that_have_them(stackwell, build, launcher):
    program = build.program("probes/scenes.c", *INSTRUMENT)
    flags = ["--only=outer", "--only=parse_*"]
    traced = trace_with(stackwell, *launcher, program, flags=flags, stdin="plain")
    assert (traced.report["sampler"], traced.calls) == ("trace", {"outer": 1000})


def test_a_library_that_python_loads_later(stackwell, build, own_copy, system_python):
    library = own_copy(build.library("probes/scenes.c"))
    program = f"""
import ctypes, time
tiny = ctypes.CDLL("{library}").tiny
code = ctypes.string_at(tiny, 32)
with open("{library}", "rb") as file: original = file.read()
while ctypes.string_at(tiny, 32) in original: time.sleep(0.01)
for i in range(100): tiny(i)
"""
    traced = trace_with(stackwell, system_python, "-c", program, flags=["--probes", "--only=tiny"])
    assert traced.calls == {"tiny": 100}
    assert "had to follow a new process or library" in notes(traced)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("absent", "no native function of the target matches"), ("wcslen", "'__wcslen_*'")],
)
def test_what_cannot_be_probed_is_explained(serve, stackwell, scenes, pattern, message):
    result = stackwell("trace", "-p", serve(scenes).pid, "--only", pattern, status=1)
    assert message in result.stderr


def test_without_root_the_remedy_is_named(unprivileged_stackwell, build):
    program = build.program("probes/scenes.c")
    for arguments in ["trace", "--only=leaf"], ["record", "-e", "uprobe:leaf"]:
        result = unprivileged_stackwell(*arguments, "--", program, stdin="plain", status=1)
        assert "probes are for root" in result.stderr
        assert "sudo" in result.stderr
        assert not result.stdout


def test_the_distributions_redis(run, attach, tmp_path):
    redis = shutil.copy(need_command("redis-server"), tmp_path)
    server = run.start(redis, "--port", 0, "--unixsocket", "socket", "--save", "")
    wait_until((tmp_path / "socket").exists, "Redis to listen")
    finish = attach(server.pid, "getCommand", "setCommand", "lpushCommand", "processCommand")
    run("redis-benchmark", "-s", "socket", "-t", "get,set,lpush", "-n", 3000, "-q")
    traced = finish()
    assert traced.calls == timed(traced)
    for name in "getCommand", "setCommand", "lpushCommand":
        assert traced.callers(name) == {"call": 3000}
    commands = sum(traced.function(f"{name}Command")["total"] for name in ("get", "set", "lpush"))
    outer = traced.function("processCommand")
    assert outer["total"] - outer["self"] == commands
