"""The server adds up all intervals by the names of functions."""


def test_namesakes_of_different_intervals_get_different_names(stackwell, server, system_python):
    spin = "    end = time.process_time() + 0.5\n    while time.process_time() < end: pass\n"
    script = f"import time\ndef step():\n{spin}step()\ntime.sleep(0.5)\ndef step():\n{spin}step()\n"
    options = ("--push", server.url, "--spool", "spool", "--every", "100ms")
    stackwell("record", *options, "--", system_python, "-c", script)
    assert "step:7" in server.stacks.frames()
    assert "step" in server.stacks.frames() or "step:2" in server.stacks.frames()
