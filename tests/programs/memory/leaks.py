"""Known leaks in C and in small objects, a passing spike, and churn. It prints the truth."""

import ctypes
import json
import sys

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
kept = [None] * 200_000
LARGE = 8 << 20


def leak_in_c():
    for _ in range(20):
        libc.malloc(16_000)


def leak_objects(first):
    for index in range(first, first + 2_000):
        kept[index] = b"x" * (100 + index % 2)


def spike():
    passing = [None] * 300_000
    index = 0
    while index < len(passing):
        passing[index] = b"y" * (300 + index % 2)
        index += 1


def churn():
    size = 400
    for _ in range(10_000):
        b"z" * size


def large_once():
    return bytes(LARGE)


def main():
    for step in range(100):
        leak_in_c()
        leak_objects(2_000 * step)
        churn()
        if step == 49:
            spike()
    kept.append(large_once())
    header = sys.getsizeof(b"")
    truth = {
        "leak_in_c": 100 * 20 * 16_000,
        "leak_objects": 200_000 * (100.5 + header),
        "spike": 300_000 * (308.5 + header),
        "churn": 100 * 10_000 * (400 + header),
    }
    print(json.dumps(truth))


main()
