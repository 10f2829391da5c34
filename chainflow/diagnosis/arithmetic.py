"""The calculator, applied afterwards, to just the arithmetic that the bad value rests on.

One pass goes backwards from the symptom. A number is *live* if something later used it. A sum
whose result is live makes its operands live, so a slip in an aside, or one that was put right,
is never reached. A step that shows no working is taken to use the results that explain its own,
or failing that, its parents' conclusions.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

from chainflow.diagnosis.record import Step
from chainflow.diagnosis.report import Clue, Quote, Weight
from chainflow.diagnosis.symptom import Symptom
from chainflow.diagnosis.working import Numbers, Sum, Working, numbers_in
from chainflow.values.exact import is_number, to_fraction
from chainflow.values.numbers import format_number
from chainflow_validators.calculator.conclusion import contradiction
from chainflow_validators.calculator.grounding import ungrounded

_MOST_TO_CHOOSE_FROM = 16
"""Among more results than this, some would explain any number by chance."""


def arithmetic_clues(symptom: Symptom) -> list[Clue]:
    return list(_Search(symptom).clues())[::-1]


class _Search:
    def __init__(self, symptom: Symptom) -> None:
        self._symptom = symptom
        self._workings = {step.name: list(map(Working, step.works)) for step in symptom.lineage}
        self._used: dict[str, Numbers] = defaultdict(set)
        self._used_unseen = set(symptom.steps)
        # A check may compare with another step, and then its message gives the name or the value.
        message = symptom.failure.message
        words = set(re.findall(r"\w+", message))
        self._quoted: dict[str, Numbers] = defaultdict(set)
        for name in symptom.steps:
            for parent in symptom.record.steps[name].parents:
                self._quoted[parent] = numbers_in(message) if symptom.span is None else set()
                if parent.rpartition(".")[2] in words:
                    self._used_unseen.add(parent)

    def clues(self) -> Iterator[Clue]:
        """The latest first."""
        for step in reversed(self._symptom.lineage):
            given = _Given.of([w for parent in step.parents for w in self._workings[parent]])
            unseen = step.name in self._used_unseen
            for working in reversed(self._workings[step.name]):
                whole = unseen and not self._symptom.spares(working.work)
                yield from self._follow(step, working, given, whole)
            if unseen and not step.works:  # it broke or was skipped, because of its parents
                self._used_unseen.update(step.parents)

    def _follow(self, step: Step, working: Working, given: "_Given", whole: bool) -> Iterator[Clue]:
        used = self._used[step.name]
        live = (used & working.numbers) | (self._quoted[step.name] & working.conclusions)
        live |= working.conclusions if whole else set()
        if not (live or whole):
            return
        in_prompt = numbers_in(working.prompt)
        in_sight = in_prompt | working.numbers
        leaps = live & working.conclusions - working.results - given.numbers
        if leaps and working.sums and not given.sources(leaps, in_sight):
            # The last step is not written out. It follows the last sum, unless that is an aside.
            last = working.sums[-1]
            if not working.prompt or last.operands & (in_prompt | working.results):
                live |= last.results
                yield from _contradiction(working)
        needed = _needed(working.sums, live)
        for found in needed:
            is_mended_later = found.true_result in used and not found.results & used
            if found.slip and not is_mended_later:
                check = "calculator: {repair: true}"
                yield _clue(working, found.slip, found.span, Weight.PROOF, check)
        operands = set().union(*(found.operands for found in needed))
        strangers = operands - working.results - given.numbers - in_prompt
        sources = given.sources(leaps | strangers, in_sight)
        if not sources and (clue := _stranger(working, needed, in_prompt)):
            yield clue
        # The slip itself may be a quotation from an earlier step.
        wrong = (found.results for found in needed if found.slip)
        live = operands.union(sources, live - working.results, *wrong)
        live |= working.numbers - working.results if leaps else set()
        if (leaps or strangers or not (live or needed)) and not live & given.offered:
            self._used_unseen.update(step.parents)
        for parent in step.parents:
            self._used[parent] |= live
        used |= live if working.work.item else set()  # an item may build on the one before


def _needed(sums: list[Sum], live: Numbers) -> list[Sum]:
    """The sums that the live numbers come from, the latest first."""
    live, needed = set(live), []
    for found in reversed(sums):
        if found.results & live:
            needed.append(found)
            live -= set() if found.slip else found.results
            live |= found.operands
    return needed


@dataclass(frozen=True)
class _Given:
    """The numbers in the work of a step's parents."""

    numbers: Numbers
    conclusions: Numbers
    offered: Numbers

    @classmethod
    def of(cls, earlier: list[Working]) -> "_Given":
        return cls(
            set().union(*(working.numbers for working in earlier)),
            set().union(*(working.conclusions for working in earlier)),
            set().union(*(working.offered for working in earlier)),
        )

    def sources(self, results: Numbers, in_sight: Numbers) -> Numbers:
        """The numbers that give one of the results, in one operation with a number in sight."""
        if max(len(self.offered), len(results)) > _MOST_TO_CHOOSE_FROM:
            return set()
        in_sight = in_sight | self.offered
        for choice in (self.conclusions, self.offered):
            if len(choice) > 1 and sum(choice) in results:
                return choice
            pairs = product(choice, results)
            if found := {number for number, result in pairs if _links(number, result) & in_sight}:
                break
        else:
            return set()
        partners = (_links(number, result) for number, result in product(found, results))
        return found | (self.offered & set().union(*partners))


def _links(number: Fraction, result: Fraction) -> Numbers:
    """What could be added to, taken from, multiplied or divided with a number to get the result."""
    quotients = {result / number, number / result} if number and result else set()
    return ({abs(result - number), result + number} | quotients) - {result}


def _contradiction(working: Working) -> Iterator[Clue]:
    work = working.work
    if working.claims and is_number(work.value):
        verdict = contradiction(work.text, working.claims, to_fraction(work.value))
        if verdict and verdict.span:
            yield _clue(working, verdict.message, verdict.span, Weight.PROOF, "calculator")


def _stranger(working: Working, needed: list[Sum], in_prompt: Numbers) -> Clue | None:
    """An operand that is nowhere in the prompt. It may have been misread, or worked out unseen."""
    text = working.work.text
    verdict = (
        ungrounded(text, working.claims, working.prompt) if needed and working.prompt else None
    )
    span = verdict.span if verdict else None
    if not (verdict and span and any(s.span[0] <= span[0] < s.span[1] for s in needed)):
        return None
    check, written = "calculator: {grounded: ...}", text[slice(*span)]
    for number in map(format_number, sorted(in_prompt - working.numbers)):
        if written != number and sorted(written) == sorted(number):  # its digits changed places
            message = f"it works with {written}, but was given {number}"
            return _clue(working, message, span, Weight.SIGN, check)
    return _clue(working, verdict.message, span, Weight.HINT, check)


def _clue(
    working: Working, message: str, span: tuple[int, int], weight: Weight, check: str
) -> Clue:
    work, quote = working.work, Quote.of(working.work.text, span)
    advice = f"add `checks: [{check}]` to {work.step}"
    if any(finding.check == "calculator" for finding in work.findings("fail")):
        cannot_repair = work.call and work.call.repairs is None
        other = ": this model cannot be repaired as it writes" if cannot_repair else ""
        advice = f"give {work.step} a `retry`{other or ', or its calculator `repair: true`'}"
    elif not any(claim.left.start <= span[0] for claim in working.claims):
        advice = f"ask {work.step} for equations, and add `checks: [calculator: {{require: true}}]`"
    return Clue(work.step, f"line {quote.line}: {message}", advice, weight, work.item, quote)
