import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVarTuple

Arguments = TypeVarTuple("Arguments")


@asynccontextmanager
async def running(duties: Iterable[Coroutine[Any, Any, Any]]) -> AsyncIterator[None]:
    """Run endless duties beside the block. The first failure, of either, ends all and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(duty) for duty in duties]
            yield
            for task in tasks:
                task.cancel()
    except ExceptionGroup as failures:
        first = failures.exceptions[0]
        raise first from first.__cause__


def after_publishing(callback: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
    """Call in the loop's next turn but one. In the next, the links that a result has woken send it."""
    loop = asyncio.get_running_loop()
    loop.call_soon(lambda: loop.call_soon(callback, *arguments))
