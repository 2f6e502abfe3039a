"""stackwell.h through ctypes, which serves every version of Python and leaves the GIL as it is.

The library has one message for all threads, so the caller must make one call at a time.
"""

from __future__ import annotations

import ctypes
import errno
import functools
import os
from pathlib import Path
from typing import NamedTuple, Sequence

from . import _files

ALL_FRAMES = 1
LINES = 2
NO_SOURCE = 4
WALL = 8
FREQUENCY_MAX = 10**9


class Options(NamedTuple):
    frequency: int | None
    format: str | None
    all_frames: bool
    lines: bool
    source: bool
    wall: bool

    def check(self) -> None:
        """Refuses what ctypes would silently cut or wrap around."""
        if not isinstance(self.frequency, (int, type(None))):
            raise TypeError(f"frequency must be a whole number, not {self.frequency!r}")
        if self.frequency is not None and not 0 < self.frequency <= FREQUENCY_MAX:
            raise ValueError(
                f"a frequency of {self.frequency} is out of range\n"
                "Give samples per second, such as 99."
            )
        if not isinstance(self.format, (str, type(None))):
            raise TypeError(f"format must be a name such as 'html', not {self.format!r}")


class _COptions(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("frequency", ctypes.c_uint),
        ("flags", ctypes.c_uint),
        ("format", ctypes.c_char_p),
        ("more_paths", ctypes.POINTER(ctypes.c_char_p)),
    )


@functools.lru_cache(maxsize=None)
def _load() -> ctypes.CDLL:
    library = ctypes.CDLL(str(_files.library()))
    library.stackwell_start.argtypes = (ctypes.c_char_p, ctypes.POINTER(_COptions))
    library.stackwell_message.restype = ctypes.c_char_p
    library.stackwell_private_location.restype = ctypes.c_char_p
    return library


def _c_string(text: str | Path) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{str(text)!r} holds a null character")
    return encoded


def _message() -> str:
    message: bytes = _load().stackwell_message()
    return message.decode(errors="replace").strip("\n")


def _failure(number: int, invalid: type[Exception]) -> Exception:
    """`invalid` is what EINVAL means for the call."""
    message = _message()
    # A summary may come first; the cause is the program's last word.
    message = ("\n" + message).rpartition("\nstackwell: ")[2].strip().replace("\n  ", "\n")
    if number in (errno.EALREADY, errno.EBUSY):
        return RuntimeError(message)
    return invalid(message) if number == errno.EINVAL else OSError(number, message)


def start(paths: Sequence[Path], options: Options) -> None:
    first, *others = map(_c_string, paths)
    structure = _COptions(
        size=ctypes.sizeof(_COptions),
        frequency=options.frequency or 0,
        flags=(ALL_FRAMES if options.all_frames else 0)
        | (LINES if options.lines else 0)
        | (0 if options.source else NO_SOURCE)
        | (WALL if options.wall else 0),
        format=None if options.format is None else _c_string(options.format),
        more_paths=(ctypes.c_char_p * (len(others) + 1))(*others),
    )
    if result := _load().stackwell_start(first, structure):
        raise _failure(-result, ValueError)


def stop() -> str:
    """Returns the summary."""
    if result := _load().stackwell_stop():
        raise _failure(-result, RuntimeError)
    return _message()


def location_of(path: Path) -> Path:
    """After `stop`: where an output is, which differs if it had to leave another file alone."""
    asked = _c_string(path)  # the answer can point into it
    return Path(os.fsdecode(_load().stackwell_private_location(asked)))


def invitation() -> bytes:
    """What another process needs to join the region that is running."""
    address = ctypes.c_void_p()
    size = _load().stackwell_private_invitation(ctypes.byref(address))
    return ctypes.string_at(address, size)
