"""`RaySession`: a session whose rows run on Ray workers, while its record stays here."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any

from chainflow.api.session import Session
from chainflow.api.window import Numbered, Work
from chainflow.errors import InputError
from chainflow.events import Result
from chainflow.model import Backend
from chainflow.runtime import Run, run_row


class RaySession(Session):
    """`map` runs its rows on the cluster. The other calls run in this process.

    `address` is `local` for a private cluster on this machine, `HOST:PORT`, or `auto` for the one
    that Ray finds or that this process has joined. `workers` is one for each node by default.
    `threads` is the CPUs of each worker, by default an equal share of the cluster's. Any other
    argument is one of `Session`.
    """

    def __init__(
        self,
        address: str,
        *,
        workers: int | None = None,
        model: str | os.PathLike[str] | Backend | None = None,
        **options: Any,
    ) -> None:
        if not find_spec("ray"):
            raise InputError(
                'Ray is not installed; in chainflow\'s folder, run: pip install ".[ray]"'
            )
        from chainflow.cluster.connection import LOCAL, connected
        from chainflow.cluster.crew import Crew
        from chainflow.cluster.shipping import Shipper, pickled
        from chainflow.cluster.worker import Equipment

        for name, count in (("workers", workers), ("threads", options.get("threads"))):
            if count is not None and count < 1:
                raise InputError(f"{name} must be at least 1, not {count}")
        super().__init__(model, **options)
        override = model if isinstance(model, Backend) else self.models.override
        equipment = Equipment(
            pickled("the model", override),
            pickled("`backends`", options.get("backends") or {}),
            options.get("context"),
        )
        self._shipper = Shipper(shares_disk=address == LOCAL)
        with ExitStack() as stack:
            stack.enter_context(connected(address))
            self._crew = Crew(equipment, workers, options.get("threads"))
            stack.callback(self._crew.dismiss)
            self._crew.wait_until_ready()
            self._cluster = stack.pop_all()

    def run_numbered(self, run: Run, rows: Numbered, work: Work = run_row) -> Iterator[Result]:
        from chainflow.cluster.dispatch import Dispatch

        if work is not run_row:  # workers know only how to run a row
            return super().run_numbered(run, rows, work)
        self._crew.require_open()
        return Dispatch(self._crew, run, self._shipper.pack(run)).results(rows)

    def close(self) -> None:
        """Also stop the workers, and the cluster if this session started it."""
        self._cluster.close()
        super().close()


def open_session(
    model: Any = None, *, ray: str | None = None, workers: int | None = None, **options: Any
) -> Session:
    """The session that the options `--ray` and `--workers` ask for."""
    if ray is not None:
        return RaySession(ray, workers=workers, model=model, **options)
    if workers is not None:
        raise InputError("--workers needs --ray")
    return Session(model, **options)
