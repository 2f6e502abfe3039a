"""One wheel, built once, and used as its users do."""

import re
import shutil
import signal
import sys
import zipfile
from pathlib import Path

import pytest

from support.folded import read_folded
from support.paths import PROGRAMS, ROOT
from support.privileges import public_folder
from support.processes import Runner

pytestmark = pytest.mark.slow

PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
GLIBC = re.compile(r"lib(c|dl|m|pthread|resolv|rt)\.so")


@pytest.fixture(scope="module")
def folder():
    with public_folder() as public:
        yield public


@pytest.fixture(scope="module")
def wheel(folder):
    with Runner(folder) as run:
        run(*PIP, "wheel", "--no-build-isolation", "--no-index", ROOT, timeout=600)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def environment(wheel, folder, system_python):
    """The bin of a virtual environment, at a path that is hard on scripts and patterns."""
    prefix = folder / "my [own] environment"
    with Runner(folder) as run:
        run(system_python, "-m", "venv", "--without-pip", prefix)
        run(*PIP, "--python", prefix / "bin" / "python", "install", "--no-index", wheel)
    return prefix / "bin"


@pytest.fixture
def native(run, environment):
    return Path(run(environment / "python", "-m", "stackwell", "--prefix").stdout.rstrip("\n"))


def test_it_is_for_every_python_and_holds_all_parts(wheel):
    assert re.fullmatch(r"stackwell-[\d.]+-py3-none-linux_\w+\.whl", wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        names = {Path(name).name for name in archive.namelist()}
    assert names >= {"py.typed", "stackwell.h", "stackwell.pc", "libstackwell.so"}
    assert names >= {"libstackwell-calls.so", "libstackwell-heap.so"}


def test_all_libraries_but_glibc_are_its_own_and_have_a_notice(run, native):
    loaded = re.findall(r"(\S+) => (.*) \(0x", run("ldd", native / "bin" / "stackwell").stdout)
    others = {name: Path(path).resolve() for name, path in loaded if not GLIBC.match(name)}
    assert "libbpf.so.1" in others
    assert {path.parent for path in others.values()} == {native / "lib" / "bundled"}
    for name in [*others, "libiberty"]:
        assert any((native / "licenses" / name.partition(".")[0]).iterdir())


def test_the_gperftools_drop_in_finds_the_program(run, native, system_python, tmp_path):
    variables = {
        "LD_LIBRARY_PATH": native / "lib" / "stackwell",
        "LD_PRELOAD": "libprofiler.so",
        "CPUPROFILE": "out.prof",
    }
    run(system_python, "-c", "sum(range(10**7))", env=variables)
    assert "python3" in run(native / "bin" / "stackwell", "report", tmp_path / "out.prof").stdout


def test_a_user_can_import_it(unprivileged_run, environment):
    script = shutil.copy(PROGRAMS / "library" / "regions.py", unprivileged_run.folder)
    unprivileged_run(environment / "python", script, "repeated")
    assert read_folded(unprivileged_run.folder / "first.folded").share("burn (regions.py)") > 0.8


@pytest.mark.parametrize("how", ["command", "module"])
def test_a_user_can_record_with_it(unprivileged_run, environment, how):
    python = environment / "python"
    start = {
        "command": [environment / "stackwell", "record", "-o", "out.folded", "--", python],
        "module": [python, "-m", "stackwell", "-o", "out.folded"],
    }
    unprivileged_run(*start[how], "-c", "def work(): sum(range(10**7))\nwork()")
    assert "work (<string>)" in read_folded(unprivileged_run.folder / "out.folded").frames()


@pytest.mark.parametrize("disposition", [signal.SIG_DFL, signal.SIG_IGN], ids=["default", "ignore"])
def test_the_command_passes_on_signals_and_variables(run, environment, tmp_path, disposition):
    (tmp_path / "link").symlink_to(environment / "stackwell")
    options = {"preexec_fn": lambda: signal.signal(signal.SIGPIPE, disposition)}
    show = ["/bin/sh", "-c", "grep SigIgn /proc/self/status; env | grep -Ev '^(LD_|STACKWELL)'"]
    alone = run("env", "-i", "LANG=C", *show, **options)
    recorded = run("env", "-i", "LANG=C", "./link", "record", "--", *show, **options)
    assert recorded.stdout == alone.stdout


def test_it_works_after_an_install_into_a_plain_folder(run, wheel, tmp_path):
    run(*PIP, "install", "--no-index", "--target", "target", wheel)
    assert "stackwell" in run(tmp_path / "target" / "bin" / "stackwell", "--version").stdout


def test_no_function_is_newer_than_the_glibc_of_the_manylinux_wheel(run, native):
    """Without building that wheel: glibc keeps every version that a function has had."""

    def symbols(option, *files):
        listed = run("nm", "--dynamic", option, *files).stdout
        return re.findall(r"(\w+)@+GLIBC_2\.(\d+)", listed)

    program = native / "bin" / "stackwell"
    glibc = re.findall(r"lib[cm]\.so\.6 => (\S+)", run("ldd", program).stdout)
    old = {name for name, minor in symbols("--defined-only", *glibc) if int(minor) <= 28}
    ours = [program, *native.glob("lib/*.so"), *native.glob("lib/stackwell/*.so")]
    new = {name for name, minor in symbols("--undefined-only", *ours) if int(minor) > 28} - old
    # These were macros before 2.33.
    assert not {
        name for name in new if not re.fullmatch(r"([fl]?stat|fstatat|mknod(at)?)(64)?", name)
    }
