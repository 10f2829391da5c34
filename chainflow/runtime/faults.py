"""Which exceptions belong to one row, and how they read in its failures."""

import traceback
from pathlib import Path

from chainflow.errors import ChainflowError, ModelError, StorageError
from chainflow.runtime.budget import LimitError

PASS_THROUGH = (ModelError, StorageError, LimitError)
"""These end more than the step in which they happen, so no step may swallow them."""


def describe(error: Exception) -> str:
    """Our own errors speak for themselves. For others, say what was raised and where."""
    if isinstance(error, ChainflowError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
