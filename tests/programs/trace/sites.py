"""Each line that ends in a comment calls that function, so many times in all."""

TYPE_CHECKING = False  # an import would make calls
if TYPE_CHECKING:
    from typing import Iterator


def leaf() -> int:
    return 0


def twice() -> None:
    leaf()  # leaf 4
    for _ in range(3):
        leaf()  # leaf 12


def fibonacci(n: int) -> int:
    if n < 2:
        return n
    first = fibonacci(n - 1)  # fibonacci 10945
    return first + fibonacci(n - 2)  # fibonacci 10945


def key(item: int) -> int:
    return -item


def numbers() -> "Iterator[int]":
    yield leaf()  # leaf 1
    yield 2


class Table:
    def __init__(self) -> None:
        self.nothing = leaf()  # leaf 100

    def __getitem__(self, index: int) -> None:
        leaf()  # leaf 100


def item(table: object, index: int) -> None:
    pass


Made = type("Made", (), {"__getitem__": item})


def main() -> None:
    twice()  # twice 1
    for _ in range(3):
        twice()  # twice 3
    fibonacci(20)  # fibonacci 1
    sorted(range(7), key=key)  # key 7
    list(numbers())  # numbers 1
    for index in range(100):
        table = Table()  # __init__ 100
        table[index]  # __getitem__ 100
        Made()[index]  # item 100


main()  # main 1
