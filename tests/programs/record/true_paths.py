"""The stacks that shares.py and workload.c can truly have."""

from __future__ import annotations

# After main().
TRUE_PATHS = [
    ("pure",),
    ("calls", "fibonacci"),
    ("native", "compute", "inlined_step_[i]"),
    ("round_trip", "call", "callback", "read_zeros"),
    ("crossings", "call", "tiny"),
]
NATIVE = {"compute", "inlined_step_[i]", "call", "read_zeros"}


def own_frames(stack: tuple[str, ...]) -> tuple[str, ...]:
    """The frames of those two files, with recursion folded."""
    names = [frame.split(" (")[0] for frame in stack if frame in NATIVE or "(shares.py)" in frame]
    return tuple(
        name for i, name in enumerate(names) if name != "fibonacci" or names[i - 1] != name
    )


def is_true(stack: tuple[str, ...]) -> bool:
    frames = own_frames(stack)
    return any(frames == ("<module>", "main", *path)[: len(frames)] for path in TRUE_PATHS)
