"""Where the bad value first appeared: follow it back for as long as it was only copied."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from chainflow.diagnosis.record import Step, Work
from chainflow.diagnosis.symptom import Symptom
from chainflow.diagnosis.working import Working, numbers_in
from chainflow.values.compare import answer_key
from chainflow.values.exact import is_number, to_text
from chainflow.values.types import excerpt

FORM_CHECKS = ("output", "regex", "schema")
"""They judge what a value looks like, not whether it is true."""


@dataclass(frozen=True)
class Source:
    value: Any
    step: Step
    work: Work
    copiers: tuple[str, ...]
    """The steps that handed the value on unchanged."""
    malformed: bool
    """The value is bad in itself, whatever it was made from."""


def find_source(symptom: Symptom) -> Source | None:
    work, record = symptom.work, symptom.record
    if work is None:
        return None
    part = _rejected_part(symptom, work)
    whole = work.text if work.value is None else work.value
    value = whole if part is None else part
    malformed = part is not None and symptom.failure.check in FORM_CHECKS
    inputs = to_text(record.result.inputs)
    # To pick a value out of prose is a choice, unless there was no right way for it to get there.
    anywhere = malformed or (isinstance(value, str) and not _mentions(inputs, value))
    step, copiers = record.steps[work.step], []
    while holders := [
        (parent, earlier)
        for parent in record.parents(step)
        for earlier in parent.works
        if states(earlier, value, listed=not step.asks_model or work.item is not None)
        or (malformed and _mentions(earlier.text, value))
        or (anywhere and isinstance(earlier.value, str) and _mentions(earlier.text, value))
    ]:
        copiers.append(step.name)
        step, work = holders[0]
    return Source(value, step, work, tuple(copiers), malformed)


def states(work: Work, value: Any, *, listed: bool) -> bool:
    """Whether the value is the work's own, one of its fields, or the conclusion of its prose.

    `listed` also looks among a list's items. A model that picks one of those has made a choice.
    """
    key = answer_key(value)
    if any(answer_key(part) == key for part in _parts(work.value, listed=listed)):
        return True
    if not (isinstance(work.value, str) and is_number(key)):
        return False
    return Working(work).conclusions == numbers_in(to_text(key))


def _rejected_part(symptom: Symptom, work: Work) -> Any:
    """The piece of the value that the check marked or quoted, if it did."""
    failure = symptom.failure
    if failure.check == "calculator":
        return None
    if symptom.span and (marked := work.text[slice(*symptom.span)].strip()):
        return marked
    if failure.check == "output":
        return work.text or None
    if failure.check != "schema":
        return None
    parts = reversed(list(_parts(work.value)))
    return next((part for part in parts if _mentions(failure.message, excerpt(part))), None)


def _parts(value: Any, *, listed: bool = True) -> Iterator[Any]:
    yield value
    if isinstance(value, dict) or (isinstance(value, list) and (listed or len(value) == 1)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _parts(part, listed=listed)


def _mentions(text: str, value: Any) -> bool:
    piece = to_text(value).strip()
    return bool(piece and piece in text and re.search(rf"(?<!\w){re.escape(piece)}(?!\w)", text))
