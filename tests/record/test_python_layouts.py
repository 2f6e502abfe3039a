"""The offset tables, against each interpreter's own headers and opcodes."""

from pathlib import Path

from support.paths import ROOT

DRIVER = ROOT / "build" / "sanitize" / "tests" / "drivers" / "python_layout"

OPCODES = """
import dis, re
for name, code in getattr(dis, "_all_opmap", dis.opmap).items():
    if re.match("(INSTRUMENTED_|PRE)?CALL(?!_INTRINSIC|_FINALLY)", name) and code < 256:
        print(f"opcode_{code} 1")
"""
INTERPRETER_FILE = """
import os, sys
files = [line.split()[-1] for line in open("/proc/self/maps") if "libpython" in line]
print(files[0] if files else os.path.realpath(sys.executable))
"""


def nonzero_values(text):
    return {name: int(value) for name, value in map(str.split, text.splitlines()) if int(value)}


def test_the_layout_is_that_of_the_headers(run, build, python):
    includes = (f"-I{python.include}", f"-I{python.include}/internal/mimalloc")
    expected = run(build.program("record/python_layout.c", *includes)).stdout
    expected += run(python, "-c", OPCODES).stdout
    interpreter = Path(run(python, "-c", INTERPRETER_FILE).stdout.strip())
    assert nonzero_values(run(DRIVER, interpreter).stdout) == nonzero_values(expected)
