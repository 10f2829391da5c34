"""The `chainflow` command. Results go to stdout and all else to stderr."""

import pkgutil
from importlib import import_module
from typing import Any

import click

from chainflow.cli import commands
from chainflow.cli.terminal import discard_stdout, say
from chainflow.errors import ChainflowError, ModelError, StorageError
from chainflow.version import __version__

BAD_CALL, NO_MODEL, INTERRUPTED, BROKEN_PIPE = 2, 3, 130, 141


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ChainflowError as error:
            say(f"error: {error}")
            codes = {ModelError: NO_MODEL, StorageError: 1, ChainflowError: 1}
            ctx.exit(codes.get(type(error), BAD_CALL))
        except KeyboardInterrupt:
            say("interrupted")
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:  # as in `chainflow run ... | head`
            discard_stdout()
            ctx.exit(BROKEN_PIPE)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="chainflow")
def main() -> None:
    """Run checked prompt chains on small local models.

    Try it with: chainflow run quickstart
    """
