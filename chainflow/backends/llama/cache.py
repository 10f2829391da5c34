"""The books of the model's cache: which sequence holds which tokens, and which cells they share.

llama.cpp does not say how full its cache is, so every change to it is made through here.
"""

from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

Tokens: TypeAlias = "array[int]"

WORTH_SHARING = 8
"""A shorter prefix is not worth a wait, or a slot of its own."""
LEASE_PER_HIT = 32
LONGEST_LEASE = 1024
"""For each time it was reused, a prefix outlasts that many later sequences, up to this many."""


class Memory(Protocol):
    """The model's side of the cache."""

    rewinds: bool
    """Whether every prefix of a sequence is always there to continue from."""

    def copy(self, source: int, target: int, length: int) -> None:
        """Make the empty `target` share the first `length` cells of `source`."""

    def truncate(self, sequence: int, length: int) -> None:
        """Drop all but the first `length` cells."""

    def can_rewind(self, sequence: int, length: int) -> bool:
        """Whether the sequence can be continued from this earlier length, as things stand."""


@dataclass(eq=False, slots=True)
class Cell:
    """One computed token."""

    holders: int = 1
    hits: int = 0


@dataclass(eq=False, slots=True)
class Slot:
    """One of the model's sequences."""

    sequence: int
    tokens: Tokens
    cells: list[Cell]
    busy: bool = True
    lease: int = 0
    """Idle slots are evicted in the order of their leases."""


@dataclass(frozen=True, slots=True)
class Match:
    """What the cache has for a prompt."""

    source: Slot | None = None
    reusable: int = 0
    seen: int = 0
    """The longest prefix that some slot has, whether or not it can be continued from there."""
    cells: list[Cell] = field(default_factory=list)


def common_length(a: Tokens, b: Tokens) -> int:
    """The length of the longest common prefix."""
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        if a[low:middle] == b[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


class PrefixCache:
    """Busy slots belong to running requests. Idle ones stay for reuse until room is needed."""

    def __init__(self, memory: Memory, slots: int) -> None:
        self._memory = memory
        self._unused = list(reversed(range(slots)))
        self._clock = 0
        self.slots: list[Slot] = []
        self.used = 0

    def match(self, tokens: Tokens) -> Match:
        """The slot from which most of `tokens` can be had."""
        source, reusable, seen = None, 0, 0
        for slot in self.slots:
            length = common_length(slot.tokens, tokens)
            seen = max(seen, length)
            if length > reusable and (
                length == len(slot.tokens) or self._memory.can_rewind(slot.sequence, length)
            ):
                source, reusable = slot, length
        return Match(source, reusable, seen, source.cells[:reusable] if source else [])

    def reuse(self, match: Match) -> Slot:
        """A busy slot that starts with what `match` found."""
        for cell in match.cells:
            cell.hits += 1
        if match.source is None:
            return self._new_slot(spare=None)
        if not match.source.busy and match.reusable == len(match.source.tokens):
            match.source.lease = max(match.source.lease, self._clock + 1)
        return self.fork(match.source, match.reusable)

    def fork(self, source: Slot, length: int) -> Slot:
        """A busy slot that shares the first `length` cells of `source`."""
        slot = self._new_slot(spare=source)
        self._memory.copy(source.sequence, slot.sequence, length)
        slot.tokens, slot.cells = source.tokens[:length], source.cells[:length]
        for cell in slot.cells:
            cell.holders += 1
        return slot

    def adopt(self, tokens: Tokens, fill: Callable[[int], bool]) -> bool:
        """Keep tokens that were computed elsewhere, if `fill` can put them in an empty sequence."""
        slot = self._new_slot(spare=None)
        if is_filled := fill(slot.sequence):
            self.extend(slot, tokens)
        self.release(slot)
        return is_filled

    def extend(self, slot: Slot, tokens: Tokens) -> None:
        """Record that the model has computed these tokens."""
        slot.tokens += tokens
        slot.cells += [Cell() for _ in tokens]
        self.used += len(tokens)

    def release(self, slot: Slot) -> None:
        self._clock += 1
        slot.busy, slot.lease = False, self._clock

    def shrink_to(self, cells: int) -> bool:
        """Evict until at most this many cells are used. False if busy slots alone hold more."""
        while self.used > cells:
            if not self._evict(spare=None):
                return False
        return True

    def _new_slot(self, spare: Slot | None) -> Slot:
        while not self._unused:
            if not self._evict(spare):
                raise RuntimeError("every slot is busy")
        self.slots.append(Slot(self._unused.pop(), array("i"), []))
        return self.slots[-1]

    def _evict(self, spare: Slot | None) -> bool:
        """Drop the stalest idle slot, or only its tail if it is the last to have a hot prefix."""
        idle = [slot for slot in self.slots if not slot.busy and slot is not spare]
        if not idle:
            return False
        slot = min(idle, key=lambda slot: slot.lease)
        self._truncate(slot, self._hot_length(slot))
        if slot.cells:
            slot.lease = self._clock + min(slot.cells[-1].hits * LEASE_PER_HIT, LONGEST_LEASE)
            # The next lease must be earned afresh.
            slot.cells[-1].hits = 0
            for cell in slot.cells:
                if cell.holders == 1:
                    cell.hits = 0
        else:
            self.slots.remove(slot)
            self._unused.append(slot.sequence)
        return True

    def _hot_length(self, slot: Slot) -> int:
        """How much of a slot is a prefix that was reused, and that no other slot could supply."""
        cells = slot.cells
        if not self._memory.rewinds:
            return len(cells) if cells and cells[-1].hits else 0
        hot = [n for n, cell in enumerate(cells, 1) if cell.holders == 1 and cell.hits > 1]
        return hot[-1] if len(hot) >= WORTH_SHARING else 0

    def _truncate(self, slot: Slot, length: int) -> None:
        if length == len(slot.cells):
            return
        self._memory.truncate(slot.sequence, length)
        for cell in slot.cells[length:]:
            cell.holders -= 1
            self.used -= not cell.holders
        del slot.tokens[length:], slot.cells[length:]
