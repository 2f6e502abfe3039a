"""Has the workers of multiprocessing join a region, also those that are not forked from it.

Every worker inherits its parent's authentication key, which `spawn` and `forkserver` pickle for it.
During a region, copyreg has the key pickled with a state whose unpickling loads the library. The
key stays as it is, and so does the environment. A worker that does not join is sampled from
outside, at a lower rate.
"""

from __future__ import annotations

import copyreg
from typing import Any

from . import _files, _library

# It needs no import of this package, and whatever goes wrong, the worker must still do its work.
_JOIN = """\
try:
    import ctypes
    ctypes.CDLL(library).stackwell_private_join(invitation, ctypes.c_size_t(len(invitation)))
except Exception:
    pass
"""


class _Invitation:
    """Unpickles to None, which as a state sets nothing."""

    def __init__(self) -> None:
        self._names = {"library": str(_files.library()), "invitation": _library.invitation()}

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (_JOIN, self._names)


def key_type() -> type[bytes]:
    import multiprocessing  # takes milliseconds, which `python -m stackwell` need not pay

    return type(multiprocessing.current_process().authkey)


def invite() -> None:
    invitation = _Invitation()

    def reduce(key: bytes) -> Any:
        """The key's own method still refuses to pickle it for anything but a new worker."""
        return (*key.__reduce__(), invitation)

    copyreg.pickle(key_type(), reduce)


def withdraw() -> None:
    copyreg.dispatch_table.pop(key_type(), None)
