"""Fixtures for the tests of --memory."""

from collections import Counter

import pytest

from support.recorded import Recorded

# The compiler must neither merge nor clone the functions that the tests look for.
KEEP_FUNCTIONS = ("-fno-ipa-icf", "-fno-ipa-cp", "-fno-ipa-sra")


class Heap(Recorded):
    def leaves(self, event, *filters):
        """The amount of each function that has allocated."""
        amounts = Counter()
        for stack, amount in self.folded("--event", event, *filters).items():
            amounts[stack[-1].split(" (")[0].removesuffix("_[p]")] += amount
        return amounts

    def under(self, event, function):
        """The amount of all the stacks that hold a function."""
        return self.folded("--event", event).through(function).total()

    @property
    def notes(self):
        return " ".join(self.report["notes"])


@pytest.fixture
def open_heap(stackwell):
    return lambda path: Heap(stackwell, path)


@pytest.fixture
def record(unprivileged_stackwell):
    """`record(COMMAND...)` records its memory as a user without rights."""

    def run(*command, flags=(), **options):
        arguments = ("--memory", "-o", "out.data", *flags, "--", *command)
        result = unprivileged_stackwell("record", *arguments, **options)
        return Heap(unprivileged_stackwell, "out.data", result)

    return run


@pytest.fixture(scope="session")
def scenes(build):
    return build.program("memory/scenes.c", *KEEP_FUNCTIONS)
