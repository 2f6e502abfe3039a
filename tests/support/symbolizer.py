"""Calls src/symbols through tests/drivers/symbolize.c, and the tools that judge it."""

import subprocess
from typing import NamedTuple

import pytest

from support.compiler import need_command
from support.paths import ROOT

DRIVER = ROOT / "build" / "sanitize" / "tests" / "drivers" / "symbolize"


class Frame(NamedTuple):
    name: str
    file: str
    line: int
    definition_file: str
    definition_line: int


class Symbol(NamedTuple):
    name: str
    start: int
    size: int


def driver():
    if not DRIVER.is_file():
        pytest.fail(f"{DRIVER} does not exist; run ./dev test", pytrace=False)
    return DRIVER


def output_of(command, *arguments):
    command = [need_command(command), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def functions_of(binary, *options):
    """The symbols of code, according to nm."""
    rows = (line.split() for line in output_of("nm", "-P", *options, binary).splitlines())
    return [
        Symbol(row[0], int(row[2], 16), int(row[3], 16) if len(row) > 3 else 0)
        for row in rows
        if row[1] in "tTWi"
    ]


def address_of(binary, name):
    return next(symbol.start for symbol in functions_of(binary) if symbol.name == name)


def code_of(binary):
    """Every address inside a function."""
    return sorted({s.start + i for s in functions_of(binary) for i in range(s.size)})


def parse_answers(text):
    answers = [[]]
    for line in text.split("\n")[:-1]:
        if line:
            name, file, number, definition_file, definition_line = line.split("\t")
            frame = Frame(name, file, int(number), definition_file, int(definition_line))
            answers[-1].append(frame)
        else:
            answers.append([])
    return answers[:-1]


def look_up(run, binary, addresses, *, root="/", unwind_start=0, **options):
    """A list of frames, outermost first, for each address."""
    requests = "".join(f"{address:x} {unwind_start:x}\n" for address in addresses)
    answers = parse_answers(run(driver(), binary, root, stdin=requests, **options).stdout)
    assert len(answers) == len(addresses)
    return answers


def names_at(run, binary, addresses, **options):
    """The name of the real function at each address, or ""."""
    return [frames[0].name for frames in look_up(run, binary, addresses, **options)]


class Session:
    """Asks one question at a time, so that a test can change things in between."""

    def __init__(self, run, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._popen = run.start(driver(), *arguments, **pipes).popen

    def ask(self, address):
        """The fields of each line of the answer."""
        self._popen.stdin.write(b"%x\n" % address)
        self._popen.stdin.flush()
        lines = iter(lambda: self._popen.stdout.readline().decode().rstrip("\n"), "")
        return [line.split("\t") for line in lines]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._popen.communicate(timeout=60)
        assert self._popen.returncode == 0
