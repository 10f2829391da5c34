"""The `chainflow` command. Results go to stdout and all else to stderr.

A command's module imports what it needs only when it runs, so `--help` stays instant.
"""

import os
import sys
from typing import Any

import click

from chainflow.cli import graph, init, pull, run, schema, validate
from chainflow.cli.terminal import say
from chainflow.errors import ChainflowError, ModelError, StorageError
from chainflow.version import __version__

BAD_CALL, NO_MODEL, INTERRUPTED, BROKEN_PIPE = 2, 3, 130, 141


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ChainflowError as error:
            say(f"error: {error}")
            codes = {ModelError: NO_MODEL, StorageError: 1}
            ctx.exit(codes.get(type(error), BAD_CALL))
        except KeyboardInterrupt:
            say("interrupted")
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:  # as in `chainflow run ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(BROKEN_PIPE)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="chainflow")
def main() -> None:
    """Run checked prompt chains on small local models.

    Try it with: chainflow run quickstart
    """


for _module in (run, validate, pull, init, graph, schema):
    main.add_command(_module.command)
