"""The inline flame graph, from a real IPython kernel to Chromium."""

import pytest
from jupyter_client import KernelManager
from playwright.sync_api import expect

from support.paths import ROOT

SETUP = """
import stackwell, time
def crunch():
    end = time.thread_time() + 0.15
    while time.thread_time() < end:
        sum(range(2000))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The kernel's working folder, which also takes its temporary files."""
    return tmp_path_factory.mktemp("notebook")


@pytest.fixture(scope="module")
def cell(stackwell_path, folder, tmp_path_factory):
    """Runs code in the kernel, and returns what it displayed."""
    home = tmp_path_factory.mktemp("kernel")
    manager = KernelManager(transport="ipc", connection_file=str(home / "k.json"), ip=f"{home}/k")
    variables = {"PYTHONPATH": ROOT / "python", "HOME": home, "TMPDIR": folder}
    manager.start_kernel(cwd=folder, env={name: str(path) for name, path in variables.items()})
    client = manager.client()

    def execute(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=60)
        assert reply["content"]["status"] == "ok", reply["content"]
        return [message["content"]["data"] for message in messages if "data" in message["content"]]

    try:
        client.start_channels()
        client.wait_for_ready(timeout=60)
        execute(SETUP)
        yield execute
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_block_shows_a_working_graph_and_leaves_no_file(cell, folder, page):
    before = set(folder.iterdir())
    (shown,) = cell("with stackwell.profile():\n    crunch()")
    assert set(folder.iterdir()) == before
    assert "Samples:" in shown["text/plain"]
    assert "Wrote:" not in shown["text/plain"]
    page.set_content(shown["text/html"])
    graph = page.frame_locator("iframe")
    expect(graph.locator("#title")).to_contain_text("python")
    assert page.evaluate("document.activeElement.tagName") == "BODY"
    expect(graph.locator("#graph")).not_to_have_js_property("scrollTop", 0)
    graph.locator("#search").fill("crunch")
    expect(graph.locator("#matched")).to_contain_text("%")
    assert page.frames[1].evaluate("origin") == "null"


@pytest.mark.parametrize("arguments", ["'out.svg'", "'out.txt', format='folded'"])
def test_the_result_of_stop_shows_whatever_the_outputs(cell, arguments):
    (shown,) = cell(f"stackwell.start({arguments})\ncrunch()\nstackwell.stop()")
    assert "crunch" in shown["text/html"]
