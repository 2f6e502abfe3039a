"""Makes each input once."""

import functools
import json
import shutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.tools import compile_c, output_of, quote, settings

# Writes a file at a scale, in a folder of its own.
Maker = Callable[[float, Path], None]


def once(name: str, file: str, make: Callable[[Path], object]) -> Path:
    path = settings.inputs / name / file
    complete = path.with_name(".complete")
    if not complete.exists():
        shutil.rmtree(path.parent, ignore_errors=True)
        path.parent.mkdir(parents=True)
        make(path)
        complete.touch()
    return path


@functools.cache
def samples_in(path: Path) -> int:
    report = json.loads(output_of(f"stackwell report --json {quote(path)}", path.parent))
    return sum(event["samples"] for event in report["events"])


@dataclass(frozen=True)
class Input:
    file: str
    make: Maker
    # Of its size: "MB", or "samples" for a file that is compressed.
    unit: str

    def __call__(self, scale: float) -> Path:
        name = f"{self.make.__name__}-{scale:g}"
        return once(name, self.file, functools.partial(self.make, scale))

    def size(self, scale: float) -> float:
        path = self(scale)
        return samples_in(path) if self.unit == "samples" else path.stat().st_size / 1e6


def made(file: str, unit: str = "MB") -> Callable[[Maker], Input]:
    return lambda make: Input(file, make, unit)


def compiled(source: Path, *flags: str) -> str:
    """The program, as a word of a command line."""
    name = f"{source.stem}-{zlib.crc32(' '.join(flags).encode()):08x}"
    return quote(once(name, source.stem, lambda path: compile_c(source, path, *flags)))
