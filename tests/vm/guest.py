"""Boots a guest and runs shell commands in it, as root."""

import contextlib
import itertools
import os
import re
import select
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from support.paths import CACHE, ROOT
from support.processes import Result
from vm.image import GuestError, Image

BOOT_SECONDS = 180
# Under KVM a boot takes a few seconds. If it takes longer, emulation is tried instead.
KVM_BOOT_SECONDS = 20
# How long after a command's limit the guest may take to report it, before it counts as hung.
GRACE_SECONDS = 15


def has_kvm():
    # An x86 host can have a /dev/kvm without the processor's support. It runs no stock kernel.
    x86_flags = re.search(r"^flags\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    if x86_flags and not {"vmx", "svm"} & set(x86_flags[1].split()):
        return False
    return os.access("/dev/kvm", os.R_OK | os.W_OK)


def share(tag, folder, *options):
    path = str(folder).replace(",", ",,")
    settings = ("local", f"mount_tag={tag}", f"path={path}", "security_model=none", *options)
    return ["-virtfs", ",".join((*settings, "multidevs=remap"))]


class Guest:
    """A context manager. The guest boots for the first command, and again after it has hung.

    It sees its root, the checkout and the cache read-only, and may keep what it has once read.
    Its /tmp is its own. `scratch` is writable, has the same path on both sides, and is where
    commands start.
    """

    def __init__(self, machine, scratch):
        self.machine = machine
        self.scratch = scratch
        self.accelerator = None  # "kvm" or "tcg", once it has booted
        self._image = Image(machine)
        self._temporary = tempfile.TemporaryDirectory(prefix="stackwell-guest-")
        self._folder = Path(self._temporary.name)
        self._job_numbers = itertools.count()
        self._qemu = None
        self._cpu_sockets = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._stop()
        self._temporary.cleanup()

    def run(self, command, timeout=120):
        """Returns its status, stdout and stderr. Raises GuestError if it takes too long."""
        if not self._qemu:
            self._boot()
        job = self._folder / f"job{next(self._job_numbers)}"
        job.write_text(f"{self._prologue()}; {command}\n")
        started = time.monotonic()
        self._qemu.stdin.write(f"{job.name} {timeout}\n".encode())
        status = int(self._answer(timeout + GRACE_SECONDS, f"running `{command}`"))
        stderr = job.with_suffix(".err").read_bytes().decode(errors="replace")
        if status == 128 + signal.SIGKILL and time.monotonic() - started >= timeout:
            raise GuestError(f"`{command}` still ran after {timeout} s:\n{stderr}")
        return Result(status, job.with_suffix(".out").read_bytes(), stderr)

    @contextlib.contextmanager
    def spoiled(self, *, cpu_sockets=None):
        """For what cannot be undone: the next command after this block boots a new guest.

        With `cpu_sockets`, the block has a new one too, in which all but the usual ones are empty.
        """
        if cpu_sockets:
            self._stop()
        self._cpu_sockets = cpu_sockets
        try:
            yield
        finally:
            self._stop()
            self._cpu_sockets = None

    def load_module(self, name):
        """Loads one of the guest kernel's modules, and those that it needs."""
        result = self.run(shlex.join([*self._image.modprobe, name]))
        if result.status != 0:
            raise GuestError(f"cannot load the module {name}: {result.stderr}")

    def _prologue(self):
        scratch = shlex.quote(str(self.scratch))
        programs = shlex.quote(str(self.machine.stackwell.parent))
        return (
            f"export HOME=/tmp LANG=C.UTF-8 SCRATCH={scratch} PATH={programs}:$PATH; cd {scratch}"
        )

    def _boot(self):
        folders = sorted({ROOT, CACHE, self.machine.stackwell.parent})
        for folder in folders:
            # The guest cannot make a mount point in its read-only root.
            (self.machine.root / folder.relative_to("/")).mkdir(parents=True, exist_ok=True)
        visible = "".join(f"{folder}\n" for folder in folders)
        files = {"visible.txt": visible, "scratch.txt": f"{self.scratch}\n"}
        self._image.write_initramfs(self._folder / "initramfs", files)
        if self.machine.is_native and has_kvm() and self.accelerator != "tcg":
            try:
                self._start("kvm", KVM_BOOT_SECONDS)
                return
            except GuestError:
                pass  # A fault that is not KVM's shows again below.
        self._start("tcg", BOOT_SECONDS)

    def _start(self, accelerator, timeout):
        with (self._folder / "qemu.log").open("w") as log:
            self._qemu = subprocess.Popen(
                # QEMU must not outlive us, even if we are killed.
                ["setpriv", "--pdeathsig", "KILL", *self._qemu_command(accelerator)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
            )
        self._answer(timeout, "booting")
        self.accelerator = accelerator

    def _qemu_command(self, accelerator):
        cpus = f"{self.machine.cpus},maxcpus={self._cpu_sockets or self.machine.cpus}"
        return [
            *self.machine.qemu,
            *("-accel", accelerator, "-smp", cpus, "-m", "2048"),
            *("-nodefaults", "-display", "none", "-nic", "none", "-no-reboot"),
            *("-kernel", self._image.kernel, "-initrd", self._folder / "initramfs"),
            # Clearing each buffer of the shared folders would take Linux 5.10 most of its time.
            *("-append", f"console={self.machine.console} quiet panic=-1 init_on_alloc=0"),
            *("-serial", f"file:{self._folder / 'console.log'}"),
            *("-chardev", "stdio,id=jobs,signal=off"),
            *("-device", "virtio-serial-pci", "-device", "virtserialport,chardev=jobs,nr=1"),
            *share("root", self.machine.root, "readonly=on"),
            *share("host", "/", "readonly=on"),
            *share("scratch", self.scratch),
            *share("jobs", self._folder),
        ]

    def _answer(self, timeout, activity):
        """The guest's next line. Without one in time, the guest is ended."""
        deadline = time.monotonic() + timeout
        line = b""
        while not line.endswith(b"\n"):
            remaining = max(0, deadline - time.monotonic())
            if not select.select([self._qemu.stdout], [], [], remaining)[0]:
                self._give_up(f"the guest hung while {activity}")
            if not (byte := self._qemu.stdout.read(1)):
                self._give_up(f"the guest ended while {activity}")
            line += byte
        return line

    def _give_up(self, problem):
        self._stop()
        logs = (log.read_text(errors="replace")[-4000:] for log in self._folder.glob("*.log"))
        raise GuestError("\n".join((problem, *logs)))

    def _stop(self):
        if self._qemu:
            with self._qemu:
                self._qemu.kill()
            self._qemu = None
