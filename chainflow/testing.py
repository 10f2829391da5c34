"""Test a pipeline with no model: give its steps their replies, and look at what happens."""

from collections.abc import Mapping
from typing import Any

from chainflow.api import Plan, Result, Session
from chainflow.api.loading import Source
from chainflow.backends.script import ScriptBackend as Script
from chainflow.events import Call

__all__ = ["Script", "calls", "prompts", "run"]


def run(
    pipeline: Plan | Source,
    inputs: Mapping[str, Any] | None = None,
    replies: Mapping[str, Any] | None = None,
) -> Result:
    """Run one row on scripted replies. They replace every model, so nothing is sent anywhere.

    `replies` maps a step's name, or `STEP.judge`, to a reply or a list of them.
    """
    with Session(Script(replies or {})) as session:
        return session.run(pipeline, inputs)


def calls(result: Result, step: str | None = None) -> list[Call]:
    """The model calls of a row, or of one of its steps."""
    made = (event for event in result.trace if isinstance(event, Call))
    return [call for call in made if step in (None, call.address.step)]


def prompts(result: Result, step: str | None = None) -> list[str]:
    """The prompt of each of those calls."""
    return [call.reply.prompt for call in calls(result, step)]
