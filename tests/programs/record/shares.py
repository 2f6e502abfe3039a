"""Spends CPU time in five known stacks, and prints how much went to each."""

import json
import sys
import time

import workload

UNIT = float(sys.argv[1])


def pure():
    end = time.thread_time() + 3 * UNIT
    while time.thread_time() < end:
        total = 0
        for i in range(5000):
            total += i * i % 7


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def calls():
    end = time.thread_time() + 2 * UNIT
    while time.thread_time() < end:
        fibonacci(16)


def native():
    workload.compute(2 * UNIT)


def callback():
    workload.read_zeros(2 * UNIT)


def round_trip():
    workload.call(callback)


def tiny():
    return 1


def crossings():
    end = time.thread_time() + UNIT
    while time.thread_time() < end:
        for _ in range(2000):
            workload.call(tiny)


def main():
    spent = {}
    for _ in range(4):
        for phase in (pure, calls, native, round_trip, crossings):
            start = time.thread_time()
            phase()
            spent[phase.__name__] = spent.get(phase.__name__, 0) + time.thread_time() - start
    print(json.dumps(spent))


main()
