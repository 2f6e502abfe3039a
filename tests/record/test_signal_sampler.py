"""The sampler that needs no privileges, and lives inside the target."""

import shutil

import pytest

from support.privileges import samplers
from support.processes import Runner
from support.recorded import SCENES, Recorded, workload_environment

pytestmark = samplers("signal")


@pytest.fixture(scope="module")
def coexist(build):
    return build.program("record/coexist.c")


@pytest.fixture
def in_container(unprivileged_stackwell, build, sampler):
    """Stackwell as a user, with bpf and perf_event_open refused by seccomp."""
    sandbox = build.program("record/sandbox.c")

    def record(*command, strict=False, **options):
        outer = unprivileged_stackwell
        with Runner(outer.folder, [sandbox, *["--strict"] * strict], **outer.defaults) as runner:
            result = runner(*outer.prefix, "record", "--", *command, **options)
        return Recorded(outer, "stackwell.data", result)

    return record


@pytest.mark.parametrize("strict", [False, True])
def test_it_is_chosen_in_a_container_and_has_python_frames(
    in_container, unprivileged_run, build, system_python, strict
):
    command = (system_python, shutil.copy(SCENES, unprivileged_run.folder), "pool", "spawn")
    recorded = in_container(*command, strict=strict, env=workload_environment(build, system_python))
    assert recorded.report["sampler"] == "signal"
    assert "no kernel frames" in recorded.result.stderr
    recorded.whole("_start", "worker (scenes.py)", "compute", "inlined_step_[i]", share=0.2)


@pytest.mark.parametrize(
    "scene", ["own_handlers", "blocked_signals", "small_stack", "blocking_calls", "forks_and_execs"]
)
def test_the_program_notices_nothing_and_is_sampled(record, coexist, scene):
    assert record(coexist, scene).whole("work", share=0.2).total() > 0.2e9


def test_a_handler_survives_a_subprocess(record, system_python):
    """subprocess resets the handlers in a child that shares the parent's memory."""
    script = (
        "import signal, subprocess\n"
        "signal.signal(signal.SIGURG, lambda *_: print('handled'))\n"
        "subprocess.run('true'); signal.raise_signal(signal.SIGURG)"
    )
    assert record(system_python, "-c", script).result.stdout == "handled\n"


def test_a_thread_has_no_frame_of_the_agent(record, native):
    report = record(native, "thread").report
    assert not [
        row for row in report["functions"] if "stackwell" in row["module"] and row["total"] > 0.1e9
    ]


def test_a_thread_that_began_unseen_is_found(record, coexist):
    assert record(coexist, "c11_thread").whole("c11_thread_main", "work").total() > 0.3e9


def test_long_system_calls_get_their_true_share(record, coexist):
    recorded = record(coexist, "long_calls")
    truth = float(recorded.result.stdout)
    assert recorded.stacks.share("in_kernel", "read") == pytest.approx(truth, abs=0.05)


def test_children_on_musl_and_with_a_sanitizer_run_and_are_sampled(record, build):
    musl = build.program("record/native.c", compiler="musl-gcc", name="on_musl")
    sanitized = build.program("record/native.c", "-fsanitize=address", name="sanitized")
    recorded = record("sh", "-c", f"{musl} thread && {sanitized} plain")
    recorded.whole("on_musl", "thread_main", "leaf", share=0.2)
    recorded.whole("sanitized", "main", "leaf", share=0.2)


def test_another_preload_is_kept(record, build):
    library = build.library("record/plugin.c")
    maps = record("cat", "/proc/self/maps", env={"LD_PRELOAD": library}).result.stdout
    assert str(library) in maps


def test_a_static_command_gets_another_sampler_or_is_refused_before_it_runs(
    record, in_container, build
):
    static = build.program("record/native.c", "-static", "-DSTATIC")
    recorded = record(static, "plain")
    recorded.whole("main", "plain", "leaf", share=0.5)
    assert "statically linked" in recorded.result.stderr
    refused = in_container(static, "plain", 100, strict=True, status=1)
    assert "statically linked" in refused.result.stderr


def test_a_child_that_nothing_can_sample_is_named_and_has_its_time(in_container, build):
    static = build.program("record/native.c", "-static", "-DSTATIC", name="sealed")
    recorded = in_container("sh", "-c", f"{static} plain 0.7; true", strict=True)
    assert "sealed is not sampled" in recorded.result.stderr
    assert recorded.stacks.total() == pytest.approx(0.7e9, rel=0.03)
    assert recorded.stacks.through("sealed", "[unsampled: process not reached]").total() > 0.3e9


def test_a_program_that_is_slow_to_load_is_not_named_as_missing(record, build):
    slow = f"LD_AUDIT={build.library('record/slow_start.c')}"
    assert "without LD_PRELOAD" not in record("env", slow, "true").result.stderr


def test_a_file_that_is_written_while_the_recorder_lags_is_named(record, build, system_python):
    """The recorder finds it among the mappings when it comes to a sample from before that."""
    script = f"""if True:
        import os, signal, time
        time.sleep(0.1)
        os.kill(os.getppid(), signal.SIGSTOP)
        import ctypes, shutil
        end = time.process_time() + 0.1
        while time.process_time() < end: pass
        plugin = ctypes.CDLL(shutil.copy("{build.library("record/plugin.c")}", "./new.so"))
        os.kill(os.getppid(), signal.SIGCONT)
        plugin.run()
    """
    record(system_python, "-c", script).whole("run", "work", share=0.2)


def test_a_recorder_that_lags_loses_nothing_wherever_the_ring_stands(record, system_python):
    """Most stops begin with an empty ring that is about to start over."""
    script = """if True:
        import os, signal, time
        def work(seconds):
            end = time.process_time() + seconds
            while time.process_time() < end: sum(range(1000))
        for _ in range(4):
            work(0.06)
            time.sleep(0.04)
            os.kill(os.getppid(), signal.SIGSTOP)
            work(0.2)
            os.kill(os.getppid(), signal.SIGCONT)
    """
    assert record(system_python, "-c", script).report["lost"] == 0


@pytest.mark.parametrize("end", ["os._exit(0)", "_ctypes.dlclose(plugin._handle)"])
def test_a_short_lived_library_after_a_long_calm_is_named(record, build, system_python, end):
    script = f"""if True:
        import _ctypes, ctypes, os, time
        while time.process_time() < 1.2: sum(range(1000))
        plugin = ctypes.CDLL("{build.library("record/plugin.c", "-DSECONDS=0.012")}")
        plugin.run()
        {end}
    """
    record(system_python, "-c", script).whole("run", "work", share=0.002)


@pytest.mark.root
def test_a_setuid_command_is_explained(unprivileged_stackwell, native, sampler):
    privileged = unprivileged_stackwell.folder / "privileged"
    shutil.copy(native, privileged)
    privileged.chmod(0o4755)
    command = ("record", "--sampler", sampler, privileged, "plain")
    assert "setuid" in unprivileged_stackwell(*command, status=1).stderr


def test_what_it_cannot_do_is_refused(record, run):
    assert "only cpu-clock" in record("true", flags=("-e", "faults"), status=1).result.stderr
    running = run.start("sleep", 60)
    assert "cannot attach" in record("true", flags=("-p", running.pid), status=1).result.stderr


def test_a_target_that_scribbles_on_its_ring_leaves_a_readable_recording(record, build, native):
    scribbler = build.program("record/scribbler.c")
    recorded = record("sh", "-c", f"{scribbler} && {native} plain")
    assert recorded.stacks.through("native", "main", "plain", "leaf").total() > 0.15e9
