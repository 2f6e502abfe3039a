"""stackwell.h, through pkg-config."""

import signal

import pytest

from support.folded import read_folded
from support.processes import Runner, wait_until
from support.sampling import sampled_seconds


def link(build, pkg_config_path):
    with Runner("/") as run:
        options = {"env": {"PKG_CONFIG_PATH": pkg_config_path}}
        flags = run("pkg-config", "--cflags", "--libs", "stackwell", **options).stdout.split()
    return build.program("library/regions.c", *flags)


@pytest.fixture(scope="module")
def regions(build, stackwell_path):
    return link(build, stackwell_path.parent)


def seconds_in(path, *frames):
    return read_folded(path).through(*frames).total() / 1e9


def test_regions_can_be_repeated_and_hold_only_their_own_time(run, regions, tmp_path):
    result = run(regions, "repeated")
    assert result.stderr == ""
    assert "complete" in result.stdout
    first = seconds_in(tmp_path / "first.folded", "_start", "main", "repeated", "first")
    assert first == sampled_seconds(0.2)
    assert "second (regions.c:" in (tmp_path / "second.folded").read_text()
    assert "second" in (tmp_path / "second.html").read_text()
    assert not any("outside" in path.read_text() for path in tmp_path.glob("*.folded"))


def test_older_and_newer_threads_are_covered(run, regions, tmp_path):
    run(regions, "threads")
    assert seconds_in(tmp_path / "out.folded", "older_thread", "first") == sampled_seconds(0.2)
    assert seconds_in(tmp_path / "out.folded", "second") == sampled_seconds(0.2)


def test_a_forked_child_is_followed_and_stops_only_itself(run, regions, tmp_path):
    run(regions, "forked")
    assert seconds_in(tmp_path / "out.folded", "forked", "in_child") == sampled_seconds(0.2)
    assert seconds_in(tmp_path / "out.folded", "forked", "first") == sampled_seconds(0.2)
    assert not {"outside", "second"} & read_folded(tmp_path / "out.folded").frames()
    assert seconds_in(tmp_path / "child.folded", "second") == sampled_seconds(0.2)


def test_the_helper_is_no_child_and_holds_no_descriptor(run, regions, tmp_path):
    run(regions, "unseen_helper")
    assert seconds_in(tmp_path / "out.folded", "first") == sampled_seconds(0.2)


@pytest.mark.parametrize(
    ("scene", "status"), [("crash", -signal.SIGKILL), ("closed_descriptors", 0)]
)
def test_the_output_is_written_without_a_proper_stop(run, regions, tmp_path, scene, status):
    run(regions, scene, status=status)
    wait_until((tmp_path / "out.folded").exists, "the helper to write the output")
    assert seconds_in(tmp_path / "out.folded", "main", "first") == sampled_seconds(0.2)


def test_misuse_gives_an_errno_and_a_message(run, regions, tmp_path):
    assert "missing" in run(regions, "misuse").stdout
    assert [path.name for path in tmp_path.iterdir()] == ["out.folded"]


def test_it_refuses_to_start_under_the_signal_sampler(stackwell, regions):
    result = stackwell("record", "--sampler", "signal", regions, "threads", status=134)
    assert "already sampling" in result.stderr


def test_the_installed_layout_works_for_a_user(run, unprivileged_run, build, stackwell_path):
    prefix = unprivileged_run.folder / "prefix"
    run("cmake", "--install", stackwell_path.parent, "--prefix", prefix)
    program = link(build, next(prefix.rglob("stackwell.pc")).parent)
    unprivileged_run(program, "threads")
    assert seconds_in(unprivileged_run.folder / "out.folded", "second") == sampled_seconds(0.2)
    unprivileged_run(prefix / "bin" / "stackwell", "record", "--sampler", "signal", "true")
