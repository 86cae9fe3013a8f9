import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any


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
