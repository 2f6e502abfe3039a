"""The scenario tests' fixtures and markers. docs/internals/development.md lists them."""

import os
import shutil

import pytest

from support import paths, privileges
from support.browser import open_browser, watch
from support.compiler import Compiler, need_command
from support.dotnet import CSharp, need_dotnet, wanted_dotnets
from support.processes import Runner, keep_signal_settings_from_commands
from support.pythons import need_python, wanted_pythons


def pytest_configure():
    # These would change what Stackwell does: ask a server, or run commands as another user.
    for name in ("DEBUGINFOD_URLS", "SUDO_UID", "SUDO_GID", "SUDO_USER"):
        os.environ.pop(name, None)
    keep_signal_settings_from_commands()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test is slow on all but the distribution's Python, the newest one and the newest .NET."""
    newest_python = [name for name in wanted_pythons() if name.startswith("conda-forge")][-1]
    usual = {"python": ("distribution", newest_python), "dotnet": wanted_dotnets()[-1:]}
    for item in items:
        given = item.callspec.params if hasattr(item, "callspec") else {}
        if any(name in given and given[name] not in values for name, values in usual.items()):
            item.add_marker("slow")


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root; run ./dev test with sudo")
    if item.get_closest_marker("bpf") and (reason := privileges.why_no_bpf()):
        pytest.skip(reason)


@pytest.fixture(scope="session")
def stackwell_path():
    if not paths.STACKWELL.is_file():
        pytest.fail(f"{paths.STACKWELL} does not exist; run ./dev build", pytrace=False)
    return paths.STACKWELL


@pytest.fixture
def stackwell(stackwell_path, tmp_path):
    """`stackwell("report", "missing", status=1)` runs it in tmp_path; `.start()` does not wait."""
    with Runner(tmp_path, [stackwell_path]) as runner:
        yield runner


@pytest.fixture
def run(tmp_path):
    """The same for any other command: `run("strip", path)`, `run.start(program)`."""
    with Runner(tmp_path) as runner:
        yield runner


@pytest.fixture
def unprivileged_run():
    """Like `run`, as a user without rights, in that user's own `.folder`."""
    options = privileges.unprivileged_options()
    with privileges.public_folder() as folder, Runner(folder, **options) as runner:
        os.chown(folder, options.get("user", -1), options.get("group", -1))
        yield runner


@pytest.fixture
def unprivileged_stackwell(stackwell_path, unprivileged_run):
    """Like `stackwell`, as that user and in that `.folder`, which holds a copy of the program."""
    folder = unprivileged_run.folder
    copy = shutil.copy(stackwell_path, folder)
    for library in stackwell_path.parent.glob("libstackwell*.so"):
        shutil.copy(library, folder)
    with Runner(folder, [copy], **privileges.unprivileged_options()) as runner:
        yield runner


@pytest.fixture(scope="session")
def build():
    """`build.program("spin.c", "-O0", compiler="clang")`, `.library()` and `.extension()`."""
    with privileges.public_folder() as folder:
        yield Compiler(folder)


@pytest.fixture
def waiter(build):
    """The scenes of wall/waiter.c."""
    return build.program("wall/waiter.c")


@pytest.fixture(scope="session", params=wanted_pythons())
def python(request):
    """Runs the test once for each interpreter of tests/pythons.txt."""
    return need_python(request.param)


@pytest.fixture(scope="session")
def system_python():
    """The distribution's own, stripped interpreter."""
    return need_python("distribution")


@pytest.fixture(scope="session", params=wanted_dotnets(), ids="net{}".format)
def dotnet(request):
    """Runs the test once for each runtime of tests/dotnets.txt."""
    return need_dotnet(request.param)


@pytest.fixture(scope="session")
def csharp():
    """`csharp.program("dotnet/Web.cs", web=True)` and `.library()`."""
    with privileges.public_folder() as folder:
        yield CSharp(folder)


@pytest.fixture(scope="session")
def corpus():
    """The folder of other tools' real files."""
    if not paths.CORPUS.is_dir():
        pytest.skip(f"there is no corpus in {paths.CORPUS}; set STACKWELL_CORPUS")
    return paths.CORPUS


@pytest.fixture(scope="session")
def browser():
    with open_browser(need_command("chromium")) as chromium:
        yield chromium


@pytest.fixture
def page(browser):
    """A Playwright page. An error on its console, or any request it makes, fails the test."""
    with browser.new_context(viewport={"width": 1280, "height": 800}, offline=True) as context:
        context.set_default_timeout(15_000)
        opened = context.new_page()
        problems = watch(opened)
        yield opened
    assert not problems, "\n".join(problems)


@pytest.fixture
def with_tracefs(tmp_path):
    """Like `run`, in a mount namespace of its own that has tracefs."""
    mount = f'{privileges.MOUNT_TRACEFS} && "$@"'
    with Runner(tmp_path, ["unshare", "--mount", "sh", "-c", mount, "sh"]) as runner:
        if (result := runner("true", status=None)).status:
            pytest.skip(f"cannot mount tracefs: {result.stderr.strip()}")
        yield runner
