"""record -p."""

import os
import resource
import shutil

import pytest

from support.privileges import need_sampler, samplers
from support.pythons import need_python
from support.recorded import SCENES, Recorded, workload_environment
from support.sampling import TICK_RATE, sampled_seconds


@pytest.fixture(params=["bpf", "perf"])
def sampler(request):
    return need_sampler(request.param)


@pytest.fixture
def attach(stackwell, sampler):
    def start(*words, **options):
        return stackwell.start("record", "--sampler", sampler, "-o", "a.data", *words, **options)

    return start


@pytest.fixture
def recorded(stackwell):
    return Recorded(stackwell, "a.data")


@samplers("bpf")
def test_a_running_python_has_its_frames_in_every_thread(attach, recorded, run, build, python):
    target = run.start(python, SCENES, "serve", env=workload_environment(build, python))
    target.wait_for_output("ready")
    attach("-p", target.pid, "-d", 0.7).wait()
    recorded.whole("_start", "serve (scenes.py)", "worker (scenes.py)", "compute", share=0.2)
    recorded.whole("spin (scenes.py)", share=0.005)
    assert recorded.complete_samples > 0.99
    assert target.popen.poll() is None


@samplers("bpf", "ptrace")
def test_the_interpreter_is_found_among_other_mappings_of_its_file(attach, recorded, run, build):
    """Those that are made later lie lower, and so come first in the list of a running process."""
    python = need_python("pyenv-3.12")
    target = run.start(python, SCENES, "mapped_again", 100, env=workload_environment(build, python))
    target.wait_for_output("ready")
    attach("-p", target.pid, "-d", 0.5).wait()
    assert recorded.sampled.share("mapped_again (scenes.py)") > 0.98, str(recorded.stacks)


def test_ctrl_c_ends_the_recording_and_not_the_target(attach, recorded, run, native):
    target = run.start(native, "many_threads", 20)
    target.wait_for_output("ready")
    recorder = attach("-p", target.pid)
    recorder.wait_for_output("Ctrl-C")
    run(native, "plain", 0.3)
    recorder.interrupt()
    recorder.wait()
    recorded.whole("thread_main", "leaf")
    assert {row["pid"] for row in recorded.report["processes"]} == {target.pid}
    assert "helper #1" in {row["name"] for row in recorded.report["threads"]}
    assert target.popen.poll() is None


def test_children_are_followed_and_the_end_of_the_target_ends_it(
    attach, recorded, run, native, tmp_path
):
    script = (
        f"{native} many_threads 1 & until test -e go; do sleep 0.01; done;{native} plain 1; kill $!"
    )
    target = run.start("sh", "-c", script)
    target.wait_for_output("ready")
    recorder = attach("-p", target.pid)
    recorder.wait_for_output("Ctrl-C")
    (tmp_path / "go").touch()
    recorder.wait()
    recorded.whole("thread_main", "leaf", share=0.1)
    # On a shared CPU it gets a turn at each tick, which each of that CPU's four timers may miss.
    expected = sampled_seconds(1, rate=999, stretches=4 * TICK_RATE)
    assert recorded.whole("main", "plain", share=0.1).total() / 1e9 == expected


def test_several_processes_and_a_command_that_sets_the_time(attach, recorded, run, native):
    targets = [run.start(native, "plain", 60) for _ in range(2)]
    attach("-p", ",".join(str(target.pid) for target in targets), "--", "sleep", 0.4).wait()
    assert {row["pid"] for row in recorded.report["processes"]} == {t.pid for t in targets}


def test_a_program_that_was_deleted_is_still_named(attach, recorded, run, native, tmp_path):
    copy = shutil.copy(native, tmp_path / "deleted")
    target = run.start(copy, "many_threads", 0)
    target.wait_for_output("ready")
    os.unlink(copy)
    attach("-p", target.pid, "-d", 0.3).wait()
    recorded.whole("thread_main", "leaf")


def test_1000_threads_do_not_exhaust_the_usual_descriptor_limit(attach, recorded, run, native):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 4 * 1001 * os.cpu_count() or 2 * 1001 * os.cpu_count() > 32768:
        pytest.skip("this would take events on whole CPUs, which is tested in the guest")
    target = run.start(native, "many_threads", 1000)
    target.wait_for_output("ready")

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))

    attach("-p", target.pid, "-d", 0.4, preexec_fn=limit).wait()
    recorded.whole("thread_main", "leaf")
