"""Python whose every call is known. What it prints must not depend on being traced."""

import os
import sys
import threading

import myext


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def thrower(depth):
    if depth:
        thrower(depth - 1)
    raise ValueError


def recover():
    pass


def catcher():
    for _ in range(100):
        try:
            thrower(4)
        except ValueError:
            recover()


def in_generator():
    pass


def generator():
    for _ in range(5):
        in_generator()
        yield


class Pause:
    def __await__(self):
        yield


async def coroutine():
    await Pause()
    await Pause()


def suspending():
    for _ in generator():
        pass
    unfinished = generator()
    next(unfinished)
    unfinished.close()
    generator()  # never started
    for _ in coroutine().__await__():
        pass


def in_thread():
    pass


def worker():
    for _ in range(1000):
        in_thread()


def threads():
    all_threads = [threading.Thread(target=worker) for _ in range(4)]
    for thread in all_threads:
        thread.start()
    for thread in all_threads:
        thread.join()


def called_back():
    myext.work(2)


def failing_callback():
    raise KeyError


def from_c_thread():
    pass


def after_c():
    pass


def mixed():
    for _ in range(100):
        myext.work(10)
        after_c()
        myext.call_back(called_back)
    try:
        myext.call_back(failing_callback)
    except KeyError:
        after_c()
    myext.call_in_thread(from_c_thread)


def in_child():
    pass


def forks():
    sys.stdout.flush()
    child = os.fork()
    if not child:
        in_child()
        os._exit(0)
    os.waitpid(child, 0)


def short_lived_code():
    """Each code object gets the address of the one before."""
    for name in "one", "two", "one":
        exec(f"def {name}(): pass\n{name}()", {})


def under_own_profiler():
    pass


def own_profiler():
    seen = []
    print(sys.getprofile(), sys.gettrace())
    sys.setprofile(lambda frame, event, _: seen.append((event, frame.f_code.co_name)))
    under_own_profiler()
    sys.setprofile(None)
    print(seen)


def descend(depth):
    return descend(depth - 1) + 1 if depth else 0


def endless(calls):
    calls[0] += 1
    endless(calls)


def deep():
    calls = [0]
    try:
        endless(calls)
    except RecursionError:
        print(calls[0])
    sys.setrecursionlimit(200_000)
    print(descend(100_000 if sys.version_info >= (3, 11) else 3000))


forks()
print(fibonacci(15))
catcher()
suspending()
threads()
mixed()
short_lived_code()
own_profiler()
deep()
