"""Different functions of one name are never added together, and one function stays one."""

import json
import platform
import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from support import recording
from support.compiler import need_command
from support.folded import parse_folded
from support.paths import PROGRAMS
from support.pprof import pprof_stacks
from support.recording import MILLISECOND
from support.viewer import Viewer

SOURCES = PROGRAMS / "namesakes"


def functions_of(stackwell, *arguments):
    return json.loads(stackwell("report", "--json", *arguments).stdout)["functions"]


def names_of(rows, pattern):
    return sorted(row["name"] for row in rows if re.search(pattern, row["name"]))


@pytest.fixture
def recorded(stackwell):
    def record(*command):
        stackwell("record", "--", *command)
        return functions_of(stackwell)

    return record


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_cpp(recorded, stackwell, build, compiler, debug):
    rows = recorded(build.program("namesakes/overloads.cpp", debug, compiler=compiler))
    assert names_of(rows, "^store") == ["store(char const*)", "store(int)"]
    assert names_of(rows, "^box") == ["box::get()", "box::get() const"]
    assert names_of(rows, "^everywhere") == ["everywhere"]
    for pattern in ("^hidden", "^apply", r"^main::.*operator\(\)"):
        assert len(set(names_of(rows, pattern))) == 2, pattern
    outer, inner = (
        next(row for row in rows if row["name"] == name) for name in names_of(rows, "^store")
    )
    assert outer["total"] >= outer["self"] + inner["total"]

    both = functions_of(stackwell, "--hide", "^store$")
    assert not names_of(both, "^store")
    assert names_of(functions_of(stackwell, "--hide", r"^store\(char"), "^store") == ["store(int)"]
    if debug == "-g":
        assert "2 functions match" in stackwell("report", "--source", "store").stdout
        assert "match" not in stackwell("report", "--source", "store(int)").stdout


@pytest.mark.parametrize("flags", [("-g",), ("-g0",), ("-g0", "-flto")], ids="".join)
def test_static_functions_of_two_files(recorded, build, flags):
    rows = recorded(build.program("namesakes/first.c", SOURCES / "second.c", *flags))
    helpers = names_of(rows, "^helper")
    assert len(set(helpers)) == 2
    assert "-flto" in flags or helpers == ["helper (first.c)", "helper (second.c)"]
    assert names_of(rows, "^parted") == ["parted"]


@pytest.mark.parametrize("linker", ["gold", "lld"])
def test_folded_code_has_all_its_names(recorded, stackwell, build, linker):
    need_command(f"ld.{linker}")
    flags = ("-fno-ipa-icf", "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all")
    rows = recorded(build.program("namesakes/twins.c", *flags))
    [name] = names_of(rows, "^(parse|scan)")
    assert name in {"parse (or scan)", "scan (or parse)"}
    assert "SPIN(2)" in stackwell("report", "--source", name.split()[0]).stdout


@pytest.mark.parametrize("debug", ["2", "0"])
def test_rust(recorded, run, tmp_path, debug):
    run(need_command("rustc"), "-O", f"-Cdebuginfo={debug}", SOURCES / "closures.rs")
    rows = recorded(tmp_path / "closures")
    assert len(set(names_of(rows, "^closures::main::.*closure"))) == 2
    instances = names_of(rows, "^closures::measure")
    assert len(set(instances)) == 2
    assert debug == "0" or instances == ["closures::measure<u16>", "closures::measure<u8>"]


ODD = (
    "Shapes.Odd(Inner&, int[,], nint, nuint, byte, sbyte, char, object, Enumerator<Inner>, "
    "delegate*, ulong&, void*, string[][])"
)
OVERLOADS = [
    "Overloads.Store(int)",
    "Overloads.Store(string)",
    "Shapes.Odd(Dictionary<!!0, float[]>, !!0)",
    ODD,
]


def test_dotnet(recorded, dotnet, csharp):
    """Without a PDB, nothing tells which overload a state machine is of."""
    rows = recorded(dotnet, csharp.program("namesakes/Overloads.cs", "-debug-"))
    assert names_of(rows, r"^(Overloads\.Store|Shapes\.Odd)") == OVERLOADS
    assert names_of(rows, r"^Overloads\.Alone") == ["Overloads.Alone"]
    assert len(names_of(rows, r"^Overloads\.Save \(<Save>d__\d\)$")) == 2


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the CoreCLR profiler is for x86-64")
def test_traced_dotnet(stackwell, dotnet, csharp):
    stackwell("trace", "--", dotnet, csharp.program("namesakes/Overloads.cs"))
    rows = functions_of(stackwell)
    assert names_of(rows, r"^(Overloads\.Store|Shapes\.Odd)") == OVERLOADS
    counted = [row for row in rows if re.match(r"Overloads\.(Store|Save|Alone)", row["name"])]
    assert {row["name"]: (row["calls"], "recursive_calls" in row) for row in counted} == {
        f"Overloads.{name}": (100, False)
        for name in ("Store(int)", "Store(string)", "Save(int)", "Save(string)", "Alone")
    }


def test_java(recorded, run, tmp_path):
    run(need_command("javac"), "-d", tmp_path, SOURCES / "Overloads.java")
    rows = recorded(need_command("java"), "-XX:-Inline", "-Xbatch", "Overloads")
    assert names_of(rows, r"^Overloads\.store") == [
        "Overloads.store(int)",
        "Overloads.store(java.lang.String)",
    ]


APP = """\
import time
def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end: sum(range(2000))
class Reader:
    def __init__(self): spin(0.04)
class Writer:
    def __init__(self): spin(0.04)
steps = [lambda: spin(0.04),
         lambda: spin(0.04)]
def pairs():
    return [lambda: spin(0.04), lambda: spin(0.05)]
Reader(), Writer()
for step in steps: step()
for step in pairs(): step()
import north.util, south.util
north.util.run(spin), south.util.run(spin)
"""


def write_app(folder):
    (folder / "app.py").write_text(APP)
    for package in ("north", "south"):
        (folder / package).mkdir()
        (folder / package / "util.py").write_text("def run(spin): spin(0.04)\n")


def test_python(recorded, stackwell, python, tmp_path):
    write_app(tmp_path)
    rows = [row for row in recorded(python, "app.py") if row["module"] == "app.py"]
    if python.version >= (3, 11):
        assert names_of(rows, "__init__") == ["Reader.__init__", "Writer.__init__"]
        assert names_of(rows, "^<lambda>") == ["<lambda>:10", "<lambda>:9"]
        assert names_of(rows, "^pairs.*lambda") == [
            "pairs.<locals>.<lambda>:12:21",
            "pairs.<locals>.<lambda>:12:41",
        ]
    else:
        assert names_of(rows, "__init__") == ["__init__:6", "__init__:8"]
        assert names_of(rows, r"^<lambda>:\d+$") == ["<lambda>:10", "<lambda>:9"]
        assert len(set(names_of(rows, "^<lambda>:12#"))) == 2
    assert names_of(rows, "^spin") == ["spin"]
    frames = parse_folded(stackwell("convert", "stackwell.data", "-o", "-").stdout).frames()
    assert {"run (north/util.py)", "run (south/util.py)", "spin (app.py)"} <= frames
    assert re.search(r"north/util.py +run\n", stackwell("report", "--focus", "^run$").stdout)


def test_traced_python(stackwell, python, tmp_path):
    (tmp_path / "app.py").write_text(
        "steps = [lambda: 1, lambda: 2,\n"
        "         lambda: 3]\n"
        "for count, step in enumerate(steps, 1):\n"
        "    for _ in range(count): step()\n"
    )
    stackwell("trace", "--only", "<lambda>", "--", python, "app.py")
    rows = [row for row in functions_of(stackwell) if row["module"] == "app.py"]
    assert sorted(row["calls"] for row in rows) == [1, 2, 3]
    assert len({row["name"] for row in rows}) == 3


def test_the_page_shows_each_with_its_folder(convert, page):
    viewer = Viewer(page, convert("html"))
    viewer.click("Functions", "tab")
    for text in ("north/util.py", "south/util.py", "opt/b.so", "store(char)", "<lambda>:5:30"):
        expect(page.get_by_text(text).first).to_be_visible()


def clashing():
    """Every function is a leaf under one caller, and no two have the same weight."""
    made = recording.Recording()
    leaves = [
        made.function("/lib/a.so", "store", file="/src/a.cc", line=3, signature="(int)"),
        made.function("/lib/a.so", "store", file="/src/a.cc", line=9, signature="(char)"),
        made.function("/lib/a.so", "helper", file="/src/net/util.c", line=1),
        made.function("/lib/a.so", "helper", file="/src/disk/util.c", line=1),
        made.function("/lib/a.so", "init"),
        made.function("/lib/b.so", "init"),
        made.function("/opt/b.so", "init"),
        made.function(None, "<lambda>", file="/src/app.py", line=4),
        made.function(None, "<lambda>", file="/src/app.py", line=5, variant=":9"),
        made.function(None, "<lambda>", file="/src/app.py", line=5, variant=":30"),
        made.function(None, "run", file="/src/north/util.py", line=1),
        made.function(None, "run", file="/src/south/util.py", line=1),
    ]
    main = made.function("/bin/app", "main")
    for index, leaf in enumerate(leaves):
        made.sample(index, made.thread(1, "app"), [main, leaf], (index + 1) * MILLISECOND)
    return made


WEIGHTS = [(index + 1) * MILLISECOND for index in range(12)]
LABELS = [
    "store(int)",
    "store(char)",
    "helper (net/util.c)",
    "helper (disk/util.c)",
    "init (in a.so)",
    "init (in lib/b.so)",
    "init (in opt/b.so)",
    "<lambda>:4 (app.py)",
    "<lambda>:5:9 (app.py)",
    "<lambda>:5:30 (app.py)",
    "run (north/util.py)",
    "run (south/util.py)",
]


@pytest.fixture
def convert(stackwell, tmp_path):
    (tmp_path / "in.data").write_bytes(clashing().to_bytes(version=(1, 2)))

    def to(form):
        stackwell("convert", "in.data", "--to", form, "-o", f"out.{form}")
        return tmp_path / f"out.{form}"

    return to


def test_labels_in_every_output(convert):
    stacks = parse_folded(convert("folded").read_text())
    assert stacks == {
        ("app", "main", label): weight for label, weight in zip(LABELS, WEIGHTS, strict=True)
    }
    frames = json.loads(convert("speedscope").read_text())["shared"]["frames"]
    assert set(LABELS) < {frame["name"] for frame in frames}
    events = json.loads(convert("chrome").read_text())["traceEvents"]
    assert set(LABELS) < {event.get("name") for event in events}
    drawn = "".join(ElementTree.parse(convert("svg")).getroot().itertext())
    assert [label for label in LABELS if label not in drawn] == []
    listed = re.findall(r"^c?fn=\(\d+\) (.*)", convert("callgrind").read_text(), re.MULTILINE)
    assert {"store(int)", "store(char)", "<lambda>:5:9", "helper (net/util.c)"} < set(listed)


@pytest.mark.parametrize("form", ["data", "pprof"])
def test_grouping_by_function_keeps_them_apart(convert, stackwell, form):
    report = json.loads(stackwell("report", convert(form), "--by", "function", "--json").stdout)
    assert sorted(group["total"] for group in report["groups"]) == WEIGHTS


def test_pprof_adds_up_by_name_alone(convert, run):
    stacks = pprof_stacks(run, convert("pprof"))
    assert sorted(stacks.values()) == WEIGHTS
    assert {("main", "run (north/util.py)"), ("main", "init (in a.so)")} < set(stacks)


@pytest.mark.parametrize("form", ["data", "folded", "pprof", "perf-script"])
def test_they_come_back_apart_and_match_the_recording(convert, stackwell, form):
    path = convert(form)
    assert sorted(row["self"] for row in functions_of(stackwell, path) if row["self"]) == WEIGHTS
    rows = json.loads(stackwell("diff", "in.data", path, "--json", "--shares").stdout)["functions"]
    pairs = [(row["before"]["self"], row["after"]["self"]) for row in rows if row["name"] != "main"]
    assert sorted(pairs) == [(weight, weight) for weight in WEIGHTS]


def test_a_clash_that_comes_with_a_later_input(stackwell, tmp_path):
    for name, signature in (("one", "(int)"), ("two", "(char)")):
        made = recording.Recording()
        made.sample(0, made.thread(1, "app"), [made.function("/a.so", "f", signature=signature)])
        (tmp_path / name).write_bytes(made.to_bytes())
    assert names_of(functions_of(stackwell, "one"), "f") == ["f"]
    assert names_of(functions_of(stackwell, "one", "two", "one"), "f") == ["f(char)", "f(int)"]


def test_overloads_in_the_text_of_perf_script(stackwell):
    symbols = ["store(int)", "store(char const*)", "_Z5storei", "alone(int)"]
    text = "".join(
        f"app 1 {time}.0: 1 cycles:\n\t{time}0 {symbol} (/bin/app)\n\n"
        for time, symbol in enumerate(symbols, 1)
    )
    rows = json.loads(stackwell("report", "-", "--json", stdin=text).stdout)["functions"]
    assert {row["name"]: row["self"] for row in rows} == {
        "store(int)": 2,
        "store(char const*)": 1,
        "alone": 1,
    }


def lambdas(*functions, file="/src/app.py", text=None):
    """Each function is (line, samples)."""
    made = recording.Recording()
    for line, samples in functions:
        frame = made.function(None, "<lambda>", file=file, line=line)
        made.sample(0, made.thread(1, "app"), [frame], samples * MILLISECOND)
    if text:
        made.source(file, text)
    return made


EDITS = {
    "lines moved": ([(3, 10), (4, 20)], [(4, 11), (5, 21)], [(10, 11), (20, 21)]),
    "moved unevenly": ([(3, 10), (9, 20)], [(5, 11), (30, 21)], [(10, 11), (20, 21)]),
    "one is not sampled": (
        [(3, 10), (5, 20), (12, 30)],
        [(15, 21), (22, 31)],
        [(10, 0), (20, 21), (30, 31)],
    ),
    "alone": ([(3, 10)], [(8, 11)], [(10, 11)]),
}


@pytest.fixture
def changes(stackwell, tmp_path):
    def compare(before, after):
        (tmp_path / "before").write_bytes(before.to_bytes())
        (tmp_path / "after").write_bytes(after.to_bytes())
        rows = json.loads(stackwell("diff", "before", "after", "--json").stdout)["functions"]
        assert len({row["name"] for row in rows}) == len(rows)
        return sorted(
            (row["before"]["self"] // MILLISECOND, row["after"]["self"] // MILLISECOND)
            for row in rows
        )

    return compare


@pytest.mark.parametrize("edit", EDITS)
def test_diff_follows_an_edit(changes, edit):
    before, after, expected = EDITS[edit]
    assert changes(lambdas(*before), lambdas(*after, file="/elsewhere/app.py")) == expected


def test_diff_goes_by_the_kept_source(changes):
    text = "parse = lambda: 1\nscan = lambda: 2\n"
    swapped = "\nscan = lambda: 2\nparse = lambda: 1\n"
    before = lambdas((1, 10), (2, 20), text=text)
    assert changes(before, lambdas((2, 21), (3, 11), text=swapped)) == [(10, 11), (20, 21)]
    assert changes(lambdas((1, 10), text=text), lambdas((2, 20), text=text)) == [(0, 20), (10, 0)]


def test_diff_pairs_by_the_order_of_addresses(changes):
    def statics(*functions):
        made = recording.Recording()
        for address, samples in functions:
            frame = made.function("/bin/app", "helper", variant=f" ({address:#x})")
            made.sample(0, made.thread(1, "app"), [frame], samples * MILLISECOND)
        return made

    before, after = statics((0xBA, 10), (0xFE, 20)), statics((0xF1, 11), (0x135, 21))
    assert changes(before, after) == [(10, 11), (20, 21)]
