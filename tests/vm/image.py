"""A guest's kernel, initramfs and root, made from Debian's packages without installing them."""

import fcntl
import lzma
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.paths import CACHE, ROOT

# What it takes to reach the shared folders and the host. Their dependencies come with them.
BOOT_MODULES = ("virtio_pci", "virtio_console", "9pnet_virtio", "9p")
# What a guest of another architecture has, beside the libraries of its cross build.
ROOT_PACKAGES = (
    *("base-files", "base-passwd", "bash", "coreutils", "dash", "findutils", "grep", "gzip"),
    *("kmod", "libc-bin", "libpython3-dev", "linux-perf", "mawk", "mount", "procps", "python3"),
    *("sed", "strace", "util-linux"),
)


class GuestError(Exception):
    pass


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if result.returncode != 0:
        raise GuestError(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def unpack(kind, tree, *packages):
    script = ROOT / "scripts" / "debian_tree.py"
    output_of(sys.executable, script, kind, tree, *packages)


def unpack_kernel(machine, tree):
    kind = f"{machine.architecture}/{machine.release}"
    unpack(kind, tree, machine.kernel_package, "busybox-static")
    release = kernel_release(tree)
    if not release.startswith(f"{machine.linux}."):
        shutil.rmtree(tree)
        raise GuestError(f"apt offers Linux {release}, not {machine.linux}; run this on Debian 12")
    if not (tree / "lib" / "modules" / release / "modules.dep").exists():
        output_of("depmod", "--basedir", tree, release)


def unpack_root(machine):
    """Also does the little that is needed of what the packages' own scripts would do."""
    root = machine.root
    unpack(machine.architecture, root, *ROOT_PACKAGES)
    if (root / "etc" / "passwd").exists():
        return
    # The root is read-only, and under emulation each import would take seconds to compile.
    output_of(
        "/usr/bin/python3",
        "-m",
        "compileall",
        "-q",
        "-s",
        root,
        "-p",
        "/",
        "-x",
        "/test/",
        root / "usr" / "lib" / "python3.11",
    )
    (root / "usr" / "bin" / "awk").symlink_to("mawk")
    for name in ("group", "passwd"):
        shutil.copy(root / "usr" / "share" / "base-passwd" / f"{name}.master", root / "etc" / name)


class Image:
    """The unpacked packages of one kind of guest. They are fetched on first use."""

    def __init__(self, machine):
        name = "-".join(filter(None, (machine.architecture, machine.release, "kernel")))
        self.tree = CACHE / "debian" / name
        self.tree.parent.mkdir(parents=True, exist_ok=True)
        with self.tree.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            unpack_kernel(machine, self.tree)
            if not machine.is_native:
                unpack_root(machine)
        self.release = kernel_release(self.tree)
        self.kernel = self.tree / "boot" / f"vmlinuz-{self.release}"

    @property
    def modprobe(self):
        """The command that finds this kernel's modules, whatever the host has configured."""
        return ["modprobe", "-C", "/dev/null", "-d", str(self.tree), "-S", self.release]

    def write_initramfs(self, path, files):
        """`files` gives the text of further files, by name."""
        plan = output_of(*self.modprobe, "--show-depends", "--all", *BOOT_MODULES)
        modules = dict.fromkeys(re.findall(r"^insmod (.*\.ko(?:\.xz)?)", plan, re.MULTILINE))
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            shutil.copy(self.tree / "bin" / "busybox", folder)
            shutil.copy(Path(__file__).with_name("init.sh"), folder / "init")
            shutil.copy(Path(__file__).with_name("serve.sh"), folder)
            for order, module in enumerate(modules):
                with (lzma.open if module.endswith(".xz") else open)(module, "rb") as file:
                    (folder / f"{order:02}.ko").write_bytes(file.read())
            for file, text in files.items():
                (folder / file).write_text(text)
            names = "".join(f"{file.name}\n" for file in folder.iterdir())
            output_of("cpio", "-o", "-H", "newc", "-O", path, input=names, cwd=folder)


def kernel_release(tree):
    return next((tree / "lib" / "modules").iterdir()).name
