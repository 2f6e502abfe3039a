"""Node.js, the JVM, Go, and CPython's own perf map."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.compiler import need_command
from support.paths import PROGRAMS
from support.privileges import samplers
from support.processes import wait_until
from support.pythons import need_python
from support.recorded import Recorded, is_gap, is_kernel, is_unsampled

pytestmark = pytest.mark.slow

SOURCES = PROGRAMS / "jit"
SCRIPT = SOURCES / "scenes.js"
FAMILY = SOURCES / "family.js"
ABOVE_GO_SCENES = ("runtime.goexit", "runtime.main", "main.main", "main.play")


def gap_share(stacks):
    """Among the real samples."""
    sampled = stacks.where(lambda stack: not is_unsampled(stack))
    return sampled.where(lambda stack: any(map(is_gap, stack))).total() / sampled.total()


@samplers("signal")
def test_node_needs_nothing_and_leaves_nothing(record, tmp_path):
    recorded = record(need_command("node"), SCRIPT, 0.6)
    stacks = recorded.stacks
    assert stacks.share("_start", "node::Start", "main_[j]", "fibonacci_[j]") > 0.1, str(stacks)
    assert stacks.share("main_[j]", "render_[j]", "v8::internal::JsonStringify") > 0.02
    assert gap_share(stacks) < 0.02
    assert not any(frame.startswith("[jit]+") for frame in stacks.through("main_[j]").frames())
    tiers = [row for row in recorded.report["functions"] if "fibonacci" in row["name"]]
    assert [(row["kind"], row["file"]) for row in tiers] == [("jit", str(SCRIPT))]
    assert os.listdir(tmp_path) == ["out.data"]
    assert not Path(f"/tmp/perf-{recorded.result.stdout.split()[1]}.map").exists()


@pytest.fixture
def project(tmp_path):
    """A working folder with nothing else in it."""
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


def folder_given_to(pid):
    return Path(re.search(r"/tmp/stackwell-jit-\w+", Path(f"/proc/{pid}/environ").read_text())[0])


@samplers("bpf")
@pytest.mark.parametrize("environment", [{}, {"NODE_OPTIONS": "--no-warnings"}])
def test_node_and_its_children_see_no_trace(stackwell, run, sampler, project, environment):
    command = (need_command("node"), FAMILY)
    options = {"cwd": project, "env": environment}
    result = stackwell("record", "--sampler", sampler, "-o", "../out.data", *command, **options)
    assert result.stdout == run(*command, **options).stdout
    # The child of spawnSync() is the one without names.
    assert len(Recorded(stackwell, "out.data").json("--focus", "^inChild$")["processes"]) == 2


@pytest.mark.parametrize("ending", ["duration", "kill"])
def test_node_leaves_nothing_after_the_recording_has_ended(stackwell, project, tmp_path, ending):
    gate = tmp_path / "gate"
    flags = ("-d", 0.3) if ending == "duration" else ()
    command = (need_command("node"), FAMILY, gate)
    recorder = stackwell.start("record", *flags, "-o", "../out.data", "--", *command, cwd=project)
    recorder.wait_for_output("pid ")
    folder = folder_given_to(re.search(r"pid (\d+)", recorder.stderr)[1])
    if ending == "kill":
        recorder.send_signal(signal.SIGKILL)
    else:
        recorder.wait_for_output("no longer recording")
    gate.touch()
    wait_until(lambda: '"done"' in recorder.stdout, "the program to end")
    wait_until(lambda: not folder.exists(), "the temporary folder to go")
    pids = set(re.findall(r"pid (\d+)", recorder.stderr))
    assert len(pids) == 4
    assert not any(Path(f"/tmp/perf-{pid}.map").exists() for pid in pids)
    assert not os.listdir(project)


@samplers("perf")
def test_node_with_its_own_jitdump_keeps_it(record, tmp_path):
    stacks = record(need_command("node"), "--perf-prof", SCRIPT, 0.5).stacks
    assert stacks.share("fibonacci_[j]") > 0.1, str(stacks)
    assert list(tmp_path.glob("jit-*.dump"))


@pytest.mark.bpf
def test_a_running_node_has_whole_stacks_and_a_remedy(stackwell, run):
    target = run.start(need_command("node"), SCRIPT, 0)
    target.wait_for_output("ready")
    result = stackwell("record", "-p", target.pid, "-d", 1, "-o", "out.data")
    assert "NODE_OPTIONS='--perf-basic-prof" in result.stderr
    assert gap_share(Recorded(stackwell, "out.data").stacks) < 0.02


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    """The command that runs Scenes.java."""
    folder = tmp_path_factory.mktemp("classes")
    compiler = (need_command("javac"), "-J-XX:TieredStopAtLevel=1", "-d", folder)
    subprocess.run([*compiler, *SOURCES.glob("*.java")], check=True, timeout=120)
    return need_command("java"), "-cp", folder, "Scenes"


@samplers("bpf")
def test_java_needs_nothing_and_leaves_nothing(record, java):
    recorded = record(*java, 0.5)
    stacks = recorded.stacks
    assert stacks.share("start_thread", "JavaMain", "Scenes.fibonacci_[j]") > 0.4, str(stacks)
    assert gap_share(stacks) < 0.02
    assert "Picked up" not in recorded.result.stderr
    assert not Path(f"/tmp/perf-{recorded.result.stdout.split()[0]}.map").exists()


@samplers("bpf")
def test_the_java_compiler_is_named_too(record):
    stacks = record(need_command("javac"), "-d", ".", *SOURCES.glob("*.java")).stacks
    assert any(frame.startswith("com.sun.tools.javac.") for frame in stacks.frames()), str(stacks)


@samplers("bpf")
def test_java_has_no_name_of_later_code_and_skips_no_caller(record, java):
    only_these = ("-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Reuse$*::*")
    eager = ("-Xbatch", "-XX:-TieredCompilation", "-XX:-Inline", "-XX:SweeperThreshold=0")
    recorded = record(java[0], *only_these, *eager, *java[1:-1], "Reuse")
    first = recorded.folded("--thread", "early")
    assert not any("Second" in frame for frame in first.frames()), str(first)
    assert any(frame.startswith("[jit]+") for frame in first.frames()), str(first)
    # Such small methods spend most of their time in their prologues and epilogues.
    inner = recorded.stacks.through("Reuse$Second.inner_[j]")
    whole = inner.where(lambda stack: not any(map(is_gap, stack)))
    skipping = whole.where(
        lambda stack: "Reuse$Second.run_[j]" in stack and "Reuse$Second.outer_[j]" not in stack
    )
    assert whole.total() > 0.9 * inner.total() > 0, str(inner)
    assert not skipping, str(inner)


def test_java_leaves_no_map_after_a_killed_recorder(stackwell, java):
    recorder = stackwell.start("record", "-o", "out.data", "--", *java, 0)
    recorder.wait_for_output("ready")
    pid = int(recorder.stdout.split()[0])
    assert "DumpPerfMapAtExit" in Path(f"/proc/{pid}/cmdline").read_text()
    recorder.send_signal(signal.SIGKILL)
    recorder.wait(None)
    perf_map = Path(f"/tmp/perf-{pid}.map")
    subprocess.run([need_command("jcmd"), str(pid), "Compiler.perfmap"], check=True, timeout=60)
    assert perf_map.exists()
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not perf_map.exists(), "the map to go")


@pytest.mark.bpf
def test_a_running_java_is_named_by_the_remedy_that_is_given(stackwell, run, java):
    target = run.start(*java, 0)
    target.wait_for_output("ready")
    attach = ("record", "-p", target.pid, "-d", 0.5, "-o", "out.data")
    assert "jcmd PID Compiler.perfmap" in stackwell(*attach).stderr
    run(need_command("jcmd"), target.pid, "Compiler.perfmap")
    stackwell(*attach)
    Path(f"/tmp/perf-{target.pid}.map").unlink()
    target.send_signal(15)
    target.wait(None)
    stacks = Recorded(stackwell, "out.data").stacks
    # Without frame pointers, the sizes of the frames are read from the code.
    assert stacks.share("JavaMain", *["Scenes.fibonacci_[j]"] * 3) > 0.8, str(stacks)


def build_go(folder, sources, *flags):
    for source in sources:
        shutil.copy(SOURCES / source, folder)
    (folder / "go.mod").write_text("module scenes\n")
    subprocess.run([need_command("go"), "build", *flags], cwd=folder, check=True, timeout=600)
    return folder / "scenes"


@pytest.fixture(scope="module")
def go_with_c(tmp_path_factory):
    return build_go(tmp_path_factory.mktemp("go"), ["scenes.go", "with_c.go", "with_c.c"])


@samplers("perf")
def test_stripped_go_has_names_and_reaches_its_roots(record, tmp_path):
    program = build_go(tmp_path, ["scenes.go"], "-ldflags=-s -w")
    stacks = record(program, "plain", "allocate", "clock", "kernel").stacks
    recursion = ["main.(*counter).recurse"] * 3
    in_leaf = stacks.through("main.leaf").where(lambda stack: not any(map(is_gap, stack)))
    callers = {stack[1 : stack.index("main.leaf")] for stack in in_leaf}
    assert callers == {(*ABOVE_GO_SCENES, "main.plain", *recursion)}
    assert stacks.share(*ABOVE_GO_SCENES, "main.clock", "time.Now") > 0.1
    assert any(map(is_kernel, stacks.through(*ABOVE_GO_SCENES, "os.(*File).Read").frames()))
    assert gap_share(stacks) < 0.03, str(stacks)


@samplers("bpf", "signal", "perf", "ptrace")
def test_go_and_c_are_in_one_stack(record, sampler, go_with_c):
    stacks = record(go_with_c, "c", "callback").stacks
    assert stacks.share(*ABOVE_GO_SCENES, "main.inC", "spin_in_c") > 0.25, str(stacks)
    above = () if sampler == "perf" else (*ABOVE_GO_SCENES, "main.throughC", "call_back")
    assert stacks.share(*above, "runtime.cgocallback", "main.leaf") > 0.25, str(stacks)


@samplers("bpf", "perf")
def test_pythons_own_map_gives_each_function_once(record, tmp_path):
    python = need_python("conda-forge-3.13")
    (tmp_path / "app.py").write_text(
        "import os\ndef work():\n    sum(range(20_000_000))\nwork()\nprint(os.getpid())\n"
    )
    recorded = record(python, "-X", "perf", "app.py")
    Path(f"/tmp/perf-{recorded.result.stdout.strip()}.map").unlink()
    in_work = recorded.stacks.through("work (app.py)")
    assert in_work.total() > recorded.stacks.total() / 2, str(recorded.stacks)
    assert {stack.count("work (app.py)") for stack in in_work} == {1}
    assert not any(frame.endswith("_[j]") for frame in in_work.frames())
