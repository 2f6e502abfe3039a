"""Shows flame graphs under IPython, which is never imported from here.

What only a notebook needs is imported where it is used, so that other programs do not pay for it.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Sequence

from . import _files

HEIGHT = 600


def _shell() -> object:
    return getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()


def is_active() -> bool:
    """Whether there is an IPython that can show HTML, as the one in a terminal cannot."""
    shell = _shell()
    return shell is not None and type(shell).__name__ != "TerminalInteractiveShell"


def new_page_path() -> Path:
    """In a temporary folder of its own."""
    import tempfile

    return Path(tempfile.mkdtemp(prefix="stackwell-"), "inline.html")


def remove_page(path: Path) -> None:
    import shutil

    shutil.rmtree(path.parent, ignore_errors=True)


def display(value: object) -> None:
    if _shell() is not None:
        sys.modules["IPython.display"].display(value)


def page_from(paths: Sequence[Path], format_name: str | None) -> str | None:
    """The flame graph of some outputs, if one of them is that page or can be converted to it."""
    import subprocess

    files = [path for path in paths if path.is_file()]
    for path in files:
        if (format_name or path.suffix[1:]) == "html":
            return path.read_text(encoding="utf-8")
    for path in sorted(files, key=lambda path: path.suffix != ".data"):
        command = [str(_files.program()), "convert", str(path), "--to", "html", "-o", "-"]
        converted = subprocess.run(command, capture_output=True, check=False)
        if converted.returncode == 0:
            return converted.stdout.decode()
    return None


def frame(page: str) -> str:
    """The page's scripts run, but in an origin of their own: they cannot reach the notebook."""
    import html

    return (
        f'<iframe sandbox="allow-scripts" title="Flame graph" width="100%" height="{HEIGHT}" '
        f'style="border: 0" srcdoc="{html.escape(page)}"></iframe>'
    )
