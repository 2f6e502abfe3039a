"""For Nuitka: compiled functions that call, and are called by, other kinds of code."""

import asyncio
import ctypes
import json
import time


def spin(*_):
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        for _ in range(10000):
            pass
    return 0


def descend(depth):
    return descend(depth - 1) if depth else spin()


def through_python():
    json.dumps(object(), default=spin)


def through_c():
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(spin)
    ctypes.CDLL(None).bsearch(None, b"a", 1, 1, compare)


def generator():
    yield spin()


async def inner_coroutine():
    await asyncio.sleep(0)
    spin()


async def outer_coroutine():
    await inner_coroutine()


def main():
    descend(3)
    through_python()
    through_c()
    list(generator())
    asyncio.run(outer_coroutine())


main()
