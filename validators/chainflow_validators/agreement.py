"""The `agreement` check."""

from fractions import Fraction
from typing import Self

from pydantic import model_validator

from chainflow.check import Check, Expression, Subject, Verdict, Vote, setting
from chainflow.values.compare import answer_key
from chainflow.values.exact import to_fraction
from chainflow.values.types import excerpt


class Agreement(Check):
    """Enough samples agree, or another step reached the same value."""

    shorthand = "share"
    share: float | None = setting("The winner's least share of all samples.", ge=0, le=1)
    other: Expression | None = setting("A step that must reach the same value.", alias="with")

    @model_validator(mode="after")
    def _has_a_form(self) -> Self:
        if self.share is None and self.other is None:
            raise ValueError("write `agreement: 0.6`, or `agreement: {with: STEP}`")
        return self

    @property
    def judges_vote(self) -> bool:
        return True

    @property
    def needs_samples(self) -> bool:
        return self.share is not None

    @property
    def _least(self) -> Fraction:
        return to_fraction(self.share or 0)

    def settled(self, vote: Vote) -> bool:
        """Only once the verdict is the one that the full vote would give, whatever comes."""
        needed = self._least * (vote.samples + vote.remaining)
        cannot_tie = vote.lead > vote.runner_up + vote.remaining
        enough = vote.lead > needed or (vote.lead == needed and cannot_tie)
        return enough or vote.lead + vote.remaining < needed

    async def run(self, subject: Subject) -> Verdict:
        vote = subject.vote
        if vote and vote.tied:
            return Verdict("fail", "a tied vote is no agreement")
        if vote and vote.lead < self._least * vote.samples:
            share = f"{vote.lead} of {vote.samples} samples ({vote.agreement:.0%})"
            return Verdict("fail", f"only {share} agree, and {float(self._least):.0%} must")
        if self.other:
            other = self.other.evaluate(subject.scope)
            if answer_key(other) != answer_key(subject.value):
                mine = excerpt(subject.value)
                return Verdict(
                    "fail",
                    f"this step gives {mine}, but {self.other.source} gives {excerpt(other)}",
                    # Told the other value, the model would copy it, and the routes be one.
                    feedback=f"{mine} does not agree with another way of working it out",
                )
        return Verdict("pass")
