"""Times the HTML page of a large profile in Chromium: page.py [RECORDING]

The profile has a million samples over 100,000 distinct stacks. If RECORDING is named, it is kept
there and used again.
"""

import importlib
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import Page

from common import BENCH, STACKWELL

sys.path.append(str(BENCH.parent / "tests"))
recording = importlib.import_module("support.recording")
open_browser = importlib.import_module("support.browser").open_browser
Viewer = importlib.import_module("support.viewer").Viewer

SAMPLES = 1_000_000
STACKS = 100_000
FUNCTIONS = 10_000
THREADS = 16
RUNS = 5
CHUNK_SIZE = 100_000

# From the last input of an action to the end of the frame that shows its result.
STOPWATCH = """
for (const kind of ["pointerup", "keydown", "input", "pointermove"]) {
  addEventListener(kind, ({ timeStamp }) => {
    window.elapsed = new Promise((done) =>
      requestAnimationFrame(() => setTimeout(() => done(performance.now() - timeStamp))));
  }, true);
}
window.opened = new Promise((done) => {
  const look = () => requestAnimationFrame(
    document.querySelector(".ready") ? () => setTimeout(() => done(performance.now())) : look);
  look();
});
"""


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


def recording_chunks() -> Iterator[bytes]:
    made = recording.Recording()
    dice = random.Random(1)

    def flush(least: int = CHUNK_SIZE) -> Iterator[bytes]:
        if len(made.definitions) + len(made.events) >= least:
            yield recording.chunk(recording.DEFINITIONS, made.definitions)
            yield recording.chunk(recording.EVENTS, made.events)
            made.definitions = made.events = b""
            made.time = 0

    yield b"\x89STKWL\r\n\x01\x00\x00\x00"
    clock = made.type("cpu-clock")
    frames = []
    for index in range(FUNCTIONS):
        name = f"engine::Stage{index % 97}<std::vector<double>, {index % 5}>::step_{index}"
        frames.append(made.native(f"/lib/lib{index % 20}.so", name))
        yield from flush()
    threads = [made.thread(1, "server", tid, f"worker {tid}") for tid in range(1, THREADS + 1)]
    stacks = []
    for _, stack in zip(range(STACKS), random_stacks(frames, dice), strict=False):
        stacks.append(made.stack(stack))
        yield from flush()
    samples = stacks + dice.choices(stacks, k=SAMPLES - STACKS)
    dice.shuffle(samples)
    for index, stack_id in enumerate(samples):
        sample = (stack_id, 3, clock, recording.MILLISECOND)
        made.event(recording.SAMPLE, index / THREADS / 1000, threads[index % THREADS], *sample)
        yield from flush()
    yield from flush(0)
    yield recording.chunk(recording.END, b"")


def start_dragging(viewer: Any) -> None:
    viewer.page.mouse.move(*viewer.track_point(0.1, -1))
    viewer.page.mouse.down()
    viewer.page.mouse.move(*viewer.track_point(0.8, -1))


def actions(viewer: Any) -> dict[str, Callable[[], object]]:
    page = viewer.page
    return {
        "point at a frame": lambda: page.mouse.move(*viewer.point(0.5, 14)),
        "zoom in": lambda: page.mouse.click(*viewer.point(0.5, 14)),
        "zoom out": lambda: viewer.press("Escape"),
        "search": lambda: page.get_by_role("searchbox").fill("step_12"),
        "end the search": lambda: viewer.press("Escape"),
        "invert": lambda: viewer.press("2"),
        "zoom in, inverted": lambda: page.mouse.click(*viewer.point(0.1, 1)),
        "list the functions": lambda: viewer.press("3"),
        "select a function": lambda: viewer.press("ArrowDown"),
        "back to the graph": lambda: viewer.press("1"),
        "drag a range": lambda: start_dragging(viewer),
        "drag on": lambda: page.mouse.move(*viewer.track_point(0.9, -1)),
        "let go": page.mouse.up,
        "choose a thread": lambda: page.mouse.click(*viewer.track_point(None, 0)),
    }


def time_page(page: Page, path: Path) -> dict[str, float]:
    page.add_init_script(STOPWATCH)
    viewer = Viewer(page, path)
    times = {"open": page.evaluate("opened")}
    for name, action in actions(viewer).items():
        action()
        times[name] = page.evaluate("elapsed")
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(sys.argv[1] if len(sys.argv) > 1 else f"{folder}/large.data")
        if not data.exists():
            data.write_bytes(b"".join(recording_chunks()))
        path = Path(folder, "large.html")
        start = time.monotonic()
        subprocess.run([STACKWELL, "convert", data, "-o", path], check=True)
        print(f"Written in {time.monotonic() - start:.1f} s: {path.stat().st_size / 1e6:.1f} MB")
        runs = []
        with open_browser(shutil.which("chromium")) as browser:
            for _ in range(RUNS):
                with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
                    runs.append(time_page(context.new_page(), path))
    print(f"{'':20}{'best':>9}{'median':>9}{'worst':>9}")
    for name in runs[0]:
        times = [run[name] for run in runs]
        figures = (min(times), statistics.median(times), max(times))
        print(f"{name:20}" + "".join(f"{figure:6.0f} ms" for figure in figures))


if __name__ == "__main__":
    main()
