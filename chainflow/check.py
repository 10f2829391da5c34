"""The check interface. The five built-in checks use nothing that a user's own check cannot."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from chainflow.fields import Function, ModelName, Options, Pattern, Schema, setting
from chainflow.templates import Expression, SkipError, Template

__all__ = [
    "Check",
    "Expression",
    "Function",
    "ModelName",
    "Pattern",
    "Repair",
    "Schema",
    "SkipError",
    "Subject",
    "Template",
    "Verdict",
    "Vote",
    "Watcher",
    "setting",
]


@dataclass(frozen=True, slots=True)
class Verdict:
    """What a check found. "abstain" means nothing to check, and "error" that the check broke."""

    outcome: Literal["pass", "fail", "abstain", "error"]
    message: str = ""
    span: tuple[int, int] | None = None
    """Where in `Subject.text`, as character offsets. The line is worked out from it."""
    feedback: str | None = None
    """What a retry is told instead of `message`, for when that would give the answer away."""

    def __post_init__(self) -> None:
        if self.outcome not in ("pass", "fail", "abstain", "error"):
            raise ValueError(f"an outcome is pass, fail, abstain or error, not {self.outcome!r}")
        if self.span is not None and [type(end) for end in self.span] != [int, int]:
            raise ValueError(f"a span is (start, end), not {self.span!r}")
        if not isinstance(self.message, str) or not isinstance(self.feedback, str | None):
            raise TypeError("a verdict's message and feedback are text")


@dataclass(frozen=True, slots=True)
class Vote:
    """The state of a vote among samples."""

    tally: tuple[tuple[Any, int], ...]
    """Each value with its votes: most votes first, and among equals the earliest first."""
    samples: int
    """Every sample counted, rejected ones included."""
    remaining: int = 0
    """How many more samples the cap allows."""

    @property
    def lead(self) -> int:
        """The votes of the leading value."""
        return self.tally[0][1] if self.tally else 0

    @property
    def runner_up(self) -> int:
        """The votes of the second value."""
        return self.tally[1][1] if len(self.tally) > 1 else 0

    @property
    def rejected(self) -> int:
        """Samples that cast no vote, because they gave no answer or failed a check."""
        return self.samples - sum(votes for _, votes in self.tally)

    @property
    def tied(self) -> bool:
        return self.lead == self.runner_up > 0

    @property
    def agreement(self) -> float:
        """The leader's share of all samples counted."""
        return self.lead / self.samples if self.samples else 0.0


@dataclass(frozen=True, slots=True)
class Subject:
    """What a check looks at."""

    text: str
    """The step's text, without any thinking."""
    value: Any
    """The typed value that was read from the text."""
    scope: Mapping[str, Any] = field(default_factory=dict)
    """The names that expressions and templates see. The step's own name is `value`."""
    reasoning: bool = False
    """Whether the text is free working, and the value was read from its conclusion."""
    vote: Vote | None = None
    """The finished vote, for a check that judges votes."""
    judge: Callable[[str, str | None], Awaitable[tuple[bool, str]]] | None = None
    """Asks a model (None: the step's own) a yes-or-no question. Gives the answer and the reply."""


@dataclass(frozen=True, slots=True)
class Repair:
    """Cut the reply at `start`, write `text` in place of what stood up to `end`, and go on."""

    start: int
    end: int
    text: str
    reason: str = ""


Watcher = Callable[[str, bool], Repair | None]
"""Given (the reply so far, whether it is finished) after each token, so it must be quick."""


class Check(Options):
    """A test of a step's result. The fields of a subclass are its settings in YAML."""

    def run(self, subject: Subject) -> Verdict | Awaitable[Verdict]:
        """Judge the subject. A plain `def` runs in a thread, an `async def` on the event loop."""
        raise NotImplementedError

    @property
    def judges_vote(self) -> bool:
        """True to run once on a vote's winner. Otherwise the check filters each sample."""
        return False

    @property
    def needs_samples(self) -> bool:
        """True if the check means nothing on a step that holds no vote."""
        return False

    def settled(self, vote: Vote) -> bool:
        """Whether a vote may stop here, as far as this check's verdict goes."""
        return True

    def watcher(self) -> Watcher | None:
        """A new watcher for one reply, if this check repairs text while the model writes it."""
        return None
