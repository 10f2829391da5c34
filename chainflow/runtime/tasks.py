"""Child tasks never outlive their parent, so a cancelled row leaves nothing running."""

import asyncio
from collections.abc import Iterable
from typing import Any


async def cancel_all(tasks: Iterable[asyncio.Future[Any]]) -> None:
    """Cancel the tasks and wait until they are gone. Their own errors no longer matter."""
    if tasks := list(tasks):
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
