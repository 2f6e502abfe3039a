"""A real terminal for a test: a shell in a tmux server of its own."""

import contextlib
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support.compiler import need_command
from support.processes import TIMEOUT

CONFIGURATION = "set -g status off\nset -s escape-time 0\nset -g default-terminal screen\n"


class Terminal:
    def __init__(self, folder, width=120, height=30):
        self._private = tempfile.TemporaryDirectory(prefix="stackwell-tmux-")
        self._command = [need_command("tmux"), "-u", "-S", f"{self._private.name}/socket"]
        configuration = f"{self._private.name}/configuration"
        Path(configuration).write_text(CONFIGURATION)
        shell = "env -u NO_COLOR LC_ALL=C.UTF-8 PS1='ready$ ' HISTFILE= bash --norc --noprofile"
        self.tmux("-f", configuration, "new", "-d", "-x", width, "-y", height, "-c", folder, shell)
        self.wait_for("ready$")

    def tmux(self, *arguments):
        command = [*self._command, *map(str, arguments)]
        environment = {name: value for name, value in os.environ.items() if name != "TMUX"}
        return subprocess.run(
            command, check=True, capture_output=True, timeout=TIMEOUT, env=environment
        ).stdout.decode()

    def run(self, *words, before="", after=""):
        """Types a command line, after which the shell prints "status=N"."""
        line = f"clear; {before} {shlex.join(map(str, words))} {after}; echo status=$?"
        self.type(line)
        self.press("Enter")

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def press(self, *keys):
        """Keys by tmux's names: "q", "Enter", "C-c"."""
        self.tmux("send-keys", "--", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def property(self, name):
        return self.tmux("display", "-p", f"#{{{name}}}").strip()

    def command_pid(self):
        shell = self.property("pane_pid")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def _is_drawing(self):
        """Whether the command may be. ncurses writes one screen in several pieces."""
        with contextlib.suppress(OSError, ValueError):
            return "\nState:\tR" in Path(f"/proc/{self.command_pid()}/status").read_text()
        return False

    def wait_for(self, *texts, without=None):
        """Returns the screen once it has them all, and is whole. Runs of spaces count as one."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            shown = self.screen()
            screen = "\n".join(" ".join(line.split()) for line in shown.splitlines())
            has_all = all(text in screen for text in texts) and not (without and without in screen)
            if has_all and not self._is_drawing() and self.screen() == shown:
                return screen
            if time.monotonic() > deadline:
                pytest.fail(f"waited in vain for {texts}, without {without!r}, in:\n{screen}")
            time.sleep(0.02)

    def wait_until_restored(self, status=0):
        """The command has ended, and has left the terminal as it found it."""
        screen = self.wait_for(f"status={status}\n")
        assert (self.property("alternate_on"), self.property("cursor_flag")) == ("0", "1")
        self.type("stty -a | grep -c -e ' icanon .* echo '; echo checked=$?")
        self.press("Enter")
        self.wait_for("checked=0")
        return screen

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        subprocess.run([*self._command, "kill-server"], check=False, capture_output=True)
        self._private.cleanup()
