"""Options of perf that change what its file means."""

import pytest

from support import perf_data as perf
from support.perf_data import IN_KERNEL, IN_USER, KERNEL, START, Event, PerfData

CODE = 0x400000
TEXT = 0xFFFFFFFF81000000
AFTER_ALL = 0xFFFFFFFF << 32
SECOND = 10**9


@pytest.mark.parametrize("is_raw", [False, True], ids=["sums", "since 6.16"])
def test_off_cpu(report, fold, is_raw):
    off = Event(2, config=10, fields=perf.USUAL_FIELDS | perf.RAW * is_raw)
    data = PerfData(Event(), off)

    def wait(time, period):
        if not is_raw:
            return data.sample(time, IN_USER, CODE + 0x10, period=period, event=off)
        raw = data.pack("ii", perf.PID, perf.PID) + data.words(period, 2, IN_USER, CODE + 0x10, 0)
        rest = data.pack("I", len(raw) + 4) + raw + bytes(4)
        return data.sample(time, event=off, mode=KERNEL, pid=0, ip=TEXT, rest=rest)

    made = data.pipe(
        data.record(78, data.words(2, off.id) + perf.padded(b"offcpu-time\0")),
        data.name("app") + data.mapping("/nowhere/app", CODE),
        data.sample(START, IN_USER, CODE),
        wait(START + SECOND, 700),
        data.sample(START + 2 * SECOND, IN_USER, CODE),
        data.side_band(4, data.pack("iiiiQ", perf.PID, 1, perf.PID, 1, 0), START + 2 * SECOND),
        wait(AFTER_ALL, 50),
        wait(AFTER_ALL + 1, 3),
    )
    result = report(made)
    assert result["duration"] == 2 * SECOND
    assert (result["events"][1]["unit"], result["events"][1]["total"]) == ("nanoseconds", 753)
    chosen = ("--event", "offcpu-time", "--state", "waiting")
    assert fold(made, *chosen) == {("app", "app+0x10"): 753}
    assert fold(made, *chosen, "--time", "0-").total() == 700


def test_off_cpu_in_text(report):
    text = "".join(
        f"app 7 {time}: {period} {event}:\n\t1 f (/a)\n\n"
        for time, period, event in [("5.0", 1, "cycles"), ("18446744069.414584", 9, "offcpu-time")]
    )
    assert report(text.encode(), "--event=offcpu-time", "--state=waiting")["counts"]["offcpu-time"]
    assert not report(text.encode(), "--time", "0-")["counts"]["offcpu-time"]


def test_the_folder_of_kcore_names_the_kernel(fold, tmp_path):
    data = PerfData()
    kernel = data.mapping("[kernel.kallsyms]_text", TEXT, 0x3000, TEXT, pid=-1)
    folder = tmp_path / "perf.data"
    (folder / "kcore_dir").mkdir(parents=True)
    sample = data.sample(START, IN_KERNEL, TEXT + 0x1010, mode=KERNEL)
    (folder / "data").write_bytes(data.file(kernel, data.name("app"), sample))
    (folder / "kcore_dir" / "kallsyms").write_text(
        f"{TEXT:x} T _text\n{TEXT + 0x1000:x} T board_read\n{TEXT + 0x3000:x} T _etext\n"
    )
    assert fold(folder) == fold(folder / "data") == {("app", "board_read_[k]"): 1}


@pytest.mark.parametrize(
    ("flag", "kind", "note"),
    [(22, 0, "--kernel-callchains"), (21, 0, "--user-callchains"), (0, 5, "throttled")],
)
def test_what_the_samples_lack_is_told(report, flag, kind, note):
    data = PerfData(Event(flags=(perf.SAMPLE_ID_ALL, flag)))
    made = data.file(data.side_band(kind, bytes(24), START), data.sample(START, IN_USER, CODE))
    assert note in " ".join(report(made)["notes"])


def test_counts_of_perf_stat_are_refused(stackwell):
    data = PerfData()
    result = stackwell("report", "-", stdin=data.pipe(data.record(75, bytes(8))), status=1)
    assert "perf stat report" in result.stderr
