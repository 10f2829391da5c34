"""How much of this machine the engine may use: threads, cache cells and sequences."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

DEFAULT_CONTEXT = 32_768
LEAST_ROOM, MOST_ROOM = 2048, 10_240
"""Cells beside the longest request. More would cost memory and barely widen the batches."""
CELL_STEP = 4096
SLOTS = 96
STATE_BYTES = 512 << 20
"""The most to spend on recurrent states, of which each slot has one."""


@dataclass(frozen=True, slots=True)
class Footprint:
    """What a model needs: for its weights, for each cached token and for each sequence."""

    trained_context: int
    weight_bytes: int
    cell_bytes: int
    state_bytes: int


@dataclass(frozen=True, slots=True)
class Limits:
    """The bounds that the scheduler works within."""

    context: int
    """Tokens in one request, prompt and reply together. At most `cells`."""
    cells: int
    """Tokens in the cache at its largest, counting shared ones once."""
    slots: int
    """Sequences in the cache, running or kept for reuse."""
    seats: int
    """Requests that run at once. Fewer than `slots`."""
    batch: int = 512
    """Tokens in one forward pass."""

    def cells_for(self, tokens: int) -> int:
        """The size of cache to have for this many tokens."""
        return min(self.cells, -(-tokens // CELL_STEP) * CELL_STEP)


def choose_limits(model: Footprint, free_bytes: int, cells: int | None = None) -> Limits:
    """Limits that leave half of the spare memory alone, unless `cells` bounds the cache."""
    budget = max(free_bytes - model.weight_bytes, free_bytes // 4) // 2
    context = model.trained_context or DEFAULT_CONTEXT
    if cells is None:
        context = min(context, DEFAULT_CONTEXT)
        affordable = max(2048, budget // max(1, model.cell_bytes))
        cells = min(context + MOST_ROOM, affordable)
    slots = min(SLOTS, max(4, min(STATE_BYTES, budget // 2) // max(1, model.state_bytes)))
    return Limits(min(context, cells), cells, slots, seats=slots * 2 // 3)


def usable_cpus(root: Path = Path("/")) -> int:
    """The physical cores that this process may run on, within any cgroup's quota."""
    if sys.platform == "darwin":
        # Efficiency cores would hold the others up at each barrier.
        command = ["/usr/sbin/sysctl", "-in", "hw.perflevel0.physicalcpu", "hw.physicalcpu"]
        return int(subprocess.check_output(command).split()[0])
    if sys.platform != "linux":
        return max(1, (os.cpu_count() or 2) // 2)
    cpus = root / "sys/devices/system/cpu"
    cores = {
        _read(cpus / f"cpu{cpu}/topology/thread_siblings_list") or cpu
        for cpu in os.sched_getaffinity(0)
    }
    return max(1, min([len(cores), *_cpu_quotas(root)]))


@contextmanager
def brief_spinning() -> Iterator[None]:
    """Make GNU OpenMP, if it loads within this block, sleep soon when a thread has to wait.

    By default it spins for milliseconds at each of a pass's barriers, so that a second process
    on the same cores can slow both twentyfold. It reads the setting once, as it loads.
    """
    if os.environ.keys() & {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"}:
        yield
        return
    os.environ["GOMP_SPINCOUNT"] = "1000"
    try:
        yield
    finally:
        del os.environ["GOMP_SPINCOUNT"]


def free_memory(root: Path = Path("/")) -> int:
    """Bytes that this process can take, within any cgroup's limit. 8 GiB where none can tell."""
    lines = _read(root / "proc/meminfo").splitlines()
    amounts = [int(line.split()[1]) << 10 for line in lines if line.startswith("MemAvailable:")]
    for group in _cgroups(root, "memory"):
        limit = _read(group / "memory.max") or _read(group / "memory.limit_in_bytes")
        if limit.isdecimal():
            amounts.append(int(limit))
    return min(amounts, default=8 << 30)


def _cpu_quotas(root: Path) -> Iterator[int]:
    for group in _cgroups(root, "cpu"):
        version_1 = [_read(group / "cpu.cfs_quota_us"), _read(group / "cpu.cfs_period_us")]
        quota, period = _read(group / "cpu.max").split() or version_1
        if quota.isdecimal():
            yield int(quota) // int(period)


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """This process's cgroup folders and their ancestors, whose limits bind it too."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / folder


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
