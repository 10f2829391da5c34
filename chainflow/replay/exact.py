"""One row of an unchanged pipeline, replayed exactly.

Replies alone do not fix how a row ends once something in it has failed. The clock decides which
parallel steps had started, which call met a limit and whether time ran out, and a request that
a back end refused has no reply at all. So the row is first run offline and unseen. If every check
comes out as it did, the record stands, with all that timing decided in it.
"""

from collections.abc import Iterator
from dataclasses import replace

from chainflow.api.window import Inputs
from chainflow.events import Attempt, Call, Event, FunctionCall, Result, Scored
from chainflow.files import json_line
from chainflow.runtime import Run, run_row
from chainflow.runtime.calls import OFFLINE


async def replay_exactly(run: Run, recorded: Result, inputs: Inputs) -> Result:
    assert run.past is not None
    unseen = replace(run, past=replace(run.past, may_call_models=False), listeners=[])
    trial = await run_row(unseen, recorded.row, inputs)
    if not _confirms(trial, recorded):
        return await run_row(run, recorded.row, inputs)
    events = list(_recalled(recorded.trace[1:]))
    usage = replace(recorded.usage, seconds=trial.usage.seconds)
    result = replace(recorded, usage=usage, trace=[run.header, *events], folder=run.folder)
    for event in (*events, result):
        run.emit(event)
    return result


def ending(result: Result) -> bytes:
    """Equal for rows that ended alike. As text, because 1 == True in Python."""
    return json_line([result.status, result.outputs, result.failures])


def _confirms(trial: Result, recorded: Result) -> bool:
    if any(OFFLINE in failure.message for failure in recorded.failures):
        return False  # the record has a gap, which this replay may be able to fill
    before = {event.address: event for event in recorded.trace if isinstance(event, Attempt)}
    for now in trial.trace:
        if isinstance(now, Attempt) and (then := before.get(now.address)):
            met_gap = any(OFFLINE in finding.message for finding in now.findings)
            if not met_gap and now.text == then.text and now.findings != then.findings:
                return False
    had_failure = not recorded.ok or any(a.action != "accept" for a in before.values())
    return had_failure or ending(trial) == ending(recorded)


def _recalled(events: list[Event]) -> Iterator[Event]:
    for event in events:
        if isinstance(event, Call | FunctionCall):
            yield replace(event, recalled=True)
        elif not isinstance(event, Scored):
            yield event
