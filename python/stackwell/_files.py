"""Finds the program and the library: in the wheel, a checkout's build or an installed prefix."""

from __future__ import annotations

import sys
from pathlib import Path


def _find(installed: str) -> Path:
    # An editable install spreads the package over two folders.
    places = [Path(folder, "native", installed) for folder in sys.modules["stackwell"].__path__]
    folders = Path(__file__).resolve().parents
    name = Path(installed).name
    places.append(folders[2] / "build" / name)
    if folders[1].match("lib/python3/dist-packages"):
        prefix = folders[4]
        places += [
            prefix / installed,
            prefix / "lib64" / name,
            *prefix.glob(f"lib/*-linux-*/{name}"),
        ]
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
