import json

import click

from chainflow.cli.terminal import emit


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of pipeline files, for editors."""
    emit(schema_text())


def schema_text() -> str:
    from chainflow.spec.editor import pipeline_schema
    from chainflow_validators import CHECKS

    return json.dumps(pipeline_schema(CHECKS), indent=2)
