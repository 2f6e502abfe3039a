"""How long the terminal browser takes to open 100,000 distinct stacks, and to answer each key."""

import os
import pty
import random
import subprocess
import tempfile
import termios
import time
from pathlib import Path

from common import STACKWELL

STACKS, DEPTH, FUNCTIONS = 100_000, 30, 20_000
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


def write_stacks(path: Path) -> None:
    """Each stack branches off an earlier one, as in a real program."""
    chance = random.Random(1)
    stacks = [["app", "main"]]
    with path.open("w") as file:
        for _ in range(STACKS):
            start = chance.choice(stacks)[: chance.randrange(2, DEPTH)]
            rest = [f"function_{chance.randrange(FUNCTIONS)}" for _ in range(DEPTH - len(start))]
            stacks.append(start + rest)
            file.write(f"{';'.join(stacks[-1])} {chance.randrange(1, 20)}\n")


def seconds_to_answer(terminal: int, keys: str) -> float:
    """The help page comes up only once the keys before it have been dealt with."""
    start = time.monotonic()
    os.write(terminal, f"{keys}?".encode())
    for awaited, then in ((b"annotated source", b"q"), (b"quit", b"")):
        seen = b""
        while awaited not in seen:
            seen += os.read(terminal, 1 << 16)
        os.write(terminal, then)
    return time.monotonic() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "many.folded"
        write_stacks(path)
        command = [STACKWELL, "report", str(path)]
        start = time.monotonic()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        plain = time.monotonic() - start

        terminal, its_end = pty.openpty()
        termios.tcsetwinsize(terminal, (50, 160))
        environment = os.environ | {"TERM": "xterm"}
        with subprocess.Popen(command, stdin=its_end, stdout=its_end, env=environment):
            opening = seconds_to_answer(terminal, "")
            print(f"open: {opening:.2f} s, {opening / plain:.2f} times the plain report")
            for name, keys in KEYS.items():
                print(f"{name}: {1000 * seconds_to_answer(terminal, keys):.0f} ms")
            os.write(terminal, b"q")


if __name__ == "__main__":
    main()
