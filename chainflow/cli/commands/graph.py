import click

from chainflow.cli.terminal import emit


@click.command("graph")
@click.argument("pipeline")
@click.option("--mermaid", is_flag=True, help="Print a Mermaid flowchart.")
def command(pipeline: str, mermaid: bool) -> None:
    """Draw a pipeline's steps and what each needs."""
    from chainflow.api.loading import load
    from chainflow.plan.drawing import as_mermaid, as_tree

    plan = load(pipeline, run_code=False)
    emit(as_mermaid(plan) if mermaid else as_tree(plan))
