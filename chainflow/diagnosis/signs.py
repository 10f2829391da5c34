"""Evidence that a step's own record holds: a failed check, a weak vote, a reply cut short."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from chainflow.diagnosis.record import Work
from chainflow.diagnosis.report import Clue, Quote, Weight
from chainflow.diagnosis.symptom import Symptom
from chainflow.events import Call
from chainflow.values.compare import answer_key
from chainflow.values.types import excerpt

WEAK_VOTE = 0.6
"""A winner with less than this share of the samples is in doubt."""


def recorded_clues(symptom: Symptom) -> Iterator[Clue]:
    for step in symptom.lineage:
        for work in step.works:
            if not symptom.spares(work):
                yield from _signs(symptom, work)


def _signs(symptom: Symptom, work: Work) -> Iterator[Clue]:
    clue = partial(Clue, work.step, item=work.item)
    is_upstream = work is not symptom.work
    if is_upstream and (failed := work.findings("fail")):
        sequel = "a fallback took its place" if work.attempt.action == "use" else "it went on"
        evidence = f"it failed its {failed[0].check} check, and {sequel}: {failed[0].message}"
        quote = failed[0].span and Quote.of(work.text, failed[0].span)
        advice = f"give {work.step} a `retry`, or `on_fail: stop`"
        yield clue(evidence, advice, Weight.PROOF, quote=quote)
    if work.step in symptom.record.header.replaced:
        yield clue("its value was set in a replay", "", Weight.SIGN)
    if work.call and work.call.reply.finish == "length":
        evidence = f"its reply was cut off at max_tokens, {work.call.settings.max_tokens}"
        yield clue(evidence, f"raise `max_tokens` on {work.step}", Weight.SIGN)
    elif is_upstream and work.call and not work.text:
        advice = rf"add `checks: [regex: '\S']` to {work.step}"
        yield clue("its reply was empty", advice, Weight.SIGN)
    if (vote := work.attempt.vote) and vote.tally:
        counts = ", ".join(f"{votes} for {excerpt(value)}" for value, votes in vote.tally[:3])
        counts += f" ({vote.samples} samples)"
        advice = f"add `checks: [agreement: {WEAK_VOTE}]` to {work.step}"
        advice = f"raise `samples` on {work.step}" if work.findings("fail") else advice
        losers = [answer_key(value) for value, _ in vote.tally[1:]]
        if vote.tied or vote.agreement < WEAK_VOTE:
            kind = "a tie" if vote.tied else "weak"
            yield clue(f"its vote was {kind}: {counts}", advice, Weight.SIGN)
        elif symptom.expected is not None and answer_key(symptom.expected) in losers:
            evidence = f"the right value lost its vote: {counts}"
            yield clue(evidence, f"raise `samples` on {work.step}", Weight.SIGN)


def biggest_spender(symptom: Symptom) -> Clue:
    """For a row that ran into one of its `limits`."""
    failure = symptom.failure
    calls = [event for event in symptom.record.result.trace if isinstance(event, Call)]
    unit = next((unit for unit in ("calls", "tokens") if unit in failure.message), None)
    spent: Counter[str] = Counter()
    for call in calls:
        spent[call.address.step] += 1 if unit == "calls" else call.reply.output_tokens
    advice = "raise `limits`, or spend less"
    if unit is None or not spent:
        return Clue(failure.step, f"it was under way when {failure.message}", advice)
    step, most = spent.most_common(1)[0]
    if 2 * most <= spent.total():
        return Clue(None, f"no one step used most of the {spent.total()} {unit}", advice)
    return Clue(step, f"it used {most} of the {spent.total()} {unit}", advice)
