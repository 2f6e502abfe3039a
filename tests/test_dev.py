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
        ("src/sources/kernel/bpf/sampler.bpf.c", "abi/capture.h", True),
        ("src/sources/kernel/bpf/sampler.bpf.c", "base/map.h", False),
        ("agent/common/file.c", "base/map.h", False),
        ("agent/calls/tree/file.c", "calls/base/link.h", True),
        ("agent/calls/base/file.c", "calls/tree/tree.h", False),
        ("agent/calls/tree/file.c", "sampler/base/ring.h", False),
        ("src/unknown/file.c", "base/map.h", False),
    ],
)
def test_layers(run, tmp_path, name, header, allowed):
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text(f'#include <sys/types.h>\n#include "{header}"\n')
    result = run(sys.executable, ROOT / "scripts/check_layers.py", name, status=0 if allowed else 1)
    assert result.stdout.startswith(name) != allowed


def test_a_cycle_in_the_agent_is_found(run, tmp_path):
    (tmp_path / "agent/common").mkdir(parents=True)
    for name, header in ("one.c", "two.h"), ("two.h", "three.h"), ("three.c", "one.h"):
        (tmp_path / "agent/common" / name).write_text(f'#include "common/{header}"\n')
    result = run(sys.executable, ROOT / "scripts/check_layers.py", status=1)
    assert "agent/common/three is used by agent/common/two" in result.stdout


SKIPPING = """
import pytest

@pytest.fixture
def tool():
    pytest.skip("the tool is missing;\\nget it")

@pytest.mark.parametrize("number", [1, 2])
def test_in_a_fixture(tool, number): pass

@pytest.mark.alone
@pytest.mark.skip(reason="it is marked")
def test_by_a_mark(): pass

def test_allowed():
    pytest.skip("there is no corpus in /nowhere")

def test_that_passes(): pass
"""


@pytest.fixture
def scenarios(run, tmp_path):
    """Runs the scenarios' part of ./dev test on the files in tmp_path."""
    script = """
        set -euo pipefail
        root=$1 venv=$2 cache=$PWD caller_folder=$PWD
        source "$root/scripts/common.sh"
        source "$root/scripts/test.sh"
        listing_skips run_usual_scenarios
    """
    (tmp_path / "build").mkdir()
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = -p support.skips\nmarkers = alone\n")

    def start(strict, status):
        environment = {"PYTHONPATH": ROOT / "tests", "STACKWELL_STRICT": "1" * strict}
        environment["OMP_NUM_THREADS"] = 2  # what nproc says
        return run("bash", "-c", script, "dev", ROOT, sys.prefix, env=environment, status=status)

    return start


def test_the_skips_of_both_runs_are_listed_at_the_end(scenarios, tmp_path):
    (tmp_path / "test_some.py").write_text(SKIPPING)
    lines = [line.strip() for line in scenarios(strict=False, status=0).stderr.splitlines()]
    assert lines[-4:] == [
        "dev: NOT TESTED: 4 skipped, for these reasons:",
        "2 the tool is missing; get it",
        "1 it is marked",
        "1 there is no corpus in /nowhere",
    ]


def test_in_ci_a_skip_fails_unless_its_reason_is_allowed(scenarios, tmp_path):
    (tmp_path / "test_some.py").write_text(SKIPPING)
    result = scenarios(strict=True, status=1)
    assert "1 passed, 1 skipped, 2 errors" in result.stdout
    for reason in ("the tool is missing; get it", "it is marked"):
        assert f"not in tests/allowed_skips.txt: {reason}" in result.stdout
    assert "NOT TESTED: 1 skipped" in result.stderr


def test_so_does_that_of_a_whole_file(scenarios, tmp_path):
    (tmp_path / "test_file.py").write_text("import pytest\npytest.importorskip('absent_module')")
    assert "not in tests/allowed_skips.txt: could not" in scenarios(strict=True, status=2).stdout


def test_a_test_that_would_pass_the_second_time_fails(scenarios, tmp_path):
    (tmp_path / "test_flaky.py").write_text(
        "import os, pytest\n"
        "def test_flaky(): os.mkdir(f'try-{len(os.listdir())}'); assert os.path.exists('tried')\n"
        "def teardown_function(): open('tried', 'w').close()\n"
        "@pytest.mark.alone\n"
        "def test_alone(): pass\n"
    )
    assert "FAILED" in scenarios(strict=False, status=1).stderr
    assert len(list(tmp_path.glob("try-*"))) == 1
