"""--memory in Python: its own allocators, NumPy, and regions."""

import json
import sys

import pytest

from support.paths import PROGRAMS, ROOT

MIB = 1 << 20
LEAKS = PROGRAMS / "memory" / "leaks.py"


def under(heap, event):
    """The amount under each of the program's functions."""
    stacks = heap.folded("--event", event)
    return lambda name: stacks.where(
        lambda stack: any(f.startswith(f"{name} (") for f in stack)
    ).total()


def check_leaks(heap):
    truth = json.loads(heap.result.stdout)
    in_use, at_peak, allocated = (
        under(heap, f"{name}_space") for name in ("inuse", "peak", "alloc")
    )
    for name in ("leak_in_c", "leak_objects"):
        assert in_use(name) == pytest.approx(truth[name], rel=0.1)
    # A free list can keep a block, and a sample of it stands for more.
    assert in_use("spike") + in_use("churn") < truth["leak_objects"] / 20
    assert at_peak("spike") == pytest.approx(truth["spike"], rel=0.1)
    # The loop's own integers come on top.
    assert 0.9 < allocated("churn") / truth["churn"] < 1.2
    assert allocated("large_once") == pytest.approx(8 * MIB, rel=0.1)


@pytest.fixture
def record(stackwell, open_heap):
    """Not every interpreter may be read by every user."""

    def run(*command, **options):
        result = stackwell("record", "--memory", "--", *command, **options)
        heap = open_heap("stackwell.data")
        heap.result = result
        return heap

    return run


def test_known_leaks_on_every_python(record, python):
    check_leaks(record(python, LEAKS))


def test_small_objects_count_once_under_pythonmalloc(record, system_python):
    check_leaks(record(system_python, LEAKS, env={"PYTHONMALLOC": "malloc"}))


def test_numpy_arrays_and_their_lines(record, tmp_path):
    (tmp_path / "arrays.py").write_text(
        "import numpy\nkept = numpy.ones(4 << 20)\npassing = numpy.zeros(8 << 20)\ndel passing\n"
    )
    heap = record(sys.executable, "arrays.py")

    def at_line(event, line):
        stacks = heap.folded("--event", event, "--lines")
        return stacks.where(lambda stack: f"arrays.py:{line}" in ";".join(stack)).total() // MIB

    assert [at_line("peak_space", line) for line in (2, 3)] == [32, 64]
    assert [at_line("inuse_space", line) for line in (2, 3)] == [32, 0]


REGION = """
import multiprocessing, stackwell, tracemalloc

def objects(count):
    return [bytes(200) for _ in range(count)]

def outside(): return objects(50_000)
def kept(): return objects(100_000)
def freed(): return objects(100_000)
def in_worker():
    global left
    left = bytes(16 << 20)

def late_import():
    import zlib
    return zlib.compressobj(9, memLevel=9), [zlib.compressobj(9, memLevel=9) for _ in range(40)][0]

if __name__ == "__main__":
    before = outside()
    with stackwell.profile("region.data", memory=True):
        del before
        left = kept(), late_import()
        tracemalloc.start()
        passing = freed()
        tracemalloc.stop()
        del passing
        worker = multiprocessing.get_context("spawn").Process(target=in_worker)
        worker.start()
        worker.join()
    del left
    after = outside()
"""


def test_region(run, tmp_path, open_heap, system_python):
    (tmp_path / "region.py").write_text(REGION)
    run(system_python, "region.py", env={"PYTHONPATH": ROOT / "python"})
    heap = open_heap("region.data")
    in_use, allocated = under(heap, "inuse_space"), under(heap, "alloc_space")
    assert in_use("kept") == pytest.approx(100_000 * 241, rel=0.1)
    assert in_use("in_worker") // MIB == 16
    assert allocated("outside") == 0
    assert in_use("freed") < allocated("freed") / 20
    assert in_use("late_import") < allocated("late_import") / 4


def test_cpythons_tests_of_its_allocators_pass(record, run, system_python):
    if run(system_python, "-c", "import test.test_gc", status=None).status != 0:
        pytest.skip("python3 lacks its test suite; see [test] in scripts/packages.txt")
    heap = record(system_python, "-m", "test", "test_gc", "test_tracemalloc", timeout=300)
    assert "SUCCESS" in heap.result.stdout
