"""The batching engine on llama.cpp. docs/engine.md explains how its parts fit."""

from chainflow.backends.llama.backend import LlamaBackend

__all__ = ["LlamaBackend"]
