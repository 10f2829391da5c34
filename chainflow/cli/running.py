"""The two ways in which `run` goes: one row, or all the rows of a data file."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chainflow.api import Session
from chainflow.api.resuming import open_job
from chainflow.api.window import Inputs
from chainflow.cli.options import pairs
from chainflow.cli.progress import row_progress
from chainflow.cli.results import Printer
from chainflow.cli.terminal import is_watched, say, say_where
from chainflow.data import Data, open_data
from chainflow.data.columns import aside
from chainflow.data.output import Output, open_output
from chainflow.data.pauses import with_pauses
from chainflow.errors import ChainflowError, InputError, suggest
from chainflow.plan import Plan


def read_inputs(plan: Plan, given: tuple[str, ...]) -> dict[str, Any]:
    """The typed values of `-i`."""
    inputs = {}
    for name, text in pairs("-i", "NAME=VALUE", given).items():
        if name not in plan.inputs:
            hint = suggest(name, plan.inputs) or "it takes none"
            raise InputError(f"{plan.name} has no input '{name}'; {hint}")
        try:
            inputs[name] = plan.inputs[name].type.parse(text)
        except ValueError as error:
            raise InputError(f"input '{name}': {error}") from None
    return inputs


@dataclass(frozen=True)
class Destination:
    """Where results go."""

    as_json: bool
    file: Path | None
    force: bool

    def claim(self, data: str | None) -> AbstractContextManager[Output | None]:
        return open_output(self.file, data=data, force=self.force) if self.file else nullcontext()


def run_one(session: Session, plan: Plan, inputs: dict[str, Any], to: Destination) -> bool:
    """Gives whether the row is ok or flagged."""
    with to.claim(None) as output:
        if is_watched():
            from chainflow.cli.live import watch

            result = watch(session.stream(plan, inputs))
        else:
            result = session.run(plan, inputs)
        Printer(to.as_json).show(result)
        if output:
            output.add(result)
            output.publish()
    say_where(result.folder)
    return not result.failed


@dataclass(frozen=True)
class FileRun:
    """The options of `run` that only a data file has."""

    data: str
    columns: Mapping[str, str]
    decimal: str | None
    limit: int | None
    max_failures: int | None
    fresh: bool
    redo_failed: bool

    def run(
        self, session: Session, plan: Plan, inputs: dict[str, Any], to: Destination, seed: int
    ) -> bool:
        """Gives whether every row is ok or flagged."""
        printer = Printer(to.as_json, numbered=True, saved=bool(to.file))
        data = self._open(plan, inputs)
        command = self._command(data, inputs)
        # A pipe's writer may wait for the answers so far, or have nothing more to say for hours.
        rows = with_pauses(_with(inputs, data)) if data.total is None else _with(inputs, data)
        folder, new_failures = None, 0
        try:
            with (
                to.claim(self.data) as output,
                open_job(
                    session, plan, seed, command, fresh=self.fresh, redo_failed=self.redo_failed
                ) as job,
                row_progress(data.total) as progress,
                closing(job.results(rows, session.run_numbered)) as results,
            ):
                folder = job.run.folder
                if job.note:
                    say(job.note)
                for result, resumed in results:
                    if output:
                        output.add(result)
                    printer.show(result)
                    progress.advance(failed=result.failed, resumed=resumed)
                    new_failures += result.failed and not resumed
                    if new_failures == self.max_failures and result.row + 1 != data.total:
                        raise _TooManyFailuresError
                if output:  # while the run is unfinished, so that a full disk loses nothing
                    output.publish()
        except _TooManyFailuresError:
            unwritten = f", and {to.file} is not written" if to.file else ""
            say(f"stopped: --max-failures {self.max_failures} is reached{unwritten}")
        except (KeyboardInterrupt, ChainflowError):
            if folder:
                say(f"the same command will resume {folder.name}")
            raise
        printer.summarize()
        say_where(folder)
        return not printer.failed

    def _open(self, plan: Plan, inputs: Mapping[str, Any]) -> Data:
        types = {name: input.type for name, input in plan.inputs.items() if name not in inputs}
        required = [name for name in plan.required_inputs if name in types]
        return open_data(
            self.data,
            types,
            required=required,
            columns=self.columns,
            limit=self.limit,
            decimal=self.decimal,
        )

    def _command(self, data: Data, inputs: Mapping[str, Any]) -> object:
        """A trial with another limit or input must leave an unfinished run as it is."""
        is_pipe = data.total is None  # it has no name of its own, so its first row stands in
        source = next(iter(data), None) if is_pipe else Path(self.data).absolute()
        return source, sorted(self.columns.items()), self.limit, sorted(inputs.items())


class _TooManyFailuresError(Exception):
    """Leaves the run unfinished."""


def _with(inputs: Mapping[str, Any], data: Data) -> Iterator[Inputs]:
    """The rows, each with the values of `-i`. A column of the same name moves out of the way."""
    for row in data:
        if isinstance(row, InputError) or not inputs:
            yield row
        else:
            kept = {aside(key, row) if key in inputs else key: value for key, value in row.items()}
            yield kept | dict(inputs)
