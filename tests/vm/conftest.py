import dataclasses

import pytest

from support.compiler import Compiler
from support.privileges import public_folder
from vm.cross_compiler import CrossCompiler
from vm.guest import Guest
from vm.machines import DEFAULT_MACHINE, MACHINES, chosen_machines


def pytest_configure(config):
    config.addinivalue_line("markers", "machines(*names): the guests that it runs in")
    config.addinivalue_line("markers", "quick: part of the selection that CI runs")


def is_for_its_guest(item):
    name = item.callspec.params.get("guest") if hasattr(item, "callspec") else None
    marker = item.get_closest_marker("machines")
    return name is None or name in (marker.args if marker else [DEFAULT_MACHINE])


def pytest_collection_modifyitems(items):
    items[:] = filter(is_for_its_guest, items)


@pytest.fixture(scope="session", params=chosen_machines(MACHINES))
def guest(request):
    """One guest of each kind for all tests. `stackwell` is on its PATH."""
    with public_folder() as scratch, Guest(MACHINES[request.param], scratch) as booted:
        yield booted


@pytest.fixture(scope="session")
def build(guest):
    """As for the other tests, but for the guest's architecture and where it sees the results."""
    if guest.machine.is_native:
        return Compiler(guest.scratch)
    return CrossCompiler(guest.scratch, guest.machine)


@pytest.fixture(scope="session")
def system_python(guest, system_python):
    """The guest's interpreter. It has the same path as the host's, but headers of its own."""
    include = guest.machine.root / system_python.include.relative_to("/")
    return dataclasses.replace(system_python, include=include)
