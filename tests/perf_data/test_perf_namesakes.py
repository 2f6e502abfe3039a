"""Functions of one name, in a perf.data."""

import os

from support import perf_data as perf
from support.perf_data import IN_KERNEL, IN_USER, KERNEL, START, PerfData
from support.symbolizer import code_of

TEXT = 0xFFFFFFFF81000000
SYMBOLS = [
    (0, "_text"),
    (0, "_stext"),
    (0x100, "m_start"),
    (0x140, "m_start"),
    (0x1A0, "copy_list"),
    (0x1C0, "copy_list"),
    (0x1E0, "copy_list.cold"),
    (0x300, "_etext"),
]


def test_static_functions_stay_apart_and_copies_of_one_do_not(fold, tmp_path):
    listing = "".join(f"{TEXT + offset:x} t {name}\n" for offset, name in SYMBOLS)
    (tmp_path / "kallsyms").write_text(listing.replace(" t _", " T _"))
    data = PerfData()
    data.features[perf.BUILD_IDS] = data.build_id("[kernel.kallsyms]", "ab" * 20, KERNEL)
    made = data.file(
        data.mapping("[kernel.kallsyms]_text", TEXT, offset=TEXT, pid=-1),
        data.name("app"),
        *(
            data.sample(START, IN_KERNEL, TEXT + offset + 4, mode=KERNEL)
            for offset, _ in SYMBOLS[2:-1]
        ),
    )
    frames = fold(made, "--kallsyms", "kallsyms").frames()
    assert frames == {"app", "m_start_[k]", "m_start (96 bytes)_[k]", "copy_list_[k]"}


def test_naming_on_another_thread_changes_no_byte(stackwell, build, as_file, tmp_path):
    """For a page, which keeps code, each frame is named at once. The events fill two batches."""
    program = build.program("perf_data/nested.c", "-no-pie")
    twin = build.program("perf_data/nested.c", "-no-pie", "-O1")
    data = PerfData()
    records = []
    for pid, path in enumerate((program, twin), 1):
        size = os.path.getsize(path)
        records += [data.name("app", pid=pid), data.mapping(str(path), 0x400000, size, pid=pid)]
    for pid, path in enumerate((program, twin), 1):
        samples = [data.sample(START + pid, IN_USER, place, pid=pid) for place in code_of(path)]
        records += samples * (90000 // len(samples))
    made = as_file(data.file(*records))
    stackwell("convert", made, "--symfs", "/", "-o", "prompt.perf", "-o", "page.html")
    stackwell("convert", made, "--symfs", "/", "-o", "queued.perf")
    text = (tmp_path / "queued.perf").read_text()
    assert " inner" in text
    assert text == (tmp_path / "prompt.perf").read_text()
