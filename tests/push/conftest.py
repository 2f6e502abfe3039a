import subprocess

import pytest

from support.compiler import need_command
from support.pyroscope import Pyroscope


@pytest.fixture
def server():
    with Pyroscope() as running:
        yield running
    assert not running.refusals


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """ca.pem has signed server.pem for 127.0.0.1 and misnamed.pem; other.pem has signed neither."""
    folder = tmp_path_factory.mktemp("certificates")

    def make(name, *options):
        command = f"req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name}"
        files = ("-keyout", f"{name}.pem", "-out", f"{name}.pem")
        subprocess.run(
            [need_command("openssl"), *command.split(), *files, *options],
            cwd=folder,
            check=True,
            capture_output=True,
        )

    make("ca")
    make("other")
    for name, address in (("server", "IP:127.0.0.1"), ("misnamed", "DNS:elsewhere.invalid")):
        make(name, "-CA", "ca.pem", "-addext", f"subjectAltName={address}")
    return folder


@pytest.fixture
def folded(tmp_path):
    """A small input."""
    path = tmp_path / "shop.folded"
    path.write_text("app;main;pay 30\napp;main;ship 10\n")
    return path
