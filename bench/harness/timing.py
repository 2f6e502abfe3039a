"""The one way to time a command, and to check that it has done its work."""

import base64
import contextlib
import functools
import gzip
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.tools import (
    FailureError,
    announce,
    compile_c,
    output_of,
    settings,
    words_of,
)

TIMEOUT = 300


@dataclass(frozen=True)
class Command:
    """It runs in an empty folder, where the names of its outputs begin with "out"."""

    line: str
    # A regular expression. It must be found in what the command prints or in its outputs,
    expect: str = ""
    # or else in what this second command prints, which is not timed.
    then: str = ""
    # A command that is given the timed one as its last arguments, and is not timed itself.
    within: str = ""


@dataclass(frozen=True)
class Cost:
    elapsed: float
    cpu: float
    megabytes: float
    printed: str
    # The text in which `expect` was found.
    answer: str
    written_bytes: int


@functools.cache
def measuring_program() -> str:
    return compile_c(Path(__file__).with_name("measure.c"), settings.scratch / "measure")


def start_of(path: Path) -> bytes:
    """Of a file, unpacked. That of a page is followed by its data."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        data: bytes = file.read(32 << 20)
    if path.suffix == ".html":
        for packed in re.findall(rb'"(e[A-Za-z0-9+/]{20,}=*)"', data):
            with contextlib.suppress(ValueError, zlib.error):
                data += zlib.decompress(base64.b64decode(packed))
    return data


class Running:
    """A command that is being timed. Its standard input stays open until finish()."""

    def __init__(self, command: Command, folder: Path, terminal: int | None) -> None:
        self.command, self.folder = command, folder
        words = [measuring_program(), "cost", *words_of(command.line)]
        words = [*words_of(command.within), *words] if command.within else words
        announce(words)
        with open(folder / "printed", "wb") as printed, open(folder / "errors", "wb") as errors:
            self.process = subprocess.Popen(
                words,
                cwd=folder,
                stdin=terminal or subprocess.PIPE,
                stdout=terminal or printed,
                stderr=errors,
                start_new_session=True,
            )

    def read(self, name: str) -> str:
        return start_of(self.folder / name).decode(errors="replace")

    def fail(self, reason: str) -> FailureError:
        program = Path(shlex.split(self.command.line)[0]).name
        return FailureError(
            f"{program} {reason}\n{self.command.line}\n{self.read('errors')[-2000:]}"
        )

    def wait_for(self, is_ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + TIMEOUT
        while not is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise self.fail(f"did not get ready; its status is {self.process.returncode}")
            time.sleep(0.02)

    @property
    def pid(self) -> int:
        """Of the command itself."""
        self.wait_for(lambda: children_of(self.process.pid))
        return children_of(self.process.pid)[0]

    def finish(self) -> Cost:
        self.process.communicate(timeout=TIMEOUT)
        if self.process.returncode != 0:
            raise self.fail(f"exited with {self.process.returncode}")
        outputs = [*self.folder.glob("out*"), *self.folder.glob("out*/*")]
        files = sorted(path for path in outputs if path.is_file())
        printed = self.read("printed")
        if self.command.then:
            answer = output_of(self.command.then, self.folder)
        else:
            answer = printed + b"".join(map(start_of, files)).decode(errors="replace")
        if not re.search(self.command.expect, answer):
            raise self.fail(f"gave no {self.command.expect!r}")
        elapsed, cpu, kibibytes = map(float, self.read("cost").split())
        written = sum(path.stat().st_size for path in files)
        return Cost(elapsed, cpu, kibibytes * 1024 / 1e6, printed, answer, written)


@contextlib.contextmanager
def start(command: Command, terminal: int | None = None) -> Iterator[Running]:
    """What still runs at the end of the block is killed."""
    with tempfile.TemporaryDirectory(dir=settings.scratch) as folder:
        running = Running(command, Path(folder), terminal)
        with running.process:
            try:
                yield running
            finally:
                if running.process.poll() is None:
                    os.killpg(running.process.pid, signal.SIGKILL)


@contextlib.contextmanager
def target(line: str) -> Iterator[Running]:
    """A program to attach to. It is ready once it has printed something."""
    with start(Command(line)) as running:
        running.wait_for(lambda: running.read("printed"))
        yield running


def run(command: Command) -> Cost:
    with start(command) as running:
        return running.finish()


def run_together(commands: list[Command]) -> list[Cost]:
    with contextlib.ExitStack() as stack:
        started = [stack.enter_context(start(command)) for command in commands]
        for running in started:
            running.process.wait(TIMEOUT)
        return [running.finish() for running in started]


def children_of(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def cpu_seconds(pid: int) -> float:
    """So far, of a process and its descendants."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    own = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9
    return own + sum(map(cpu_seconds, children_of(pid)))


def megabytes(pid: int, field: str = "VmHWM") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6
