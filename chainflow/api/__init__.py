"""What applications use. Every name here is also `chainflow.NAME`."""

from chainflow.api.loading import load
from chainflow.api.session import Session
from chainflow.check import Check, Subject, Verdict
from chainflow.errors import (
    ChainflowError,
    InputError,
    ModelError,
    PipelineError,
    RequestError,
    StorageError,
)
from chainflow.events import Event, Failure, Result, Usage
from chainflow.model import Backend, Reply, Request
from chainflow.plan import Plan

__all__ = [
    "Backend",
    "ChainflowError",
    "Check",
    "Event",
    "Failure",
    "InputError",
    "ModelError",
    "PipelineError",
    "Plan",
    "Reply",
    "Request",
    "RequestError",
    "Result",
    "Session",
    "StorageError",
    "Subject",
    "Usage",
    "Verdict",
    "load",
]
