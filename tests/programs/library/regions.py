"""Uses the Python package. The argument names the scene to play."""

import asyncio
import inspect
import multiprocessing
import os
import shutil
import sys
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import stackwell


def burn(seconds):
    end = time.thread_time() + seconds
    # Reading the clock is system time, which is sampled only at the kernel's tick.
    while time.thread_time() < end:
        sum(range(20000))


def first(seconds=0.2):
    burn(seconds)


def second():
    burn(0.2)


def third():
    burn(1)


def outside():
    burn(0.03)


def failure_of(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except Exception as failure:
        return f"{type(failure).__name__}: {failure}"
    raise AssertionError(f"{call.__name__}{arguments} did not fail")


def in_thread(target, *arguments):
    thread = threading.Thread(target=target, args=arguments)
    thread.start()
    return thread


def repeated():
    outside()
    with stackwell.profile(Path("first.folded")) as result:
        in_thread(second).join()
        first()
    assert result.paths == (Path("first.folded").absolute(),)
    outside()
    stackwell.start(b"second.folded", "second é.html", lines=True, source=False, frequency=200)
    second()
    assert "complete" in stackwell.stop().summary
    print(getattr(sys, "_is_gil_enabled", lambda: True)())


def options():
    with stackwell.profile("out.txt", format="folded", all_frames=True):
        first()


def threads():
    go = threading.Event()
    older = in_thread(lambda: (go.wait(), second()))
    threading.setprofile(hook := lambda *event: None)
    hooks = []
    before = dict(vars(threading.Thread))
    with stackwell.profile("out.folded"):
        in_thread(lambda: hooks.append(sys.getprofile())).join()
        threading.setprofile(None)
        go.set()
        older.join()
        for _ in range(40):
            in_thread(first, 0.01).join()
    assert hooks == [hook]
    assert dict(vars(threading.Thread)) == before


def workers():
    context = multiprocessing.get_context(sys.argv[2])
    with ProcessPoolExecutor(1, context) as older:
        older.submit(outside).result()
        with stackwell.profile("out.folded"):
            with ProcessPoolExecutor(2, context) as pool:
                list(pool.map(first, [0.2, 0.2]))
            process = context.Process(target=second)
            process.start()
            process.join()
            older.submit(third).result()
    after = context.Process(target=outside)
    after.start()
    after.join()
    assert (process.exitcode, after.exitcode) == (0, 0)


def decorated():
    @stackwell.profile("recursive.folded")
    def recursive(depth):
        """Its own words."""
        first(0.1)
        return depth and 1 + recursive(depth - 1)

    @stackwell.profile("generator.folded")
    def generator():
        sent = yield 1
        first()
        yield sent

    @stackwell.profile("coroutine.folded")
    async def coroutine():
        await asyncio.sleep(0)
        first(0.1)
        return 3

    @stackwell.profile("stream.folded")
    async def stream():
        try:
            yield 1
        except KeyError:
            first()
            yield (yield 2)

    async def drive():
        assert await asyncio.gather(coroutine(), coroutine()) == [3, 3]
        items = stream()
        seen = [await items.asend(None), await items.athrow(KeyError()), await items.asend(5)]
        assert seen == [1, 2, 5]
        await items.aclose()

    assert (recursive(0), recursive(1), recursive.__doc__) == (0, 1, "Its own words.")
    items = generator()
    assert (next(items), items.send(7)) == (1, 7)
    items.close()
    asyncio.run(drive())
    assert inspect.iscoroutinefunction(coroutine)
    stackwell.profile(second)()


def misuse():
    print(failure_of(stackwell.stop))
    for path in ("missing/out.html", "out.unknown", "out.html\0.svg"):
        print(failure_of(stackwell.start, path))
    print(failure_of(stackwell.start, "out.html", frequency=-1))
    with stackwell.profile("out.folded"):
        print(failure_of(stackwell.start, "nested.html"))
        first()


def raising():
    def fail_in(path, action):
        with stackwell.profile(path):
            action()
            raise KeyError("mine")

    print(failure_of(fail_in, "out.folded", first))
    warnings.simplefilter("error")
    os.mkdir("gone")
    print(failure_of(fail_in, "gone/out.folded", lambda: shutil.rmtree("gone")))


def forked():
    with stackwell.profile("out.folded"):
        if os.fork() == 0:
            second()
            sys.exit()
        assert os.wait()[1] == 0
        first()


def unstopped():
    stackwell.start("out.folded")
    os.chdir("/")
    first()
    sys.exit(3)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
