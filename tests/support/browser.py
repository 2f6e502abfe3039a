"""Headless Chromium, with pages that must be silent and self-contained."""

import contextlib

from playwright.sync_api import sync_playwright

OFFLINE = [
    "--disable-background-networking",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@contextlib.contextmanager
def open_browser(path):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


def watch(page):
    """Returns a list that collects the page's errors, and each request but for its own file."""
    problems = []

    def check_message(message):
        if message.type == "error":
            problems.append(f"console: {message.text}")

    def check_request(request):
        own_file = request.url.startswith("file:") and request.is_navigation_request()
        if not (own_file and request.frame == page.main_frame) and not is_inline(request.url):
            problems.append(f"request: {request.url}")

    page.on("console", check_message)
    page.on("pageerror", lambda error: problems.append(f"exception: {error}"))
    page.on("request", check_request)
    page.on("websocket", lambda socket: problems.append(f"request: {socket.url}"))
    return problems


def is_inline(url):
    return url.startswith(("data:", "blob:"))
