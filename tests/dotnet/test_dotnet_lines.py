"""Files and lines of managed frames, from portable PDBs."""

import os
import re
import shutil
from collections import Counter

import pytest

from support.compiler import need_command
from support.dotnet import await_listing, need_dotnet
from support.paths import PROGRAMS, ROOT
from support.privileges import need_sampler
from support.processes import wait_until
from support.recorded import Recorded
from support.viewer import Viewer

SOURCE = PROGRAMS / "dotnet" / "Lines.cs"
DRIVER = ROOT / "build" / "sanitize" / "tests" / "drivers" / "dotnet_lines"
TIERS = {
    "tiered": {},
    "first": {"DOTNET_TC_CallCounting": 0, "DOTNET_TC_OnStackReplacement": 0},
    "replaced": {"DOTNET_TC_CallCounting": 0},
    "optimized": {"DOTNET_TieredCompilation": 0},
}
# The mark of each method's hot line.
HOT = {
    "Plain(ulong, ulong)": "Plain",
    "Plain(uint, uint)": "Overload",
    "Generic": "Generic",
    "Awaiting": "Awaiting",
    "Yielding": "Yielding",
    "Closures.lambda#0": "Lambda",
    "Closures.Local": "Local",
    "Handler": "Handler",
}
QUICK = [
    (8, "launched", "optimized"),
    (8, "attached", "replaced"),
    (9, "launched", "first"),
    (10, "launched", "tiered"),
    (10, "attached", "optimized"),
]
ALL = [(v, way, tier) for v in (8, 9, 10) for way in ("launched", "attached") for tier in TIERS]


@pytest.fixture(scope="session")
def lines(csharp):
    return csharp.program(SOURCE)


@pytest.fixture(scope="session")
def fsharp():
    """A real library that is precompiled, and has its PDB embedded."""
    return next(need_dotnet(8).root.glob("sdk/*/FSharp/FSharp.Core.dll"))


@pytest.fixture(scope="session")
def truth(csharp, fsharp):
    return csharp.program("dotnet/Truth.cs", references=[fsharp])


def marked(mark):
    numbered = enumerate(SOURCE.read_text().splitlines(), 1)
    return [number for number, text in numbered if text.endswith(f"// {mark}")]


def play(stackwell, run, command, way="launched", rounds=3, env=None, meanwhile=None, flags=()):
    """Records so many rounds of Lines.cs, and at least until the runtime has listed its methods."""
    record = ("record", "--sampler", need_sampler("perf"), "-F", 2000, "-o", "out.data", *flags)
    if way == "launched":
        recorder = target = stackwell.start(*record, "--", *command, env=env)
        begun = 0
    else:
        target = run.start(*command, env=env)
        target.wait_for_output(".")
        if meanwhile:
            meanwhile()
        recorder = stackwell.start(*record, "-p", target.pid)
        recorder.wait_for_output("recording")
        begun = target.stdout.count(".") + 1
    await_listing(recorder)
    wait_until(lambda: target.stdout.count(".") >= begun + rounds, "the rounds")
    (run.folder / "stop").touch()
    result = recorder.wait()
    target.wait()
    (run.folder / "stop").unlink()
    return Recorded(stackwell, "out.data", result)


def costs_by_line(recorded):
    costs = {}
    for row in recorded.json("--lines")["functions"]:
        name = row["name"].removeprefix("Demo.Lines.")
        costs.setdefault(name, Counter())[row["line"]] += row["self"]
    return costs


def assert_hot_line(costs, method):
    (line,) = marked(HOT[method])
    assert costs[method][line] > 0.8 * costs[method].total() > 0, (method, costs[method])


def assert_lines_of_calls(recorded, shift=0):
    found = set()
    for stack in recorded.folded("--lines"):
        pattern = r"Demo\.Lines\.Calling(?: \(Lines\.cs:(\d+)\))?;Demo\.Lines\.(Step\.\w+)"
        found |= {(callee, int(line or 0)) for line, callee in re.findall(pattern, ";".join(stack))}
    twice = {line for callee, line in found if callee == "Step.Twice"}
    assert twice == {0}, "nothing tells which of the two statements has made a call"
    once = {(f"Step.{letter}", marked(f"Step.{letter}")[0] + shift) for letter in "ABCDEFG"}
    assert found - {("Step.Twice", 0)} == once


@pytest.mark.parametrize(
    ("version", "way", "tier"), ALL if os.environ.get("STACKWELL_WHOLE_SUITE") else QUICK
)
def test_time_falls_on_the_hot_line_and_calls_on_theirs(
    unprivileged_stackwell, unprivileged_run, lines, version, way, tier
):
    command = (need_dotnet(version), lines, "plain,generic,async,iterator,closures,handler,calls")
    rounds = 6 if tier == "tiered" else 3
    recorded = play(unprivileged_stackwell, unprivileged_run, command, way, rounds, TIERS[tier])
    costs = costs_by_line(recorded)
    for method in HOT:
        assert_hot_line(costs, method)
    assert_lines_of_calls(recorded)
    rows = [row for row in recorded.report["functions"] if row["name"] == "Demo.Lines.Awaiting"]
    assert [row["file"] for row in rows] == [str(SOURCE)]


def test_views_show_the_source_and_overloads_keep_their_parts(stackwell, run, page, lines):
    recorded = play(stackwell, run, (need_dotnet(9), lines, "plain,joined,overloads"))
    (line,) = marked("Plain")
    listing = stackwell("report", "out.data", "--source", "Demo.Lines.Plain(ulong, ulong)").stdout
    assert re.search(rf"% +{line} .*// Plain", listing), listing
    stackwell("convert", "out.data", "-o", "callgrind.out")
    annotated = run(need_command("callgrind_annotate"), "--auto=yes", "callgrind.out").stdout
    assert re.search(r"[\d,]+ \( ?[\d.]+%\).*// Plain", annotated), annotated
    stackwell("convert", "out.data", "-o", "out.html")
    viewer = Viewer(page, run.folder / "out.html")
    viewer.select("Demo.Lines.Plain(ulong, ulong)")
    own, _, text = viewer.source()[line]
    assert own.endswith("%")
    assert text.endswith("// Plain")

    costs = costs_by_line(recorded)
    assert set(costs["Joined"]) == {0}
    first, second = marked("Apply")
    parts = {"Save(int)", "Save(string)", f"Apply.lambda#0:{first}", f"Apply.lambda#0:{second}"}
    assert {name for name in costs if re.match(r"Save|Apply\.", name)} == parts


@pytest.fixture(scope="session")
def embedded(csharp, tmp_path_factory):
    """A build of a copy of the source, whose lines are two further down."""
    source = tmp_path_factory.mktemp("source") / "Lines.cs"
    source.write_text("\n\n" + SOURCE.read_text())
    return csharp.program(source, "-debug:embedded"), source


@pytest.fixture(scope="session")
def unmoored(csharp, lines):
    """As a CI server builds it: it names no real path of its source or its PDB."""
    return csharp.program(SOURCE, f"-pathmap:{PROGRAMS}=/_,{lines.parent.parent}=/_")


def test_an_embedded_pdb_is_read_and_source_that_was_edited_is_not_shown(stackwell, run, embedded):
    program, source = embedded
    source.write_text("// A new first line\n" + source.read_text())
    costs = costs_by_line(play(stackwell, run, (need_dotnet(9), program, "generic"), rounds=2))
    assert costs["Generic"].most_common()[0][0] == marked("Generic")[0] + 2
    result = stackwell("report", "out.data", "--source", "Demo.Lines.Generic")
    assert "has changed since" in result.stdout + result.stderr
    assert "/ d" not in result.stdout


def test_a_single_file_program_has_its_assembly_and_pdb_in_it(stackwell, run, csharp, embedded):
    sdk = need_dotnet(8)
    library = next(sdk.root.glob("sdk/*/Microsoft.NET.HostModel.dll"))
    bundler = csharp.program("dotnet/Bundle.cs", references=[library])
    run(sdk, bundler, embedded[0].with_suffix(""), "single")
    env = {"DOTNET_ROOT": need_dotnet(10).root}
    recorded = play(stackwell, run, ("single/Lines", "calls"), rounds=8, env=env)
    assert_lines_of_calls(recorded, shift=2)


def test_a_new_build_that_is_deployed_meanwhile_gives_no_lines(
    stackwell, run, lines, unmoored, tmp_path
):
    shutil.copytree(unmoored.parent, tmp_path / "app")

    def deploy():
        for name in ("Lines.dll", "Lines.pdb"):
            (tmp_path / "app" / name).unlink()
            shutil.copy(lines.with_name(name), tmp_path / "app")

    command = (need_dotnet(9), "app/Lines.dll", "generic")
    recorded = play(stackwell, run, command, "attached", rounds=2, meanwhile=deploy)
    assert set(costs_by_line(recorded)["Generic"]) == {0}
    assert "app/Lines.pdb is not the portable PDB of the build that ran" in recorded.result.stderr


def test_a_pdb_that_was_not_deployed_is_found_with_symfs(stackwell, run, unmoored, tmp_path):
    shutil.copytree(unmoored.parent, tmp_path / "app")
    (tmp_path / "symbols").mkdir()
    (tmp_path / "app" / "Lines.pdb").rename(tmp_path / "symbols" / "Lines.pdb")
    command = (need_dotnet(9), "app/Lines.dll", "generic")
    recorded = play(stackwell, run, command, flags=("--symfs", "symbols"))
    assert_hot_line(costs_by_line(recorded), "Generic")
    moved = ("--source-path", f"/_={PROGRAMS}")
    listing = stackwell("report", "out.data", *moved, "--source", "Demo.Lines.Generic")
    assert "// Generic" in listing.stdout


def test_a_frame_that_waits_for_its_line_keeps_its_name_in_a_renewal(stackwell, run, lines):
    command = (need_dotnet(9), lines, "plain,generic")
    stacks = play(stackwell, run, command, env={"STACKWELL_TEST_RENEWAL": 1}).stacks
    assert stacks.through("Demo.Lines.Main", "Demo.Lines.Generic")
    assert not [frame for frame in stacks.frames() if frame.startswith("[jit]+")]


def test_a_replacement_on_the_stack_is_known_by_its_code(stackwell, run, dotnet, lines):
    env = TIERS["replaced"] | {"DOTNET_PerfMapShowOptimizationTiers": 0}
    recorded = play(stackwell, run, (dotnet, lines, "generic"), rounds=2, env=env)
    inside = recorded.stacks.through("Demo.Lines.Generic")
    assert not inside.through("Demo.Lines.Generic", "Demo.Lines.Generic")
    assert inside.share("Demo.Lines.Play", "Demo.Lines.Generic") > 0.95
    assert not recorded.report["notes"]


def test_precompiled_code_has_the_line_that_the_runtime_gives(stackwell, truth):
    record = ("record", "--sampler", need_sampler("perf"), "-o", "out.data", "--")
    result = stackwell(*record, need_dotnet(8), truth, "map", env=TIERS["replaced"])
    rows = Recorded(stackwell, "out.data").json("--lines")["functions"]
    row = next(row for row in rows if row["name"].endswith("ArrayModule.Map"))
    assert f"{row['file']}:{row['line']}\n" == result.stdout.replace("\\", "/")


def test_sequence_points_are_those_that_dotnet_reads(run, truth, fsharp):
    expected = run(need_dotnet(8), truth, "points", fsharp).stdout.splitlines()
    assert len(expected) > 10_000
    assert run(DRIVER, "points", fsharp).stdout.splitlines() == expected


def test_maps_of_precompiled_code_are_those_that_the_runtime_reads(run, dotnet, truth):
    frames = run(dotnet, truth, "frames", env=TIERS["replaced"]).stdout.splitlines()
    assert len(frames) >= 2
    for path, method, return_offset, il_offset in (frame.rsplit(None, 3) for frame in frames):
        mappings = [line.split() for line in run(DRIVER, "map", path, method).stdout.splitlines()]
        before = [offset for start, offset in mappings if int(start) < int(return_offset)]
        assert before[-1] == il_offset, (path, method, mappings)
