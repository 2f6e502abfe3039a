"""What filters, merging and each output mean for the five figures, on a recording made by hand."""

import json

import pytest

from support import recording
from support.viewer import Viewer

PEAK = {"table": 100, "early_leak": 10, "spike": 1000}
IN_USE = {"early_leak": 10, "helper": 200, "late_leak": 20}
ALLOCATED = PEAK | IN_USE | {"bump": 600}


@pytest.fixture
def heap(tmp_path, open_heap):
    (tmp_path / "heap.data").write_bytes(recording.heap().to_bytes((1, 2)))
    return open_heap("heap.data")


@pytest.mark.parametrize(
    ("event", "filters", "expected"),
    [
        ("peak_space", [], PEAK),
        ("inuse_space", [], IN_USE),
        ("alloc_space", [], ALLOCATED),
        ("inuse_objects", [], dict.fromkeys(IN_USE, 1)),
        ("alloc_objects", [], dict.fromkeys(ALLOCATED, 1)),
        # What a process has left behind is no part of a later peak.
        (
            "peak_space",
            ["--time", "3.5-"],
            {"table": 100, "early_leak": 10, "late_leak": 20, "bump": 600},
        ),
        ("peak_space", ["--time", "3.1-3.2"], {"table": 100, "early_leak": 10}),
        ("peak_space", ["--time", "-1.5"], {"table": 100, "early_leak": 10}),
        ("inuse_space", ["--time", "5.5-7.5"], {"late_leak": 20}),
        ("alloc_space", ["--time", "5.5-7.5"], {"late_leak": 20, "bump": 600}),
        ("peak_space", ["--pid", "3"], {"helper": 200}),
        # These choose among the blocks of the peak, and do not move it.
        ("peak_space", ["--thread", "worker"], {"early_leak": 10}),
        ("peak_space", ["--focus", "leak"], {"early_leak": 10}),
        ("peak_space", ["--hide", "spike"], {"table": 100, "early_leak": 10, "main": 1000}),
    ],
)
def test_figures(heap, event, filters, expected):
    assert heap.leaves(event, *filters) == expected


def test_peaks_of_several_inputs_do_not_add(stackwell, tmp_path, heap, open_heap):
    (tmp_path / "double.data").write_bytes(recording.heap(scale=2).to_bytes((1, 2)))
    for name in ("heap", "double"):
        stackwell("convert", f"{name}.data", "-o", f"{name}.pb.gz")
    for ending in ("data", "pb.gz"):
        inputs = (f"heap.{ending}", f"double.{ending}", f"heap.{ending}")
        stackwell("convert", *inputs, "-o", "all.data")
        for merged in (inputs, ["all.data"]):
            report = json.loads(stackwell("report", *merged, "--json").stdout)
            totals = {event["name"]: event["total"] for event in report["events"]}
            assert (totals["peak_space"], totals["inuse_space"]) == (2 * 1110, 4 * 230)
        (tmp_path / "all.data").unlink()
    assert "highest of" in stackwell("report", "heap.data", "double.data").stdout


def test_a_copy_keeps_every_figure_and_a_part_says_what_it_is(stackwell, heap, open_heap):
    stackwell("convert", heap.path, "-o", "copy.data")
    assert open_heap("copy.data").report == heap.report
    stackwell("convert", heap.path, "--time", "5.5-7.5", "-o", "part.data")
    assert open_heap("part.data").leaves("inuse_space") == {"late_leak": 20}
    assert "only a part of the heap" in open_heap("part.data").notes


def test_one_heavy_sample_of_churn_makes_no_peak(tmp_path, open_heap):
    made = recording.Recording()
    thread = made.thread(1, "app")
    made.birth(0, thread, [made.python("table", "a.py", 1)], 1_000_000, 1)
    made.birth(1, thread, [made.python("churn", "a.py", 1)], 100, 2, count=50_000)
    made.death(1.000001, 2)
    made.birth(2, thread, [made.python("unknown", "a.py", 1)], 100, 2)
    made.death(3, 2, recording.UNKNOWN_FATE)
    (tmp_path / "in.data").write_bytes(made.to_bytes((1, 2)))
    heap = open_heap("in.data")
    assert heap.leaves("peak_space") == {"table": 1_000_000, "unknown": 100}
    assert heap.leaves("inuse_space") == {"table": 1_000_000}
    assert heap.leaves("alloc_objects")["churn"] == 50_000


def test_a_source_without_deaths_has_no_live_heap(stackwell, tmp_path, open_heap):
    made = recording.Recording()
    made.birth(0, made.thread(1, "app"), [made.python("new", "a.py", 1)], 24, 0, count=10)
    (tmp_path / "in.data").write_bytes(made.to_bytes((1, 2)))
    assert open_heap("in.data").folded().total() == 240
    assert (
        "alloc_space, alloc_objects"
        in stackwell("report", "in.data", "--event", "inuse_space", status=1).stderr
    )


def test_report_sets_the_heap_beside_the_resident_size(stackwell, tmp_path):
    (tmp_path / "in.data").write_bytes(recording.heap(scale=1 << 20).to_bytes((1, 2)))
    text = " ".join(stackwell("report", "in.data").stdout.split())
    assert (
        "1.08 GiB at the peak, after 2.00 s; 230 MiB in use at the end; 1.88 GiB allocated" in text
    )
    assert (
        "1.56 GiB at most, after 2.50 s: heap 1.08 GiB, "
        "files and shared 100 MiB, unexplained 390 MiB" in text
    )
    assert "90.09% 0.98 GiB" in text


def test_other_formats_have_bytes(stackwell, tmp_path, heap, open_heap):
    outputs = ("-o", "out.callgrind", "-o", "out.pb.gz", "-o", "out.trace.json", "-o", "out.ctf")
    stackwell("convert", heap.path, *outputs)
    lines = (tmp_path / "out.callgrind").read_text().splitlines()
    events, totals = (
        next(x for x in lines if x.startswith(k)).split()[1:] for k in ("events:", "summary:")
    )
    totals = dict(zip(events, map(int, totals), strict=True))
    assert (totals["peak_space"], totals["inuse_space"], totals["alloc_space"]) == (1110, 230, 1930)
    assert open_heap("out.pb.gz").leaves("inuse_space") == IN_USE
    assert open_heap("out.pb.gz").leaves("peak_space") == PEAK


def test_diff_takes_exact_blocks_as_exact(stackwell, tmp_path):
    for name, scale in (("before", 1 << 20), ("after", 2 << 20)):
        (tmp_path / name).write_bytes(recording.heap(scale).to_bytes((1, 2)))
    gate = ("--event", "inuse_space", "--fail-above", "10")
    assert "400 MiB" in stackwell("diff", "before", "after", *gate, status=None).stdout
    assert stackwell("diff", "before", "after", *gate, status=None).status
    stackwell("diff", "before", "before", *gate)


def test_page_charts_the_heap_and_a_range_shows_its_leaks(stackwell, tmp_path, heap, page):
    stackwell("convert", heap.path, "-o", "out.html")
    viewer = Viewer(page, tmp_path / "out.html")
    viewer.click("Functions", "tab")

    def own():
        return {row[-2]: row[0] for row in viewer.table() if row[0]}

    assert own() == {"spike": "0.98 KiB", "table": "100 B", "early_leak": "10 B"}
    page.mouse.move(*viewer.track_point(0.28, 0))
    assert (viewer.facts()["Heap"], viewer.facts()["Resident"]) == ("1.08 KiB", "1.56 KiB")
    under_spike, over_plateau = (
        viewer.colour_at(*viewer.track_point(x, 1), "#tracks") for x in (0.28, 0.33)
    )
    assert under_spike[3] > over_plateau[3] == 0
    x, y = viewer.track_point(0.2, 0)
    marks = [viewer.colour_at(x + step, y, "#tracks") for step in (-1, 0, 1)]
    assert any(red > 150 > green for red, green, *_ in marks)

    viewer.drag(0.55, 0.75)
    assert page.locator("#event option:checked").text_content() == "inuse_space"
    assert own() == {"late_leak": "20 B"}
    page.locator("#event").select_option(label="peak_space")
    assert len(own()) == len(PEAK)
