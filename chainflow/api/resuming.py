"""Take up an unfinished run where it stopped, and never serve a stale result.

A *job* is what one command asks for. Its latest run goes on, in its own folder, if nothing that
shapes results has changed. A finished row whose inputs are the same comes straight from the
record. Any other row runs, and its calls are answered from the record where they can be.
"""

import os
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from chainflow.api.session import Session
from chainflow.api.stamps import model_specs, stamp, stamps_of
from chainflow.api.window import Inputs, Numbered
from chainflow.errors import InputError
from chainflow.events import Attempt, Call, FunctionCall, Result, RunStarted
from chainflow.files import BusyError
from chainflow.model import Address
from chainflow.plan import Plan
from chainflow.runtime import Past, Run
from chainflow.runtime.calls import digest
from chainflow.runtime.rows import has_same_inputs
from chainflow.trace.reading import SavedRun, runs_of_job
from chainflow.trace.store import TraceWriter
from chainflow.version import __version__

Runner = Callable[[Run, Numbered], Iterable[Result]]
"""Runs numbered rows, here or elsewhere, and gives their results in the same order."""


@dataclass(frozen=True)
class Job:
    run: Run
    saved: SavedRun | None = None
    """The record that this run goes on from."""
    note: str = ""
    """What a user should be told about resuming, or about why the run starts over."""
    redo_failed: bool = False

    def results(
        self, rows: Iterable[Inputs | None], runner: Runner
    ) -> Generator[tuple[Result, bool], None, None]:
        """Every row's result in order, with whether it came from the record. None is a pause."""
        unread, has_ended = iter(rows), False
        seen = sent = given = 0

        def unfinished() -> Numbered:
            nonlocal seen, sent, has_ended
            for inputs in unread:
                if inputs is not None:
                    seen += 1
                    if not self._is_done(seen - 1, inputs):
                        sent = seen
                        yield seen - 1, inputs
                elif sent <= given < seen:
                    return  # only recorded rows wait, and no result is coming to bring them out
                else:
                    yield None
            has_ended = True

        while not has_ended:
            for result in runner(self.run, unfinished()):
                yield from self._recorded(range(given, result.row))
                yield result, False
                given = result.row + 1
            yield from self._recorded(range(given, seen))
            given = seen
        self.run.rows = seen

    def _is_done(self, index: int, inputs: Inputs) -> bool:
        result = self.saved and self.saved.ending(index)
        if not result or (self.redo_failed and result.failed):
            return False
        return has_same_inputs(self.run.plan, result, inputs)

    def _recorded(self, rows: range) -> Iterator[tuple[Result, bool]]:
        """Only a row that is not ok comes with its trace, which takes longer to read."""
        for row in rows:
            assert self.saved
            read = self.saved.ending if self.saved.status(row) == "ok" else self.saved.result
            result = read(row)
            assert result
            yield result, True


@contextmanager
def open_job(
    session: Session,
    plan: Plan,
    seed: int,
    command: object,
    *,
    fresh: bool = False,
    redo_failed: bool = False,
) -> Iterator[Job]:
    """Resume the job's run or begin a new one. It is finished if the block ends without an error.

    `command` is whatever else tells this job from others, such as its data file, as plain values.
    `redo_failed` also takes up a finished run, and runs its failed rows again.
    """
    served = any(spec.startswith("openai:") for spec in model_specs(plan, session.models))
    server = os.environ.get("OPENAI_BASE_URL") if served else None
    name = digest(plan.path and plan.path.resolve(), session.models.override, server, seed, command)
    with ExitStack() as stack:
        saved, note = None, ""
        if session.trace_dir and not fresh:
            saved, note = _resumable(session.trace_dir, name, plan, redo_failed)
        if saved:
            try:
                writer = stack.enter_context(closing(TraceWriter(saved.folder)))
            except BusyError:
                note = f"the same command is still running in {saved.folder.name}"
                saved = None
        if saved:
            saved = SavedRun(saved.folder)  # as it stands, now that nobody else can write to it
            note = f"resuming {saved.folder.name}: {_progress(saved, redo_failed)}"
            past = Past(partial(_reusable, saved), may_cause_effects=True)
            run = stack.enter_context(session.open_run(plan, saved.header, writer, past))
        elif redo_failed:
            raise InputError(f"cannot redo failed rows: {note or 'this command has no saved run'}")
        else:
            note = note and f"starting a new run: {note}"
            stamps = stamps_of(plan, session.models)
            run = stack.enter_context(session.new_run(plan, seed, job=name, stamps=stamps))
        yield Job(run, saved, note, redo_failed)


def _resumable(root: Path, job: str, plan: Plan, finished_too: bool) -> tuple[SavedRun | None, str]:
    """The run to go on with, or else why one that might have been resumed is not."""
    reason = ""
    for position, saved in enumerate(runs_of_job(root, job)):
        is_open = finished_too or not saved.finished
        change = _change(saved.header, plan)
        if not change:
            return (saved, "") if is_open else (None, reason)
        if is_open and position == 0:
            reason = f"{change} has changed since {saved.folder.name}"
    return None, reason


def _change(header: RunStarted, plan: Plan) -> str | None:
    if header.version != __version__:
        return "the version of chainflow"
    if header.fingerprint != plan.fingerprint:
        return "the pipeline" if header.source != plan.source else "a file that the pipeline uses"
    return next((file for file, was in header.stamps.items() if stamp(Path(file)) != was), None)


def _progress(saved: SavedRun, redo_failed: bool) -> str:
    counts = saved.counts()
    failed = counts["failed"] + counts["error"] if redo_failed else 0
    return f"{counts.total() - failed:,} done" + f", {failed:,} to redo" * redo_failed


def _reusable(saved: SavedRun, row: int) -> list[Call | FunctionCall]:
    """A row's record, less the calls that once made it fail: they would only do so again."""
    calls: list[Call | FunctionCall] = []
    gave_value: dict[Hashable, bool] = {}
    for event in saved.events(row):
        match event:
            case Call() | FunctionCall():
                calls.append(event)
            case Attempt():
                gave_value[_place(event.address)] = event.action in ("accept", "flag", "use")
            case Result(failed=True):
                calls = [call for call in calls if not _is_at_fault(call, event, gave_value)]
    return calls


def _is_at_fault(
    call: Call | FunctionCall, result: Result, gave_value: Mapping[Hashable, bool]
) -> bool:
    """A flagged step is not, nor the other items of a failed one: their effects must not repeat."""
    if isinstance(call, FunctionCall) and call.error is not None:
        return True
    own_or_judged = (call.address.step, call.address.step.removesuffix(".judge"))
    return any(
        not gave_value.get(_place(replace(call.address, step=failure.step)))
        for failure in result.failures
        if failure.step and failure.step in own_or_judged
    )


def _place(address: Address) -> Hashable:
    """The same for every attempt at one item of a step, in one use of its pipeline."""
    within = address.within
    return address.step, address.item, within and (within.sample, _place(within))
