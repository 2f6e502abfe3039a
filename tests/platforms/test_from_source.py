"""The last commit, built and installed in each release of Debian.

A root starts as debootstrap's smallest system. It is kept, with the packages that ./dev has
installed in it and with its build, so that the next run is short.
"""

import functools
import re
import shutil
import subprocess
import sys

import pytest

from platforms.roots import RELEASES, Root, is_whole
from support.paths import CACHE, ROOT
from support.privileges import public_folder
from support.processes import Runner

LONG = 3600
APT = "DEBIAN_FRONTEND=noninteractive apt-get -qq --no-install-recommends"


def bootstrap(release, tree):
    listed = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    sources = subprocess.check_output(listed, text=True).split()
    mirror = next(uri for uri in sources if uri.endswith("/debian/"))
    shutil.rmtree(tree, ignore_errors=True)
    command = ["unshare", "--mount", "debootstrap", "--variant=minbase", release, tree, mirror]
    subprocess.run(command, check=True)
    (tree / ".complete").touch()


@pytest.fixture(scope="module", params=RELEASES)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def root(version):
    """With the commit in /checkout, and what pip needs to build it in /mnt."""
    tree = CACHE / "debian" / f"{RELEASES[version]}-system"
    if not (tree / ".complete").exists():
        bootstrap(RELEASES[version], tree)
    for name in ("/etc/hosts", "/etc/resolv.conf"):
        shutil.copy(name, tree / "etc")
    with public_folder() as folder, Runner(folder) as run:
        run("git", "init", "--quiet", tree / "checkout")
        run("git", "-C", tree / "checkout", "fetch", "--quiet", ROOT, "HEAD")
        run("git", "-C", tree / "checkout", "checkout", "--quiet", "--force", "FETCH_HEAD")
        download = ("download", "--python-version", "3.9", "--only-binary", ":all:")
        backports = ("exceptiongroup", "importlib-resources", "tomli", "typing-extensions")
        run(sys.executable, "-m", "pip", *download, "scikit-build-core", *backports, timeout=300)
        run("mkdir", "-m", "1777", "home")
        shell = functools.partial(Runner(folder, ["sh", "-c"]), status=None)
        entered = Root(shell, tree, {"/tmp": folder / "home", "/mnt": folder})
        entered.run("STACKWELL_STRICT=1 /checkout/dev deb", user=0, timeout=LONG)
        entered.run(f"{APT} install git python3-venv", user=0, timeout=LONG)
        yield entered


def test_the_package_works_outside_the_checkout(root, build):
    root.run(f"{APT} install --reinstall /checkout/build/stackwell_*.deb", user=0, timeout=LONG)
    assert is_whole(root.record(program="/usr/bin/stackwell"))
    assert is_whole(root.record("--sampler", "bpf", program="/usr/bin/stackwell", user=0))
    assert is_whole(root.profile_a_region())
    assert root.lists_arm_code(build, "/usr/bin/stackwell")
    recommended = root.run("dpkg-query --show --showformat '${Recommends}' stackwell")
    root.run(f"{APT} --simulate install {recommended.replace(',', '')}", user=0)


def test_pip_installs_it_from_git(root, version):
    root.run("git config --global safe.directory '*' && python3 -m venv venv")
    install = "pip install --no-index --find-links /mnt -v git+file:///checkout 2>&1"
    said = root.run(install, timeout=LONG)
    assert not re.search(r":\d+: warning:", said)  # as a compiler words it
    assert ("This build leaves out" in said) == (version == "11")
    assert is_whole(root.record(program="/tmp/venv/bin/stackwell"))
    assert is_whole(root.profile_a_region())
