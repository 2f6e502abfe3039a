"""Counts calls in regions. The argument names the scene to play."""

import asyncio
import importlib
import multiprocessing
import os
import sys
import threading
import time

import stackwell


def leaf() -> None:
    pass


def work(count: int) -> None:
    for _ in range(count):
        leaf()


class Table:
    def __getitem__(self, index: int) -> None:
        pass


def look_up() -> None:
    table = Table()
    for index in range(200):
        table[index]


def repeated() -> None:
    look_up()
    for number in 1, 2, 3:
        work(50)
        with stackwell.profile(f"{number}.data", calls=True):
            work(number)
            look_up()
        if number == 1:
            with stackwell.profile("sampled.data"):
                work(1_000_000)
    print(sys.version_info < (3, 12) or sys.monitoring.get_tool(4) is None)


def begin() -> None:
    stackwell.start("out.data", calls=True)


def outliving_its_starter() -> None:
    begin()
    end = time.process_time() + 0.05
    while time.process_time() < end:
        pass
    work(2)
    stackwell.stop()


def older_thread(go: threading.Semaphore) -> None:
    go.acquire()
    work(100)


def restless(stop: threading.Event) -> None:
    while not stop.is_set():
        leaf()


def threads() -> None:
    go, stop = threading.Semaphore(0), threading.Event()
    older = threading.Thread(target=older_thread, args=(go,))
    busy = threading.Thread(target=restless, args=(stop,))
    older.start()
    busy.start()
    for _ in range(3):
        with stackwell.profile("busy.data", calls=True):
            work(1)
    stop.set()
    busy.join()
    with stackwell.profile("out.data", calls=True):
        newer = threading.Thread(target=work, args=(10,))
        newer.start()
        go.release()
        older.join()
        newer.join()


def children() -> None:
    with stackwell.profile("out.data", calls=True):
        if os.fork() == 0:
            work(1)
            os._exit(0)
        os.wait()
        spawned = multiprocessing.get_context("spawn").Process(target=work, args=(10,))
        served = multiprocessing.get_context("forkserver").Process(target=work, args=(100,))
        for worker in spawned, served:
            worker.start()
            worker.join()


@stackwell.profile("out.data", calls=True)
async def handler() -> None:
    work(1)
    await asyncio.sleep(0)
    work(2)


def decorated() -> None:
    asyncio.run(handler())


def extension() -> None:
    with stackwell.profile("out.data", calls=True):
        myext = importlib.import_module("myext")
        myext.work(5)
    myext.work(50)
    with stackwell.profile("again.data", calls=True):
        myext.work(7)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
