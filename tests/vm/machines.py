"""The kinds of guest.

To add one: write its row, add its QEMU package to scripts/packages.txt, and give it a `root`
that holds a Debian tree of its architecture. Its kernel and busybox are fetched by `architecture`.
"""

import platform
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Machine:
    architecture: str  # Debian's name
    kernel_package: str  # depends on the current kernel
    kernel_series: str
    qemu: tuple[str, ...]  # the emulator, and the options that choose a board with PCI
    console: str
    native_on: str  # `uname -m` of the hosts that can run it under KVM
    root: Path  # shared read-only as the guest's /

    @property
    def is_native(self):
        return platform.machine() == self.native_on


MACHINES = {
    "amd64": Machine(
        architecture="amd64",
        kernel_package="linux-image-amd64",
        kernel_series="6.1",
        qemu=("qemu-system-x86_64", "-machine", "q35", "-cpu", "max"),
        console="ttyS0",
        native_on="x86_64",
        root=Path("/"),
    ),
}

DEFAULT_MACHINE = MACHINES["amd64"]
