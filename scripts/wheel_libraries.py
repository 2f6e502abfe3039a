"""Gathers the libraries that the manylinux wheel loads on demand, with their licences.

Usage: wheel_libraries.py CONDA_PREFIX DEBIAN_TREE FOLDER

libcurl and all that it needs come from the prefix, and libdebuginfod and Capstone from the tree.
FOLDER gets the layout of the wheel's stackwell/native. cmake/wheel.cmake adds libcurl.so.4 to it.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

PATCHELF = Path(sys.executable).with_name("patchelf")


def patchelf(*arguments: str | Path) -> str:
    return subprocess.check_output([PATCHELF, *arguments], text=True)


def with_dependencies(library: Path) -> set[Path]:
    """Those in its own folder. The others are glibc's."""
    needed = [library.with_name(name) for name in patchelf("--print-needed", library).split()]
    return {library}.union(*(with_dependencies(path) for path in needed if path.exists()))


def copy_conda_licences(prefix: Path, files: set[Path], licences: Path) -> None:
    without_owner = {str(file.relative_to(prefix)) for file in files}
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if without_owner.isdisjoint(package["files"]):
            continue
        without_owner -= set(package["files"])
        folder = licences / package["name"]
        shutil.copytree(Path(package["extracted_package_dir"], "info", "licenses"), folder)
        (folder / "ORIGIN").write_text(
            f"conda-forge's package {record.stem}, under {package['license']}.\n"
            "Its info/recipe folder says where the source is.\n"
        )
    if without_owner:
        sys.exit(f"no package of {prefix} has {', '.join(without_owner)}")


def main(prefix: Path, tree: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    bundled = folder / "lib" / "bundled"
    bundled.mkdir(parents=True)

    files = with_dependencies(prefix / "lib" / "libcurl.so.4") | {prefix / "ssl" / "cacert.pem"}
    for file in files:
        shutil.copy(file, bundled)
    copy_conda_licences(prefix, files, folder / "licenses")
    curl = (bundled / "libcurl.so.4").rename(bundled / "libcurl-real.so.4")
    patchelf("--set-soname", curl.name, curl)

    (original,) = tree.glob("usr/lib/*/libdebuginfod.so.1")
    debuginfod = shutil.copy(original, bundled)
    patchelf("--replace-needed", "libcurl-gnutls.so.4", "libcurl.so.4", debuginfod)
    patchelf("--set-rpath", "$ORIGIN", debuginfod)
    (capstone,) = tree.glob("usr/lib/**/libcapstone.so.4")
    shutil.copy(capstone, bundled)
    shutil.copytree(tree / "licenses", folder / "licenses", dirs_exist_ok=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
