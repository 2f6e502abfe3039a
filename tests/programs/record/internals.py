"""Work for the GIL, the collector and the builtins. The first argument chooses a scene."""

import functools
import gc
import hashlib
import itertools
import json
import re
import sys
import threading
import time
from typing import Callable


def repeat(work: Callable[[], object], seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        work()


def hold() -> None:
    for _ in range(100000):
        pass


def release(data: bytes = bytes(4 << 20)) -> None:
    hashlib.sha256(data)


def start(name: str, work: Callable[[], object], seconds: float) -> threading.Thread:
    thread = threading.Thread(target=repeat, args=(work, seconds), name=name)
    thread.start()
    return thread


class Finalized:
    def __init__(self) -> None:
        self.cycle = self

    def __del__(self) -> None:
        repeat(hold, float(sys.argv[2]) / 4)


def collect(seconds: float) -> None:
    """Prints the time of its collections. Allocation starts most of them."""
    spent = 0.0

    def note(phase: str, _: object) -> None:
        nonlocal spent
        spent += time.thread_time() * (1 if phase == "stop" else -1)

    gc.callbacks.append(note)
    Finalized()
    while spent < seconds:
        kept = [[[]] for _ in range(100000)]
        gc.collect()
        del kept
    gc.callbacks.remove(note)
    print(spent)


def in_turn() -> None:
    seconds = float(sys.argv[2])
    threads = []
    for name, work in ("the one that holds", hold), ("libère", release):
        threads.append(start(name, work, max(0.15, seconds / 2)))
        threads[-1].join()
    collect(seconds)


def contended() -> None:
    hog = start("hog", hold, 0.6)
    while hog.is_alive():
        time.sleep(0.001)


def red() -> None:
    repeat(time.time, 0.0005)


def blue() -> None:
    repeat(time.time, 0.0005)


def start_many(seed: int) -> None:
    for turn in itertools.takewhile(lambda _: time.process_time() < 1.5, itertools.count(seed)):
        work = red if turn * turn % 7 < 2 else blue
        thread = threading.Thread(target=work, name=work.__name__)
        thread.start()
        thread.join()


def churn() -> None:
    """Short threads of two colours take each other's addresses."""
    sys.setswitchinterval(0.0005)
    for seed in range(3):
        threading.Thread(target=start_many, args=(seed,)).start()
    while threading.active_count() > 1:
        time.sleep(0.1)


def parked() -> None:
    threading.Thread(target=repeat, args=(hold, 600), name="a name of more than 15 bytes").start()
    threading.Thread(target=time.sleep, args=(600,), name="sleeper").start()
    print("ready", flush=True)


def builtins() -> None:
    words = [str(number * 7919 % 20011) for number in range(20000)]
    text = json.dumps(words)
    pattern = re.compile(r"(?:.\d*., )*.*")
    repeat(functools.partial(sorted, words), 0.1)
    repeat(lambda: json.loads(text), 0.1)
    repeat(lambda: pattern.fullmatch(text, 1), 0.1)
    repeat(lambda: "absent" in words, 0.1)


globals()[sys.argv[1]]()
