"""Writing to the terminal, where users' text and model output must stay text."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import click

from chainflow.errors import StorageError

if TYPE_CHECKING:
    from rich.console import Console

    from chainflow.model import Progress

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with no escape codes, which a terminal would obey."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def is_watched() -> bool:
    return sys.stderr.isatty()


@cache
def console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(text: str) -> None:
    """Tell the user something that is not a result."""
    click.echo(printable(text), err=True)


def say_where(folder: Path | None, what: str = "trace") -> None:
    if folder:
        say(f"{what}: {os.path.relpath(folder)}")


def emit(result: str | bytes) -> None:
    """Write a result. Text gets a newline; bytes are a finished line."""
    if isinstance(result, str):
        text = printable(result) if sys.stdout.isatty() else result
        result = text.encode(errors="backslashreplace") + b"\n"
    try:
        click.echo(result, nl=False)
    except BrokenPipeError:
        raise
    except OSError as error:
        discard_stdout()
        raise StorageError(f"cannot write standard output: {error.strerror}") from error


def discard_stdout() -> None:
    """After a write has failed, or Python would try it again on the way out, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def download_progress() -> Iterator["Progress"]:
    """A bar for each download in a terminal, and a line for each elsewhere."""
    if not is_watched():
        announce = cache(say)
        yield lambda what, done, total: announce(f"{what} ...")
        return
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console(), transient=True, redirect_stdout=False)
    task = bar.add_task("")

    def show(what: str, done: int, total: int) -> None:
        bar.update(task, description=what, completed=done, total=total)
        if done < total:
            bar.start()
        else:
            bar.stop()

    try:
        yield show
    finally:
        bar.stop()
