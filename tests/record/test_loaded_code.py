"""Code whose file is replaced, gone, in another root or no longer mapped. All without root."""

import os
import platform
import re
import shutil

import pytest

from support.privileges import need_sampler
from support.recorded import Recorded, gaps_in

pytestmark = pytest.mark.slow

ROOT = ("_start", "main")
LONG = 600
# The sampler, and whether it attaches.
WAYS = ["bpf", "signal", "perf", "ptrace", "bpf -p", "perf -p", "ptrace -p"]


@pytest.fixture
def spinner(build):
    def library(name, *flags):
        return build.library("record/spinner.c", f"-DWORK={name}", *flags, name=f"{name}.so")

    return library


@pytest.fixture(params=WAYS)
def way(request):
    return request.param


def ways(*names):
    return pytest.mark.parametrize("way", names, indirect=True)


@pytest.fixture
def load(way, build, stackwell, unprivileged_stackwell, unprivileged_run):
    """`load(SCENE...)` records loader.c. Only the bpf sampler has our own rights."""
    sampler = need_sampler(way.split()[0])
    recorder = stackwell if sampler == "bpf" else unprivileged_stackwell

    def record(*scene, seconds=0.4, flags=(), before=()):
        program = (*before, build.program("record/loader.c", *flags))
        options = ("--sampler", sampler, "-F", 999, "-o", "out.data")
        if way.endswith("-p"):
            target = unprivileged_run.start(*program, LONG, *scene)
            target.wait_for_output("ready")
            result = recorder("record", *options, "-p", target.pid, "-d", seconds)
        else:
            result = recorder("record", *options, "--", *program, seconds, *scene)
        return Recorded(recorder, "out.data", result)

    return record


def assert_whole(recorded, *frames):
    found = recorded.sampled.through(*ROOT, *frames)
    assert found.total() > 0.6 * recorded.sampled.total() > 0, str(recorded.stacks)
    assert not gaps_in(found), str(found)


def assert_own_names(recorded, share):
    stacks = recorded.sampled
    assert not stacks.through("visit_first", "second"), str(stacks)
    assert not stacks.through("visit_second", "first"), str(stacks)
    named = [stacks.share(f"visit_{name}", "work_in", name) for name in ("first", "second")]
    assert sum(named) >= share, str(stacks)
    assert all(named) or not share, str(stacks)


@pytest.mark.parametrize(("how", "build_id"), [("rebuilt", "sha1"), ("overwritten", "none")])
def test_a_plug_in_with_new_contents_has_new_names(load, spinner, how, build_id):
    plugins = [spinner(name, f"-Wl,--build-id={build_id}") for name in ("first", "second")]
    assert_own_names(load("reload", how, *plugins, 0.05, seconds=0.5), share=0.5)


def test_plug_ins_that_take_turns_every_millisecond_keep_their_names(load, spinner):
    recorded = load("reload", "apart", spinner("first"), spinner("second"), 0.001)
    assert_own_names(recorded, share=0.4)


@ways("signal", "perf", "ptrace")
@pytest.mark.parametrize("how", ["rebuilt", "renamed"])
def test_one_that_is_replaced_within_a_tick_of_the_clock_lends_no_names(load, spinner, how):
    plugins = [spinner(name, "-Wl,--build-id=none") for name in ("first", "second")]
    assert_own_names(load("reload", how, *plugins, 0.001), share=0)


@ways("signal")
def test_plug_ins_that_are_unloaded_behind_the_back_of_the_agent_keep_theirs(load, spinner):
    assert_own_names(
        load("reload", "unseen", spinner("first"), spinner("second"), 0.001), share=0.4
    )


@ways("signal")
def test_dlclose_does_not_wait_for_the_recorder_time_after_time(load, spinner):
    """The program counts how often it has slept."""
    result = load("reload", "apart", spinner("first"), spinner("second"), 0.001, seconds=1).result
    unloads, slow_unloads = map(int, result.stdout.split()[1:])
    assert slow_unloads < unloads / 4


@ways("signal")
def test_a_stack_breaks_if_its_plug_in_was_replaced_before_it_was_seen(load, spinner):
    """Without a descriptor to spare, the agent cannot read the mappings itself."""
    recorded = load("reload", "crowded", spinner("first"), spinner("second"), 0.001)
    assert_own_names(recorded, share=0)
    assert recorded.sampled.through("[broken: file not readable]")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program generates x86-64 code")
@ways("bpf", "signal", "ptrace")
def test_generated_code_does_not_inherit_the_names_of_an_unloaded_library(load, spinner):
    stacks = load("generate", spinner("first")).sampled
    assert stacks.through("spin").total() == stacks.through("work_in", "spin").total(), str(stacks)
    generated = stacks.where(lambda stack: stack[-1].startswith("[jit]+"))
    assert generated.through(*ROOT, "generate_over").total() > 0.5 * stacks.total(), str(stacks)


@ways("signal", "perf", "bpf -p", "ptrace -p")
@pytest.mark.parametrize(
    ("how", "flags"), [("memfd", "-Wl,--build-id=none"), ("deleted", "-fuse-ld=lld")]
)
def test_a_library_without_a_path_has_its_callers_and_exported_names(load, spinner, how, flags):
    assert_whole(load("pathless", how, spinner("first", flags)), "work_in", "spin")


@ways("perf -p")
def test_a_memfd_that_is_still_open_has_all_its_names(load, spinner):
    assert_whole(load("pathless", "open-memfd", spinner("first")), "work_in", "spin", "first")


def test_a_python_whose_library_was_upgraded_keeps_its_frames(
    unprivileged_stackwell, unprivileged_run, build, system_python
):
    need_sampler("ptrace")
    library = "python{}.{}".format(*system_python.version)
    program = build.program("record/python_main.c", f"-l{library}")
    original = re.search(r"=> (\S+libpython\S+)", unprivileged_run("ldd", program).stdout)[1]
    copy = shutil.copy(original, unprivileged_run.folder)
    script = "def hot():\n while True: pass\nprint('ready', flush=True); hot()"
    target = unprivileged_run.start(
        program, "-c", script, env={"LD_LIBRARY_PATH": unprivileged_run.folder}
    )
    target.wait_for_output("ready")
    os.unlink(copy)
    unprivileged_stackwell("record", "-p", target.pid, "-d", 0.4)
    assert_whole(Recorded(unprivileged_stackwell, "stackwell.data"), "hot (<string>)")


@ways("bpf", "signal", "ptrace", "perf -p")
def test_the_text_of_a_library_in_anonymous_memory_keeps_its_names(load, spinner):
    assert_whole(load("copy-library", spinner("first")), "work_in", "spin", "first")


@ways("bpf", "perf -p")
@pytest.mark.parametrize("flags", ["-pie", "-no-pie -Wl,-z,noseparate-code", "-fuse-ld=lld"])
def test_so_does_the_text_of_a_program(load, flags):
    assert_whole(load("copy-program", flags=flags.split()), "work_here", "burn_[i]")


@pytest.fixture
def in_own_namespace(unprivileged_run):
    command = ("unshare", "--user", "--map-root-user")
    result = unprivileged_run(*command, "true", status=None)
    if result.status != 0:
        pytest.skip(f"cannot make namespaces: {result.stderr.strip()}")
    return command


@ways("signal", "perf", "bpf -p", "ptrace -p")
@pytest.mark.parametrize("scene", ["load-in-chroot", "load-before-chroot"])
def test_a_library_inside_or_outside_a_chroot(
    load, spinner, unprivileged_run, in_own_namespace, scene
):
    """Each place has another library at the other's path."""
    jail = unprivileged_run.folder / "jail"
    outside = unprivileged_run.folder / "plugin.so"
    inside = jail / outside.relative_to("/")
    inside.parent.mkdir(parents=True)
    shutil.copy(spinner("second"), outside)
    shutil.copy(spinner("first"), inside)
    recorded = load(scene, jail, outside, before=in_own_namespace)
    assert_whole(recorded, "work_in", "spin", "first" if scene == "load-in-chroot" else "second")


@ways("signal", "perf -p")
def test_a_library_on_a_mount_of_another_namespace(
    load, spinner, unprivileged_run, in_own_namespace
):
    folder = unprivileged_run.folder / "private"
    folder.mkdir()
    shutil.copy(spinner("second"), folder / "plugin.so")
    script = (
        f'mount -t tmpfs none {folder} && cp {spinner("first")} {folder}/plugin.so && exec "$@"'
    )
    before = (*in_own_namespace, "--mount", "sh", "-c", script, "sh")
    assert_whole(load("plain", folder / "plugin.so", before=before), "work_in", "spin", "first")
