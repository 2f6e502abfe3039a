"""Functions that Numba compiles, with and without debug information."""

import time

import numba


@numba.njit
def plain(count: int) -> float:
    total = 0.0
    for number in range(1, count):
        total += 1.0 / number
    return total


@numba.njit(debug=True)
def described(count: int) -> float:
    total = 0.0
    for number in range(1, count):
        total += 1.0 / number
    return total


for function in plain, described:
    function(2)
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        function(5_000_000)
