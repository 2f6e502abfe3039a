"""CPython's own tests end under each sampler as they do alone.

By default only the quick ones run. STACKWELL_WHOLE_SUITE=1 runs the four modules in full.
"""

import json
import os
from xml.etree import ElementTree

import pytest

from support.processes import Runner
from support.pythons import find_python, wanted_pythons

MODULES = ["test_threading", "test_signal", "test_subprocess", "test_os"]
QUICK = [
    "test.test_threading.ThreadTests.*fork*",
    "test.test_threading.ThreadTests.*stack*",
    "test.test_threading.InterruptMainTests.*",
    "test.test_threading.LockTests.*",
    "test.test_signal.GenericTests.*",
    "test.test_signal.PosixTests.test_[!i]*",
    "test.test_signal.RaiseSignalTest.*",
    "test.test_signal.ItimerTest.test_itimer_prof",
    "test.test_signal.PendingSignalsTests.*sigmask*",
    "test.test_signal.PendingSignalsTests.*sigpending*",
    "test.test_subprocess.POSIXProcessTestCase.*restore_signals",
    "test.test_subprocess.POSIXProcessTestCase.test_send_signal",
    "test.test_subprocess.POSIXProcessTestCase.*preexec*",
    "test.test_subprocess.POSIXProcessTestCase.test_close_fds",
    "test.test_subprocess.ProcessTestCase.*env*",
    "test.test_os.EnvironTests.*",
    "test.test_os.ExecTests.*",
    "test.test_os.FDInheritanceTests.*",
    "test.test_os.PidTests.*",
    "test.test_os.SpawnTests.*",
]
CHOICE = [] if os.environ.get("STACKWELL_WHOLE_SUITE") else [f"--match={name}" for name in QUICK]
TIMEOUT = 600


@pytest.fixture(scope="module")
def suite():
    """The command, with the first interpreter that has these tests."""
    with Runner("/") as run:
        for python in filter(None, map(find_python, wanted_pythons())):
            if run(python, "-c", "import test.test_os", status=None).status == 0:
                return [python, "-m", "test", *CHOICE, *MODULES]
    pytest.skip("no interpreter has its test suite; install libpython3.11-testsuite")


def outcomes(path):
    cases = ElementTree.parse(path).iter("testcase")
    return {
        case.get("name"): [part.tag for part in case if part.tag in ("skipped", "failure", "error")]
        for case in cases
    }


@pytest.fixture(scope="module")
def alone(suite, tmp_path_factory):
    results = tmp_path_factory.mktemp("alone") / "results.xml"
    with Runner(results.parent) as run:
        run(*suite, "--junit-xml", results, status=None, timeout=TIMEOUT)
    return outcomes(results)


def test_each_test_ends_as_it_does_alone(stackwell, sampler, suite, alone, tmp_path):
    assert list(alone.values()).count([]) > 100
    results = tmp_path / "results.xml"
    command = [*suite, "--junit-xml", results]
    stackwell("record", "--sampler", sampler, "--", *command, status=None, timeout=TIMEOUT)
    assert outcomes(results) == alone
    assert json.loads(stackwell("report", "--json").stdout)["events"][0]["samples"] > 50
