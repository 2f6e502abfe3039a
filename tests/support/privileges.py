"""What this process may do, and how to run a command that may do less."""

import contextlib
import os
import re
import tempfile
from pathlib import Path

import pytest

NOBODY = 65534
# For a mount namespace of one's own. Most machines have it mounted already.
MOUNT_TRACEFS = "mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing"

CAP_SYS_PTRACE = 19
CAP_SYS_ADMIN = 21
CAP_PERFMON = 38
CAP_BPF = 39


def has_capability(number):
    effective = re.search(r"^CapEff:\s*(\w+)", Path("/proc/self/status").read_text(), re.MULTILINE)
    return bool(int(effective[1], 16) >> number & 1)


def in_user_namespace():
    return Path("/proc/self/uid_map").read_text().split() != ["0", "0", "4294967295"]


def why_no_bpf():
    """None where the BPF sampler should work. Stackwell is not asked: its bugs must not skip."""
    if not Path("/sys/kernel/btf/vmlinux").exists():
        return "the BPF sampler needs a kernel with BTF"
    capable = has_capability(CAP_SYS_ADMIN) or all(map(has_capability, (CAP_BPF, CAP_PERFMON)))
    if not capable or in_user_namespace():
        return "the BPF sampler needs root, or CAP_BPF and CAP_PERFMON"
    return None


def unprivileged_options():
    """Popen's options for a user without rights: nobody if we are root, else ourselves."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


@contextlib.contextmanager
def public_folder():
    """A temporary folder that every user can reach, unlike pytest's own."""
    with tempfile.TemporaryDirectory(prefix="stackwell-test-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


def perf_paranoia():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def why_no_perf():
    capable = has_capability(CAP_SYS_ADMIN) or has_capability(CAP_PERFMON)
    if perf_paranoia() > 2 and (not capable or in_user_namespace()):
        return "the perf sampler needs root, or kernel.perf_event_paranoid at 2 or below"
    return None


def ptrace_scope():
    path = Path("/proc/sys/kernel/yama/ptrace_scope")
    return int(path.read_text()) if path.exists() else 0


def why_no_ptrace():
    """For attaching to a process that is not a descendant."""
    if ptrace_scope() > (2 if has_capability(CAP_SYS_PTRACE) else 0):
        return "attaching with ptrace needs root, or kernel.yama.ptrace_scope at 0"
    return None


def samplers(*names):
    """Marks a test of tests/record to run with these samplers, in place of the usual ones."""
    return pytest.mark.parametrize("sampler", names, indirect=True)


def perf_chain_options():
    """New kernels refuse a user who asks for call chains that may have the kernel's part."""
    return [] if os.geteuid() == 0 else ["--user-callchains"]


def need_sampler(name):
    """Returns the name, or skips the test."""
    checks = {"bpf": why_no_bpf, "perf": why_no_perf, "ptrace": why_no_ptrace}
    if reason := name in checks and checks[name]():
        pytest.skip(reason)
    return name
