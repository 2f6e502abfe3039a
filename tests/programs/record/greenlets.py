"""Greenlets that begin deep in a stack, which the main one then leaves and writes over."""

import time

from greenlet import getcurrent, greenlet

MAIN = getcurrent()


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


def at_depth(depth, function):
    """Each level goes through C, and so takes room on the native stack."""
    return next(map(at_depth, [depth - 1], [function])) if depth else function()


def first_work():
    spin(0.002)


def second_work():
    spin(0.002)


def first():
    while True:
        MAIN.switch()
        first_work()


def second():
    while True:
        MAIN.switch()
        at_depth(2, second_work)


def bounce():
    while True:
        at_depth(3, MAIN.switch)


def main():
    workers = [greenlet(first), greenlet(second), greenlet(bounce)]
    for depth, worker in zip((6, 1, 3), workers):
        at_depth(depth, worker.switch)
    for turn in range(80):
        for worker in workers:
            at_depth(turn % 8, worker.switch)
        for _ in range(1000):
            workers[2].switch()


main()
