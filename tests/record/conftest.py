"""Fixtures for the tests that record."""

import pytest

from support.privileges import need_sampler
from support.recorded import Recorded


@pytest.fixture(params=["bpf", "signal", "perf"])
def sampler(request):
    """Runs the test once for each sampler. Parametrize it indirectly to choose."""
    return need_sampler(request.param)


@pytest.fixture
def record(stackwell, sampler):
    """`record(COMMAND...)` records it with the test's sampler."""

    def run(*command, flags=(), **options):
        # An empty or failed run would leave an earlier one's file.
        (stackwell.folder / "out.data").unlink(missing_ok=True)
        arguments = ("--sampler", sampler, "-o", "out.data", *flags, "--", *command)
        return Recorded(stackwell, "out.data", stackwell("record", *arguments, **options))

    return run


@pytest.fixture(scope="session")
def native(build):
    """The scenes of native.c, at -O2 and without frame pointers."""
    return build.program("record/native.c")
