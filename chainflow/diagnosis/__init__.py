"""Where a row went wrong, worked out from its trace alone, with no model call.

`record` keeps the work that counted, and `symptom` finds where the fault was noticed. `arithmetic`,
`provenance` and `signs` gather clues, `origin` weighs them, and `report` and `groups` tell it.
"""

from chainflow.diagnosis.groups import Group, Groups
from chainflow.diagnosis.origin import find_origin
from chainflow.diagnosis.record import Record
from chainflow.diagnosis.report import Clue, Diagnosis, Probe, Quote
from chainflow.diagnosis.symptom import GOLD, Symptom
from chainflow.events import Result, Scored
from chainflow.values.types import excerpt

__all__ = ["Clue", "Diagnosis", "Group", "Groups", "Probe", "Quote", "why"]


def why(result: Result) -> Diagnosis | None:
    """None for a row that is ok and was not scored wrong."""
    if result.ok and all(event.correct for event in result.trace if isinstance(event, Scored)):
        return None
    record = Record(result)
    symptom = Symptom.of(record)
    failure, work = symptom.failure, symptom.work
    origin, other_clues = find_origin(symptom.earliest())
    step = record.steps.get(failure.step or "")
    upstream = [s for s in symptom.lineage if s is not step or failure.check == GOLD]
    return Diagnosis(
        row=result.row,
        status=result.status,
        noticed=failure,
        origin=origin,
        unchecked=tuple(earlier.name for earlier in upstream if earlier.unchecked),
        spoiled=tuple(record.descendants(origin.step or failure.step or "")),
        other_clues=tuple(
            clue
            for clue in other_clues
            if not (clue.step == failure.step and clue.evidence.endswith(failure.message))
        ),
        attempt=work.attempt.address.attempt if work else None,
        quote=Quote.of(work.text, symptom.span) if work and symptom.span else None,
        defined_at=f"{step.outline.file}:{step.outline.line or 1}" if step else "",
        inputs=excerpt(result.inputs, width=200) if result.inputs else "",
    )
