"""Has each thread of `threading` sampled from its first instruction of the user's code.

A library loaded by dlopen() does not see threads start, and its search for them misses short
ones. threading.setprofile() belongs to the user, and a wrapper around run() would be in every
stack. So this extends a method that each new thread calls, and returns from, before run().
Should a later Python lack that method, the search still finds the threads.
"""

from __future__ import annotations

import threading

from . import _library

_METHOD = "_set_native_id"
_original = getattr(threading.Thread, _METHOD, None)


def _announce(thread: threading.Thread) -> None:
    if _original:
        _original(thread)
    _library.add_thread()


def _replace(old: object, new: object) -> None:
    if _original and getattr(threading.Thread, _METHOD) is old:
        setattr(threading.Thread, _METHOD, new)


def watch() -> None:
    _replace(_original, _announce)


def unwatch() -> None:
    _replace(_announce, _original)
