"""The text of the Austin profiler."""

import re

import pytest

STACK = "P7;T0:8;/srv/job:<module>:20;C:\\lib\\a.py:A.step:9"


def austin(mode, *lines):
    return "\n".join(["# austin: 3.7.0", "# interval: 100", f"# mode: {mode}", "", *lines, ""])


@pytest.mark.root
@pytest.mark.parametrize("option", ["--gc", "--full"])
def test_real_austin(profile_python, report, tmp_path, option):
    profile_python("austin", "-x", "1", "-t", "30s", "-i", "2ms", option, "-o", "out")
    samples = re.findall(r"^(P.*) (\d+)(?:,.*)?$", (tmp_path / "out").read_text(), re.MULTILINE)
    result = report(tmp_path / "out")
    assert result["events"][0] == {
        "name": "wall",
        "unit": "nanoseconds",
        "samples": len(samples),
        "total": 1000 * sum(int(time) for _, time in samples),
    }
    (fib,) = (row for row in result["functions"] if row["name"] == "fib")
    assert (fib["kind"], fib["file"]) == ("python", str(tmp_path / "job.py"))
    assert fib["total"] == 1000 * sum(int(time) for stack, time in samples if ":fib:" in stack)


def test_frames_threads_and_marks(report):
    native = "P7;T0:9;:INVALID:;native@7f10:ns::f:33;kernel:vfs_read:0 2"
    result = report(
        austin("wall", f"{STACK} 10", f"{STACK};:GC: 5", native, "P7;T0:9 1"), "--lines"
    )
    assert {(row["name"], row["kind"], row["line"] or None) for row in result["functions"]} == {
        ("<module>", "python", 20),
        ("A.step", "python", 9),
        ("[garbage collection]", "native", None),
        ("[python frames missing]", "python", None),
        ("ns::f", "native", None),
        ("vfs_read", "kernel", None),
    }
    threads = {(row["pid"], row["tid"]): row["total"] for row in result["threads"]}
    assert threads == {(7, 8): 15_000, (7, 9): 3_000}


def test_modes_with_memory(events, fold):
    assert events(austin("memory", f"{STACK} 4096", f"{STACK} -512")) == {
        "memory": ("bytes", 1, 4096),
        "memory-decrease": ("bytes", 1, 512),
    }
    full = austin("full", f"{STACK} 10,0,4096", f"{STACK} 30,1,0")
    assert events(full) == {
        "wall": ("nanoseconds", 2, 40_000),
        "cpu": ("nanoseconds", 1, 10_000),
        "memory": ("bytes", 1, 4096),
    }
    assert fold(full, "--state", "waiting").total() == 30_000


def test_lines_without_the_header_or_as_people_save_them(fold):
    text = austin("cpu", f"{STACK} 10")
    expected = fold(text)
    assert expected.total() == 10_000
    assert fold(f"{STACK} 10") == fold(text.replace("\n", "\r\n").encode("utf-16")) == expected


def test_damage_is_named(report, refusal):
    assert "cut short in line 6" in report(austin("wall", f"{STACK} 10") + STACK)["notes"][0]
    assert "line 5 is not a sample" in refusal(austin("wall", "hello", f"{STACK} 10"))
    assert "unknown mode gpu" in refusal(austin("gpu", f"{STACK} 10"))
