"""One row, from its inputs to its result. Whatever is wrong with a row stays in that row."""

from collections.abc import Mapping
from typing import Any

from chainflow.errors import InputError
from chainflow.events import Failure, Result, RowStarted
from chainflow.files import json_line
from chainflow.plan import Plan
from chainflow.runtime.context import Row, Run
from chainflow.runtime.flow import run_pipeline
from chainflow.runtime.outcome import Ending
from chainflow.values.exact import to_plain


async def run_row(run: Run, index: int, given: Mapping[str, Any] | InputError) -> Result:
    """`given` is an InputError for a row that could not even be read."""
    row, started = Row(run, index, [run.header]), run.now()
    shown, inputs = _admit(run.plan, given)
    row.emit(RowStarted(index, started, shown))
    if isinstance(inputs, Failure):
        ending = Ending("error", dict.fromkeys(run.plan.outputs), (inputs,))
    else:
        ending = await run_pipeline(row, inputs)
    row.usage.seconds = round(run.now() - started, 6)
    outputs = to_plain(ending.outputs)
    result = Result(
        index, ending.status, shown, outputs, ending.failures, row.usage, row.events, run.folder
    )
    run.emit(result)
    return result


def has_same_inputs(plan: Plan, result: Result, given: Mapping[str, Any] | InputError) -> bool:
    """Whether `result` is that of a row like `given`."""
    shown, inputs = _admit(plan, given)
    if isinstance(inputs, Failure) and result.failures != (inputs,):
        return False
    return json_line(shown) == json_line(result.inputs)  # as text, because 1 == True in Python


def _admit(
    plan: Plan, given: Mapping[str, Any] | InputError
) -> tuple[dict[str, Any], dict[str, Any] | Failure]:
    """The row as its result shows it, and its typed inputs or else what is wrong with them."""
    shown = dict(given) if isinstance(given, Mapping) else {}
    try:
        if isinstance(given, InputError):
            raise given
        inputs = plan.bind(given)
    except InputError as error:
        return shown, Failure(None, None, None, str(error))
    return shown | to_plain(inputs), inputs
