"""Regions: what begins and ends one, and what is known of it afterwards."""

from __future__ import annotations

import atexit
import contextlib
import os
import threading
from pathlib import Path
from typing import Any, Callable, Union, overload

from . import _decorator, _library, _notebook, _warnings, _workers
from ._decorator import Function

AnyPath = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]

DEFAULT_PATH = "stackwell.data"

# A process has one region at a time. The lock guards it, and every call of the library.
_lock = threading.RLock()
_running: Profile | None = None


class Profile:
    """A context manager and decorator, and the result of its latest region. `profile` makes one.

    Attributes:
        paths: The files that were written, as absolute paths.
        summary: The top functions and the quality of the stacks, as text.
    """

    def __init__(self, paths: tuple[AnyPath | None, ...], options: _library.Options) -> None:
        options.check()
        self.paths: tuple[Path, ...] = ()
        self.summary = ""
        self._wanted = [Path(os.fsdecode(path)) for path in paths if path is not None]
        self._options = options
        self._calls = _Calls(self)
        self._owner = 0  # the process that began the region, as opposed to its forked children
        self._inline_path: Path | None = None
        self._page: str | None = None

    def __enter__(self) -> Profile:
        self._start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None or issubclass(kind, GeneratorExit):
            self._leave()
            return
        # Nothing may take the place of the region's own exception, not even under -W error.
        try:
            self._leave()
        except Exception as failure:
            with contextlib.suppress(_warnings.ProfileWarning):
                _warnings.warn(str(failure))

    def __call__(self, function: Function) -> Function:
        return _decorator.wrap(function, self._calls)

    def __repr__(self) -> str:
        names = [str(path) for path in self.paths or self._wanted]
        return f"<stackwell.Profile {names}{' running' if _running is self else ''}>"

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(self.summary or repr(self))

    def _repr_html_(self) -> str | None:
        if self.summary and self._page is None:
            self._page = _notebook.page_from(self.paths, self._options.format)
        return self._page and _notebook.frame(self._page)

    def _start(self) -> None:
        global _running  # noqa: PLW0603
        # A format would apply to the notebook's own output too.
        inline = _notebook.is_active() and self._options.format is None
        wanted = self._wanted or ([] if inline else [Path(DEFAULT_PATH)])
        paths = tuple(path.absolute() for path in wanted)
        _workers.key_type()  # its import is no part of the region
        with _lock, contextlib.ExitStack() as undo:
            inline_path = None
            if inline:
                inline_path = _notebook.new_page_path()
                undo.callback(_notebook.remove_page, inline_path)
            try:
                _library.start(paths, inline_path, self._options)
            except KeyboardInterrupt:
                # It is raised once the call has returned, and no `with` would end that region.
                if _running is None:
                    with contextlib.suppress(RuntimeError):
                        _library.stop()
                raise
            _running = self
            self._owner, self._inline_path = os.getpid(), inline_path
            self.paths, self.summary, self._page = paths, "", None
            _workers.invite()
            undo.pop_all()
        if self._options.calls:
            _library.hook_python()

    def _stop(self) -> None:
        """The caller holds the lock, and this is the running profile."""
        global _running  # noqa: PLW0603
        _running = None
        inline_path = self._inline_path if self._owner == os.getpid() else None
        try:
            self.summary, warnings = _library.stop()
            self.paths = tuple(map(_library.location_of, self.paths))
            if inline_path:
                self._page = inline_path.read_text(encoding="utf-8")
        finally:
            _workers.withdraw()
            if inline_path:
                _notebook.remove_page(inline_path)
        for warning in warnings:
            _warnings.warn(warning)

    def _leave(self) -> None:
        with _lock:
            if _running is not self:  # stop() came first
                return
            self._stop()
        if self.summary:
            _notebook.display(self)


class _Calls:
    """Makes one region of the calls that overlap, by recursion or from threads or tasks."""

    def __init__(self, region: Profile) -> None:
        self._region = region
        self._count = 0

    def __enter__(self) -> None:
        with _lock:
            if self._count == 0:
                self._region.__enter__()
            self._count += 1

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        with _lock:
            self._count -= 1
            if self._count == 0:
                self._region.__exit__(kind, *details)


@overload
def profile(
    path: AnyPath | None = None,
    *more_paths: AnyPath,
    frequency: int | None = None,
    format: str | None = None,
    all_frames: bool = False,
    lines: bool = False,
    source: bool = True,
    wall: bool = False,
    memory: bool = False,
    calls: bool = False,
) -> Profile: ...


@overload
def profile(path: Function) -> Function: ...


def profile(
    path: AnyPath | Callable[..., Any] | None = None,
    *more_paths: AnyPath,
    frequency: int | None = None,
    format: str | None = None,  # noqa: A002
    all_frames: bool = False,
    lines: bool = False,
    source: bool = True,
    wall: bool = False,
    memory: bool = False,
    calls: bool = False,
) -> Profile | Callable[..., Any]:
    """Profiles a `with` block, or each call of the function that it decorates.

    Args:
        path, more_paths: The outputs, in the formats that their endings name. The default is
            stackwell.data, and in a notebook just the inline flame graph.
        frequency: Samples per second of a thread's CPU time; 999 by default.
        format: The format of all outputs, as for `stackwell convert --to`.
        all_frames: Show the interpreter's own frames too.
        lines: Split functions by source line.
        source: Put the source code around the sampled lines into a recording or a page.
        wall: Also count the time that threads wait: for sleep, I/O, locks, the GIL or a CPU.
        memory: Record what is allocated, what is live at the peak, and what is left at the end.
            Time is then recorded only with `frequency` or `wall`.
        calls: Count and time every call, as `stackwell trace` does, in place of sampling.

    Raises:
        RuntimeError: Another region is running.
        ValueError: An ending, the format or the frequency is not valid, or `calls` is combined
            with `frequency`, `wall` or `memory`.
        OSError: An output cannot be written.
    """
    options = _library.Options(frequency, format, all_frames, lines, source, wall, memory, calls)
    if callable(path):
        return Profile(more_paths, options)(path)
    return Profile((path, *more_paths), options)


def start(
    path: AnyPath | None = None,
    *more_paths: AnyPath,
    frequency: int | None = None,
    format: str | None = None,  # noqa: A002
    all_frames: bool = False,
    lines: bool = False,
    source: bool = True,
    wall: bool = False,
    memory: bool = False,
    calls: bool = False,
) -> None:
    """Begins a region that lasts until `stop` or the program's end. See `profile` for the rest."""
    options = _library.Options(frequency, format, all_frames, lines, source, wall, memory, calls)
    Profile((path, *more_paths), options)._start()


def stop() -> Profile:
    """Ends the region, and returns once its outputs are complete.

    Raises:
        RuntimeError: No region is running.
        OSError: An output cannot be written.
    """
    with _lock:
        region = _running
        if region is None:
            raise RuntimeError("no profile has been started\nCall stackwell.start() first.")
        region._stop()
    return region


@atexit.register
def _stop_at_exit() -> None:
    with _lock:
        if _running:
            _running._stop()


def _renew_lock() -> None:
    """The thread that held it at a fork is not in the child."""
    global _lock  # noqa: PLW0603
    _lock = type(_lock)()  # threading.RLock() is a call that a region would count


os.register_at_fork(after_in_child=_renew_lock)
