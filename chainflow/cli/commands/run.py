from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from chainflow.cli.terminal import download_progress, emit, is_watched, say
from chainflow.errors import InputError, suggest

if TYPE_CHECKING:
    from chainflow.events import Result
    from chainflow.plan import Plan


@click.command("run")
@click.argument("pipeline")
@click.option("-i", "--input", "pairs", metavar="NAME=VALUE", multiple=True, help="Set an input.")
@click.option(
    "--data",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Run every row of this file.",
)
@click.option("--model", metavar="SPEC", help="Use this model instead of the pipeline's.")
@click.option("--seed", type=int, default=0, help="Another seed gives other samples.")
@click.option("--json", "as_json", is_flag=True, help="Print each row's result as a line of JSON.")
@click.option("--no-trace", is_flag=True, help="Save nothing under .chainflow/.")
def command(
    pipeline: str,
    pairs: tuple[str, ...],
    data: Path | None,
    model: str | None,
    seed: int,
    as_json: bool,
    no_trace: bool,
) -> None:
    """Run a pipeline file, or a bundled pipeline by its name."""
    from chainflow.api import Session, load
    from chainflow.data.rows import read_rows
    from chainflow.trace.store import ROOT

    plan = load(pipeline)
    inputs = _inputs(plan, pairs)
    trace_dir = None if no_trace else ROOT
    with (
        download_progress() as progress,
        Session(model, seed=seed, trace_dir=trace_dir, progress=progress) as session,
    ):
        if data:
            rows = (row if isinstance(row, InputError) else row | inputs for row in read_rows(data))
            results = [_print(result, as_json) for result in session.map(plan, rows)]
        elif is_watched():
            from chainflow.cli.live import watch

            results = [_print(watch(session.stream(plan, inputs)), as_json)]
        else:
            results = [_print(session.run(plan, inputs), as_json)]
    raise SystemExit(int(any(status in ("failed", "error") for status in results)))


def _inputs(plan: "Plan", pairs: tuple[str, ...]) -> dict[str, Any]:
    inputs = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"-i takes NAME=VALUE, not '{pair}'")
        if name not in plan.inputs:
            hint = suggest(name, plan.inputs) or "it takes none"
            raise InputError(f"{plan.name} has no input '{name}'; {hint}")
        if name in inputs:
            raise InputError(f"the input '{name}' is given twice")
        try:
            inputs[name] = plan.inputs[name].type.parse(text)
        except ValueError as error:
            raise InputError(f"input '{name}': {error}") from None
    return inputs


def _print(result: "Result", as_json: bool) -> str:
    from chainflow.trace.store import json_line
    from chainflow.values.exact import to_text

    if as_json:
        emit(json_line(result.to_dict()))
    elif result.status in ("ok", "flagged"):
        for name, value in result.outputs.items():
            emit(f"{name}: {to_text(value)}")
    for failure in result.failures:
        say(f"{result.status}: {failure}")
    return result.status
