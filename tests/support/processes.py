"""Runs commands with a time limit, and ends whatever a test leaves running."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass

import pytest

TIMEOUT = 60


@dataclass
class Result:
    status: int  # negative for the signal that ended the command
    stdout_bytes: bytes
    stderr: str

    @property
    def stdout(self):
        return self.stdout_bytes.decode(errors="replace")


def wait_until(condition, what, timeout=TIMEOUT):
    """Polls `condition` and returns its first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s in vain for {what}")
        time.sleep(0.01)
    return value


def keep_signal_settings_from_commands():
    """Lets commands start with no signal ignored or blocked, however the tests were started.

    nohup ignores SIGHUP, and a shell's background job SIGINT and SIGQUIT. exec() keeps that, but
    resets a handler. So a handler that does nothing takes its place. Popen resets those that Python
    itself ignores.
    """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def contents(file):
    # The child shares the file's position, so it must not move.
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)


class Process:
    """A command in a process group of its own. Its output goes to files, so it never blocks.

    `stdin` may be text or bytes; `env` adds to the environment. Other options are Popen's.
    """

    def __init__(self, command, *, stdin=subprocess.DEVNULL, env=None, **options):
        self.command = [os.fspath(w) if isinstance(w, os.PathLike) else str(w) for w in command]
        self._files = contextlib.ExitStack()
        self._stdout = self._temporary_file()
        self._stderr = self._temporary_file()
        if isinstance(stdin, str | bytes):
            stdin = self._temporary_file(stdin.encode() if isinstance(stdin, str) else stdin)
        self.popen = subprocess.Popen(
            self.command,
            stdin=stdin,
            env=os.environ | {name: str(value) for name, value in (env or {}).items()},
            start_new_session=True,
            **{"stdout": self._stdout, "stderr": self._stderr} | options,
        )
        self.pid = self.popen.pid

    def _temporary_file(self, data=b""):
        file = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        os.pwrite(file.fileno(), data, 0)
        return file

    @property
    def stdout(self):
        """What it has printed so far."""
        return contents(self._stdout).decode(errors="replace")

    @property
    def stderr(self):
        return contents(self._stderr).decode(errors="replace")

    def _fail(self, problem):
        pytest.fail(f"{shlex.join(self.command)}\n{problem}; its standard error:\n{self.stderr}")

    def wait_for_output(self, text, timeout=TIMEOUT):
        """Waits until `text` is on its standard output or error."""

        def printed():
            ended = self.popen.poll() is not None
            found = text in self.stdout or text in self.stderr
            if ended and not found:
                self._fail(f"ended without printing {text!r}")
            return found

        wait_until(printed, f"{self.command[0]} to print {text!r}", timeout)

    def send_signal(self, number):
        self.popen.send_signal(number)

    def interrupt(self):
        """Does what Ctrl-C does: signals the whole group."""
        os.killpg(self.pid, signal.SIGINT)

    def wait(self, status=0, timeout=TIMEOUT):
        """Fails the test unless it ends in time with `status`. None accepts any."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.popen.wait(timeout)
        actual = self.popen.returncode
        if actual is None:
            self._fail(f"still runs after {timeout} s")
        if status is not None and actual != status:
            self._fail(f"ended with status {actual}, not {status}")
        return Result(actual, contents(self._stdout), self.stderr)

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()
        self._files.close()


class Runner:
    """Starts commands in `folder`, each with `prefix` before it and with `defaults` as options."""

    def __init__(self, folder, prefix=(), **defaults):
        self.folder = folder
        self.prefix = prefix
        self.defaults = {"cwd": folder} | defaults
        self._started = []

    def start(self, *arguments, **options):
        """Starts it in the background."""
        self._started.append(Process([*self.prefix, *arguments], **self.defaults | options))
        return self._started[-1]

    def __call__(self, *arguments, status=0, timeout=TIMEOUT, **options):
        """Runs it to its end, and fails the test unless it ends with `status`."""
        return self.start(*arguments, **options).wait(status, timeout)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self._started:
            process.close()
