"""python -m stackwell: becomes `stackwell record` of this same interpreter.

The script thus has a process of its own, in which nothing differs from a run without Stackwell,
and the interpreters that multiprocessing starts are recorded as well. The options are parsed by the
program, in src/cli/python.c.
"""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import _files


def own_strings(name: str) -> list[bytes]:
    return Path("/proc/self", name).read_bytes().split(b"\0")[:-1]


def interpreter_options() -> list[str]:
    """Such as -u and -X dev. sys.flags lacks some, and Python 3.9 lacks sys.orig_argv."""
    words = [os.fsdecode(word) for word in own_strings("cmdline")]
    words = words[1 : len(words) - len(sys.argv) + 1]
    # They end in `-m stackwell`, which can also be written like `-um stackwell` or `-mstackwell`.
    if words[-1:] == ["stackwell"]:
        words[-2:] = ["".join(words[-2:])]
    if not words or not words[-1].endswith("mstackwell"):
        cause = "this replaces its process, so it must be run as `python -m stackwell`"
        print(f"stackwell: {cause}", file=sys.stderr)
        sys.exit(2)
    letters = words.pop()[: -len("mstackwell")]
    return words if letters == "-" else [*words, letters]


def become_program(arguments: list[str]) -> NoReturn:
    """Undoes what Python did at its start: ignore two signals, and perhaps set LC_CTYPE."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    variables = (entry.partition(b"=") for entry in own_strings("environ"))
    environment = {name: value for name, _, value in variables if name}
    os.execve(_files.program(), ["stackwell", *arguments], environment)


def main(arguments: list[str]) -> None:
    first = arguments[0] if arguments else ""
    if first == "--prefix":
        program = _files.program()
        print(program.parents[1] if program.parent.name == "bin" else program.parent)
        return
    if first == "--version" or (first.isalpha() and not os.path.exists(first)):
        become_program(arguments)
    interpreter = [f"--interpreter={word}" for word in [sys.executable, *interpreter_options()]]
    become_program(["python-main", *interpreter, *arguments])


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except OSError as failure:
        sys.exit(f"stackwell: {failure}")
