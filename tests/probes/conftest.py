"""Fixtures for the tests of probes."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.processes import wait_until
from support.traced import Traced


class Server:
    """A program that answers each line of its input with one line."""

    def __init__(self, run, program):
        command = program if isinstance(program, list) else [program]
        self.process = run.start(*command, stdin=subprocess.PIPE)
        self.pid = self.process.pid
        self.ask("ready")

    def tell(self, word):
        self.process.popen.stdin.write(f"{word}\n".encode())
        self.process.popen.stdin.flush()

    def ask(self, word):
        before = self.process.stdout.count("\n")
        self.tell(word)
        wait_until(lambda: self.process.stdout.count("\n") > before, f"an answer to {word}")
        return self.process.stdout.splitlines()[-1]

    def code(self):
        """All the instructions that it has mapped from files, as they are in its memory."""
        parts = []
        with Path(f"/proc/{self.pid}/mem").open("rb", buffering=0) as memory:
            for line in Path(f"/proc/{self.pid}/maps").read_text().splitlines():
                span, rights, *_, path = line.split()
                start, end = (int(address, 16) for address in span.split("-"))
                if "x" in rights and path.startswith("/"):
                    memory.seek(start)
                    parts.append(memory.read(end - start))
        return hash(tuple(parts))


@pytest.fixture
def own_copy(tmp_path):
    """Probes may be in all processes that run a file, so each test has its own."""
    return lambda program: Path(shutil.copy(program, tmp_path))


@pytest.fixture
def serve(run):
    servers = []

    def start(program):
        servers.append(Server(run, program))
        return servers[-1]

    yield start
    for server in servers:
        server.process.popen.stdin.close()


@pytest.fixture
def attach(stackwell):
    """Starts `trace -p`. Calling the result ends it, and gives a Traced."""

    def start(pid, *patterns, flags=(), **options):
        only = [f"--only={pattern}" for pattern in patterns]
        tracer = stackwell.start("trace", "-o", "out.data", "-p", pid, *only, *flags, **options)
        tracer.wait_for_output("counting the calls")

        def finish():
            tracer.interrupt()
            return Traced(stackwell, "out.data", tracer.wait())

        finish.tracer = tracer
        return finish

    return start


@pytest.fixture(params=["present kernel", "as Linux 5.15"])
def kernel(request):
    """The environment for each way of placing probes."""
    return {} if request.param == "present kernel" else {"STACKWELL_TEST_OLD_BPF": 1}


@pytest.fixture
def scenes(build, own_copy):
    return own_copy(build.program("probes/scenes.c"))
