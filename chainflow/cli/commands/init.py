import re
from pathlib import Path

import click

from chainflow.bundled import FOLDER, bundled_names
from chainflow.cli.commands.schema import schema_text
from chainflow.cli.terminal import emit, say
from chainflow.errors import InputError, suggest

SCHEMA_FILE = "chainflow.schema.json"


@click.command("init")
@click.argument("name", default="quickstart")
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--list", "only_list", is_flag=True, help="List the bundled pipelines instead.")
def command(name: str, folder: Path, only_list: bool) -> None:
    """Copy a bundled pipeline and its files into a folder, to edit."""
    from chainflow.api.loading import load
    from chainflow.files import writing

    if only_list:
        for bundled in bundled_names():
            emit(f"{bundled:<20}{load(FOLDER / f'{bundled}.yaml').description}")
        return
    if name not in bundled_names():
        raise InputError(f"no pipeline '{name}' is bundled; {suggest(name, bundled_names())}")
    text = (FOLDER / f"{name}.yaml").read_text(encoding="utf-8")
    copies = {f"{name}.yaml": f"# yaml-language-server: $schema={SCHEMA_FILE}\n{text}"}
    for file in re.findall(r"\bdata/\w+\.\w+", text):  # comments name sample rows, too
        copies[file] = (FOLDER / file).read_text(encoding="utf-8")
    for file, content in copies.items():
        if (folder / file).exists() and (folder / file).read_bytes() != content.encode():
            raise InputError(f"{folder / file} exists already, so nothing was copied")
    for file, content in (copies | {SCHEMA_FILE: schema_text() + "\n"}).items():
        with writing(folder / file):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(content.encode())
        emit(str(folder / file))
    say(f"Edit it, then: chainflow run {folder / name}.yaml")
