"""How far a sampled figure may be from the truth by chance. Compare it with `==` to these."""

import math
import time

import pytest

# Chance exceeds this in one of 150,000 comparisons.
STANDARD_ERRORS = 4.5
# A bound that is wider than this part of the true value would let real faults pass.
WIDEST = 0.25
# Of the whole. A program times itself with a clock that stops while a hypervisor has taken the CPU
# away, and perf's clock runs on. Nor does it time its own start.
CLOCK_DIFFERENCE = 0.02

CLOCK_MONOTONIC_COARSE = 6
# The kernel's tick. A sampler that rests on CPU timers takes no more samples in a second.
TICK_RATE = round(1 / time.clock_getres(CLOCK_MONOTONIC_COARSE))


def sampled_share(share, samples, *, stretches=None):
    """The share, from 0 to 1, that some work gets of this many samples.

    Each sample is taken to hit the work by chance. If the work is known to run in a few unbroken
    `stretches`, only the sample at either end of each is in doubt, and the bound is narrower.
    """
    variance = samples * share * (1 - share) if stretches is None else 2 * stretches / 4
    error = STANDARD_ERRORS * math.sqrt(variance) / samples
    if error > WIDEST * share:
        pytest.fail(f"{samples:.0f} samples cannot confirm a share of {share:.2f}; run it longer")
    return pytest.approx(share, abs=error + CLOCK_DIFFERENCE)


def sampled_seconds(seconds, *, rate=TICK_RATE, stretches=1):
    """The time that work gets which runs this long in all, at `rate` samples in a second."""
    whole = sampled_share(1, seconds * rate, stretches=stretches)
    return pytest.approx(seconds, rel=whole.tolerance)
