"""One pass through a pipeline's graph. A step starts as soon as its own parents have settled.

Once a step fails no other starts. Those under way finish, so their results and faults are kept.
"""

import asyncio
from collections.abc import Mapping
from typing import Any

from chainflow.events import Failure, StepFinished
from chainflow.model import Address
from chainflow.plan import Plan, Reads
from chainflow.runtime.budget import Budget, LimitError
from chainflow.runtime.context import Frame, Row
from chainflow.runtime.outcome import NO_VALUE, Ending, Outcome
from chainflow.runtime.policy import worst
from chainflow.runtime.prompts import Correction
from chainflow.runtime.schedule import Schedule
from chainflow.runtime.step import run_step
from chainflow.runtime.tasks import cancel_all
from chainflow.spec.models import Retry
from chainflow.templates import EvaluationError, SkipError, skipped


async def run_pipeline(row: Row, inputs: dict[str, Any]) -> Ending:
    plan = row.run.plan
    return await _Flow(
        Frame(row, plan, Budget(plan.limits, None), plan.model, _run_nested), inputs
    ).run()


async def _run_nested(
    caller: Frame, plan: Plan, inputs: dict[str, Any], within: Address, retry: Retry | None
) -> Ending:
    budget = Budget(plan.limits, caller.budget)
    model = caller.row.run.models.choose(plan.model, caller.model)
    frame = Frame(caller.row, plan, budget, model, _run_nested, within, retry)
    return await _Flow(frame, inputs).run()


class _Flow:
    def __init__(self, frame: Frame, inputs: Mapping[str, Any]) -> None:
        self._frame = frame
        self._inputs = inputs
        self._schedule = Schedule(frame.plan)
        self._outcomes: dict[str, Outcome] = {}
        self._failed: set[str] = set()
        self._corrections: dict[str, Correction] = {}
        self._under_way: dict[str, asyncio.Task[Outcome] | None] = {}

    async def run(self) -> Ending:
        budget = self._frame.budget
        try:
            if budget.limits.seconds is None:
                await self._run_steps()
            else:
                await self._run_steps_in_time(budget.limits.seconds)
        except LimitError as error:
            if error.budget is not budget:
                raise
            return self._end(Failure(error.step, "limits", None, str(error)))
        return self._end()

    async def _run_steps_in_time(self, seconds: float) -> None:
        budget = self._frame.budget
        try:
            async with asyncio.timeout(seconds) as budget.timer:
                await self._run_steps()
        except TimeoutError:
            step = self._frame.path(next(iter(self._under_way), ""))
            raise LimitError(budget, step, f"the limit of {seconds:g} seconds is used up") from None

    async def _run_steps(self) -> None:
        finished: asyncio.Queue[tuple[str, asyncio.Task[Outcome]]] | None = None
        try:
            while True:
                ready = [] if self._failed else self._schedule.take_ready()
                if len(ready) == 1 and not self._under_way:  # a plain chain needs no tasks
                    self._under_way[ready[0]] = None
                    await self._conclude(ready[0], await self._run_step(ready[0]))
                    continue
                finished = finished or asyncio.Queue()
                for name in ready:
                    self._start(name, finished)
                if not self._under_way:
                    return
                name, task = await finished.get()
                if self._under_way.get(name) is task:  # or it was cancelled by a redo
                    await self._conclude(name, task.result())
        finally:
            await cancel_all(filter(None, self._under_way.values()))

    def _start(self, name: str, finished: asyncio.Queue[Any]) -> None:
        task = self._under_way[name] = asyncio.create_task(self._run_step(name))
        task.add_done_callback(lambda _: finished.put_nowait((name, task)))

    async def _run_step(self, name: str) -> Outcome:
        node = self._frame.plan.nodes[name]
        scope = self._scope(node.reads)
        return await run_step(self._frame, node, scope, self._corrections.pop(name, None))

    async def _conclude(self, name: str, outcome: Outcome) -> None:
        if self._frame.budget.is_out_of_time():  # steps that never wait cannot be interrupted
            raise TimeoutError
        del self._under_way[name]
        if outcome.send_back and await self._send_back(name, outcome.send_back):
            return
        self._outcomes[name] = outcome
        self._schedule.settle(name)
        if outcome.status in ("failed", "error"):
            self._failed.add(name)
        frame, value = self._frame, None if outcome.value is NO_VALUE else outcome.value
        address = frame.address(name, None, outcome.attempts)
        frame.row.emit(StepFinished(address, frame.row.run.now(), outcome.status, value))

    async def _send_back(self, sender: str, correction: Correction) -> bool:
        """Redo the sender's `retry.from`, unless the row has failed whatever comes of that."""
        origin = correction.retry.origin or sender
        redone = self._frame.plan.downstream(origin)
        if not self._failed <= redone:
            return False
        self._schedule.reopen(origin, redone)
        self._corrections[origin] = correction
        self._frame.redos[sender] += 1
        self._failed.clear()
        for step in redone:
            self._outcomes.pop(step, None)
        await cancel_all(filter(None, [self._under_way.pop(step, None) for step in redone]))
        return True

    def _scope(self, reads: Reads) -> dict[str, Any]:
        """The inputs, and just those steps that are referred to."""
        scope, outcomes = dict(self._inputs), self._outcomes
        for name in reads.values:
            value = outcomes[name].value if name in outcomes else NO_VALUE
            scope[name] = skipped(name) if value is NO_VALUE else value
        if reads.details:
            scope["steps"] = {
                name: outcomes[name].details(name) if name in outcomes else skipped(name)
                for name in reads.details
            }
        return scope

    def _end(self, *over_limit: Failure) -> Ending:
        plan, settled = self._frame.plan, self._outcomes
        outcomes = [settled[name] for name in plan.nodes if name in settled]
        failures = [failure for outcome in outcomes for failure in outcome.failures] + [*over_limit]
        status = worst([*(outcome.status for outcome in outcomes), *("failed" for _ in over_limit)])
        outputs, skipped_outputs = dict.fromkeys(plan.outputs), []
        for name, (expression, reads) in plan.outputs.items():
            # Not even a default(...) may stand in for a step that failed.
            if all(step in settled and step not in self._failed for step in reads.values):
                try:
                    outputs[name] = expression.evaluate(self._scope(reads))
                except SkipError:
                    skipped_outputs.append(name)
                except EvaluationError as error:
                    within = self._frame.within
                    message = f"the output '{name}': {error}"
                    failures.append(Failure(within.step if within else None, None, None, message))
                    status = "error"
        return Ending(status, outputs, tuple(failures), tuple(skipped_outputs))
