"""What .NET's events add to the CPU time of a program that does nothing but cause them."""

import statistics
import tempfile
from pathlib import Path

from common import STACKWELL, output_of
from dotnet_calls import RUNTIMES, compile_program

CASES = [
    ("allocate", ["-F", "99", "-e", "gc-pauses"]),
    ("allocate", ["--memory"]),
    ("throw", ["-F", "99", "-e", "exceptions"]),
    ("contend", ["-F", "99", "-e", "contention"]),
]
ROUNDS = 5


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = compile_program(folder, "Events")
        for dotnet in sorted(RUNTIMES.glob("*/lib/dotnet/dotnet")):
            for work, options in CASES:
                bare = [str(dotnet), program, work]
                recorded = [STACKWELL, "record", *options, "-o", "/dev/null", "--", *bare]
                rounds = [
                    [float(output_of(command, folder)) for command in (bare, recorded)]
                    for _ in range(ROUNDS)
                ]
                before, after = map(statistics.median, zip(*rounds, strict=True))
                print(
                    f".NET {dotnet.parents[2].name}, {work}, {options[-1]}: "
                    f"{before:.1f} ns become {after:.1f} ns ({after / before:.2f})"
                )


if __name__ == "__main__":
    main()
