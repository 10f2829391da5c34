"""A model on a server, behind the back-end interface.

Connections belong to one event loop and callers come from any, so the back end has its own.
"""

import asyncio
import logging
import random
import time
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any, TypeVar

import httpx2
from pydantic import ValidationError

from chainflow import log
from chainflow.backends.openai.body import Body, Refusals
from chainflow.backends.openai.exchange import CONNECT_SECONDS, exchange, new_client
from chainflow.backends.openai.faults import ExchangeError, UnreachableError
from chainflow.backends.openai.reading import Listener, Reading
from chainflow.backends.openai.server import Server
from chainflow.backends.openai.wire import ModelList
from chainflow.errors import ChainflowError, ModelError, RequestError
from chainflow.loop import BackgroundLoop
from chainflow.model import Backend, Reply, Request

T = TypeVar("T")

BACKOFF_SECONDS = (0.5, 1, 2, 4, 8)
LONGEST_WAIT_SECONDS = 120
# Ollama is not one: it wraps raw text in the chat template, so the model would start afresh.
_CONTINUING_SERVERS = {"llamacpp", "vllm"}
_QUOTED_CHARACTERS = 500
_CLIENT_LOG = logging.getLogger("httpx2")


class OpenAIBackend(Backend):
    def __init__(self, model: str, server: Server) -> None:
        if not model.strip():
            raise ModelError("openai: needs the name of a model, as in openai:NAME")
        self._model = model
        self._server = server
        self._client = new_client(server)
        _CLIENT_LOG.addFilter(server.redact_log)
        self._slots = asyncio.Semaphore(server.concurrency)
        self._refusals: Refusals = {}
        self._has_connected = False
        self._asking_kind = asyncio.Lock()
        self._continues_raw_text: bool | None = None
        self._loop = BackgroundLoop()
        self._holder = self._loop.submit(self._hold_client())

    async def generate(self, request: Request) -> Reply:
        if request.reply_start and not isinstance(request.prompt, str):
            raise RequestError("a server cannot continue a chat reply")
        return await self._on_own_loop(self._generate(request))

    async def can_continue(self, request: Request) -> bool:
        return isinstance(request.prompt, str) and await self._on_own_loop(self._ask_kind())

    def close(self) -> None:
        self._loop.close()
        _CLIENT_LOG.removeFilter(self._server.redact_log)

    async def _hold_client(self) -> None:
        try:
            await asyncio.Future()  # until the loop closes
        finally:
            await self._client.aclose()

    async def _on_own_loop(self, work: Coroutine[Any, Any, T]) -> T:
        closed = ModelError(f"the model openai:{self._model} is closed")
        try:
            future = self._loop.submit(work)
        except ChainflowError:
            raise closed from None
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise closed from None

    async def _ask_kind(self) -> bool:
        """Whether the server is of a kind that is known to take raw text as it is."""
        async with self._asking_kind:
            if self._continues_raw_text is None:
                try:
                    async with asyncio.timeout(CONNECT_SECONDS):
                        answer = await self._client.get(self._server.endpoint("models"))
                    self._continues_raw_text = _is_continuing_server(answer)
                except (httpx2.RequestError, TimeoutError) as error:
                    # If the server is down, the request itself reports that, and it may come back.
                    is_down = isinstance(error, httpx2.ConnectError)
                    self._continues_raw_text = None if is_down else False
            return bool(self._continues_raw_text)

    async def _generate(self, request: Request) -> Reply:
        arrived = time.perf_counter()
        async with self._slots:  # kept while backing off, so that a busy server gets less
            queued = time.perf_counter() - arrived
            body, listener = Body(self._model, request, self._refusals), Listener(request.on_text)
            reply = await self._persist(request, body, listener)
            if request.needs_text and not reply.text.strip() and reply.finish == "end":
                reply = await self._insist(request, body, listener, reply)
        return replace(
            reply,
            text=self._server.redact_reply(reply.text),
            queued_seconds=queued,
            fallback=_fallback(request, body.schema_refusal),
        )

    async def _insist(
        self, request: Request, body: Body, listener: Listener, blank: Reply
    ) -> Reply:
        """If the server cannot be made to write something, its blank reply stands."""
        body.insist_on_text(blank.output_tokens)
        try:
            reply = await self._persist(request, body, listener)
        except RequestError:
            return blank
        return replace(
            reply,
            prompt_tokens=blank.prompt_tokens + reply.prompt_tokens,
            reused_tokens=blank.reused_tokens + reply.reused_tokens,
            output_tokens=blank.output_tokens + reply.output_tokens,
        )

    async def _persist(self, request: Request, body: Body, listener: Listener) -> Reply:
        delays = iter(BACKOFF_SECONDS)
        while True:
            reading = Reading(request, listener)
            try:
                await exchange(self._client, self._server, body, reading)
                reply = reading.reply()
            except ExchangeError as error:
                fault = error  # handled outside, so that no error of ours is chained to a secret
            else:
                self._has_connected = True
                body.accepted()
                return reply
            self._has_connected |= not isinstance(fault, UnreachableError)
            said = self._quote(fault)
            log.debug("server fault", model=self._model, fault=said)
            if fault.remedy == "ask differently" and body.give_up_something(said):
                continue
            # llama-cpp-python's server, for one, answers a schema that it cannot take with a 500.
            if fault.remedy == "wait" and said.startswith("HTTP 500") and body.give_up_schema(said):
                continue
            await asyncio.sleep(self._delay(fault, next(delays, None)))

    def _delay(self, fault: ExchangeError, backoff: float | None) -> float:
        """How long to wait before the next try. Raises the final error if there is to be none."""
        if fault.remedy == "end the run" or not self._has_connected:
            raise ModelError(self._explain(fault))
        if fault.remedy != "wait":
            raise RequestError(self._explain(fault))
        if fault.wait_seconds > LONGEST_WAIT_SECONDS:
            raise ModelError(
                self._explain(fault, f" asks for a wait of {fault.wait_seconds:.0f} s")
            )
        if backoff is None:
            kind = ModelError if isinstance(fault, UnreachableError) else RequestError
            raise kind(self._explain(fault, f" failed {len(BACKOFF_SECONDS) + 1} times"))
        return max(fault.wait_seconds, backoff) + random.uniform(0, backoff / 2)

    def _quote(self, fault: ExchangeError) -> str:
        return " ".join(self._server.redact_message(str(fault)).split())[:_QUOTED_CHARACTERS]

    def _explain(self, fault: ExchangeError, outcome: str = "") -> str:
        message = f"openai:{self._model} at {self._server}{outcome}: {self._quote(fault)}"
        return f"{message}; {fault.hint}" if fault.hint else message


def _is_continuing_server(answer: httpx2.Response) -> bool | None:
    """By the owner that it gives its models. None while it is loading or busy."""
    if answer.status_code in (429, 503):
        return None
    try:
        owners = {model.owned_by for model in ModelList.model_validate_json(answer.content).data}
    except ValidationError:
        return False
    return bool(owners) and owners <= _CONTINUING_SERVERS


def _fallback(request: Request, schema_refusal: str) -> str:
    """Why the constraint was not enforced, or may not have been."""
    if schema_refusal:
        return f"the server refused the schema: {schema_refusal}"
    return "a server does not say whether it enforced the output type" if request.constraint else ""
