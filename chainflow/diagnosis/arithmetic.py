"""The calculator, applied afterwards, to just the arithmetic that the bad value rests on.

One pass goes backwards from the symptom. A number is *live* if something later used it. A claim
whose result is live makes its operands live, so a slip in an aside, or one that was put right,
is never reached. Where a step shows no working, it is taken to use its parents' conclusions.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property

from chainflow.diagnosis.record import Step, Work
from chainflow.diagnosis.report import Clue, Quote, Weight
from chainflow.diagnosis.symptom import Symptom
from chainflow.values.answers import stated_number
from chainflow.values.exact import is_number, to_fraction, to_text
from chainflow.values.numbers import find_numbers
from chainflow_validators.calculator.claims import Claim, Side, find_claims
from chainflow_validators.calculator.conclusion import contradiction
from chainflow_validators.calculator.grounding import ungrounded
from chainflow_validators.calculator.slips import find_slip

Numbers = set[Fraction]


def numbers_in(text: str) -> Numbers:
    """Without signs: a loss of 5 in one step is -5 in the next."""
    return {abs(number.value) for number in find_numbers(text)}


def _sides(claim: Claim) -> tuple[Numbers, Numbers]:
    """The claim's operands and its results. `408 = 17 * 24` has them the other way round."""

    def numbers(side: Side) -> Numbers:
        return {abs(side.value), *(abs(token.value) for token in side.numbers)}

    left, right = numbers(claim.left), numbers(claim.right)
    if claim.left.is_number:
        return right - {abs(claim.right.value)}, left
    return {abs(token.value) for token in claim.left.numbers}, right


class Working:
    """The numbers and the claims of one attempt's text."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.claims = list(find_claims(work.text))
        self.numbers = numbers_in(work.text).union(*(_sides(claim)[1] for claim in self.claims))
        self.is_prose = work.value is None or work.value == work.text

    @cached_property
    def conclusions(self) -> Numbers:
        if not self.is_prose:
            return numbers_in(to_text(self.work.value))
        if not self.claims:
            return self.numbers
        stated = stated_number(self.work.text)
        return _sides(self.claims[-1])[1] if stated is None else {abs(stated)}

    @cached_property
    def loose_ends(self) -> Numbers:
        """Results that a reader of the whole text may pick up: all but those put right."""
        slips = filter(None, map(find_slip, self.claims))
        mended = (_sides(slip.claim)[1] for slip in slips if abs(slip.value) in self.numbers)
        return self.numbers.difference(*mended) if self.is_prose else set()

    def clue(self, message: str, span: tuple[int, int], weight: Weight, check: str) -> Clue:
        work, quote = self.work, Quote.of(self.work.text, span)
        advice = "" if work.findings("fail") else f"add `checks: [{check}]` to {work.step}"
        return Clue(work.step, f"line {quote.line}: {message}", advice, weight, work.item, quote)


def arithmetic_clues(symptom: Symptom) -> list[Clue]:
    workings = {step.name: list(map(Working, step.works)) for step in symptom.lineage}
    traced = list(_Search(symptom, workings, Weight.PROOF).clues())
    if any(clue.weight == Weight.PROOF for clue in traced):
        return traced[::-1]
    return list(_Search(symptom, workings, Weight.SIGN).clues())[::-1]


class _Search:
    """At less than `PROOF`, any result in a text may have been used, not only its conclusion."""

    def __init__(self, symptom: Symptom, workings: dict[str, list[Working]], weight: Weight):
        self._symptom = symptom
        self._workings = workings
        self._weight = weight
        self._numbers = {
            name: set().union(*(working.numbers for working in own))
            for name, own in workings.items()
        }
        self._used: dict[str, Numbers] = defaultdict(set)
        self._used_unseen = set(symptom.steps)
        # A check may compare with another step, and then its message gives the name or the value.
        message = symptom.failure.message
        words = set(re.findall(r"\w+", message))
        for name in symptom.steps:
            for parent in symptom.record.steps[name].parents:
                self._used[parent] |= numbers_in(message) if symptom.span is None else set()
                if parent.rpartition(".")[2] in words:
                    self._used_unseen.add(parent)

    def clues(self) -> Iterator[Clue]:
        """The latest first."""
        symptom = self._symptom
        for step in reversed(symptom.lineage):
            given = set().union(*(self._numbers[parent] for parent in step.parents))
            handed_on = step.name in self._used_unseen
            one_item = symptom.work if symptom.steps == (symptom.failure.step,) else None
            for working in reversed(self._workings[step.name]):
                is_other_item = step.name in symptom.steps and one_item not in (None, working.work)
                yield from self._follow(step, working, given, handed_on and not is_other_item)
            if handed_on and not step.works:  # it broke or was skipped, because of its parents
                self._used_unseen.update(step.parents)

    def _follow(self, step: Step, working: Working, given: Numbers, whole: bool) -> Iterator[Clue]:
        used = self._used[step.name]
        live = used & working.numbers
        if whole:
            live |= working.conclusions
            live |= working.loose_ends if self._weight < Weight.PROOF else set()
        if not (live or whole):
            return
        results = set().union(*(_sides(claim)[1] for claim in working.claims))
        in_words = not live or bool(live & working.conclusions - results - given)
        if in_words:  # the last step is not written out, so it may rest on anything in sight
            live |= _sides(working.claims[-1])[1] if working.claims else working.numbers
            yield from self._contradiction(working)
        needed = []
        for claim in reversed(working.claims):
            operands, stated = _sides(claim)
            if not stated & live:
                continue
            needed.append(claim)
            if (slip := find_slip(claim)) is None:
                live -= stated
            elif stated & used or abs(slip.value) not in used:  # or a later step put it right
                span = claim.left.start, claim.right.end
                message = slip.describe(working.work.text)
                yield working.clue(message, span, self._weight, "calculator: {repair: true}")
            live |= operands
        stranger = self._stranger(working, needed)
        yield from filter(None, [stranger])
        if stranger or (in_words and not working.claims):
            self._used_unseen.update(step.parents)
        for parent in step.parents:
            self._used[parent] |= live
        used |= live if working.work.item else set()  # an item may build on the one before

    def _contradiction(self, working: Working) -> Iterator[Clue]:
        work = working.work
        if working.claims and is_number(work.value):
            verdict = contradiction(work.text, working.claims, to_fraction(work.value))
            if verdict and verdict.span:
                yield working.clue(verdict.message, verdict.span, self._weight, "calculator")

    def _stranger(self, working: Working, needed: list[Claim]) -> Clue | None:
        """An operand that is nowhere in the prompt: misread, made up, or worked out unseen."""
        call = working.work.call
        if not (call and needed):
            return None
        said = [message.content for message in call.messages or ()]
        prompt = "\n".join(said) or call.reply.prompt
        verdict = ungrounded(working.work.text, working.claims, prompt)
        if verdict and (span := verdict.span):
            for claim in needed:
                if claim.left.start <= span[0] < claim.right.end:
                    check = "calculator: {grounded: ...}"
                    return working.clue(verdict.message, span, Weight.HINT, check)
        return None
