"""Programs with asyncio tasks: `scenes.py SCENE [uvloop | pure]`. They run on every version."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import json
import os
import sys
import threading
import time
import types
from collections import Counter
from typing import Any, AsyncIterator, Coroutine, Generator, Iterator

FOREVER = 1000
spent: dict[str, float] = Counter()  # type: ignore[assignment]


def named(name: str, coroutine: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
    return asyncio.create_task(coroutine, name=name)


@contextlib.contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.monotonic()
    yield
    spent[name] += time.monotonic() - start


def compute(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


async def query() -> None:
    await asyncio.sleep(0.3)


async def fetch() -> None:
    await asyncio.sleep(0.1)


async def request() -> None:
    with timed("query"):
        await query()
    with timed("fetch"):
        await asyncio.gather(named("fetcher", fetch()))
    with timed("compute"):
        compute(0.1)


async def shares() -> None:
    for _ in range(5):
        await named("request", request())
    print(json.dumps(spent))


async def leaf() -> None:
    await asyncio.sleep(FOREVER)


async def by_await() -> None:
    await named("awaited", leaf())


async def by_gather() -> None:
    await asyncio.gather(named("gathered", leaf()), asyncio.gather(named("nested", leaf())))


async def by_wait() -> None:
    task = named("waited", leaf())
    task.add_done_callback(print)
    await asyncio.wait([task])


async def by_wait_for() -> None:
    await asyncio.wait_for(asyncio.shield(named("shielded", leaf())), FOREVER)


async def by_as_completed() -> None:
    for result in asyncio.as_completed([named("completing", leaf())]):
        await result


async def by_group() -> None:
    async with asyncio.TaskGroup() as group:
        group.create_task(leaf(), name="grouped")


async def gives_up() -> None:
    task = named("abandoned", leaf())
    await asyncio.wait([task], timeout=0)
    await leaf()


@types.coroutine
def old_style() -> Generator[Any, Any, None]:
    yield from leaf().__await__()


async def rows() -> AsyncIterator[int]:
    yield 1
    await old_style()


async def iterates(label: str, *more: int) -> None:
    async for row in rows():
        more += (row,)


async def in_ring(others: list[asyncio.Task[None]], position: int) -> None:
    await others[position]


async def in_thread(started: threading.Event) -> None:
    named("in-thread", leaf())
    await asyncio.sleep(0)
    asyncio.get_running_loop().call_soon(started.set)
    await leaf()


def block() -> None:
    print("ready", flush=True)
    time.sleep(FOREVER)


async def blocks() -> None:
    named("unstarted", leaf())
    block()


async def tree() -> None:
    """It ends up with a task that blocks the loop."""
    started = threading.Event()
    threading.Thread(target=asyncio.run, args=(in_thread(started),), daemon=True).start()
    started.wait()
    parents = [by_await, by_gather, by_wait, by_wait_for, by_as_completed, gives_up]
    tasks = [named(each.__name__, each()) for each in parents]
    if hasattr(asyncio, "TaskGroup"):
        tasks.append(named("by_group", by_group()))
    tasks += [named("iterates", iterates("x", 5)), named("done", asyncio.sleep(0))]
    tasks += [named(f"idle-{number}", leaf()) for number in range(12)]
    ring: list[asyncio.Task[None]] = []
    ring += [named("ring", in_ring(ring, 1)), named("ring", in_ring(ring, 0))]
    for _ in range(10):
        await asyncio.sleep(0)
    await named("blocks", blocks())


def red_work() -> None:
    sum(range(300))


def blue_work() -> None:
    sum(range(300))


async def red_child(pause: float) -> None:
    await asyncio.sleep(pause)
    for _ in range(30):
        red_work()


async def blue_child(pause: float) -> None:
    await asyncio.sleep(pause)
    for _ in range(30):
        blue_work()


async def red_parent(pause: float) -> None:
    await asyncio.gather(named("red", red_child(pause)), named("red", red_child(0)))


async def blue_parent(pause: float) -> None:
    await asyncio.gather(named("blue", blue_child(pause)), named("blue", blue_child(0)))


async def client(seed: int) -> None:
    for turn in itertools.count(seed):
        if time.process_time() > 0.7:
            break
        pause = turn % 5 / 2000
        is_red = turn * turn % 7 < 2
        await (named("red", red_parent(pause)) if is_red else named("blue", blue_parent(pause)))


async def churn() -> None:
    """Short tasks of two colours take each other's addresses."""
    await asyncio.gather(*map(client, range(6)))


async def dozes() -> None:
    with timed("first"):
        await first_nap()
    with timed("second"):
        await second_nap()


async def first_nap() -> None:
    await asyncio.sleep(1.2)


async def second_nap() -> None:
    await asyncio.sleep(0.8)


async def crowd() -> None:
    """One task moves on among many that never do, and a forked child has copies of them all."""
    idle = [named("idle", leaf()) for _ in range(500)]
    await asyncio.sleep(0)
    if not (child := os.fork()):
        time.sleep(1)
        os._exit(0)
    await named("dozes", dozes())
    os.waitpid(child, 0)
    print(json.dumps({**spent, "idle": len(idle), "pid": os.getpid()}))


def main() -> None:
    variant = sys.argv[2:]
    loop = __import__("uvloop").new_event_loop() if variant == ["uvloop"] else None
    loop = loop or asyncio.new_event_loop()
    if variant == ["pure"]:
        pure_task = vars(asyncio.tasks)["_PyTask"]
        loop.set_task_factory(
            lambda loop, coroutine, **rest: pure_task(coroutine, loop=loop, **rest)
        )
    loop.run_until_complete(loop.create_task(globals()[sys.argv[1]](), name="main"))
    sys.stdout.flush()
    os._exit(0)


main()
