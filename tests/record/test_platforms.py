"""Recording with other compilers, kernels and processors, as far as one machine can show it."""

import os
import re
import struct

import pytest

from support.paths import NEW_CLANG_STACKWELL
from support.privileges import need_sampler, samplers
from support.processes import Runner
from support.recorded import SCENES, Recorded, is_kernel, workload_environment
from support.sampling import sampled_share

pytestmark = pytest.mark.bpf


@pytest.fixture
def scene(build, system_python):
    """The arguments that record a scene of scenes.py with bpf, and the environment for that."""
    words = ("--sampler", "bpf", "-o", "a.data", "--", system_python, SCENES, "native_thread")
    return words, workload_environment(build, system_python)


def check_scene(recorded):
    assert recorded.stacks.through("from_native_thread (scenes.py)", "spin (scenes.py)")
    waits = recorded.stacks.through("_start", "native_thread (scenes.py)", "[waiting: lock]")
    assert waits
    return waits


def test_the_program_of_the_newest_clang_loads(stackwell, scene, tmp_path):
    if not NEW_CLANG_STACKWELL.exists():
        pytest.skip("./dev test builds with the newest clang, if micromamba is on PATH")
    words, environment = scene
    with Runner(tmp_path, [NEW_CLANG_STACKWELL]) as other:
        other("record", "--wall", "-e", "sched:sched_switch", *words, env=environment)
    assert any(map(is_kernel, check_scene(Recorded(stackwell, "a.data")).frames()))


def test_the_features_of_linux_5_15_are_enough(stackwell, scene):
    words, environment = scene
    result = stackwell("record", "--wall", *words, env=environment | {"STACKWELL_TEST_OLD_BPF": 1})
    assert "Waits are polled" in result.stderr
    check_scene(Recorded(stackwell, "a.data"))


def test_a_refusal_by_the_verifier_is_quoted(run, stackwell_path, tmp_path):
    def call(helper):
        return struct.pack("<Ii", 0x85, helper)

    broken = tmp_path / "broken"
    broken.write_bytes(stackwell_path.read_bytes().replace(call(112), call(9999)))
    broken.chmod(0o755)
    stderr = run(broken, "record", "--sampler", "bpf", "true", status=1).stderr
    assert re.search(r"verifier refused the BPF program that clang \d+ built: .*#9999", stderr)


@pytest.mark.root
@pytest.mark.parametrize("capability", ["BPF", "PERFMON"])
def test_a_missing_capability_is_named(run, stackwell_path, capability):
    without = ("setpriv", f"--bounding-set=-sys_admin,-{capability.lower()}", stackwell_path)
    stderr = run(*without, "record", "--sampler", "bpf", "true", status=1).stderr
    assert f"BPF is not permitted without CAP_{capability}\n" in stderr


@samplers("bpf", "perf")
def test_a_precise_sample_in_the_kernel_has_its_leaf_once(record):
    command = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=4000")
    reads = record(*command, flags=("-e", "cpu-clock:p")).stacks.through("read", "read_zero_[k]")
    assert reads
    assert not any(stack[-1] in stack[-3:-1] for stack in reads), str(reads)


@pytest.fixture
def record_hybrid(record, build, native):
    """Records an event of a program that runs as long on each kind of core."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("it needs two CPUs")
    need_sampler("bpf")
    script = f"taskset -c {cpus[0]} {native} plain 0.2; taskset -c {cpus[1]} {native} thread"
    environment = {"LD_PRELOAD": build.library("record/hybrid.c"), "FIRST_KIND": cpus[0]}
    return lambda event: record("sh", "-c", script, flags=("-e", event), env=environment)


@samplers("bpf", "perf")
def test_both_kinds_of_core_are_counted(record_hybrid):
    stacks = record_hybrid("cycles").stacks
    assert stacks.through("leaf").share("plain") == sampled_share(0.5, 400, stretches=2)
    assert not any("multiplexed" in frame for frame in stacks.frames()), str(stacks)


@samplers("bpf", "perf")
def test_cores_that_lack_an_event_are_noted(record_hybrid):
    recorded = record_hybrid("branches")
    assert recorded.stacks.through("leaf").share("plain") == 1
    assert "CPUs cannot count branches" in recorded.result.stderr
