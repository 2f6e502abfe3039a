"""Values of a perf.data that the machine running the tests could not record."""

import pytest

from support import perf_data as perf
from support.folded import read_folded
from support.perf_data import IN_KERNEL, IN_USER, START, Event, PerfData

CODE, TEXT = 0x400000, 0xFFFFFFFF81000000


def write(path, data, *samples):
    path.write_bytes(data.file(data.name("app"), data.mapping("/absent/app", CODE), *samples))
    return path


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("kind", "weight"), [(perf.WEIGHT, 7 << 32 | 5), (perf.WEIGHT_STRUCT, 5)])
def test_values_of_the_sampled_instruction(ctf, tmp_path, order, kind, weight):
    fields = perf.USUAL_FIELDS | perf.STREAM_ID | kind | perf.DATA_SOURCE | perf.TRANSACTION
    data = PerfData(Event(id=3, fields=fields), order=order)
    sample = data.sample(START, IN_USER, CODE, period=2, rest=data.words(7 << 32 | 5, 8, 9))
    (event,) = ctf(write(tmp_path / "a.data", data, sample)).events
    names = ("stream_id", "period", "weight", "data_src", "transaction")
    assert [event.fields[f"perf_{name}"] for name in names] == [3, 2, weight, 8, 9]


def test_inputs_with_and_without_them_merge(ctf, tmp_path):
    plain, rich = PerfData(), PerfData(Event(fields=perf.USUAL_FIELDS | perf.DATA_SOURCE))
    write(tmp_path / "a.data", plain, plain.sample(START, IN_USER, CODE))
    write(tmp_path / "b.data", rich, rich.sample(START + 1, IN_USER, CODE, rest=rich.words(8)))
    events = ctf("a.data", "b.data", "-o", "both.folded").events
    assert [event.fields.get("perf_data_src") for event in events] == [None, 8]
    assert read_folded(tmp_path / "both.folded").total() == 2


@pytest.mark.parametrize("order", "<>")
def test_the_output_of_a_bpf_program(ctf, tmp_path, order):
    data = PerfData(Event(config=10, fields=perf.USUAL_FIELDS | perf.RAW), order=order)
    sample = data.sample(START, IN_USER, CODE, rest=data.pack("4I", 12, 1, 2, 0xDEADBEEF))
    (event,) = ctf(write(tmp_path / "a.data", data, sample)).events
    assert event.name == "bpf-output"
    assert (event.fields["raw_len"], event.fields["raw_data"]) == (3, [1, 2, 0xDEADBEEF])


@pytest.mark.parametrize("more", [(), ("-o", "a.folded")], ids=["alone", "with another output"])
def test_the_words_after_a_wrong_link_are_kept_without_names(ctf, tmp_path, more):
    strays = [0x1234, 0, 1, CODE + 0x21, CODE, 2**63, 0, 0xFEDCBA9876543210]
    strays += [0xA9F0 << shift for shift in range(0, 48, 3)]
    data = PerfData()
    sample = data.sample(START, IN_USER, CODE + 4, CODE + 9, *strays)
    (event,) = ctf(write(tmp_path / "a.data", data, sample), *more).events
    assert event.fields["perf_callchain"] == [CODE + 4, CODE + 9, *filter(None, strays)]
    assert event.fields["stack"] == [
        "app+0x4",
        "app+0x8",
        *(f"[unknown]+{max(word - 1, 0):#x}" for word in strays),
        "[broken: bad return address]",
    ]


@pytest.mark.parametrize(
    ("ip", "chain", "stack"),
    [
        (CODE + 4, [IN_USER, CODE + 8, CODE + 0x21], ["app+0x4", "app+0x20"]),
        (CODE + 4, [IN_KERNEL, TEXT, IN_USER, CODE + 8, CODE + 0x21], ["app+0x4", "app+0x20"]),
        (TEXT, [IN_KERNEL, TEXT + 8, IN_USER, CODE + 8], [f"[kernel]+{TEXT:#x}_[k]", "app+0x8"]),
    ],
    ids=["user", "into the kernel", "kernel"],
)
def test_a_precise_address_is_the_leaf(ctf, tmp_path, ip, chain, stack):
    data = PerfData(Event(flags=(perf.SAMPLE_ID_ALL, perf.PRECISE_LOW)))
    sample = data.sample(START, *chain, ip=ip, mode=perf.KERNEL if ip == TEXT else perf.USER)
    (event,) = ctf(write(tmp_path / "a.data", data, sample), "-o", "a.folded").events
    assert event.fields["perf_ip"] == ip
    assert event.fields["perf_callchain"] == [word for word in chain if word < perf.DEFERRED]
    assert list(read_folded(tmp_path / "a.folded")) == [("app", *reversed(stack))]
