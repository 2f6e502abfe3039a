"""A guest's kernel and initramfs, made from Debian's packages without installing them."""

import fcntl
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.paths import CACHE

# What it takes to reach the shared folders and the host. Their dependencies come with them.
BOOT_MODULES = ("virtio_pci", "virtio_console", "9pnet_virtio", "9p")


class GuestError(Exception):
    pass


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if result.returncode != 0:
        raise GuestError(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def private_apt_options(machine, folder):
    """With package lists of its own, apt needs no root and serves any architecture."""
    (folder / "lists" / "partial").mkdir(parents=True)
    settings = {
        "APT::Architecture": machine.architecture,
        "APT::Architectures": machine.architecture,
        "Acquire::Languages": "none",
        "Dir::Cache": folder,
        "Dir::State::lists": folder / "lists",
        "Dir::State::status": "/dev/null",
    }
    return [f"-o{name}={value}" for name, value in settings.items()]


def download_packages(machine, folder):
    apt = private_apt_options(machine, folder)
    # One unreachable source fails the update, though the others may have all that we need.
    update = subprocess.run(
        ["apt-get", *apt, "update"], capture_output=True, text=True, check=False
    )
    depends = subprocess.run(
        ["apt-cache", *apt, "depends", machine.kernel_package],
        capture_output=True,
        text=True,
        check=False,
    )
    kernel = re.search(rf"linux-image-{re.escape(machine.kernel_series)}\.\S+", depends.stdout)
    if not kernel:
        raise GuestError(
            f"apt's sources offer no {machine.kernel_package} of version {machine.kernel_series}; "
            f"run this on Debian 12\n{update.stderr}"
        )
    output_of("apt-get", *apt, "download", kernel[0], "busybox-static", cwd=folder)
    return folder.glob("*.deb")


class Image:
    """The unpacked packages of one kind of guest. They are fetched on first use."""

    def __init__(self, machine):
        self.tree = CACHE / "vm" / machine.architecture
        self.tree.parent.mkdir(parents=True, exist_ok=True)
        with self.tree.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.tree.exists():
                self._fetch(machine)
        self.release = kernel_release(self.tree)
        self.kernel = self.tree / "boot" / f"vmlinuz-{self.release}"

    def _fetch(self, machine):
        print(f"unpacking Debian's {machine.kernel_series} kernel in {self.tree}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=self.tree.parent) as name:
            tree = Path(name) / "tree"
            for package in download_packages(machine, Path(name)):
                output_of("dpkg-deb", "--extract", package, tree)
            output_of("depmod", "--basedir", tree, kernel_release(tree))
            tree.rename(self.tree)

    @property
    def modprobe(self):
        """The command that finds this kernel's modules, whatever the host has configured."""
        return ["modprobe", "-C", "/dev/null", "-d", str(self.tree), "-S", self.release]

    def write_initramfs(self, path, files):
        """`files` gives the text of further files, by name."""
        plan = output_of(*self.modprobe, "--show-depends", "--all", *BOOT_MODULES)
        modules = dict.fromkeys(re.findall(r"^insmod (.*\.ko)", plan, re.MULTILINE))
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            shutil.copy(self.tree / "bin" / "busybox", folder)
            shutil.copy(Path(__file__).with_name("init.sh"), folder / "init")
            shutil.copy(Path(__file__).with_name("serve.sh"), folder)
            for order, module in enumerate(modules):
                shutil.copy(module, folder / f"{order:02}-{Path(module).name}")
            for file, text in files.items():
                (folder / file).write_text(text)
            names = "".join(f"{file.name}\n" for file in folder.iterdir())
            output_of("cpio", "-o", "-H", "newc", "-O", path, input=names, cwd=folder)


def kernel_release(tree):
    return next((tree / "lib" / "modules").iterdir()).name
