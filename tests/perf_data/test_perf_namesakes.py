"""Kernel functions of one name, in a perf.data."""

from support import perf_data as perf
from support.perf_data import IN_KERNEL, KERNEL, START, PerfData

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
