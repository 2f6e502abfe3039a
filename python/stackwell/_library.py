"""libstackwell.so through ctypes, which serves every Python and leaves the GIL as it is.

The library has one message for all threads, so the caller must make one call at a time.
"""

from __future__ import annotations

import ctypes
import errno
import functools
import itertools
import os
from pathlib import Path
from typing import NamedTuple, Sequence

from . import _files

FREQUENCY_MAX = 10**9


class Options(NamedTuple):
    frequency: int | None
    format: str | None
    all_frames: bool
    lines: bool
    source: bool
    wall: bool
    memory: bool
    calls: bool

    def check(self) -> None:
        """Refuses a wrong value at once, and not only when a decorated function is called."""
        if not isinstance(self.frequency, (int, type(None))):
            raise TypeError(f"frequency must be a whole number, not {self.frequency!r}")
        if self.frequency is not None and not 0 < self.frequency <= FREQUENCY_MAX:
            raise ValueError(
                f"a frequency of {self.frequency} is out of range\n"
                "Give samples per second, such as 99."
            )
        if not isinstance(self.format, (str, type(None))):
            raise TypeError(f"format must be a name such as 'html', not {self.format!r}")

    def arguments(self) -> list[str]:
        """The same as options of `stackwell record`."""
        words = [] if self.frequency is None else [f"--freq={self.frequency:d}"]
        if self.format is not None:
            words.append(f"--to={self.format}")
        flags = {
            "--all-frames": self.all_frames,
            "--lines": self.lines,
            "--no-source": not self.source,
            "--wall": self.wall,
            "--memory": self.memory,
            "--calls": self.calls,
        }
        return words + [flag for flag, is_set in flags.items() if is_set]


@functools.lru_cache(maxsize=None)
def _load() -> ctypes.CDLL:
    library = ctypes.CDLL(str(_files.library()))
    library.stackwell_message.restype = ctypes.c_char_p
    library.stackwell_private_location.restype = ctypes.c_char_p
    library.stackwell_private_failure.restype = ctypes.c_char_p
    library.stackwell_private_warning.restype = ctypes.c_char_p
    library.stackwell_private_warning.argtypes = (ctypes.c_size_t,)
    library.stackwell_stop.argtypes = ()  # the first look-up is a call that a region would count
    return library


def _c_string(text: str | Path) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{str(text)!r} holds a null character")
    return encoded


def _text(message: bytes) -> str:
    return message.decode(errors="replace").strip("\n")


def _failure(number: int, invalid: type[Exception]) -> Exception:
    """`invalid` is what EINVAL means for the call."""
    message = _text(_load().stackwell_private_failure())
    if number in (errno.EALREADY, errno.EBUSY):
        return RuntimeError(message)
    return invalid(message) if number == errno.EINVAL else OSError(number, message)


def start(paths: Sequence[Path], unlisted: Path | None, options: Options) -> None:
    """`unlisted` is one more output, which the summary does not name."""
    words: list[str | Path] = ["stackwell", "record", "--serve", *options.arguments()]
    for path in paths:
        words += ["--output", path]
    if unlisted:
        words += ["--output", unlisted, "--unlisted", unlisted]
    arguments = (ctypes.c_char_p * (len(words) + 1))(*map(_c_string, words))
    if result := _load().stackwell_private_start(arguments):
        raise _failure(-result, ValueError)


def hook_python() -> None:
    """After `start`: from now on, a region counts the calls of all but this package's functions."""
    _load().stackwell_private_hook_python(_c_string(__file__.rpartition("/")[0]))


def stop() -> tuple[str, list[str]]:
    """Returns the summary and the warnings."""
    library = _load()
    if result := library.stackwell_stop():
        raise _failure(-result, RuntimeError)
    warnings = itertools.takewhile(bool, map(library.stackwell_private_warning, itertools.count()))
    return _text(library.stackwell_message()), list(map(_text, warnings))


def location_of(path: Path) -> Path:
    """After `stop`: where an output is, which differs if it had to leave another file alone."""
    asked = _c_string(path)  # the answer can point into it
    return Path(os.fsdecode(_load().stackwell_private_location(asked)))


def invitation() -> bytes:
    """What another process needs to join the region that is running."""
    address = ctypes.c_void_p()
    size = _load().stackwell_private_invitation(ctypes.byref(address))
    return ctypes.string_at(address, size)
