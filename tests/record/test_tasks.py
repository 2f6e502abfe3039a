"""asyncio tasks and greenlets: the event `tasks`, and the tree that `dump` prints."""

import json
import re
import sys

import pytest

from support.folded import parse_folded
from support.paths import PROGRAMS
from support.privileges import samplers
from support.processes import wait_until
from support.pythons import need_python
from support.sampling import sampled_share

SCENES = PROGRAMS / "tasks" / "scenes.py"
GREEN = PROGRAMS / "tasks" / "green.py"
RATE = 99
AWAIT = "[waiting: await]"


def task_stacks(stackwell, *options):
    """Without the process and the names of files."""
    stackwell("convert", "out.data", "--event", "tasks", *options, "-o", "tasks.folded")
    text = (stackwell.folder / "tasks.folded").read_text()
    return parse_folded(re.sub(r"(?m)^[^;]*;| \([^;]*\.py\)", "", text))


def record_tasks(stackwell, *command, flags=(), **options):
    """Gives what the command printed."""
    return stackwell("record", "--wall", *flags, "-o", "out.data", "--", *command, **options)


def dumped_tasks(stackwell, pid):
    """By name: the name of who awaits it, its state, and its functions from the root."""
    tasks = json.loads(stackwell("dump", "--json", "-p", pid).stdout)["tasks"]
    names = {task["id"]: task["name"] for task in tasks}
    return {
        task["name"]: (
            names.get(task.get("awaited_by")),
            task["state"],
            [frame["name"] for frame in task["frames"][::-1]],
        )
        for task in tasks
    }


def start_tree(stackwell, run, *command):
    target = run.start(*command)
    target.wait_for_output("ready")
    wait_until(lambda: dumped_tasks(stackwell, target.pid)["blocks"][1] == "sleep", "the sleep")
    return target


def check_tree(tasks):
    parents = {name: parent for name, (parent, _, _) in tasks.items() if parent}
    assert parents == {
        "awaited": "by_await",
        "gathered": "by_gather",
        "nested": "by_gather",
        "waited": "by_wait",
        "shielded": "by_wait_for",
        "completing": "by_as_completed",
        "blocks": "main",
        **({"grouped": "by_group"} if "by_group" in tasks else {}),
        **({"ring": "ring"} if "ring" in parents else {}),
    }
    assert tasks["abandoned"] == tasks["in-thread"] == (None, "await", ["leaf", "sleep"])
    assert tasks["iterates"][2] == ["iterates", "rows", "old_style", "leaf", "sleep"]
    assert tasks["blocks"][1:] == ("sleep", ["blocks", "block"])
    assert tasks["unstarted"] == (None, "event-loop", ["leaf"])
    assert "done" not in tasks
    assert "ring" in tasks


def test_a_dump_has_each_task_under_the_one_that_awaits_it(stackwell, run, python):
    target = start_tree(stackwell, run, python, SCENES, "tree")
    check_tree(dumped_tasks(stackwell, target.pid))
    dump = json.loads(stackwell("dump", "--json", "--locals", "-p", target.pid).stdout)
    tasks = {task["name"]: task for task in dump["tasks"]}
    assert {tasks["main"]["tid"], tasks["in-thread"]["tid"]} == {t["tid"] for t in dump["threads"]}
    assert tasks["main"]["tid"] == target.pid
    frame = tasks["iterates"]["frames"][-1]
    assert "async for" in SCENES.read_text().splitlines()[frame["line"] - 1]
    values = {variable["name"]: variable["value"] for variable in frame["locals"]}
    assert values == {"label": "'x'", "more": "(5, 1)", "row": "1"}


@pytest.mark.parametrize("variant", ["uvloop", "pure"])
def test_other_loops_and_tasks_give_the_same_tree(stackwell, run, variant):
    target = start_tree(stackwell, run, sys.executable, SCENES, "tree", variant)
    check_tree(dumped_tasks(stackwell, target.pid))


def test_the_text_indents_children_and_folds_equal_tasks(stackwell, run, system_python):
    target = start_tree(stackwell, run, system_python, SCENES, "tree")
    text = stackwell("dump", "-p", target.pid).stdout
    assert re.search(
        rf"\nTask main \(thread {target.pid}\): waiting: await\n    python  tree .*\n"
        r"    Task blocks: waiting: sleep\n        python  block .*\n        python  blocks ",
        text,
    )
    assert "\nTasks abandoned, idle-0, idle-1 and 10 more (thread " in text
    assert " = " not in text


@pytest.mark.parametrize("version", ["conda-forge-3.8", "conda-forge-3.15"])
def test_a_request_has_its_true_shares_under_its_parent(stackwell, version):
    spent = json.loads(record_tasks(stackwell, need_python(version), SCENES, "shares").stdout)
    stacks = task_stacks(stackwell, "--where", "task=request")
    assert stacks.share("shares", "request") > 0.99, str(stacks)
    whole = sum(spent.values())
    for name, seconds in spent.items():
        expected = sampled_share(seconds / whole, whole * RATE, stretches=5)
        assert stacks.share("shares", "request", name) == expected, str(stacks)
    assert stacks.through("compute", AWAIT).total() == 0
    report = json.loads(stackwell("report", "out.data", "--by", "task", "--json").stdout)
    assert [group["by"]["task"] for group in report["groups"]][:2] == ["request", "fetcher"]


def unmixed_stacks(stackwell, *command, **options):
    record_tasks(stackwell, *command, flags=("-F", "999"), **options)
    stacks = task_stacks(stackwell, "--by", "task")
    for stack in stacks:
        assert len(set(re.findall("red|blue", ";".join(stack)))) <= 1, stack
    return stacks


CHURNED_VERSIONS = ["conda-forge-3.9", "conda-forge-3.10", "distribution", "conda-forge-3.14t"]


@pytest.mark.slow
@pytest.mark.parametrize("version", CHURNED_VERSIONS)
def test_no_task_is_put_on_the_stack_of_another(stackwell, version):
    stacks = unmixed_stacks(stackwell, need_python(version), SCENES, "churn")
    for colour in "red", "blue":
        children = stacks.through(f"{colour}_child")
        assert children.share("churn", "client", f"{colour}_parent") > 0.8, str(children)


@pytest.mark.parametrize("version", CHURNED_VERSIONS)
def test_a_recorder_that_is_held_up_mixes_no_tasks(stackwell, build, version):
    variables = {"LD_PRELOAD": build.library("record/held_up.c")}
    stacks = unmixed_stacks(stackwell, need_python(version), SCENES, "churn", env=variables)
    for colour in "red", "blue":
        assert stacks.share(f"[task={colour}]", "churn", f"{colour}_parent", f"{colour}_child") > 0


def test_a_recorder_that_is_held_up_mixes_no_greenlets(stackwell, build):
    variables = {"LD_PRELOAD": build.library("record/held_up.c")}
    churn = PROGRAMS / "tasks" / "green_churn.py"
    stacks = unmixed_stacks(stackwell, sys.executable, churn, env=variables)
    for colour in "red", "blue":
        assert stacks.share(f"[task={colour}]", f"{colour}_child") > 0


@samplers("bpf", "signal", "ptrace")
def test_idle_tasks_count_for_their_whole_life_and_not_in_a_fork(stackwell, sampler, system_python):
    result = record_tasks(
        stackwell,
        *(system_python, SCENES, "crowd"),
        flags=("--sampler", sampler),
        env={"STACKWELL_TEST_RENEWAL": "1"} if sampler == "signal" else {},
    )
    spent = json.loads(result.stdout)
    whole = spent["first"] + spent["second"]
    stacks = task_stacks(stackwell)
    dozing = stacks.through("crowd", "dozes")
    assert dozing.share("second_nap") == sampled_share(
        spent["second"] / whole, whole * RATE / 2, stretches=1
    )
    each = stacks.through("leaf").total() / spent["idle"]
    assert each / dozing.total() == sampled_share(1, whole * RATE / 4, stretches=1)
    report = json.loads(stackwell("report", "out.data", "--event", "tasks", "--json").stdout)
    assert [process["pid"] for process in report["processes"]] == [spent["pid"]]


def test_a_user_can_attach(unprivileged_stackwell, unprivileged_run, system_python):
    stackwell = unprivileged_stackwell
    target = start_tree(
        stackwell, unprivileged_run, system_python, "-c", SCENES.read_text(), "tree"
    )
    stackwell("record", "--wall", "-p", target.pid, "-d", "0.5", "-o", "out.data")
    report = json.loads(stackwell("report", "out.data", "--by", "task,state", "--json").stdout)
    totals = {tuple(group["by"].values()): group["total"] for group in report["groups"]}
    assert totals["blocks", "sleep"] == totals["grouped", "await"] > 0
    assert ("main", "await") not in totals
    stackwell("convert", "out.data", "--event", "tasks", "-o", "out.trace.json")
    events = json.loads((stackwell.folder / "out.trace.json").read_text())["traceEvents"]
    rows = [event["args"]["name"] for event in events if event.get("name") == "thread_name"]
    assert sum(row.startswith("idle-") for row in rows) >= 12
    times = [event["ts"] for event in events if event["ph"] in "BE"]
    assert (max(times) - min(times)) * 1000 < 3 * totals["blocks", "sleep"]


def test_the_summary_of_a_web_service_names_the_slow_await_and_the_blocking_call(stackwell):
    summary = record_tasks(stackwell, sys.executable, PROGRAMS / "tasks" / "web.py").stderr
    for text in summary, stackwell("report", "out.data").stdout:
        words = " ".join(text.split())
        assert "Tasks awaited most in slow_query (web.py:19)" in words
        assert re.search(r"held by .*blocking \(web.py:35\) [\d.]+ m?s blocked in sleep", words)
    assert (
        task_stacks(stackwell).through("slow_query").share("passes_on", "slow", "slow_query") > 0.9
    )


def test_a_program_without_tasks_has_no_such_event(stackwell, system_python):
    record_tasks(stackwell, system_python, "-c", "import asyncio, time; time.sleep(0.1)")
    report = json.loads(stackwell("report", "out.data", "--json").stdout)
    assert [event["name"] for event in report["events"]] == ["wall"]


def test_greenlets_have_their_true_shares(stackwell):
    spent = json.loads(record_tasks(stackwell, sys.executable, GREEN).stdout)
    stacks = task_stacks(stackwell)
    whole = sum(spent.values())
    for name, seconds in spent.items():
        expected = sampled_share(seconds / whole, whole * RATE / 2, stretches=4)
        assert stacks.through("worker").share(name) == expected, str(stacks)
    assert stacks.through("through_c", "nap", AWAIT).total() > 0
    for stack in stacks:
        assert len({"main", "worker", "through_c"} & set(stack)) <= 1, stack


def test_a_dump_has_the_greenlets(stackwell, run):
    target = run.start(sys.executable, GREEN, "stay")
    target.wait_for_output("ready")
    tasks = dumped_tasks(stackwell, target.pid)
    assert tasks["idle"][2][:2] == ["through_c", "nap"]
    assert tasks["Greenlet"][2][0] == "blocks"


def test_locals_are_shown_without_running_code(stackwell, run, python):
    target = run.start(python, PROGRAMS / "tasks" / "values.py")
    target.wait_for_output("ready")
    dump = json.loads(stackwell("dump", "--json", "--locals", "-p", target.pid).stdout)
    frames = [frame for thread in dump["threads"] for frame in thread["frames"]]

    def variables(function):
        return [row for frame in frames if frame["name"] == function for row in frame["locals"]]

    values = {row["name"]: row["value"] for row in variables("hold")}
    assert len(values) == len(variables("hold"))
    assert json.loads(target.stdout.splitlines()[0]).items() <= values.items()
    arguments = {row["name"] for row in variables("hold") if row["argument"]}
    assert arguments == {"first", "captured", "rest", "flag", "named"}
    assert values["long"] == f"'{'x' * 120}'... (1000 in all)"
    assert values["many"] == "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, ... (1000 in all)]"
    assert values["ring"] == "[[[[... (1 in all)]]]]"
    assert (values["kind"], values["counts"]) == ("<class Loud>", "Counter({'a': 1})")
    assert re.fullmatch(r"<Loud at 0x\w+><int at 0x\w+>", values["loud"] + values["huge"])
    assert "unset" not in values
    assert [row["value"] for row in variables("recurse")] == ["0", "1", "2"]
    assert variables("spin")[0]["value"] == "'spinner'"
    text = stackwell("dump", "--locals", "-p", target.pid).stdout
    assert "first = 7  (argument)\n" in text
    assert "\x1b" not in text
