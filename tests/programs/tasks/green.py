"""Greenlets of gevent. With an argument they wait for good, and otherwise it prints their times."""

import json
import sys
import time

import gevent  # type: ignore[import-untyped]

spent = {"nap": 0.0, "compute": 0.0}


def nap(seconds: float) -> None:
    gevent.sleep(seconds)


def compute(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def worker() -> None:
    for _ in range(4):
        for work, seconds in (nap, 0.3), (compute, 0.2):
            start = time.monotonic()
            work(seconds)
            spent[work.__name__] += time.monotonic() - start


def through_c() -> None:
    list(map(nap, [1000]))


def blocks() -> None:
    print("ready", flush=True)
    time.sleep(1000)


def main() -> None:
    idle = gevent.spawn(through_c)
    idle.name = "idle"
    gevent.sleep(0.3)
    if sys.argv[1:]:
        gevent.spawn(blocks).join()
    gevent.spawn(worker).join()
    print(json.dumps(spent))


main()
