from collections import Counter

import click

from chainflow.cli import options
from chainflow.cli.terminal import download_progress, say, say_where

_MOST_ROWS_SHOWN = 20


@click.command("replay")
@click.argument("run", required=False)
@click.option("--pipeline", metavar="FILE", help="Use this pipeline instead of the run's own.")
@click.option(
    "--set",
    "values",
    metavar="STEP=VALUE",
    multiple=True,
    callback=lambda _context, _option, given: options.pairs("--set", "STEP=VALUE", given),
    help="Put a value, or for a reasoning step a text, in a step's place.",
)
@click.option("--row", metavar="N", type=int, help="Replay only this row, counting from 0.")
@click.option("--offline", is_flag=True, help="Call no model: a changed request is an error.")
@options.threads
@options.as_json
@options.no_trace
def command(
    run: str | None,
    pipeline: str | None,
    values: dict[str, str],
    row: int | None,
    offline: bool,
    threads: int | None,
    as_json: bool,
    no_trace: bool,
) -> None:
    """Run a saved run again, making only the calls that have changed."""
    from chainflow.api import Session
    from chainflow.cli.results import Printer
    from chainflow.replay import Replay
    from chainflow.trace.store import ROOT

    replay = Replay(run, pipeline, values, offline=offline)
    for note in replay.notes:
        say(note)
    printer = Printer(as_json, numbered=replay.saved.rows > 1)
    reused = made = changed = 0
    folder, scores = None, Counter[tuple[bool, bool]]()
    with (
        download_progress() as progress,
        Session(
            trace_dir=None if no_trace else ROOT, progress=progress, threads=threads
        ) as session,
    ):
        for replayed in replay.rows(session, row):
            result, folder = replayed.after, replayed.after.folder
            reused, made = reused + replayed.reused, made + replayed.made
            scores.update(replayed.scores)
            changed += bool(replayed.changes)
            for change in replayed.changes if changed <= _MOST_ROWS_SHOWN else ():
                say(f"row {result.row}: " * printer.numbered + f"changed: {change}")
            printer.show(result)
    if printer.numbered:
        printer.summarize()
    rows = f"{changed:,} row{'s' * (changed > 1)}" if changed else "nothing"
    say(f"{rows} changed; calls: {reused:,} reused, {made:,} made")
    if scores:
        kept, won, lost = scores[True, True], scores[False, True], scores[True, False]
        right = f"{kept + lost:,} -> {kept + won:,} of {scores.total():,}"
        say(f"right: {right}; won {won:,}, lost {lost:,}")
    say_where(folder)
    raise SystemExit(1 if printer.failed else 0)
