"""Draws the Mandelbrot set with the C extension beside this file: app.py [PICTURE.ppm]"""

from __future__ import annotations

import colorsys
import math
import sys
import zlib
from pathlib import Path

import mandelbrot

WIDTH, HEIGHT = 800, 600
SEAHORSE_VALLEY = (-0.775, 0.14, -0.715, 0.095)
ITERATIONS = 1200


def shade(escape_time: float) -> tuple[int, int, int]:
    """Called from C for each pixel outside the set."""
    hue = math.log1p(escape_time) / 2 % 1
    red, green, blue = colorsys.hsv_to_rgb(hue, 0.7, 255)
    return int(red), int(green), int(blue)


def draw(picture: Path) -> None:
    mandelbrot.render(str(picture), WIDTH, HEIGHT, SEAHORSE_VALLEY, ITERATIONS, shade)


def compressed_size(picture: Path) -> int:
    return len(zlib.compress(picture.read_bytes(), level=9))


def main() -> None:
    picture = Path(sys.argv[1] if len(sys.argv) > 1 else "mandelbrot.ppm")
    draw(picture)
    print(f"Drew {picture}, which would compress to {compressed_size(picture) // 1024} KiB.")


if __name__ == "__main__":
    main()
