"""One HTTP request and its answer. Every way in which that fails is an `ExchangeError`."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import httpx2
from pydantic import ValidationError

from chainflow.backends.openai.body import Body
from chainflow.backends.openai.faults import ExchangeError, UnreachableError, refusal
from chainflow.backends.openai.reading import Reading
from chainflow.backends.openai.server import Server
from chainflow.backends.openai.wire import Chunk

CONNECT_SECONDS = 10
_LINGER_SECONDS = 0.2  # reading on past [DONE] lets the connection be used again
_MOST_BODY_BYTES = 16 << 20
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


def new_client(server: Server) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        headers=server.headers,
        follow_redirects=False,
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=server.concurrency),
        mounts={f"all://{host}": None for host in _LOOPBACK},  # never through a proxy
    )


async def exchange(
    client: httpx2.AsyncClient, server: Server, body: Body, reading: Reading
) -> None:
    """Feed the answer to `reading`. Leaving early closes the connection, which stops the server."""
    patience, now = server.timeout_seconds, asyncio.get_running_loop().time
    is_done = False
    try:
        # Not the client's read timeout, which a stuck server's keep-alive events would reset.
        async with (
            asyncio.timeout(patience) as deadline,
            client.stream("POST", server.endpoint(body.path), json=body.fields) as response,
            aclosing(_documents(response)) as documents,
        ):
            async for document in documents:
                if is_done := is_done or document.strip() == "[DONE]":
                    deadline.reschedule(now() + _LINGER_SECONDS)
                elif reading.add(_parse(document)):
                    deadline.reschedule(now() + patience)
                if not reading.wants_more:
                    return
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        hint = "check OPENAI_BASE_URL, and that the server is running"
        raise UnreachableError(f"cannot connect: {_describe(error)}", hint=hint) from None
    except (httpx2.RequestError, TimeoutError) as error:
        if reading.finish or is_done:  # at most the token counts are lost
            return
        if isinstance(error, TimeoutError):
            hint = "CHAINFLOW_SERVER_TIMEOUT sets how long to wait"
            raise ExchangeError(f"no text for {patience} s", hint=hint) from None
        raise ExchangeError(f"the connection broke: {_describe(error)}") from None


async def _documents(response: httpx2.Response) -> AsyncGenerator[str, None]:
    """The JSON texts of an answer."""
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not response.is_success:
        raise refusal(response.status_code, await _whole(response), response.headers)
    if kind == "application/json":
        document = await _whole(response)
        if _is_foreign(document):
            raise _wrong_address(f"the answer is not a reply: {document}")
        yield document
    elif kind == "text/event-stream":
        async for event in httpx2.EventSource(response):
            if event.data.strip():
                yield event.data
    else:
        raise _wrong_address(f"the answer is '{kind}', not a reply")


def _is_foreign(document: str) -> bool:
    """Whether it is JSON with neither choices nor an error of the usual form.

    LM Studio, for one, answers a wrong path with status 200 and {"error": "..."}.
    """
    try:
        whole = Chunk.model_validate_json(document)
    except ValidationError:
        return False  # it may have been cut off on the way
    return whole.choices is None and not isinstance(whole.error, dict)


def _wrong_address(text: str) -> ExchangeError:
    hint = "check OPENAI_BASE_URL, which usually ends in /v1"
    return ExchangeError(text, "end the run", hint=hint)


async def _whole(response: httpx2.Response) -> str:
    data = bytearray()
    async for part in response.aiter_bytes():
        data += part
        if len(data) > _MOST_BODY_BYTES:
            raise ExchangeError(f"the answer is over {_MOST_BODY_BYTES >> 20} MiB", "fail the row")
    return data.decode(errors="replace")


def _parse(document: str) -> Chunk:
    try:
        chunk = Chunk.model_validate_json(document)
    except ValidationError:
        raise ExchangeError(f"the answer is not a reply: {document}") from None
    if chunk.error:  # the status line has gone out already, so the status is in here
        code = chunk.error.get("code") if isinstance(chunk.error, dict) else None
        status = code if isinstance(code, int) and 400 <= code < 600 else 500
        raise refusal(status, document, {})
    if chunk.choices is None and chunk.content is not None:
        raise _wrong_address("the answer is not in OpenAI's form")
    return chunk


def _describe(error: Exception) -> str:
    return str(error) or type(error).__name__
