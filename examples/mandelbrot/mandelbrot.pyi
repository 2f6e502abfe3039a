from collections.abc import Callable

def render(
    path: str,
    width: int,
    height: int,
    corners: tuple[float, float, float, float],
    iterations: int,
    shade: Callable[[float], tuple[int, int, int]],
    /,
) -> None: ...
