"""The static program on an old board: a Debian 11 tree with Python, and without our libraries."""

import gzip
import json
import shlex
import shutil

import pytest

from support.folded import parse_folded
from support.paths import CACHE, ROOT
from vm.image import GuestError, unpack

pytestmark = pytest.mark.machines("armhf")

STATIC = ROOT / "build" / "armhf-static" / "stackwell"
SCRIPT = """
import math, os
def crunch():
    while os.times().user < end: math.factorial(2000)
end = os.times().user + 2
crunch()
"""


class Board:
    """Its /tmp is `folder`, which holds the program and nothing else of ours."""

    def __init__(self, guest, tree):
        self.guest = guest
        self.tree = tree
        self.folder = guest.scratch / "board"
        self.folder.mkdir()
        self.folder.chmod(0o1777)
        shutil.copy(STATIC, self.folder)
        (self.folder / "app.py").write_text(SCRIPT)

    def run(self, command, status=0):
        inside = shlex.quote(f"cd /tmp; export TMPDIR=/var/tmp; {command}")
        script = (
            f"cd {self.tree} && mount --bind {self.folder} tmp && mount -t tmpfs tmpfs var/tmp && "
            f"mount --rbind /dev dev && mount --rbind /sys sys && mount -t proc proc proc && "
            f"chroot . /bin/dash -c {inside}"
        )
        result = self.guest.run(f"unshare --mount sh -c {shlex.quote(script)}", timeout=300)
        assert result.status == status, result.stderr
        return result


@pytest.fixture(scope="module")
def board(guest):
    tree = CACHE / "debian" / "armhf-bullseye"
    try:
        unpack("armhf/bullseye", tree, "base-files", "coreutils", "dash", "python3-minimal")
    except GuestError as error:
        pytest.skip(f"Debian 11's packages cannot be had: {error}")
    assert list(tree.glob("usr/lib/*/libc-2.31.so"))
    assert not list(tree.glob("usr/lib/*/libelf*"))
    return Board(guest, tree)


@pytest.fixture(scope="module")
def recording(board):
    board.run("./stackwell record --sampler signal -F 49 -o python.data -- python3 -S app.py")
    return "python.data"


def test_signal_sampler_gives_python_frames_on_an_older_glibc(board, recording):
    stacks = parse_folded(board.run(f"./stackwell convert {recording} -o -").stdout)
    # The script's own two seconds. On a busy host the guest misses ticks, whose time is unsampled.
    sampled = stacks.through("<module> (app.py)", "crunch (app.py)").total()
    missed = stacks.through("[unsampled: between ticks]").total()
    assert sampled + missed > 1.5e9
    assert sampled > missed / 2


def test_perf_sampler_records(board):
    board.run("./stackwell record --sampler perf -F 99 -o perf.data -- python3 -S app.py")
    report = json.loads(board.run("./stackwell report perf.data --json").stdout)
    assert report["sampler"] == "perf"
    assert any(row["module"] == "python3.9" and row["self"] for row in report["functions"])


def test_converts_with_no_other_file_on_the_machine(board, recording):
    outputs = ("a.html", "a.svg", "a.callgrind", "a.speedscope.json", "a.trace.json")
    flags = " ".join(f"-o {name}" for name in (*outputs, "a.pb.gz", "a.ctf", "a.dot"))
    result = board.guest.run(f"chroot {board.folder} /stackwell convert {recording} {flags}")
    assert result.status == 0, result.stderr
    for name in outputs:
        assert "crunch" in (board.folder / name).read_text(), name
    assert b"crunch" in gzip.decompress((board.folder / "a.pb.gz").read_bytes())
    assert (board.folder / "a.ctf" / "metadata").exists()
    assert "python3.9" in (board.folder / "a.dot").read_text()


def test_command_under_sudo_can_load_the_library(board):
    command = "./stackwell record --sampler signal -F 49 -o - -- python3 -S app.py"
    result = board.run(f"umask 077; SUDO_UID=65534 SUDO_GID=65534 {command}")
    assert parse_folded(result.stdout).through("crunch (app.py)")


def test_library_is_not_put_where_another_user_could_change_it(board):
    record = "./stackwell record --sampler signal -o - -- true"
    result = board.run(f"{record} && chown 65534 $TMPDIR/stackwell-0-* && {record}", status=1)
    assert "is not a folder of this user alone" in result.stderr


def test_no_shared_library_is_loaded_where_there_are_some(guest):
    result = guest.run(
        "DEBUGINFOD_URLS=file:///tmp SUDO_UID=65534 SUDO_GID=65534 strace -e trace=%file -o calls "
        f"{STATIC} record --sampler perf -F 99 -o - -- python3 -S -c 'sum(range(10**6))'"
    )
    assert result.status == 0, result.stderr
    assert "ignores DEBUGINFOD_URLS" in result.stderr
    calls = (guest.scratch / "calls").read_text()
    assert "python3" in calls
    assert "ld.so.cache" not in calls
