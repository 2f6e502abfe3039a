"""Loads the server of tests/programs/dotnet/Web.cs, on loopback."""

import http.client
import re
from concurrent.futures import ThreadPoolExecutor

ROUTES = ("orders", "text", "digest", "slow", "fail")
CONNECTIONS = 4


def port_of(server):
    """Waits until the process, which may be a Stackwell that launched the server, listens."""
    server.wait_for_output("ready\n")
    return int(re.search(r"port (\d+)", server.stdout)[1])


def ask(port, paths):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    answers = []
    for path in paths:
        connection.request("GET", path)
        response = connection.getresponse()
        headers = [header for header in response.getheaders() if header[0] != "Date"]
        answers.append((path, response.status, headers, response.read()))
    connection.close()
    return answers


def load(port, requests=1000):
    """Returns the path, status, headers and body of each request, always in the same order."""
    paths = [f"/{ROUTES[number % len(ROUTES)]}/{number}" for number in range(requests)]
    shares = [paths[first::CONNECTIONS] for first in range(CONNECTIONS)]
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return [answer for part in pool.map(lambda s: ask(port, s), shares) for answer in part]


def stop(port):
    """The server then exits with status 0."""
    ask(port, ["/stop"])
