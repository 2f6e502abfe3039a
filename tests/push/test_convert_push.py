"""convert --push: what is sent, and what each answer leads to."""

import hashlib
import itertools
import time

import pytest

from support.folded import parse_folded
from support.pprof import Proto, field, pprof_stacks, requests


@pytest.fixture
def push(stackwell, server):
    return lambda *arguments, **options: stackwell(
        "convert", "--push", server.url, *arguments, **options
    )


def without_process(stacks):
    return {stack[1:]: weight for stack, weight in stacks.items()}


def many_stacks(count, name_size):
    def name(number):
        return hashlib.shake_128(b"%d" % number).hexdigest(name_size // 2)

    return "".join(f"app;main;f{name(number)} {number + 1}\n" for number in range(count))


def test_real_pprof_reads_what_is_sent(push, server, folded, run, tmp_path):
    result = push(folded, "--label", "zone=eu 1/ü&x=y", "-o", "copy.folded")
    (profile,) = server.profiles
    assert profile.labels == {"service_name": "shop", "zone": "eu 1/ü&x=y"}
    assert profile.start == pytest.approx(time.time(), abs=60)
    assert f"pushed 1 profile to {server.url}" in result.stderr
    assert (tmp_path / "copy.folded").read_text() == folded.read_text()
    (tmp_path / "sent.pb.gz").write_bytes(profile.body)
    seen = pprof_stacks(run, tmp_path / "sent.pb.gz")
    assert {stack[-1]: weight for stack, weight in seen.items()} == {"pay": 30, "ship": 10}


def test_labels_of_samples_are_sent(push, server, run, tmp_path):
    assert "warning" not in push("-", stdin=requests().bytes()).stderr
    (profile,) = server.profiles
    assert profile.sample_labels == {"route", "size", "tag", "offset", "state", "module"}
    (tmp_path / "sent.pb.gz").write_bytes(profile.body)
    seen = pprof_stacks(run, tmp_path / "sent.pb.gz", options=["-tagfocus=route=/b"])
    assert seen.total() == 8_000_000


def test_labels_that_would_harm_the_server_stay_behind(push, server):
    proto = Proto(("cpu", "nanoseconds"))
    main = [proto.location("main")]
    for number in range(3000):
        fixed = {"zone": "theirs", "thread_name": "worker", "http-verb": "GET" * 1000}
        grid = {"row": str(number % 50), "column": str(number // 50)}
        proto.sample(main, [1], request=str(number), **fixed, **grid)
    result = push("-", "--label", "zone=ours", stdin=proto.bytes())
    assert "3 labels of samples, such as zone, cannot be pushed" in result.stderr
    (profile,) = server.profiles
    assert profile.sample_labels == {"process", "http_verb", "row"}
    assert max(map(len, profile.strings)) < 2048
    assert profile.stacks.total() == 3000
    push("-", "--by", "request", stdin=proto.bytes())
    assert "request" in server.profiles[1].sample_labels


def test_filters_apply(push, server, folded):
    push(folded, "--focus", "ship")
    assert server.stacks.total() == 10


@pytest.mark.parametrize(("count", "name_size"), [(17_000, 8), (2_500, 1_000)])
def test_large_profile_is_split_and_nothing_is_lost(push, server, count, name_size):
    text = many_stacks(count, name_size)
    push("-", stdin=text)
    assert len(server.profiles) > 1
    assert {stack[-1]: weight for stack, weight in server.stacks.items()} == {
        stack[-1]: weight for stack, weight in parse_folded(text).items()
    }


def test_part_that_a_proxy_finds_too_large_is_split_further(push, server):
    server.interceptor = lambda headers, body: len(body) > 20_000 and (413, "<html>", {})
    push("-", stdin=many_stacks(1000, 100))
    assert (len(server.stacks), server.stacks.total()) == (1000, 500_500)
    assert len(server.profiles) > 2


@pytest.mark.parametrize(
    "limit",
    [
        "exceeds the size limit (max_profile_size_byte, actual: 9, limit: 8)",
        "exceeds the samples count limit (max_profile_stacktrace_samples, actual: 9, limit: 8)",
        "decompressed size exceeds maximum allowed size of 8 bytes",
    ],
)
def test_part_over_a_lowered_limit_is_split_further(push, server, limit):
    text = f"pushing IngestInput-pprof failed invalid_argument: {limit}"
    server.interceptor = lambda headers, body: len(body) > 20_000 and (422, text, {})
    push("-", stdin=many_stacks(1000, 100))
    assert (len(server.stacks), server.stacks.total()) == (1000, 500_500)


def test_profile_keeps_the_period_type_that_it_is_filed_under(push, server):
    proto = Proto(("contentions", "count"), ("delay", "nanoseconds"))
    proto.sample([proto.location("f")], [2, 500])
    period_type = field(1, proto.string("contentions")) + field(2, proto.string("count"))
    push("-", stdin=proto.bytes() + field(11, period_type))
    assert ["contentions" in profile.strings for profile in server.profiles] == [True, True]


def test_deep_stack_keeps_its_leaf_and_says_that_it_is_cut(push, server):
    push("-", stdin=";".join(f"f{depth}" for depth in range(1500)) + " 7\n")
    ((stack, weight),) = without_process(server.stacks).items()
    assert (len(stack), stack[-1], weight) == (1000, "f1499", 7)
    assert stack[0] == "[truncated: more than 1000 frames]"


def test_old_profile_with_names_that_the_server_refuses(push, server):
    proto = Proto(("page-faults", "count"), ("sched:sched_switch", "count"))
    proto.sample([proto.location("bad\udcffname")], [3, 4])
    result = push("-", stdin=proto.bytes() + field(9, 1_600_000_000 * 10**9) + field(10, 10**9))
    assert {profile.types[-1][0]: profile.stacks.total() for profile in server.profiles} == {
        "page_faults": 3,
        "sched_sched_switch": 4,
    }
    assert "from 2020-09-13 12:26:40 UTC" in result.stderr
    assert "showing only" not in result.stderr


def test_waits_as_long_as_the_server_asks(push, server, folded):
    server.script = [(429, "", {"Retry-After": "1"}), (408, "", {})]
    push(folded)
    waits = [later - earlier for earlier, later in itertools.pairwise(server.arrivals)]
    assert len(waits) == 2
    assert waits[0] >= 1
    assert len(server.profiles) == 1


def test_failure_to_store_is_retried_though_it_is_a_422(push, server, folded):
    server.script = [(422, "pushing IngestInput-pprof failed unavailable: empty ring", {})]
    push(folded)
    assert len(server.profiles) == 1


@pytest.mark.parametrize(
    ("status", "headers", "advice"),
    [
        (400, {}, "limits"),
        (422, {}, "limits"),
        (413, {}, "limits"),
        (401, {}, "STACKWELL_PUSH_TOKEN"),
        (404, {}, "not of Grafana"),
        (307, {"Location": "/ingest"}, "final URL"),
        (429, {"Retry-After": "3000"}, "limits"),
    ],
)
def test_final_answers_are_not_retried(push, server, folded, status, headers, advice):
    server.script = [(status, "no \x1b[2J thanks", headers)]
    result = push(folded, status=1)
    assert f"nothing was pushed: {server.url} answered {status}: no \\x1b[2J" in result.stderr
    assert advice in result.stderr
    assert len(server.arrivals) == 1


def test_most_labels_fit_the_server(push, server, folded):
    labels = [f"--label=key{number}={'v' * 2048}" for number in range(19)]
    push(folded, *labels, "--label=service_name=my shop")
    assert server.profiles[0].labels["service_name"] == "my shop"
    assert "only 20 labels" in push(folded, *labels, "--label=a=b", "--label=c=d", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--label zone", "needs KEY=VALUE"),
        ("--label my-zone=1", "the key 'my-zone'"),
        ("--label __name__=1", "the key '__name__'"),
        ("--label zone=a,b", "no comma or brace"),
        ("--label zone=", "1 to 2,048 bytes"),
        ("--label a=1 --label a=2", "given twice"),
        ("--push-ca ca.pem", "without TLS"),
    ],
)
def test_bad_options(push, server, folded, arguments, complaint):
    assert complaint in push(folded, *arguments.split(), status=2).stderr
    assert not server.arrivals


@pytest.mark.parametrize("suffix", ["/", "/ingest"])
def test_url_may_name_the_endpoint(stackwell, server, folded, suffix):
    stackwell("convert", folded, "--push", server.url + suffix)
    assert len(server.profiles) == 1


def test_options_need_push(stackwell, folded):
    result = stackwell("convert", folded, "-o", "-", "--label", "a=b", status=2)
    assert "--label applies only to --push" in result.stderr
