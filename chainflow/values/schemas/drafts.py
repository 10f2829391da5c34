"""jsonschema's validator for each draft, with the keywords replaced that it gets wrong for us.

Its own patterns run on `re`, with no time limit; its `multipleOf` divides floats; and its
`uniqueItems` takes quadratic time on objects.
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from fractions import Fraction
from typing import Any

import jsonschema
from jsonschema import ValidationError
from referencing import Resource
from referencing.jsonschema import lookup_recursive_ref, specification_with

from chainflow.values.schemas import limits
from chainflow.values.schemas.ecma import compiled
from chainflow.values.schemas.formats import format_checker

Validator = Any
"""jsonschema builds these classes at run time, and their protocol leaves out what keywords use."""

_Errors = Iterator[ValidationError]


def _pattern(validator: Validator, source: str, value: Any, schema: Any) -> _Errors:
    if isinstance(value, str) and not compiled(source).search(value):
        yield ValidationError(f"{value!r} does not match the pattern {source}")


def _pattern_properties(validator: Validator, rules: Any, value: Any, schema: Any) -> _Errors:
    if isinstance(value, dict):
        for source, rule in rules.items():
            for key in filter(compiled(source).search, value):
                yield from validator.descend(value[key], rule, path=key, schema_path=source)


def _additional_properties(validator: Validator, rule: Any, value: Any, schema: Any) -> _Errors:
    if isinstance(value, dict):
        others = [key for key in value if not _declares(schema, key)]
        yield from _check_others(validator, rule, value, others)


def _unevaluated_properties(validator: Validator, rule: Any, value: Any, schema: Any) -> _Errors:
    if isinstance(value, dict):
        applied = list(_applied_schemas(validator, value))
        if not any(
            "additionalProperties" in each
            or ("unevaluatedProperties" in each and each is not schema)
            for each in applied
        ):
            others = [key for key in value if not any(_declares(each, key) for each in applied)]
            yield from _check_others(validator, rule, value, others)


def _declares(schema: dict[str, Any], key: str) -> bool:
    limits.enforce()
    patterns = schema.get("patternProperties", ())
    return key in schema.get("properties", ()) or any(compiled(p).search(key) for p in patterns)


def _check_others(validator: Validator, rule: Any, value: Any, keys: Iterable[str]) -> _Errors:
    for key in keys:
        if rule is False:
            yield ValidationError(f"the property {key!r} is not allowed")
        else:
            yield from validator.descend(value[key], rule, path=key)


def _applied_schemas(validator: Validator, value: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The validator's schema, and all those under it that describe this same value."""
    schema, resolver = validator.schema, validator._resolver
    if isinstance(schema, bool):
        return
    yield schema
    keywords = schema.keys() & validator.VALIDATORS.keys()
    targets = [resolver.lookup(schema[key]) for key in keywords & {"$ref", "$dynamicRef"}]
    if "$recursiveRef" in keywords:
        targets.append(lookup_recursive_ref(resolver))
    for target in targets:
        yield from _applied_schemas(
            validator.evolve(schema=target.contents, _resolver=target.resolver), value
        )
    for branch in _applied_branches(validator, value):
        yield from _applied_schemas(validator.evolve(schema=branch), value)


def _applied_branches(validator: Validator, value: dict[str, Any]) -> Iterator[Any]:
    def holds(branch: Any) -> bool:
        return next(validator.descend(value, branch), None) is None

    schema = validator.schema
    # A branch that must hold counts even if it fails: its own error says more than "not allowed".
    yield from schema.get("allOf", ())
    yield from (rule for key, rule in schema.get("dependentSchemas", {}).items() if key in value)
    yield from filter(holds, [*schema.get("anyOf", ()), *schema.get("oneOf", ())])
    if "if" in schema:
        taken = ("if", "then") if holds(schema["if"]) else ("else",)
        yield from (schema[key] for key in taken if key in schema)


def _multiple_of(validator: Validator, step: float, value: Any, schema: Any) -> _Errors:
    if validator.is_type(value, "number"):
        endless = isinstance(value, float) and not math.isfinite(value)
        if endless or _as_written(value) % _as_written(step):
            yield ValidationError(f"{value!r} is not a multiple of {step}")


def _as_written(number: float) -> Fraction:
    return Fraction(str(number) if isinstance(number, float) else number)


def _unique_items(validator: Validator, unique: bool, value: Any, schema: Any) -> _Errors:
    if unique and isinstance(value, list):
        first_seen: dict[Hashable, int] = {}
        for index, item in enumerate(value):
            if (first := first_seen.setdefault(_identity(item), index)) != index:
                yield ValidationError(f"repeats item {first}, but items must differ", path=[index])


def _identity(value: Any) -> Hashable:
    """Equal for equal JSON values: 1 is 1.0, but not true."""
    if isinstance(value, dict | list):
        limits.enforce()
        members = value.items() if isinstance(value, dict) else enumerate(value)
        return isinstance(value, dict), frozenset([(key, _identity(each)) for key, each in members])
    return isinstance(value, bool), value


_REPLACED = {
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "unevaluatedProperties": _unevaluated_properties,
    "multipleOf": _multiple_of,
    "divisibleBy": _multiple_of,
    "uniqueItems": _unique_items,
}


def _extend(stock: Validator) -> Validator:
    keywords = {name: check for name, check in _REPLACED.items() if name in stock.VALIDATORS}
    if "dependencies" not in stock.VALIDATORS:  # renamed in 2019, but still written and meant
        keywords["dependencies"] = jsonschema.Draft7Validator.VALIDATORS["dependencies"]
    formats = format_checker(draft3=stock is jsonschema.Draft3Validator)
    draft = jsonschema.validators.extend(stock, keywords, format_checker=formats)  # type: ignore[no-untyped-call]
    draft.evolve = _evolve
    return draft


def _evolve(self: Validator, *, schema: Any, _resolver: Any = None) -> Validator:
    """Step into a subschema. jsonschema's own would return to a stock class at a `$schema`."""
    limits.enforce()
    draft = declared_draft(schema) or type(self)
    resolver = _resolver or self._resolver.in_subresource(as_resource(schema, type(self)))
    return draft(schema, format_checker=self.format_checker, _resolver=resolver)


DRAFTS: dict[str, Validator] = {
    "2020-12": _extend(jsonschema.Draft202012Validator),
    "2019-09": _extend(jsonschema.Draft201909Validator),
    "draft-07": _extend(jsonschema.Draft7Validator),
    "draft-06": _extend(jsonschema.Draft6Validator),
    "draft-04": _extend(jsonschema.Draft4Validator),
    "draft-03": _extend(jsonschema.Draft3Validator),
}
"""Newest first, by the part of a `$schema` address that tells them apart."""


def as_resource(schema: Any, draft: Validator) -> Resource[Any]:
    """A schema as the resolver sees it: the draft says which keyword holds its address."""
    return specification_with(draft.META_SCHEMA["$schema"]).create_resource(schema)


def declared_draft(schema: Any) -> Validator | None:
    """The draft that a schema names, forgiving http for https and the like."""
    address = schema.get("$schema") if isinstance(schema, dict) else None
    if not isinstance(address, str):
        return None
    return next((draft for name, draft in DRAFTS.items() if f"/{name}/" in address), None)
