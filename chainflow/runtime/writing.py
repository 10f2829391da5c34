"""Getting one reply from a back end, streamed and repaired as it comes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from chainflow.check import Repair, Watcher
from chainflow.events import Token
from chainflow.model import Backend, Reply, Request
from chainflow.runtime.budget import Budget

_SUMMED = ("prompt_tokens", "reused_tokens", "output_tokens", "forward_passes", "queued_seconds")


class Writer:
    """When a watcher finds a slip, it cuts there, puts it right, and goes on.

    The continuation finds all that came before the slip in the engine's cache, so a repair costs
    only the few tokens that were thrown away.
    """

    def __init__(
        self,
        on_token: Callable[[Token], None] | None,
        budget: Budget,
        backend: Backend,
        request: Request,
        watchers: Sequence[Watcher],
    ) -> None:
        self._on_token = on_token
        self._budget = budget if budget.counts_tokens else None
        self._backend = backend
        self._request = request
        self._watchers = watchers
        self._text = ""
        self._due: Repair | None = None
        self.repairs: tuple[Repair, ...] | None = ()

    async def write(self) -> Reply:
        backend, request = self._backend, self._request
        if self._watchers and not await self._can_mend():
            self._watchers, self.repairs = (), None
        if not (self._watchers or self._on_token or self._budget):
            return await backend.generate(request)
        parts: list[Reply] = []
        settings = request.settings
        while True:
            start = self._text
            part = await backend.generate(
                replace(request, settings=settings, reply_start=start, on_text=self._on_text)
            )
            parts.append(part)
            if self._text != start + part.text:  # a back end need not stream
                self._replace_from(len(start), part.text)
            repair = self._due or self._watch(finished=part.finish in ("end", "stop"))
            if repair is None:
                finish = part.finish
                break
            self._due = None
            self.repairs = (*(self.repairs or ()), repair)
            self._replace_from(repair.start, repair.text)
            tokens_left = settings.max_tokens - max(part.output_tokens, 1)
            if tokens_left < 1:
                finish = "length"
                break
            settings = replace(settings, max_tokens=tokens_left, seed=settings.seed + 1)
        totals: dict[str, Any] = {
            name: sum(getattr(part, name) for part in parts) for name in _SUMMED
        }
        return replace(parts[0], text=self._text, finish=finish, **totals)

    async def _can_mend(self) -> bool:
        # A reply can be continued only as plain text: not inside a grammar, nor inside a thought.
        is_plain = not self._request.constraint and not self._request.settings.thinking
        return is_plain and await self._backend.can_continue(self._request)

    def _on_text(self, piece: str) -> bool:
        self._replace_from(len(self._text), piece)
        self._due = self._due or self._watch(finished=False)
        is_spent = self._budget is not None and self._budget.count_piece()
        return is_spent or self._due is not None

    def _watch(self, *, finished: bool) -> Repair | None:
        return next(filter(None, (watch(self._text, finished) for watch in self._watchers)), None)

    def _replace_from(self, offset: int, text: str) -> None:
        self._text = self._text[:offset] + text
        if self._on_token:
            self._on_token(Token(self._request.address, offset, text))
