"""Warns the user of what a profile lacks."""

from __future__ import annotations

import sys
import warnings
from types import FrameType


class ProfileWarning(RuntimeWarning):
    """Something is missing from a profile, such as the frames of an unknown Python version."""


def warn(message: str) -> None:
    """Attributes it to the nearest caller outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_back and frame.f_globals.get("__package__") == __package__:
        level += 1
        frame = frame.f_back
    warnings.warn(message, ProfileWarning, stacklevel=level)
