"""The wheels of ./dev wheel, installed by a user in root file systems that have only Python."""

import contextlib
import functools
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from platforms.roots import RELEASES, Root, is_whole
from support.certificates import make_certificates
from support.folded import read_folded
from support.paths import CACHE, ROOT
from support.privileges import public_folder
from support.processes import Runner
from vm.guest import Guest
from vm.machines import MACHINES

PACKAGES = ("base-files", "coreutils", "dash", "libc-bin", "python3-venv")
CARRIED = (
    "capstone",
    "elfutils",
    "libbpf",
    "libiberty",
    "ncurses",
    "yajl",
    "libcurl",
    "openssl",
    "ca-certificates",
)
GLIBC = re.compile(r"lib(c|dl|m|pthread|resolv|rt)\.so|.*ld-linux")
NATIVE = '"$(python3 -m stackwell --prefix)"'


def wheel_for(architecture):
    (wheel,) = ROOT.glob(f"build/stackwell-*manylinux*_{MACHINES[architecture].uname}.whl")
    return wheel


@pytest.fixture(scope="module", params=["amd64-11", "amd64-13", "arm64-11"])
def root(request):
    """With the wheel in /tmp/venv, and our files in /mnt. It trusts whatever is in /tmp/trust."""
    architecture, version = request.param.split("-")
    tree = CACHE / "debian" / f"{architecture}-{RELEASES[version]}-python"
    unpack = [sys.executable, ROOT / "scripts" / "debian_tree.py"]
    subprocess.run([*unpack, f"{architecture}/{RELEASES[version]}", tree, *PACKAGES], check=True)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(public_folder())
        for file in wheel_for(architecture), Path(__file__).with_name("serve.py"):
            shutil.copy(file, folder)
        for file in make_certificates(folder).glob("*.pem"):
            file.chmod(0o644)
        if MACHINES[architecture].is_native:
            shell = functools.partial(
                stack.enter_context(Runner(folder, ["sh", "-c"])), status=None
            )
            home = folder / "home"
        else:
            MACHINES[architecture].stackwell.parent.mkdir(exist_ok=True)  # the guest mounts it
            shell, home = (
                stack.enter_context(Guest(MACHINES[architecture], folder)).run,
                "/tmp/home",
            )
        shell(f"mkdir -m 777 {home} {home}/trust")
        entered = Root(
            shell, tree, {"/tmp": home, "/mnt": folder, "/etc/ssl/certs": f"{home}/trust"}
        )
        entered.run("cp /mnt/other.pem trust/ca-certificates.crt")  # Debian's pip insists on one
        entered.run("python3 -m venv venv && pip install --no-index /mnt/*.whl", timeout=900)
        yield entered


def test_a_flame_graph_and_a_region(root):
    program = "def work(): sum(range(10**7))\nwork()"
    assert "work (" in root.run(f"stackwell record -o a.svg -- python3 -c '{program}'; cat a.svg")
    assert is_whole(root.profile_a_region())


@pytest.mark.parametrize("sampler", ["bpf", "signal", "perf", "ptrace"])
def test_each_sampler(root, sampler):
    stacks = root.record("--sampler", sampler, user=0)
    leaf = "_PyEval_EvalFrameDefault" if sampler == "perf" else "work (<string>)"
    assert is_whole(stacks, leaf)


def test_tracing_and_each_format(root):
    root.run("stackwell trace -o calls.data -- python3 -c 'def work(): pass\nwork()'")
    assert "work" in root.run("stackwell report calls.data")
    root.run("stackwell record -o all.data -- python3 -c 'sum(range(10**7))'")
    formats = "html svg gperftools pprof perf-script folded callgrind ctf speedscope chrome dot"
    root.run(f"for to in {formats}; do stackwell convert all.data --to $to -o to-$to; done")
    for name in ("pprof", "speedscope", "callgrind"):
        assert "<module>" in root.run(f"stackwell report to-{name}")


def test_it_lists_the_instructions_of_arm(root, build):
    assert root.lists_arm_code(build)


def test_it_loads_no_library_but_glibc_and_its_own(root):
    listed = root.run(
        f"for file in {NATIVE}/bin/* {NATIVE}/lib/*.so {NATIVE}/lib/*/*.so*; do"
        " LD_TRACE_LOADED_OBJECTS=1 LD_WARN=1 LD_BIND_NOW=1 /lib/*-linux-gnu/ld-linux*.so.? $file;"
        " done 2>&1"
    )
    assert "undefined symbol" not in listed
    others = {path for name, path in re.findall(r"(\S+) => (\S+)", listed) if not GLIBC.match(name)}
    assert any(path.endswith("/libssl.so.3") for path in others)
    assert not [path for path in others if "/lib/bundled/" not in path]


@pytest.mark.parametrize("authority", ["ca.pem", "other.pem", None])
def test_pushing_and_debuginfod_trust_what_the_machine_trusts(root, authority):
    root.run("rm -rf trust/* debuginfod")
    if authority:
        root.run(f"cp /mnt/{authority} trust/ca-certificates.crt")
    asked = root.run(
        "python3 /mnt/serve.py /mnt/server.pem 'url=https://127.0.0.1:$PORT;"
        " DEBUGINFOD_URLS=$url DEBUGINFOD_CACHE_PATH=debuginfod"
        ' stackwell record -o pushed.data -- python3 -c "sum(range(10**7))";'
        " stackwell convert pushed.data --push $url 2>&1 || true'"
    )
    is_trusted = authority == "ca.pem"
    assert ("/buildid/" in asked) == is_trusted
    assert ("/ingest?" in asked) == is_trusted
    assert is_trusted or "local issuer" in asked


@pytest.mark.parametrize("architecture", ["amd64", "arm64"])
def test_all_that_it_carries_has_a_licence_and_no_path_of_ours(run, tmp_path, architecture):
    with zipfile.ZipFile(wheel_for(architecture)) as archive:
        archive.extractall(tmp_path)
    native = tmp_path / "stackwell" / "native"
    for name in CARRIED:
        folders = list(native.glob(f"licenses/{name}*"))
        assert folders
        assert all({file.name for file in folder.iterdir()} > {"ORIGIN"} for folder in folders)
    files = [*native.rglob("*.so*"), native / "bin" / "stackwell"]
    paths = re.findall(r"path: \[(.*)\]", run("readelf", "--dynamic", *files).stdout)
    assert all(part.startswith("$ORIGIN") for path in paths for part in path.split(":"))
    assert not any(bytes(CACHE) in file.read_bytes() for file in files)


@pytest.mark.bpf
def test_the_program_works_with_capabilities_from_setcap(unprivileged_run, run, build):
    """The loader then ignores $ORIGIN. Only the x86 decoder finds the callers of bare code."""
    with zipfile.ZipFile(wheel_for("amd64")) as archive:
        program = Path(archive.extract("stackwell/native/bin/stackwell", unprivileged_run.folder))
    program.chmod(0o755)
    run("setcap", "cap_bpf,cap_perfmon+ep", program)
    target = build.program("record/native.c", "-g0", "-fno-asynchronous-unwind-tables")
    record = ("record", "--sampler", "bpf", "-o", "out.folded")
    unprivileged_run(program, *record, "--", target, "libc_callback")
    stacks = read_folded(unprivileged_run.folder / "out.folded")
    assert stacks.share("_start", "main", "libc_callback", "compare", "leaf") > 0.5
