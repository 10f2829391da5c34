from pathlib import Path
from typing import Any

import click

from chainflow.cli import options
from chainflow.cli.terminal import download_progress
from chainflow.errors import InputError


@click.command("run")
@click.argument("pipeline")
@click.option(
    "-i",
    "--input",
    "pairs",
    metavar="NAME=VALUE",
    multiple=True,
    help="Set an input, for all rows.",
)
@options.data()
@options.columns
@options.decimal
@options.limit
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(path_type=Path, readable=False),
    help="Write the results to a .jsonl, .csv or .tsv file.",
)
@click.option("--force", is_flag=True, help="Let -o replace a file that chainflow did not write.")
@options.as_json
@click.option(
    "--max-failures", metavar="N", type=click.IntRange(min=1), help="Stop once N rows have failed."
)
@click.option("--fresh", is_flag=True, help="Start over instead of resuming an unfinished run.")
@click.option("--redo-failed", is_flag=True, help="Run again only the rows that failed last time.")
@options.model
@options.seed
@options.threads
@options.ray
@options.workers
@options.no_trace
def command(
    pipeline: str,
    pairs: tuple[str, ...],
    output: Path | None,
    force: bool,
    as_json: bool,
    model: str | None,
    seed: int,
    threads: int | None,
    ray: str | None,
    workers: int | None,
    no_trace: bool,
    **of_file: Any,
) -> None:
    """Run a pipeline file, or a bundled pipeline by its name."""
    from chainflow.api import load
    from chainflow.cli.running import Destination, FileRun, read_inputs, run_one
    from chainflow.cluster import open_session
    from chainflow.trace.store import ROOT

    _refuse_misfits(of_file, no_trace)
    if ray is not None and of_file["data"] is None:
        raise InputError("--ray needs --data")
    plan = load(pipeline)
    inputs, to = read_inputs(plan, pairs), Destination(as_json, output, force)
    settings = {"seed": seed, "trace_dir": None if no_trace else ROOT, "threads": threads}
    with (
        download_progress() as progress,
        open_session(model, ray=ray, workers=workers, progress=progress, **settings) as session,
    ):
        if of_file["data"] is None:
            passed = run_one(session, plan, inputs, to)
        else:
            passed = FileRun(**of_file).run(session, plan, inputs, to, seed)
    raise SystemExit(0 if passed else 1)


def _refuse_misfits(of_file: dict[str, Any], no_trace: bool) -> None:
    if of_file["data"] is None:
        for name in ("columns", "decimal", "limit", "redo_failed"):
            if of_file[name]:
                raise InputError(f"--{name.removesuffix('s').replace('_', '-')} needs --data")
    if of_file["redo_failed"] and (no_trace or of_file["fresh"]):
        other = "--no-trace" if no_trace else "--fresh"
        raise InputError(f"--redo-failed goes on from a saved run, so it does not go with {other}")
