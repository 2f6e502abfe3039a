"""Reads folded text: `process;outer;...;leaf WEIGHT` on each line."""

from collections import Counter


class Stacks(Counter):
    """The weight of each stack. A stack is a tuple of frames, from the process to the leaf."""

    def where(self, predicate):
        return Stacks({stack: weight for stack, weight in self.items() if predicate(stack)})

    def through(self, *frames):
        """The stacks that hold these frames in this order, with or without others between."""
        return self.where(lambda stack: holds_in_order(stack, frames))

    def share(self, *frames):
        """The part of all weight, from 0 to 1, that goes through these frames."""
        return self.through(*frames).total() / self.total()

    def frames(self):
        return {frame for stack in self for frame in stack}

    def __str__(self):
        return "\n".join(f"{';'.join(stack)} {weight}" for stack, weight in self.most_common())


def holds_in_order(stack, frames):
    remaining = iter(stack)
    return all(frame in remaining for frame in frames)


def parse_folded(text):
    stacks = Stacks()
    # Not splitlines(), which also splits at characters that a name may hold.
    for line in filter(None, text.split("\n")):
        stack, weight = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(weight)
    return stacks


def read_folded(path):
    return parse_folded(path.read_bytes().decode(errors="replace"))
