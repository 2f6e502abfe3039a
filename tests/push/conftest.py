import pytest

from support.certificates import make_certificates
from support.pyroscope import Pyroscope


@pytest.fixture
def server():
    with Pyroscope() as running:
        yield running
    assert not running.refusals


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def folded(tmp_path):
    """A small input."""
    path = tmp_path / "shop.folded"
    path.write_text("app;main;pay 30\napp;main;ship 10\n")
    return path
