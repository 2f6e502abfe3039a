"""record on the distribution's kernel, and everything that needs a whole machine."""

import json
import re
import shlex
import shutil
import textwrap
from collections import Counter

import pytest

from support.folded import parse_folded
from support.privileges import MOUNT_TRACEFS
from support.recorded import SCENES, gaps_in, is_kernel

DD = "dd if=/dev/zero of=/dev/null bs=256k"
LOOPBACK = """
import os, socket
server = socket.create_server(("127.0.0.1", 0))
if os.fork():
    client = socket.create_connection(server.getsockname())
    while True: client.sendall(bytes(4096)); client.recv(1)
peer = server.accept()[0]
while peer.recv(4096, socket.MSG_WAITALL): peer.send(b".")
"""


class Machine:
    def __init__(self, guest, build, python):
        self.guest = guest
        self.native = build.program("record/native.c")
        extension = build.extension("record/workload.c", python)
        scenes = shutil.copy(SCENES, extension.parent)
        self.scene = f"{python} {scenes}"

    def run(self, script, background=()):
        """Runs a script in /tmp while the background commands run, each past its start-up."""
        lines = ["set -e", "cd /tmp", "started=", "trap 'kill $started 2>/dev/null || :' EXIT"]
        for command in background:
            lines.append(f'rm -f ready; {command} > ready 2>&1 & started="$started $!"')
            if command.endswith(" serve") or "many_threads" in command:
                lines.append("until test -s ready; do sleep 0.1; done")
        result = self.guest.run("\n".join([*lines, textwrap.dedent(script)]), timeout=240)
        assert result.status == 0, result.stderr
        return result

    def stacks(self, *filters):
        return parse_folded(self.run(f"stackwell convert a.data -o - {shlex.join(filters)}").stdout)

    def report(self):
        return json.loads(self.run("stackwell report a.data --json").stdout)

    def record(self, arguments, background=(), before=":"):
        result = self.run(f"{before}\nstackwell record -o a.data {arguments}", background)
        return result.stderr


@pytest.fixture(scope="module")
def machine(guest, build, system_python):
    return Machine(guest, build, system_python)


def process_names(report):
    return {row["name"] for row in report["processes"]}


def test_bpf_loads_and_samples_python_c_and_the_kernel(machine):
    machine.record(f"--sampler bpf -F 199 -- {machine.scene} native_thread")
    report, stacks = machine.report(), machine.stacks()
    assert report["sampler"] == "bpf"
    assert report["complete_stacks"] + report["unsampled"] / stacks.total() > 0.99
    assert stacks.through("native_thread", "from_native_thread (scenes.py)", "spin (scenes.py)")
    assert stacks.through("_start", "<module> (scenes.py)", "do_syscall_64_[k]")


@pytest.mark.parametrize("scene", ["large_frame 200000", "alternate_stack", "coroutine"])
def test_unusual_stacks_are_whole(machine, scene):
    machine.record(f"--sampler bpf -F 199 -- {machine.native} {scene}")
    stacks = machine.stacks().through("leaf")
    assert stacks
    assert not gaps_in(stacks)


def test_all_covers_running_and_new_processes_but_not_idleness(machine):
    command = f"-a -F 99 -g -o cpu.svg -- sh -c 'sleep 2; {machine.native} plain 0.5'"
    machine.record(command, [f"{machine.scene} serve"])
    stacks = machine.stacks()
    assert stacks.through("python3", "_start", "serve (scenes.py)", "worker (scenes.py)", "compute")
    assert stacks.through("native", "_start", "main", "plain", "leaf")
    assert stacks.share("[python frames missing]") < 0.01
    assert "worker" in machine.run("cat cpu.svg").stdout


def test_idleness_is_left_out_unless_asked_for(machine):
    machine.record("-a -F 199 -d 1")
    idle = machine.stacks().through("swapper")
    assert idle == idle.where(lambda stack: any("softirq" in frame for frame in stack))
    machine.record("-a -F 199 -d 1 --idle")
    assert machine.stacks().share("swapper", "do_idle_[k]") > 0.2


def test_kernel_threads_appear(machine):
    machine.record("-a -F 999 -d 2", ["sh -c 'while :; do unshare --net true; done'"])
    threads = machine.stacks().through("ret_from_fork_[k]", "kthread_[k]")
    assert threads
    assert all(is_kernel(frame) for stack in threads for frame in stack[1:])


def test_code_in_kernel_modules_is_named(machine):
    machine.record("-F 499 -- sh -c 'find /usr/include -type f | head -300 | xargs cat >/dev/null'")
    in_modules = {
        row["name"] for row in machine.report()["functions"] if row["module"] == "[9pnet]"
    }
    assert "p9_client_rpc" in in_modules


def leaf_shares(stacks):
    leaves = Counter()
    for stack, weight in stacks.items():
        if is_kernel(stack[-1]):
            leaves[stack[-1].removesuffix("_[k]")] += weight
    return {name: weight / leaves.total() for name, weight in leaves.items()}


@pytest.mark.parametrize("load", ["dd", "loopback"])
def test_the_kernel_hot_spots_are_those_that_perf_finds(machine, system_python, load):
    """One after the other, on one CPU: how long locks are contended depends on the host's load."""
    command = DD if load == "dd" else f"taskset -c 1 {system_python} -c {shlex.quote(LOOPBACK)}"
    name = "dd" if load == "dd" else "python3"
    script = f"""
        sleep 3
        stackwell record -F 99 -a -g -o a.data -- sleep 10
        perf record -q -F 99 -a -g -o perf.data -- sleep 10
        perf script -i perf.data -G --comms {name} -F ip,sym
    """
    lines = map(str.split, machine.run(script, [command]).stdout.splitlines())
    theirs = Counter(words[1].split(".")[0] for words in lines if words[0].startswith("ffff"))
    ours = leaf_shares(machine.stacks().through(name))
    for function, count in theirs.most_common(3):
        assert ours.get(function, 0) == pytest.approx(count / theirs.total(), abs=0.07), function
    for function in sorted(ours, key=ours.get)[-3:]:
        assert theirs[function] / theirs.total() == pytest.approx(ours[function], abs=0.07)


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
@pytest.mark.parametrize("controllers", [False, True])
def test_a_cgroup_limits_it_to_a_service(machine, sampler, controllers):
    """perf events can be limited to a cgroup only once some controller has been enabled."""
    if controllers:
        machine.run("echo +pids > /sys/fs/cgroup/cgroup.subtree_control")
    join = "mkdir -p /sys/fs/cgroup/web/worker; echo $$ > /sys/fs/cgroup/web/worker/cgroup.procs"
    service = f"sh -c '{join}; exec {machine.native} many_threads 1'"
    events = "-e cpu-clock -e sched:sched_process_exit"
    command = f"--sampler {sampler} --cgroup web {events} -F 199 -d 1.5"
    machine.record(command, [DD, service], before=MOUNT_TRACEFS)
    assert process_names(machine.report()) == {"native"}
    assert machine.stacks().share("thread_main", "leaf") > 0.5
    assert machine.stacks("--event", "sched:sched_process_exit").through("do_exit_[k]")


@pytest.mark.parametrize(("target", "sees_others"), [("-a", True), ("--cgroup shop", False)])
def test_top_shows_names_while_it_runs(machine, target, sees_others):
    join = "mkdir -p /sys/fs/cgroup/shop; echo $$ > /sys/fs/cgroup/shop/cgroup.procs"
    service = f"sh -c '{join}; exec {machine.native} many_threads 1'"
    spinner = f"{shutil.copy(machine.native, machine.guest.scratch / 'outsider')} plain 600"
    until_named_twice = "sed -E '/ native +burn$/ { x; /./ { x; q }; x; h }'"
    script = f"stackwell top {target} -d 100 | {until_named_twice}"
    tables = machine.run(script, [spinner, service]).stdout
    assert len(re.findall(r" native +burn$", tables, re.MULTILINE)) == 2
    assert (" outsider " in tables) == sees_others


def test_sched_records_the_whole_machine(machine):
    machine.record("-a --sched -- sleep 1", before=MOUNT_TRACEFS)
    counts = {event["name"]: event["samples"] for event in machine.report()["events"]}
    for name in ("sched_switch", "sched_waking", "sched_process_exec", "sched_process_exit"):
        assert counts[f"sched:{name}"] > 0
    assert counts["irq:softirq_entry"] > 0
    assert machine.stacks("--event", "sched:sched_switch").through("swapper")


def test_a_tracepoint_has_the_python_frames_of_a_running_program(machine):
    command = "-a -e syscalls:sys_enter_clock_gettime -d 1"
    machine.record(command, [f"{machine.scene} serve"], before=MOUNT_TRACEFS)
    assert machine.stacks().through("_start", "worker (scenes.py)", "compute", "clock_gettime")


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_more_threads_than_descriptors(machine, sampler):
    background = [DD, f"{machine.native} many_threads 1000"]
    command = f"--sampler {sampler} -F 199 -d 1.5 -p $!"
    machine.record(command, background, before="ulimit -n 256")
    assert process_names(machine.report()) == {"native"}
    assert machine.stacks().share("thread_main", "leaf") > 0.5


def test_a_cpu_that_is_offline_and_comes_back(machine):
    online = "/sys/devices/system/cpu/cpu1/online"
    later = f"sleep 0.5; echo 1 > {online}; sleep 1.5; taskset -c 1 {machine.native} plain 0.5"
    machine.record(f"-a -- sh -c '{later}'", before=f"echo 0 > {online}")
    assert machine.stacks().through("_start", "main", "plain", "leaf").total() > 0.3e9


def test_hidden_kernel_addresses_leave_one_kernel_frame(machine):
    setting = "/proc/sys/kernel/kptr_restrict"
    try:
        stderr = machine.record(f"-F 199 -- {DD} count=2000", before=f"echo 2 > {setting}")
    finally:
        machine.run(f"echo 0 > {setting}")
    assert "kernel.kptr_restrict" in stderr
    assert machine.stacks().share("read", "[kernel]_[k]") > 0.3


def test_without_btf_it_falls_back_to_perf(machine):
    hide = "mount -t tmpfs none /sys/kernel/btf; exec stackwell record -o a.data -a -d 1"
    stderr = machine.run(f"unshare --mount sh -c '{hide}'", [DD]).stderr
    assert "no BTF" in stderr
    assert machine.report()["sampler"] == "perf"
    assert machine.stacks().through("dd", "read", "read_zero_[k]")


def test_overload_is_counted_and_the_machine_goes_on(machine):
    """Large stacks come fast, and for a while the recorder reads none of them."""
    work = f"{machine.native} large_frame 400000"
    machine.record(f"-a -F 20000 -- sh -c '{work}; kill -STOP $PPID; {work}; kill -CONT $PPID'")
    assert machine.report()["lost"] > 0
    assert machine.stacks().through("_start", "large_frame", "leaf")


def test_all_is_refused_to_a_user_with_the_remedy(machine):
    as_user = "setpriv --reuid=65534 --regid=65534 --clear-groups"
    script = f"cp $(command -v stackwell) copy; ! {as_user} ./copy record -a -o /dev/null -d 1"
    assert "sudo" in machine.run(script).stderr
