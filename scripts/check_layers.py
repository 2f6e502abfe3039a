"""Checks that each given C file includes only from its own folder and the layers before it.

In agent/, no two modules may include one another either, directly or through others.
"""

import graphlib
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
    "disassembly",
    "runtimes",
    "resolve",
    "perf",
    "sources",
    "formats",
    "convert",
    "ui",
    "push",
    "recorder",
    "cli",
)

# The same for each library of agent/, which has only src/abi of the rest.
AGENT_LAYERS = (
    (
        "common",
        "sampler/base",
        "sampler/capture",
        "sampler/session",
        "sampler/timing",
        "sampler/hooks",
        "sampler/region",
        "gperftools",
    ),
    (
        "common",
        "calls",
        "calls/base",
        "calls/session",
        "calls/tree",
        "calls/hooks",
        "calls/python",
        "calls/region",
    ),
    ("common", "calls", "coreclr"),
    (
        "common",
        "sampler/base",
        "sampler/capture",
        "sampler/session",
        "heap/base",
        "heap/sampling",
        "heap/live",
        "heap/hooks",
    ),
    ("old_glibc",),
)

INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+/[^"]*)"')


def includes(path: Path) -> Iterator[tuple[int, Path]]:
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        if match := INCLUDE.match(line):
            yield number, Path(match[1])


def layer_of(name: Path) -> str:
    """`name` is as in an #include."""
    return name.parts[0] if name.parts[0] in LAYERS else name.parent.as_posix()


def usable_layers(path: Path) -> tuple[str, ...]:
    """Empty if the file is in no known layer."""
    if path.parent.name == "bpf":
        return ("abi",)
    layer = layer_of(Path(*path.parts[1:]))
    for layers in AGENT_LAYERS if path.parts[0] == "agent" else (LAYERS,):
        if layer in layers:
            return tuple(dict.fromkeys(("abi", *layers[: layers.index(layer) + 1])))
    return ()


def violations(path: Path) -> Iterator[str]:
    usable = usable_layers(path)
    if not usable:
        yield f"{path}: not in a known layer; add its folder to scripts/check_layers.py"
        return
    for number, name in includes(path):
        layer = layer_of(name)
        if name.parts[0] == "..":
            yield f"{path}:{number}: name the header from src/ or agent/, without '..'"
        elif layer not in usable:
            yield f"{path}:{number}: uses {layer}, but may use only {', '.join(usable)}"


def agent_cycles() -> Iterator[str]:
    """A module is a source file with its header."""
    uses: dict[Path, set[Path]] = {}
    for path in Path("agent").rglob("*.[ch]"):
        module = path.with_suffix("")
        used = {"agent" / name.with_suffix("") for _, name in includes(path)}
        uses.setdefault(module, set()).update(used - {module})
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        yield f"{' is used by '.join(map(str, error.args[1]))}: break this cycle"


def main() -> int:
    found = [message for name in sys.argv[1:] for message in violations(Path(name))]
    found += agent_cycles()
    for message in found:
        print(message)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
