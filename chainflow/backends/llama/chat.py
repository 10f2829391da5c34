"""Renders a chat through the model's own template, which is untrusted and so runs in a sandbox."""

import json
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from chainflow.errors import RequestError
from chainflow.model import Message


class ChatTemplate:
    def __init__(self, source: str, bos: str, eos: str) -> None:
        self._source = source
        self._globals = {
            "bos_token": bos,
            "eos_token": eos,
            "raise_exception": _refuse,
            "strftime_now": lambda pattern: datetime.now().strftime(pattern),
        }

    def render(self, messages: Sequence[Message], thinking: bool) -> str:
        """The chat as text, up to where the model's turn begins."""
        if not self._source:
            raise RequestError(
                "this model has no chat template: use `complete` in place of `prompt`, "
                "or choose an instruction-tuned model"
            )
        try:
            if not self._takes_system_turn:
                messages = _without_system_turn(messages)
            return self._render(messages, thinking)
        except Exception as error:  # a template can raise anything that Python's operators can
            raise RequestError(f"the model's chat template failed: {error}") from error

    @cached_property
    def _takes_system_turn(self) -> bool:
        """Some templates refuse a system turn, and some leave it out without a word."""
        probe = "a probe of the system turn"
        try:
            return probe in self._render([Message("system", probe), Message("user", "?")], False)
        except TemplateError:
            return False

    @cached_property
    def _template(self) -> Template:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationTag]
        )
        environment.filters["tojson"] = _to_json
        return environment.from_string(self._source, self._globals)

    def _render(self, messages: Sequence[Message], thinking: bool) -> str:
        return self._template.render(
            messages=[{"role": turn.role, "content": turn.content} for turn in messages],
            add_generation_prompt=True,
            enable_thinking=thinking,
        )


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for training. Here it changes nothing."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _without_system_turn(messages: Sequence[Message]) -> Sequence[Message]:
    if not messages or messages[0].role != "system":
        return messages
    system, *rest = messages
    if rest and rest[0].role == "user":
        return [Message("user", f"{system.content}\n\n{rest[0].content}"), *rest[1:]]
    return [Message("user", system.content), *rest]


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: object, **options: Any) -> str:
    return json.dumps(value, **{"ensure_ascii": False, **options})
