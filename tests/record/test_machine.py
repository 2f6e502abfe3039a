"""record -a among short processes. It runs in a PID namespace, and so sees only those."""

import os
import re

import pytest

from support.recorded import Recorded

pytestmark = [pytest.mark.bpf, pytest.mark.root]

LINUX = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
ORPHAN = """
import os, time
def orphan():
    while time.thread_time() < 0.01:
        sum(range(10000))
if not os.fork() and not os.fork():
    orphan()
"""


@pytest.fixture
def record_machine(run, stackwell_path):
    def record(script, *arguments):
        apart = ("unshare", "--pid", "--fork", "--mount-proc", stackwell_path)
        options = ("--sampler", "bpf", "-a", "-F", 999)
        result = run(*apart, "record", *options, "--", "bash", "-ec", script, "bash", *arguments)
        return Recorded(lambda *words: run(stackwell_path, *words), "stackwell.data", result)

    return record


@pytest.fixture
def loader(build):
    return build.program("record/loader.c")


@pytest.fixture
def plugins(build):
    names = ("first", "second")
    return [build.library("record/spinner.c", f"-DWORK={n}", name=f"{n}.so") for n in names]


@pytest.mark.skipif(LINUX < (6, 14), reason="this takes Linux 6.14")
def test_programs_that_have_run_before_do_not_wake_the_recorder(record_machine):
    """It wakes ten times a second by itself."""
    recorded = record_machine("""
        note() { echo $SECONDS $(grep ^voluntary_ctxt_switches /proc/$PPID/status | cut -f2); }
        note; for i in {1..400}; do env true; done; note
    """)
    start, before, end, after = map(int, recorded.result.stdout.split())
    assert after - before < 100 + 30 * (end - start)
    assert recorded.sampled.through("_dl_start")
    assert recorded.complete_samples > 0.95


def test_programs_that_are_deleted_as_they_end_have_names(record_machine, loader, plugins):
    script = """for i in {1..15}; do cp "$1" $i; ./$i 0.02 load "$2"; rm $i; done"""
    stacks = record_machine(script, loader, plugins[0]).sampled.through("first")
    assert stacks.total() > 0.15e9
    assert stacks.share("main", "work_in", "spin") > 0.9, str(stacks)


def test_plug_ins_that_replace_one_another_have_their_names(record_machine, loader, plugins):
    recorded = record_machine('"$@"', loader, 0.4, "reload", "overwritten", *plugins, 0.02)
    for name in ("first", "second"):
        assert recorded.sampled.through(f"visit_{name}", "work_in", name).total() > 0.15e9


def test_short_pythons_and_their_orphans_have_python_frames(record_machine, system_python):
    script = 'for i in {1..20}; do "$1" -S -c "$2" | cat; done'
    stacks = record_machine(script, system_python, ORPHAN).sampled
    assert stacks.through("orphan (<string>)").total() > 0.15e9, str(stacks)
    assert stacks.share("[python frames missing]") < 0.05, str(stacks)
