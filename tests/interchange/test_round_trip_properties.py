"""Random profiles come back the same from each format that is both written and read."""

import random
import struct
from collections import Counter

import pytest

from support.recording import KERNEL, NATIVE, PYTHON, Recording

SEEDS = range(12)
WORDS = [
    "f",
    "main",
    "ns::g<int, 2>",
    "operator<<",
    "größe",
    "a b",
    "x.y",
    "7",
    "0x1f",
    "A::~A",
    "#",
]
THREADS = ["app", "a b", "worker 1", "kworker/0:1", "日本", "12"]


def random_frame(made, chance):
    """The frame, and its levels as folded text has them."""
    kind = chance.choice([NATIVE, NATIVE, KERNEL, PYTHON])
    names = ["_".join(chance.choices(WORDS, k=chance.randint(1, 2))) for _ in range(3)]
    if kind == PYTHON:
        return made.python(names[0], "/a b/c.py", chance.randint(1, 9)), [f"{names[0]} (c.py)"]
    if kind == KERNEL:
        return made.native("[kernel]", names[0]), [f"{names[0]}_[k]"]
    # The library has names of its own: test_namesakes.py has those that clash.
    path, mark = chance.choice([("/bin/app", ""), ("/l i/b (1).so", "_")])
    names = [mark + name for name in names]
    inlined = names[1 : chance.randint(1, 3)]
    frame = made.native(path, names[0], *inlined)
    return frame, [names[0], *(f"{name}_[i]" for name in inlined)]


def random_profile(seed):
    """A recording, and the weight of each of its stacks."""
    chance = random.Random(seed)
    made, weights = Recording(), Counter()
    frames = [random_frame(made, chance) for _ in range(chance.randint(1, 20))]
    for number in range(chance.randint(1, 60)):
        pid = chance.randrange(len(THREADS))
        stack = chance.choices(frames, k=chance.choice([1, 2, 5, 300]))
        weight = chance.randint(1, 1 << chance.choice([1, 20, 50]))
        thread = made.thread(100 + pid, THREADS[pid])
        made.sample(number / 100, thread, [frame for frame, _ in stack], weight)
        weights[THREADS[pid], *(level for _, levels in stack for level in levels)] += weight
    return made.to_bytes(), weights


@pytest.mark.parametrize("ending", ["data", "pb.gz", "perf", "folded"])
def test_stacks_and_weights_come_back(stackwell, fold, tmp_path, ending):
    for seed in SEEDS:
        recording, weights = random_profile(seed)
        stackwell("convert", "-", "-o", f"first.{ending}", stdin=recording)
        stackwell("convert", f"first.{ending}", "-o", f"second.{ending}")
        assert fold(tmp_path / f"second.{ending}") == weights, seed


def test_the_addresses_and_counts_of_gperftools_come_back(stackwell):
    for seed in SEEDS:
        chance = random.Random(seed)
        starts = [page << 24 for page in chance.sample(range(1, 1 << 20), 3)]
        counts = Counter()
        for _ in range(chance.randint(1, 60)):
            places = chance.choices(starts, k=chance.choice([1, 2, 5, 60]))
            counts[*(start + chance.randint(1, 999) for start in places),] += chance.randint(1, 999)
        words = [0, 3, 0, chance.choice([1, 1000, 10_000]), 0]
        words += [word for stack, count in counts.items() for word in (count, len(stack), *stack)]
        maps = "".join(f"{at:x}-{at + 4096:x} r-xp 00000000 08:01 5 /no/{at}.so\n" for at in starts)
        source = struct.pack(f"<{len(words) + 3}Q", *words, 0, 1, 0) + maps.encode()
        copy = stackwell("convert", "-", "-o", "-", "--to", "gperftools", stdin=source).stdout_bytes

        copied = list(struct.unpack_from(f"<{len(words)}Q", copy))
        assert copied[:5] == words[:5], seed
        found, rest = Counter(), copied[5:]
        while rest:
            found[*rest[2 : 2 + rest[1]],] += rest[0]
            rest = rest[2 + rest[1] :]
        assert found == counts, seed


@pytest.mark.parametrize("name", ["2nd-level", "(a)", "\udcff", "", "PERF_RECORD_X"])
def test_any_name_of_an_event_gives_perf_script_that_can_be_read(stackwell, events, tmp_path, name):
    made = Recording()
    for kind in (made.type("cycles", "count"), made.type(name, "count")):
        made.sample(0, made.thread(1, "app"), [made.native("/app", "f")], 5, kind)
    stackwell("convert", "-", "-o", "out.perf", stdin=made.to_bytes())
    assert list(events(tmp_path / "out.perf").values()) == [("count", 1, 5)] * 2
