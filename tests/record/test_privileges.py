"""With fewer rights it still records, and says what is missing."""

import shutil

import pytest

from support import privileges
from support.processes import Runner
from support.recorded import SCENES, Recorded, workload_environment


@pytest.fixture
def user_perf():
    if privileges.perf_paranoia() != 2:
        pytest.skip("needs kernel.perf_event_paranoid at its usual 2")


def test_a_user_attaches_with_perf_and_is_told_what_is_missing(
    unprivileged_stackwell, unprivileged_run, native, user_perf
):
    target = unprivileged_run.start(native, "plain", 60)
    result = unprivileged_stackwell("record", "-p", target.pid, "-d", 0.4)
    recorded = Recorded(unprivileged_stackwell, "stackwell.data")
    recorded.whole("_start", "main", "plain", "leaf")
    assert recorded.report["sampler"] == "perf"
    assert "BPF is not permitted" in result.stderr
    assert "kernel.perf_event_paranoid=1" in result.stderr


def test_perf_shows_the_interpreter_and_says_why(unprivileged_stackwell, system_python, user_perf):
    script = "sum(i for i in range(2000000))"
    result = unprivileged_stackwell("record", "--sampler", "perf", system_python, "-c", script)
    assert "Python frames are missing" in result.stderr
    Recorded(unprivileged_stackwell, "stackwell.data").whole("_PyEval_EvalFrameDefault", share=0.5)


def test_a_refused_sampler_does_not_start_the_command(unprivileged_stackwell):
    stderr = unprivileged_stackwell("record", "--sampler", "bpf", "touch", "ran", status=1).stderr
    assert "not permitted" in stderr
    assert "sudo" in stderr
    assert not (unprivileged_stackwell.folder / "ran").exists()


@pytest.mark.root
def test_another_users_process_is_refused(unprivileged_stackwell, run):
    target = run.start("sleep", 60)
    stderr = unprivileged_stackwell("record", "-p", target.pid, status=1).stderr
    assert "not permitted" in stderr
    assert "sudo" in stderr


def test_an_unwritable_output_is_refused_first(unprivileged_stackwell):
    result = unprivileged_stackwell("record", "-o", "/a.html", "echo", "ran", status=1)
    assert "/a.html" in result.stderr
    assert result.stdout == ""


@pytest.mark.root
@pytest.mark.bpf
def test_two_capabilities_are_enough_for_bpf(unprivileged_stackwell, build, system_python):
    folder = unprivileged_stackwell.folder
    capable = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    capable += ["--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"]
    with Runner(folder, [*capable, folder / "stackwell"]) as stackwell:
        command = (system_python, shutil.copy(SCENES, folder), "spin")
        result = stackwell("record", *command, env=workload_environment(build, system_python))
        recorded = Recorded(stackwell, "stackwell.data")
        assert recorded.report["sampler"] == "bpf"
        recorded.whole("_start", "spin (scenes.py)", share=0.4)
    if privileges.perf_paranoia() > 1:
        assert "Kernel addresses are hidden" in result.stderr
        kernel = {frame for frame in recorded.stacks.frames() if frame.endswith("_[k]")}
        assert kernel == {"[kernel]_[k]"}
