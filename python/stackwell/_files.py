"""Finds the program and the library: inside the installed package, or in a checkout's build."""

from __future__ import annotations

import sys
from pathlib import Path


def _find(installed: str) -> Path:
    # An editable install spreads the package over two folders.
    places = [Path(folder, "native", installed) for folder in sys.modules["stackwell"].__path__]
    places.append(Path(__file__).resolve().parents[2] / "build" / Path(installed).name)
    for place in places:
        if place.is_file():
            return place
    raise FileNotFoundError(
        f"cannot find {places[0]}\nInstall the package again, or in a checkout run ./dev build."
    )


def program() -> Path:
    return _find("bin/stackwell")


def library() -> Path:
    return _find("lib/libstackwell.so")
