"""Finds the interpreters of tests/pythons.txt."""

import functools
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.paths import CACHE, ROOT

DESCRIBE = """
import json, sys, sysconfig
print(json.dumps([sys.version_info[:2], sysconfig.get_path("include")]))
"""


@dataclass(frozen=True)
class Python:
    """An interpreter. It can stand in a command for its path."""

    name: str  # such as "distribution" or "conda-forge-3.12"
    path: Path
    version: tuple[int, int]
    include: Path

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__


def wanted_pythons():
    lines = (ROOT / "tests" / "pythons.txt").read_text().splitlines()
    return ["-".join(words) for line in lines if (words := line.partition("#")[0].split())]


def candidates(name):
    if name == "distribution":
        return Path("/usr/bin").glob("python3")
    source, version = name.rsplit("-", 1)
    if source == "conda-forge":
        return (CACHE / source).glob(f"{version}/bin/python3")
    if source == "pyenv":
        pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
        return pyenv.glob(f"versions/{version}.*[0-9]/bin/python3")
    raise ValueError(f"tests/pythons.txt names an unknown source: {source}")


@functools.cache
def find_python(name):
    """Returns None if it is not installed."""
    path = max(candidates(name), default=None)
    if path is None:
        return None
    version, include = json.loads(subprocess.check_output([path, "-c", DESCRIBE]))
    return Python(name, path, tuple(version), Path(include))


def need_python(name):
    """Returns the interpreter, or skips the test."""
    source, _, version = name.rpartition("-")
    remedy = {
        "conda-forge": "./dev test installs it if micromamba is on PATH",
        "pyenv": f"run pyenv install {version}",
    }.get(source, "./dev test installs it")
    return find_python(name) or pytest.skip(f"the Python '{name}' is not installed; {remedy}")
