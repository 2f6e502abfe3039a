"""./dev and its scripts."""

import sys

import pytest

from support.paths import ROOT

DEV = ROOT / "dev"


def test_help_works_from_any_folder(run):
    assert "test-vm --run COMMAND" in run(DEV, "help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["deploy"], "no command 'deploy'"),
        (["lint", "missing.c"], "no file 'missing.c'"),
        (["test-vm", "--run"], "takes one command"),
    ],
)
def test_wrong_usage(run, arguments, message):
    assert message in run(DEV, *arguments, status=2).stderr


def test_packages_that_cannot_be_installed_are_listed(run, tmp_path):
    stand_ins = {
        "dpkg-query": "printf 'gcc=installed cmake=config-files '",
        "apt-get": "exit 100",
        "sudo": "exit 1",
    }
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    result = run(DEV, "build", env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, status=1)
    remedy = result.stderr.splitlines()[-1].split()
    assert {"apt-get", "cmake", "libbpf-dev"} <= set(remedy)
    assert not {"gcc", "chromium"} & set(remedy)


@pytest.mark.parametrize(
    ("name", "header", "allowed"),
    [
        ("src/unwind/rules.c", "base/map.h", True),
        ("src/unwind/rules.c", "unwind/rules.h", True),
        ("src/base/map.c", "unwind/rules.h", False),
        ("src/base/map.c", "../unwind/rules.h", False),
        ("src/capture/bpf/sampler.bpf.c", "abi/capture.h", True),
        ("src/capture/bpf/sampler.bpf.c", "base/map.h", False),
        ("agent/sampler.c", "base/map.h", False),
        ("src/unknown/file.c", "base/map.h", False),
    ],
)
def test_layers(run, tmp_path, name, header, allowed):
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text(f'#include <sys/types.h>\n#include "{header}"\n')
    result = run(sys.executable, ROOT / "scripts/check_layers.py", name, status=0 if allowed else 1)
    assert result.stdout.startswith(name) != allowed
