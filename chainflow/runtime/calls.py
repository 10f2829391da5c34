"""Calls of models and of functions: each is recorded, and answered from the record if it can be."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from chainflow.check import Function, Watcher
from chainflow.errors import RequestError
from chainflow.events import Call, FunctionCall
from chainflow.model import Address, Request
from chainflow.runtime.context import Frame
from chainflow.runtime.faults import describe
from chainflow.runtime.writing import Writer
from chainflow.values.exact import to_plain

OFFLINE = "the record has no reply to this request, and the run is offline"


async def call_model(
    frame: Frame,
    address: Address,
    model: str | None,
    request: Request,
    watchers: Sequence[Watcher] = (),
    next_samples: Sequence[int] = (),
) -> Call:
    row, run = frame.row, frame.row.run
    spec = run.models.choose(model, frame.model)
    settings = replace(request.settings, seed=_seed(run.seed, address))
    asked = digest(spec, request.prompt, settings, request.constraint, len(watchers))
    allowed = frame.budget.start_call(address.step, settings.max_tokens)
    request = replace(
        request,
        settings=replace(settings, max_tokens=allowed),
        address=address,
        turn=row.turns[address.step],
        run=run.identity,
        next_seeds=tuple(_seed(run.seed, replace(address, sample=n)) for n in next_samples),
        # Old rows go first, so results come steadily, but a long list must not hold up the rest.
        since=row.began if address.item is None and not address.within else time.perf_counter(),
    )
    row.turns[address.step] += 1
    recorded = row.recorded.get((address, asked))
    # A reply that `limits` cut short is no answer, and the limit may since have been raised.
    if isinstance(recorded, Call) and recorded.reply.finish != "halted":
        call = replace(recorded, at=run.now(), seconds=0.0, recalled=True)
    elif run.past and not run.past.may_call_models:
        raise RequestError(OFFLINE)
    else:
        request = run.past.vary(request) if run.past else request
        with frame.budget.paused():
            backend = await run.models.open(spec)
        started, writer = run.now(), Writer(run.on_token, frame.budget, backend, request, watchers)
        reply = await writer.write()
        if reply.finish == "length" and allowed < settings.max_tokens:
            reply = replace(reply, finish="halted")
        messages = None if isinstance(request.prompt, str) else request.prompt
        seconds = run.now() - started
        call = Call(
            address, started, seconds, spec, asked, messages, settings, reply, writer.repairs
        )
    row.usage.calls += 1
    row.usage.prompt_tokens += call.reply.prompt_tokens
    row.usage.reused_tokens += call.reply.reused_tokens
    row.usage.output_tokens += call.reply.output_tokens
    row.emit(call)
    frame.budget.spend(address.step, call.reply.output_tokens)
    return call


async def call_python(
    frame: Frame, address: Address, function: Function, arguments: dict[str, Any], *, pure: bool
) -> Any:
    """The function's result as plain data. Raises RequestError if there is none."""
    row, run = frame.row, frame.row.run
    asked, started = digest(function.name, function.source, arguments), run.now()
    recorded = row.recorded.get((address, asked))
    if isinstance(recorded, FunctionCall):
        call = replace(recorded, at=started, seconds=0.0, recalled=True)
    elif run.past and not (run.past.may_cause_effects or pure):
        raise RequestError(
            f"the record has no such call of {function.name}, and it may have side effects; "
            "if it has none, give the step `pure: true`"
        )
    else:
        try:
            value, error = to_plain(await function(**arguments)), None
        except Exception as raised:
            value, error = None, describe(raised)
        call = FunctionCall(address, started, run.now() - started, asked, value, error)
    row.emit(call)
    if call.error is not None:
        raise RequestError(call.error)
    return call.value


def _seed(of_run: int, address: Address) -> int:
    return int(digest(of_run, address)[:8], 16) >> 1


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]
