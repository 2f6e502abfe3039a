"""Runs the scene that the first argument names."""

import asyncio
import inspect
import mmap
import multiprocessing
import os
import sys
import threading
import time

import workload


def spin(seconds=0.2):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(10000):  # the hot line
            pass


def from_native_thread():
    spin()


def native_thread():
    workload.call_in_thread(from_native_thread)


def worker(_=None):
    workload.compute(0.15)


def pool():
    with multiprocessing.get_context(sys.argv[2]).Pool(2) as workers:
        workers.map(worker, range(2), chunksize=1)


def fork_and_wait():
    if os.fork() == 0:
        worker()
        os._exit(0)
    os.wait()


def fork_from_thread():
    thread = threading.Thread(target=fork_and_wait)
    thread.start()
    thread.join()


def first_thread():
    spin(0.1)


def second_thread():
    spin(0.1)


def threads():
    started = [threading.Thread(target=target) for target in (first_thread, second_thread) * 2]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def descend(depth):
    return descend(depth - 1) if depth else spin()


def descend_through_c(depth):
    return workload.call(lambda: descend_through_c(depth - 1)) if depth else spin()


def recursion():
    sys.setrecursionlimit(10000)
    globals()[sys.argv[2]](int(sys.argv[3]))


def generator():
    yield spin(0.1)


async def inner_coroutine():
    await asyncio.sleep(0)
    spin(0.1)


async def outer_coroutine():
    await inner_coroutine()


def generators():
    list(generator())
    asyncio.run(outer_coroutine())


def names():
    for name in ("größe", "計算", "𠀋"):
        scope = {"spin": spin}
        exec(compile(f"def {name}(): spin(0.05)\n{name}()", "données.py", "exec"), scope)


def even():
    spin(0.04)


def odd():
    spin(0.04)


def replaced_code():
    """Each function is freed before the next is made, which then gets the same addresses."""
    padding = "x" * int(sys.argv[2])
    for number in range(10, 18):
        name = f"made_{padding}{number}"
        scope = {"witness": (even, odd)[number % 2]}
        exec(compile(f"def {name}(): witness()", f"{padding}/file_{number}.py", "exec"), scope)
        scope[name]()
        scope.clear()


def map_interpreter_again():
    """One page of its file, all of its code, all of it, and a page before a table of objects."""
    with open("/proc/self/maps") as maps:
        rows = [line.split() for line in maps if " r-xp " in line]
    place, _, offset, *_, path = max(rows, key=lambda row: "libpython" in row[-1])
    start, end = (int(address, 16) for address in place.split("-"))
    access = (mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)
    parts = [(mmap.PAGESIZE, int(offset, 16)), (end - start, int(offset, 16)), (0, 0)]
    with open(path, "rb") as file:
        mappings = [mmap.mmap(file.fileno(), size, *access, offset=at) for size, at in parts]
        return [*mappings, workload.map_before_table((file.fileno(), int(offset, 16)))]


def mapped_again():
    mappings = map_interpreter_again()
    print("ready", len(mappings), flush=True)
    spin(float(sys.argv[2]))


def remainder(number):
    return number * number % 7


def arithmetic():
    while time.thread_time() < 0.5:
        total = 0
        for number in range(20000):
            total += remainder(number) if number % 3 else len(str(number))


def in_subinterpreter():
    source = inspect.getsource(spin)
    workload.run_in_subinterpreter(f"import time\n{source}\ndef inside(): spin()\ninside()")


def builtin():
    numbers = [i * 7919 % 100003 for i in range(100000)]
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        sorted(numbers)


def serve():
    threading.Thread(target=spin, args=(100,), daemon=True).start()
    print("ready", flush=True)
    while True:
        worker()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
