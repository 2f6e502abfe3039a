"""Has the workers of multiprocessing join a region, also those that are not forked from it.

A new Process copies the configuration of the current one, and `spawn` and `forkserver` pickle that
for the worker. So an entry in it can load the library there, with no change to the environment.
A worker that has no such entry is sampled from outside, at a lower rate.
"""

from __future__ import annotations

import multiprocessing
from typing import Any

from . import _files, _library

_KEY = "stackwell"
# It needs no import of this package, and whatever goes wrong, the worker must still do its work.
_JOIN = """\
try:
    import ctypes
    ctypes.CDLL(library).stackwell_private_join(invitation, ctypes.c_size_t(len(invitation)))
except Exception:
    pass
"""


class _Invitation:
    def __init__(self) -> None:
        self._names = {"library": str(_files.library()), "invitation": _library.invitation()}

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (_JOIN, self._names)


def _configuration() -> dict[str, Any]:
    return getattr(multiprocessing.current_process(), "_config", {})


def invite() -> None:
    _configuration()[_KEY] = _Invitation()


def withdraw() -> None:
    _configuration().pop(_KEY, None)
