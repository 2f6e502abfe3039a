"""Spends known CPU times in Python, in C and in the kernel, and in short children.

Prints those and the kernel's total as a dict, since to import json takes a guest seconds.
The argument is the seconds for each part.
"""

import os
import sys
import time

import workload

SECONDS = float(sys.argv[1])


def repeat(work):
    start = time.thread_time()
    while time.thread_time() < start + SECONDS:
        work()
    return time.thread_time() - start


def in_python():
    for _ in range(100000):
        pass


def in_c():
    workload.compute(0.02)


def in_kernel():
    workload.read_zeros(0.02)


def in_child():
    workload.compute(0.1)


def descend(depth):
    """Deeper than the walker goes in one of its inner loops."""
    return descend(depth - 1) if depth else workload.call(lambda: repeat(in_python))


spent = {"in_kernel": repeat(in_kernel), "in_c": repeat(in_c), "in_python": descend(600)}
for _ in range(3):
    if os.fork() == 0:
        in_child()
        os._exit(0)
    os.wait()
with open("/proc/self/stat") as stat:
    children = sum(map(int, stat.read().split()[15:17])) / os.sysconf("SC_CLK_TCK")
spent["total"] = time.process_time() + children
print(spent, flush=True)
os._exit(0)
