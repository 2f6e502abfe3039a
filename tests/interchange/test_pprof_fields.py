"""The fields of profile.proto that change what a file means, against pprof itself."""

import gzip

import pytest

from support.pprof import Proto, field, pprof_stacks, run_pprof, varint
from support.pyroscope import fields, one

CPU = ("cpu", "nanoseconds")


def with_strings(proto, **numbers):
    """The keywords are fields of the profile, such as _7."""
    proto.fields += [field(int(key[1:]), proto.string(text)) for key, text in numbers.items()]
    return proto.bytes()


def allocations(drop, keep=""):
    proto = Proto(CPU)
    main, parse, malloc, grow, tc_new, size = (
        proto.location(name) for name in ("main", "parse", "malloc", "grow", "tc_new2", "my_malloc")
    )
    stacks = [
        [grow, malloc, parse, main],
        [grow, tc_new, main],
        [size, main],
        [grow, proto.location("grow", "malloc", "solve"), main],
        [grow, malloc, parse, malloc],
        [grow, proto.location("operator new[]"), main],
    ]
    for bit, stack in enumerate(stacks):
        proto.sample(stack, [1 << bit])
    return with_strings(proto, _7=drop, _8=keep)


@pytest.mark.parametrize(
    ("drop", "keep"),
    [
        ("malloc", ""),
        (r"(?:tc_\w+?\d|mal+oc)|operator new(\[\])?", ""),
        (r"^[a-z\-_]{2,3}(_new\d|loc)$", "tc.*"),
        ("(?i)MALLOC", ""),
    ],
)
def test_frames_are_dropped_as_pprof_drops_them(run, as_file, fold, drop, keep):
    path = as_file(allocations(drop, keep))
    ours = {
        tuple(name.removesuffix("_[i]") for name in stack): n for stack, n in fold(path).items()
    }
    theirs = pprof_stacks(run, path)
    assert ours == {
        tuple(name.removesuffix(" (inline)") for name in stack): n for stack, n in theirs.items()
    }
    assert ours["main", "parse"] == 1


@pytest.mark.parametrize("drop", [r"\p{Greek}", "(a", "((((((a+)+)+)+)+)+)+", "(a{30}){30}"])
def test_an_expression_that_is_beyond_us_is_named(report, drop):
    assert "drop_frames" in report(allocations(drop))["notes"][0]


@pytest.mark.parametrize(
    ("spelling", "unit", "total"),
    [
        ("Hours", "nanoseconds", 3 * 3600 * 10**9),
        ("secs", "nanoseconds", 3 * 10**9),
        ("\u03bcs", "nanoseconds", 3000),
        ("kB", "bytes", 3 << 10),
        ("megabytes", "bytes", 3 << 20),
        ("secondary", "secondary", 3),
    ],
)
def test_units(events, spelling, unit, total):
    proto = Proto(("cost", spelling))
    proto.sample([proto.location("f")], [3])
    assert events(proto.bytes()) == {"cost": (unit, 0, total)}


def test_the_default_may_be_the_column_of_samples(report):
    proto = Proto(("samples", "count"), CPU, CPU)
    proto.sample([proto.location("f")], [9, 1000, 70])
    result = report(with_strings(proto, _14="samples"))
    assert [(row["name"], row["samples"], row["total"]) for row in result["events"]] == [
        ("samples", 9, 9),
        ("cpu", 9, 1000),
        ("cpu#3", 9, 70),
    ]


def test_period_type_and_date_are_passed_on(stackwell, as_file):
    proto = Proto(("contentions", "count"), ("delay", "nanoseconds"))
    proto.sample([proto.location("f")], [2, 500])
    period_type = field(1, proto.string("contentions")) + field(2, proto.string("count"))
    source = as_file(proto.bytes() + field(11, period_type) + field(12, 5) + field(9, 10**18))
    written = stackwell("convert", source, "--to", "pprof", "-o", "-").stdout_bytes
    message = fields(gzip.decompress(written))
    period = [message[6][one(fields(message[11][0]), part)] for part in (1, 2)]
    assert (period, message[12], message[9]) == ([b"contentions", b"count"], [5], [10**18])


def test_kinds_of_code_outlast_a_merge(stackwell, run, as_file, report, tmp_path):
    jit = "\t7f10 {} (/tmp/perf-7.map)\n"
    chains = [
        jit.format("py::tick:/srv/clock") + jit.format("void [App] My.Type::Work()[Optimized]"),
        "\t7e10 deflate (/lib/libz.so)\n" + jit.format("Interpreter"),
    ]
    paths = [tmp_path / f"{number}.pb.gz" for number in range(2)]
    for path, chain in zip(paths, chains, strict=True):
        stackwell("convert", as_file(f"app 7 1.0: 5 cycles:\n{chain}"), "-o", path)
    run_pprof(run, "-proto", "-symbolize=none", f"-output={tmp_path}/both", files=paths[::-1])
    assert {row["name"]: row["kind"] for row in report(tmp_path / "both")["functions"]} == {
        "tick": "python",
        "My.Type.Work": "dotnet",
        "deflate": "native",
        "Interpreter": "jit",
    }


def test_folded_code_is_told(report):
    proto = Proto(CPU)
    function = proto.define(5, proto.string("f"))
    proto.sample([proto.define(4, 0, 0, field(1, function), 1)], [1])
    assert "merged identical functions" in report(proto.bytes())["notes"][0]


def test_a_first_sample_that_is_too_deep_is_refused_for_that(refusal):
    proto = Proto(CPU)
    sample = field(2, field(1, varint(1) * 1_100_000) + field(2, b"\1"))
    assert "more than 1048576 frames" in refusal(proto.fields.pop() + sample + proto.bytes())
