"""One model call: seeded, counted against the limits, repaired as it goes, and recorded."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from chainflow.check import Repair, Watcher
from chainflow.events import Call, Token
from chainflow.model import Address, Backend, Reply, Request
from chainflow.runtime.context import Frame, Run

_SUMMED = ("prompt_tokens", "reused_tokens", "output_tokens", "forward_passes", "queued_seconds")


async def call_model(
    frame: Frame,
    address: Address,
    model: str | None,
    request: Request,
    watchers: Sequence[Watcher] = (),
) -> Call:
    row, run = frame.row, frame.row.run
    spec = run.models.choose(model, frame.model)
    settings = replace(request.settings, seed=int(digest(run.seed, address)[:8], 16) >> 1)
    asked = digest(spec, request.prompt, settings, request.constraint, len(watchers))
    allowed = frame.budget.start_call(address.step, settings.max_tokens)
    request = replace(
        request,
        settings=replace(settings, max_tokens=allowed),
        address=address,
        turn=row.turns[address.step],
    )
    row.turns[address.step] += 1
    with frame.budget.paused():
        backend = await run.models.open(spec)

    started = run.now()
    # A reply can be continued only as plain text: not inside a grammar, and not inside a thought.
    mends = backend.continues and not request.constraint and not settings.thinking
    writer = _Writer(run, address, watchers if mends else ())
    reply = await writer.write(backend, request)
    call = Call(
        address=address,
        at=started,
        seconds=run.now() - started,
        model=spec,
        request=asked,
        messages=None if isinstance(request.prompt, str) else request.prompt,
        settings=settings,
        reply=reply,
        repairs=tuple(writer.repairs) if mends or not watchers else None,
    )
    row.usage.calls += 1
    row.usage.prompt_tokens += reply.prompt_tokens
    row.usage.reused_tokens += reply.reused_tokens
    row.usage.output_tokens += reply.output_tokens
    row.emit(call)
    frame.budget.spend(address.step, reply.output_tokens)
    return call


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


class _Writer:
    """Gets one reply. When a watcher finds a slip, it cuts there, puts it right, and goes on.

    The continuation finds all that came before the slip in the engine's cache, so a repair costs
    only the few tokens that were thrown away.
    """

    def __init__(self, run: Run, address: Address, watchers: Sequence[Watcher]) -> None:
        self._on_token = run.on_token
        self._address = address
        self._watchers = watchers
        self._text = ""
        self._due: Repair | None = None
        self.repairs: list[Repair] = []

    async def write(self, backend: Backend, request: Request) -> Reply:
        if not (self._watchers or self._on_token):
            return await backend.generate(request)
        parts: list[Reply] = []
        settings, finish = request.settings, None
        while finish is None:
            start = self._text
            part = await backend.generate(
                replace(request, settings=settings, reply_start=start, on_text=self._on_text)
            )
            parts.append(part)
            if self._text != start + part.text:  # a back end need not stream
                self._replace_from(len(start), part.text)
            repair = self._due or self._watch(finished=part.finish != "length")
            if repair is None:
                finish = part.finish
                break
            self._due = None
            self.repairs.append(repair)
            self._replace_from(repair.start, repair.text)
            tokens_left = settings.max_tokens - max(part.output_tokens, 1)
            settings = replace(settings, max_tokens=tokens_left, seed=settings.seed + 1)
            finish = "length" if tokens_left < 1 else None
        totals: dict[str, Any] = {
            name: sum(getattr(part, name) for part in parts) for name in _SUMMED
        }
        return replace(parts[0], text=self._text, finish=finish, **totals)

    def _on_text(self, piece: str) -> bool:
        self._replace_from(len(self._text), piece)
        self._due = self._due or self._watch(finished=False)
        return self._due is not None

    def _watch(self, *, finished: bool) -> Repair | None:
        return next(filter(None, (watch(self._text, finished) for watch in self._watchers)), None)

    def _replace_from(self, offset: int, text: str) -> None:
        self._text = self._text[:offset] + text
        if self._on_token:
            self._on_token(Token(self._address, offset, text))
