"""Where the programs are, the settings of this run, and how to run one without timing it."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "bench" / "programs"
TEST_PROGRAMS = ROOT / "tests" / "programs" / "record"
CACHE = Path(os.environ.get("STACKWELL_CACHE") or ROOT / ".cache").resolve()
STACKWELL = str(Path(os.environ.get("STACKWELL") or ROOT / "build" / "stackwell").resolve())
PYTHON = "/usr/bin/python3"

PLACES = {
    "stackwell": STACKWELL,
    "released": CACHE / "released" / "build" / "stackwell",
    "python": PYTHON,
    # conda-forge's interpreters have debug information.
    "python313": CACHE / "conda-forge" / "3.13" / "bin" / "python",
    "python315": CACHE / "conda-forge" / "3.15" / "bin" / "python",
    "peers_python": CACHE / "peers" / "bin" / "python",
    "dotnet8": CACHE / "dotnet" / "8" / "lib" / "dotnet" / "dotnet",
    "dotnet10": CACHE / "dotnet" / "10" / "lib" / "dotnet" / "dotnet",
    "tsc": ROOT / "node_modules" / "typescript" / "bin" / "tsc",
}
FURTHER_PATH = [
    CACHE / "go",
    CACHE / "peers" / "bin",
    Path(sys.executable).parent,
]


@dataclass
class Settings:
    scratch: Path = Path()
    inputs: Path = Path()
    rounds: int | None = None
    verbose: bool = False


settings = Settings()


class MissingError(Exception):
    """This machine lacks a program or a privilege."""


class FailureError(Exception):
    """A command failed, or its output was wrong."""


def find(name: str) -> str:
    path = ":".join([os.environ["PATH"], *map(str, FURTHER_PATH)])
    found = shutil.which(str(PLACES.get(name, name)), path=path)
    if not found:
        raise MissingError(f"needs {'Stackwell 0.2.1' if name == 'released' else name}")
    return found


def need_root() -> None:
    if os.geteuid() != 0:
        raise MissingError("needs root")


def quote(word: object) -> str:
    return shlex.quote(str(word))


def words_of(line: str) -> list[str]:
    """Splits a line as a shell does. The first word and each @NAME are looked up by find()."""
    first, *rest = shlex.split(line)
    others = (find(word[1:]) if word.startswith("@") else word for word in rest)
    return [find(first.removeprefix("@")), *others]


def announce(words: list[str]) -> None:
    if settings.verbose:
        print("+", shlex.join(words).replace("\n", " "), file=sys.stderr)


def output_of(command: str | list[str], folder: Path) -> str:
    words = words_of(command) if isinstance(command, str) else command
    announce(words)
    result = subprocess.run(
        words, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if result.returncode != 0:
        raise FailureError(f"{shlex.join(words)} failed:\n{result.stderr.decode(errors='replace')}")
    return result.stdout.decode(errors="replace")


def compile_c(source: Path, output: Path, *flags: str) -> str:
    command = [find("gcc"), "-O2", "-g", "-pthread", str(source), *flags, "-o", str(output)]
    output_of(command, output.parent)
    return str(output)
