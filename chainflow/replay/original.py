"""What a run was made with, brought back from its header, wherever the caller now stands."""

from dataclasses import replace
from pathlib import Path

from chainflow.api import Plan, Session, load
from chainflow.api.window import Inputs
from chainflow.backends.pool import ModelPool
from chainflow.errors import InputError, ModelError
from chainflow.events import Result, RowStarted, RunStarted, Scored
from chainflow.model import Backend


def recorded_plan(header: RunStarted) -> Plan:
    """The pipeline from the run's own copy of its text. The files that it names are read anew."""
    path = Path(header.path) if header.path else None
    plan = load(header.source, folder=header.folder or (path and path.parent))
    return replace(plan, name=header.pipeline, path=path, settings=header.settings)


def recorded_inputs(result: Result) -> Inputs:
    """A row that could not be read stays unreadable, instead of running on defaults."""
    never_ran = all(isinstance(e, RunStarted | RowStarted | Scored) for e in result.trace)
    unread = not result.inputs and never_ran and result.failures
    return InputError(result.failures[0].message) if unread else result.inputs


class RecordedModels:
    """Chooses models as the run did, whatever the session or the environment would choose."""

    def __init__(self, session: Session, header: RunStarted) -> None:
        self._loaded = session.models
        as_recorded = ModelPool(header.model, {}, None, {})
        as_recorded.replaces_all |= header.model_replaces_all
        self.choose = as_recorded.choose

    async def open(self, spec: str) -> Backend:
        if spec.startswith("host:") and spec != self._loaded.override:
            raise ModelError(
                f"the run's model was a {spec.removeprefix('host:')} given in Python; "
                "new calls need a Session that has it"
            )
        return await self._loaded.open(spec)
