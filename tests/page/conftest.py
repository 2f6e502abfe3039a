import pytest

from support import recording
from support.viewer import Viewer


@pytest.fixture
def show(stackwell, tmp_path, page):
    """Opens the page of a profile, which stays in the file `input`."""

    def convert_and_open(profile, *flags, fragment=""):
        if isinstance(profile, recording.Recording):
            profile = profile.to_bytes()
        (tmp_path / "input").write_bytes(profile.encode() if isinstance(profile, str) else profile)
        stackwell("convert", "input", "-o", "out.html", *flags)
        return Viewer(page, tmp_path / "out.html", fragment)

    return convert_and_open


@pytest.fixture
def example(show):
    return show(recording.example())
