"""Works the HTML page with the pointer and the keys, and reads what it shows."""

from playwright.sync_api import expect

ROW_HEIGHT = 19
RULER_AND_OVERVIEW = 46
TRACK_HEIGHT = 18


class Viewer:
    def __init__(self, page, path, fragment=""):
        self.page = page
        self.path = path
        self.status = page.locator("#status")
        self.tooltip = page.locator("#tooltip")
        page.goto(path.as_uri() + fragment, timeout=60_000)
        self.wait_until_open()

    def wait_until_open(self):
        expect(self.page.get_by_role("searchbox")).to_be_visible(timeout=60_000)
        self.settle()

    def settle(self):
        """Scrolling and resizing take effect in the next frame."""
        self.page.evaluate(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=name).first.click()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def point(self, across, depth):
        """A point of the flame graph, `across` being from 0 to 1. Row -1 is the lowest in sight."""
        box = self.page.locator("#canvas").bounding_box()
        edge = box["y"] + (box["height"] if depth < 0 else 0)
        return box["x"] + across * box["width"], edge + (depth + 0.5) * ROW_HEIGHT

    def name_at(self, across, depth):
        self.page.mouse.move(*self.point(across, depth))
        return self.tooltip.locator("b").text_content() if self.tooltip.is_visible() else None

    def facts(self):
        """Of the tooltip."""
        terms, values = (self.tooltip.locator(tag).all_text_contents() for tag in ("dt", "dd"))
        return dict(zip(terms, values, strict=True))

    def colour_at(self, x, y, canvas="#canvas"):
        """At a point of the window."""
        return self.page.locator(canvas).evaluate(
            """(canvas, [x, y]) => {
                const { left, top } = canvas.getBoundingClientRect();
                const place = [x - left, y - top].map((at) => at * devicePixelRatio);
                return [...canvas.getContext("2d").getImageData(...place, 1, 1).data];
            }""",
            [x, y],
        )

    def track_point(self, across, track):
        """`across` is a share of the time, or None for the thread's name."""
        box = self.page.locator("#tracks").bounding_box()
        left = min(210, round(box["width"] / 4))
        x = 30 if across is None else left + across * (box["width"] - left - 12)
        return box["x"] + x, box["y"] + RULER_AND_OVERVIEW + (track + 0.5) * TRACK_HEIGHT

    def drag(self, start, end):
        self.page.mouse.move(*self.track_point(start, -1))
        self.page.mouse.down()
        self.page.mouse.move(*self.track_point(end, -1), steps=3)
        self.page.mouse.up()

    def cells(self, rows):
        return self.page.locator(rows).evaluate_all(
            """rows => rows.map(row => [...row.children].map(
                cell => (cell.matches(".weight") ? cell.lastChild : cell)?.textContent ?? ""))"""
        )

    def table(self):
        """The rows of the table of functions that are in sight, with amounts and not shares."""
        return self.cells("#table-rows .row")

    def neighbours(self, kind):
        return self.cells(f".{kind} .neighbour")

    def select(self, function):
        self.click("Functions", "tab")
        self.page.locator("#table-rows").get_by_title(function, exact=True).first.click()

    def source(self):
        """Self, total and text, by line number."""
        rows = self.cells(".source tbody tr")
        return {int(row[2]): (*row[:2], row[3]) for row in rows if row[2].isdigit()}
