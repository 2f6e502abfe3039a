"""The guest is what the other tests here take it for."""

import pytest

from support.paths import ROOT
from vm.image import GuestError
from vm.machines import ARCHITECTURES, MACHINES

pytestmark = pytest.mark.machines(*ARCHITECTURES)


@pytest.mark.quick
@pytest.mark.machines(*MACHINES)
def test_kernel_is_debians(guest):
    release, processor = guest.run("uname -rm").stdout.split()
    assert release.startswith(f"{guest.machine.linux}.")
    assert processor == guest.machine.uname


@pytest.mark.machines("amd64", "arm64")
def test_kernel_has_btf(guest):
    assert guest.run("head -c 2 /sys/kernel/btf/vmlinux").stdout_bytes == b"\x9f\xeb"


@pytest.mark.machines("arm64")
def test_processor_authenticates_pointers(guest):
    assert "paca" in guest.run("grep Features /proc/cpuinfo").stdout.split()


def test_python_imports_an_extension_built_for_it(guest, build, system_python):
    extension = build.extension("record/workload.c", system_python)
    script = "import workload; print(workload.__file__)"
    result = guest.run(f"PYTHONPATH={extension.parent} {system_python} -c '{script}'")
    assert result.stdout == f"{extension}\n", result.stderr


def test_perf_samples_the_whole_machine(guest):
    recorded = guest.run(
        "perf record -a -e cpu-clock -F 99 --no-buildid -o /tmp/perf.data"
        " -- timeout 1 sh -c 'while :; do :; done'; perf script -i /tmp/perf.data -F comm,cpu"
    )
    assert recorded.status == 0, recorded.stderr
    assert "sh" in recorded.stdout.split()
    assert {"[000]", "[001]"} <= set(recorded.stdout.split())


def test_status_and_output_come_back(guest):
    result = guest.run("id -u; echo problem >&2; exit 7")
    assert (result.status, result.stdout, result.stderr) == (7, "0\n", "problem\n")


def test_only_scratch_is_shared_for_writing(guest):
    (guest.scratch / "question").write_text("text")
    assert guest.run(f"cp question {guest.scratch}/answer").status == 0
    assert (guest.scratch / "answer").read_text() == "text"
    assert "Read-only" in guest.run(f"touch '{ROOT}/build/from-guest'").stderr


def test_mounts_and_network(guest):
    mounts = [line.split() for line in guest.run("cat /proc/mounts").stdout.splitlines()]
    kinds = {mount[1]: mount[2] for mount in mounts}
    assert (kinds["/tmp"], kinds["/sys/fs/cgroup"]) == ("tmpfs", "cgroup2")
    assert "tracefs" not in kinds.values()
    # One interface, with the flags IFF_UP and IFF_LOOPBACK.
    assert guest.run("cat /sys/class/net/*/flags").stdout == "0x9\n"


def test_modules_load(guest):
    guest.load_module("crc7")
    assert "[crc7]" in guest.run("grep -w crc7_be /proc/kallsyms").stdout
    with pytest.raises(GuestError, match="cannot load the module"):
        guest.load_module("no_such_module")


def test_slow_command_is_ended_and_the_guest_goes_on(guest):
    with pytest.raises(GuestError, match="still ran after 1 s"):
        guest.run("sleep 600", timeout=1)
    assert guest.run("true").status == 0


@pytest.mark.machines("amd64")
def test_hung_guest_is_ended_and_boots_again(guest, monkeypatch):
    boot = guest.run("cat /proc/sys/kernel/random/boot_id").stdout
    with monkeypatch.context() as patch:
        patch.setattr("vm.guest.GRACE_SECONDS", 0)
        with pytest.raises(GuestError, match="the guest hung"):
            # The parent is what enforces the limit inside the guest.
            guest.run("kill -STOP $PPID", timeout=1)
    assert guest.run("cat /proc/sys/kernel/random/boot_id").stdout not in ("", boot)


def test_one_off_command(guest, run):
    command = ("test-vm", "--machine", guest.machine.architecture, "--run", "uname -m; exit 5")
    assert run(ROOT / "dev", *command, status=5, timeout=600).stdout == f"{guest.machine.uname}\n"
