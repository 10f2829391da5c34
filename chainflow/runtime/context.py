"""What a running step is surrounded by: a run, a row of it, and one pipeline's frame in the row."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from chainflow.events import Call, Event, FunctionCall, RunStarted, Usage
from chainflow.model import Address, Backend, Request
from chainflow.plan import Plan
from chainflow.runtime.budget import Budget
from chainflow.runtime.outcome import Ending
from chainflow.spec.models import Retry


class Models(Protocol):
    def choose(self, of_step: str | None, of_pipeline: str | None) -> str:
        """The spec of the model to use, after any override."""

    async def open(self, spec: str) -> Backend:
        """The model, loaded if it was not yet."""


@dataclass(frozen=True, slots=True)
class Past:
    """An earlier run to draw on. Resuming, replaying and probing all work through this.

    A call is answered from the record when both its address and its request match. Seeds could
    not do that job, because logits vary with the shape of a batch.
    """

    events: Callable[[int], Iterable[Event]]
    """What was recorded for a row."""
    may_call_models: bool = True
    may_cause_effects: bool = False
    """Whether a `python` step that is not `pure` may be called when the record has no answer."""
    vary: Callable[[Request], Request] = lambda request: request
    """Applied to each request that the record has no answer to."""


@dataclass(slots=True)
class Run:
    """What all the rows of one call share."""

    plan: Plan
    models: Models
    header: RunStarted
    folder: Path | None = None
    past: Past | None = None
    listeners: list[Callable[[Event], None]] = field(default_factory=list)
    on_token: Callable[[Event], None] | None = None
    """Called from a back end's thread."""
    began: float = field(default_factory=time.perf_counter)
    rows: int | None = None
    """How many rows the run came to, where its record may hold more."""
    identity: object = field(default_factory=object)

    @property
    def seed(self) -> int:
        return self.header.seed

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def now(self) -> float:
        return time.perf_counter() - self.began


@dataclass(slots=True)
class Row:
    run: Run
    index: int
    events: list[Event] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    turns: Counter[str] = field(default_factory=Counter)
    """How many requests each step has made."""
    began: float = field(default_factory=time.perf_counter)
    recorded: dict[tuple[Address, str], Call | FunctionCall] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for event in self.run.past.events(self.index) if self.run.past else ():
            if isinstance(event, Call | FunctionCall):
                self.recorded[event.address, event.request] = event

    def emit(self, event: Event) -> None:
        self.events.append(event)
        self.run.emit(event)


@dataclass(slots=True)
class Frame:
    """One pass through one pipeline. A nested pipeline gets a new frame each time it is called."""

    row: Row
    plan: Plan
    budget: Budget
    model: str | None
    run_nested: Callable[["Frame", Plan, dict[str, Any], Address, Retry | None], Awaitable[Ending]]
    within: Address | None = None
    retry: Retry | None = None
    """Set when the calling step is retried or voted on, so that the models inside sample."""
    latest: dict[tuple[str, int | None], tuple[int, str]] = field(default_factory=dict)
    """The number and text of the last attempt at each step and item. It outlives a redo."""
    redos: Counter[str] = field(default_factory=Counter)
    """How often each step has sent work back."""

    def path(self, step: str) -> str:
        return f"{self.within.step}.{step}" if self.within else step

    def address(self, step: str, item: int | None, attempt: int) -> Address:
        return Address(self.row.index, self.path(step), item, attempt, 0, self.within)
