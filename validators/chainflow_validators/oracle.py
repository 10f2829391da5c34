"""The `oracle` check. What it tells a retry never holds the expected value."""

from contextlib import suppress
from typing import Any, Self

from pydantic import model_validator

from chainflow.check import (
    Check,
    Expression,
    Function,
    ModelName,
    SkipError,
    Subject,
    Template,
    Verdict,
    setting,
)
from chainflow.values.compare import answer_key
from chainflow.values.types import excerpt


class Oracle(Check):
    """Outside truth: an expected value, a condition, a function or a judge."""

    equals: Expression | None = setting("The value must equal this.")
    condition: Expression | None = setting("This must hold.", alias="assert")
    python: Function | None = setting("file.py:function, called with the value.")
    arguments: dict[str, Expression] = setting("More arguments for it.", {}, alias="with")
    judge: Template | None = setting("A question that a model must answer with yes.")
    model: ModelName | None = setting("The judge's model.")
    message: Template | None = setting("What a failure says, to people and to a retry.")

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        forms = (self.equals, self.condition, self.python, self.judge)
        if sum(form is not None for form in forms) != 1:
            raise ValueError("an oracle has one of: equals, assert, python, judge")
        if self.arguments and not self.python:
            raise ValueError("`with` goes with `python`")
        if self.model and not self.judge:
            raise ValueError("`model` goes with `judge`")
        return self

    async def run(self, subject: Subject) -> Verdict:
        verdict = await self._consult(subject)
        if verdict.outcome == "fail" and self.message:
            with suppress(SkipError):  # which would turn the failure into an abstention
                return Verdict("fail", self.message.render(subject.scope), verdict.span)
        return verdict

    async def _consult(self, subject: Subject) -> Verdict:
        wrong = f"{excerpt(subject.value)} is not right"
        if self.equals:
            expected = self.equals.evaluate(subject.scope)
            message = f"expected {excerpt(expected)}, not {excerpt(subject.value)}"
            return _verdict(answer_key(expected) == answer_key(subject.value), message, wrong)
        if self.condition:
            # Even the condition's source is withheld from a retry: it may spell the answer out.
            holds = bool(self.condition.evaluate(subject.scope))
            return _verdict(holds, f"`{self.condition.source.strip()}` does not hold", wrong)
        if self.python:
            named = {name: code.evaluate(subject.scope) for name, code in self.arguments.items()}
            return _understand(await self.python(subject.value, **named), self.python.name, wrong)
        assert self.judge is not None
        assert subject.judge is not None
        agrees, reply = await subject.judge(self.judge.render(subject.scope), self.model)
        return _verdict(agrees, f"the judge said: {reply}", "a review turned it down")


def _verdict(passes: bool, message: str, feedback: str | None = None) -> Verdict:
    return Verdict("pass") if passes else Verdict("fail", message, feedback=feedback)


def _understand(result: Any, function: str, wrong: str) -> Verdict:
    match result.item() if hasattr(result, "item") else result:  # numpy has booleans of its own
        case Verdict():
            return result  # type: ignore[no-any-return]
        case bool(passes):
            return _verdict(passes, f"{function} rejected the value", wrong)
        case (bool(passes), str(message)):
            return _verdict(passes, message)
    returns = "True, False, (False, message) or a Verdict"
    return Verdict("error", f"{function} must return {returns}, not {excerpt(result)}")
