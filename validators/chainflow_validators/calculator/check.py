"""The calculator's settings, and the order in which it looks for faults."""

from fractions import Fraction

from chainflow.check import Check, Expression, Subject, Verdict, Watcher, setting
from chainflow.values.answers import marked_number
from chainflow.values.exact import is_number, to_fraction, to_text
from chainflow_validators.calculator.claims import find_claims
from chainflow_validators.calculator.conclusion import contradiction
from chainflow_validators.calculator.grounding import ungrounded
from chainflow_validators.calculator.repair import Repairer
from chainflow_validators.calculator.slips import find_slip


class Calculator(Check):
    """Every arithmetic claim in the text is true, and the conclusion follows from the last one."""

    repair: bool = setting("Write the right result into the text as it is generated.", False)
    require: bool = setting("Fail on text with no arithmetic.", False)
    grounded: Expression | None = setting("Every operand must come from this or an earlier result.")

    def run(self, subject: Subject) -> Verdict:
        text, claims = subject.text, []
        for claim in find_claims(text):
            if slip := find_slip(claim):
                # The span starts on the line of the stated result, which is the wrong one.
                same_line = "\n" not in text[claim.left.start : claim.right.start]
                start = claim.left.start if same_line else claim.right.start
                return Verdict("fail", slip.describe(text), (start, claim.right.end))
            claims.append(claim)
        if not claims:
            if self.require:
                return Verdict("fail", "the text shows no calculation, such as 2 + 3 = 5")
            return Verdict("abstain", "the text has no arithmetic to check")
        failure = None
        if self.grounded is not None:
            failure = ungrounded(text, claims, to_text(self.grounded.evaluate(subject.scope)))
        if not failure and (conclusion := _conclusion(subject)) is not None:
            failure = contradiction(text, claims, conclusion)
        return failure or Verdict("pass")

    def watcher(self) -> Watcher | None:
        return Repairer() if self.repair else None


def _conclusion(subject: Subject) -> Fraction | None:
    """The number that was read from the working, or else one that the text marks as its answer."""
    if subject.reasoning and is_number(subject.value):
        return to_fraction(subject.value)
    return marked_number(subject.text) if isinstance(subject.value, str) else None
