"""One step: `for_each` fans it out, `when` gates each item, and attempts repeat by policy."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from chainflow.events import Action, Attempt, AttemptStarted, Failure, StepStatus
from chainflow.model import Address
from chainflow.plan import Node
from chainflow.runtime.attempt import Try
from chainflow.runtime.checking import scope_with_draft
from chainflow.runtime.context import Frame
from chainflow.runtime.outcome import NO_VALUE, Draft, Outcome
from chainflow.runtime.policy import ACCEPT, Decision, decide, worst
from chainflow.runtime.prompts import Correction
from chainflow.runtime.tasks import cancel_all
from chainflow.spec.models import Retry
from chainflow.templates import Absent, EvaluationError, SkipError
from chainflow.values.types import excerpt

ITEMS_AT_ONCE = 64
STAND_IN_RETRIES = 2
"""For a step with no `retry`, when its back end could not constrain or repair as asked."""

_STATUS: dict[Action, StepStatus] = {
    "accept": "ok",
    "flag": "flagged",
    "use": "flagged",
    "stop": "failed",
    "error": "error",
}


_NEEDS_SKIPPED = Outcome("skipped")


async def run_step(
    frame: Frame, node: Node, scope: dict[str, Any], correction: Correction | None
) -> Outcome:
    if "format" in node.reads.locals:
        scope["format"] = node.format
    try:
        if not node.step.for_each:
            return await _run_item(frame, node, scope, None, correction)
        items = node.step.for_each.evaluate(scope)
        if not isinstance(items, list):
            raise EvaluationError(f"for_each needs a list, not {excerpt(items)}")
        return await _run_items(frame, node, scope, items, correction)
    except SkipError:
        return Outcome("skipped")
    except EvaluationError as error:
        return _broken(frame, node, None, error)


async def _run_items(
    frame: Frame, node: Node, scope: dict[str, Any], items: list[Any], correction: Correction | None
) -> Outcome:
    outcomes: dict[int, Outcome] = {}
    waiting = iter(enumerate(items))

    async def work() -> None:
        previous = Absent("there is no `previous` on the first item; write previous | default(...)")
        for index, item in waiting:
            own = {**scope, "item": item, "previous": previous}
            outcome = outcomes[index] = await _run_item(frame, node, own, index, correction)
            previous = previous if outcome.value is NO_VALUE else outcome.value
            if _is_final_failure(outcome):
                for _ in waiting:  # the step has failed, so no other item starts
                    pass
            elif index % 32 == 31:
                await asyncio.sleep(0)  # quick items never wait, and other rows must get a turn

    in_order = "previous" in node.reads.locals
    workers = [asyncio.create_task(work()) for _ in items[: 1 if in_order else ITEMS_AT_ONCE]]
    try:
        await asyncio.gather(*workers)
    finally:
        await cancel_all(workers)
    return _join([outcome for _, outcome in sorted(outcomes.items())])


def _is_final_failure(outcome: Outcome) -> bool:
    return outcome.status in ("failed", "error") and not outcome.send_back


def _join(items: list[Outcome]) -> Outcome:
    if items and all(outcome is _NEEDS_SKIPPED for outcome in items):
        return _NEEDS_SKIPPED
    kept = [outcome for outcome in items if outcome.status != "skipped"]
    status = worst(outcome.status for outcome in kept)
    values = [None if outcome.value is NO_VALUE else outcome.value for outcome in kept]
    failures = tuple(failure for outcome in kept for failure in outcome.failures)
    attempts = max((outcome.attempts for outcome in kept), default=0)
    value = values if status in ("ok", "flagged") else NO_VALUE
    joined = Outcome(status, value, failures, attempts=attempts, items=kept)
    requests = [outcome.send_back for outcome in kept if outcome.send_back]
    if requests and not any(map(_is_final_failure, kept)):
        feedback = _lines(request.feedback for request in requests)
        note = _lines(request.note for request in requests)
        joined.send_back = replace(requests[0], feedback=feedback, note=note)
    return joined


def _lines(texts: Iterable[str]) -> str:
    return "\n".join(dict.fromkeys(filter(None, texts)))


async def _run_item(
    frame: Frame, node: Node, scope: dict[str, Any], item: int | None, correction: Correction | None
) -> Outcome:
    try:
        if node.step.when and not node.step.when.evaluate(scope):
            return Outcome("skipped")
        return await _run_attempts(frame, node, scope, item, correction)
    except SkipError:
        return _NEEDS_SKIPPED
    except EvaluationError as error:
        return _broken(frame, node, item, error)


async def _run_attempts(
    frame: Frame, node: Node, scope: dict[str, Any], item: int | None, correction: Correction | None
) -> Outcome:
    row, retry = frame.row, node.step.retry
    origin = retry.origin if retry and retry.origin != node.name else None
    retries = frame.redos[node.name]
    while True:
        number, last_text = frame.latest.get((node.name, item), (0, ""))
        address = frame.address(node.name, item, number + 1)
        frame.latest[node.name, item] = (address.attempt, last_text)  # in case it is cancelled
        if "feedback" in node.reads.locals:
            scope["feedback"] = correction.feedback if correction else ""
        row.emit(AttemptStarted(address, row.run.now()))
        with _no_skipping() if correction else nullcontext():
            draft = await Try(frame, node, scope, correction, last_text).run(address)
        frame.latest[node.name, item] = (address.attempt, draft.text)

        decision = ACCEPT
        if draft.problems:
            allowed = retry.times if retry else STAND_IN_RETRIES * draft.wants_retry
            decision = decide(
                draft.problems, can_retry=retries < allowed, on_fail=node.step.on_fail
            )
        found = tuple(draft.findings)
        at, action = row.run.now(), decision.action
        row.emit(Attempt(address, at, draft.text, draft.shown_value, found, action, draft.vote))
        if action != "retry":
            return _settle(node, scope, draft, address, decision)
        retries += 1
        correction = _correction(node, scope, draft, address)
        if origin:
            spent = decide(draft.problems, can_retry=False, on_fail=node.step.on_fail)
            return replace(_settle(node, scope, draft, address, spent), send_back=correction)


def _settle(
    node: Node, scope: Mapping[str, Any], draft: Draft, address: Address, decision: Decision
) -> Outcome:
    value = draft.value if decision.action in ("accept", "flag") else NO_VALUE
    if decision.fallback:
        try:
            value = decision.fallback.use.evaluate(scope_with_draft(node, scope, draft, address))
        except SkipError:  # the fallback has no value either; the row stays flagged
            value = NO_VALUE
    failures = tuple([problem.failure for problem in draft.problems])
    return Outcome(_STATUS[decision.action], value, failures, draft, address.attempt)


def _correction(node: Node, scope: Mapping[str, Any], draft: Draft, address: Address) -> Correction:
    retry = node.step.retry or Retry()
    # A check with its own `on_fail` was set apart so that the model is not pushed to satisfy it.
    feedback = _lines(problem.feedback for problem in draft.problems if problem.on_fail is None)
    if retry.feedback is None:
        return Correction(retry, feedback, f"That failed a check: {feedback}\nPlease try again.")
    names = scope_with_draft(node, scope, draft, address)
    if "feedback" in node.reads.locals:
        names["feedback"] = feedback
    with _no_skipping():
        note = retry.feedback.render(names)
    return Correction(retry, note, note)


@contextmanager
def _no_skipping() -> Iterator[None]:
    """Once an attempt has failed, a skip would hide that."""
    try:
        yield
    except SkipError as error:
        raise EvaluationError(f"the retry cannot be made: {error}") from None


def _broken(frame: Frame, node: Node, item: int | None, error: Exception) -> Outcome:
    return Outcome(
        "error", failures=(Failure(frame.path(node.name), None, None, str(error), item),)
    )
