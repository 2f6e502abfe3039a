"""Finds the runtimes of tests/dotnets.txt, and compiles the C# of tests/programs."""

import contextlib
import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.paths import CACHE, PROGRAMS, ROOT
from support.processes import Runner, wait_until

# The host's launcher has this in place of its DLL's name: the SHA-256 of "foobar".
APPHOST_PLACEHOLDER = b"c3ab8ff13720e8ad9047dd39466b3c8974e592c2fa383d4a3960714caef0c4f2"


@dataclass(frozen=True)
class Dotnet:
    """A runtime. It can stand in a command for its `dotnet`."""

    version: int
    root: Path  # what DOTNET_ROOT must be for a program's own executable

    def __fspath__(self):
        return str(self.root / "dotnet")

    __str__ = __fspath__


def wanted_dotnets():
    lines = (ROOT / "tests" / "dotnets.txt").read_text().splitlines()
    return [int(words[0]) for line in lines if (words := line.partition("#")[0].split())]


def need_dotnet(version):
    prefix = CACHE / "dotnet" / str(version)
    if not (prefix / ".complete").exists():
        pytest.skip(
            f".NET {version} is not installed; ./dev test installs it if micromamba is on PATH"
        )
    return Dotnet(version, prefix / "lib" / "dotnet")


def follower_of(recorder):
    def find():
        for child in Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{child}/comm").read_text() == "stackwell-names\n":
                    return int(child)
        return None

    return wait_until(find, "the follower")


def await_listing(recorder):
    """Until its follower has written the runtime's rundown."""
    dump = Path(f"/proc/{follower_of(recorder)}/fd/1")
    wait_until(lambda: "memfd" in os.readlink(dump) and dump.stat().st_size, "the rundown")


class CSharp:
    """Calls the compiler directly, which takes a fraction of the time of `dotnet build`.

    Each method takes a source in tests/programs, or a whole path, and returns the path of an
    optimized DLL named after it. `flags` go to csc; `references` are results of `library`.
    Results are shared between tests, and every user can read them.
    """

    def __init__(self, folder):
        self._folder = folder
        self._sdk = need_dotnet(min(wanted_dotnets()))
        self._built = {}

    def library(self, source, *flags, references=()):
        return self._build(source, ("-target:library", *flags), tuple(references), False)

    def program(self, source, *flags, references=(), web=False):
        """`web` adds ASP.NET Core. Beside the DLL is its executable, without the suffix."""
        return self._build(source, ("-target:exe", *flags), tuple(references), web)

    def _build(self, *key):
        if key not in self._built:
            self._built[key] = self._compile(*key)
        return self._built[key]

    def _compile(self, source, flags, references, web):
        output = Path(tempfile.mkdtemp(dir=self._folder)) / f"{Path(source).stem}.dll"
        output.parent.chmod(0o755)
        frameworks = ["Microsoft.NETCore.App", *["Microsoft.AspNetCore.App"] * web]
        assemblies = [shutil.copy(reference, output.parent) for reference in references]
        for framework in frameworks:
            assemblies += self._sdk.root.glob(f"packs/{framework}.Ref/*/ref/*/*.dll")
        options = ["-nologo", "-optimize", "-unsafe", "-debug:portable", f"-out:{output}", *flags]
        options += [f"-reference:{assembly}" for assembly in assemblies]
        compiler = self._in_sdk("Roslyn/bincore/csc.dll")
        environment = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": 1, "DOTNET_TieredPGO": 0}
        with Runner(output.parent, [self._sdk, compiler], env=environment) as csc:
            result = csc(*options, PROGRAMS / source, status=None, timeout=300)
        if result.status != 0:
            pytest.fail(f"cannot compile {source}\n{result.stdout}{result.stderr}")
        if "-target:exe" in flags:
            self._make_runnable(output, frameworks)
        return output

    def _in_sdk(self, path):
        return next(self._sdk.root.glob(f"sdk/*/{path}"))

    def _make_runnable(self, dll, frameworks):
        options = {
            "rollForward": "Major",
            "frameworks": [{"name": n, "version": f"{self._sdk.version}.0.0"} for n in frameworks],
            "configProperties": {"System.Globalization.Invariant": True},  # needs no ICU
        }
        dll.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
        name = dll.name.encode().ljust(len(APPHOST_PLACEHOLDER), b"\0")
        launcher = self._in_sdk("AppHostTemplate/apphost").read_bytes()
        dll.with_suffix("").write_bytes(launcher.replace(APPHOST_PLACEHOLDER, name))
        dll.with_suffix("").chmod(0o755)
