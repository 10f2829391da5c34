"""A model call in the terms of OpenTelemetry's GenAI semantic conventions, version 0.1.0."""

import json
from collections.abc import Iterable
from typing import Any

from opentelemetry.trace import SpanKind

from chainflow.events import Call
from chainflow.model import Address, Message, ModelSpec

Attributes = dict[str, Any]


def place(address: Address) -> Attributes:
    item = {} if address.item is None else {"chainflow.item": address.item}
    return {"chainflow.step": address.step, "chainflow.attempt": address.attempt, **item}


def inference(call: Call, *, content: bool) -> tuple[str, SpanKind, Attributes]:
    """The name, kind and attributes of a call's span."""
    spec, settings, reply = ModelSpec.parse(call.model), call.settings, call.reply
    operation = "text_completion" if call.messages is None else "chat"
    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": "llama.cpp" if spec.scheme in ("", "hf") else spec.scheme,
        "gen_ai.request.model": spec.short_name,
        "gen_ai.request.max_tokens": settings.max_tokens,
        "gen_ai.request.temperature": float(settings.temperature),
        "gen_ai.request.top_p": float(settings.top_p),
        **({"gen_ai.request.top_k": settings.top_k} if settings.top_k else {}),
        "gen_ai.request.seed": settings.seed,
        "gen_ai.response.finish_reasons": ["length" if reply.is_cut else "stop"],
        "gen_ai.usage.input_tokens": reply.prompt_tokens,
        "gen_ai.usage.cache_read.input_tokens": reply.reused_tokens,
        "gen_ai.usage.output_tokens": reply.output_tokens,
        **place(call.address),
        "chainflow.sample": call.address.sample,
        "chainflow.repairs": len(call.repairs or ()),
    }
    if content:
        attributes |= {
            "gen_ai.input.messages": _as_json(call.messages or [Message("user", reply.prompt)]),
            "gen_ai.output.messages": _as_json([Message("assistant", reply.text)]),
            "gen_ai.request.stop_sequences": settings.stop,  # cut from the prompt's template
        }
    kind = SpanKind.CLIENT if spec.scheme == "openai" else SpanKind.INTERNAL
    return f"{operation} {spec.short_name}", kind, attributes


def _as_json(messages: Iterable[Message]) -> str:
    return json.dumps(
        [{"role": m.role, "parts": [{"type": "text", "content": m.content}]} for m in messages]
    )
