"""The extension that ./dev demo profiles."""

import pytest

from support.paths import ROOT

RENDER = "import mandelbrot; mandelbrot.render({!r}, 2, 1, (0, 0, 8, 0), 50, lambda time: {})"


@pytest.fixture
def render(build, system_python, run):
    module = build.extension(ROOT / "examples/mandelbrot/mandelbrot.c", system_python, "-lm")

    def call(path, color, status=0):
        code = RENDER.format(path, color)
        return run(system_python, "-c", code, env={"PYTHONPATH": module.parent}, status=status)

    return call


def test_pixels_outside_the_set_are_shaded_by_the_callback(render, tmp_path):
    render("out.ppm", "(1, 2, 3)")
    assert (tmp_path / "out.ppm").read_bytes() == b"P6\n2 1\n255\n\0\0\0\1\2\3"


@pytest.mark.parametrize(
    ("path", "color", "exception"),
    [
        ("missing/out.ppm", "(1, 2, 3)", "FileNotFoundError"),
        ("out.ppm", "1 / 0", "ZeroDivisionError"),
        ("out.ppm", "'red'", "TypeError"),
    ],
)
def test_failures_become_exceptions(render, path, color, exception):
    assert exception in render(path, color, status=1).stderr
