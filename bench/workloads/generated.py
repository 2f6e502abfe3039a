"""Generated profiles, larger than a real program gives in the time that a benchmark has."""

import importlib
import random
from collections.abc import Iterator
from pathlib import Path

from workloads.jobs import count
from workloads.store import made

FUNCTIONS = 10_000
THREADS = 16
CHUNK_SIZE = 100_000
FOLDED_DEPTH, FOLDED_FUNCTIONS = 30, 20_000


def random_stacks(frames: list[int], dice: random.Random) -> Iterator[list[int]]:
    """Each branches off an earlier one, as in a real program, and adds frames of its own."""
    stacks = [frames[:12]]
    seen = set()
    while True:
        earlier = dice.choice(stacks)
        stack = earlier[: dice.randint(len(earlier) * 2 // 3, len(earlier))]
        stack += dice.choices(frames, k=dice.randint(1, 10))
        if tuple(stack) not in seen:
            seen.add(tuple(stack))
            stacks.append(stack)
            yield stack


def recording_chunks(sample_count: int, stack_count: int) -> Iterator[bytes]:
    recording = importlib.import_module("support.recording")
    writer = recording.Recording()
    dice = random.Random(1)

    def flush(least: int = CHUNK_SIZE) -> Iterator[bytes]:
        if len(writer.definitions) + len(writer.events) >= least:
            yield recording.chunk(recording.DEFINITIONS, writer.definitions)
            yield recording.chunk(recording.EVENTS, writer.events)
            writer.definitions = writer.events = b""
            writer.time = 0

    yield b"\x89STKWL\r\n\x01\x00\x00\x00"
    clock = writer.type("cpu-clock")
    frames = []
    for index in range(FUNCTIONS):
        name = f"engine::Stage{index % 97}<std::vector<double>, {index % 5}>::step_{index}"
        frames.append(writer.native(f"/lib/lib{index % 20}.so", name))
        yield from flush()
    threads = [writer.thread(1, "server", tid, f"worker {tid}") for tid in range(1, THREADS + 1)]
    stacks = []
    for _, stack in zip(range(stack_count), random_stacks(frames, dice), strict=False):
        stacks.append(writer.stack(stack))
        yield from flush()
    samples = stacks + dice.choices(stacks, k=sample_count - stack_count)
    dice.shuffle(samples)
    for index, stack_id in enumerate(samples):
        sample = (stack_id, 3, clock, recording.MILLISECOND)
        writer.event(recording.SAMPLE, index / THREADS / 1000, threads[index % THREADS], *sample)
        yield from flush()
    yield from flush(0)
    yield recording.chunk(recording.END, b"")


@made("large.data", "samples")
def samples(scale: float, path: Path) -> None:
    """At scale 10, a million samples over 100,000 stacks."""
    path.write_bytes(b"".join(recording_chunks(count(scale, 100_000), count(scale, 10_000))))


@made("many.folded")
def folded_stacks(scale: float, path: Path) -> None:
    """At scale 10, 100,000 stacks. Each branches off an earlier one, as in a real program."""
    chance = random.Random(1)
    stacks = [["app", "main"]]
    with path.open("w") as file:
        for _ in range(count(scale, 10_000)):
            start = chance.choice(stacks)[: chance.randrange(2, FOLDED_DEPTH)]
            depths = range(len(start), FOLDED_DEPTH)
            rest = [f"function_{chance.randrange(FOLDED_FUNCTIONS)}" for _ in depths]
            stacks.append(start + rest)
            file.write(f"{';'.join(stacks[-1])} {chance.randrange(1, 20)}\n")
