"""A profile of a library with much debug information, at two sizes: debug_info.py [UNITS]...

The library is one C++ unit, full of templates, linked many times over. Twenty of its copies run.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import STACKWELL
from race import race

UNIT = """
#include <regex>
#include <string>
extern "C" __attribute__((visibility("default"))) int work(int turns) {
    int found = 0;
    for (int i = 0; i < turns; i++)
        found += std::regex_search(std::to_string(i), std::regex("[0-9]+7"));
    return found;
}
"""
RUNNING_UNITS = 20


def build(units: int, folder: Path) -> None:
    def run(*command: str) -> None:
        subprocess.run(command, cwd=folder, check=True)

    (folder / "unit.cpp").write_text(UNIT)
    run("g++", "-O2", "-g", "-fPIC", "-fvisibility=hidden", "-c", "unit.cpp")
    # Without its groups and global names, the linker keeps each copy whole.
    run("ld", "-r", "--force-group-allocation", "unit.o", "-o", "whole.o")
    run("objcopy", "--keep-global-symbol=work", "whole.o")
    objects = [f"copy_{number}.o" for number in range(units)]
    for number, name in enumerate(objects):
        run("objcopy", f"--redefine-sym=work=work_{number}", "whole.o", name)
    run("g++", "-shared", "-Wl,--allow-multiple-definition", *objects, "-o", "liblarge.so")
    called = [f"work_{number}" for number in range(0, units, max(1, units // RUNNING_UNITS))]
    declarations = "".join(f"int {name}(int);" for name in called)
    calls = "".join(f"{name}(2000);" for name in called)
    (folder / "main.c").write_text(f"{declarations} int main(void) {{ {calls} }}")
    run("gcc", "main.c", "-L.", "-llarge", "-Wl,-rpath,$ORIGIN", "-o", "app")


def main() -> None:
    for units in map(int, sys.argv[1:] or ["40", "400"]):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            build(units, folder)
            megabytes = (folder / "liblarge.so").stat().st_size / 1e6
            record = [STACKWELL, "record", "-o", "out.svg", "--", "./app"]
            commands = {"alone": ["./app"], "stackwell record": record}
            race(f"a library of {megabytes:.0f} MB", {**commands}, folder, rounds=3)


if __name__ == "__main__":
    main()
