"""CPython's own tests end as they do alone: under each sampler, traced, and with --memory.

By default only the quick ones run. STACKWELL_WHOLE_SUITE=1 runs the modules in full.
"""

import json
import os
import re

import pytest

from support.privileges import need_sampler

pytestmark = pytest.mark.slow

MODULES = [
    f"test_{name}"
    for name in ("threading", "signal", "subprocess", "os", "socket", "asyncio", "faulthandler")
]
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
    "test.test_socket.Interrupted*",
    "test.test_socket.BasicTCPTest.*",
    "test.test_socket.SendfileUsingSendfileTest.testRegularFile",
    "test.test_asyncio.test_events.EPollEventLoopTests.*signal*",
    "test.test_asyncio.test_subprocess.SubprocessThreadedWatcherTests.test_[ks]*",
    "test.test_faulthandler.FaultHandlerTests.test_stack_overflow",
    "test.test_faulthandler.FaultHandlerTests.test_sigsegv",
    "test.test_faulthandler.FaultHandlerTests.test_register*",
]
CHOICE = [] if os.environ.get("STACKWELL_WHOLE_SUITE") else [f"--match={name}" for name in QUICK]
TIMEOUT = 1200


def run_suite(runner, *before):
    """Gives the counts of tests, and the names of those that have failed."""
    # The test of VSOCK can hang by itself. A test with a thread can report one failure twice.
    arguments = ("-m", "test", "-v", "--ignore=*VSOCK*", *CHOICE, *MODULES)
    output = runner(*before, *arguments, status=None, timeout=TIMEOUT).stdout
    failures = set(re.findall(r"^(?:FAIL|ERROR): test.*", output, re.M))
    return re.findall(r"^Ran \d+|^OK\b.*|^FAILED", output, re.M) + sorted(failures)


@pytest.mark.parametrize(
    ("who", "names"), [("", ["bpf"]), ("unprivileged_", ["signal", "ptrace"])], ids=["root", "user"]
)
def test_each_test_ends_as_it_does_alone(request, system_python, who, names):
    run, stackwell = (request.getfixturevalue(who + name) for name in ("run", "stackwell"))
    if run(system_python, "-c", "import test.test_os", status=None).status != 0:
        pytest.skip("python3 lacks its test suite; see [test] in scripts/packages.txt")
    alone = run_suite(run, system_python)
    counts = [int(line.split()[1]) for line in alone if line.startswith("Ran ")]
    assert len(counts) == len(MODULES)
    assert sum(counts) > 150
    for sampler in map(need_sampler, names):
        assert run_suite(stackwell, "record", "--sampler", sampler, "--", system_python) == alone
        assert json.loads(stackwell("report", "--json").stdout)["events"][0]["samples"] > 20
    if who:
        assert run_suite(stackwell, "trace", "--", system_python) == alone
        assert run_suite(stackwell, "record", "--memory", "--", system_python) == alone
