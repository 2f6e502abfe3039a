"""Blocks with variables of every kind, and spins in a second thread. It prints what repr() says."""

from __future__ import annotations

import collections
import json
import threading
import time


class Loud:
    def __repr__(self) -> str:
        raise SystemExit("code was run")


def spin(mark: str, started: threading.Event) -> None:
    started.set()
    while True:
        pass


def hold(first: int, captured: str, *rest: float, flag: bool = True, **named: None) -> None:
    def inner() -> str:
        return captured

    numbers = [0, -1, 2**40, -(2**64) + 1, 0.1, 1e22, 100.0, 1.5e-7]
    texts = ("é€😀", "a\n\x1b[0m\\", b"\xff\0z", (1,), set(), frozenset({3}))
    table = {"key": {1: None}, 2: {4}}
    exact = {name: repr(value) for name, value in locals().items() if name != "inner"}
    long, many, huge = "x" * 1000, list(range(1000)), 10**100
    loud, kind, counts = Loud(), Loud, collections.Counter("a")
    ring: list[object] = []
    ring.append(ring)
    print(json.dumps(exact), "ready", sep="\n", flush=True)
    time.sleep(1000)
    unset = (long, many, huge, loud, kind, counts, numbers, texts, table)
    print(unset)


def recurse(depth: int) -> None:
    recurse(depth - 1) if depth else hold(7, "cell", 2.5, other=None)


spinning = threading.Event()
threading.Thread(target=spin, args=("spinner", spinning), daemon=True).start()
spinning.wait()
recurse(2)
