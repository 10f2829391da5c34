from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from chainflow.cli import options
from chainflow.cli.terminal import download_progress, emit, is_watched, say

if TYPE_CHECKING:
    from chainflow.diagnosis import Diagnosis
    from chainflow.events import Result, RunStarted


@click.command("why")
@click.argument("run", required=False)
@click.option("--row", metavar="N", type=int, help="Explain only this row, counting from 0.")
@click.option("--probe", is_flag=True, help="Draw each step anew to see which one cures the row.")
@click.option(
    "--tries",
    metavar="N",
    type=click.IntRange(1, 1000),
    default=8,
    show_default=True,
    help="How often --probe draws each step.",
)
@options.threads
@options.as_json
def command(
    run: str | None, row: int | None, probe: bool, tries: int, threads: int | None, as_json: bool
) -> None:
    """Say where a run went wrong. RUN is by default the latest."""
    from chainflow.diagnosis import Groups, why
    from chainflow.files import json_line
    from chainflow.trace.reading import SavedRun

    saved = SavedRun.find(run)
    results = saved.results() if row is None else [saved.finished_row(row)]
    if not saved.finished:
        say("the run did not finish, so only its finished rows are explained")
    groups = Groups()
    for diagnosis in filter(
        None, _probed(saved.header, results, tries, threads) if probe else map(why, results)
    ):
        groups.add(diagnosis)
        if as_json:
            emit(json_line(diagnosis.to_dict()))
    found = groups.worst_first()
    count = sum(group.count for group in found)
    if not found:
        say(f"nothing went wrong in {saved.folder.name if row is None else f'row {row}'}")
    elif not as_json:
        flagged = " or were flagged" * bool(saved.counts()["flagged"])
        title = f"{count:,} of {saved.counts().total():,} rows went wrong{flagged}. By origin:"
        emit(str(found[0].example) if count == 1 else f"{title}\n\n{groups}")
        if not probe and any(group.step is None for group in found):
            say("`chainflow why --probe` tests each step by drawing it anew")


def _probed(
    header: "RunStarted", results: Iterable["Result"], tries: int, threads: int | None
) -> Iterator["Diagnosis | None"]:
    from chainflow.api import Session
    from chainflow.replay import probe
    from chainflow.replay.original import recorded_plan

    plan = recorded_plan(header)
    if plan.fingerprint != header.fingerprint:
        say(f"a file used by {plan.name} has changed since the run, which may be what cures a row")
    with download_progress() as progress, Session(progress=progress, threads=threads) as session:
        for result in results:
            if is_watched() and result.why():
                say(f"probing row {result.row} ...")
            yield probe(session, result, plan, tries=tries)
