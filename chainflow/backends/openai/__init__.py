"""`openai:NAME`: a model on an OpenAI-compatible server. docs/servers.md says what it sends."""

from chainflow.backends.openai.backend import OpenAIBackend
from chainflow.backends.openai.server import Server

__all__ = ["OpenAIBackend", "Server"]
