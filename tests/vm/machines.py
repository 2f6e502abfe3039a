"""The kinds of guest.

To add one: write its row, and add its QEMU package to scripts/packages.txt. One that is not the
host's kind also needs a toolchain file and a cross compiler, as `./dev cross` does.
"""

import os
import platform
from dataclasses import dataclass, replace
from pathlib import Path

from support.paths import CACHE, ROOT, STACKWELL


@dataclass(frozen=True)
class Machine:
    architecture: str  # Debian's name
    kernel_package: str  # depends on the current kernel
    qemu: tuple[str, ...]  # the emulator, and the options that choose a board with PCI
    console: str
    uname: str  # what `uname -m` says in it
    triplet: str
    cpus: int = 2
    linux: str = "6.1"  # the series of its kernel
    release: str = ""  # the Debian that has this kernel, unless it is the host's

    @property
    def is_native(self):
        return platform.machine() == self.uname

    @property
    def root(self):
        """Shared read-only as the guest's /. A foreign one is also the cross build's sysroot."""
        return Path("/") if self.is_native else CACHE / "debian" / self.architecture

    @property
    def stackwell(self):
        return STACKWELL if self.is_native else ROOT / "build" / self.architecture / "stackwell"


MACHINES = {
    "amd64": Machine(
        architecture="amd64",
        kernel_package="linux-image-amd64",
        qemu=("qemu-system-x86_64", "-machine", "q35", "-cpu", "max"),
        console="ttyS0",
        uname="x86_64",
        triplet="x86_64-linux-gnu",
    ),
    "arm64": Machine(
        architecture="arm64",
        kernel_package="linux-image-arm64",
        # QEMU's own hash signs pointers many times faster than the architecture's cipher.
        qemu=("qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off"),
        console="ttyAMA0",
        uname="aarch64",
        triplet="aarch64-linux-gnu",
    ),
    "armhf": Machine(
        architecture="armhf",
        kernel_package="linux-image-armmp",
        # This kernel, like a Raspberry Pi's, reaches nothing above 4 GiB.
        qemu=("qemu-system-arm", "-machine", "virt,highmem=off", "-cpu", "cortex-a15"),
        console="ttyAMA0",
        uname="armv7l",
        triplet="arm-linux-gnueabihf",
    ),
}

# One CPU, since with two, Debian 12's QEMU can run x86 code that the kernel has patched meanwhile.
# The kernel patches itself as each recording starts, and then now and then panics with "int3".
MACHINES["amd64-5.10"] = replace(MACHINES["amd64"], cpus=1, linux="5.10", release="bullseye")
MACHINES["amd64-6.12"] = replace(MACHINES["amd64"], cpus=1, linux="6.12", release="trixie")
MACHINES["arm64-5.10"] = replace(MACHINES["arm64"], linux="5.10", release="bullseye")

ARCHITECTURES = ("amd64", "arm64", "armhf")
KERNELS = ("amd64-5.10", "amd64", "amd64-6.12")
DEFAULT_MACHINE = "amd64"


def chosen_machines(otherwise):
    """The names that `./dev test-vm --machine` was given."""
    return os.environ.get("STACKWELL_MACHINES", "").split() or otherwise
