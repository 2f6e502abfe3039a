"""Calls that a call graph shows badly: recursion, a shared wrapper, and imports within imports."""

import sys


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def even(n):
    return n == 0 or odd(n - 1)


def odd(n):
    return n != 0 and even(n - 1)


def wrapped(function):
    def wrapper():
        return function()

    return wrapper


@wrapped
def inner():
    __import__("html.parser")
    return sorted(range(3000), key=str)


@wrapped
def outer():
    inner()
    return fib(int(sys.argv[1]))


def main():
    for _ in range(20):
        even(50)
    inner()
    outer()


main()
