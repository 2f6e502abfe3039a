"""Targets in other namespaces, and Stackwell itself in one."""

import re
import shutil
from pathlib import Path

import pytest

from support.privileges import samplers
from support.processes import Runner, wait_until
from support.recorded import SCENES, Recorded, workload_environment

pytestmark = pytest.mark.root
kernel_samplers = samplers("bpf", "perf")

CONTAINER = ("unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child")
OWN_PIDS = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")


@pytest.fixture(autouse=True)
def _need_namespaces(run):
    result = run(*CONTAINER, "true", status=None)
    if result.status != 0:
        pytest.skip(f"cannot make namespaces: {result.stderr.strip()}")


@pytest.fixture(params=["gcc", "musl-gcc"])
def image(request, build, run, tmp_path):
    """A root folder whose /bin/sh is our program, so that the host has another of that name."""
    program = build.program("record/native.c", compiler=request.param)
    root = tmp_path / "image"
    headers = run("readelf", "--program-headers", program).stdout
    loader = headers.split("interpreter: ")[1].split("]")[0]
    listed = run(loader, "--list", program).stdout.split()
    files = {word: word for word in listed if word.startswith("/")} | {"/bin/sh": program}
    for inside, outside in files.items():
        (root / inside[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(outside, root / inside[1:])
    return root


@kernel_samplers
def test_a_launched_container_resolves_from_the_host(record, image):
    record(*CONTAINER, f"--root={image}", "/bin/sh", "libc_callback").whole(
        "_start", "main", "libc_callback", "compare", "leaf"
    )


@kernel_samplers
def test_a_running_container_resolves_from_the_host(stackwell, sampler, run, image):
    target = run.start(*CONTAINER, f"--root={image}", "/bin/sh", "many_threads", 1)
    target.wait_for_output("ready")
    stackwell("record", "--sampler", sampler, "-p", target.pid, "-d", 0.4)
    Recorded(stackwell, "stackwell.data").whole("thread_main", "leaf")


@samplers("bpf", "signal")
def test_python_and_files_that_only_the_container_sees(record, build, system_python, tmp_path):
    extension = build.extension("record/workload.c", system_python)
    script = (
        f"mkdir private && mount -t tmpfs none private && cp {extension} private &&"
        f"PYTHONPATH=private {system_python} {SCENES} fork_and_wait"
    )
    recorded = record(*CONTAINER, "sh", "-c", script)
    recorded.whole("worker (scenes.py)", "compute", "inlined_step_[i]", share=0.4)
    assert not list((tmp_path / "private").iterdir())


@kernel_samplers
def test_inside_a_pid_namespace_all_means_only_what_is_visible(
    stackwell, stackwell_path, sampler, run, build, native, system_python, tmp_path
):
    outsider = shutil.copy(native, tmp_path / "outsider")
    run.start(outsider, "plain", 60)
    script = (
        f"{system_python} {SCENES} serve > ready & until test -s ready; do sleep 0.01; done;"
        f"{stackwell_path} record --sampler {sampler} -a -F 499 -o a.data --"
        f" sh -c '{native} plain 0.3'"
    )
    result = run(*OWN_PIDS, "sh", "-c", script, env=workload_environment(build, system_python))
    assert "PID namespace" in result.stderr
    recorded = Recorded(stackwell, "a.data")
    names = {row["name"] for row in recorded.report["processes"]}
    assert {"python3", "native"} <= names <= {"python3", "native", "sh", "stackwell"}
    assert max(row["pid"] for row in recorded.report["processes"]) < 1000
    recorded.whole("_start", "main", "plain", "leaf", share=0.1)
    if sampler == "bpf":
        recorded.whole("serve (scenes.py)", "compute", share=0.1)


@kernel_samplers
def test_top_of_all_that_is_visible_shows_names_while_it_runs(stackwell_path, sampler, run, native):
    top = f"{stackwell_path} top --sampler {sampler} -a --interval 0.2"
    running = run.start(*OWN_PIDS, "sh", "-c", f"{native} plain 60 & exec {top}")
    wait_until(lambda: re.search(r"% +native +burn$", running.stdout, re.MULTILINE), "a name")


def test_a_proc_of_another_namespace_is_refused(stackwell_path, tmp_path):
    with Runner(tmp_path, ["unshare", "--pid", "--fork", stackwell_path]) as stackwell:
        assert "mount -t proc" in stackwell("record", "true", status=1).stderr


def test_a_time_namespace_does_not_hold_back_the_samples(stackwell, stackwell_path, run, native):
    if not Path("/proc/self/ns/time").exists():
        pytest.skip("this kernel has no time namespaces")
    shifted = ("unshare", "--time", "--monotonic=-20", "--fork", stackwell_path)
    run(*shifted, "record", native, "plain")
    assert Recorded(stackwell, "stackwell.data").whole("main", "leaf").total() > 0.15e9
