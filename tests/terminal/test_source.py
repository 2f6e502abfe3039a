"""`report --source`, and which files may be shown."""

import os
import re
import shutil

import pytest

from support import privileges, recording
from support.privileges import NOBODY

SECRET = "the_secret = 1"

# Spends its time in code that claims to come from each file named.
IMPOSTOR = """
import sys, time
for index, path in enumerate(sys.argv[1:]):
    source = f"def f{index}(): return sum(range(100000))"
    exec(compile(source, path, "exec"))
    end = time.process_time() + 0.06
    while time.process_time() < end:
        globals()[f"f{index}"]()
"""


def squeezed(result):
    return re.sub(" +", " ", result.stdout)


def shares_by_text(result):
    rows = re.findall(r"([\d.]+)% +\d+  +(.*?)(?:    -> .*)?$", result.stdout, re.MULTILINE)
    return {text: float(total) for total, text in rows}


@pytest.fixture
def public():
    with privileges.public_folder() as folder:
        yield folder


@pytest.fixture
def source_of(stackwell, tmp_path):
    """Annotates a made-up recording of one function in `path`."""

    def annotate(path, *arguments, properties=(), owner=None):
        profile = recording.Recording()
        for key, value in properties:
            profile.property(key, value)
        profile.sample(0, profile.thread(1, "app"), [profile.python("f", str(path), 1)])
        (tmp_path / "stackwell.data").write_bytes(profile.to_bytes())
        if owner is not None:
            os.chown(tmp_path / "stackwell.data", owner, owner)
        return stackwell("report", "--source", "f", *arguments).stdout

    return annotate


def test_python_lines_then_a_changed_and_a_moved_file(stackwell, system_python, tmp_path):
    script = tmp_path / "app.py"
    script.write_text(
        "class Job:\n"
        "    def work(self):\n"
        "        small = sum(range(1_000_000))\n"
        "        large = sum(range(15_000_000))\n"
        "        return small + large\n"
        "unrelated = Job().work()\n"
    )
    stackwell("record", "--no-source", "--", system_python.path, "app.py")
    result = stackwell("report", "--source", "work")
    shares = shares_by_text(result)
    assert shares["large = sum(range(15_000_000))"] > 3 * shares["small = sum(range(1_000_000))"]
    assert "return small + large" in result.stdout
    assert not re.search("unrelated|changed", result.stdout)

    text = script.read_text()
    script.write_text("\n" + text)
    assert "has changed since the recording" in stackwell("report", "--source", "work").stdout
    script.write_text(text)

    (tmp_path / "moved").mkdir()
    script.rename(tmp_path / "moved/app.py")
    missing = squeezed(stackwell("report", "--source", "work"))
    assert re.search(r"app.py is not there.*--source-path.*% 4\b", missing, re.DOTALL)
    for place in ("moved", f"{tmp_path}=moved"):
        assert "large =" in stackwell("report", "--source", "work", "--source-path", place).stdout
    assert "not a folder" in stackwell("report", "--source-path", "nowhere", status=2).stderr


def test_c_lines_with_inlined_code(stackwell, build):
    stackwell("record", "--", build.program("terminal/lines.c"))
    result = stackwell("report", "--source", "compute")
    assert re.search(r"state = scramble\(state\); +-> scramble \(inlined\)", result.stdout)
    assert "scramble [inlined in compute]" in result.stdout
    assert shares_by_text(result)["value = value * value % 1000003 + 1;"] > 40


def test_namesakes_near_misses_and_code_without_lines(stackwell, tmp_path):
    profile = recording.example()
    thread = profile.thread(100, "python3")
    profile.sample(1, thread, [profile.python("main", "/src/other.py", 9)])
    templated = profile.native("/lib/ext.so", "ns::sort<ns::Key<int>>", file="/src/s.h", line=4)
    profile.sample(1, thread, [templated])
    (tmp_path / "stackwell.data").write_bytes(profile.to_bytes())
    both = stackwell("report", "--source", "main").stdout
    assert re.findall(r"^main \((\S+)\)", both, re.MULTILINE) == ["app.py", "other.py"]
    assert "app.py" not in stackwell("report", "--source", "other.py:main").stdout
    assert "ns::sort<ns::Key<int>> (ext.so)" in stackwell("report", "--source", "sort").stdout
    assert "Did you mean: compute?" in stackwell("report", "--source", "comptue", status=1).stderr
    assert "no line numbers" in stackwell("report", "--source", "vfs_write", status=1).stderr
    # Recursion counts once.
    assert "16.67% 33.33% 20" in squeezed(stackwell("report", "--source", "compute"))


def test_source_and_names_stay_text(source_of, stackwell, public, tmp_path):
    (public / "a.py").write_bytes(b"\xef\xbb\xbfx = '\x1b[2J\x07\xff'\r\ny = 2\r\n")
    assert r"x = '\x1b[2J\x07\xff'" + "\n" in source_of(public / "a.py")
    (tmp_path / "hostile.data").write_bytes(recording.hostile().to_bytes())
    for name in recording.HOSTILE_NAMES:
        for typed, status in ((name, 0), (name + "x", 1)):
            result = stackwell("report", "hostile.data", "--source", typed, status=status)
            assert not re.search("[\x00-\x09\x0b-\x1f\x9b]", result.stdout + result.stderr)


def test_only_text_files_of_a_sane_size_are_read(source_of, public):
    os.mkfifo(public / "fifo.py")
    (public / "binary.py").write_bytes(b"a\0b")
    with (public / "huge.py").open("wb") as file:
        file.truncate(1 << 40)
    assert "not a regular file" in source_of(public / "fifo.py")
    assert "not a regular file" in source_of("/dev/zero")
    assert "is not text" in source_of(public / "binary.py")
    assert "larger than 16 MB" in source_of(public / "huge.py")
    assert "not a source file" in source_of("/proc/version")
    assert "is not a file" in source_of("<string>")


def test_relative_paths_start_where_it_was_recorded(source_of, public):
    (public / "a.py").write_text("found = 1\n")
    assert "found = 1" in source_of("a.py", properties=[("folder", str(public))])


@pytest.mark.root
def test_what_an_input_claims_opens_no_private_file(source_of, tmp_path):
    secret, key = tmp_path / "secret.py", tmp_path / "id_rsa"
    secret.write_text(SECRET)
    key.write_text(SECRET)
    (tmp_path / "link.py").symlink_to(key)
    of_root = [("host", os.uname().nodename), ("owner", "0:0::0 1")]
    assert SECRET in source_of(secret, properties=of_root)
    assert SECRET in source_of(secret, "--source-path", tmp_path)
    assert SECRET not in source_of(key, "--source-path", tmp_path)
    assert SECRET not in source_of(key, properties=of_root)
    assert SECRET not in source_of(tmp_path / "link.py", properties=of_root)
    assert SECRET not in source_of(secret)
    assert SECRET not in source_of(secret, properties=[("host", "elsewhere"), of_root[1]])
    assert SECRET not in source_of(secret, properties=of_root, owner=NOBODY)


@pytest.mark.root
def test_another_users_process_gets_its_own_rights(stackwell, system_python, public, tmp_path):
    own, roots, link = public / "own.py", public / "roots.py", public / "link.py"
    for path, user in ((own, NOBODY), (roots, 0)):
        path.write_text(SECRET)
        path.chmod(0o600)
        os.chown(path, user, user)
    link.symlink_to(roots)
    (tmp_path / "hidden.py").write_text(SECRET)
    # It starts as root, as a daemon does.
    script = f"import os; sum(range(3_000_000)); os.setgroups([]); os.setuid({NOBODY})" + IMPOSTOR
    paths = [own, roots, link, tmp_path / "hidden.py"]
    stackwell("record", "--", system_python.path, "-c", script, *paths)
    assert SECRET in stackwell("report", "--source", "f0").stdout
    for name in ("f1", "f2", "f3"):
        refusal = stackwell("report", "--source", name).stdout
        assert f"named by user {NOBODY}, who may not read it" in refusal
        assert SECRET not in refusal


@pytest.mark.root
def test_a_container_has_its_own_files(stackwell, run, system_python, public):
    if not shutil.which("unshare") or run("unshare", "-m", "true", status=None).status:
        pytest.skip("cannot make a mount namespace")
    (public / "app.py").write_text("on_the_host = 1\n")
    (public / "inside.py").write_text("print('up', flush=True)\nwhile True: in_the_container = 1\n")
    (public / "root").mkdir()
    script = (
        "mount -t tmpfs none root && cd root && for d in usr lib lib64; do "
        "[ ! -e /$d ] || { mkdir $d && mount --rbind /$d $d; }; done && "
        f"mkdir -p .{public} && cp ../inside.py .{public}/app.py && "
        f"exec chroot . {system_python.path} {public}/app.py"
    )
    contained = run.start("unshare", "-m", "sh", "-c", script, cwd=public)
    contained.wait_for_output("up")
    stackwell("record", "-p", contained.pid, "-d", "0.3")
    stackwell("convert", "stackwell.data", "--no-source", "-o", "bare.data")
    assert "in_the_container" in stackwell("report", "bare.data", "--source", "<module>").stdout
    contained.close()
    assert "in_the_container" in stackwell("report", "--source", "<module>").stdout
    gone = stackwell("report", "bare.data", "--source", "<module>").stdout
    assert "container that has ended" in gone
    assert "on_the_host" not in gone
