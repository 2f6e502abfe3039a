"""The browser of `report` on a terminal: how soon it opens, and answers each key."""

import contextlib
import functools
import os
import pty
import select
import termios
import time
from pathlib import Path

from harness.compare import Peer
from harness.rows import Figure, Goal, Result, Row
from harness.timing import Command, Running, cpu_seconds, start
from harness.tools import quote, settings
from subjects.files import RELEASED
from workloads import generated, profiles
from workloads.store import Input

ROUNDS = 3
TIMEOUT = 60
KEYS = {
    "expand": "\n",
    "expand all": "E",
    "collapse all": "C",
    "sort": "s",
    "filter": "/12\n",
    "zoom to a function": "o",
    "zoom out": "o",
    "call tree": "2",
    "modules": "3",
}


def seconds_to_answer(running: Running, terminal: int, keys: str) -> float:
    """The help page comes up only once the keys before it have been dealt with."""
    began = time.monotonic()
    os.write(terminal, f"{keys}?".encode())
    for awaited, then in ((b"annotated source", b"q"), (b"quit", b"")):
        seen = b""
        while awaited not in seen:
            if not select.select([terminal], [], [], TIMEOUT)[0]:
                raise running.fail("did not answer")
            seen += os.read(terminal, 1 << 16)
        os.write(terminal, then)
    return time.monotonic() - began


def visit(program: str, path: Path) -> dict[str, Figure]:
    """Opening, and each key."""
    with contextlib.ExitStack() as stack:
        terminal, its_end = pty.openpty()
        stack.callback(os.close, terminal)
        stack.callback(os.close, its_end)
        termios.tcsetwinsize(terminal, (50, 160))
        running = stack.enter_context(start(Command(f"{program} report {quote(path)}"), its_end))
        times, used = {}, 0.0
        for name, keys in {"open": "", **KEYS}.items():
            elapsed = seconds_to_answer(running, terminal, keys)
            used, before = cpu_seconds(running.pid), used
            times[name] = used - before, elapsed
        os.write(terminal, b"q")
        memory = running.finish().megabytes
    return {name: Figure(cpu, memory, elapsed) for name, (cpu, elapsed) in times.items()}


@functools.cache
def best_visits(path: Path) -> tuple[Peer, list[dict[str, Figure]]]:
    """Stackwell's, and then those of 0.2.1 if it is there."""
    peer = Peer(Command("released"))
    programs = ["stackwell", "released"] if peer.command else ["stackwell"]
    rounds = [[visit(name, path) for name in programs] for _ in range(settings.rounds or ROUNDS)]
    return peer, [
        {key: min((one[key] for one in visits), key=lambda one: one.value) for key in visits[0]}
        for visits in zip(*rounds, strict=True)
    ]


def measure(source: Input, steps: list[str], scale: float) -> Result:
    """The slowest of those steps."""
    peer, visits = best_visits(source(scale))
    slowest = [max((one[step] for step in steps), key=lambda one: one.value) for one in visits]
    theirs = slowest[1] if peer.command else None
    return peer.result(slowest[0], theirs, source.size(scale))


def browser_rows(suffix: str, what: str, source: Input) -> list[Row]:
    return [
        Row(
            f"browser-open{suffix}",
            f"The terminal browser opens {what}",
            functools.partial(measure, source, ["open"]),
            RELEASED,
            size_unit=source.unit,
            scales=(10,),
            goal=Goal(3, 6),
        ),
        Row(
            f"browser-key{suffix}",
            "The slowest of 9 keys, there and on a tenth of it",
            functools.partial(measure, source, list(KEYS)),
            RELEASED,
            size_unit=source.unit,
        ),
    ]


ROWS = [
    *browser_rows("", "100,000 generated stacks", generated.folded_stacks),
    *browser_rows("-tests", "CPython's tests at 20 kHz", profiles.old_recording),
]
