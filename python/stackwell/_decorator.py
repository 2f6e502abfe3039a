"""Wraps a function of any kind so that all of its work happens inside a context."""

from __future__ import annotations

import functools
from typing import Any, AsyncGenerator, Callable, ContextManager, Generator, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def wrap(function: Function, context: ContextManager[object]) -> Function:
    """The wrapper is of the function's own kind, since frameworks look at that."""
    import inspect  # takes milliseconds, which a `with` block need not pay

    def profiled(*arguments: Any, **keywords: Any) -> Any:
        with context:
            return function(*arguments, **keywords)

    async def profiled_coroutine(*arguments: Any, **keywords: Any) -> Any:
        with context:
            return await function(*arguments, **keywords)

    def profiled_generator(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with context:
            return (yield from function(*arguments, **keywords))

    async def profiled_async_generator(
        *arguments: Any, **keywords: Any
    ) -> AsyncGenerator[Any, Any]:
        with context:
            generator = function(*arguments, **keywords)
            step = generator.asend(None)
            while True:
                try:
                    value = await step
                except StopAsyncIteration:
                    return
                try:
                    step = generator.asend((yield value))
                except GeneratorExit:
                    await generator.aclose()
                    raise
                except BaseException as thrown:
                    step = generator.athrow(thrown)

    wrapper: Callable[..., Any] = profiled
    if inspect.iscoroutinefunction(function):
        wrapper = profiled_coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = profiled_generator
    elif inspect.isasyncgenfunction(function):
        wrapper = profiled_async_generator
    return cast(Function, functools.wraps(function)(wrapper))
