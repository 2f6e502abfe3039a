"""A stand-in for Pyroscope's /ingest on loopback, which enforces that server's default limits."""

import contextlib
import gzip
import http.server
import json
import re
import socket
import ssl
import threading
import time
import urllib.parse
from collections import defaultdict
from dataclasses import dataclass

from support.folded import Stacks

MEGABYTE = 1 << 20
SIZE_MAX, SAMPLES_MAX, DEPTH_MAX = 4 * MEGABYTE, 16_000, 1_000
RATE, BURST = 4 * MEGABYTE, 2 * MEGABYTE
LABELS_MAX, KEY_SIZE_MAX, VALUE_SIZE_MAX = 30, 1024, 2048
AGE_MAX, LEAD_MAX = 3600, 600
OWN_LABELS = 3  # __name__, __delta__ and pyroscope_spy


class RefusalError(Exception):
    """Its arguments are the status and the message."""


def check(condition, message, status=422):
    if not condition:
        raise RefusalError(status, f"invalid_argument: {message}")


def read_varint(data, position):
    value = shift = 0
    while data[position] & 0x80:
        value |= (data[position] & 0x7F) << shift
        position, shift = position + 1, shift + 7
    return value | data[position] << shift, position + 1


def packed(data):
    position = 0
    while position < len(data):
        value, position = read_varint(data, position)
        yield value


def fields(data):
    """The values of a protocol buffer, by field."""
    found, position = defaultdict(list), 0
    while position < len(data):
        tag, position = read_varint(data, position)
        value, position = read_varint(data, position)
        if tag & 7 == 2:
            value, position = data[position : position + value], position + value
        found[tag >> 3].append(value)
    return found


def one(message, number):
    return (message[number] or [0])[-1]


def by_id(messages):
    table = {one(message, 1): message for message in map(fields, messages)}
    check(0 not in table, "an id is 0")
    return table


def parse_labels(name):
    parts = re.fullmatch(r"([\w./-]+)\{(.*)\}", name, re.ASCII)
    check(parts, f"name: {name}", status=400)
    pairs = [pair.split("=", 1) for pair in parts[2].split(",") if pair]
    for key, value in pairs:
        check(re.fullmatch(r"[\w.]+", key, re.ASCII), f"label name {key}", status=400)
        check(len(key) <= KEY_SIZE_MAX and len(value.encode()) <= VALUE_SIZE_MAX, "label too long")
    return {"service_name": parts[1]} | dict(pairs)


@dataclass
class Profile:
    labels: dict
    headers: dict
    body: bytes  # as it was sent
    strings: list
    types: list  # (name, unit)
    start: float
    duration: float
    stacks: Stacks  # by the last column; each starts with the label `process`
    sample_labels: set

    @property
    def identity(self):
        return self.labels, self.types, int(self.start * 1000)


def parse_profile(labels, headers, body):
    data = gzip.decompress(body)
    check(len(data) <= SIZE_MAX, "the profile is too big")
    message = fields(data)
    check(len(message[2]) <= SAMPLES_MAX, "too many samples")
    strings = [text.decode() for text in message[6]]
    types = [tuple(strings[one(fields(kind), part)] for part in (1, 2)) for kind in message[1]]
    check(types and not any("-" in name for name, _ in types), "sample type contains -")
    start = one(message, 9) / 1e9
    check(-AGE_MAX < start - time.time() < LEAD_MAX, "outside the ingestion window")
    functions = {key: strings[one(row, 2)] for key, row in by_id(message[5]).items()}
    locations = {
        key: [functions[one(fields(line), 1)] for line in row[4]]
        for key, row in by_id(message[4]).items()
    }
    stacks, keys = Stacks(), set()
    for sample in map(fields, message[2]):
        frames = [name for key in packed(one(sample, 1) or b"") for name in locations[key]]
        values = list(packed(one(sample, 2)))
        check(len(frames) <= DEPTH_MAX, "a stack is too deep")
        check(len(values) == len(types), "sample value length mismatch")
        own = {strings[one(pair, 1)]: strings[one(pair, 2)] for pair in map(fields, sample[3])}
        check(len(labels | own) + OWN_LABELS <= LABELS_MAX, "too many labels")
        keys |= set(own)
        stacks[own.get("process", ""), *reversed(frames)] += values[-1]
    duration = one(message, 10) / 1e9
    return Profile(labels, headers, body, strings, types, start, duration, stacks, keys)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, text, headers = self.server.stand_in.answer(self.path, self.headers, body)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


class Listener(http.server.HTTPServer):
    allow_reuse_port = True

    def handle_error(self, request, address):
        """A client that has left is no fault here."""


class Pyroscope:
    """A context manager. `profiles` are those it has taken, and `refusals` the broken limits.

    `script` holds answers for the next requests: (status, text, headers). `interceptor` may give
    one for a request's headers and body. `certificate` is a file with a key and a chain, for TLS.
    """

    def __init__(self, certificate=None):
        self.profiles, self.refusals, self.arrivals, self.script = [], [], [], []
        self.interceptor = lambda headers, body: None
        self._certificate = certificate
        self._allowance, self._allowance_time = BURST, time.monotonic()
        self._listener = None
        # It keeps the port ours during an outage, and refuses connections.
        self._placeholder = socket.socket()
        self._placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._placeholder.bind(("127.0.0.1", 0))
        self.port = self._placeholder.getsockname()[1]
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        self._placeholder.close()

    def start(self):
        self._listener = Listener(("127.0.0.1", self.port), Handler)
        self._listener.stand_in = self
        if self._certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self._certificate)
            self._listener.socket = context.wrap_socket(self._listener.socket, server_side=True)
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        if self._listener:
            self._listener.shutdown()
            self._listener.server_close()
        self._listener = None

    @contextlib.contextmanager
    def away(self):
        self.stop()
        yield
        self.start()

    def answer(self, path, headers, body):
        self.arrivals.append(time.monotonic())
        if self.script:
            return self.script.pop(0)
        if intercepted := self.interceptor(headers, body):
            return intercepted
        try:
            self._ingest(urllib.parse.urlsplit(path), headers, body)
        except (RefusalError, LookupError, ValueError, OSError) as error:
            status, text = error.args if isinstance(error, RefusalError) else (422, repr(error))
            if status != 429:
                self.refusals.append(text)
            return status, json.dumps({"message": text}), {}
        return 200, "", {}

    def _ingest(self, url, headers, body):
        query = dict(urllib.parse.parse_qsl(url.query))
        check(url.path == "/ingest", "no such path", status=404)
        check(query["format"] == "pprof" and int(query["from"]) < int(query["until"]), "query")
        self._spend(len(gzip.decompress(body)))
        profile = parse_profile(parse_labels(query["name"]), dict(headers), body)
        # The real server takes such a twin, and then leaves it out of every query.
        twin = any(profile.identity == known.identity for known in self.profiles)
        check(not twin, "another profile has the same labels and millisecond")
        self.profiles.append(profile)

    def _spend(self, size):
        now = time.monotonic()
        self._allowance = min(BURST, self._allowance + (now - self._allowance_time) * RATE)
        self._allowance_time = now
        check(size <= self._allowance, "push rate limit exceeded", status=429)
        self._allowance -= size

    @property
    def stacks(self):
        """The sum of all profiles."""
        total = Stacks()
        for profile in self.profiles:
            total.update(profile.stacks)
        return total
