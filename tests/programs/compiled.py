"""A module for Cython, mypyc and Nuitka to compile. Each function has nearly all its time on one line."""

import time
from typing import Callable, Iterator

BIG = 7**3000


def digits() -> int:
    total = 0
    for i in range(20):
        total += len(str(BIG + i))  # hot in digits
    return total


class Grid:
    def relax(self) -> int:
        total = 0
        for i in range(20):
            total += len(str(BIG + i))  # hot in Grid.relax
        return total

    def cells(self) -> Iterator[int]:
        for i in range(20):
            yield len(str(BIG + i))  # hot in Grid.cells


def add_cells() -> int:
    return sum(Grid().cells())


def repeat(function: Callable[[], int]) -> None:
    end = time.thread_time() + 0.25
    while time.thread_time() < end:
        function()


def main() -> None:
    repeat(digits)
    repeat(Grid().relax)
    repeat(add_cells)


if __name__ == "__main__":
    main()
