"""Compiles the sources of tests/programs, each variant once in a session."""

import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.paths import PROGRAMS

# As distributions build their packages, before stripping.
DEFAULT_FLAGS = ("-O2", "-g", "-fomit-frame-pointer")


def need_command(name):
    """Returns the command's path, or skips the test."""
    remedy = "get it from go.dev" if name == "go" else "see [test] in scripts/packages.txt"
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH; {remedy}")


class Compiler:
    """Each method takes a source in tests/programs, or a whole path, and returns the result's path.

    `flags` come after DEFAULT_FLAGS and so override them; `compiler` defaults to gcc or g++.
    Results are shared between tests: copy one before changing it. Every user can read them.
    """

    def __init__(self, folder):
        self._folder = folder
        self._built = {}

    def program(self, source, *flags, compiler=None, name=None):
        return self._build(source, name or Path(source).stem, flags, compiler)

    def library(self, source, *flags, compiler=None, name=None):
        name = name or f"lib{Path(source).stem}.so"
        return self._build(source, name, ("-shared", "-fPIC", *flags), compiler)

    def extension(self, source, python, *flags, compiler=None):
        """The module is named after the source. Put the result's `parent` on PYTHONPATH."""
        name = f"{Path(source).stem}.so"
        return self.library(source, f"-I{python.include}", *flags, compiler=compiler, name=name)

    def _build(self, source, name, flags, compiler):
        source = PROGRAMS / source
        compiler = need_command(compiler or ("gcc" if source.suffix == ".c" else "g++"))
        command = tuple(map(str, (compiler, *DEFAULT_FLAGS, "-pthread", source, *flags)))
        if (command, name) not in self._built:
            self._built[command, name] = self._run(command, name)
        return self._built[command, name]

    def _run(self, command, name):
        output = Path(tempfile.mkdtemp(dir=self._folder)) / name
        output.parent.chmod(0o755)
        result = subprocess.run(
            [*command, "-o", output], capture_output=True, text=True, timeout=120, check=False
        )
        if result.returncode != 0:
            pytest.fail(f"{shlex.join(command)}\n{result.stderr}")
        return output
