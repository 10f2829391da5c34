"""`--set`: a plan in which one step gives a fixed value.

The step keeps its checks, but a failure only flags the row: the point is to see what follows.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from chainflow.errors import InputError, suggest
from chainflow.plan import Node, Plan
from chainflow.spec.models import Step
from chainflow.values.types import ListOf, ValueType

_JSON = ValueType()


@dataclass(frozen=True)
class _Fixed:
    """Stands where a step has an expression."""

    evaluate: Callable[[Mapping[str, Any]], Any]


def with_replaced(plan: Plan, path: str, text: str, was_text: bool) -> Plan:
    """`was_text` says how to read `text` for a step that declares no output type."""
    if path not in (names := [outline.name for outline in plan.outline]):
        raise InputError(f"{plan.name} has no step '{path}'; {suggest(path, names)}")
    try:
        return _replace_in(plan, path, text, was_text)
    except ValueError as error:
        raise InputError(f"cannot set '{path}': {error}") from None


def _replace_in(plan: Plan, path: str, text: str, was_text: bool) -> Plan:
    name, _, inner = path.partition(".")
    node = plan.nodes[name]
    if inner and node.nested:
        node = replace(node, nested=_replace_in(node.nested, inner, text, was_text))
    else:
        node = _fixed(node, _read(node, text, was_text))
    return replace(plan, nodes={**plan.nodes, name: node})


def _read(node: Node, text: str, was_text: bool) -> Any:
    """The typed value. For a reasoning step it is the text, once that is seen to state one."""
    if node.step.for_each:
        try:
            items = ListOf(_JSON).parse(text)
        except ValueError:
            raise ValueError("it has `for_each`, so give a JSON list of its values") from None
        return [_typed(node, item) for item in items]
    if node.type is None and not was_text:
        with suppress(ValueError):
            return _JSON.parse(text)
    return node.type.parse(text) if node.type and not node.step.reasoning else _typed(node, text)


def _typed(node: Node, given: Any) -> Any:
    if node.type and node.step.reasoning and isinstance(given, str):
        node.type.read(given, reasoning=True)
        return given
    return node.type.accept(given) if node.type else given


def _fixed(node: Node, value: Any) -> Node:
    step: dict[str, Any] = {"reasoning": node.step.reasoning, "on_fail": "flag"}
    checks = [replace(c, on_fail=None) for c in node.checks if not c.check.needs_samples]
    if node.step.for_each:
        step |= {"for_each": _Fixed(lambda _: value), "value": _Fixed(lambda scope: scope["item"])}
        checks = []  # they may read `item`, and these values belong to none
    else:
        step |= {"value": _Fixed(lambda _: value)}
    return replace(
        node,
        kind="value",
        step=Step.model_construct(**step),
        type=node.type if node.step.reasoning else None,
        checks=tuple(checks),
        nested=None,
    )
