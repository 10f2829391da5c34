from pathlib import Path

import click

from chainflow.cli import options
from chainflow.cli.terminal import emit, say
from chainflow.errors import InputError, suggest


@click.command("runs")
@options.as_json
@click.option(
    "--keep", metavar="N", type=click.IntRange(min=0), help="Remove all but the latest N."
)
@click.option(
    "--older-than",
    "days",
    metavar="DAYS",
    type=click.FloatRange(min=0),
    help="Remove the runs that are older than this.",
)
@click.option("--unfinished", is_flag=True, help="Let those two remove unfinished runs too.")
@click.option("--remove", "names", metavar="RUN", multiple=True, help="Remove this run.")
def command(
    as_json: bool, keep: int | None, days: float | None, unfinished: bool, names: tuple[str, ...]
) -> None:
    """List the runs under .chainflow/, the latest first, or remove some."""
    from chainflow.trace.housekeeping import clear_shelf, old_runs, remove_run
    from chainflow.trace.store import ROOT

    folders = [_named(ROOT, name) for name in names]
    if keep is not None or days is not None:
        folders += old_runs(ROOT, keep=keep or 0, days=days or 0, unfinished=unfinished)
    elif unfinished:
        raise InputError("--unfinished goes with --keep or --older-than")
    elif not names:
        _list(ROOT, as_json)
        return
    for folder in dict.fromkeys(folders):
        remove_run(folder)
        say(f"removed {folder}")
    if folders:
        clear_shelf(ROOT)
    else:
        say("there is no such run to remove")


def _named(root: Path, name: str) -> Path:
    """Only ever a run under `root`, whatever path is given."""
    from chainflow.trace.reading import run_folders

    folders = {folder.name: folder for folder in reversed(run_folders(root))}
    for folder in folders.values():
        if folder.name == name or folder.resolve() == Path(name).resolve():
            return folder
    raise InputError(f"there is no run '{name}' in {root}/; {suggest(name, folders)}".rstrip("; "))


def _list(root: Path, as_json: bool) -> None:
    from chainflow.cli.results import describe_counts
    from chainflow.files import json_line
    from chainflow.trace.housekeeping import summaries

    runs = list(summaries(root))
    width = max((len(run.run) for run in runs), default=0)
    for run in runs:
        size, rows = f"{run.bytes / 1e6:,.1f} MB", describe_counts(run.rows)
        emit(
            json_line(run) if as_json else f"{run.run:<{width}}  {run.state:<10} {size:>9}  {rows}"
        )
    if not runs:
        say(f"there is no run under {root}/ yet")
