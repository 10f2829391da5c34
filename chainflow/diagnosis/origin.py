"""Weigh the evidence. A step is named only if the evidence sets it apart from the others."""

from chainflow.diagnosis.arithmetic import arithmetic_clues
from chainflow.diagnosis.provenance import FORM_CHECKS, Source, find_source, states
from chainflow.diagnosis.record import Step
from chainflow.diagnosis.report import Clue, Weight
from chainflow.diagnosis.signs import biggest_spender, recorded_clues
from chainflow.diagnosis.symptom import Symptom
from chainflow.values.types import excerpt


def find_origin(symptom: Symptom) -> tuple[Clue, list[Clue]]:
    """The origin, and the weightiest clue against each other step."""
    if symptom.failure.check == "limits":
        return biggest_spender(symptom), []
    if not symptom.steps:
        return Clue(None, "the fault lies in the row's inputs or outputs, not in a step"), []
    source = find_source(symptom)
    clues = [*arithmetic_clues(symptom), *recorded_clues(symptom)]
    if source and (appearance := _first_appearance(symptom, source)):
        clues.append(appearance)
    best: dict[str | None, Clue] = {}
    for clue in sorted(clues, key=lambda clue: -clue.weight):
        best.setdefault(clue.step, clue)
    ranked = [best[step.name] for step in symptom.lineage if step.name in best]
    origin = _choose(symptom, ranked, source)
    return origin, [clue for clue in ranked if clue.step != origin.step]


def _choose(symptom: Symptom, clues: list[Clue], source: Source | None) -> Clue:
    weight = max([Weight.SIGN, *(clue.weight for clue in clues)])
    weightiest = [clue for clue in clues if clue.weight == weight]
    own = _own_fault(symptom)
    if own and (own.weight == Weight.PROOF or not weightiest):
        return own
    if not weightiest:
        return _by_elimination(symptom, source)
    first = weightiest[0]
    explained = {first.step, *symptom.record.descendants(first.step or "")}
    if weight == Weight.PROOF or all(clue.step in explained for clue in weightiest):
        return first
    return Clue(None, f"there are signs against each of {_listed([c.step for c in weightiest])}")


def _own_fault(symptom: Symptom) -> Clue | None:
    """A failure that speaks against its own step. Only at `PROOF` can no other have caused it."""
    failure, work, name = symptom.failure, symptom.work, symptom.steps[0]
    step, weight, advice = symptom.record.steps[name], Weight.SIGN, ""
    if failure.check == "max_tokens":
        evidence, weight, advice = failure.message, Weight.PROOF, f"raise `max_tokens` on {name}"
    elif failure.check is None:
        evidence = f"it broke: {failure.message}"
        weight = Weight.PROOF if step.asks_model else weight
    elif work and any(found.check == failure.check for found in work.findings("error")):
        evidence, weight = f"its {failure.check} check broke: {failure.message}", Weight.PROOF
    elif failure.check == "calculator" or (failure.check == "output" and step.asks_model):
        evidence = f"its own text is at fault: {failure.message}"
    else:
        return None
    return Clue(name, evidence, advice, weight, failure.item)


def _first_appearance(symptom: Symptom, source: Source) -> Clue | None:
    step, shown, item = source.step, excerpt(source.value), source.work.item
    if source.malformed and (source.copiers or step.asks_model):
        advice = f"give {step.name} the {symptom.failure.check} check too" if source.copiers else ""
        return Clue(step.name, f"{shown} first appeared here", advice, Weight.PROOF, item)
    parents = symptom.record.parents(step)
    # What is computed from several values may equal one of them only by chance.
    if symptom.expected is None or (len(parents) > 1 and not step.asks_model):
        return None
    for parent in parents:
        # An expression that holds the right value is most likely what the oracle compares with.
        holders = [w for w in parent.works if states(w, symptom.expected, listed=True)]
        if parent.outline.kind != "value" and holders:
            evidence = f"{parent.name} had {excerpt(symptom.expected)}, and it became {shown} here"
            advice = f"add `checks: [agreement: {{with: {parent.name}}}]` to {step.name}"
            advice = "" if isinstance(holders[0].value, list | dict) else advice
            return Clue(step.name, evidence, advice, Weight.SIGN, item)
    return None


def _by_elimination(symptom: Symptom, source: Source | None) -> Clue:
    copiers = source.copiers if source else ()
    makers = [s for s in symptom.lineage if s.has_own_work and s.name not in copiers]
    # Passing its checks clears a step only while the maker of the bad value has passed none.
    suspects = makers
    if source and not _is_vouched_for(source.step):
        suspects = [step for step in makers if not _is_vouched_for(step)]
    fallible = [step for step in suspects if step.outline.kind != "value"] or suspects
    appeared = ""
    if source and copiers:
        appeared = f"{excerpt(source.value)} first appeared in {source.step.name}; "
    if len(fallible) != 1:
        names = _listed([step.name for step in fallible])
        evidence = f"{appeared}nothing in the record tells {names} apart"
        return Clue(None, evidence if fallible else "no step that it depends on has run")
    step = fallible[0]
    if len(symptom.lineage) == 1:
        evidence = "it depends on no other step"
    else:
        evidence = f"{appeared}the other steps passed their checks, or only copy or compute"
    return Clue(step.name, evidence, general_advice(step))


def general_advice(step: Step) -> str:
    """For a fault of no known kind."""
    if not step.unchecked:
        return ""
    if step.asks_model and not step.works[0].attempt.vote:
        return f"add an `oracle` check to {step.name}, or `samples: 5` and an `agreement` check"
    return f"add an `oracle` check to {step.name}"


def _is_vouched_for(step: Step) -> bool:
    return all(
        not work.findings("fail")
        and any(finding.check not in FORM_CHECKS for finding in work.findings("pass"))
        for work in step.works
    )


def _listed(names: list[str | None]) -> str:
    *rest, last = [str(name) for name in names] or [""]
    return f"{', '.join(rest)} and {last}" if rest else last
