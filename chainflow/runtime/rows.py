"""One row, from its inputs to its result. Whatever is wrong with a row stays in that row."""

from collections.abc import Mapping
from typing import Any

from chainflow.errors import InputError
from chainflow.events import Failure, Result, RowStarted
from chainflow.runtime.context import Row, Run
from chainflow.runtime.flow import run_pipeline
from chainflow.runtime.outcome import Ending
from chainflow.values.exact import to_plain


async def run_row(run: Run, index: int, given: Mapping[str, Any] | InputError) -> Result:
    """`given` is an InputError for a row that could not even be read."""
    row, started = Row(run, index, [run.header]), run.now()
    shown = dict(given) if isinstance(given, Mapping) else {}
    try:
        if isinstance(given, InputError):
            raise given
        inputs = run.plan.bind(given)
    except InputError as error:
        row.emit(RowStarted(index, started, shown))
        failure = Failure(None, None, None, str(error))
        ending = Ending("error", dict.fromkeys(run.plan.outputs), (failure,))
    else:
        shown |= to_plain(inputs)
        row.emit(RowStarted(index, started, shown))
        ending = await run_pipeline(row, inputs)
    row.usage.seconds = round(run.now() - started, 6)
    outputs = to_plain(ending.outputs)
    result = Result(
        index, ending.status, shown, outputs, ending.failures, row.usage, row.events, run.folder
    )
    run.emit(result)
    return result
