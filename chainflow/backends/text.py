"""Turns a reply's bytes into text that is safe to hand out.

Text is released once it is whole characters and can no longer turn out to begin a stop string,
so nothing released is ever taken back.
"""

import codecs

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"


class ReplyText:
    """`start` is what the reply already holds: it tells only whether the model is thinking."""

    def __init__(self, stops: tuple[str, ...], start: str = "") -> None:
        self._stops = [stop for stop in stops if stop]
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._text = start
        self._first = self._released = len(start)
        self.stopped = False

    @property
    def released(self) -> str:
        return self._text[self._first : self._released]

    @property
    def thinking(self) -> bool:
        return self._text.lstrip().startswith(THINK_OPEN) and THINK_CLOSE not in self._text

    def add(self, data: bytes) -> str:
        """Take a token's bytes, and return the text that they release."""
        self._text += self._decoder.decode(data)
        start = max(self._released, self._answer_start()) if self._stops else len(self._text)
        found = [at for stop in self._stops if (at := self._text.find(stop, start)) >= 0]
        self.stopped = bool(found)
        return self._release(min(found) if found else self._first_doubt(start))

    def flush(self) -> str:
        """Release what was held back in case it began a stop string."""
        return "" if self.stopped else self._release(len(self._text))

    def _answer_start(self) -> int:
        """Where stop strings begin to count: after any thinking, and the blank that follows it."""
        if not self._text.lstrip().startswith(THINK_OPEN):
            return 0
        answer = self._text.partition(THINK_CLOSE)[2].lstrip()
        return len(self._text) - len(answer)

    def _first_doubt(self, start: int) -> int:
        for at in range(start, len(self._text)):
            tail = self._text[at:]
            if any(stop.startswith(tail) for stop in self._stops):
                return at
        return len(self._text)

    def _release(self, end: int) -> str:
        piece, self._released = self._text[self._released : end], end
        return piece
