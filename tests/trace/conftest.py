"""Fixtures for the tests of `stackwell trace`."""

import functools

import pytest

from support.traced import GPROF, INSTRUMENT, trace_with


@pytest.fixture
def trace(stackwell):
    """`trace(COMMAND..., flags=)` gives a Traced."""
    return functools.partial(trace_with, stackwell)


@pytest.fixture(scope="session")
def instrumented(build):
    return build.program("trace/scenes.c", *INSTRUMENT)


@pytest.fixture(scope="session")
def profiled(build):
    return build.program("trace/scenes.c", *GPROF)
