"""The drop-in libprofiler, under a program that was built against the real one."""

import json
import re
import signal
import struct
from pathlib import Path

import pytest

from support.compiler import need_command
from support.folded import parse_folded, read_folded
from support.pprof import existing, pprof_stacks
from support.sampling import sampled_seconds, sampled_share

TOTALS = r"PROFILE: interrupts/evictions/bytes = (\d+)/\d+/(\d+)\n"


@pytest.fixture(scope="module")
def program(build):
    if not Path("/usr/include/gperftools/profiler.h").exists():
        pytest.skip("libgoogle-perftools-dev is not installed; ./dev test installs it")
    return build.program("library/gperftools_user.c", "-lprofiler")


@pytest.fixture(scope="module")
def library(stackwell_path):
    return stackwell_path.parent / "gperftools" / "libprofiler.so"


@pytest.fixture
def play(run, program, library):
    return lambda scene, **variables: run(
        program, scene, env={"LD_LIBRARY_PATH": library.parent} | variables
    )


@pytest.fixture
def workers(stackwell):
    """The seconds that a profile gives each of the program's workers."""

    def read(path):
        stacks = parse_folded(stackwell("convert", path, "-o", "-").stdout)
        names = {"first", "second", "outside"} & stacks.frames()
        return {name: stacks.through(name).total() / 1e9 for name in names}

    return read


def only(*names):
    return dict.fromkeys(names, sampled_seconds(0.2, rate=100))


def test_the_real_library_passes_the_same_checks(run, program):
    assert re.fullmatch(TOTALS, run(program, "contract").stderr)


def test_both_pprofs_read_what_the_state_and_the_last_line_count(play, run, program, tmp_path):
    result = play("contract")
    path = tmp_path / "cpu.html"
    assert list(tmp_path.iterdir()) == [path]
    assert "missing/cpu" in result.stderr
    samples, size = map(int, re.search(TOTALS, result.stderr).groups())
    assert samples - int(result.stdout) in {0, 1}
    assert size == path.stat().st_size

    text = run(need_command("google-pprof"), "--text", existing(program), existing(path)).stdout
    assert f"Total: {samples} samples" in text
    assert float(re.search(r"([\d.]+)% first$", text, re.MULTILINE)[1]) > 85
    stacks = pprof_stacks(run, program, path)
    inside = sum(n for stack, n in stacks.items() if stack[0] == "_start" and "first" in stack)
    assert {"first": inside / 1e9} == only("first")
    assert not any("outside" in stack for stack in stacks)


def test_a_flush_gives_a_whole_file_and_the_exit_the_rest(play, workers):
    assert re.fullmatch(TOTALS, play("flushed").stderr)
    assert workers("early") == only("first")
    assert workers("cpu") == only("first", "second")


def test_the_filter_runs_in_the_sampled_thread_and_ends_with_its_profile(play, workers):
    play("filtered")
    assert workers("filtered") == only("first")
    assert workers("all") == only("second")


@pytest.mark.parametrize("name", ["cpu", "été"])
def test_a_child_program_appends_its_pid(play, workers, tmp_path, name):
    _forked, executed = play("children", CPUPROFILE=name).stdout.split()
    assert {path.name for path in tmp_path.iterdir()} == {name, f"{name}_{executed}"}
    assert workers(name) == only("first")
    assert workers(f"{name}_{executed}") == only("second")


def test_a_preloaded_shell_tells_its_children(run, program, library, workers, tmp_path):
    variables = {"LD_PRELOAD": library, "CPUPROFILE": "cpu"}
    child = run("bash", "-c", f"{program} plain & wait; echo $!", env=variables).stdout.strip()
    assert {path.name for path in tmp_path.iterdir()} == {"cpu", f"cpu_{child}"}
    assert workers(f"cpu_{child}") == only("second")


@pytest.mark.parametrize(("frequency", "period"), [("50", 20_000), ("fast", 10_000)])
def test_the_frequency(play, tmp_path, frequency, period):
    play("long_second", CPUPROFILE="cpu", CPUPROFILE_FREQUENCY=frequency)
    header = struct.unpack_from("5Q", (tmp_path / "cpu").read_bytes())
    assert header[:3] + header[4:] == (0, 3, 0, 0)
    # The file states the period that was reached: the time over the number of samples.
    assert period / header[3] == sampled_share(1, 1e6 / period, stretches=1)


def test_a_signal_toggles_numbered_profiles(play, workers, tmp_path):
    child = play("toggled", CPUPROFILE="cpu", CPUPROFILESIGNAL=int(signal.SIGUSR2)).stdout.strip()
    assert {path.name for path in tmp_path.iterdir()} == {"cpu.0", "cpu.1", f"cpu_{child}.0"}
    assert workers("cpu.0") == only("first")
    assert workers("cpu.1") == only("second")
    assert workers(f"cpu_{child}.0") == only("second")


@pytest.mark.parametrize(
    ("variables", "message", "files"),
    [
        ({"CPUPROFILESIGNAL": "9"}, "CPUPROFILESIGNAL=9", []),
        ({"CPUPROFILE": "missing/cpu"}, "missing/cpu", []),
        ({"CPUPROFILE_ALSO": "nonsense"}, "cannot tell the format", ["cpu"]),
    ],
)
def test_what_cannot_be_done_is_said_once(play, tmp_path, variables, message, files):
    assert play("nothing", **{"CPUPROFILE": "cpu"} | variables).stderr.count(message) == 1
    assert [path.name for path in tmp_path.iterdir()] == files


def test_an_empty_profile_leaves_the_earlier_one_and_a_full_one_replaces_it(
    play, workers, tmp_path
):
    play("flushed")
    before = (tmp_path / "cpu").read_bytes()
    message = play("nothing", CPUPROFILE="cpu").stderr
    assert "cpu.empty-run instead" in message
    assert "Trust:" not in message  # a summary would have no names
    assert (tmp_path / "cpu").read_bytes() == before
    play("plain", CPUPROFILE="cpu")
    assert workers("cpu") == only("second")


def test_ranks_that_share_a_name_each_keep_their_profile(run, system_python, library, tmp_path):
    script = "import os; print('ready', flush=True)\nwhile not os.path.exists('go'): pass"
    variables = {"LD_PRELOAD": library, "CPUPROFILE": "cpu"}
    ranks = [run.start(system_python, "-c", script, env=variables) for _ in range(3)]
    for rank in ranks:
        rank.wait_for_output("ready")
    (tmp_path / "go").touch()
    sizes = [int(re.search(TOTALS, rank.wait().stderr)[2]) for rank in ranks]
    assert sorted(sizes) == sorted(path.stat().st_size for path in tmp_path.glob("cpu*"))


def test_stack_traces_are_those_of_the_real_library(play, run, program):
    ours = play("traced").stdout
    assert len(ours.split()) > 10
    assert ours == run(program, "traced").stdout


def test_ctypes_and_a_second_output_with_python_frames(
    run, stackwell, system_python, library, tmp_path
):
    script = f"""if True:
        import ctypes, time
        def spin():
            end = time.process_time() + 0.2
            while time.process_time() < end: sum(range(1000))
        profiler = ctypes.CDLL("{library}")
        assert not hasattr(profiler, "stackwell_start")
        assert profiler.ProfilerStart(b"cpu")
        spin()
        profiler.ProfilerStop()
    """
    run(system_python, "-c", script, env={"CPUPROFILE_ALSO": "folded"})
    in_python = read_folded(tmp_path / "cpu.folded").through("spin (<string>)").total()
    native = parse_folded(stackwell("convert", "cpu", "--all-frames", "-o", "-").stdout)
    in_loop = native.through("_PyEval_EvalFrameDefault").total()
    assert {"python": in_python / 1e9, "native": in_loop / 1e9} == only("python", "native")


def test_the_installed_one_stands_apart_and_works_in_a_sandbox(
    run, unprivileged_run, build, program, stackwell_path, workers
):
    prefix = unprivileged_run.folder / "prefix"
    run("cmake", "--install", stackwell_path.parent, "--prefix", prefix)
    [installed] = prefix.rglob("libprofiler.so.0")
    assert installed.parent.name == "stackwell"
    variables = (f"LD_PRELOAD={installed}", "CPUPROFILE=cpu")
    unprivileged_run(build.program("record/sandbox.c"), "env", *variables, program, "plain")
    assert b"stackwell.total" in (unprivileged_run.folder / "cpu").read_bytes()
    assert workers(unprivileged_run.folder / "cpu") == only("second")


def test_realtime_counts_sleep(run, build, stackwell, library):
    environment = {"LD_PRELOAD": library, "CPUPROFILE": "cpu", "CPUPROFILE_REALTIME": 1}
    spent = json.loads(run(build.program("wall/waiter.c"), "phases", 0.06, env=environment).stdout)
    stacks = parse_folded(stackwell("convert", "cpu", "-o", "-").stdout).through("phases")
    total = sum(spent.values())
    expected = sampled_share(spent["sleeping"] / total, 100 * total, stretches=4)
    assert stacks.share("sleeping") == expected
