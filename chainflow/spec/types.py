"""The notation for types: `number`, `a | b`, `[TYPE]`, `{field: TYPE}`, `optional TYPE`."""

import re
from typing import Annotated, Any

from pydantic import PlainValidator, WithJsonSchema

from chainflow.errors import HintError, PipelineError, suggest
from chainflow.spec.reader import read_text
from chainflow.values import types

MAX_DEPTH = 32

NAMED = {
    "text": types.Text(),
    "number": types.Number(),
    "integer": types.Integer(),
    "boolean": types.Boolean(),
    "json": types.ValueType(),
}
_OTHER_NAMES = {"string": "text", "str": "text", "float": "number", "int": "integer"}
_FORMS = (
    "a type is text, number, integer, boolean, json, a | b, [TYPE], {field: TYPE} or optional TYPE"
)


def parse_type(notation: Any, depth: int = 0) -> types.ValueType:
    if depth > MAX_DEPTH:
        raise HintError(f"the type is nested more than {MAX_DEPTH} levels deep")
    if isinstance(notation, dict) and notation:
        return types.Record({name: parse_type(of, depth + 1) for name, of in notation.items()})
    if isinstance(notation, list):
        if len(notation) != 1:
            raise HintError("a list has one type of item, as in [text]", "a choice is a | b | c")
        return types.ListOf(parse_type(notation[0], depth + 1))
    if not isinstance(notation, str):
        raise HintError(f"{types.excerpt(notation)} is not a type", _FORMS)
    return _parse_text(notation.strip(), depth)


def _parse_text(notation: str, depth: int) -> types.ValueType:
    if re.match(r"optional\s+[^\s|]", notation):
        return types.Nullable(parse_type(notation.removeprefix("optional"), depth + 1))
    if notation.startswith(("[", "{")):  # YAML left it as text, because `optional` came first
        try:
            return parse_type(read_text(notation, "type").data, depth + 1)
        except PipelineError:
            raise HintError(f"{types.excerpt(notation)} is not a type", _FORMS) from None
    if "|" in notation:
        return _parse_choice([option.strip() for option in notation.split("|")])
    if notation in NAMED:
        return NAMED[notation]
    hint = suggest(_OTHER_NAMES.get(notation, notation), NAMED)
    raise HintError(f"unknown type '{notation}'", hint if hint.endswith("?") else _FORMS)


def _parse_choice(options: list[str]) -> types.Choice:
    if not all(options):
        raise HintError("a choice has an empty option", "write it as a | b | c")
    if len({option.casefold() for option in options}) < len(options):
        raise HintError("a choice names an option twice", "upper and lower case count as the same")
    if all(option in NAMED or option == "null" for option in options):
        hint = "for a value that may be null write `optional TYPE`; for any value, `json`"
        raise HintError("| separates fixed words, not types", hint)
    numeric = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", option) for option in options)
    return types.Choice({option: int(option) if numeric else option for option in options})


Type = Annotated[
    types.ValueType,
    PlainValidator(lambda notation: parse_type(notation)),
    WithJsonSchema({"type": ["string", "array", "object"], "examples": [*NAMED, "a | b"]}),
]
