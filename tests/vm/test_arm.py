"""Recording on ARM. The guests are slow, so what they record is read on the host."""

import collections
import dataclasses
import itertools
import json
import re
import shlex
import shutil

import pytest

from support.compiler import need_command
from support.folded import parse_folded
from support.paths import PROGRAMS, ROOT
from support.recorded import Recorded, gaps_in, is_gap, is_kernel
from support.traced import GPROF, INSTRUMENT, Traced
from vm.cross_compiler import CrossCompiler
from vm.image import Image
from vm.machines import MACHINES

pytestmark = pytest.mark.machines("arm64", "armhf")
only_arm64 = pytest.mark.machines("arm64")
only_armhf = pytest.mark.machines("armhf")

SIGNED = "-mbranch-protection=standard"
NUMBERS = itertools.count()
PYTHON_ROOT = "__libc_start_main"  # armhf's interpreter has no symbol for _start


class Board:
    """`enter` turns a command into one that runs in another root."""

    def __init__(self, guest, build, stackwell, enter=str):
        self.guest, self.build, self.stackwell, self.enter = guest, build, stackwell, enter
        self.is_64_bit = guest.machine.architecture == "arm64" and enter is str
        self.hardening = (SIGNED,) if self.is_64_bit else ()

    def run(self, command, status=0):
        result = self.guest.run(self.enter(command), timeout=400)
        assert result.status == status, result.stderr
        return result

    def output_of(self, command):
        """The path of what the command writes to {out}."""
        path = self.guest.scratch / f"arm{next(NUMBERS)}.data"
        self.run(
            f"{command.format(out='/tmp/out.data')} && mv /tmp/out.data {path} && chmod a+r {path}"
        )
        return path

    def record(self, arguments):
        command = f"stackwell record -F 49 -o {{out}} {arguments}"
        return Recorded(self.stackwell, self.output_of(command))

    def mixed_program(self, python):
        extension = self.build.extension("record/workload.c", python, *self.hardening)
        return f"python3 -S {shutil.copy(PROGRAMS / 'arm' / 'mixed.py', extension.parent)}"


@pytest.fixture
def board(guest, build, stackwell):
    return Board(guest, build, stackwell)


def assert_whole(stacks, *frames):
    """Of the stacks with the last of these frames, nearly all have the others, and no gap."""
    reaching = stacks.through(frames[-1])
    whole = reaching.through(*frames).where(lambda stack: not any(map(is_gap, stack)))
    assert whole.total() >= 0.95 * reaching.total() > 0, str(reaching or stacks)[:6000]


def assert_mixed(recorded, sampler):
    assert recorded.report["sampler"] == sampler
    assert recorded.complete_samples > 0.9, recorded.report["gaps"]
    if sampler == "perf":
        assert_whole(
            recorded.stacks, PYTHON_ROOT, "Py_RunMain", "_PyEval_EvalFrameDefault", "compute"
        )
        return
    main = (PYTHON_ROOT, "<module> (mixed.py)", "on_main_thread (mixed.py)", "compute")
    assert_whole(recorded.stacks, *main)
    other = ("native_thread", "from_native_thread (mixed.py)", "spin (mixed.py)")
    assert_whole(recorded.stacks, *other)


@pytest.mark.parametrize(
    "sampler",
    ["perf", "signal", *(pytest.param(name, marks=only_arm64) for name in ("bpf", "ptrace"))],
)
def test_python_with_a_c_extension(board, system_python, sampler):
    recorded = board.record(f"--sampler {sampler} -- {board.mixed_program(system_python)}")
    assert_mixed(recorded, sampler)
    if sampler in ("bpf", "perf"):
        assert recorded.stacks.through(PYTHON_ROOT, "handle_mm_fault_[k]")


@pytest.mark.parametrize("sampler", ["signal", pytest.param("bpf", marks=only_arm64)])
def test_signal_handlers_threads_and_callbacks(board, sampler):
    program = board.build.program("record/native.c", *board.hardening)
    scenes = ("signal_handler", "alternate_stack", "libc_callback", "thread", "large_frame 9000")
    script = "; ".join(f"{program} {scene}" for scene in scenes * 2)
    stacks = board.record(f"-F 99 --sampler {sampler} -- sh -c {shlex.quote(script)}").stacks
    leaves = stacks.through("leaf")
    assert not gaps_in(leaves), str(leaves)
    for scene in ("signal_handler", "alternate_stack"):
        assert leaves.through("_start", "main", scene, "wait_for_signal", "handler"), str(leaves)
    assert leaves.through("_start", "main", "libc_callback"), str(leaves)
    assert leaves.through("_start", "main", "large_frame"), str(leaves)
    assert leaves.where(lambda stack: "main" not in stack), str(leaves)


@pytest.mark.parametrize("recorder", ["stackwell", "perf"])
def test_a_scheduling_trace_becomes_ctf(board, run, recorder):
    """The conversion runs in the guest too. Only babeltrace2 runs on the host."""
    record = {"stackwell": "stackwell record -F 19 -a --sched", "perf": "perf sched record -N"}
    trace = board.guest.scratch / f"{recorder}.ctf"
    board.run(
        "mount -t tracefs nodev /sys/kernel/tracing && "
        f"{record[recorder]} -o /tmp/sched.data -- sleep 0.5 && umount /sys/kernel/tracing && "
        f"stackwell convert /tmp/sched.data -o {trace} && chmod -R a+rX {trace}"
    )
    text = run(need_command("babeltrace2"), trace).stdout
    counts = collections.Counter(re.findall(r" sched:(\w+): ", text))
    assert counts["sched_switch"] > 2
    assert counts["sched_waking"] + counts["sched_wakeup"] > 0
    assert re.search(r'sched_switch: .*prev_comm = "sleep", prev_pid = \d+, prev_prio = 120', text)


def perf_stacks(board, tmp_path, program, call_graph):
    """Records with perf, and converts on the host with copies of the guest's files."""
    symfs = tmp_path / "symfs"
    cache = board.guest.scratch / f"cache{next(NUMBERS)}"
    path = board.output_of(
        f"perf --buildid-dir /tmp/cache record -e cpu-clock -F 199 --call-graph {call_graph} "
        f"-o {{out}} -- {program} 3000"
    )
    board.run(f"cp -r /tmp/cache {cache} && chmod -R a+rX {cache} && rm -r /tmp/cache")
    for vdso in cache.glob(".build-id/*/*/vdso"):
        shutil.copytree(vdso.parent, symfs / ".debug" / vdso.parent.relative_to(cache))
    root, folder = board.guest.machine.root, f"usr/lib/{board.guest.machine.triplet}"
    (symfs / folder).mkdir(parents=True)
    for library in (root / folder / "libc.so.6", *(root / folder).glob("ld-linux*")):
        shutil.copy(library, symfs / folder)
    copy = symfs / program.relative_to("/")
    copy.parent.mkdir(parents=True)
    shutil.copy(program, copy)
    return parse_folded(board.stackwell("convert", path, "--symfs", symfs, "-o", "-").stdout)


def callers_of(stacks, function):
    found = stacks.through(function)
    return {stack[stack.index(function) - 1] for stack in found}


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param((SIGNED,), marks=only_arm64, id="signed"),
        pytest.param(("-g0",), marks=only_armhf, id="thumb"),
        pytest.param(("-g0", "-marm", "-funwind-tables"), marks=only_armhf, id="a32-exidx"),
    ],
)
def test_perf_data_is_unwound_on_the_host(board, tmp_path, flags):
    program = board.build.program("perf_data/nested.c", *flags)
    stacks = perf_stacks(board, tmp_path, program, "dwarf")
    assert_whole(stacks, "_start", "__libc_start_main", "main", "outer", "inner")
    assert_whole(stacks, "_start", "main", "ask_the_time")
    assert stacks.through("ask_the_time").where(lambda stack: is_kernel(stack[-1]))
    assert stacks.where(lambda stack: any(map(is_gap, stack))).total() < 0.05 * stacks.total()


@only_arm64
def test_a_chain_of_frame_pointers_gets_the_caller_of_a_leaf(board, tmp_path):
    program = board.build.program("perf_data/nested.c", SIGNED, "-fno-omit-frame-pointer")
    stacks = perf_stacks(board, tmp_path, program, "fp")
    assert callers_of(stacks, "inner") == {"outer"}
    assert {"ask_the_time"} <= callers_of(stacks, "syscall") <= {"ask_the_time", "inner"}


@only_arm64
@pytest.mark.parametrize("flags", [INSTRUMENT, GPROF], ids=["instrumented", "gprof"])
def test_calls_are_counted(board, flags):
    program = board.build.program("trace/scenes.c", *flags, SIGNED)
    scenes = "recursion jumps callback registers threads forks"
    command = f"stackwell trace -o {{out}} -- {program} {scenes}"
    traced = Traced(board.stackwell, board.output_of(command))
    assert traced.callers("fibonacci") == {"recursion": 1, "fibonacci": 1972}
    assert traced.callers("jumps") == {"main": 1}
    assert traced.callers("dive") == {"jumps": 100, "dive": 400}
    assert traced.callers("after_jump") == {"jumps": 100}
    assert traced.callers("compare") == {"callback": 1}
    assert traced.callers("in_thread") == {"worker": 8000}
    assert traced.callers("in_child") == {"forks": 20}


@only_arm64
@pytest.mark.parametrize("sampler", ["bpf", "ptrace"])
def test_waiting_is_recorded(board, sampler):
    code = "import time\ndef nap(): time.sleep(3)\nnap()"
    recorded = board.record(f"--wall --sampler {sampler} -- python3 -S -c {shlex.quote(code)}")
    assert_whole(recorded.stacks, "_start", "<module> (<string>)", "nap (<string>)")
    assert recorded.stacks.through("nap (<string>)").total() > 2e9


@only_arm64
def test_dump_shows_a_waiting_python(board):
    code = "import time\ndef nap(): print(flush=True); time.sleep(300)\nnap()"
    dump = board.run(
        f"python3 -S -c {shlex.quote(code)} > /tmp/ready & trap 'kill $!' EXIT; "
        "until test -s /tmp/ready; do sleep 0.2; done; sleep 1; stackwell dump -p $!"
    ).stdout
    assert re.search(r"clock_nanosleep.*nap.*<module>.*_start", dump, re.DOTALL), dump


@only_armhf
@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("record --sampler bpf", "no bpf sampler on 32-bit ARM"),
        ("record --sampler ptrace", "no ptrace sampler on 32-bit ARM"),
        ("trace", "32-bit ARM"),
    ],
)
def test_what_is_lacking_is_refused_by_name(board, command, words):
    assert words in board.run(f"cd /tmp; stackwell {command} -- true", status=1).stderr


@only_armhf
def test_doctor_says_what_is_lacking(board):
    text = " ".join(board.run("stackwell doctor").stdout.split())
    assert "no bpf sampler on 32-bit ARM" in text
    assert "no ptrace sampler on 32-bit ARM" in text


@pytest.fixture
def narrow_build(guest):
    armhf = MACHINES["armhf"]
    if not armhf.stackwell.exists():
        pytest.skip("it needs what `./dev test-vm --machine armhf` builds")
    Image(armhf)  # unpacks its root
    (armhf.root / ROOT.relative_to("/")).mkdir(parents=True, exist_ok=True)
    folder = guest.scratch / "armhf"
    folder.mkdir(exist_ok=True)
    return CrossCompiler(folder, armhf)


@only_arm64
@pytest.mark.parametrize("sampler", ["perf", "signal"])
def test_a_32_bit_system_on_a_64_bit_kernel(guest, narrow_build, stackwell, system_python, sampler):
    """As Raspberry Pi OS has it."""
    armhf = MACHINES["armhf"]
    include = armhf.root / system_python.include.relative_to(guest.machine.root)
    python = dataclasses.replace(system_python, include=include)

    def enter(command):
        shared = ("/proc", "/sys", "/dev", "/tmp", ROOT)
        mounts = "".join(f"mount --rbind {folder} {armhf.root}{folder} && " for folder in shared)
        inside = shlex.quote(f"PATH={armhf.stackwell.parent}:$PATH; {command}")
        return f"unshare --mount sh -c {shlex.quote(f'{mounts}chroot {armhf.root} sh -c {inside}')}"

    board = Board(guest, narrow_build, stackwell, enter)
    assert_mixed(board.record(f"--sampler {sampler} -- {board.mixed_program(python)}"), sampler)


@only_arm64
@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_a_32_bit_program_under_a_64_bit_stackwell(board, narrow_build, sampler):
    program = narrow_build.program("record/native.c", "-static", "-DSTATIC", "-g0")
    recorded = board.record(f"--sampler {sampler} -- {program} plain 1")
    assert_whole(recorded.stacks, "_start", "main", "plain", "leaf")
    assert "not unwound" not in json.dumps(recorded.report["notes"])
