"""What CMake says and chooses on a machine that lacks something."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support.paths import ROOT


@pytest.fixture
def configure(run, tmp_path):
    """`programs` are scripts that come first on PATH, and `modules` replace pkg-config's files."""

    def start(*options, programs=None, modules=None, status=0):
        for name, script in (programs or {}).items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        for name, text in (modules or {}).items():
            (tmp_path / f"{name}.pc").write_text(f"Name: {name}\nDescription:\n{text}\n")
        variables = {"PATH": f"{tmp_path}:/usr/bin:/bin", "PKG_CONFIG_PATH": tmp_path}
        command = (shutil.which("cmake"), "-S", ROOT, "-B", "build", "-G", "Ninja", *options)
        return run(*command, env=variables, status=status).stderr

    return start


def test_all_that_is_missing_is_named_at_once(configure):
    broken = "Version: 1\nRequires: absent"
    said = configure(
        modules={"liblzma": broken, "libzstd": broken}, programs={"bpftool": "exit 2"}, status=1
    )
    (command,) = re.findall(r"apt-get install .*", said)
    assert {"bpftool", "liblzma-dev", "libzstd-dev"} <= set(command.split())
    assert "libbpf-dev" not in command
    assert "-DSTACKWELL_BPF=OFF" in said


def test_an_old_libbpf_costs_the_bpf_sampler_and_says_so(configure, tmp_path):
    said = configure(modules={"libbpf": "Version: 0.5.0\nLibs: -lbpf"})
    assert "needs libbpf 0.8. This is 0.5.0" in said
    compiled = (tmp_path / "build" / "compile_commands.json").read_text()
    assert "bpf_unavailable.c" in compiled
    assert "bpf_program.c" not in compiled


def test_a_build_without_bpf_has_all_that_it_calls(configure, tmp_path):
    configure("-DSTACKWELL_BPF=OFF")
    entries = json.loads((tmp_path / "build" / "compile_commands.json").read_text())
    names = {
        Path(entry["file"]).name: set(re.findall(r"\bloaded_bpf_\w+", text))
        for entry in entries
        if "loaded_bpf_" in (text := Path(entry["file"]).read_text())
    }
    assert set().union(*names.values()) == names["bpf_unavailable.c"]


def test_a_clang_that_is_too_old_is_passed_over(configure, tmp_path):
    configure(programs={"clang": "echo Debian clang version 11.0.1"})
    chosen = (tmp_path / "build" / "CMakeCache.txt").read_text()
    assert re.search(r"^CLANG:FILEPATH=/usr/bin/clang-\d\d$", chosen, re.MULTILINE)
