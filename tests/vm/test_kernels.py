"""The bpf sampler on each kernel, from the oldest that it supports."""

import ast
import functools
import re

import pytest

from support.paths import NEW_CLANG_STACKWELL
from support.recorded import gaps_in, is_kernel, is_unsampled
from vm.machines import KERNELS
from vm.recording import python_command, record_in, succeed

pytestmark = pytest.mark.machines(*KERNELS, "arm64-5.10")
only_amd64 = pytest.mark.machines(*KERNELS)
quick = pytest.mark.quick

# Half of the kernel's limit, so that a change or a compiler that is near it shows here first.
VERIFIED_INSTRUCTIONS_MAX = 500_000


@pytest.fixture
def record(guest, stackwell):
    return lambda arguments, **options: record_in(
        guest, stackwell, f"--sampler bpf {arguments}", **options
    )


@pytest.fixture
def script(build, system_python):
    return functools.partial(python_command, build, system_python)


@pytest.fixture
def native(build):
    return build.program("record/native.c")


def check_layers(recorded):
    truth = ast.literal_eval(recorded.result.stdout)
    stacks = recorded.stacks
    assert stacks.total() / 1e9 == pytest.approx(truth["total"], rel=0.03)
    root = ("_start", "<module> (layers.py)")
    paths = {
        "in_python": (*root, *["descend (layers.py)"] * 601, "call", "in_python (layers.py)"),
        "in_c": (*root, "repeat (layers.py)", "in_c (layers.py)", "compute"),
        "in_kernel": (*root, "in_kernel (layers.py)", "read_zeros", "vfs_read_[k]"),
    }
    for part, path in paths.items():
        found = stacks.through(f"{part} (layers.py)")
        assert not gaps_in(found), str(found)[:6000]
        assert found.share(*root) == 1, str(found)[:6000]
        assert found.share(*path) > 0.5, str(found)[:6000]
        # An emulated CPU on a busy host misses ticks. Their time is then unsampled, not misplaced.
        unsampled = stacks.where(is_unsampled).total()
        assert truth[part] * 0.9 - unsampled / 1e9 < found.total() / 1e9 < truth[part] * 1.25
    assert stacks.through(*root, "in_child (layers.py)", "compute")
    counts = re.findall(r"^processed (\d+) insns", recorded.result.stderr, re.MULTILINE)
    assert 0 < max(map(int, counts)) < VERIFIED_INSTRUCTIONS_MAX


@quick
def test_stacks_are_mixed_and_the_books_balance(record, script, native):
    recorded = record(
        f"-F 199 -- {script('layers.py')} 1",
        before=f"export STACKWELL_DEBUG=1; {native} plain 600 & trap 'kill $!' EXIT",
    )
    check_layers(recorded)
    assert {row["name"] for row in recorded.report["processes"]} == {"python3"}


@quick
@only_amd64
def test_so_they_are_with_the_newest_clang(record, script):
    if not NEW_CLANG_STACKWELL.exists():
        pytest.skip("./dev test-vm builds with the newest clang, if micromamba is on PATH")
    program = f"STACKWELL_DEBUG=1 {NEW_CLANG_STACKWELL}"
    check_layers(record(f"-F 199 -- {script('layers.py')} 1", program=program))


@quick
def test_stacks_of_every_size_and_place_are_whole(record, native):
    frames = [f"large_frame {size}" for size in (3000, 12000, 60000, 480000)]
    scenes = [*frames, "alternate_stack", "coroutine", "thread"]
    commands = "; ".join(f"{native} {scene}" for scene in scenes)
    leaves = record(f"-F 99 -- sh -c '{commands}'").sampled.through("leaf")
    assert not gaps_in(leaves), str(leaves)
    for scene in ("large_frame", "alternate_stack"):
        assert leaves.through("_start", "main", scene), str(leaves)
    assert leaves.through("thread_main"), str(leaves)


@quick
def test_each_tracepoint_has_its_own_stack_and_tracefs_stays_unmounted(guest, record, native):
    mounts = "cat /proc/self/mountinfo"
    events = {"sys_enter_clock_nanosleep": "naps", "sys_enter_exit_group": "exit"}
    names = ",".join(f"syscalls:{event}" for event in events)
    recorded = record(
        f"-e {names} -- sh -c '{mounts}; {native} naps 5'",
        before="umount -a -t tracefs,debugfs",
    )
    assert recorded.result.stdout == succeed(guest, mounts).stdout
    assert "tracefs" not in recorded.result.stdout
    for event, function in events.items():
        stacks = recorded.folded("--event", f"syscalls:{event}").through("native")
        assert stacks.share("_start", function) == 1, str(stacks)


def test_the_whole_machine_from_a_pid_namespace(record, script, native):
    recorded = record(
        f"-a -F 99 -- {script('layers.py')} 0.3",
        before=f"{native} plain 600 & trap 'kill $!' EXIT",
        program="unshare --pid --fork --mount-proc stackwell",
    )
    assert recorded.stacks.through("_start", "<module> (layers.py)", "in_c (layers.py)", "compute")
    assert not recorded.stacks.through("native")


def test_a_running_process_is_attached_to(record, native):
    start = f"{native} plain 600 & other=$!; {native} plain 600 & trap 'kill $other $!' EXIT"
    recorded = record("-F 199 -d 1 -p $!", before=start)
    assert recorded.sampled.through("leaf").share("_start", "main", "plain") == 1
    assert len(recorded.report["processes"]) == 1


@quick
def test_waits_have_their_python_frames(guest, record, system_python):
    program = "import time\ndef nap(): time.sleep(2)\nnap()"
    recorded = record(f"--wall -- {system_python} -S -c '{program}'")
    naps = recorded.stacks.through("_start", "nap (<string>)", "[waiting: sleep]")
    assert naps.total() / 1e9 == pytest.approx(2, rel=0.25)
    is_polled = guest.machine.linux == "5.10"
    assert any(map(is_kernel, naps.frames())) != is_polled
    assert ("Waits are polled" in recorded.result.stderr) == is_polled


def test_a_precise_event_on_a_counter_that_is_not(record, native):
    stacks = record(f"-e cpu-clock:p -F 199 -- {native} plain 0.5").sampled
    leaves = stacks.through("leaf")
    assert leaves.share("_start", "main", "plain") == 1
    assert not gaps_in(leaves), str(leaves)


@only_amd64
def test_a_low_limit_on_the_rate_lowers_the_default_and_refuses_more(guest, record, native):
    limit = "/proc/sys/kernel/perf_event_max_sample_rate"
    lower = f'trap "echo $(cat {limit}) > {limit}" EXIT; echo 250 > {limit}'
    recorded = record(f"-- {native} plain 1", before=lower)
    assert "perf_event_max_sample_rate is 250" in recorded.result.stderr
    assert recorded.sampled.through("_start", "main", "plain", "leaf")
    assert recorded.stacks.total() >= 1e9
    refusal = succeed(guest, f"{lower}; ! stackwell record --sampler bpf -F 999 true").stderr
    assert "allows 250 samples a second" in refusal


@pytest.mark.machines("amd64")
def test_more_than_128_cpus(guest, stackwell, native):
    """Two of them run. The others are said to be present, and so each gets its rings."""
    present = "echo 0-199 > cpus; mount --bind cpus /sys/devices/system/cpu/present"
    with guest.spoiled(cpu_sockets=200):
        assert (
            succeed(guest, f"{present}; cat /sys/devices/system/cpu/possible").stdout == "0-199\n"
        )
        for sampler in ("bpf", "perf"):
            work = f"for _ in 1 2 3 4 5; do {native} recursion 1500; done"
            arguments = f"--sampler {sampler} -F 199 -- sh -c '{work}'"
            leaves = record_in(guest, stackwell, arguments).sampled.through("leaf")
            assert leaves.share("_start", "main", "recursion") == 1, str(leaves)


@quick
@only_amd64
def test_lockdown_is_named_and_perf_takes_over(guest, stackwell, native):
    mode = "/sys/kernel/security/lockdown"
    with guest.spoiled():
        succeed(guest, f"mount -t securityfs none /sys/kernel/security; echo integrity > {mode}")
        succeed(guest, "stackwell record --sampler bpf -o /dev/null true")
        confine = f"echo confidentiality > {mode}"
        recorded = record_in(guest, stackwell, f"-F 99 -- {native} plain 0.3", before=confine)
    assert "lockdown is in confidentiality mode" in recorded.result.stderr
    assert recorded.report["sampler"] == "perf"
    assert recorded.stacks.through("_start", "main", "plain", "leaf")


@pytest.mark.machines("arm64", "arm64-5.10")
def test_cycles_beside_waits(record, script):
    """Only this guest has hardware counters. A thread has one on each CPU."""
    recorded = record(f"--wall -e cycles -F 99 -- {script('layers.py')} 0.5")
    for event in ("wall", "cycles"):
        stacks = recorded.folded("--event", event)
        assert stacks.through("_start", "in_c (layers.py)", "compute"), str(stacks)
    assert not any("multiplexed" in frame for frame in stacks.frames()), str(stacks)
