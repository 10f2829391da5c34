"""Puts a reply together from a server's chunks. It is whole only once it has a finish."""

import re
from collections.abc import Callable
from typing import Literal

from chainflow.backends.openai.faults import ExchangeError
from chainflow.backends.openai.wire import Choice, Chunk, Delta, PromptDetails, Usage
from chainflow.backends.text import THINK_CLOSE, THINK_OPEN, ReplyText
from chainflow.model import Reply, Request

Finish = Literal["end", "stop", "length", "halted"]

# A server says "stop" for a stop string and for the model's own end alike.
_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(["stop", "stop_sequence", "eos", "eos_token", "end_turn"], "end"),
    **dict.fromkeys(["length", "model_length", "max_tokens"], "length"),
}
_MOST_BYTES_PER_TOKEN = 256  # bounds a reply from a server that ignores max_tokens


class Listener:
    """Feeds `on_text` across the tries of one request, so that it hears nothing twice.

    If a new try departs from what was heard, the listener hears no more: text cannot be taken
    back, and the caller finds the true text in the reply.
    """

    def __init__(self, on_text: Callable[[str], bool] | None) -> None:
        self._on_text = on_text
        self._heard = ""
        self._position = 0

    def rewind(self) -> None:
        self._position = 0

    def tell(self, piece: str) -> bool:
        """True asks to end the reply."""
        repeated = self._heard[self._position : self._position + len(piece)]
        self._position += len(piece)
        if not piece.startswith(repeated):
            self._on_text = None
        if not (self._on_text and (news := piece[len(repeated) :])):
            return False
        self._heard += news
        return self._on_text(news)


class Reading:
    """One try's reply."""

    def __init__(self, request: Request, listener: Listener) -> None:
        listener.rewind()
        self.finish: Finish | None = None
        self.wants_more = True
        self._request = request
        self._listener = listener
        self._text = ReplyText(request.settings.stop, request.reply_start)
        self._bytes_left = request.settings.max_tokens * _MOST_BYTES_PER_TOKEN
        self._is_thinking = False
        self._pieces = 0
        self._usage = Usage()

    def add(self, chunk: Chunk) -> bool:
        """Gives whether the chunk held any text."""
        self._usage = chunk.usage or self._usage
        if not chunk.choices or self.finish:
            return False
        choice = chunk.choices[0]
        if piece := self._piece(choice):
            self._add_piece(piece)
        if choice.finish_reason and not self.finish:
            self._end(choice.finish_reason)
        return bool(piece)

    def reply(self) -> Reply:
        if self.finish is None:
            raise ExchangeError("the stream ended before the reply did")
        prompt, usage = self._request.prompt, self._usage
        return Reply(
            self._text.released,
            self.finish,
            prompt if isinstance(prompt, str) else "",  # only the server sees its chat template
            prompt_tokens=usage.prompt_tokens or 0,
            reused_tokens=(usage.prompt_tokens_details or PromptDetails()).cached_tokens or 0,
            # Budgets need a count even where none is given, and a piece is usually one token.
            output_tokens=usage.completion_tokens or self._pieces,
        )

    def _piece(self, choice: Choice) -> str:
        """The new text, with any reasoning between the tags that mark thinking."""
        delta = choice.delta or Delta(content=choice.text)
        if delta.refusal:
            raise ExchangeError("the model refused to answer", "fail the row")
        piece = ""
        if thought := delta.reasoning_content or delta.reasoning:
            piece, self._is_thinking = ("" if self._is_thinking else THINK_OPEN) + thought, True
        if delta.content:
            piece += (THINK_CLOSE if self._is_thinking else "") + delta.content
            self._is_thinking = False
        return piece

    def _add_piece(self, piece: str) -> None:
        if self._runs_on(piece):
            self._cut("end")
            return
        data = piece.encode()
        self._pieces += 1
        self._bytes_left -= len(data)
        is_halted = self._listener.tell(self._text.add(data))
        if self._text.stopped:
            self._cut("stop")
        elif is_halted:
            self._cut("halted")
        elif self._bytes_left < 0:
            self._cut("length")

    def _runs_on(self, piece: str) -> bool:
        """Whether raw text is leaving a line that is all that was asked for: it seldom stops."""
        request = self._request
        pattern = request.constraint and request.constraint.pattern
        if not (pattern and isinstance(request.prompt, str) and piece.startswith("\n")):
            return False
        return re.fullmatch(pattern, self._text.released) is not None

    def _cut(self, finish: Finish) -> None:
        self.finish, self.wants_more = finish, False

    def _end(self, reason: str) -> None:
        if reason not in _FINISHES:
            is_passing = reason in ("error", "abort")
            text = f"the reply ended early, with the reason '{reason}'"
            raise ExchangeError(text, "wait" if is_passing else "fail the row")
        self._listener.tell(self._text.flush())
        self.finish = _FINISHES[reason]
