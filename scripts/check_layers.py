"""Checks that each given C file includes only from its own folder and the layers before it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The folders of src/. Each may use those before it.
LAYERS = (
    "abi",
    "base",
    "io",
    "profile",
    "analysis",
    "process",
    "symbols",
    "unwind",
    "runtimes",
    "resolve",
    "perf",
    "sources",
    "formats",
    "convert",
    "push",
    "ui",
    "recorder",
    "cli",
)

INCLUDE = re.compile(r'\s*#\s*include\s*"([^"/]+)/[^"]*"')


def usable_layers(path: Path) -> tuple[str, ...]:
    # These run in the target or in the kernel, where nothing else of ours exists.
    if path.parts[0] == "agent" or path.parent.name == "bpf":
        return ("abi",)
    return LAYERS[: LAYERS.index(path.parts[1]) + 1]


def violations(path: Path) -> Iterator[str]:
    if path.parts[0] == "src" and path.parts[1] not in LAYERS:
        yield f"{path}: not in a known layer; add its folder to scripts/check_layers.py"
        return
    usable = usable_layers(path)
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        match = INCLUDE.match(line)
        if not match:
            continue
        if match[1] == "..":
            yield f"{path}:{number}: name the header from src/, without '..'"
        elif match[1] in LAYERS and match[1] not in usable:
            yield f"{path}:{number}: uses {match[1]}, but may use only {', '.join(usable)}"


def main() -> int:
    found = [message for name in sys.argv[1:] for message in violations(Path(name))]
    for message in found:
        print(message)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
