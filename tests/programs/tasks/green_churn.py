"""Short greenlets of two colours take each other's addresses."""

import itertools
import time

import gevent  # type: ignore[import-untyped]


def work(pause: float) -> None:
    gevent.sleep(pause)
    sum(range(10000))


def red_child(pause: float) -> None:
    work(pause)


def blue_child(pause: float) -> None:
    work(pause)


def client(seed: int) -> None:
    for turn in itertools.count(seed):
        if time.process_time() > 1:
            break
        name, function = ("red", red_child) if turn * turn % 7 < 2 else ("blue", blue_child)
        child = gevent.Greenlet(function, turn % 5 / 2000)
        child.name = name
        child.start()
        child.join()


gevent.joinall([gevent.spawn(client, seed) for seed in range(6)])
