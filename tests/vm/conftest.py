import pytest

from support.compiler import Compiler
from support.privileges import public_folder
from vm.guest import Guest
from vm.machines import MACHINES


@pytest.fixture(scope="session", params=MACHINES)
def guest(request):
    """One guest for all tests. `stackwell` is on its PATH."""
    with public_folder() as scratch, Guest(MACHINES[request.param], scratch) as booted:
        yield booted


@pytest.fixture(scope="session")
def build(guest):
    """As for the other tests, but with the results where the guest sees them."""
    return Compiler(guest.scratch)
