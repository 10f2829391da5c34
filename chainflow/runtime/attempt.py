"""One attempt at a step: a sample or a vote of them, each produced, read and checked."""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from chainflow.check import Verdict
from chainflow.events import Sample
from chainflow.model import Address
from chainflow.plan import Node
from chainflow.runtime.calls import call_model, call_python
from chainflow.runtime.checking import note, run_checks
from chainflow.runtime.context import Frame
from chainflow.runtime.faults import PASS_THROUGH, describe
from chainflow.runtime.outcome import NO_VALUE, Draft, Problem
from chainflow.runtime.prompts import Correction, build_request, without_thinking
from chainflow.runtime.tasks import cancel_all
from chainflow.runtime.votes import Ballot
from chainflow.spec.checks import NamedCheck
from chainflow.spec.models import Retry, Samples
from chainflow.templates import NestedOutputs, SkipError
from chainflow.values.compare import answer_key
from chainflow.values.exact import to_text
from chainflow.values.types import Text, excerpt


@dataclass(slots=True)
class Try:
    frame: Frame
    node: Node
    scope: Mapping[str, Any]
    correction: Correction | None
    last_text: str
    next_samples: Sequence[int] = ()
    """Those that the vote is likely to want after the ones under way."""

    async def run(self, address: Address) -> Draft:
        """Raises SkipError if the step needs the value of a skipped one."""
        node = self.node
        if not node.step.samples:
            draft = await self._produce(address, self.scope)
            return await self._checked(draft, node.checks, self.scope, address)
        judges = [named for named in node.checks if named.check.judges_vote]
        winner = await self._vote(address, node.step.samples)
        return await self._checked(winner, judges, self.scope, address)

    async def _checked(
        self, draft: Draft, checks: Sequence[NamedCheck], scope: Mapping[str, Any], address: Address
    ) -> Draft:
        if checks and draft.value is not NO_VALUE:
            await run_checks(self.frame, self.node, checks, scope, draft, address)
        return draft

    async def _vote(self, address: Address, samples: Samples) -> Draft:
        ballot = Ballot(samples, [named.check.settled for named in self.node.checks])
        drawing: deque[asyncio.Task[Draft]] = deque()
        drafts: list[Draft] = []
        try:
            while wanted := ballot.wanted():
                if "sample" not in self.node.reads.locals:  # or each has a prompt of its own
                    self.next_samples = ballot.likely_after(wanted)
                for index in range(len(drafts) + len(drawing), len(drafts) + wanted):
                    drawing.append(asyncio.create_task(self._draw(replace(address, sample=index))))
                draft = await drawing[0]
                drawing.popleft()
                counted = replace(address, sample=len(drafts))
                findings = tuple(draft.findings)
                self.frame.row.emit(Sample(counted, draft.text, draft.shown_value, findings))
                if any(problem.broke for problem in draft.problems):
                    return draft
                drafts.append(draft)
                if _survives(draft):
                    ballot.add(draft.value)
                else:
                    ballot.abstain()
        finally:
            await cancel_all(drawing)
        return _elect(ballot, drafts, address)

    async def _draw(self, address: Address) -> Draft:
        node, scope = self.node, self.scope
        if "sample" in node.reads.locals:
            scope = {**scope, "sample": address.sample}
        filters = [named for named in node.checks if not named.check.judges_vote]
        return await self._checked(await self._produce(address, scope), filters, scope, address)

    async def _produce(self, address: Address, scope: Mapping[str, Any]) -> Draft:
        step, draft = self.node.step, Draft()
        try:
            if step.value:
                self._take(step.value.evaluate(scope), draft, address)
            elif step.prompt or step.complete:
                await self._ask_model(scope, draft, address)
            else:
                arguments = {name: code.evaluate(scope) for name, code in step.arguments.items()}
                if step.python:
                    call = call_python(self.frame, address, step.python, arguments, pure=step.pure)
                    self._take(await call, draft, address)
                else:
                    await self._call_pipeline(arguments, draft, address)
        except (SkipError, *PASS_THROUGH):
            raise
        except Exception as error:
            draft.value = NO_VALUE
            note(draft, address, None, Verdict("error", describe(error)))
        return draft

    async def _ask_model(self, scope: Mapping[str, Any], draft: Draft, address: Address) -> None:
        node, outer = self.node, self.frame.retry
        correction = self.correction or (Correction(outer, "", "") if outer else None)
        request = build_request(node, scope, correction, self.last_text, self.frame.row.run.seed)
        retries = filter(None, (correction.retry if correction else None, outer))
        model = next((retry.model for retry in retries if retry.model), node.step.model)
        watchers = [watcher for named in node.checks if (watcher := named.check.watcher())]
        call = await call_model(self.frame, address, model, request, watchers, self.next_samples)
        text = without_thinking(call.reply)
        draft.truncated = call.reply.is_cut
        draft.wants_retry = bool(call.reply.fallback) or call.repairs is None
        is_plain_text = isinstance(node.type, Text) and not node.step.reasoning
        only_thought = not text and bool(call.reply.text.strip())
        if draft.truncated and not (is_plain_text and node.step.max_tokens and not only_thought):
            draft.text, draft.value = text, text if is_plain_text else NO_VALUE
            message = f"the reply was cut off at max_tokens, {request.settings.max_tokens}"
            feedback = "the reply was too long and was cut off"
            note(draft, address, "max_tokens", Verdict("fail", message, feedback=feedback))
        elif only_thought:
            note(draft, address, "output", Verdict("fail", "the reply holds only thinking"))
        else:
            self._take(text, draft, address)

    async def _call_pipeline(
        self, arguments: dict[str, Any], draft: Draft, address: Address
    ) -> None:
        plan = self.node.nested
        assert plan is not None
        frame, samples = self.frame, self.node.step.samples
        retry = self.correction.retry if self.correction else frame.retry
        retry = retry or (Retry() if samples and samples.max > 1 else None)
        ending = await frame.run_nested(frame, plan, plan.bind(arguments), address, retry)
        # An inner message may hold an expected value, so an outer retry is told only the place.
        draft.problems += [
            Problem(
                failure if address.item is None else replace(failure, item=address.item),
                f"the step {failure.step} failed its {failure.check} check",
                "flag" if ending.status == "flagged" else None,
                broke=ending.status == "error",
            )
            for failure in ending.failures
        ]
        if ending.status in ("ok", "flagged"):
            self._take(NestedOutputs(ending.outputs, ending.skipped), draft, address)

    def _take(self, produced: Any, draft: Draft, address: Address) -> None:
        """Give the draft its text, and its value if the output type can read one."""
        kind, draft.text = self.node.type, to_text(produced)
        try:
            if kind is None:
                draft.value = produced
            elif isinstance(produced, str):
                draft.value = kind.read(produced, self.node.step.reasoning)
            else:
                draft.value = kind.accept(produced)
        except ValueError as error:
            advice = kind.describe_ending() if kind and self.node.step.reasoning else ""
            feedback = f"{error}. {advice}" if advice else None
            note(draft, address, "output", Verdict("fail", str(error), feedback=feedback))


def _survives(draft: Draft) -> bool:
    """A nested pipeline that only flagged its row still has a say."""
    return draft.value is not NO_VALUE and all(f.outcome != "fail" for f in draft.findings)


def _elect(ballot: Ballot, drafts: list[Draft], address: Address) -> Draft:
    vote = ballot.vote
    if not vote.tally:
        # One example of each kind of rejection says why, and its policy says what follows.
        reasons: dict[str | None, Problem] = {}
        for problem in (problem for draft in drafts for problem in draft.problems):
            reasons.setdefault(problem.failure.check, problem)
        first = drafts[0]
        lost = replace(first, value=NO_VALUE, vote=vote, problems=list(reasons.values()))
        message = f"none of the {vote.samples} samples gave an answer that passed"
        note(lost, address, "vote", Verdict("fail", message, feedback=""), "flag")
        return lost
    key = answer_key(vote.tally[0][0])
    winner = next(d for d in drafts if _survives(d) and answer_key(d.value) == key)
    winner.vote = vote
    if vote.tied:
        tied = " and ".join(excerpt(value) for value, votes in vote.tally[:4] if votes == vote.lead)
        message = f"the vote is a tie: {tied} have {vote.lead} each"
        note(winner, address, "vote", Verdict("fail", message, feedback=""), "flag")
    return winner
