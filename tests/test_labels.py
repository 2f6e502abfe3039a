"""Labels and fields on their way through the formats, and --where and --by."""

import json
import os
import re
import struct
from collections import Counter

import pytest

from support import recording
from support.compiler import need_command
from support.folded import parse_folded, read_folded
from support.pprof import Proto, pprof_stacks, requests, run_pprof
from support.recording import MILLISECOND, Recording
from support.timeline import ADDRESS, ARRAY, SIGNED, STRING, Timeline, field, traced_calls

QUERY = "database/sql.(*DB).query"


@pytest.fixture
def served(tmp_path):
    (tmp_path / "in.pb").write_bytes(requests().bytes())
    return "in.pb"


@pytest.fixture
def groups(stackwell):
    """A measure of each group, by its value or its values."""

    def report(source, keys, *options, measure="samples"):
        path, data = ("-", source.to_bytes()) if isinstance(source, Recording) else (source, b"")
        text = stackwell("report", path, "--json", "--by", keys, *options, stdin=data).stdout
        rows = [(tuple(row["by"].values()), row[measure]) for row in json.loads(text)["groups"]]
        found = {values if "," in keys else values[0]: amount for values, amount in rows}
        assert len(found) == len(rows)
        return found

    return report


def labels_by_pprof(run, path):
    """The values and the labels of each sample, as the real pprof prints them."""
    text = run_pprof(run, "-raw", "-symbolize=none", files=[path])
    samples = text.partition("cpu/nanoseconds")[2].partition("Locations")[0]
    return sorted(
        (re.match(r"[\d ]+", sample)[0].split(), sorted(re.findall(r"\S+:\[.*?\]", sample)))
        for sample in re.split(r"\n +(?=\d+ +\d+:)", samples)[1:]
    )


def test_labels_go_to_a_recording_and_back_to_pprof(stackwell, run, served, tmp_path):
    stackwell("convert", served, "-o", "a.data")
    stackwell("convert", "a.data", "-o", "back.pb.gz")
    original = labels_by_pprof(run, tmp_path / served)
    assert ["route:[/a]", "size:[512 bytes]", "tag:[x y]"] in [labels for _, labels in original]
    assert labels_by_pprof(run, tmp_path / "back.pb.gz") == original

    stackwell("convert", "back.pb.gz", "--where", "route=/b", "-o", "b.pb.gz")
    kept = pprof_stacks(run, tmp_path / "b.pb.gz")
    assert kept == {("main.main", QUERY): 6 * MILLISECOND, ("main.main",): 2 * MILLISECOND}
    assert kept == pprof_stacks(run, tmp_path / served, options=["-tagfocus=route=/b"])


def test_a_label_that_names_a_thread_keeps_its_own_key_too(groups, tmp_path):
    proto = Proto(("samples", "count"))
    proto.sample([proto.location("f")], [2], thread_name="pool", pid="web-1", state="waiting")
    (tmp_path / "in.pb").write_bytes(proto.bytes())
    found = groups("in.pb", "thread,thread_name,pid,state", measure="total")
    assert found == {("pool", "pool", "web-1", "waiting"): 2}


@pytest.mark.parametrize(
    ("conditions", "samples"),
    [
        ("route=/b", 8),
        ("route=/?", 11),
        ("route=*", 11),
        ("route=", 4),
        ("route=/a route=/b", 11),
        ("route=/b function=*query", 6),
        ("tag=y", 3),
        ("size=512", 3),
        ("size=*48?bytes", 6),
        ("offset=-7", 6),
        ("state=CA", 2),
        ("label.module=billing", 2),
        ("package=database/sql", 9),
        ("file=main.go", 6),
        ("file=/go/*", 9),
    ],
)
def test_where(stackwell, served, conditions, samples):
    options = [f"--where={condition}" for condition in conditions.split()]
    assert json.loads(stackwell("report", served, "--json", *options).stdout)["events"] == [
        {"name": "cpu", "unit": "nanoseconds", "samples": samples, "total": samples * MILLISECOND}
    ]


def test_the_table_of_groups(stackwell, served):
    text = stackwell("report", served, "--by", "route,tag", "--where", "package=*").stdout
    assert "Filtered by --where 'package=*'." in text
    assert text.partition("\n\n")[2].splitlines() == [
        "  Total          Samples  route   tag",
        " 53.33% 8.00 ms        8  /b      [none]",
        " 26.67% 4.00 ms        4  [none]  [none]",
        " 20.00% 3.00 ms        3  /a      x,y",
    ]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("process,pid", {("python3", "100"): 9, ("child", "200"): 1}),
        ("thread,tid", {("python3", "100"): 7, ("worker 1", "101"): 2, ("child", "200"): 1}),
        ("comm", {"python3": 7, "worker 1": 2, "child": 1}),
        ("module", {"ext.so": 6, "[kernel]": 2, "app.py": 1, "libc.so.6": 1}),
        ("file", {"/src/ext.c": 6, "/src/app.py": 1, None: 3}),
        ("function", {"mix": 4, "compute": 2, "vfs_write": 2, "main": 1, "write": 1}),
        ("state", {"running": 10}),
    ],
)
def test_built_in_keys(groups, keys, expected):
    assert groups(recording.example(), keys) == expected


PACKAGES = [
    ("numpy", "", "sum", "/v/lib/python3.12/site-packages/numpy/_core/numeric.py"),
    ("numpy", "/v/lib/python3.12/site-packages/numpy.libs/libblas.so", "dgemm", ""),
    ("six", "", "b", "/usr/lib/python3/dist-packages/six.py"),
    ("json", "", "loads", "/usr/lib/python3.11/json/__init__.py"),
    ("_json", "/usr/lib/python3.11/lib-dynload/_json.cpython-311.so", "scan", ""),
    ("importlib", "", "_load", "<frozen importlib._bootstrap>"),
    ("shop", "", "pay", "/srv/shop/cart.py"),
    ("app", "", "main", "app.py"),
    ("@scope/ui", "/bin/node", "draw", "/srv/node_modules/a/node_modules/@scope/ui/index.js"),
    ("example.com/x/list", "/bin/go", "example.com/x/list.Map[example.com/y.T]", "/x/list.go"),
    ("serde", "/bin/rust", "serde::de::read", "/src/de.rs"),
    ("libz.so.1", "/lib/libz.so.1", "deflate", "deflate.c"),
]


def test_packages(groups):
    made = Recording()
    for _, module, name, file in PACKAGES:
        made.sample(0, made.thread(1, "app"), [made.function(module, name, file)])
    assert set(groups(made, "package,function")) == {(row[0], row[2]) for row in PACKAGES}


def test_code_is_that_of_the_innermost_frame_that_is_shown(stackwell, groups, tmp_path):
    made = Recording()
    loop = made.native("/bin/python3", "_PyEval_EvalFrameDefault", role=recording.PLUMBING)
    main = made.python("main", "/src/app.py", 1)
    for frames in ([main, loop], [main, loop], [main, made.native("/ext.so", "compute")]):
        made.sample(0, made.thread(1, "app"), frames)
    assert groups(made, "module") == {"app.py": 2, "ext.so": 1}
    assert groups(made, "module", "--all-frames") == {"python3": 2, "ext.so": 1}
    assert groups(made, "module", "--hide=compute", "--where=module=app.py") == {"app.py": 3}
    # A recording holds the hidden frames, and must still keep the samples that a report does.
    stackwell("convert", "-", "--where=module=app.py", "-o", "a.data", stdin=made.to_bytes())
    assert groups("a.data", "function", "--all-frames") == {"_PyEval_EvalFrameDefault": 2}


def test_traced_calls(groups):
    assert groups(traced_calls(), "function", measure="calls") == {"main": 1, "work": 2}
    kept = groups(traced_calls(), "thread", "--where=function=work", measure="total")
    assert kept == {"app": 5 * MILLISECOND}


def wakeups():
    made = Timeline()
    wakeup = made.tracepoint_type(
        "sched:sched_wakeup",
        field("common_pid", 0, 4),
        field("comm", 4, 4, STRING),
        field("pid", 8, 4, bits=SIGNED),
        field("prio", 12, 4, bits=SIGNED),
        field("site", 16, 8, bits=ADDRESS),
        field("mask", 24, 2, ARRAY),
    )
    frames = [made.native("[kernel]", "wake")]
    for made.cpu, name, pid, prio in [(0, b"db", 20, 0), (1, b"db", 20, 0), (1, b"web", 30, -1)]:
        payload = struct.pack("<i4siiQ2B", 7, name, pid, prio, 0xABC, 1, 2)
        made.tracepoint(0, made.thread(7, "app"), wakeup, payload, frames)
    return made


@pytest.mark.parametrize("ending", ["data", "pb.gz", "perf"])
def test_fields_survive_and_do_not_pass_for_the_thread(stackwell, groups, ending):
    path = f"out.{ending}"
    stackwell("convert", "-", "--by", "cpu", "-o", path, stdin=wakeups().to_bytes())
    assert groups(path, "pid,comm,sched_wakeup.pid,sched_wakeup.comm,prio,site,mask") == {
        ("7", "app", "20", "db", "0", "0xabc", "1,2"): 2,
        ("7", "app", "30", "web", "-1", "0xabc", "1,2"): 1,
    }
    assert groups(path, "cpu", "--where", "sched_wakeup.comm=d*") == {"0": 1, "1": 1}


def test_the_fields_that_perf_script_prints(stackwell, groups, tmp_path):
    head = "app 7 [000] 1.0: sched:sched_switch: prev_comm=Web Content prev_state="
    lines = [
        f"{head}{state} ==> next_comm={name} next_pid=9\n" for state, name in ["S_", "Ra", "Sa"]
    ]
    other = "app 7 [000] 2.0: raw_syscalls:sys_exit: NR 0 = 5\n"
    (tmp_path / "in.txt").write_text("".join([*lines, other]).replace("=_ ", "= "))
    stackwell("convert", "in.txt", "-o", "out.pb.gz", "-o", "out.data")
    for path in ("in.txt", "out.pb.gz", "out.data"):
        assert groups(path, "prev_comm,next_comm", "--where=prev_state=S") == {
            ("Web Content", "a"): 1,
            ("Web Content", None): 1,
        }
        assert groups(path, "trace", "--event=raw_syscalls:sys_exit") == {"NR 0 = 5": 1}
    assert "prev_state, next_pid" in stackwell("report", "in.txt", "--by=x", status=1).stderr


def test_a_payload_that_is_cut_short_has_no_values(groups):
    made = wakeups()
    made.tracepoint(1, made.thread(7, "app"), 0, bytes(13))
    assert groups(made, "prio") == {"0": 2, "-1": 1, None: 1}


def test_groups_are_frames_where_a_format_has_no_labels(stackwell, served, tmp_path):
    endings = ["folded", "svg", "dot", "callgrind", "speedscope.json", "perf"]
    stackwell("convert", served, "--by", "route", *(f"-oout.{ending}" for ending in endings))
    assert read_folded(tmp_path / "out.folded") == {
        ("[no route]", "main.main"): 4 * MILLISECOND,
        ("[route=/a]", "main.main", QUERY): 3 * MILLISECOND,
        ("[route=/b]", "main.main"): 2 * MILLISECOND,
        ("[route=/b]", "main.main", QUERY): 6 * MILLISECOND,
    }
    for ending in endings:
        text = (tmp_path / f"out.{ending}").read_text()
        assert all(name in text for name in ("[route=/a]", "[route=/b]", "[no route]")), ending


def test_groups_on_a_timeline(stackwell, tmp_path):
    made = recording.with_tasks()
    options = "--by", "task", "-o", "a.trace.json", "-o", "a.prof", "-o", "a.data"
    result = stackwell("convert", "-", *options, stdin=made.to_bytes())
    assert re.findall(r"(\S+): this format has no place for the groups", result.stderr) == [
        "a.prof"
    ]
    events = json.loads((tmp_path / "a.trace.json").read_text())["traceEvents"]
    begun = [event["name"] for event in events if event["ph"] == "B"]
    assert begun[::2] == ["[task=a]", "[task=b]", "[no task]"]
    assert begun[1::2] == ["main (app.py)"] * 3
    stacks = parse_folded(stackwell("convert", "a.data", "--where=task=a", "-o", "-").stdout)
    assert stacks == {("app", "main (app.py)"): 2 * MILLISECOND}


def test_slices_of_a_timeline_end_where_the_labels_change(stackwell):
    data = recording.with_tasks().to_bytes()
    trace = json.loads(stackwell("convert", "-", "--to=chrome", "-o-", stdin=data).stdout)
    begun = [event.get("args") for event in trace["traceEvents"] if event["ph"] == "B"]
    assert begun == [{"labels": {"task": "a"}}, {"labels": {"task": "b"}}, None]


def test_diff_takes_where(stackwell, served):
    assert QUERY in stackwell("diff", served, served, "--where", "route=/b").stdout
    assert QUERY not in stackwell("diff", served, served, "--where", "state=CA").stdout


def test_a_key_need_be_in_only_one_input(groups, served, tmp_path):
    proto = Proto(("samples", "count"), ("cpu", "nanoseconds"))
    proto.sample([proto.location("f")], [5, 5], offset="-7")
    (tmp_path / "other.pb").write_bytes(proto.bytes())
    assert groups(served, "route", "other.pb") == {"/a": 3, "/b": 8, None: 9}
    assert groups(served, "offset", "other.pb") == {"-7": 11, None: 9}


def test_values_stay_text(stackwell, groups):
    made = Recording()
    for name in recording.HOSTILE_NAMES:
        made.labelled_sample(
            0, made.thread(1, "app"), [made.python("f", "a.py", 1)], user=name, **{name: name}
        )
    trace = stackwell("convert", "-", "--to=chrome", "-o-", stdin=made.to_bytes()).stdout
    assert sum("labels" in event.get("args", ()) for event in json.loads(trace)["traceEvents"]) == 6
    assert len(groups(made, "user")) == len(recording.HOSTILE_NAMES)
    for command in (["report"], ["convert", "-o", "-"]):
        text = stackwell(*command, "-", "--by", "user", stdin=made.to_bytes()).stdout
        assert text.replace("\n", "").isprintable()
    assert [len(stack) for stack in parse_folded(text)] == [3] * len(recording.HOSTILE_NAMES)


def test_a_label_with_many_values_enlarges_no_output_that_leaves_it_out(stackwell, tmp_path):
    def convert(is_unique):
        made = Recording()
        thread, frames = made.thread(1, "app"), [made.python("f", "a.py", 1)]
        for index in range(20_000):
            made.labelled_sample(0, thread, frames, request=str(index * is_unique))
        result = stackwell("convert", "-", "-oa.html", "-oa.svg", stdin=made.to_bytes())
        return [(tmp_path / name).stat().st_size for name in ("a.html", "a.svg")], result.stderr

    (few, _), (many, warning) = convert(False), convert(True)
    assert many == pytest.approx(few, abs=100)
    assert "leaves out 1 label, such as request" in warning


def test_a_report_keeps_no_values_that_it_does_not_need(stackwell_path, run, tmp_path):
    def peak_kilobytes(*options):
        measured = run("/usr/bin/time", "-f%M", stackwell_path, "report", "in.pb", *options)
        return int(measured.stderr.split()[-1])

    proto = Proto(("samples", "count"))
    main = [proto.location("main")]
    for number in range(1, 40_000):
        proto.sample(main, [1], route="/a", time=number)
    (tmp_path / "in.pb").write_bytes(proto.bytes())
    plain = peak_kilobytes()
    assert 4 * (peak_kilobytes("--by=route") - plain) < peak_kilobytes("--by=time") - plain
    assert peak_kilobytes("--where=time=1") - plain > 2000


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--by rout", 1, r"no key 'rout'.*keys are: process, pid, .*file, .*route, size, tag"),
        ("--where rout=/a", 1, r"no key 'rout'.*route"),
        ("--where route=/c", 1, r"no sample matches --where 'route=/c'.*route are: /a, /b\."),
        ("--where cpu=1", 1, r"No sample of this event has a value for cpu"),
        ("--where route=/a --where size=2048", 1, r"none passes them all"),
        ("--where route", 2, r"'route' is not KEY=GLOB"),
        ("--where =a", 2, r"is not KEY=GLOB"),
        ("--by a,,b", 2, r"not a list of keys"),
    ],
)
def test_mistakes(stackwell, served, tmp_path, options, status, message):
    for command in (["report"], ["convert", "-o", "out.data"]):
        result = stackwell(*command, served, *options.split(), status=status)
        assert re.search(message, result.stderr, re.DOTALL)
    assert not (tmp_path / "out.data").exists()


def test_an_unknown_key_lists_the_fields(stackwell):
    result = stackwell("report", "-", "--by", "x", stdin=wakeups().to_bytes(), status=1)
    assert "function, sched_wakeup.comm, sched_wakeup.pid, prio, site, mask." in result.stderr


@pytest.mark.parametrize("command", ["record", "trace", "top"])
def test_an_unknown_key_stops_a_command_before_it_runs(stackwell, tmp_path, command):
    result = stackwell(command, "--where", "rout=/a", "touch", "ran", status=1)
    assert "there is no key 'rout'" in result.stderr
    assert not list(tmp_path.iterdir())


def test_record_groups_its_outputs_and_keeps_the_recording_whole(stackwell, groups, tmp_path):
    script = "head -c 30M /dev/zero | sha256sum"
    options = "--by=process", "--where=process=sha*", "-oa.data", "-oa.folded"
    assert "Samples  process" in stackwell("record", *options, "sh", "-c", script).stderr
    assert {stack[1] for stack in read_folded(tmp_path / "a.folded")} == {"[process=sha256sum]"}
    assert len(groups("a.data", "process")) > 1


@pytest.mark.root
@pytest.mark.parametrize(
    ("event", "key"),
    [
        ("cpu-clock", "cpu"),
        ("cpu-clock", "comm"),
        ("raw_syscalls:sys_enter", "id"),
        ("sched:sched_process_exec", "filename"),
    ],
)
def test_groups_agree_with_perf(with_tracefs, groups, tmp_path, event, key):
    def perf(*arguments):
        return with_tracefs(need_command("perf"), *arguments, env={"HOME": tmp_path}).stdout

    cpus = sorted(os.sched_getaffinity(0))[:2]
    script = ";".join(f"head -c 20M /dev/zero | taskset -c {cpu} sha256sum" for cpu in cpus)
    perf("record", "-N", "--no-bpf-event", "--sample-cpu", "-e", event, "sh", "-c", script)
    text = perf(
        "report", "--stdio", "--raw-trace", "-t|", "-n", "--show-total-period", "--sort", key
    )
    samples, weights = Counter(), Counter()
    for count, weight, value in re.findall(r"% *\| *(\d+) *\| *(\d+) *\| *(\S+)", text):
        name = str(int(value)) if value.isdigit() else value
        samples[name] += int(count)
        weights[name] += int(weight)
    assert len(samples) >= len(cpus)
    assert groups("perf.data", key) == samples
    assert groups("perf.data", key, measure="total") == weights
