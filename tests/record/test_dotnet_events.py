""".NET's collector, exceptions, contention and allocations, against the runtime's own figures."""

import pytest

from support.privileges import samplers

COLLECTION = "[garbage collection]"


@pytest.fixture(scope="session")
def activity(csharp):
    return csharp.program("dotnet/Activity.cs")


@samplers("perf")
@pytest.mark.parametrize("server", [0, 1])
def test_the_collector_is_marked_without_any_help_from_the_runtime(
    record, dotnet, activity, server
):
    environment = {"DOTNET_EnableDiagnostics_IPC": 0, "DOTNET_gcServer": server}
    stacks = record(dotnet, activity, "collect", env=environment).sampled
    marked = stacks.through(COLLECTION)
    assert marked.total() > 0.3 * stacks.total(), str(stacks)[:6000]
    assert not stacks.through(COLLECTION, COLLECTION)
    assert not marked.through(COLLECTION, "Demo.Activity.Collect")
    if not server:
        induced = stacks.through("Demo.Activity.Induce")
        assert induced.share(COLLECTION) > 0.9, str(induced)[:6000]
