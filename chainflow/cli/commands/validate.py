import click

from chainflow.cli.terminal import emit, say
from chainflow.errors import PipelineError


@click.command("validate")
@click.argument("pipelines", metavar="PIPELINE...", nargs=-1, required=True)
def command(pipelines: tuple[str, ...]) -> None:
    """Check pipeline files, with no model and none of their code."""
    from chainflow.api.loading import load

    all_valid = True
    for name in pipelines:
        try:
            steps = len(load(name, run_code=False).nodes)
            emit(f"{name}: ok, {steps} step{'s' * (steps != 1)}")
        except PipelineError as error:
            say(f"{error}\n")
            all_valid = False
    raise SystemExit(0 if all_valid else 2)
