"""Runs code that is ever new, at the bottom of stacks that are ever new."""

import itertools
import random


def left(depth, work):
    return random.choice((left, right))(depth - 1, work) if depth else work()


def right(depth, work):
    return random.choice((left, right))(depth - 1, work) if depth else work()


for number in itertools.count():
    scope = {}
    exec(f"def work_{number}(): return sum(range(50000))", scope)
    left(300, scope[f"work_{number}"])
