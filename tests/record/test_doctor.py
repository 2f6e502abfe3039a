"""`stackwell doctor` tells what `record` then really does, and its commands help."""

import json
import shlex
import shutil

import pytest

from support import privileges
from support.compiler import need_command
from support.processes import Runner
from support.recorded import Recorded

# The trials outlive their samplers, so glibc is to spoil whatever is freed.
ENVIRONMENT = {
    "PATH": "/usr/bin:/bin",
    "GLIBC_TUNABLES": "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0",
}


def examine(runner, *prefix, env=ENVIRONMENT, **options):
    return json.loads(runner(*prefix, "doctor", "--json", env=env, **options).stdout)


def working(findings):
    return {name for name, finding in findings.items() if finding["works"]}


@pytest.fixture
def sandbox(build):
    return build.program("record/sandbox.c")


@pytest.mark.root
@pytest.mark.bpf
def test_root_has_every_sampler(stackwell, system_python, run):
    found = examine(stackwell)
    assert working(found["samplers"]) == {"bpf", "signal", "perf", "ptrace"}
    assert working(found["features"]) >= {"python3", "wall", "dump", "attach", "machine"}
    assert run(system_python, "-V").stdout.split()[1] in found["features"]["python3"]["summary"]
    assert found["record"] == {"python": "bpf", "native": "bpf"}


def test_a_user_is_told_what_record_does(unprivileged_stackwell):
    found = examine(unprivileged_stackwell)
    for name, finding in found["samplers"].items():
        result = unprivileged_stackwell("record", "--sampler", name, "true", status=None)
        assert finding["works"] == (result.status == 0)
    assert "python3" in working(found["features"])
    assert found["features"]["wall"]["summary"] == "--wall, with signal"
    unprivileged_stackwell("record", "true")
    recorded = Recorded(unprivileged_stackwell, "stackwell.data")
    assert recorded.report["sampler"] == found["record"]["native"]
    if privileges.perf_paranoia() == 2:
        assert "sysctl kernel.perf_event_paranoid=1" in found["samplers"]["perf"]["notes"][0]
        assert "machine" not in working(found["features"])


@pytest.mark.root
@pytest.mark.bpf
def test_the_setcap_command_unlocks_bpf(run, unprivileged_stackwell):
    need_command("setcap")
    folder = unprivileged_stackwell.folder
    program = (folder / "stackwell").rename(folder / "it's stackwell")
    with Runner(folder, [program], **privileges.unprivileged_options()) as stackwell:
        with_sudo, with_setcap = map(shlex.split, examine(stackwell)["samplers"]["bpf"]["commands"])
        assert with_sudo[:3] == ["sudo", str(program), "record"]
        run(*with_setcap[1:])
        found = examine(stackwell)
    assert "bpf" in working(found["samplers"])
    assert "python3" in working(found["features"])


def test_under_seccomp_it_is_signals_or_docker_flags(run, sandbox, stackwell_path):
    found = examine(run, sandbox, "--strict", stackwell_path)
    assert working(found["samplers"]) == {"signal"}
    assert working(found["features"]) == {"python3"}
    assert found["record"] == {"python": "signal", "native": "signal"}
    for name in ("bpf", "perf"):
        [command] = found["samplers"][name]["commands"]
        assert command.startswith("docker run --cap-add BPF --cap-add PERFMON")


def test_a_default_container_attaches_with_ptrace(run, sandbox, stackwell_path):
    if privileges.why_no_ptrace():
        pytest.skip(privileges.why_no_ptrace())
    found = examine(run, sandbox, stackwell_path)
    assert working(found["samplers"]) == {"signal", "ptrace"}
    assert working(found["features"]) == {"python3", "wall", "dump", "attach"}
    assert "with ptrace" in found["features"]["attach"]["summary"]


@pytest.mark.root
@pytest.mark.bpf
def test_dropped_capabilities_are_not_left_to_sudo(run, stackwell_path):
    found = examine(run, "setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin", stackwell_path)
    [command] = found["samplers"]["bpf"]["commands"]
    assert "--cap-add BPF" in command
    assert "seccomp" not in command


@pytest.mark.root
@pytest.mark.bpf
def test_without_btf_but_with_tracefs(run, stackwell_path):
    script = f"mount -t tmpfs none /sys/kernel/btf; {privileges.MOUNT_TRACEFS}; exec "
    found = examine(run, "unshare", "-m", "sh", "-c", script + '"$0" "$@"', stackwell_path)
    assert "no BTF" in found["samplers"]["bpf"]["summary"]
    assert "tracepoints" in working(found["features"])
    assert found["record"] == {"python": "signal", "native": "perf"}


def test_a_python3_that_gives_no_frames(stackwell, tmp_path):
    (tmp_path / "python3").write_text("#!/bin/sh\nexit 7\n")
    (tmp_path / "python3").chmod(0o755)
    finding = examine(stackwell, env={"PATH": tmp_path})["features"]["python3"]
    assert not finding["works"]
    assert "status 7" in finding["summary"]


def test_it_fails_when_nothing_works(run, sandbox, stackwell_path, tmp_path):
    lines = run(
        sandbox, "--strict", shutil.copy(stackwell_path, tmp_path), "doctor", status=1
    ).stdout
    assert "\n  signal       no   cannot find libstackwell.so\n" in lines
    assert " yes " not in lines


def test_wrong_usage(stackwell):
    assert "--help" in stackwell("doctor", "bpf", status=2).stderr
