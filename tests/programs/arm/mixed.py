"""Python and C in turn, on two threads. It imports little, since the guests are slow."""

import time

import workload


def spin():
    end = time.thread_time() + 1.5
    while time.thread_time() < end:
        for _ in range(10000):
            pass


def from_native_thread():
    spin()


def on_main_thread():
    workload.compute(1.5)


on_main_thread()
workload.call_in_thread(from_native_thread)
