"""TLS, credentials, and the rights of the process that talks to the server."""

import base64
import os
import re
import signal
from pathlib import Path

import pytest

from support.privileges import NOBODY
from support.processes import wait_until
from support.pyroscope import Pyroscope

SECRET = "s3cr3t-of-the-test"
BASIC = {"STACKWELL_PUSH_USER": "1234", "STACKWELL_PUSH_PASSWORD": SECRET}
BEARER = {"STACKWELL_PUSH_TOKEN": SECRET, "STACKWELL_PUSH_TENANT": "team-a"}
ENCODED = base64.b64encode(f"1234:{SECRET}".encode()).decode()


def test_tls_with_a_private_ca(stackwell, certificates, folded):
    with Pyroscope(certificates / "server.pem") as server:
        stackwell("convert", folded, "--push", server.url, "--push-ca", certificates / "ca.pem")
        environment = {"SSL_CERT_FILE": certificates / "ca.pem"}
        stackwell("convert", folded, "--push", server.url, env=environment)
    assert len(server.profiles) == 2


@pytest.mark.parametrize(
    ("certificate", "authority"),
    [("server.pem", None), ("server.pem", "other.pem"), ("misnamed.pem", "ca.pem")],
)
def test_unverified_server_gets_nothing(stackwell, certificates, folded, certificate, authority):
    trust = ("--push-ca", certificates / authority) if authority else ()
    with Pyroscope(certificates / certificate) as server:
        result = stackwell("convert", folded, "--push", server.url, *trust, env=BEARER, status=1)
    assert "certificate" in result.stderr
    assert "--push-ca" in result.stderr
    assert not server.arrivals


def test_credentials_become_headers(stackwell, server, folded):
    stackwell("convert", folded, "--push", server.url, env=BASIC)
    file = f"# comment\n\nSTACKWELL_PUSH_TOKEN='{SECRET}'\r\nSTACKWELL_PUSH_TENANT=team-a\n"
    options = ("--push-credentials", "/dev/stdin")
    stackwell("convert", folded, "--push", server.url, *options, stdin=file, env=BASIC)
    basic, bearer = (profile.headers for profile in server.profiles)
    assert basic["Authorization"] == f"Basic {ENCODED}"
    assert "X-Scope-OrgID" not in basic
    assert (bearer["Authorization"], bearer["X-Scope-OrgID"]) == (f"Bearer {SECRET}", "team-a")


@pytest.mark.parametrize(
    ("line", "password"),
    [
        ("STACKWELL_PUSH_PASSWORD=a#b\t# staging", "a#b"),
        ("STACKWELL_PUSH_PASSWORD='a #b\"' # it's new", 'a #b"'),
        ('export STACKWELL_PUSH_PASSWORD="$a b="', "$a b="),
        ("  STACKWELL_PUSH_PASSWORD= it's ", "it's"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_the_ways_to_write_a_credentials_file(stackwell, server, folded, line, password, line_end):
    file = line_end.join(["\ufeff# comment", "STACKWELL_PUSH_USER=me", line])
    options = ("--push-credentials", "/dev/stdin")
    stackwell("convert", folded, "--push", server.url, *options, stdin=file)
    sent = server.profiles[0].headers["Authorization"].removeprefix("Basic ")
    assert base64.b64decode(sent).decode() == f"me:{password}"


@pytest.mark.parametrize(
    "url",
    [
        f"https://me:{SECRET}@127.0.0.1",
        f"https://me:a/b@ {SECRET}@127.0.0.1/x",
        f"https://{SECRET}@127.0.0.1",
        f"https://127.0.0.1:1/?key={SECRET}",
    ],
)
def test_a_url_in_the_wrong_place_is_not_quoted_whole(stackwell, folded, url):
    for words in ([f"--psuh={url}"], [url, "-o", "-"], ["-o", url], ["--label", url]):
        result = stackwell("convert", folded, *words, status=None)
        assert result.status in (1, 2)
        assert SECRET not in result.stderr


@pytest.mark.parametrize("environment", [BASIC, BEARER])
def test_server_that_quotes_credentials(stackwell, server, folded, environment):
    server.interceptor = lambda headers, body: (401, f"bad: {dict(headers)} {SECRET}", {})
    result = stackwell("convert", folded, "--push", server.url, env=environment, status=1)
    assert "Authorization" in result.stderr
    assert not re.search(f"{SECRET}|{ENCODED}|team-a", result.stderr)


@pytest.mark.parametrize(
    ("url", "environment", "file", "complaint"),
    [
        (f"http://me:{SECRET}@127.0.0.1:PORT", {}, "", "the URL holds credentials"),
        (f"http://127.0.0.1:PORT/?key={SECRET}", {}, "", "has a query"),
        ("127.0.0.1:PORT", {}, "", "starts with http://"),
        (None, {"STACKWELL_PUSH_TOKEN": f"{SECRET}\r\nHost: a"}, "", "a line break"),
        (None, {"STACKWELL_PUSH_PASSWORD": SECRET}, "", "only one of"),
        (None, BASIC | BEARER, "", "both"),
        (f"http://me:{SECRET}", {}, "", "port is not a number"),
        (None, {"STACKWELL_PUSH_TOKEN": f"Bearer {SECRET}"}, "", "holds a space"),
        (None, BASIC | {"STACKWELL_PUSH_USER": f"me:{SECRET}"}, "", "holds a colon"),
        (None, {}, f"\n{SECRET}\n", "line 2 sets no credential"),
        (None, {}, f"#\r\n#\r{SECRET}", "line 3 sets no credential"),
        (None, BASIC, "# to do\n", "holds no credential"),
        (None, {}, "STACKWELL_PUSH_TOKEN= # to do\nSTACKWELL_PUSH_TENANT=a", "is empty"),
        (None, {}, f'STACKWELL_PUSH_TOKEN="{SECRET}', "line 1 has a quote"),
        (None, {}, f"STACKWELL_PUSH_TOKEN='{SECRET}'#x", "line 1 has a quote"),
        (None, {}, f"STACKWELL_PUSH_TOKEN=a\nSTACKWELL_PUSH_TOKEN={SECRET}", "line 2 sets"),
        (None, {}, f"STACKWELL_PUSH_TOKEN={SECRET}\0more", "not plain text"),
    ],
)
def test_misplaced_credentials(stackwell, server, folded, url, environment, file, complaint):
    url = url.replace("PORT", str(server.port)) if url else server.url
    options = ("--push-credentials", "/dev/stdin") if file else ()
    result = stackwell(
        "convert", folded, "--push", url, *options, env=environment, stdin=file, status=None
    )
    assert result.status in (1, 2)
    assert complaint in result.stderr
    assert SECRET not in result.stderr
    assert not server.arrivals


def test_a_malformed_proxy_is_not_quoted(stackwell, server, folded):
    """0.0.0.0 leads to this machine, but does not count as loopback, which takes no proxy."""
    proxy = f"http://me:{SECRET}@127.0.0.1:port"
    url = f"http://0.0.0.0:{server.port}"
    result = stackwell(
        "convert", folded, "--push", url, env={"http_proxy": proxy, "no_proxy": "-"}, status=1
    )
    assert "http_proxy" in result.stderr
    assert SECRET not in result.stderr


def test_credentials_reach_neither_the_command_nor_a_file(stackwell, server, tmp_path):
    script = "env; cat /proc/$PPID/environ; ls -l /proc/$$/fd; timeout 0.3 sha1sum /dev/zero; :"
    result = stackwell(
        *("record", "--push", server.url, "--spool", "spool", "-o", "copy.data"),
        *("--", "sh", "-c", script),
        env=BEARER | {"OTHER": "kept"},
    )
    assert result.stdout.count("OTHER=kept") == 2
    assert "socket:" not in result.stdout
    assert server.profiles[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert not any("/dev/zero" in text for text in server.profiles[0].strings)
    stackwell("convert", "copy.data", "-o", "copy.html")
    for text in (result.stdout, result.stderr, (tmp_path / "copy.html").read_text()):
        assert not re.search(f"{SECRET}|team-a", text)


def assert_has_no_rights(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = {key: value.split() for key, _, value in (line.partition(":") for line in lines)}
    assert status["Uid"] == status["Gid"] == [str(NOBODY)] * 4
    assert (status["Groups"], status["NoNewPrivs"]) == ([], ["1"])
    assert int(status["CapPrm"][0], 16) == 0
    # The kernel gives these files to root while the process's own user may not look into it.
    assert os.stat(f"/proc/{pid}/mem").st_uid == 0


def has_libcurl(pid):
    return "libcurl" in Path(f"/proc/{pid}/maps").read_text()


@pytest.mark.root
def test_only_a_process_without_rights_loads_libcurl(stackwell, server):
    recorder = stackwell.start("record", "--push", server.url, "--spool", "spool", "sleep", "60")
    recorder.wait_for_output("pushing to")
    children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
    (uploader,) = filter(has_libcurl, children)
    assert not has_libcurl(recorder.pid)
    assert_has_no_rights(uploader)
    recorder.interrupt()
    recorder.wait(128 + signal.SIGINT)


@pytest.mark.root
def test_convert_gives_up_root_before_it_connects(stackwell, server, folded):
    server.script = [(429, "", {"Retry-After": "60"})]
    folded.chmod(0o600)
    converter = stackwell.start("convert", folded, "--push", server.url)
    wait_until(lambda: server.arrivals, "a request")
    assert_has_no_rights(converter.pid)


def test_libcurl_is_not_loaded_without_push(stackwell, folded):
    loaded = stackwell("convert", folded, "-o", "-", env={"LD_DEBUG": "files"}).stderr
    assert "libc.so" in loaded
    assert "libcurl" not in loaded


def test_spool_that_others_can_change_is_refused(stackwell, server, tmp_path):
    folder = tmp_path / f"stackwell-{os.geteuid() or NOBODY}"
    command = ("record", "--push", server.url, "--spool", ".", "touch", "ran")
    folder.symlink_to(tmp_path)
    assert "cannot make the spool" in stackwell(*command, status=1).stderr
    folder.unlink()
    folder.mkdir()
    folder.chmod(0o777)
    assert "open to other users" in stackwell(*command, status=1).stderr
    assert not (tmp_path / "ran").exists()
