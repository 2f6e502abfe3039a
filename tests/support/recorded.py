"""A recording, read back through the command line."""

import itertools
import json
from functools import cached_property

from support.folded import parse_folded
from support.paths import PROGRAMS

SCENES = PROGRAMS / "record" / "scenes.py"
SHARES = PROGRAMS / "record" / "shares.py"

# How the frames begin that stand for a missing part of a stack, or for a missing sample.
GAPS = (
    "[broken",
    "[caller missing]",
    "[calls not known]",
    "[folded",
    "[idle or other task]",
    "[not unwound",
    "[python frames missing]",
    "[truncated",
    "[unsampled",
    "[user stack missing]",
)


def is_kernel(frame):
    return frame.endswith("_[k]")


def is_gap(frame):
    return frame.startswith(GAPS)


def gaps_in(stacks):
    """Without those in the kernel's own chain, which any sample can meet in a retpoline."""
    return {
        frame
        for stack in stacks
        for frame, callee in itertools.pairwise((*stack, ""))
        if is_gap(frame) and not (frame == "[caller missing]" and is_kernel(callee))
    }


def is_unsampled(stack):
    """Whether it holds CPU time that no sample placed."""
    return any(frame.startswith("[unsampled: ") for frame in stack)


def workload_environment(build, python):
    """Lets `python` import the extension of workload.c."""
    return {"PYTHONPATH": build.extension("record/workload.c", python).parent}


class Recorded:
    def __init__(self, stackwell, path, result=None):
        self._stackwell = stackwell
        self.path = path
        self.result = result

    def folded(self, *filters):
        return parse_folded(self._stackwell("convert", self.path, "-o", "-", *filters).stdout)

    def json(self, *filters):
        return json.loads(self._stackwell("report", self.path, "--json", *filters).stdout)

    @cached_property
    def stacks(self):
        return self.folded()

    @cached_property
    def sampled(self):
        """The stacks of real samples."""
        return self.stacks.where(lambda stack: not is_unsampled(stack))

    @cached_property
    def report(self):
        return self.json()

    @property
    def complete_samples(self):
        """The share of the real samples whose stacks are whole."""
        return self.report["complete_stacks"] * self.stacks.total() / self.sampled.total()

    def whole(self, *frames, share=0.8):
        """Checks that most time goes through these frames, in stacks without a gap."""
        found = self.stacks.through(*frames)
        assert found.total() >= share * self.stacks.total() > 0, str(self.stacks)[:6000]
        assert not gaps_in(found), str(found)[:6000]
        return found
