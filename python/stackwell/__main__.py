"""python -m stackwell: becomes `stackwell record` of this same interpreter.

The script thus has a process of its own, in which nothing differs from a run without Stackwell,
and the interpreters that multiprocessing starts are recorded as well.
"""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import _files

HELP = """\
Usage: python -m stackwell [OPTION]... SCRIPT [ARGUMENT]...
       python -m stackwell [OPTION]... -m MODULE [ARGUMENT]...
       python -m stackwell [OPTION]... -c CODE [ARGUMENT]...
       python -m stackwell COMMAND [ARGUMENT]...   the same as `stackwell COMMAND`

Profiles a Python program with its threads and children, and exits with its status.

  -o, --output OUT    write OUT, in the format of its ending; may be repeated (stackwell.data)
  -F, --frequency HZ  samples per second (999)
  --to FORMAT         the format of the outputs, whatever their endings
  --sampler NAME      bpf, signal, perf or ptrace, instead of the best that is permitted
  --wall              also count the time that threads wait
  --all-frames        show the interpreter's own frames
  --lines             split functions by source line
  --arguments         put the script's name and arguments into all outputs, not only .data
  --no-source         leave source code out of recordings and pages

  --prefix            print the folder with the C header and libraries
  --version           print the version
"""

WITH_VALUE = {
    "-o": "-o",
    "--output": "-o",
    "-F": "-F",
    "--frequency": "-F",
    "--to": "--to",
    "--sampler": "--sampler",
}
FLAGS = ("--all-frames", "--lines", "--arguments", "--no-source", "--wall")


def fail_usage(cause: str) -> NoReturn:
    print(f"stackwell: {cause}\n  See `python -m stackwell --help`.", file=sys.stderr)
    sys.exit(2)


def split_option(word: str) -> tuple[str, str]:
    """Gives the name, and the value if it is in the same word."""
    if word.startswith("--"):
        name, _, value = word.partition("=")
        return name, value
    return word[:2], word[2:]


def split_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Gives the options for `record`, and the arguments for the interpreter."""
    options: list[str] = []
    rest = list(arguments)
    while rest and rest[0].startswith("-") and rest[0][:2] not in ("-", "-m", "-c"):
        word = rest.pop(0)
        name, value = split_option(word)
        if word == "--":
            break
        if word in ("-h", "--help"):
            print(HELP, end="")
            sys.exit(0)
        if word in FLAGS:
            options.append(word)
        elif name not in WITH_VALUE:
            fail_usage(f"unknown option {name}")
        elif value or rest:
            options += [WITH_VALUE[name], value or rest.pop(0)]
        else:
            fail_usage(f"{name} needs a value")
    if rest in ([], ["-m"], ["-c"]):
        fail_usage("give a script, -m MODULE or -c CODE")
    if not rest[0].startswith("-") and not os.path.exists(rest[0]):
        fail_usage(f"there is no script {rest[0]}")
    return options, rest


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
        fail_usage("this replaces its process, so it must be run as `python -m stackwell`")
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
    options, target = split_arguments(arguments)
    command = [sys.executable, *interpreter_options(), *target]
    # Under sudo, `record` would otherwise run the script as the user who called that.
    become_program(["record", "--as-root", *options, "--", *command])


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except OSError as failure:
        sys.exit(f"stackwell: {failure}")
