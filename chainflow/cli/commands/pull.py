import click

from chainflow.cli.terminal import download_progress, emit


@click.command("pull")
@click.argument("model")
def command(model: str) -> None:
    """Download a model, and print the path of its GGUF file.

    MODEL is starter, or hf:OWNER/REPO[:QUANT].
    """
    from chainflow.backends.files import fetch

    with download_progress() as progress:
        path = fetch(model, progress)
    emit(str(path))
