"""`record -- true` from start to finish, under each sampler and under perf."""

import tempfile
from pathlib import Path

from common import STACKWELL
from race import Command, race


def main() -> None:
    commands: dict[str, Command] = {"perf record": ["perf", "record", "-q", "-N", "--", "true"]}
    for sampler in ("bpf", "signal", "perf"):
        record = [STACKWELL, "record", "--sampler", sampler, "--", "true"]
        commands[f"stackwell, {sampler}"] = record
    with tempfile.TemporaryDirectory() as name:
        race("record -- true", commands, Path(name), rounds=9)


if __name__ == "__main__":
    main()
