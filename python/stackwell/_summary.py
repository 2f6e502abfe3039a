"""Reads the summary that the recorder gives, and turns its notes into warnings."""

from __future__ import annotations

import re
import sys
import warnings
from pathlib import Path
from types import FrameType

_NOTE = re.compile(r"^(?:Note: +|stackwell: warning: )(.*)", re.MULTILINE)
# A few stray stacks are normal, and must not now and then fail a program under -W error.
# Nor must unsampled time, which is in the profile and varies from run to run.
_SLIGHT = re.compile(r"<?[0-4](\.\d+)?% of stacks|[\d.]+% of the total is under \[unsampled")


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


def warn_of_notes(summary: str) -> None:
    for note in _NOTE.findall(summary):
        if not _SLIGHT.match(note):
            warn(note)


def without_output(summary: str, path: Path) -> str:
    """Takes the last of the outputs off the list of what was written."""
    return re.sub(rf"(, |\nWrote: +){re.escape(str(path))}", "", summary)
