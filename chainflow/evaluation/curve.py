"""Accuracy at every number of samples, by counting one row's vote again after each sample."""

from collections.abc import Callable, Iterator
from typing import Any, Self

from chainflow.evaluation.statistics import Score
from chainflow.events import Call, Result, Sample
from chainflow.plan import Node, Plan
from chainflow.runtime.votes import Ballot
from chainflow.spec.models import Limits, Samples

Curve = dict[int, Score]
"""The score at each number of samples."""


class Recount:
    """It gives a curve only where the winner of a shorter vote is what the row would end with."""

    def __init__(self, step: str, samples: Samples) -> None:
        self._step = step
        self._samples = samples
        self.curve: Curve = {count: Score() for count in range(1, samples.max + 1)}
        """Empty once a row has shown that a recount would not be exact."""

    @classmethod
    def of(cls, plan: Plan, step: str | None) -> Self | None:
        """`step` is the one whose value is scored."""
        samples = step and plan.nodes[step].step.samples
        if not (step and samples and samples.stop == "never" and samples.max > 1):
            return None
        others = [node for node in plan.nodes.values() if node.name != step]
        runs_last = all(plan.children[node.name] for node in others)
        votes_alone = not any(node.step.samples for node in others)
        is_exact = runs_last and votes_alone and plan.limits == Limits()
        return cls(step, samples) if is_exact and _winner_stands(plan.nodes[step]) else None

    def add(self, result: Result, is_right: Callable[[Any], bool]) -> None:
        own = [
            event
            for event in result.trace
            if isinstance(event, Call | Sample) and event.address.step == self._step
        ]
        calls = (event for event in own if isinstance(event, Call))
        if any(call.reply.fallback or call.repairs is None for call in calls):
            self.curve = {}  # the executor retries such a step unasked
        verdicts = self._verdicts([event for event in own if isinstance(event, Sample)], is_right)
        for score in self.curve.values():
            score.add(next(verdicts, False))

    def _verdicts(self, samples: list[Sample], is_right: Callable[[Any], bool]) -> Iterator[bool]:
        ballot = Ballot(self._samples)
        for sample in samples:
            outcomes = {finding.outcome for finding in sample.findings}
            if "error" in outcomes:
                return
            if "fail" in outcomes:
                ballot.abstain()
            else:
                ballot.add(sample.value)
            yield bool(ballot.vote.tally) and is_right(ballot.vote.tally[0][0])


def _winner_stands(node: Node) -> bool:
    """Whether nothing can replace the vote's winner or withhold it."""
    policies = [(named.check, named.on_fail or node.step.on_fail) for named in node.checks]
    return not (
        node.step.retry
        or node.step.when
        or node.nested
        or node.has_fallback
        or any(check.judges_vote and policy != "flag" for check, policy in policies)
    )
