"""One row's events as a graph of steps, each with only the work that counted in the end.

Attempts that were retried, samples that lost and steps that a `retry.from` took back fed nothing,
so they are left out. A nested pipeline's steps come before the step that called them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from chainflow.events import (
    Attempt,
    Call,
    Failure,
    Finding,
    Result,
    RunStarted,
    Sample,
    Scored,
    StepFinished,
    StepOutline,
)
from chainflow.model import Address

Place = tuple[Address | None, str]
"""A step in one pass through its pipeline: the address of the caller, and the step's path."""


@dataclass(frozen=True, eq=False)
class Work:
    """The last attempt at a step, or at one item of it."""

    attempt: Attempt
    call: Call | None
    """The model's reply that became the attempt's text."""

    @property
    def step(self) -> str:
        return self.attempt.address.step

    @property
    def item(self) -> int | None:
        """Its own item, or else that of the step which called its pipeline."""
        address: Address | None = self.attempt.address
        while address and address.item is None:
            address = address.within
        return address.item if address else None

    @property
    def text(self) -> str:
        return self.attempt.text

    @property
    def value(self) -> Any:
        return self.attempt.value

    def findings(self, *outcomes: str) -> list[Finding]:
        return [finding for finding in self.attempt.findings if finding.outcome in outcomes]


@dataclass(eq=False)
class Step:
    outline: StepOutline
    parents: list[str]
    works: list[Work] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.outline.name

    @property
    def asks_model(self) -> bool:
        return self.outline.kind in ("prompt", "complete")

    @property
    def has_own_work(self) -> bool:
        """False if it never ran, or only hands on what the steps of its pipeline made."""
        return bool(self.works) and self.outline.kind != "pipeline"

    @property
    def unchecked(self) -> bool:
        """A check that abstained has checked nothing."""
        return self.has_own_work and not all(work.findings("pass", "fail") for work in self.works)


class Record:
    def __init__(self, result: Result) -> None:
        header = result.trace[0]
        assert isinstance(header, RunStarted)
        self.result = result
        self.header = header
        self.steps = {step.name: step for step in _steps(header.steps)}
        """Each step comes after those that it needs."""
        scores = (event for event in result.trace if isinstance(event, Scored))
        self.miss = next((score for score in scores if not score.correct), None)
        self._failing: dict[tuple[str | None, int | None, str | None, str], Work] = {}
        for work in _Events(result, header).works(None):
            self.steps[work.step].works.append(work)
            for finding in work.findings("fail", "error"):
                for item, message in product({None, work.item}, {"", finding.message}):
                    self._failing.setdefault((work.step, item, finding.check, message), work)

    def work_of(self, failure: Failure) -> Work | None:
        """The attempt that a failure is about, if the step got as far as one."""
        place = failure.step, failure.item, failure.check
        return self._failing.get((*place, failure.message)) or self._failing.get((*place, ""))

    def lineage(self, names: Iterable[str]) -> list[Step]:
        """These steps and all that they depend on, in order."""
        found = set(names)
        for step in reversed(self.steps.values()):
            if step.name in found:
                found.update(step.parents)
        return [step for step in self.steps.values() if step.name in found]

    def descendants(self, name: str) -> list[str]:
        found = {name: None}
        for step in self.steps.values():
            if any(parent in found for parent in step.parents):
                found[step.name] = None
        return list(found)[1:]

    def parents(self, step: Step) -> list[Step]:
        return [self.steps[name] for name in step.parents]


def _by_caller(outlines: Iterable[StepOutline]) -> dict[str, list[StepOutline]]:
    groups = defaultdict(list)
    for outline in outlines:
        groups[outline.name.rpartition(".")[0]].append(outline)
    return groups


def _steps(outlines: Iterable[StepOutline]) -> Iterator[Step]:
    groups = _by_caller(outlines)

    def flatten(caller: str, given: tuple[str, ...]) -> Iterator[Step]:
        for outline in groups[caller]:
            needs = (*outline.needs, *given)  # any inner step may read what its caller was given
            yield from flatten(outline.name, needs)
            yield Step(outline, [*needs, *(inner.name for inner in groups[outline.name])])

    return flatten("", ())


class _Events:
    def __init__(self, result: Result, header: RunStarted) -> None:
        self._outlines = _by_caller(header.steps)
        self._attempts: dict[Place, dict[int | None, tuple[int, Attempt]]] = defaultdict(dict)
        self._finished: dict[Place, int] = {}
        self._calls: dict[Address, Call] = {}
        self._samples: dict[tuple[Address, str], Address] = {}
        for position, event in enumerate(result.trace):
            match event:
                case Attempt(address=at):
                    self._attempts[at.within, at.step][at.item] = position, event
                case StepFinished(address=at):
                    self._finished[at.within, at.step] = position
                case Call(address=at):
                    self._calls[at] = event
                case Sample(address=at):
                    self._samples.setdefault((replace(at, sample=0), event.text), at)

    def works(self, within: Address | None) -> Iterator[Work]:
        """Work counts only if it came after the last change to all that it depends on."""
        changed: dict[str, int] = {}
        for outline in self._outlines[within.step if within else ""]:
            place = within, outline.name
            since = max((changed[name] for name in outline.needs), default=0)
            attempts = sorted(self._attempts[place].items(), key=lambda entry: entry[0] or 0)
            current = {position: attempt for _, (position, attempt) in attempts if position > since}
            changed[outline.name] = max([since, self._finished.get(place, 0), *current])
            for attempt in current.values():
                winner = self._samples.get((attempt.address, attempt.text), attempt.address)
                yield from self.works(winner)
                yield Work(attempt, self._calls.get(winner))
