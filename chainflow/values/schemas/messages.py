"""Put the most telling violation into one short line, for a user or a model to act on."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from jsonschema import ValidationError

_ERRORS_WEIGHED = 50


def most_telling(errors: Iterable[ValidationError], within: Iterable[str | int] = ()) -> str | None:
    """The outermost error, as "path: cause", or None if there is none."""
    found = list(islice(errors, _ERRORS_WEIGHED))
    if not found:
        return None
    error = _outermost(found)
    while error.context and (branch := _intended_branch(error)):
        error = _outermost(branch)
    return at((*within, *error.absolute_path), _shorten(_cause(error), 240))


def at(path: Iterable[str | int], message: str) -> str:
    """A message with its place in front, as in "items[0].amount: ..."."""
    place = "".join(map(_step, path)).removeprefix(".")
    return f"{_shorten(place, 160)}: {message}" if place else message


def _step(key: str | int) -> str:
    plain = isinstance(key, str) and key.lstrip("$").replace("-", "_").isidentifier()
    return f".{key}" if plain else f"[{key!r}]"


def _outermost(errors: Sequence[ValidationError]) -> ValidationError:
    return min(errors, key=lambda error: (len(error.path), error.validator != "type"))


def _intended_branch(error: ValidationError) -> list[ValidationError]:
    """The errors of the alternative that the value came closest to, if it came close to any."""
    branches = defaultdict(list)
    for each in error.context:
        branches[each.relative_schema_path[0] if each.relative_schema_path else None].append(each)
    plausible = [errors for errors in branches.values() if not any(map(_rules_out, errors))]
    return min(
        plausible, key=lambda errors: (any(map(_is_wrong_tag, errors)), len(errors)), default=[]
    )


def _rules_out(error: ValidationError) -> bool:
    return not error.path and error.validator in ("type", "const", "enum", None)


def _is_wrong_tag(error: ValidationError) -> bool:
    return len(error.path) == 1 and error.validator in ("const", "enum")


def _cause(error: ValidationError) -> str:
    shown = _show(error.instance)
    if error.context:
        wanted = dict.fromkeys(_wanted(each) for each in error.context if _rules_out(each))
        return f"{shown} is not {' or '.join(filter(None, wanted)) or 'allowed'}"
    match error.validator:
        case "const" | "enum":
            return f"{shown} is not {_wanted(error)}"
        case (
            "minLength" | "minItems" | "minProperties" | "maxLength" | "maxItems" | "maxProperties"
        ):
            size = len(error.instance)  # type: ignore[arg-type]
            return f"{shown} has length {size}, but {error.validator} is {error.validator_value}"
        case "oneOf":
            return f"{shown} fits more than one of the alternatives in oneOf"
        case None:
            return f"{shown} is not allowed"
    rest = error.message.removeprefix(repr(error.instance))
    return rest if rest == error.message else shown + rest


def _wanted(error: ValidationError) -> str:
    rule = error.validator_value
    options = ", ".join(map(_show, rule if isinstance(rule, list) else [rule]))
    phrases = {"type": f"of type {options}", "enum": f"one of {options}", "const": _show(rule)}
    return phrases.get(str(error.validator), "")


def _show(value: object) -> str:
    """Spelled as JSON, which is what the model writes, but with a lone string in single quotes."""
    if isinstance(value, str):
        return repr(_shorten(value, 60))
    return _shorten(json.dumps(value, ensure_ascii=False, default=str), 60)


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."
