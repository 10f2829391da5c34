"""Chooses the tokens of each forward pass. It runs no inference and reads no clock.

The caller loops: `plan`, run the model, `commit`, then give each job that got logits more tokens
or `remove` it. The oldest job is never made to give way, so every job ends, however full the cache.
"""

from bisect import insort
from dataclasses import dataclass, field
from itertools import count

from chainflow.backends.llama.cache import (
    WORTH_SHARING,
    Cell,
    Match,
    Memory,
    PrefixCache,
    Slot,
    Tokens,
    common_length,
)
from chainflow.backends.llama.resources import CELL_STEP, LEAST_ROOM, MOST_ROOM, Limits

EXPECTED_REPLY = 64
"""Cells set aside for a reply, until it proves longer. Then it is expected to double."""
WIDE_ENOUGH = 24
"""With fewer jobs running, a larger cache is worth its memory."""
TILE = 64
"""From this many tokens up, llama.cpp computes attention in tiles that span sequences."""
LONG_RUN = 16
"""From this many tokens up, a sequence fills enough of a tile to gain by it."""


@dataclass(eq=False, slots=True)
class Job:
    """A request, as the scheduler sees it."""

    tokens: Tokens
    """The prompt and the reply so far."""
    prompt_length: int
    max_length: int
    ticket: tuple[float, int] = (0.0, 0)
    """Its place in the queue."""
    reused: int | None = None
    """Prompt tokens that were not computed for it. None until it first runs."""

    @property
    def headroom(self) -> int:
        expected = max(EXPECTED_REPLY, len(self.tokens) - self.prompt_length)
        return min(expected, self.max_length - len(self.tokens))


@dataclass(eq=False, slots=True)
class Lane:
    """Running jobs whose tokens are the same so far. They share a slot and a row of each batch."""

    slot: Slot
    jobs: list[Job]
    branches: set[int] = field(default_factory=set)
    """Lengths at which to leave a copy behind, for a model that cannot go back to them."""
    waited: int = 0
    """Passes since its group last had one."""

    @property
    def tokens(self) -> Tokens:
        return self.jobs[0].tokens

    @property
    def pending(self) -> int:
        return len(self.tokens) - len(self.slot.tokens)

    @property
    def stride(self) -> int:
        """How many tokens it can take in one go."""
        return min([len(self.tokens), *self.branches]) - len(self.slot.tokens)

    @property
    def ticket(self) -> tuple[float, int]:
        return min(job.ticket for job in self.jobs)


@dataclass(frozen=True, slots=True)
class Run:
    """Consecutive tokens of one sequence in a batch."""

    sequence: int
    start: int
    tokens: Tokens
    jobs: tuple[Job, ...]
    """The jobs that draw from the logits of the last token. Empty in mid-prompt."""


class Scheduler:
    """Jobs wait in ticket order and run in lanes."""

    def __init__(self, memory: Memory, limits: Limits) -> None:
        self._memory, self._limits = memory, limits
        self._tickets = count()
        self._waiting: list[Job] = []
        self._lanes: list[Lane] = []
        self.cache = PrefixCache(memory, limits.slots)
        self._longest, self._room = 0, LEAST_ROOM

    @property
    def capacity(self) -> int:
        """How many cells the jobs may use."""
        return self._limits.cells_for(self._longest + self._room)

    def widen(self, cells: int) -> None:
        """Allow more room beside the longest job."""
        self._room = min(MOST_ROOM, self._room + cells)

    def submit(self, job: Job, since: float = 0.0) -> None:
        """A repair or a next step comes with its row's `since`, and so finds its cells in place."""
        job.ticket = (since, next(self._tickets))
        self._longest = max(self._longest, len(job.tokens))
        self._wait(job)

    def remove(self, job: Job) -> None:
        """Forget a job, finished or not. What was computed for it stays in the cache."""
        lane = next((lane for lane in self._lanes if job in lane.jobs), None)
        if lane is None:
            self._waiting.remove(job)
            return
        lane.jobs.remove(job)
        if not lane.jobs:
            self._close(lane)

    def reseat(self, job: Job) -> None:
        """For a job that has leapt ahead: another slot is likely to hold what it leapt over."""
        self._longest = max(self._longest, len(job.tokens))
        if job not in self._waiting:
            self.remove(job)
            if twin := self._twin(job):
                twin.jobs.append(job)
            else:
                self._open_lane(job, self.cache.match(job.tokens[:-1]))

    def plan(self) -> list[Run]:
        """The next batch, with room made for it. It is empty only when there are no jobs."""
        self._split_lanes()
        self._admit()
        self._lanes.sort(key=lambda lane: lane.ticket)
        while True:
            runs = self._fill_batch()
            if self.cache.shrink_to(self.capacity - sum(len(run.tokens) for run in runs)):
                return runs
            if not self._widen_if_thin():
                youngest = self._lanes[-1]
                self._close(youngest)
                for job in youngest.jobs:
                    self._wait(job)

    def expected_cells(self) -> int:
        """How full the cache is likely to be by the time the running jobs end."""
        return min(self.capacity, self.cache.used + self._promised())

    def commit(self, runs: list[Run]) -> None:
        """Record that the planned batch was computed."""
        lanes = {lane.slot.sequence: lane for lane in self._lanes}
        for run in runs:
            lane = lanes[run.sequence]
            self.cache.extend(lane.slot, run.tokens)
            length = len(lane.slot.tokens)
            self._longest = max(self._longest, length)
            if length in lane.branches:
                lane.branches.remove(length)
                self.cache.release(self.cache.fork(lane.slot, length))

    def _wait(self, job: Job) -> None:
        insort(self._waiting, job, key=lambda job: job.ticket)

    def _close(self, lane: Lane) -> None:
        self._lanes.remove(lane)
        self.cache.release(lane.slot)

    def _twin(self, job: Job) -> Lane | None:
        """A lane that has yet to compute the very logits that the job needs."""
        alike = (lane for lane in self._lanes if lane.pending and lane.tokens == job.tokens)
        return next(alike, None)

    def _seated(self) -> int:
        return sum(len(lane.jobs) for lane in self._lanes)

    def _widen_if_thin(self) -> bool:
        """For when the cache is full. False if it is to stay as it is."""
        before = self.capacity
        if self._seated() < min(WIDE_ENOUGH, self._limits.seats):
            self.widen(CELL_STEP)
        return self.capacity > before

    def _promised(self) -> int:
        return sum(lane.pending + sum(job.headroom for job in lane.jobs) for lane in self._lanes)

    def _split_lanes(self) -> None:
        """Give jobs that have drawn different tokens lanes of their own."""
        for lane in [lane for lane in self._lanes if len(lane.jobs) > 1]:
            length = len(lane.slot.tokens)
            groups: dict[bytes, list[Job]] = {}
            for job in lane.jobs:
                groups.setdefault(job.tokens[length:].tobytes(), []).append(job)
            lane.jobs, *others = groups.values()
            self._lanes += [Lane(self.cache.fork(lane.slot, length), jobs) for jobs in others]

    def _admit(self) -> None:
        """Start waiting jobs in order, while there are seats and their likely needs fit."""
        seats = self._limits.seats - self._seated()
        if not (seats and self._waiting):
            return
        held: set[Cell] = set().union(*(lane.slot.cells for lane in self._lanes))
        promised = self._promised()
        for job in self._waiting[:seats]:
            promised += job.headroom
            twin = self._twin(job)
            if twin is None:
                # Logits are not cached, so the last token is always computed.
                match = self.cache.match(job.tokens[:-1])
                if self._await_prefix(job, match):
                    continue
                held.update(match.cells)
                promised += len(job.tokens) - match.reusable
            while self._lanes and len(held) + promised > self.capacity:
                if not self._widen_if_thin():
                    return
            if twin is None:
                self._open_lane(job, match)
            else:
                twin.jobs.append(job)
            self._waiting.remove(job)
            reused = job.prompt_length if twin else min(match.reusable, job.prompt_length)
            job.reused = reused if job.reused is None else min(job.reused, reused)

    def _await_prefix(self, job: Job, match: Match) -> bool:
        """Whether a lane is about to compute enough of the job's tokens to be worth the wait."""
        wanted = job.tokens[: job.prompt_length - 1]
        ahead = [
            (length, lane)
            for lane in self._lanes
            if lane.pending >= WORTH_SHARING or lane.branches
            if (length := common_length(lane.tokens, wanted)) > len(lane.slot.tokens)
        ]
        length, lane = max(ahead, key=lambda pair: pair[0], default=(0, None))
        if lane is None or length < match.reusable + WORTH_SHARING:
            return False
        if not self._memory.rewinds:
            lane.branches.add(length)
        return True

    def _open_lane(self, job: Job, match: Match) -> None:
        lane = Lane(self.cache.reuse(match), [job])
        seen = min(match.seen, job.prompt_length - 1)  # samples may part anywhere after that
        if seen >= match.reusable + WORTH_SHARING:
            lane.branches.add(seen)
        self._lanes.append(lane)

    def _fill_batch(self) -> list[Run]:
        runs, room = [], self._limits.batch
        group = _next_group(self._lanes)
        for lane in self._lanes:
            lane.waited += 1
        for lane in group:
            lane.waited = 0
            start = len(lane.slot.tokens)
            end = start + min(lane.stride, room)
            if end > start:
                jobs = tuple(lane.jobs) if end == len(lane.tokens) else ()
                runs.append(Run(lane.slot.sequence, start, lane.tokens[start:end], jobs))
                room -= end - start
        return runs


def _next_group(lanes: list[Lane]) -> list[Lane]:
    """The lanes of the next pass.

    A large pass is cheapest when its runs are all long or all equal: otherwise each short run pays
    for attention over the others' cells. Such groups take turns, by their size and their wait.
    """
    if sum(lane.stride for lane in lanes) < TILE:
        return lanes
    groups: dict[int, list[Lane]] = {}
    for lane in lanes:
        groups.setdefault(min(lane.stride, LONG_RUN), []).append(lane)
    return max(groups.values(), key=lambda group: sum((lane.waited + 1) ** 2 for lane in group))
