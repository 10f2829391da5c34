"""Check a schema document, choose its draft and build its validator.

The metaschema alone lets through faults that would surface only on some later value: dangling
references, bad patterns and endless loops. So every part that a value can reach is visited here.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from jsonschema.exceptions import UndefinedTypeCheck
from jsonschema_specifications import REGISTRY as METASCHEMAS  # type: ignore[import-untyped]
from referencing.exceptions import Unresolvable

from chainflow.values.exact import MAX_DEPTH
from chainflow.values.schemas.drafts import DRAFTS, Validator, as_resource, declared_draft
from chainflow.values.schemas.ecma import compiled
from chainflow.values.schemas.limits import MAX_VALUES, SchemaLimitError, time_limit
from chainflow.values.schemas.messages import at, most_telling

_Path = tuple[str | int, ...]

# How the resolver meets a pointer through a scalar, or a malformed neighbour.
_MALFORMED = (ValueError, TypeError, AttributeError)
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_ON_SAME_VALUE = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("dependencies", "dependentSchemas", "extends", "type", "disallow"),
}
_ON_MEMBERS = {
    *("properties", "patternProperties", "additionalProperties", "unevaluatedProperties"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "propertyNames"),
}
_BY_NAME = {"properties", "patternProperties", "dependencies", "dependentSchemas"}
_READ_BY_A_SIBLING = {"then": "if", "else": "if"}
_NEWER_KEYWORDS = DRAFTS["2020-12"].VALIDATORS.keys() - {
    *("exclusiveMinimum", "exclusiveMaximum", "required")  # old drafts read these from a sibling
}


def load(document: Any) -> Validator:
    """The validator for a document. With no known `$schema`, the newest draft that it fits."""
    paths: dict[int, _Path] = {}
    schema = _copy(document, (), paths, iter(range(MAX_VALUES)))
    if not isinstance(schema, dict | bool):
        raise ValueError("a schema must be a mapping of keywords, such as {type: object}")
    try:
        with time_limit():
            return _build(schema, paths)
    except SchemaLimitError:
        raise ValueError("the schema is too large, or nested too deeply, to check") from None


def _build(schema: Any, paths: dict[int, _Path]) -> Validator:
    declared = declared_draft(schema)
    faults = []
    for draft in [declared] if declared else DRAFTS.values():
        try:
            return _Inspection(paths, guessed=not declared).build(schema, draft)
        except ValueError as fault:
            faults.append(fault)
    raise faults[0]


def _copy(value: Any, path: _Path, paths: dict[int, _Path], allowance: Iterator[int]) -> Any:
    """A copy that is plain JSON and shares no part, so that each object has one path."""
    if next(allowance, None) is None:
        raise ValueError(f"the schema holds more than {MAX_VALUES:,} values")
    if len(path) > MAX_DEPTH:
        raise ValueError(f"the schema contains itself, or is nested over {MAX_DEPTH} levels deep")
    if isinstance(value, list | tuple):
        return [_copy(item, (*path, n), paths, allowance) for n, item in enumerate(value)]
    if isinstance(value, dict):
        if odd := [key for key in value if not isinstance(key, str)]:
            raise ValueError(at(path, f"the key {odd[0]!r} must be text: put it in quotes"))
        copy = {key: _copy(item, (*path, key), paths, allowance) for key, item in value.items()}
        paths[id(copy)] = path
        return copy
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError(at(path, f"{value!r} is not a JSON value"))


class _Part(NamedTuple):
    """A subschema, with what is needed to read it."""

    schema: Any
    draft: Validator
    resolver: Any


class _Inspection:
    """One attempt to read a document as one draft."""

    def __init__(self, paths: dict[int, _Path], *, guessed: bool) -> None:
        self._paths = paths
        self._guessed = guessed
        self._conforming: set[int] = set()

    def build(self, schema: Any, draft: Validator) -> Validator:
        if isinstance(schema, dict):
            self._check_against_metaschema(schema, draft)
        resolver = _resolver(schema, draft)
        self._visit_all(_Part(schema, draft, resolver))
        return draft(schema, format_checker=draft.FORMAT_CHECKER, _resolver=resolver)

    def _visit_all(self, root: _Part) -> None:
        on_same_value: dict[int, list[int]] = {}
        waiting = [root]
        while waiting:
            part = waiting.pop()
            # Booleans and the metaschemas have no path, and need no visit.
            if id(part.schema) in self._paths and id(part.schema) not in on_same_value:
                children = list(self._visit(part))
                waiting += [child for _, child in children]
                on_same_value[id(part.schema)] = [
                    id(child.schema) for keyword, child in children if keyword not in _ON_MEMBERS
                ]
        try:
            TopologicalSorter(on_same_value).prepare()
        except CycleError as cycle:
            cause = "the schema refers to itself without moving into a property or an item"
            raise ValueError(at(self._paths[cycle.args[1][0]], cause)) from None

    def _visit(self, part: _Part) -> Iterator[tuple[str, _Part]]:
        for keyword, rule in part.schema.items():
            try:
                self._check_keyword(keyword, rule, part.draft)
                if _READ_BY_A_SIBLING.get(keyword, keyword) not in part.draft.VALIDATORS:
                    continue
                target = _follow(rule, part) if keyword in _REFERENCES else None
            except ValueError as fault:
                raise ValueError(at((*self._paths[id(part.schema)], keyword), str(fault))) from None
            if target:
                # It may lie where the metaschema does not look, as under "components".
                self._check_against_metaschema(target.schema, target.draft)
                yield keyword, target
            for schema in _subschemas(keyword, rule):
                yield keyword, self._enter(schema, part)

    def _enter(self, schema: dict[str, Any], parent: _Part) -> _Part:
        draft = declared_draft(schema) or parent.draft
        if draft is parent.draft:
            self._conforming.add(id(schema))
        self._check_against_metaschema(schema, draft)
        return _Part(
            schema, draft, parent.resolver.in_subresource(as_resource(schema, parent.draft))
        )

    def _check_keyword(self, keyword: str, rule: Any, draft: Validator) -> None:
        if self._guessed and keyword in _NEWER_KEYWORDS and keyword not in draft.VALIDATORS:
            raise ValueError("this draft would ignore the keyword")
        if keyword == "pattern":
            compiled(rule)
        elif keyword == "patternProperties":
            for source in rule:
                compiled(source)
        elif keyword in ("type", "disallow") and draft is DRAFTS["draft-03"]:
            _check_draft3_types(rule if isinstance(rule, list) else [rule])

    def _check_against_metaschema(self, schema: Any, draft: Validator) -> None:
        if id(schema) in self._paths and id(schema) not in self._conforming:
            self._conforming.add(id(schema))
            errors = draft(draft.META_SCHEMA, registry=METASCHEMAS).iter_errors(schema)
            if problem := most_telling(errors, within=self._paths[id(schema)]):
                raise ValueError(problem)


def _resolver(schema: Any, draft: Validator) -> Any:
    """Its registry holds the metaschemas, and has no means to retrieve anything else."""
    root, registry = as_resource(schema, draft), METASCHEMAS
    # Find the anchors once, or each reference to one would search the whole document anew.
    with suppress(*_MALFORMED):
        registry = registry.with_resource(root.id() or "", root).crawl()
    return registry.resolver_with_root(root)


def _subschemas(keyword: str, rule: Any) -> list[dict[str, Any]]:
    if keyword not in _ON_SAME_VALUE and keyword not in _ON_MEMBERS:
        return []
    members = rule.values() if keyword in _BY_NAME else rule if isinstance(rule, list) else [rule]
    return [member for member in members if isinstance(member, dict)]


def _follow(reference: Any, part: _Part) -> _Part:
    try:
        target = part.resolver.lookup(reference)
    except (Unresolvable, *_MALFORMED):
        remote = "" if str(reference).startswith("#") else "; other files are never fetched"
        raise ValueError(f"{reference!r} is not found in this schema{remote}") from None
    if not isinstance(target.contents, dict | bool):
        raise ValueError(f"{reference!r} points to something that is no schema")
    return _Part(target.contents, declared_draft(target.contents) or part.draft, target.resolver)


def _check_draft3_types(types: list[Any]) -> None:
    """Draft 3's metaschema allows any name, but a value cannot be checked against it."""
    for name in (each for each in types if isinstance(each, str)):
        try:
            DRAFTS["draft-03"].TYPE_CHECKER.is_type(None, name)
        except UndefinedTypeCheck:
            raise ValueError(f"{name!r} is not a type") from None
