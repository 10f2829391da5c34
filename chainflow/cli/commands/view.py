import re
from pathlib import Path

import click

from chainflow.cli.terminal import emit
from chainflow.errors import InputError


@click.command("view")
@click.argument("run", required=False)
@click.option(
    "-o",
    "--output",
    metavar="FILE.html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the page here, not in the run's folder.",
)
@click.option("--rows", metavar="N[-M]", help="Show only this row, or these rows.")
@click.option("--force", is_flag=True, help="Replace a file that this command did not write.")
@click.option("--open", "launch", is_flag=True, help="Open the page in a browser.")
def command(
    run: str | None, output: Path | None, rows: str | None, force: bool, launch: bool
) -> None:
    """Write a run as one HTML file, and print the file's path. By default, the latest run."""
    from chainflow.trace.reading import SavedRun
    from chainflow.viewer import save

    saved = SavedRun.find(run)
    path = output or saved.folder / "view.html"
    save(saved, path, _range(rows) if rows else None, force=force)
    emit(str(path))
    if launch:
        import webbrowser

        webbrowser.open(path.absolute().as_uri())


def _range(text: str) -> range:
    match = re.fullmatch(r"(\d{1,12})(?:-(\d{1,12}))?", text)
    if not match or not (rows := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise InputError(f"--rows takes a row such as 7, or a range such as 0-99, not '{text}'")
    return rows
