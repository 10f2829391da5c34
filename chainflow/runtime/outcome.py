"""What the layers of the executor hand to one another."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Final, NamedTuple

from chainflow.check import Vote
from chainflow.events import Failure, Finding, RowStatus, StepStatus
from chainflow.runtime.prompts import Correction
from chainflow.spec.models import OnFail
from chainflow.templates import skipped
from chainflow.values.exact import to_text

NO_VALUE: Final = Enum("Missing", "NO_VALUE").NO_VALUE  # type: ignore[attr-defined]
"""None is a value, so its absence needs another name."""


class Problem(NamedTuple):
    """Something that went wrong in an attempt, and how to go on from it."""

    failure: Failure
    feedback: str
    on_fail: OnFail | None = None
    """Applies at once. None leaves it to the step's `retry` and `on_fail`."""
    broke: bool = False


@dataclass(slots=True)
class Draft:
    """One sample, or a vote's winner, with what the checks found."""

    text: str = ""
    value: Any = NO_VALUE
    truncated: bool = False
    vote: Vote | None = None
    findings: list[Finding] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    wants_retry: bool = False
    """The back end could not constrain or repair, so checking and retrying must stand in."""

    @property
    def shown_value(self) -> Any:
        return None if self.value is NO_VALUE else self.value

    def details(self, step: str, status: str, attempts: int) -> dict[str, Any]:
        """`steps.NAME`."""
        vote = self.vote or Vote(() if self.value is NO_VALUE else ((self.value, 1),), 1)
        return {
            "status": status,
            "value": skipped(step) if self.value is NO_VALUE else self.value,
            "text": skipped(step) if status == "skipped" else self.text,
            "attempts": attempts,
            "truncated": self.truncated,
            "samples": vote.samples if attempts else 0,
            "votes": {to_text(value): votes for value, votes in vote.tally},
            "agreement": vote.agreement,
        }


@dataclass(slots=True)
class Outcome:
    """How a step, or one item of it, settled."""

    status: StepStatus
    value: Any = NO_VALUE
    failures: tuple[Failure, ...] = ()
    draft: Draft | None = None
    attempts: int = 0
    items: "list[Outcome] | None" = None
    send_back: Correction | None = None
    """The step asks for its `retry.from` to be redone. The rest is how it ends otherwise."""

    def details(self, step: str) -> dict[str, Any]:
        """`steps.NAME`. Under `for_each`, all but the status are lists with an entry per item."""
        details = (self.draft or Draft()).details(step, self.status, self.attempts)
        if self.items is not None:
            each = [item.details(step) for item in self.items]
            details |= {key: [item[key] for item in each] for key in details.keys() - {"status"}}
        missing = None if self.status in ("failed", "error") else skipped(step)
        return details | {"value": missing if self.value is NO_VALUE else self.value}


class Ending(NamedTuple):
    """How a pass through a pipeline ended."""

    status: RowStatus
    outputs: dict[str, Any]
    failures: tuple[Failure, ...]
    skipped: tuple[str, ...] = ()
    """The outputs that are null because a step was skipped."""
