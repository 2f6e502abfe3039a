""".NET frames in dump, under ptrace, and in waiting time."""

import json

import pytest

from support.privileges import samplers
from support.recorded import Recorded, gaps_in

ENVIRONMENT = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": 1}
METHODS = ("Waiter.Locking", "Waiter.CallingLibc", "Waiter.Computing", "Waiter.Napping")


@pytest.fixture
def target(run, csharp, dotnet):
    started = run.start(dotnet, csharp.program("dotnet/Waiter.cs"), env=ENVIRONMENT)
    started.wait_for_output("ready")
    return started


@samplers("bpf", "ptrace")
def test_managed_threads_have_whole_stacks(stackwell, target, sampler):
    stackwell("record", "--wall", "--sampler", sampler, "-p", target.pid, "-d", 0.5)
    stacks = Recorded(stackwell, "stackwell.data").stacks
    for method in METHODS:
        found = stacks.where(lambda stack, name=method: any(name in frame for frame in stack))
        assert found.total() > 0.3e9, (method, str(stacks))
        assert not gaps_in(found), str(found)
    if sampler == "ptrace":
        threads = json.loads(stackwell("dump", "--json", "-p", target.pid).stdout)["threads"]
        states = {row["name"]: thread["state"] for thread in threads for row in thread["frames"]}
        assert [states[method] for method in METHODS] == ["lock", "sleep", "running", "lock"]
