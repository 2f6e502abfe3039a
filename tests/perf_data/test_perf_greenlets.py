"""A chain of frame pointers that runs on past a greenlet's first function."""

import shutil
from pathlib import Path

import greenlet
import pytest

from support.compiler import need_command
from support.paths import PROGRAMS
from support.pythons import need_python
from support.recorded import Recorded

ROOT = "greenlet::UserGreenlet::inner_bootstrap"


@pytest.mark.root
def test_a_chain_ends_where_its_greenlet_begins(stackwell, run, build, tmp_path):
    python = need_python("conda-forge-3.15")  # it keeps frame pointers
    package = Path(greenlet.__file__).parent
    flags = (f"-I{python.include}", "-O1", "-g0", "-fno-omit-frame-pointer")
    extension = build.library(package / "greenlet.cpp", *flags, name="_greenlet.so")
    (tmp_path / "greenlet").mkdir()
    for file in (package / "__init__.py", extension):
        shutil.copy(file, tmp_path / "greenlet")
    perf = (need_command("perf"), "record", "-N", "-ge", "cpu-clock", "-F", 999)
    run(*perf, python, PROGRAMS / "record" / "greenlets.py", env={"PYTHONPATH": tmp_path})
    stacks = Recorded(stackwell, "perf.data").stacks
    assert stacks.share(ROOT) > 0.5, str(stacks)
    assert {stack[1] for stack in stacks.through(ROOT)} == {ROOT}
