"""`report --asm` on samples at chosen addresses."""

import json
import os
import re

import pytest

from support import perf_data as perf
from support.instructions import bounds_of, disassemble, library_for, parse_instructions
from support.paths import PROGRAMS
from support.privileges import NOBODY
from support.symbolizer import output_of

FLOW = PROGRAMS / "instructions" / "flow.S"
TAGS = {
    found[1]: (number, found[2])
    for number, line in enumerate(FLOW.read_text().splitlines(), 1)
    if (found := re.search(r"at: (\w+) +of: (\w+)", line))
}
CYCLES = perf.Event(type=0, config=0)


def mnemonic_of(text):
    """Without what only chooses among encodings."""
    return re.sub(r"\.w$|(?<=^mov)z$", "", text.split()[0])


@pytest.fixture
def flow(build):
    """The library, and the address of each tag."""
    library = library_for(build, "flow.S", "x86_64-linux-gnu")
    table = output_of("llvm-dwarfdump", "--debug-line", library)
    rows = re.findall(r"^0x(\w+) +(\d+) ", table, re.MULTILINE)
    starts = {int(line): int(address, 16) for address, line in reversed(rows)}
    return library, {tag: starts[line] for tag, (line, _) in TAGS.items()}


def costs_by_line(stackwell, *arguments):
    rows = json.loads(stackwell("report", *arguments, "--json", "--lines").stdout)["functions"]
    return {row["line"]: row["self"] for row in rows if row["self"]}


def test_a_timers_sample_goes_to_the_instruction_before_it_where_that_is_known(
    stackwell, sampled_at, flow
):
    library, addresses = flow
    counts = {tag: 4 + position for position, tag in enumerate(TAGS)}
    made = sampled_at(library, [addresses[tag] for tag in TAGS for _ in range(counts[tag])])
    expected = dict.fromkeys(TAGS, 0)
    for tag, (_, cause) in TAGS.items():
        expected[cause] += counts[tag]
    assert costs_by_line(stackwell, *made) == {TAGS[t][0]: n for t, n in expected.items() if n}

    stackwell("convert", *made, "-o", "kept.data")
    for function in ("flow", "cases"):
        report = stackwell("report", "kept.data", "--asm", function).stdout
        assert "lands on the instruction after the slow one" in report
        rows = parse_instructions(report)
        own = {tag: rows[address] for tag, address in addresses.items() if address in rows}
        for tag, row in own.items():
            assert row.sampled == round(100 * counts[tag] / sum(counts[t] for t in own), 2), tag
            assert row.self == round(100 * expected[tag] / sum(counts.values()), 2), tag
            assert row.place.startswith(f"flow.S:{TAGS[tag][0]}")


def test_a_counters_sample_stays_where_it_is(stackwell, sampled_at, flow):
    library, addresses = flow
    made = sampled_at(library, [addresses["copy"]], event=CYCLES)
    assert costs_by_line(stackwell, *made) == {TAGS["copy"][0]: 1}
    report = stackwell("report", *made, "--asm", "flow").stdout
    assert parse_instructions(report)[addresses["copy"]][:3] == (100, 100, 100)
    assert "unless the event is precise" in report


def test_targets_have_names_and_a_call_has_its_callees_time(stackwell, sampled_at, flow, tmp_path):
    library, addresses = flow
    (helper,) = disassemble(library, "helper")
    chains = [(helper, addresses["returned"])] * 6 + [addresses["count"]] * 4
    stackwell("convert", *sampled_at(library, chains), "-o", "kept.data")
    (tmp_path / "lib.so").unlink()
    rows = parse_instructions(stackwell("report", "kept.data", "--asm", "flow").stdout)
    assert list(rows) == list(disassemble(library, "flow"))
    row = {tag: rows.get(address) for tag, address in addresses.items()}
    assert row["call"][:5] == (0, 0, 60, False, f"call {helper:x} <helper>")
    assert row["stub"].text.endswith(" <puts@plt>")
    assert row["slot"].text.endswith("] <abort>")
    head = addresses["loop_head"]
    assert row["back"].text == f"jnz {head:x} <flow+{head - addresses['entry']:#x}>"
    assert [tag for tag in TAGS if row[tag] and row[tag].is_target] == ["loop_head", "only_way"]


def test_code_that_was_not_kept_comes_only_from_the_same_build(
    stackwell, sampled_at, flow, build, tmp_path
):
    library, addresses = flow
    made = sampled_at(library, [addresses["first"]] + [addresses["count"]] * 9)
    stackwell("convert", *made, "-o", "kept.data")
    stackwell("convert", "kept.data", "--no-source", "-o", "bare.data")
    stackwell("convert", "kept.data", "--focus", "cases", "-o", "part.data")
    for name, function in (("kept.data", "cases"), ("bare.data", "flow")):
        failure = stackwell("report", name, "--asm", function, status=1).stderr
        assert f"has not kept the code of {function}" in failure
        assert "--symfs" in failure
        assert "Address" in stackwell("report", name, "--asm", function, *made[1:]).stdout
    assert (tmp_path / "part.data").stat().st_size < (tmp_path / "kept.data").stat().st_size

    other = library_for(build, "flow.S", "x86_64-linux-gnu", "-Wl,--build-id=0x1234")
    (tmp_path / "lib.so").write_bytes(other.read_bytes())
    stackwell("report", "kept.data", "--asm", "cases", *made[1:], status=1)


@pytest.mark.root
def test_another_users_perf_data_gets_no_code_of_a_private_file(
    stackwell, sampled_at, flow, tmp_path
):
    library, addresses = flow
    made = sampled_at(library, [addresses["count"]] * 9)
    (tmp_path / "lib.so").chmod(0o600)
    for owner, is_shown in ((0, True), (NOBODY, False)):
        os.chown(tmp_path / "made.data", owner, owner)
        stackwell("convert", *made, "-o", "out.html")
        assert ("imul eax, ecx" in (tmp_path / "out.html").read_text()) == is_shown


def test_a_32_bit_program_is_not_read_as_a_64_bit_one(stackwell, sampled_at, build):
    library = library_for(build, "portable.c", "i686-linux-gnu")
    addresses = list(disassemble(library, "work"))
    timed = costs_by_line(stackwell, *sampled_at(library, addresses))
    made = sampled_at(library, addresses, event=CYCLES)
    assert timed == costs_by_line(stackwell, *made)
    stackwell("report", *made, "--asm", "work", status=1)


@pytest.mark.parametrize("is_stripped", [False, True])
@pytest.mark.parametrize(
    ("architecture", "target", "flag"),
    [
        ("aarch64", "aarch64-linux-gnu", "-march=armv8.1-a"),
        ("armv7l", "armv7-linux-gnueabihf", "-marm"),
        ("armv7l", "armv7-linux-gnueabihf", "-mthumb"),
    ],
)
def test_arm_reads_as_in_llvm(
    stackwell, sampled_at, build, tmp_path, architecture, target, flag, is_stripped
):
    library = library_for(build, "portable.c", target, flag)
    known = disassemble(library, "work", *["--mattr=+lse"] * (architecture == "aarch64"))
    code = {address: text for address, text in known.items() if not text.startswith(".")}
    if is_stripped:
        library = library_for(build, "portable.c", target, flag, "-s")
        shift = bounds_of(library, "work")[0] - next(iter(known))
        code = {address + shift: text for address, text in code.items()}
    second = list(code)[1]
    stackwell("convert", *sampled_at(library, [second] * 4, architecture), "-o", "kept.data")
    (tmp_path / "lib.so").unlink()

    report = stackwell("report", "kept.data", "--asm", "work").stdout
    rows = parse_instructions(report)
    assert rows[second][:3] == (100, 100, 100)
    assert "These costs are where the samples landed" in report
    ours = {address: row.text for address, row in rows.items() if not row.text.startswith(".")}
    assert list(ours) == list(code)
    for address, text in code.items():
        assert mnemonic_of(ours[address]) == mnemonic_of(text)
        if text.startswith(("cas", "ldadd")):
            assert ours[address] == text
        if not is_stripped and (branch := re.match(r"\w\S* .*?0x(\w+) <(work\+\w+|helper)>", text)):
            assert ours[address].endswith(f" {branch[1]} <{branch[2]}>")
    assert "<report@plt>" in report
    assert ("portable.c:" in report) != is_stripped
