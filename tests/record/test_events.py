"""record -e and --sched, on launched commands."""

import pytest

from support.privileges import MOUNT_TRACEFS, need_sampler, samplers
from support.processes import Runner
from support.recorded import Recorded

MOUNT = f'{MOUNT_TRACEFS} && exec "$@"'
UNMOUNT = 'umount -a -l -t tracefs,debugfs; exec "$@"'
# Stacks have Python frames once the recorder has found the interpreter. Python starts in 5 ms, and
# on a busy machine the recorder may not have had a CPU by then.
NAPPING = """
import select, time
def nap():
    for _ in range(50): time.sleep(0.001)
select.select([], [], [], 0.5)
nap()
"""


def in_own_mounts(script, stackwell_path, folder):
    return Runner(folder, ["unshare", "--mount", "sh", "-c", script, "sh", stackwell_path])


@pytest.fixture(params=["bpf", "perf"])
def sampler(request):
    return need_sampler(request.param)


@pytest.fixture
def trace(stackwell, stackwell_path, sampler, tmp_path):
    """Records with tracefs mounted, in a mount namespace of its own."""
    with in_own_mounts(MOUNT, stackwell_path, tmp_path) as runner:

        def record(*words, **options):
            result = runner("record", "--sampler", sampler, "-o", "a.data", *words, **options)
            return Recorded(stackwell, "a.data", result)

        yield record


def samples(recorded):
    return {event["name"]: event["samples"] for event in recorded.report["events"]}


def test_page_faults_are_counted_one_by_one_beside_the_clock(record, native):
    recorded = record(native, "touch_pages", 300, flags=("-e", "page-faults,cpu-clock"))
    assert [(e["name"], e["unit"]) for e in recorded.report["events"]] == [
        ("page-faults", "count"),
        ("cpu-clock", "nanoseconds"),
    ]
    faults = recorded.stacks.through("_start", "main", "touch_pages").total()
    assert faults == pytest.approx(300, abs=5)


def test_a_period_weighs_each_sample(record, native):
    recorded = record(native, "touch_pages", 20000, flags=("-e", "faults", "-c", 100))
    assert recorded.stacks.through("touch_pages").total() == pytest.approx(20000, abs=300)
    assert samples(recorded)["faults"] == pytest.approx(200, abs=5)


def test_overload_is_counted_as_losses(record, native):
    recorded = record(native, "touch_pages", 100_000, flags=("-e", "faults"))
    assert samples(recorded)["faults"] + recorded.report["lost"] == pytest.approx(100_000, abs=300)


def test_the_user_modifier_leaves_the_kernel_out(record):
    command = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=500000")
    report = record(*command, flags=("-e", "cpu-clock:u")).report
    assert {row["kind"] for row in report["functions"]} == {"native"}


def test_a_hardware_event_works_or_names_the_remedy(record, native):
    recorded = record(native, "plain", flags=("-e", "cycles"), status=None)
    if recorded.result.status == 0:
        recorded.whole("main", "plain", "leaf")
    else:
        assert "cannot sample the event cycles" in recorded.result.stderr
        assert "-e cpu-clock" in recorded.result.stderr


@pytest.mark.root
def test_a_tracepoint_has_its_whole_stack(trace, native):
    recorded = trace("-e", "sched:sched_switch", native, "naps", 50)
    asleep = recorded.whole("_start", "naps", "usleep", "do_nanosleep_[k]", share=0.3)
    assert asleep.total() == pytest.approx(50, abs=2)
    assert {row["name"] for row in recorded.report["processes"]} == {"native"}


@pytest.mark.root
@samplers("bpf")
def test_a_glob_gives_each_tracepoint_with_python_frames(trace, system_python):
    recorded = trace("-e", "sched:sched_s*", "-e", "sched:*exit", system_python, "-c", NAPPING)
    assert samples(recorded)["sched:sched_process_exit"] == 1
    switches = recorded.folded("--event", "sched:sched_switch")
    asleep = switches.through("_start", "nap (<string>)", "clock_nanosleep", "do_nanosleep_[k]")
    assert asleep.total() == pytest.approx(50, abs=2)


@pytest.mark.root
def test_sched_has_no_user_stacks(trace, native):
    recorded = trace("--sched", native, "naps", 50)
    assert samples(recorded)["sched:sched_switch"] >= 50
    assert {"sched:sched_waking", "irq:softirq_entry"} <= set(samples(recorded))
    kinds = {row["kind"] for row in recorded.json("--event", "sched:sched_switch")["functions"]}
    assert kinds == {"kernel"}


@pytest.mark.root
def test_an_unknown_tracepoint_is_named(trace):
    stderr = trace("-e", "sched:nothing*", "true", status=1).result.stderr
    assert "no tracepoint 'sched:nothing*'" in stderr


@pytest.mark.root
def test_root_needs_no_tracefs_mounted_and_leaves_none(stackwell, stackwell_path, tmp_path):
    with in_own_mounts(UNMOUNT, stackwell_path, tmp_path) as runner:
        result = runner("record", "-e", "sched:sched_process_exit", "cat", "/proc/self/mounts")
    assert "tracefs" not in result.stdout
    assert samples(Recorded(stackwell, "stackwell.data")) == {"sched:sched_process_exit": 1}
