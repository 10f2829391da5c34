"""Turns a request into tokens. Only a template or a prompt's author can spell a control token.

A marker is the spelling of such a token, like `<|im_end|>`. Where data holds one, `_BREAK` is put
inside it. That survives whatever a chat template does to the text, and is gone before tokenizing.
"""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from chainflow.backends.llama.cache import Tokens, common_length
from chainflow.backends.llama.chat import ChatTemplate
from chainflow.backends.llama.native import Vocabulary
from chainflow.backends.text import THINK_CLOSE, THINK_OPEN
from chainflow.errors import RequestError
from chainflow.model import Message, Request

Spans = Sequence[tuple[int, int]]

_BREAK = "\ud800"  # no text can hold it: lone surrogates are replaced first
_SURROGATE = re.compile("[\ud800-\udfff]")
_THINK_TAG = re.compile(f"{THINK_OPEN}|{THINK_CLOSE}")
_BLANKS = " \t\n\r\v\f"

LONGEST_RUN = 2048
"""Longer runs of blanks or of non-blanks are tokenized in parts: they overflow `std::regex`."""
_LONG_RUN = re.compile(rf"(?<!\S)\S{{{LONGEST_RUN},}}|(?<!\s)\s{{{LONGEST_RUN},}}")
MOST_CHARACTERS_PER_TOKEN = 32
"""On average over a whole context. A longer prompt is refused unread."""


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    tokens: Tokens
    opens_thinking: bool
    """Whether it ends in an opening think tag, before any `reply_start`."""


class Tokenizer:
    """Text to tokens and back, for one model."""

    def __init__(self, vocabulary: Vocabulary, chat_template: str, context: int) -> None:
        self.vocabulary = vocabulary
        self._context = context
        bos, eos = (
            vocabulary.piece(token).decode(errors="replace")
            for token in (vocabulary.bos, vocabulary.eos)
        )
        self._chat = ChatTemplate(chat_template, bos, eos)
        # Of the added tokens, those that the template uses steer the model as control tokens do.
        self.markers = {
            special.text: special
            for special in vocabulary.specials
            if special.text.strip()
            if special.control or (special.text[0] in "<[" and special.text in chat_template)
        }
        any_marker = _any_of(list(self.markers))
        self._marker = re.compile(f"({any_marker})(?!{_BREAK})")
        self._marker_ahead = re.compile(f"(?=({any_marker}|{THINK_OPEN}))")
        self._added_marker = re.compile(
            _any_of([text for text, special in self.markers.items() if not special.control])
        )
        self._silent = {
            special.token
            for special in vocabulary.specials
            if special.control and not _THINK_TAG.fullmatch(special.text)
        }
        self._adds_space = self._spell(vocabulary.tokenize("a")).startswith(b" ")
        self._built = lru_cache(maxsize=16)(self._build)  # samples of a prompt come together
        self._fixed = lru_cache(maxsize=64)(self._fix)

    def piece(self, token: int) -> bytes:
        """What a token adds to a reply."""
        return b"" if token in self._silent else self.vocabulary.piece(token)

    def prompt(self, request: Request) -> Prompt:
        thinking, constraint = request.settings.thinking, request.constraint
        lead_in = constraint.lead_in if constraint and not thinking else ""
        return self._built(
            request.prompt, request.control_spans, thinking, lead_in, request.reply_start
        )

    def stem(self, request: Request) -> Tokens:
        """The tokens that all prompts with this stem start with. None if this one does not."""
        fixed = self._fixed(request.stem, request.settings.thinking)
        return fixed if self.prompt(request).tokens[: len(fixed)] == fixed else fixed[:0]

    def _fix(self, stem: str | tuple[Message, ...], thinking: bool) -> Tokens:
        """What two different continuations of the stem have in common."""
        try:
            one, other = (
                self._build(_continued(stem, more), ((0, len(stem)),), thinking).tokens
                for more in "a0"
            )
        except RequestError:  # the chat template rejects it
            return array("i")
        # The last token may yet merge with what a row brings.
        return one[: max(0, common_length(one, other) - 1)]

    def _build(
        self,
        asked: str | tuple[Message, ...],
        spans: Spans,
        thinking: bool,
        lead_in: str = "",
        reply_start: str = "",
    ) -> Prompt:
        size = len(asked) if isinstance(asked, str) else sum(len(turn.content) for turn in asked)
        size += len(reply_start)
        if size > self._context * MOST_CHARACTERS_PER_TOKEN:
            raise self._too_long(f"{size:,} characters")
        if isinstance(asked, str):
            head = self._escape(asked, spans)
        else:
            turns = [replace(turn, content=self._escape(turn.content)) for turn in asked]
            head = self._chat.render(turns, thinking)
            head += "" if head.rstrip().endswith(THINK_OPEN) else lead_in
        # A thinking model must find its own tags again in a reply that it is to continue.
        tags = _THINK_TAG.finditer(reply_start) if thinking else ()
        text = head + self._escape(reply_start, [tag.span() for tag in tags])
        tokens = self._tokenize(text)
        if not tokens:
            raise RequestError("the prompt is empty")
        if len(tokens) >= self._context:
            raise self._too_long(f"{len(tokens):,} tokens")
        return Prompt(text.replace(_BREAK, ""), tokens, head.rstrip().endswith(THINK_OPEN))

    def _too_long(self, size: str) -> RequestError:
        return RequestError(
            f"the prompt has {size}, which leaves no room for a reply "
            f"in the model's context of {self._context:,} tokens"
        )

    def _escape(self, text: str, trusted: Spans = ()) -> str:
        """Break each marker that does not lie wholly within a trusted span."""
        text = _SURROGATE.sub("\ufffd", text)
        cuts = [
            found.start() + 1
            for found in self._marker_ahead.finditer(text)
            if not any(start <= found.start() and found.end(1) <= end for start, end in trusted)
        ]
        return _BREAK.join(_cut(text, cuts))

    def _tokenize(self, text: str) -> Tokens:
        """As llama.cpp would with control tokens on, but blind to the broken markers."""
        parts = self._marker.split(text)
        markers = [self.markers[marker] for marker in parts[1::2]]
        tokens = array("i")
        for before, plain, after in zip(
            [None, *markers], parts[::2], [*markers, None], strict=True
        ):
            if before and before.strips_right:
                plain = plain.lstrip(_BLANKS)
            if after and after.strips_left:
                plain = plain.rstrip(_BLANKS)
            tokens.extend(self._tokenize_plain(plain.replace(_BREAK, "")))
            if after:
                tokens.append(after.token)
        if self.vocabulary.adds_bos:
            tokens.insert(0, self.vocabulary.bos)
        while len(tokens) > 1 and tokens[0] == tokens[1] == self.vocabulary.bos:
            del tokens[0]
        return tokens

    def _tokenize_plain(self, text: str) -> Iterator[int]:
        cuts = [found.start() + 1 for found in self._added_marker.finditer(text)]
        for run in _LONG_RUN.finditer(text):
            cuts += range(run.start() + LONGEST_RUN, run.end(), LONGEST_RUN)
        first, *rest = _cut(text, sorted(cuts))
        yield from self.vocabulary.tokenize(first)
        # SentencePiece puts a space before any text. A line break takes it, and both are dropped.
        lead = "\n" if self._adds_space else ""
        for part in rest:
            yield from self.vocabulary.tokenize(lead + part)[len(self.vocabulary.tokenize(lead)) :]

    def _spell(self, tokens: list[int]) -> bytes:
        return b"".join(map(self.vocabulary.piece, tokens))


def _continued(stem: str | tuple[Message, ...], more: str) -> str | tuple[Message, ...]:
    if isinstance(stem, str):
        return stem + more
    *turns, last = stem
    question = [Message("user", "?")] if last.role == "system" else []
    return (*turns, replace(last, content=last.content + more), *question)


def _any_of(texts: list[str]) -> str:
    """A pattern for the longest of `texts` at a place."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def _cut(text: str, cuts: list[int]) -> list[str]:
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]
