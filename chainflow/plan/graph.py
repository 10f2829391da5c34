"""The plan: everything that the executor needs, worked out once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx

from chainflow.errors import InputError
from chainflow.events import StepOutline
from chainflow.plan.similarity import Similarity
from chainflow.spec.checks import NamedCheck
from chainflow.spec.document import Document
from chainflow.spec.folder import Folder
from chainflow.spec.models import Fallback, Input, Limits, Step
from chainflow.templates import Expression
from chainflow.values.exact import to_plain
from chainflow.values.types import ValueType


@dataclass(frozen=True)
class Reads:
    """What some templates and expressions refer to, apart from inputs."""

    values: frozenset[str] = frozenset()
    """Steps whose value is used."""
    details: frozenset[str] = frozenset()
    """Steps used as `steps.NAME`."""
    locals: frozenset[str] = frozenset()
    """Names that the executor provides, such as `item` and `format`."""

    @property
    def steps(self) -> frozenset[str]:
        return self.values | self.details

    def __or__(self, other: "Reads") -> "Reads":
        return Reads(
            self.values | other.values, self.details | other.details, self.locals | other.locals
        )


class Shot(NamedTuple):
    """One example, rendered through its step's template."""

    prompt: str
    reply: str
    pieces: tuple[tuple[str, bool], ...] | None = None
    """For a row of a table, the prompt as `Template.pieces` gives it. The rest is the author's."""


@dataclass(frozen=True)
class Node:
    """One step, with the pipeline's defaults applied."""

    name: str
    kind: str
    step: Step
    type: ValueType | None
    checks: tuple[NamedCheck, ...]
    line: int | None
    reads: Reads = Reads()
    parents: tuple[str, ...] = ()
    places_feedback: bool = False
    """Whether the author put `feedback` in the step, so that a retry adds none of its own."""
    shots: tuple[Shot, ...] = ()
    nested: "Plan | None" = None

    @property
    def has_fallback(self) -> bool:
        policies = self.step.on_fail, *(named.on_fail for named in self.checks)
        return any(isinstance(policy, Fallback) for policy in policies)

    @cached_property
    def format(self) -> str:
        """The value of `format` in its templates."""
        return self.type.format(self.step.reasoning) if self.type else ""

    @cached_property
    def similarity(self) -> Similarity:
        return Similarity([shot.prompt for shot in self.shots])

    @cached_property
    def size(self) -> int:
        """How many steps this is, with those of a nested pipeline."""
        return 1 + sum(node.size for node in self.nested.nodes.values()) if self.nested else 1


class Output(NamedTuple):
    expression: Expression
    reads: Reads


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """A loaded pipeline. It never changes, so any number of runs can share it."""

    name: str
    path: Path | None
    source: str
    description: str
    model: str | None
    inputs: Mapping[str, Input]
    limits: Limits
    nodes: Mapping[str, Node]
    """In an order in which each step comes after those that it needs."""
    graph: "nx.DiGraph[str]"
    children: Mapping[str, tuple[str, ...]]
    outputs: Mapping[str, Output]
    files: Mapping[str, str] = field(default_factory=dict)
    """The text of the pipeline and of every file that it names."""
    fingerprint: str = ""
    """Changes whenever the text of one of `files` does."""
    folder: Path | None = None
    """What the paths in the pipeline are relative to."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The changes that were made to its file as it was loaded."""
    origin: tuple[Document, Folder] | None = None
    """What it takes to build this plan again on another machine."""

    def __repr__(self) -> str:
        return f"<Plan {self.name}: {', '.join(self.nodes)}>"

    @cached_property
    def outline(self) -> tuple[StepOutline, ...]:
        """Every step, nested ones included, as a trace records it."""
        return tuple(self._outline(""))

    @cached_property
    def output_steps(self) -> dict[str, tuple[str, ...]]:
        return {name: tuple(sorted(output.reads.steps)) for name, output in self.outputs.items()}

    def _outline(self, prefix: str) -> Iterator[StepOutline]:
        for name, node in self.nodes.items():
            needs = tuple(prefix + parent for parent in node.parents)
            checks = tuple(named.name for named in node.checks)
            file = str(self.path or self.name)
            yield StepOutline(prefix + name, node.kind, needs, checks, file, node.line)
            if node.nested:
                yield from node.nested._outline(f"{prefix}{name}.")

    @cached_property
    def required_inputs(self) -> list[str]:
        return [name for name, declared in self.inputs.items() if not declared.is_optional]

    def downstream(self, step: str) -> set[str]:
        """A step, and all that depend on it."""
        return nx.descendants(self.graph, step) | {step}

    def bind(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The typed value of each input. Raises InputError. Other keys in `given` are left out."""
        if not isinstance(given, Mapping):
            raise InputError(f"inputs are a mapping of names to values, not {type(given).__name__}")
        values = {}
        for name, declared in self.inputs.items():
            try:
                if name not in given:
                    self._allow_missing(name, given)
                if given.get(name) is not None or name in self.required_inputs:
                    values[name] = declared.type.accept(to_plain(given[name]))
                else:
                    values[name] = declared.default
            except ValueError as error:
                raise InputError(f"input '{name}': {error}") from None
        return values

    def _allow_missing(self, name: str, given: Mapping[str, Any]) -> None:
        """A misspelt name must not fall back on the default unnoticed."""
        required = name in self.required_inputs
        for other in (str(key) for key in given if key not in self.inputs):
            # Only a plain typo if the input may be left out: `content` is no slip for `context`.
            typed, meant = other.strip().lower(), name.lower()
            is_near = get_close_matches(typed, [meant], cutoff=0.6 if required else 0.9)
            if is_near or sorted(typed) == sorted(meant):
                raise InputError(f"there is no input '{other}'; did you mean '{name}'?")
        if required:
            raise InputError(f"the input '{name}' is missing")
