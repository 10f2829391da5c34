"""A session's workers: how many, how large, and whether the cluster can hold them."""

import time
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError

from chainflow.cluster.worker import Equipment, Worker
from chainflow.errors import ChainflowError, InputError
from chainflow.version import __version__

PATIENCE_SECONDS = 60
"""How long a worker may wait for its CPUs."""
RETRIES = 3
"""How often a row is run again after its worker has died."""


def share_out(nodes: list[int], workers: int | None, threads: int | None) -> tuple[int, int]:
    """The number of workers and the CPUs of each, given the CPUs of each node."""
    least = threads or 1
    workers = workers or max(1, _room(nodes, threads) if threads else len(nodes))
    if _room(nodes, least) < workers:
        raise InputError(
            f"the Ray cluster has too few CPUs: {sum(nodes)} on {len(nodes)} node(s), "
            f"for {workers} worker(s) with {least} each; lower --workers or --threads"
        )
    fitting = (cpus for cpus in range(1, max(nodes) + 1) if _room(nodes, cpus) >= workers)
    return workers, threads or max(fitting)


def _room(nodes: list[int], cpus: int) -> int:
    return sum(node // cpus for node in nodes)


def _node_cpus() -> list[int]:
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    return [cpus for n in nodes if n["Alive"] and (cpus := int(n["Resources"].get("CPU", 0)))]


class Crew:
    """Ray places the workers, restarts one that dies, and sends its rows to it again."""

    def __init__(self, equipment: Equipment, workers: int | None, threads: int | None) -> None:
        count, self._cpus = share_out(_node_cpus(), workers, threads)
        actor: Any = ray.remote(Worker)
        actor = actor.options(num_cpus=self._cpus, max_restarts=-1, max_task_retries=RETRIES)
        self.workers: list[Any] = [actor.remote(equipment, self._cpus) for _ in range(count)]
        self._short_since: float | None = None

    def wait_until_ready(self) -> None:
        try:
            versions = ray.get([w.version.remote() for w in self.workers], timeout=PATIENCE_SECONDS)
        except GetTimeoutError:
            raise InputError(
                f"the Ray cluster did not free {self._cpus} CPU(s) for each of {len(self.workers)} "
                f"worker(s) in {PATIENCE_SECONDS} seconds; lower --workers or --threads"
            ) from None
        except RayError as error:
            hint = "each node needs chainflow installed"
            raise InputError(f"a Ray worker cannot start ({hint}): {gist(error)}") from error
        if others := set(versions) - {__version__}:
            raise InputError(f"a Ray node has chainflow {min(others)}, and this is {__version__}")

    def require_open(self) -> None:
        """Once Ray is shut down, most calls of it would start a cluster with its own defaults."""
        if not self.workers:
            raise ChainflowError("the session is closed")

    def require_room(self) -> None:
        """Ray would wait for ever to restart a worker whose node is gone."""
        self.require_open()
        if _room(_node_cpus(), self._cpus) >= len(self.workers):
            self._short_since = None
        elif self._short_since is None:
            self._short_since = time.monotonic()
        elif time.monotonic() - self._short_since > PATIENCE_SECONDS:
            raise ChainflowError(
                "the Ray cluster lost a node, and has too few CPUs for the workers"
            )

    def dismiss(self) -> None:
        workers, self.workers = self.workers, []
        for worker in workers:
            ray.kill(worker)


def gist(error: Exception) -> str:
    """Ray's messages hold whole tracebacks, with the cause at the end."""
    return str(error).strip().rpartition("\n")[2]
