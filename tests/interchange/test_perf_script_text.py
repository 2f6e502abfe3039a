"""perf script text that is written out here, and the corpus's."""

import random
from collections import Counter

import pytest

from support.corpus import corpus_rows
from support.folded import read_folded

HEAD = "app 12/13 [001] 5.000001:       1000 cpu-clock:\n"
CHAIN = "\t    1234 leaf+0x14 (/bin/app)\n\t    5678 main+0x2 (/bin/app)\n"
SAMPLE = HEAD + CHAIN + "\n"
STACK = ("app", "main", "leaf")


def by_depth(stacks):
    return sum((Counter({len(stack): weight}) for stack, weight in stacks.items()), Counter())


@pytest.mark.parametrize("row", corpus_rows("perf-script"))
def test_the_corpus(corpus, events, fold, row):
    path = corpus / row["path"]
    assert sum(samples for _, samples, _ in events(path).values()) == int(row["expected_samples"])
    if row["expected_file"] == "none upstream":
        return
    ours, theirs = fold(path), read_folded(corpus / row["expected_file"])
    # The tools differ on names, so this compares the weight at each depth.
    assert not by_depth(theirs) - by_depth(ours)
    last_sample = theirs.total() // (int(row["expected_samples"]) - 1 or 1)
    assert ours.total() == theirs.total() + last_sample * ("leaves out" in row["special"])


NAMES = [
    "Hashed wheel timer #1",
    "[NET 0]",
    "#1 worker",
    "# 2",
    "dd",
    "pool 2",
    "tmux: server",
    "a 1 [2] 3: b",
    "x 1.5: y",
    "kworker/u8:2",
    "(sd-pam)",
    "é 日本",
]
COLUMNS = [
    "{} 12345  5.000001:       1000 cpu-clock:u: ",
    "{}    12/13    [001]     5.000001234: cpu-clock: ",
    "{} 12345 [001] U      2024-01-31 12:00:00.000001     5.000001: cycles: ",
    "{}\t12345 [007] 5.000001:\t\t1000 task-clock:u:",
    "{} 12345 cycles: ",
    "{} 12345       1000 cycles: ",
    "{}    -1/-1    [001]     5.000001: cycles: ",
]


@pytest.mark.parametrize("columns", COLUMNS)
def test_the_whole_name_is_the_thread(fold, columns):
    names = [name for name in NAMES if "5.000001" in columns or name not in ("# 2", "x 1.5: y")]
    text = "".join(f"{columns.format(name)}\n{CHAIN}\n" for name in names)
    assert set(fold(text)) == {(name, "main", "leaf") for name in names}


@pytest.mark.parametrize("columns", COLUMNS)
def test_samples_on_one_line(fold, columns):
    names = [name for name in NAMES if "5.000001" in columns or name != "x 1.5: y"]
    frame = "     7f0000001234 leaf+0x14 (/bin/app)"
    text = "".join(f"{columns.format(name.rjust(16))}{frame}\n" for name in names)
    assert set(fold(text)) == {(name, "leaf") for name in names}


FRAMES = [
    ("run<void (T&), (mode)0>(int)+0x4 (/bin/app)", "run<void (T&), (mode)0>", "app", "native"),
    ("run<void (T&), (mode)0> (/bin/app)", "run<void (T&), (mode)0>", "app", "native"),
    ("take::<[u8; 2]>+0x1f (/bin/app)", "take::<[u8; 2]>", "app", "native"),
    ("inflate+0x10 (/lib/libz.so (deleted))", "inflate", "libz.so", "native"),
    ("a.B.run ([JIT app cache])", "a.B.run", "[JIT app cache]", "jit"),
    ("f(int) (/opt/my app (x86)/a b.so)", "f", "a b.so", "native"),
    ("f(int) (/opt/:-(/a.so)", "f", "a.so", "native"),
    ("f (/opt/1)/a.so)", "f", "a.so", "native"),
    ("f+0x1 (/lib/a.so+0x1234)", "f", "a.so", "native"),
    ("(anonymous namespace)::f(int) const (/a)", "(anonymous namespace)::f", "a", "native"),
    ("A::operator()(int) const & (/a)", "A::operator()", "a", "native"),
    ("A::operator() (/a)", "A::operator()", "a", "native"),
    ("get_operator() (/a)", "get_operator", "a", "native"),
    ("operator new(unsigned long) (/a)", "operator new", "a", "native"),
    ("bool operator< <int>(A<int>) (/a)", "operator< <int>", "a", "native"),
    ("std::pair<int, int> f<int>(int) [clone .cold] (/a)", "f<int>", "a", "native"),
    ("f(int)::{lambda()#1}::operator()() (/a)", "f(int)::{lambda()#1}::operator()", "a", "native"),
    ("name[abi:cxx11]() (/a)", "name", "a", "native"),
    ("_ZN1A1fEi+0x3 (/a)", "A::f", "a", "native"),
    ("memcpy@@GLIBC_2.14 (/a)", "memcpy", "a", "native"),
    ("memcpy@plt (/a)", "memcpy@plt", "a", "native"),
    ("main.(*T).Run+0x1 (/a)", "main.(*T).Run", "a", "native"),
    ("_$LT$a..B$u20$as$u20$C$GT$::f::h0123456789abcdef (/a)", "<a::B as C>::f", "a", "native"),
    ("La/B;.read(Lc/D;I)V (/tmp/perf-1.map)", "La/B;.read", "perf-1.map", "jit"),
    ("JS:*f (/a/@b/c.js:1) (/tmp/perf-1.map)", "JS:*f (/a/@b/c.js:1)", "perf-1.map", "jit"),
    ("RegExp:a(b) (/tmp/perf-1.map)", "RegExp:a(b)", "perf-1.map", "jit"),
    ("py::A.run:/srv/app.py+0x6 (/tmp/perf-1.map)", "A.run", "app.py", "python"),
    ("vfs_read ([kernel.kallsyms])", "vfs_read", "[kernel.kallsyms]", "kernel"),
    ("vfs_read (/boot/vmlinux-6.1)", "vfs_read", "vmlinux-6.1", "kernel"),
    ("f (/lib/modules/6.1/xfs.ko.zst)", "f", "xfs.ko.zst", "kernel"),
    ("f ([xfs])", "f", "[xfs]", "kernel"),
    ("f (/home/me/vmlinux_tools/app)", "f", "app", "native"),
    ("[unknown] ([vdso])", "[vdso]", "[vdso]", "native"),
    ("[unknown] (/lib/libz.so)", "[libz.so]", "libz.so", "native"),
    ("[unknown] ([unknown])", "[unknown]", "", "native"),
    ("libz.so[+1a40] (/lib/libz.so)", "libz.so+0x1a40", "libz.so", "native"),
]


@pytest.mark.parametrize(("text", "name", "module", "kind"), FRAMES)
def test_a_frame_is_split_and_its_name_made_bare(report, text, name, module, kind):
    for sample in (f"{HEAD}\t    1234 {text}\n", f"{HEAD[:-1]} {'1234':>16} {text}\n"):
        (function,) = report(sample)["functions"]
        assert (function["name"], function["module"], function["kind"]) == (name, module, kind)


def test_a_semicolon_stays_inside_its_frame_through_folded_text(stackwell, fold, as_file, tmp_path):
    stackwell("convert", as_file(f"{HEAD}\t1 take::<[u8; 2]> (/a)\n{CHAIN}"), "-o", "a.folded")
    assert fold(tmp_path / "a.folded") == {(*STACK, "take::<[u8: 2]>"): 1000}


def test_inlined_frames_belong_to_the_function_at_their_address(fold, report):
    text = (
        f"{HEAD}\t10 real (inlined)\n\t20 inner (inlined)\n\t20 outer+0x4 (inlined)\n"
        "\t20 host+0x4 (/lib/a.so)\n\t30 La;::f->Lb;::g (/tmp/perf-1.map)\n"
    )
    assert list(fold(text)) == [
        ("app", "La:::f_[j]", "Lb:::g_[i]", "host", "outer_[i]", "inner_[i]", "real")
    ]
    assert {row["name"]: row["module"] for row in report(text)["functions"]}["inner"] == "a.so"


def test_source_lines(fold):
    text = (
        f"{HEAD}\t20 inner\n  a b.h:3 (inlined)\n\t20 host (/a)\n  a.c:9 (discriminator 2)\n"
        "\t30 f (/a)\n  ??:0\n\t40 g (/a)\n  a[40]\n\n"
    )
    assert list(fold(text, "--lines")) == [("app", "g", "f", "host (a.c:9)", "inner (a b.h:3)_[i]")]


def test_no_period_and_no_blank_line_at_the_end(events):
    text = "\n".join(3 * [f"app 12 5.000001: cpu-clock:u:\n{CHAIN}"]).rstrip()
    assert events(text) == {"cpu-clock:u": ("count", 3, 3)}


def test_periods_that_vary_are_weights(stackwell, as_file, events):
    text = "".join(f"app 12 5.000001: {period} cycles:\n{CHAIN}\n" for period in (1, 20, 4000))
    assert events(text) == {"cycles": ("count", 3, 4021)}
    assert "3 samples, 4,021 of cycles" in stackwell("report", as_file(text)).stdout


@pytest.mark.parametrize(
    "names", [("cycles", "faults"), ("cycles:u", "cycles:k"), ("cycles", "cycles:u")]
)
def test_events_are_never_added_together(events, fold, names):
    text = "".join(
        f"app 12 5.000001: {10**i} {name:>8}:\n{CHAIN}\n" for i, name in enumerate(names)
    )
    assert events(text) == {names[0]: ("count", 1, 1), names[1]: ("count", 1, 10)}
    assert fold(text) == {STACK: 1}
    assert fold(text, "--event", names[1]) == {STACK: 10}


def test_ids_and_times_serve_the_filters(fold):
    text = SAMPLE + f"other 20/21 [000] 7.5: 5 cpu-clock:\n{CHAIN}"
    for options in (("--pid", "20"), ("--thread", "21"), ("--time", "2-")):
        assert fold(text, *options) == {("other", "main", "leaf"): 5}


def test_lines_that_are_no_samples(report):
    text = (
        "# ========\n# cmdline : perf record python -c import os\nprint(1) \n# ========\n#\n"
        "[ perf record: Woken up 1 times to write data ]\n"
        "app 12 [001] 4.000000: PERF_RECORD_MMAP2 12/12: [0x1000(0x1000) @ 0 00:00 0 0]: r-xp /a\n"
        f"{SAMPLE}app 12 [001] 6.000000: PERF_RECORD_LOST lost 17\nPERF_RECORD_FINISHED_ROUND\n"
        f"{SAMPLE}Warning:\nProcessed 10 events and lost 1 chunks!\n\nCheck IO/CPU overload!\n"
    )
    result = report(text)
    assert (result["events"][0]["samples"], result["lost"]) == (2, 17)
    assert result["command"] == "perf"
    assert "4 of perf's own messages" in result["notes"][0]


def test_the_text_of_a_tracepoint_is_no_frame_and_is_kept(stackwell, as_file, events, fold):
    detail = "call_site=f 1.5: ptr ffff888012345678 size=8"
    text = f"  app 12 [001] 5.000001: kmem:kfree: {detail}\nsecond line\n" * 2
    assert events(text) == {"kmem:kfree": ("count", 2, 2)}
    assert fold(text) == {("app",): 2}
    written = stackwell("convert", as_file(text), "--to", "perf-script", "-o", "-").stdout
    assert detail.replace("1.5:", "1.5\\x3a") in written


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_give_the_same_result(fold, encoding, line_end):
    mark = "\ufeff" if encoding.endswith(("-le", "-be")) else ""
    text = mark + (2 * SAMPLE).replace("leaf", "é𝛑").replace("\n", line_end)
    assert fold(text.encode(encoding)) == {("app", "main", "é𝛑"): 2000}


@pytest.mark.parametrize("indent", ["", " ", "        "])
def test_tabs_and_padding_may_be_lost(fold, indent):
    lines = [" ".join(line.split()) for line in (2 * SAMPLE).split("\n")]
    text = "\n".join(indent + line if "+0x" in line else line for line in lines)
    assert fold(text) == {STACK: 2000}


@pytest.mark.parametrize(
    ("rest", "line"),
    [
        ("not a sample\n", 5),
        (f"app 12 5.x1: cycles:\n{CHAIN}", 5),
        (f"app 12 5.1: 99999999999999999999 cycles:\n{CHAIN}", 5),
        (CHAIN, 5),
        (f"{HEAD}\tno address\n", 6),
        (f"{HEAD}\t12 f\0 (/a)\n", 6),
    ],
)
def test_malformed_text_gives_the_line(refusal, rest, line):
    assert f"line {line} " in refusal(SAMPLE + rest)


def test_text_that_is_cut_at_either_end_gives_the_rest(report):
    result = report(f"\t{'1234':>16} f (/a)\n\n{SAMPLE}{HEAD}{CHAIN}\t99 _start (/lib/l")
    assert result["events"][0]["samples"] == 2
    assert {row["name"] for row in result["functions"]} == {"main", "leaf"}
    assert len(result["notes"]) == 2


def test_more_distinct_lines_than_are_remembered(fold):
    name = "f" * 1000
    text = "".join(f"{HEAD}\t{i:x} {name}+0x{i:x} (/a)\n{CHAIN}\n" for i in range(26_000))
    assert fold(text) == {(*STACK, name): 26_000_000}


@pytest.mark.parametrize(
    "line", ["main;wait 12 for: x;f 3", "# 1;main 3", "a 1.5:;b 3", "add;dd 3"]
)
def test_folded_text_is_not_taken_for_it(fold, line):
    assert fold(line + "\n") == {tuple(line[:-2].split(";")): 3}


@pytest.mark.parametrize(
    ("names", "merged"),
    [
        (("cpu_atom/cycles/P", "cpu_core/cycles/P"), ["cycles:P"]),
        (("cpu_atom/cycles:u/", "cpu_core/cycles:u/"), ["cycles:u"]),
        (("armv8_cortex_a53/instructions/", "armv8_cortex_a72/instructions/"), ["instructions"]),
        (
            ("cpu_atom/mem-loads,ldlat=30/P", "cpu_core/mem-loads,ldlat=30/P"),
            ["cpu/mem-loads,ldlat=30/P"],
        ),
        (("cpu_atom/cycles/", "cpu_core/branches/"), ["cycles", "branches"]),
        (("cpu_atom/event=0x3c/", "cpu_core/r3c/"), ["cpu_atom/event=0x3c/", "cpu_core/r3c/"]),
    ],
)
def test_an_event_is_one_on_all_kinds_of_core(events, tmp_path, names, merged):
    text = "".join(SAMPLE.replace("cpu-clock", name) for name in names)
    (tmp_path / "hybrid.perf").write_text(text)
    found = events(tmp_path / "hybrid.perf")
    assert list(found) == merged
    assert sum(samples for _, samples, _ in found.values()) == 2


@pytest.mark.parametrize(
    "last", ["app 7 1.5: 10", "app 7 1.5: 1000 cpu-cl", f"{HEAD}\t40", f"{HEAD}{CHAIN}\t99 _sta"]
)
def test_text_that_is_cut_within_any_line_invents_nothing(report, last):
    result = report(SAMPLE + last)
    assert "cut short" in result["notes"][0]
    assert {row["name"] for row in result["functions"]} == {"main", "leaf"}
    assert len(result["events"]) == len(result["threads"]) == 1


def varied_text(seed):
    """Lines that come again and again with other numbers, and in other places."""
    choose = random.Random(seed).choice
    addresses = ["1234", "1238", "7f0000001234", "ffffffff81001234", "dd"]
    symbols = ["leaf+0x14 (/bin/app)", "helper (inlined)", "[unknown] ([unknown])", "f (/bin/a b)"]
    events = ["cpu-clock:", "cycles:u:", "sched:sched_wakeup: comm=a 1.5: b pid=3", "9p:9p_req:"]
    lines = []
    for number in range(3000):
        name, time = choose(NAMES).rjust(choose([0, 16])), f"{number * 37 / 10:12.6f}:"
        period = choose(["", f" {number:10}", f" {number << 40}"])
        head = f"{name} {choose([12, 12345]):5} [00{choose('01')}] {time}{period} {choose(events)} "
        frames = [f"{choose(addresses):>16} {choose(symbols)}" for _ in range(choose([0, 1, 4]))]
        if len(frames) == 1 and "inlined" not in frames[0]:
            lines.append(f"{head} {frames[0]}{choose(['', '', ' ABI:2    AX:0x1 '])}\n")
        else:
            chain = (f"\t{frame}\n" + choose(["", "", "  app.c:7\n"]) for frame in frames)
            lines += [f"{head}\n", *chain, "\n"]
    return "".join(lines)


@pytest.mark.parametrize("output", ["folded", "perf-script"])
def test_a_line_that_is_known_means_what_it_did_at_first(stackwell, as_file, output):
    """Lines of UTF-16 are never taken in place, so each one is parsed."""
    text = varied_text(seed=1)
    parsed, *known = (
        stackwell("convert", as_file(each), "--lines", "--to", output, "-o", "-").stdout
        for each in (text.encode("utf-16"), text, text.replace("\n", "\r\n"))
    )
    assert len(parsed.splitlines()) > 300
    assert known == [parsed, parsed]


def test_the_address_tells_the_kernel_and_inlining_where_the_names_are_alike(fold):
    def sample(*frames):
        return HEAD + "".join(f"\t{frame}\n" for frame in frames) + "\n"

    text = 2 * (
        sample("    7f0000001234 copy ([unknown])")
        + sample("ffffffff81001234 copy ([unknown])")
        + sample("    1234 helper (inlined)", "    1234 main (/bin/app)")
        + sample("    1238 helper (inlined)", "    1234 main (/bin/app)")
    )
    ends = [("copy",), ("copy_[k]",), ("main", "helper_[i]"), ("main", "helper")]
    assert fold(text) == {("app", *end): 2000 for end in ends}
