"""`cmake --install` and the Debian package, used elsewhere by a user without rights."""

import re
from pathlib import Path

import pytest

from support.compiler import need_command
from support.folded import read_folded
from support.privileges import public_folder
from support.processes import Runner

WORK = "def work(): sum(range(10**7))\n"


@pytest.fixture(scope="module")
def build_folder(stackwell_path):
    if not (stackwell_path.parent / "stackwell.1").exists():
        pytest.skip("this build is not one to install")
    return stackwell_path.parent


@pytest.fixture(scope="module")
def installed(build_folder):
    with public_folder() as folder, Runner(folder) as run:
        run("cmake", "--install", build_folder, "--prefix", folder / "prefix")
        yield folder / "prefix"


@pytest.fixture(scope="module")
def package(build_folder):
    need_command("dpkg-shlibdeps")
    with public_folder() as folder, Runner(folder) as run:
        config = build_folder / "CPackConfig.cmake"
        run("cpack", "--config", config, "-B", folder, timeout=300)
        (made,) = folder.glob("stackwell_*.deb")
        run("dpkg", "--extract", made, folder / "root")
        yield made


@pytest.fixture(params=["installed", "package"])
def prefix(request):
    made = request.getfixturevalue(request.param)
    return made.parent / "root" / "usr" if request.param == "package" else made


@pytest.fixture(scope="module")
def helps(installed):
    """The --help of each command."""
    with Runner(installed, [installed / "bin" / "stackwell"]) as stackwell:
        commands = re.findall(r"^  ([a-z]+)  ", stackwell("--help").stdout, re.MULTILINE)
        assert {"record", "convert", "diff"} <= set(commands)
        return {command: stackwell(command, "--help").stdout for command in commands}


def options_in(help_text):
    return {
        option
        for line in re.findall(r"^  (-\S+(?: -\S+)?)", help_text, re.MULTILINE)
        for option in line.replace(",", "").split()
    }


@pytest.mark.parametrize("command", ["record", "trace"])
def test_the_program_finds_its_libraries(prefix, unprivileged_run, system_python, command):
    target = [system_python, "-c", f"{WORK}work()"]
    unprivileged_run(prefix / "bin" / "stackwell", command, "-o", "out.folded", "--", *target)
    assert "work (<string>)" in read_folded(unprivileged_run.folder / "out.folded").frames()


def test_the_python_package_finds_the_program(prefix, unprivileged_run, system_python):
    program = f"import stackwell\n{WORK}with stackwell.profile('out.folded'): work()"
    path = {"PYTHONPATH": prefix / "lib" / "python3" / "dist-packages"}
    unprivileged_run(system_python, "-c", program, env=path)
    assert "work (<string>)" in read_folded(unprivileged_run.folder / "out.folded").frames()


def test_the_package_names_what_it_needs_and_no_tool(package, run):
    needed = re.findall(r"(?:^|, )([\w.+-]+)", run("dpkg-deb", "-f", package, "Depends").stdout)
    assert {"libbpf1", "libc6", "libzstd1"} <= set(needed)
    assert all("lib" in name for name in needed)


def test_the_manual_has_every_command_and_option(installed, helps, run):
    page = installed / "share" / "man" / "man1" / "stackwell.1"
    result = run(need_command("groff"), "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", page)
    assert not result.stderr
    sections = dict(re.findall(r"^   ([a-z]+)\n(.*?)(?=^ {0,3}\S)", result.stdout, re.M | re.S))
    for command, help_text in helps.items():
        assert options_in(help_text) <= set(re.findall(r"-[\w-]+", sections[command]))


def complete_in_bash(run, installed, line):
    script = installed / "share" / "bash-completion" / "completions" / "stackwell"
    call = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _stackwell "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    words = [installed / "bin" / "stackwell", *line.split(" ")]
    return set(run("bash", "-c", call, script, *words).stdout.split())


def complete_in_zsh(run, installed, line):
    """What a real, interactive zsh lists."""
    driver = Path(__file__).with_name("programs") / "complete.zsh"
    output = run(need_command("zsh"), "-f", driver, installed, f"stackwell {line}").stdout
    return set(re.sub(r"\x1b\[[\d;?]*[a-zA-Z]|\0", " ", output).split())


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_zsh], ids=["bash", "zsh"])
def test_completion(installed, helps, run, complete):
    assert set(helps) <= complete(run, installed, "")
    assert options_in(helps["record"]) <= complete(run, installed, "record -")
    assert {"--focus", "--idle", "--interval"} <= complete(run, installed, "top --")
    assert {"running", "run-queue"} <= complete(run, installed, "report --state r")
    assert {"speedscope", "svg"} <= complete(run, installed, "convert --to s")
    assert {"sha1sum", "sha256sum"} <= complete(run, installed, "record -F 99 -- sha")


def test_the_unit_is_valid_and_runs_the_installed_program(installed, package, run):
    name = "lib/systemd/system/stackwell.service"
    result = run(need_command("systemd-analyze"), "verify", "--man=no", installed / name)
    assert "stackwell" not in result.stderr
    assert f'ExecStart="{installed}/bin/stackwell" record' in (installed / name).read_text()
    packaged = package.parent / "root" / "usr" / name
    assert 'ExecStart="/usr/bin/stackwell" record' in packaged.read_text()
