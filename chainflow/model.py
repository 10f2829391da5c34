"""The back-end interface: one async `generate`. How requests are batched is invisible here."""

import os
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Progress = Callable[[str, int, int], None]
"""Told (what, done, total) while a model is fetched or converted, from any thread."""


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """`SCHEME:NAME`. With no scheme, the name is `starter` or the path of a GGUF file."""

    scheme: str
    name: str

    @classmethod
    def parse(cls, spec: str) -> "ModelSpec":
        match = re.fullmatch(r"([a-z][\w-]+):(.*)", spec, re.DOTALL)  # one letter is a drive
        return cls(match[1], match[2]) if match else cls("", spec)

    @property
    def is_file(self) -> bool:
        return self.scheme in ("", "script", "markov") and str(self) != "starter"

    @property
    def short_name(self) -> str:
        """The name to show to others. A file's folder is left out: it may name its owner."""
        return Path(self.name).name if self.is_file else self.name

    def anchored(self, folder: Path) -> "ModelSpec":
        """The same model, with any path in it taken as relative to `folder`."""
        if not self.is_file:
            return self
        path = folder / os.path.expanduser(self.name)  # noqa: PTH111 (Path's raises on ~nobody)
        return ModelSpec(self.scheme, str(path.absolute()))

    def __str__(self) -> str:
        return f"{self.scheme}:{self.name}" if self.scheme else self.name


@dataclass(frozen=True, slots=True)
class Address:
    """Where in a run something happened. It keys seeds and events.

    `attempt` counts from 1, the rest from 0. Inside a nested pipeline, `step` is the dotted path
    and `within` is the address of the step that called the pipeline.
    """

    row: int
    step: str
    item: int | None = None
    attempt: int = 1
    sample: int = 0
    within: "Address | None" = None


@dataclass(frozen=True, slots=True)
class Message:
    """One chat turn. Its content is plain text, never control tokens."""

    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Settings:
    """How to sample. Temperature 0 is greedy; `top_k` 0 and `top_p` 1 cut nothing."""

    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int = 0
    max_tokens: int = 512
    stop: tuple[str, ...] = ()
    thinking: bool = False
    seed: int = 0

    def up_to_stop(self, text: str) -> str:
        """`text` before its first stop string, for a back end that has its reply all at once."""
        return text[: min((at for s in self.stop if (at := text.find(s)) >= 0), default=None)]


@dataclass(frozen=True, slots=True)
class Constraint:
    """The shape that a reply should have: a regular expression, or else a JSON Schema.

    Once the text matches `pattern`, a token that the pattern forbids ends the reply. Masking it
    would push a model that wants to write "42 apples" into "420".
    """

    pattern: str | None = None
    schema: Mapping[str, Any] | None = None
    lead_in: str = ""
    """Words for the model's turn in a chat to open with. They are no part of the reply.

    A model that was about to write a sentence gives junk if it must start with the value.
    """


def may_be_list(schema: Mapping[str, Any]) -> bool:
    """Whether a JSON Schema names a list as its type, or as one of its alternatives."""
    alternatives = [schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    return any(isinstance(one, Mapping) and "array" in one.get("type", ()) for one in alternatives)


@dataclass(frozen=True, slots=True)
class Request:
    """One reply to generate."""

    prompt: str | tuple[Message, ...]
    """Raw text to continue, or a chat to answer."""
    settings: Settings = Settings()
    constraint: Constraint | None = None
    control_spans: tuple[tuple[int, int], ...] = ()
    """The parts of a raw prompt that its author wrote. Only these may spell control tokens."""
    reply_start: str = ""
    """Plain text that the reply already begins with. `Reply.text` holds only what follows it."""
    stem: str | tuple[Message, ...] = ""
    """The start of the prompt that is the same for every row. Its last turn may be cut short."""
    address: Address = Address(0, "")
    turn: int = 0
    """How many requests this step made earlier in this row."""
    run: Hashable = field(default=None, compare=False)
    """Stands for the run. Its requests may reuse each other's draws, which changes no odds."""
    next_seeds: tuple[int, ...] = field(default=(), compare=False)
    """The same request may soon come with these seeds. A back end with room may work ahead."""
    since: float = field(default=0.0, compare=False)
    """When the work that this belongs to began. A queue serves the oldest first."""
    on_text: Callable[[str], bool] | None = field(default=None, compare=False)
    """Given each new piece of the reply, from any thread. True asks to end the reply there."""

    @property
    def needs_text(self) -> bool:
        """Whether the model must not end a reply that is still blank.

        After raw text, a model that was tuned for chat often ends its turn before saying a word.
        """
        return isinstance(self.prompt, str) and not (self.reply_start or self.constraint)

    def as_text(self) -> str:
        """The prompt as plain text, for a back end with no chat template."""
        if isinstance(self.prompt, str):
            return self.prompt
        return "\n\n".join(message.content for message in self.prompt)


@dataclass(frozen=True, slots=True)
class Reply:
    """What a back end generated, and what it cost."""

    text: str
    """The raw text, thinking included, without the stop string."""
    finish: Literal["end", "stop", "length", "halted"] = "end"
    """The model or the constraint ended it, a stop string, `max_tokens`, or `on_text`."""
    prompt: str = ""
    """The final prompt as the model read it, after any chat template."""
    prompt_tokens: int = 0
    reused_tokens: int = 0
    """Prompt tokens that were not computed for this request, because another had them."""
    output_tokens: int = 0
    forced_tokens: int = 0
    """Output tokens that the constraint left no choice about."""
    forward_passes: int = 0
    """Passes that a token was drawn from. A forced token needs none, nor does a reused draw."""
    queued_seconds: float = 0.0
    constrained: bool = False
    """Whether the whole of the request's constraint was enforced."""
    fallback: str = ""
    """Why a back end that enforces constraints could not, or may not have, this one."""

    @property
    def is_cut(self) -> bool:
        return self.finish in ("length", "halted")


class Backend:
    """A source of replies. Subclass it and write `generate`."""

    continues: bool = False
    """Whether `Request.reply_start` is honoured, which lets checks repair a reply in place."""
    replaces_every_model: bool = False
    """For test doubles: as a session's model, it also stands in for those that steps name."""

    async def generate(self, request: Request) -> Reply:
        """Answer one request.

        Many calls run at once, on any event loop, and a cancelled one must free what it holds.
        Raise `RequestError` to fail this row alone, or `ModelError` to end the run.
        """
        raise NotImplementedError

    async def can_continue(self, request: Request) -> bool:
        """`continues`, for a back end where that depends on the request or on a server."""
        return self.continues

    def close(self) -> None:
        """Free the model. It may be called more than once."""
