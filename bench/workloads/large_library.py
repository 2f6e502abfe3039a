"""A library with much debug information, and a program that uses it.

The library is one C++ unit, full of templates, linked many times over. Twenty of its copies run.
"""

from pathlib import Path

from harness.tools import find, output_of
from workloads.jobs import count
from workloads.store import made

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


@made("app")
def program(scale: float, path: Path) -> None:
    folder, units = path.parent, count(scale, 40)

    def run(program: str, *arguments: str) -> None:
        output_of([find(program), *arguments], folder)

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
