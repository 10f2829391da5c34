"""Run pydantic on part of a document, and turn its errors into located mistakes."""

from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from chainflow.errors import suggest
from chainflow.fields import Options, Surroundings
from chainflow.spec.document import Document, Where
from chainflow.values.types import excerpt

T = TypeVar("T", bound=Options)

_EXPECTED = {
    "model_type": "a mapping of settings",
    "dict_type": "a mapping, as in {name: ...}",
    "string_type": "text",
    "int_type": "a whole number",
}


def validate(
    model: type[T], data: Any, document: Document, where: Where, context: Surroundings
) -> T | None:
    """The settings at `where`. Wrong ones are reported and left out, so that loading can go on
    and find the other mistakes. None if nothing usable is left."""
    try:
        return model.model_validate(data, context=context)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    for error in errors:
        _report(error, model, document, where)
    wrong = {error["loc"][0] for error in errors if error["loc"]}
    if not (wrong and model.is_long_form(data)):
        return None
    try:
        rest = {key: value for key, value in data.items() if key not in wrong}
        return model.model_validate(rest, context=context)
    except ValidationError:
        return None


def _report(error: ErrorDetails, model: type[Options], document: Document, where: Where) -> None:
    inside = error["loc"]
    place = (*where, *inside)
    # A short form has no key of its own in the file, so name the one that the user wrote.
    written = (place[:n] for n in range(len(place), 0, -1) if place[:n] in document.places)
    key = next((part for part in reversed(next(written, place)) if isinstance(part, str)), "")
    cause = error.get("ctx", {}).get("error")
    if error["type"] == "extra_forbidden":
        hint = suggest(str(inside[-1]), _keys(model, inside[:-1]))
        document.report(place, f"unknown key '{inside[-1]}'", hint, at_key=True)
    elif error["type"] == "missing":
        document.report(place, f"'{inside[-1]}' is missing here", at_key=True)
    elif cause is not None:
        document.report(place, str(cause), getattr(cause, "hint", ""))
    else:
        rule = error["msg"].replace("Input should", "must").replace("String should", "must")
        rule = f"must be {_EXPECTED[error['type']]}" if error["type"] in _EXPECTED else rule
        given = excerpt(error["input"], 40)
        document.report(place, f"{repr(key) if key else 'the file'} {rule}, not {given}")


def _keys(model: type[Options], inside: Where) -> list[str]:
    """The keys that the settings at `inside` may have."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    if inside and (field := fields.get(str(inside[0]))):
        return _keys(next(_options_in(field.annotation), model), inside[1:])
    return list(fields)


def _options_in(annotation: Any) -> Iterator[type[Options]]:
    if isinstance(annotation, type) and issubclass(annotation, Options):
        yield annotation
    for argument in get_args(annotation):
        yield from _options_in(argument)
