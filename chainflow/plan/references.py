"""Resolve the names in templates and expressions. Each one is an input, a step or a mistake."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from chainflow.errors import suggest
from chainflow.fields import Options
from chainflow.plan.graph import Reads
from chainflow.spec.document import Document, Where
from chainflow.templates import Code, Expression
from chainflow.values.types import Choice, Record, ValueType, excerpt

DETAILS = ("value", "text", "status", "attempts", "truncated", "samples", "votes", "agreement")

_ONLY_WITH = {"item": "for_each", "previous": "for_each", "sample": "samples"}


def code_in(settings: Any, where: Where) -> Iterator[tuple[Where, Code]]:
    """Every template and expression in some settings, with its place."""
    if isinstance(settings, Code):
        yield where, settings
    elif isinstance(settings, Options):
        for name, field in type(settings).model_fields.items():
            yield from code_in(getattr(settings, name), (*where, field.alias or name))
    elif isinstance(settings, Mapping):
        for key, value in settings.items():
            yield from code_in(value, (*where, key))
    elif isinstance(settings, list | tuple):
        for index, value in enumerate(settings):
            yield from code_in(value, (*where, index))


def _is_condition(place: Where) -> bool:
    match place:
        case ("steps", _, "when") | (*_, "checks", int(), _, "assert"):
            return True
    return False


@dataclass
class Names:
    """The names of one pipeline. A type is None where none was declared."""

    document: Document
    inputs: Mapping[str, ValueType | None]
    steps: Mapping[str, ValueType | None]
    defaults: Mapping[str, Any]
    """Of the inputs that may be left out."""
    have_fallbacks: Collection[str]
    """The steps whose value need not be of their type."""

    def __post_init__(self) -> None:
        self.unused_inputs = set(self.inputs)

    def type_of(self, name: str) -> ValueType | None:
        return self.steps[name] if name in self.steps else self.inputs.get(name)

    def resolve(self, settings: Any, where: Where, provided: Collection[str] = ()) -> Reads:
        """What `settings` refer to. The author's own names win over the `provided` ones."""
        values, details, local = set(), set(), set()
        for place, code in code_in(settings, where):
            self._check_choices(place, code)
            for name, *fields in code.paths:
                if name == "steps":
                    details |= self._details(place, fields)
                elif name in self.steps:
                    values.add(name)
                    self._check_fields(place, name, self.steps[name], fields)
                elif name in self.inputs:
                    self.unused_inputs.discard(name)
                    self._check_fields(place, name, self.inputs[name], fields)
                elif name in provided:
                    local.add(name)
                elif name in code.required:
                    hint = self._hint(name, code, provided)
                    self.document.report(place, f"unknown name '{name}'", hint, word=name)
        return Reads(frozenset(values), frozenset(details), frozenset(local))

    def _check_choices(self, place: Where, code: Code) -> None:
        """A test that could only ever go one way would take the wrong branch unnoticed."""
        conditions = code.conditions + (code.deciders if _is_condition(place) else ())
        for path in dict.fromkeys(conditions):
            if (values := self._choices(path)) and all(values):
                name = ".".join(path)
                message = f"'{name}' always counts as true, even when it is {excerpt(values[-1])}"
                hint = f"write {name} == {excerpt(values[0])}, or make it a `boolean`"
                hint += f"; `{name} is defined` tests whether it ran" * (name in self.steps)
                self.document.report(place, message, hint, word=path[0])
        for path, constant in code.comparisons:
            if (values := self._choices(path)) and constant not in (*values, None):
                message = f"'{'.'.join(path)}' is never {excerpt(constant)}"
                near = get_close_matches(str(constant).lower(), map(excerpt, values), 1, 0.5)
                hint = f"did you mean {near[0]}?" if near else f"it is one of {excerpt(values)}"
                self.document.report(place, message, hint, word=str(constant))

    def _choices(self, path: tuple[str, ...]) -> list[Any]:
        """All that a value can be. Empty unless it is one of a few."""
        name, *fields = path
        kind = self.type_of(name)
        for field in fields:
            kind = kind.fields.get(field) if isinstance(kind, Record) else None
        may_be_null = name in self.defaults and self.defaults[name] is None
        if not isinstance(kind, Choice) or may_be_null or name in self.have_fallbacks:
            return []
        return list(dict.fromkeys(kind.meanings.values()))

    def _hint(self, name: str, code: Code, provided: Collection[str]) -> str:
        if name in _ONLY_WITH:
            return f"`{name}` exists only inside a step that has `{_ONLY_WITH[name]}`"
        hint = suggest(name, [*self.inputs, *self.steps, *provided])
        if hint.endswith("?"):
            return hint
        if isinstance(code, Expression):
            return f"declare it under `inputs`, or for fixed text write '\"{name}\"'"
        return "; ".join(filter(None, ("declare it under `inputs`", hint and f"or {hint}")))

    def _details(self, place: Where, fields: list[str]) -> set[str]:
        if not fields:
            hint = "write steps.NAME.text, or another of its details"
            self.document.report(place, "`steps` needs the name of a step", hint, word="steps")
        elif fields[0] not in self.steps:
            hint = suggest(fields[0], self.steps)
            self.document.report(place, f"unknown step '{fields[0]}'", hint, word=fields[0])
        elif fields[1:] and fields[1] not in DETAILS:
            hint = suggest(fields[1], DETAILS)
            self.document.report(place, f"a step has no '{fields[1]}'", hint, word=fields[1])
        else:
            return {fields[0]}
        return set()

    def _check_fields(
        self, place: Where, owner: str, kind: ValueType | None, fields: list[str]
    ) -> None:
        for field in fields:
            kind = kind and kind.core
            if isinstance(kind, Record) and field in kind.fields:
                owner, kind = f"{owner}.{field}", kind.fields[field]
                continue
            if isinstance(kind, Record):
                hint = suggest(field, kind.fields)
            elif kind and (kind.pattern or kind.noun == "text"):
                hint = f"it is {kind.noun}"
                hint += f"; did you mean 'steps.{owner}.{field}'?" if field in DETAILS else ""
            else:
                return
            self.document.report(place, f"'{owner}' has no field '{field}'", hint, word=field)
            return
