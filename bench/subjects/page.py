"""Writing the HTML page, and using it in Chromium."""

import functools
import importlib
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser

from harness.compare import Peer
from harness.rows import Figure, Goal, Result, Row
from harness.timing import Command, megabytes
from harness.tools import find, output_of, quote, settings
from subjects.files import RELEASED, file_row
from workloads import generated, profiles
from workloads.store import Input

ROUNDS = 3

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


def visit(browser: Browser, path: Path, acts: bool) -> dict[str, float]:
    """The milliseconds of opening and of each action, and the renderer's peak memory."""
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        page = context.new_page()
        problems = importlib.import_module("support.browser").watch(page)
        page.add_init_script(STOPWATCH)
        viewer = importlib.import_module("support.viewer").Viewer(page, path)
        figures = {"open": page.evaluate("opened")}
        for name, action in actions(viewer).items() if acts else ():
            action()
            figures[name] = page.evaluate("elapsed")
        assert not problems, problems
        processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")
        renderers = [one for one in processes["processInfo"] if one["type"] == "renderer"]
        figures["memory"] = megabytes(max(renderers, key=lambda one: one["cpuTime"])["id"])
    return figures


@functools.cache
def medians(program: str, source: Path) -> dict[str, float]:
    """The actions are those of today's page."""
    path = settings.scratch / "page.html"
    path.unlink(missing_ok=True)
    output_of(f"{program} convert {quote(source)} -o {path.name}", path.parent)
    with importlib.import_module("support.browser").open_browser(find("chromium")) as browser:
        rounds = range(settings.rounds or ROUNDS)
        runs = [visit(browser, path, acts=program == "stackwell") for _ in rounds]
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def opening(source: Input, scale: float) -> Result:
    def figure(program: str) -> Figure:
        figures = medians(program, source(scale))
        return Figure(figures["open"], figures["memory"])

    peer = Peer(Command("released"))
    theirs = figure("released") if peer.command else None
    return peer.result(figure("stackwell"), theirs, source.size(scale))


def slowest_action(source: Input, scale: float) -> Result:
    figures = dict(medians("stackwell", source(scale)))
    memory, _ = figures.pop("memory"), figures.pop("open")
    name = max(figures, key=lambda name: figures[name])
    return Result(Figure(figures[name], memory), size=source.size(scale), remark=name)


def viewing_rows(suffix: str, what: str, source: Input) -> list[Row]:
    return [
        Row(
            f"page-open{suffix}",
            f"Chromium opens the page of {what}",
            functools.partial(opening, source),
            RELEASED,
            unit="ms",
            size_unit=source.unit,
            scales=(10,),
        ),
        Row(
            f"page-action{suffix}",
            "The slowest of 14 actions on it",
            functools.partial(slowest_action, source),
            unit="ms",
            size_unit=source.unit,
            scales=(10,),
        ),
    ]


WRITE = "convert {input} -o out.html"
ROWS = [
    file_row(
        "page",
        "A million generated samples to a page",
        generated.samples,
        WRITE,
        "step_12",
        scales=(10,),
        goal=Goal(3, 6),
    ),
    file_row(
        "page-tests",
        "CPython's tests at 20 kHz to a page",
        profiles.old_recording,
        WRITE,
        "_callTestMethod",
        scales=(10,),
        goal=Goal(3, 6),
    ),
    *viewing_rows("", "a million generated samples", generated.samples),
    *viewing_rows("-tests", "CPython's tests", profiles.old_recording),
]
