"""Unpacks Debian packages of any architecture, and what they depend on, into a folder.

Usage: debian_tree.py [--alone] ARCHITECTURE[/RELEASE] FOLDER PACKAGE...

A RELEASE other than the host's, such as bullseye, comes from the same mirror. --alone is for
packages that are built into Stackwell: it leaves out their dependencies, and gathers their licences
in FOLDER/licenses.

Nothing is installed and no package's script runs, so this needs neither root nor a foreign
architecture in dpkg. The folder only grows: builds and guests may be using it meanwhile.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

MERGED_FOLDERS = ("bin", "sbin", "lib")


class Apt:
    """The host's apt and its sources, with a state of its own in which nothing is installed."""

    def __init__(self, kind: str, folder: Path) -> None:
        architecture, _, release = kind.partition("/")
        (folder / "lists" / "partial").mkdir(parents=True)
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Install-Recommends": "false",
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
            "Debug::NoLocking": "true",
            "Dir::Cache": folder,
            "Dir::State": folder,
            "Dir::State::status": "/dev/null",
        }
        self._command = ["apt-get", *(f"-o{name}={value}" for name, value in settings.items())]
        self._folder = folder
        self._update_problems = ""
        if release:
            self._switch_to(release)
        # One unreachable source fails the update, though the others may have all that we need.
        self._update_problems = self._run("update").stderr

    def _switch_to(self, release: str) -> None:
        listed = self._output_of("indextargets", "--no-release-info", "--format", "$(REPO_URI)")
        mirrors = {uri for uri in listed.split() if uri.endswith("/debian/")}
        sources = self._folder / "sources.list"
        options = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
        sources.write_text("".join(f"deb {options} {uri} {release} main\n" for uri in mirrors))
        self._command += [f"-oDir::Etc::sourcelist={sources}", "-oDir::Etc::sourceparts=/dev/null"]

    def with_dependencies(self, packages: list[str]) -> set[str]:
        plan = self._output_of("install", "--simulate", *packages)
        return set(re.findall(r"^Inst (\S+)", plan, re.MULTILINE))

    def download(self, packages: set[str]) -> list[Path]:
        if packages:
            self._output_of("download", *packages)
        return sorted(self._folder.glob("*.deb"))

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [*self._command, *arguments]
        return subprocess.run(
            command, cwd=self._folder, capture_output=True, text=True, check=False
        )

    def _output_of(self, *arguments: str) -> str:
        result = self._run(*arguments)
        if result.returncode != 0:
            sys.exit(
                f"{self._update_problems}{result.stdout}{result.stderr}"
                "apt cannot get these packages; its sources must be those of Debian"
            )
        return result.stdout


def merge_usr(tree: Path) -> None:
    for name in MERGED_FOLDERS:
        if not (tree / name).exists():
            (tree / "usr" / name).mkdir(parents=True, exist_ok=True)
            (tree / name).symlink_to(f"usr/{name}")


def extract(package: Path, tree: Path) -> None:
    """dpkg-deb's own extraction would replace the links of merge_usr with folders."""
    archive = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", package])
    options = ["--keep-directory-symlink", "--no-same-owner", "--no-same-permissions"]
    subprocess.run(["tar", "--extract", "--directory", tree, *options], input=archive, check=True)


def make_links_relative(tree: Path) -> None:
    """An absolute link would lead a cross linker to the host's file."""
    for link in [path for path in tree.rglob("*") if path.is_symlink()]:
        if (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(tree / target.relative_to("/"), link.parent))


def gather_licences(package: Path, tree: Path) -> None:
    fields = "--showformat=${Package} ${source:Package} ${source:Version}"
    shown = subprocess.check_output(["dpkg-deb", "--show", fields, package], text=True)
    name, source, version = shown.split()
    notice = tree / "usr" / "share" / "doc" / name / "copyright"
    folder = tree / "licenses" / f"{source}-{version.rpartition(':')[2]}"
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(notice, folder)
    for cited in re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text()):
        if Path(cited).exists():
            shutil.copy(cited, folder)
    (folder / "ORIGIN").write_text(f"Debian's build of: apt-get source {source}={version}\n")


def unpack(kind: str, tree: Path, packages: list[str], alone: bool) -> None:
    record = tree / ".packages"
    present = set(record.read_text().split()) if record.exists() else set()
    if present.issuperset(packages):
        return
    print(f"unpacking Debian's {kind} packages in {tree}", file=sys.stderr)
    merge_usr(tree)
    with tempfile.TemporaryDirectory(dir=tree.parent) as folder:
        apt = Apt(kind, Path(folder))
        needed = set(packages) if alone else apt.with_dependencies(packages)
        files = apt.download(needed - present)
        for package in files:
            extract(package, tree)
        make_links_relative(tree)
        for package in files if alone else []:
            gather_licences(package, tree)
    record.write_text("".join(f"{name}\n" for name in sorted({*present, *needed, *packages})))


def main(*arguments: str) -> None:
    kind, folder, *packages = (word for word in arguments if word != "--alone")
    tree = Path(folder).resolve()
    tree.mkdir(parents=True, exist_ok=True)
    with (tree / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        unpack(kind, tree, packages, "--alone" in arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
