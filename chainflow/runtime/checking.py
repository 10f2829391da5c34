"""Run a step's checks on a draft, and note in it what they found."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from chainflow.check import Subject, Verdict
from chainflow.errors import RequestError
from chainflow.events import Failure, Finding
from chainflow.model import Address, Message, Request, Settings
from chainflow.plan import Node
from chainflow.runtime.calls import call_model
from chainflow.runtime.context import Frame
from chainflow.runtime.faults import PASS_THROUGH, describe
from chainflow.runtime.outcome import NO_VALUE, Draft, Problem
from chainflow.runtime.prompts import without_thinking
from chainflow.spec.checks import NamedCheck
from chainflow.spec.models import OnFail
from chainflow.templates import SkipError, skipped
from chainflow.threads import call_function
from chainflow.values.types import Boolean, excerpt

_YES_OR_NO = Boolean()
_OPENING_WORD = re.compile(r"\W*(?:(yes|true|pass)|no|false|fail)\b(?! \w)", re.IGNORECASE)


def note(
    draft: Draft,
    address: Address,
    check: str | None,
    verdict: Verdict,
    on_fail: OnFail | None = None,
) -> None:
    """Add a verdict to the draft's findings, and to its problems unless it lets the draft by."""
    line = verdict.span and draft.text.count("\n", 0, verdict.span[0]) + 1
    draft.findings.append(Finding(check, verdict.outcome, verdict.message, line, verdict.span))
    if verdict.outcome not in ("pass", "abstain"):
        message = verdict.message or f"the {check} check failed"
        failure = Failure(address.step, check, line, message, address.item)
        feedback = message if verdict.feedback is None else verdict.feedback
        draft.problems.append(Problem(failure, feedback, on_fail, verdict.outcome != "fail"))


def scope_with_draft(
    node: Node, scope: Mapping[str, Any], draft: Draft, address: Address
) -> dict[str, Any]:
    """The scope of what runs after the step has a value: its own name is that value."""
    details = draft.details(node.name, "running", address.attempt) if "steps" in scope else None
    own = {node.name: skipped(node.name) if draft.value is NO_VALUE else draft.value}
    return {**scope, **own, **({"steps": scope["steps"] | {node.name: details}} if details else {})}


async def run_checks(
    frame: Frame,
    node: Node,
    checks: Iterable[NamedCheck],
    scope: Mapping[str, Any],
    draft: Draft,
    address: Address,
) -> None:
    scope = scope_with_draft(node, scope, draft, address)
    if "format" in node.reads.locals:  # among checks, only a judge is asked anything
        scope["format"] = _YES_OR_NO.describe()
    judge = partial(_ask_judge, frame, address, node.step.model)
    subject = Subject(draft.text, draft.value, scope, node.step.reasoning, draft.vote, judge)
    for named in checks:
        note(draft, address, named.name, await _verdict(named, subject), named.on_fail)


async def _verdict(named: NamedCheck, subject: Subject) -> Verdict:
    try:
        verdict = await call_function(named.check.run, subject)
    except SkipError as error:
        return Verdict("abstain", str(error))
    except PASS_THROUGH:
        raise
    except Exception as error:
        return Verdict("error", describe(error))
    if not isinstance(verdict, Verdict):
        return Verdict("error", f"a check must return a Verdict, not {excerpt(verdict)}")
    return verdict


async def _ask_judge(
    frame: Frame, judged: Address, step_model: str | None, question: str, model: str | None
) -> tuple[bool, str]:
    request = Request((Message("user", question),), Settings(), _YES_OR_NO.constraint())
    address = replace(judged, step=f"{judged.step}.judge")
    text = without_thinking((await call_model(frame, address, model or step_model, request)).reply)
    if opening := _OPENING_WORD.match(text):
        return bool(opening[1]), text
    try:
        return _YES_OR_NO.read(text, reasoning=True), text
    except ValueError:
        raise RequestError(f"the judge said neither yes nor no: {excerpt(text)}") from None
