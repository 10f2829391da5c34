"""What a request says, and what it leaves out for a server that refuses part of it.

Servers have sampling defaults of their own, so every value is sent. Hosted services refuse fields
that they do not know, so a field may be given up, unless it carries a choice of the author's.
"""

import json
import re
from itertools import pairwise
from typing import Any

from chainflow.model import Request

Refusals = dict[tuple[str, ...], str]
"""What a server is known to refuse, with its reason."""

_MOST_STOPS = 4  # OpenAI's limit. All of them are enforced on our side anyway.
_SCHEMA_FIELDS = ("response_format", "json_schema")
_NEUTRAL = {
    "temperature": 1,
    "top_p": 1,
    "top_k": 0,
    "min_p": 0,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "repeat_penalty": 1,  # llama.cpp's name
    "repetition_penalty": 1,  # vLLM's
}
_ESSENTIAL = ("model", "prompt", "messages", "stream", "max_completion_tokens")
_UNIVERSAL = ("max_tokens", "temperature", "top_p", "stop")
_WORD = r"(?:\\.|[^\\.+*?()|\[\]{}^$])+"  # in a pattern, one that stands only for itself
_CHOICE = re.compile(rf" \?\(\?:({_WORD}(?:\|{_WORD})*)\)")
# The vocabulary is out of sight, so this goes by the forms that the common model families use.
_CONTROL_TOKEN = re.compile(
    r"<(?=[|｜][^\s<>]{1,60}>|\w{1,30}\|>|/?s>|[be]os>|(?:start|end)_of_\w+>|</?SYS>>|/?think>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_CALLS|TOOL_RESULTS)\])"
)


class Body:
    """The JSON for one request, without what `refusals` rules out."""

    def __init__(self, model: str, request: Request, refusals: Refusals) -> None:
        self.path = "completions" if isinstance(request.prompt, str) else "chat/completions"
        self.fields = {"model": model, **_prompt(request), **_sampling(request)}
        self.fields |= _schema(request) | _grammar(request)
        self.schema_refusal = ""
        self._refusals = refusals
        self._named: Refusals = {}
        self._guessed: Refusals = {}
        self._insists = False
        for name in self._optional():
            if reason := refusals.get(self._key(name)):
                self._drop(name, reason)

    def insist_on_text(self, blank_tokens: int) -> None:
        """For after a blank reply. Not at first, because a grammar slows some servers down.

        The seed stays, so a reply that was blank because it began with a stop string stays so.
        """
        self.fields["min_tokens"] = max(1, blank_tokens)  # vLLM's way; it counts the end token
        self.fields["grammar"] = r"root ::= [ \t\r\n]* [^ \t\r\n] .*"  # llama.cpp's
        self._insists = True

    def give_up_schema(self, complaint: str) -> bool:
        """Drop the schema if the complaint is about it. False if nothing changed."""
        blamed = re.search("response_format|schema|grammar", complaint, re.IGNORECASE)
        names = [name for name in _SCHEMA_FIELDS if blamed and name in self.fields]
        # A complaint about the field that only llama-server knows says nothing of the schema.
        if len(names) > 1 and "json_schema" in complaint and "response_format" not in complaint:
            names = ["json_schema"]
        self._named |= {self._drop(name, complaint): complaint for name in names}
        return bool(names)

    def give_up_something(self, complaint: str) -> bool:
        """Drop what the complaint names, or else what is likeliest. False if nothing is left."""
        if self.give_up_schema(complaint):
            return True
        words, optional = set(re.findall(r"\w+", complaint)), self._optional()
        if "max_completion_tokens" not in words and "max_tokens" in optional:
            optional.remove("max_tokens")
        if named := [name for name in optional if name in words]:
            self._named |= {self._drop(name, complaint): complaint for name in named}
            return True
        if words & self.fields.keys() & _NEUTRAL.keys():
            return False
        suspects = [name for name in optional if name in _SCHEMA_FIELDS]
        suspects = suspects or [name for name in optional if name not in _UNIVERSAL]
        self._guessed = {self._drop(name, complaint): complaint for name in suspects}
        return bool(suspects)

    def accepted(self) -> None:
        """Spare later requests the same refusals. Of the guesses, only the last is proved right."""
        self._refusals |= self._named | self._guessed

    def _optional(self) -> list[str]:
        if self._insists:  # the rest was accepted a moment ago
            return []
        return [
            name
            for name, value in self.fields.items()
            if name not in _ESSENTIAL and _NEUTRAL.get(name, value) == value
        ]

    def _key(self, name: str) -> tuple[str, ...]:
        if name in ("seed", "stop", "max_tokens"):  # their values change from request to request
            return self.path, name
        return self.path, name, json.dumps(self.fields[name])

    def _drop(self, name: str, reason: str) -> tuple[str, ...]:
        key, value = self._key(name), self.fields.pop(name)
        if name == "max_tokens":
            self.fields["max_completion_tokens"] = value
        elif name == "response_format":
            self.schema_refusal = reason
        return key


def _prompt(request: Request) -> dict[str, Any]:
    if isinstance(request.prompt, str):
        return {"prompt": _defuse(request.prompt + request.reply_start, request.control_spans)}
    thinking = request.settings.thinking
    return {
        "messages": [{"role": m.role, "content": _defuse(m.content)} for m in request.prompt],
        "chat_template_kwargs": {"enable_thinking": thinking},  # llama-server and vLLM
        "reasoning_effort": "medium" if thinking else "none",  # Ollama and hosted services
    }


def _defuse(text: str, trusted: tuple[tuple[int, int], ...] = ()) -> str:
    """Servers read control tokens anywhere in a prompt. A zero-width space keeps them text."""

    def defuse(opening: re.Match[str]) -> str:
        is_trusted = any(start <= opening.start() < end for start, end in trusted)
        return opening[0] if is_trusted else opening[0] + "\u200b"

    return re.sub("[\ud800-\udfff]", "\ufffd", _CONTROL_TOKEN.sub(defuse, text))


def _sampling(request: Request) -> dict[str, Any]:
    settings = request.settings
    # A server would also stop inside a thought, where stop strings do not count.
    stops = [] if settings.thinking else [stop for stop in settings.stop if stop]
    return {
        **_NEUTRAL,
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "top_k": settings.top_k,
        "seed": settings.seed,
        "max_tokens": settings.max_tokens,
        **({"stop": stops[:_MOST_STOPS]} if stops else {}),
        "stream": True,
        "stream_options": {"include_usage": True},
    }


def _schema(request: Request) -> dict[str, Any]:
    schema = request.constraint and request.constraint.schema
    if schema is None:
        return {}
    wrapped = {"name": "reply", "strict": True, "schema": schema}
    fields = {"response_format": {"type": "json_schema", "json_schema": wrapped}}
    # For raw text, llama-server reads only a field of its own.
    return fields | {"json_schema": schema} if isinstance(request.prompt, str) else fields


def _grammar(request: Request) -> dict[str, Any]:
    """A choice of words as a grammar for llama.cpp's servers.

    A grammar masks tokens where `Constraint` wants the reply to end. The two agree only if no
    match can grow into another, which rules out numbers, and a word that begins another.
    """
    choice = request.constraint and _CHOICE.fullmatch(request.constraint.pattern or "")
    if not choice or request.settings.thinking:
        return {}
    words = sorted(re.sub(r"\\(.)", r"\1", word) for word in re.findall(_WORD, choice[1]))
    if any(later.startswith(word) for word, later in pairwise(words)):
        return {}
    options = " | ".join(json.dumps(word, ensure_ascii=False) for word in words)
    return {"grammar": f'root ::= " "? ({options})'}
