"""profile(), start() and stop()."""

import shutil

import pytest

from support import privileges
from support.folded import read_folded
from support.paths import PROGRAMS
from support.sampling import sampled_seconds

pytestmark = pytest.mark.usefixtures("package")

REGIONS = PROGRAMS / "library" / "regions.py"


@pytest.fixture
def play(run, system_python):
    return lambda scene, **options: run(system_python, REGIONS, scene, **options)


@pytest.fixture
def seconds_in(tmp_path):
    def seconds(name, *functions):
        frames = [f"{function} (regions.py)" for function in functions]
        return read_folded(tmp_path / f"{name}.folded").through(*frames).total() / 1e9

    return seconds


def test_regions_repeat_on_every_version(run, python, seconds_in, tmp_path):
    result = run(python, "-W", "error", REGIONS, "repeated")
    assert result.stderr == ""
    assert result.stdout == ("False\n" if python.name.endswith("t") else "True\n")
    assert seconds_in("first", "repeated", "first", "burn") == sampled_seconds(0.2)
    assert seconds_in("first", "second", "burn") == sampled_seconds(0.2)
    assert "second (regions.py:" in (tmp_path / "second.folded").read_text()
    assert "burn" in (tmp_path / "second é.html").read_text()
    assert "def burn" not in (tmp_path / "second é.html").read_text()
    assert not any("outside" in path.read_text() for path in tmp_path.glob("*.folded"))


def test_a_program_that_begins_to_use_our_signal_gets_only_its_own(run, python, seconds_in):
    script = """if True:
        import signal, stackwell, regions
        calls = []
        with stackwell.profile("out.folded"):
            regions.first(0.05)
            signal.signal(signal.SIGURG, lambda *_: calls.append(1))
            regions.second()
            signal.raise_signal(signal.SIGURG)
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            regions.first(0.05)
            print(len(calls), signal.sigpending())
    """
    script = f"import sys; sys.path.append({str(REGIONS.parent)!r})\n{script}"
    assert run(python, "-B", "-c", script).stdout == "1 set()\n"
    assert seconds_in("out", "second") == sampled_seconds(0.2)


def test_a_format_and_all_frames_can_be_chosen(play, tmp_path):
    play("options")
    assert read_folded(tmp_path / "out.txt").share("_PyEval_EvalFrameDefault") > 0.8


def test_older_and_short_threads_are_covered_and_hooks_are_kept(play, seconds_in):
    play("threads")
    assert seconds_in("out", "second") == sampled_seconds(0.2)
    assert seconds_in("out", "first") == sampled_seconds(0.4, stretches=40)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_are_followed_however_they_start(run, system_python, seconds_in, method):
    assert run(system_python, "-W", "error", REGIONS, "workers", method).stderr == ""
    assert seconds_in("out", "first") == sampled_seconds(0.4, stretches=2)
    assert seconds_in("out", "second") == sampled_seconds(0.2)
    assert not seconds_in("out", "outside")
    # One that is older than the region has no agent, and ptrace takes it where Yama allows.
    assert seconds_in("out") > 1.6
    assert seconds_in("out", "third") > 0.5 or privileges.why_no_ptrace()


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_worker_joins_with_its_key_unchanged(run, python, tmp_path, method):
    (tmp_path / "app.py").write_text("""\
import multiprocessing, pickle, sys
def show(expected):
    key = multiprocessing.current_process().authkey
    assert key == expected and not vars(key)
    print("libstackwell.so" in open("/proc/self/maps").read())
def work(context):
    worker = context.Process(target=show, args=(bytes(multiprocessing.current_process().authkey),))
    worker.start()
    worker.join()
if __name__ == "__main__":
    import stackwell
    context = multiprocessing.get_context(sys.argv[1])
    work(context)
    with stackwell.profile("out.folded"):
        work(context)
        try:
            pickle.dumps(multiprocessing.current_process().authkey)
        except TypeError:
            print("refused", flush=True)
    work(context)
""")
    assert run(python, "app.py", method).stdout.split() == ["False", "True", "refused", "False"]


def test_every_kind_of_function_can_be_decorated(play, stackwell, seconds_in):
    assert play("decorated").stderr == ""
    for name in ("recursive", "generator", "coroutine", "stream"):
        assert seconds_in(name, f"decorated.<locals>.{name}", "first") == sampled_seconds(
            0.2, stretches=2
        ), name
    assert "second" in stackwell("report").stdout


def test_misuse_raises_with_cause_and_remedy(play, seconds_in, tmp_path):
    printed = play("misuse").stdout
    for expected in (
        "RuntimeError: no profile has been started\nCall stackwell.start()",
        "FileNotFoundError: [Errno 2] cannot ",
        f"ValueError: cannot tell the format of {tmp_path}/out.unknown from its name\nName it",
        "holds a null character",
        "ValueError: a frequency of -1",
        "RuntimeError: a profile has already been started\nStop it first",
    ):
        assert expected in printed
    assert [path.name for path in tmp_path.iterdir()] == ["out.folded"]
    assert seconds_in("out", "misuse", "first") == sampled_seconds(0.2)


def test_an_exception_survives_even_a_failure_to_write(play, seconds_in, tmp_path):
    assert play("raising", env={"TMPDIR": tmp_path}).stdout == "KeyError: 'mine'\n" * 2
    assert seconds_in("out", "first") == sampled_seconds(0.2)


def test_a_forked_child_that_leaves_the_block_ends_only_its_own_part(play, seconds_in):
    assert play("forked").stderr == ""
    assert seconds_in("out", "forked", "second") == sampled_seconds(0.2)
    assert seconds_in("out", "forked", "first") == sampled_seconds(0.2)


def test_a_region_that_runs_at_exit_is_complete_by_then(play, seconds_in):
    play("unstopped", status=3)
    assert seconds_in("out", "unstopped", "first") == sampled_seconds(0.2)


def test_an_unknown_version_is_a_warning_at_the_users_line(run, system_python, tmp_path):
    future = shutil.copy(system_python.path, tmp_path / "future")
    version = int(run(system_python, "-c", "import sys; print(sys.hexversion)").stdout)
    claim = (version & ~0xFF0000 | 99 << 16).to_bytes(8, "little")
    future.write_bytes(future.read_bytes().replace(version.to_bytes(8, "little"), claim))
    warning = run(future, REGIONS, "options", env={"PYTHONHOME": "/usr"}).stderr
    assert warning.startswith(f"{REGIONS}:")
    assert "ProfileWarning" in warning
    assert "future has only native frames" in warning


def test_wall_counts_waiting(run, system_python, tmp_path):
    script = """
import stackwell, time
def nap(): time.sleep(0.4)
time.sleep(0.3)
with stackwell.profile("wall.folded", wall=True): nap()
"""
    run(system_python, "-c", script)
    stacks = read_folded(tmp_path / "wall.folded").through("[waiting: sleep]")
    assert stacks.total() / 1e9 == sampled_seconds(0.4)
    assert stacks.share("nap (<string>)") > 0.9


def test_paths_says_where_a_region_went_that_had_to_give_way(run, system_python, tmp_path):
    script = """if True:
        import os, shutil, stackwell, warnings
        def region(work):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                with stackwell.profile("out/a, b.folded", frequency=100) as result:
                    work()
            (path,) = result.paths
            print(path.name, path.exists(), any(str(path) in str(w.message) for w in caught))
        def burn():
            sum(range(9_000_000))
        os.mkdir("out")
        region(lambda: (shutil.rmtree("out"), burn()))
        region(lambda: None)
        assert "burn" in open("out/a, b.folded").read()
        region(lambda: (burn(), open("out/a, b.folded", "w").close()))
    """
    assert run(system_python, "-c", script).stdout.splitlines() == [
        "a, b.folded True False",
        "a, b.empty-run.folded True True",
        "a, b-2.folded True True",
    ]
    assert len(list((tmp_path / "out").iterdir())) == 3


def test_a_region_is_empty_though_it_happens_to_meet_a_slow_timer(run, system_python, tmp_path):
    """A sample at 50 Hz weighs 20 ms, and about one in ten of these regions gets one."""
    script = """if True:
        import stackwell, time
        for _ in range(60):
            with stackwell.profile("x.folded", frequency=50):
                end = time.thread_time() + 0.002
                while time.thread_time() < end:
                    pass
    """
    (tmp_path / "x.folded").write_text("earlier 1\n")
    run(system_python, "-W", "ignore", "-c", script)
    assert (tmp_path / "x.folded").read_text() == "earlier 1\n"
