"""A saved run, run again. Only the calls whose requests have changed are made."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from chainflow.api import Plan, Session, load
from chainflow.api.loading import Source
from chainflow.api.window import Inputs
from chainflow.errors import InputError
from chainflow.events import Call, Event, FunctionCall, Result, Scored, StepFinished
from chainflow.replay.exact import ending, replay_exactly
from chainflow.replay.original import RecordedModels, recorded_inputs, recorded_plan
from chainflow.replay.replacing import with_replaced
from chainflow.runtime import Past, Run, run_row
from chainflow.trace.reading import SavedRun
from chainflow.values.exact import to_text
from chainflow.values.types import excerpt


@dataclass(frozen=True)
class Replayed:
    """One row, as it was recorded and as it came out now."""

    before: Result
    after: Result

    @property
    def reused(self) -> int:
        """How many calls of models and functions the record answered."""
        return sum(call.recalled for call in self._calls)

    @property
    def made(self) -> int:
        return len(self._calls) - self.reused

    @property
    def scores(self) -> list[tuple[bool, bool]]:
        """If `eval` scored the row: whether it was right, and whether it is now."""
        before, after = (
            [event.correct for event in result.trace if isinstance(event, Scored)]
            for result in (self.before, self.after)
        )
        return list(zip(before, after, strict=False))

    @cached_property
    def changes(self) -> list[str]:
        """A line for each step, and for the status, that came out differently."""
        before, after = _values(self.before), _values(self.after)
        pairs = {step: (before.get(step), after.get(step)) for step in after | before}
        lines = [
            f"{step}: {_shown(old)} -> {_shown(new)}"
            for step, (old, new) in pairs.items()
            if _state(old) != _state(new)
        ]
        if self.before.status != self.after.status:
            lines.append(f"the row: {self.before.status} -> {self.after.status}")
        if not lines and ending(self.before) != ending(self.after):
            lines.append("its outputs or failures differ")
        return lines

    @cached_property
    def _calls(self) -> list[Call | FunctionCall]:
        return [event for event in self.after.trace if isinstance(event, Call | FunctionCall)]


class Replay:
    """`run` is a run's folder or name, and by default the latest under `.chainflow/`.

    `pipeline` is by default the run's own file as it is now. `values` put a value, or for a
    reasoning step a text, in the place of each step named. `offline` calls no model.
    """

    def __init__(
        self,
        run: str | os.PathLike[str] | None = None,
        pipeline: Plan | Source | None = None,
        values: Mapping[str, Any] | None = None,
        *,
        offline: bool = False,
    ) -> None:
        self.saved = SavedRun.find(None if run is None else os.fspath(run))
        self.notes: list[str] = []
        """How this replay differs from the run, for the user."""
        self._offline = offline
        header = self.saved.header
        plan = self._load(pipeline)
        is_same = plan.fingerprint == header.fingerprint
        if not is_same:
            other = "" if plan.source != header.source else "a file used by "
            self.notes.append(f"{other}{plan.name} has changed since the run")
        if not self.saved.finished:
            self.notes.append("the run did not finish, so only its finished rows are replayed")
        # An earlier replay's values last only for as long as it is replayed as it was.
        given = {step: to_text(value) for step, value in (values or {}).items()}
        self._replaced = given or (dict(header.replaced) if is_same else {})
        self._is_unchanged = is_same and self._replaced == header.replaced
        self._records = [self.saved]
        if header.replay_of:
            with suppress(InputError):  # it was removed, and its calls are made again
                self._records.insert(0, SavedRun(Path(header.replay_of)))
        for step, text in self._replaced.items():
            plan = with_replaced(plan, step, text, self._was_text(step))
            self.notes.append(f"{step} is set to {excerpt(text)}")
        self._plan = plan

    def rows(self, session: Session, row: int | None = None) -> Iterator[Replayed]:
        """All finished rows in order, or just one. It is saved if the session saves runs."""
        header, pending = self.saved.header, dict[int, Result]()
        results = self.saved.results() if row is None else [self.saved.finished_row(row)]

        def numbered() -> Iterator[tuple[int, Inputs]]:
            for result in results:
                pending[result.row] = result
                yield result.row, recorded_inputs(result)

        def events(index: int) -> list[Event]:
            earlier = [event for record in self._records[:-1] for event in record.events(index)]
            return earlier + pending[index].trace

        async def work(run: Run, index: int, inputs: Inputs) -> Result:
            if self._is_unchanged:
                return await replay_exactly(run, pending[index], inputs)
            return await run_row(run, index, inputs)

        with session.new_run(
            self._plan,
            header.seed,
            Past(events, may_call_models=not self._offline),
            model=header.model,
            model_replaces_all=header.model_replaces_all,
            replay_of=str(self._records[0].folder.absolute()),
            replaced=self._replaced,
        ) as run:
            run.models = RecordedModels(session, header)
            for after in session.run_numbered(run, numbered(), work):
                before = pending.pop(after.row)
                _score_again(run, before, after)
                yield Replayed(before, after)

    def _load(self, pipeline: Plan | Source | None) -> Plan:
        header = self.saved.header
        if pipeline is not None:
            return pipeline if isinstance(pipeline, Plan) else load(pipeline)
        if header.path and Path(header.path).is_file():
            return load(Path(header.path), folder=header.folder, settings=header.settings)
        if header.path:
            self.notes.append(f"{header.path} is gone, so the run's own copy of it is used")
        return recorded_plan(header)

    def _was_text(self, step: str) -> bool:
        values = (_values(result).get(step) for result in self._records[0].results())
        return isinstance(next((v.value for v in values if v and v.value is not None), None), str)


def _score_again(run: Run, before: Result, after: Result) -> None:
    for score in before.trace:
        if isinstance(score, Scored) and score.output in after.outputs:
            correct = after.matches(score.output, score.gold)
            after.trace.append(Scored(after.row, score.output, score.gold, correct))
            run.emit(after.trace[-1])


def _values(result: Result) -> dict[str, StepFinished]:
    return {event.address.step: event for event in result.trace if isinstance(event, StepFinished)}


def _state(step: StepFinished | None) -> tuple[str, str] | None:
    return (step.status, to_text(step.value)) if step else None


def _shown(step: StepFinished | None) -> str:
    if step is None:
        return "not run"
    if step.status not in ("ok", "flagged"):
        return step.status
    return excerpt(step.value) + " (flagged)" * (step.status == "flagged")
