"""Checked prompt chains on small local models.

The names below load on first use, so that `chainflow --help` pays for none of them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from chainflow.version import __version__ as __version__

if TYPE_CHECKING:
    from chainflow.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or name[:1].isupper() or name == "load":
            return getattr(import_module("chainflow.api"), name)
        raise AttributeError(f"module 'chainflow' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return [*import_module("chainflow.api").__all__, "__version__"]
