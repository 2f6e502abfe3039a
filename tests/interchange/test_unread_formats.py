"""A well-known file that is not read is named, with the way to one that is."""

import bz2
import lzma

import pytest

FILES = {
    "xz -dc 'my file'": lzma.compress(b"a;b 1\n"),
    "bzip2 -dc": bz2.compress(b"a;b 1\n"),
    "jfrconv": b"FLR\0\0\2\0\1" + bytes(60),
    "mojo2austin": b"MOJ\3\1austin\0" + b"3.7.0\0",
    "memray transform": b"memray\0\x0c\0\0\0",
    "profiling.sampling replay": b"HCAT\2\0\0\0",
    "Chrome trace": b'[{"name": "f", "ph": "B", "ts": 1}]',
    "Chrome trace, which": b'{"traceEvents": [{"args": {"nodes": [{"callFrame": {}}]}}]}',
    "V8 heap profile": b'{"head": {"callFrame": {}, "children": []}, "samples": []}',
    "Firefox Profiler": b'{"meta": {"categories": []}, "threads": [{"samples": {}}]}',
    "pyinstrument --load": b'{"frame_records": [], "start_time": 1}',
    "stackcollapse-bpftrace.pl": b"Attaching 2 probes...\n\n@[read]: 4\n",
    "output of bpftrace": b"\r\n@stacks[\r\n    leaf+12\r\n    main+20\r\n]: 40\r\n",
    "DTrace": b"CPU ID\n\n" + b"              app`leaf+0x5\n" * 2 + b"               40\n",
    "jstack": b'2026-01-01 10:00:00\nFull thread dump OpenJDK (17):\n\n"main" #1 prio=5\n',
    "pprof -proto": b"heap profile:  1:  64 [  1:  64] @ heap_v2/524288\n",
    "jeprof": b"heap_v2/524288\n  t*: 1: 64 [0: 0]\n",
    "?debug=1": b"goroutine profile: total 4\n1 @ 0x43a0 0x43b0\n",
    "massif": b"desc: (none)\ncmd: ./app\ntime_unit: i\n#-----------\nsnapshot=0\n",
    "heaptrack_print": b"v 10400 3\nX ./app\n",
    "--cpu-prof": b"v8-version,11,3,244,8,-node.38,0\n",
    "cProfile -o": b"  4 function calls\n\n   ncalls  tottime  percall  cumtime  percall\n",
    "perf report": b"# Samples: 4  of event 'cycles'\n#\n# Overhead  Command\n   50.00%  app\n",
}


@pytest.mark.parametrize("message", FILES)
def test_it_is_named(stackwell, tmp_path, message):
    (tmp_path / "my file").write_bytes(FILES[message])
    result = stackwell("report", "my file", status=1)
    assert message in result.stderr
    assert "which Stackwell does not read" in result.stderr


@pytest.mark.parametrize("name", ["FLR", "memray", "MOJO", "events: x", "P1", "{a}", "[pool]"])
def test_folded_text_may_start_like_one(fold, name):
    assert fold(f"{name};main 3\n") == {(name, "main"): 3}


@pytest.mark.parametrize("ending", ["html", "svg", "dot", "trace.json"])
def test_our_own_outputs_are_named(stackwell, as_file, ending):
    stackwell("convert", as_file("app 1 1.0: 5 cpu-clock:\n\t1 f (/a)\n"), "-o", f"out.{ending}")
    assert "does not read" in stackwell("report", f"out.{ending}", status=1).stderr
