from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from chainflow.cli import options
from chainflow.cli.progress import row_progress
from chainflow.cli.terminal import download_progress, emit, say, say_where

if TYPE_CHECKING:
    from chainflow.events import Result


@click.command("eval")
@click.argument("pipelines", metavar="PIPELINE...", nargs=-1, required=True)
@options.data(required=True)
@click.option(
    "--gold",
    metavar="COLUMN[=OUTPUT]",
    default="gold",
    show_default=True,
    help="The column of right answers, and the output to score against it.",
)
@click.option(
    "--vary",
    metavar="KEY=A,B",
    multiple=True,
    help="Try each value of model, seed, SETTING or STEP.SETTING. Repeat it to cross them.",
)
@click.option(
    "--report",
    metavar="FILE.html",
    type=click.Path(path_type=Path),
    help="Also write a page with plots.",
)
@options.limit
@click.option("--sample", metavar="N", type=click.IntRange(min=1), help="Take N rows at random.")
@options.columns
@options.decimal
@options.model
@options.seed
@options.threads
@options.ray
@options.workers
@options.as_json
@options.no_trace
def command(
    pipelines: tuple[str, ...],
    data: str,
    gold: str,
    vary: tuple[str, ...],
    report: Path | None,
    as_json: bool,
    no_trace: bool,
    **others: Any,
) -> None:
    """Score pipelines against known answers, and compare them with the first.

    --data also takes word_problems, a bundled set, and arithmetic:DEPTH, a generated one.

    Try it with: chainflow eval direct few_shot_cot --data word_problems
    """
    from chainflow.evaluation import evaluate
    from chainflow.evaluation.report import check_destination, save
    from chainflow.evaluation.variants import parse_vary
    from chainflow.files import json_line
    from chainflow.trace.store import ROOT

    if report:
        check_destination(report)
    column, _, output = gold.partition("=")
    with download_progress() as progress:
        evaluation = evaluate(
            pipelines,
            data,
            column,
            output=output or None,
            vary=parse_vary(vary),
            watch=_watch,
            trace_dir=None if no_trace else ROOT,
            progress=progress,
            **others,
        )
    try:
        if as_json:
            for note in evaluation.notes:
                say(f"note: {note}")
            emit(b"".join(json_line(variant.to_dict()) for variant in evaluation.variants))
        else:
            emit(evaluation.to_text())
            for variant in evaluation.variants:
                say_where(variant.folder, f"trace of {variant.label}")
    finally:  # a closed pipe must not cost the report, nor a full disk the table
        if report:
            save(evaluation, report)
            say(f"wrote {report}")


@contextmanager
def _watch(label: str, rows: int) -> Iterator[Callable[["Result"], None]]:
    with row_progress(rows, label) as bar:
        yield lambda result: bar.advance(failed=result.failed)
