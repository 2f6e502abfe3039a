"""Compiles each C file of a build with another compiler, and fails on any warning.

Usage: check_compiler.py BUILD_FOLDER COMPILER

The compiler reads this machine's headers, and nothing is linked. clang's warnings come from its
parser, so it stops there. Many of gcc's come from its optimizer. As for CMake, the variable
CMAKE_C_COMPILER_LAUNCHER can name ccache.
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main(folder: Path, compiler: str) -> bool:
    triplet = subprocess.check_output(["gcc", "-print-multiarch"], text=True).strip()
    start = [*os.environ.get("CMAKE_C_COMPILER_LAUNCHER", "").split(), compiler]
    flags = ["--sysroot=/", "-idirafter", f"/usr/include/{triplet}", "-Werror"]
    only_parses = "clang" in Path(compiler).name
    flags += ["-fsyntax-only"] if only_parses else ["-g0", "-c", "-o", "/dev/null"]

    def problems_of(command: str) -> str:
        words = [word for word in shlex.split(command)[1:] if word != "-c"]
        output = words.index("-o")
        del words[output : output + 2]
        result = subprocess.run(
            [*start, *words, *flags], cwd=folder, capture_output=True, text=True, check=False
        )
        return result.stderr or (f"failed: {command}\n" if result.returncode else "")

    entries = json.loads((folder / "compile_commands.json").read_text())
    commands = [entry["command"] for entry in entries if entry["file"].endswith(".c")]
    # That copy of a file needs a header which only the tests build.
    commands = [command for command in commands if "stackwell-new-clang" not in command]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        problems = "".join(dict.fromkeys(pool.map(problems_of, commands)))
    sys.stderr.write(problems)
    return not problems


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1]), sys.argv[2]) else 1)
