"""The options that several commands share. Each is a decorator for a click command."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from chainflow.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])

_MARKS = {"point": ".", "comma": ","}


def pairs(option: str, form: str, given: Iterable[str]) -> dict[str, str]:
    """The values of a repeated `NAME=VALUE` option."""
    found: dict[str, str] = {}
    for pair in given:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{option} takes {form}, not '{pair}'")
        if name in found:
            raise InputError(f"{option}: '{name}' is given twice")
        found[name] = value
    return found


def data(*, required: bool = False) -> Callable[[F], F]:
    return click.option(
        "--data",
        metavar="FILE",
        required=required,
        help="The rows to run: CSV, TSV, JSON Lines or JSON. - is standard input.",
    )


limit = click.option(
    "--limit", metavar="N", type=click.IntRange(min=0), help="Take only the first N rows."
)
columns = click.option(
    "--column",
    "--map",
    "columns",
    metavar="INPUT=COLUMN",
    multiple=True,
    callback=lambda _context, _option, given: pairs("--column", "INPUT=COLUMN", given),
    help="Read an input from a column of another name.",
)
decimal = click.option(
    "--decimal",
    type=click.Choice(list(_MARKS)),
    callback=lambda _context, _option, word: _MARKS.get(word),
    help="The decimal mark of a table whose numbers do not show it.",
)
model = click.option("--model", metavar="SPEC", help="Use this model instead of the pipeline's.")
seed = click.option(
    "--seed", metavar="N", type=int, default=0, help="Another seed gives other samples."
)
threads = click.option(
    "--threads", metavar="N", type=click.IntRange(min=1), help="CPU threads for a GGUF model."
)
ray = click.option(
    "--ray", metavar="ADDRESS|local", help="Run the rows on a Ray cluster, or start a local one."
)
workers = click.option(
    "--workers", metavar="N", type=click.IntRange(min=1), help="How many Ray workers to use."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print results as lines of JSON.")
no_trace = click.option("--no-trace", is_flag=True, help="Save nothing under .chainflow/.")
