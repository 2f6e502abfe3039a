"""Fixtures for the tests of the libraries."""

import pytest

from support.paths import ROOT


@pytest.fixture
def package(stackwell_path, monkeypatch):
    """Lets the test's commands import the checkout's Python package."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
