"""A pytest plugin that keeps skipped tests from going unnoticed.

With STACKWELL_STRICT set, a skip is a failure unless tests/allowed_skips.txt has its reason.
`--skips=FILE` appends the reason of each skip to a file, for the closing list of ./dev test.
"""

import os
from fnmatch import fnmatchcase

import pytest

from support.paths import ROOT

ALLOWED_SKIPS = "tests/allowed_skips.txt"


def allowed_reasons():
    lines = (ROOT / ALLOWED_SKIPS).read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def reason_of(report):
    """On one line."""
    _path, _line, reason = report.longrepr
    return " ".join(reason.removeprefix("Skipped: ").split())


def is_skip(report):
    """pytest also gives an expected failure the outcome "skipped"."""
    return report.skipped and not hasattr(report, "wasxfail")


def fail_unless_allowed(report):
    if os.environ.get("STACKWELL_STRICT") and is_skip(report):
        reason = reason_of(report)
        if not any(fnmatchcase(reason, pattern) for pattern in allowed_reasons()):
            report.outcome = "failed"
            report.longrepr = f"skipped for a reason that is not in {ALLOWED_SKIPS}: {reason}"
    return report


def pytest_addoption(parser):
    parser.addoption("--skips", metavar="FILE", help="append the reason of each skip to this file")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_unless_allowed((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    """A whole file can be skipped as it is imported."""
    return fail_unless_allowed((yield))


def pytest_terminal_summary(terminalreporter, config):
    if not config.option.skips or hasattr(config, "workerinput"):
        return
    with open(config.option.skips, "a") as file:
        for report in terminalreporter.stats.get("skipped", []):
            print(reason_of(report), file=file)
