"""One reply in the making: what to do with each row of logits, and when to end."""

from contextlib import suppress
from typing import Literal

from chainflow.backends.llama.draws import Chance, Draws, NeedsLogitsError
from chainflow.backends.llama.grammar import Grammars
from chainflow.backends.llama.prompts import Tokenizer
from chainflow.backends.llama.sampling import Floats
from chainflow.backends.llama.scheduler import Job
from chainflow.backends.text import THINK_OPEN, ReplyText
from chainflow.errors import RequestError
from chainflow.model import Reply, Request

Finish = Literal["end", "stop", "length", "halted"]


class Generation:
    """Every token drawn or forced counts as output, the one that ends the reply included."""

    def __init__(
        self, request: Request, tokenizer: Tokenizer, grammars: Grammars, draws: Draws, context: int
    ) -> None:
        settings = request.settings
        if settings.max_tokens < 1:
            raise RequestError(f"max_tokens must be 1 or more, not {settings.max_tokens}")
        self._request, self._tokenizer, self._context = request, tokenizer, context
        self._prompt = tokenizer.prompt(request)
        self._chance = Chance(request, self._prompt.tokens, draws)
        length = len(self._prompt.tokens)
        self.job = Job(self._prompt.tokens[:], length, min(length + settings.max_tokens, context))
        opening = THINK_OPEN if self._prompt.opens_thinking else ""
        self._text = ReplyText(settings.stop, opening + request.reply_start)
        self._grammar, self._fallback = grammars.start(request.constraint)
        self._in_preamble = bool(self._grammar) and (settings.thinking or self._text.thinking)
        """The grammar waits while the model thinks, or may yet start to."""
        self._may_end = not request.needs_text
        self._matched = False
        self._unsure = b""
        """What has followed the last match, like the point in "42.", until it matches again."""
        self._drawn = self._forced = self._passes = 0
        self.finish: Finish | None = None
        self._add_forced()

    def advance(self, logits: Floats) -> None:
        """Draw a token. Afterwards the reply has finished, or its job has more to compute."""
        self._passes += 1
        self._take(self._draw(logits))

    def catch_up(self) -> bool:
        """Follow the draws of earlier replies for as long as they tell. False if they did not."""
        drawn = self._drawn
        with suppress(NeedsLogitsError):
            while not self.finish:
                self._take(self._draw(None))
        return self._drawn > drawn

    def reply(self, queued_seconds: float) -> Reply:
        assert self.finish is not None
        fallback = self._fallback
        if self._in_preamble:
            fallback = fallback or "the reply ended before the model had finished thinking"
        return Reply(
            text=self._text.released,
            finish=self.finish,
            prompt=self._prompt.text,
            prompt_tokens=self.job.prompt_length,
            reused_tokens=self.job.prompt_length if self.job.reused is None else self.job.reused,
            output_tokens=self._drawn + self._forced,
            forced_tokens=self._forced,
            forward_passes=self._passes,
            queued_seconds=queued_seconds,
            constrained=self._grammar is not None and not fallback,
            fallback=fallback,
        )

    def _take(self, token: int | None) -> None:
        self._drawn += 1
        self._chance.spin()
        if token is None or token in self._tokenizer.vocabulary.endings:
            self._end("end")
        else:
            self._add(token)
            self._add_forced()

    def _draw(self, logits: Floats | None) -> int | None:
        """The next token, or None if the model has left a text that already matched."""
        banned = () if self._may_end else tuple(self._tokenizer.vocabulary.endings)
        token = self._chance.draw(logits, banned=banned)
        if self._grammar is None or (self._in_preamble and self._continues_preamble(token)):
            return token
        self._in_preamble = False  # if the draw must wait for logits, it comes to this again
        if self._matched or self._grammar.matches:
            return token if self._grammar.allows(token) else None
        # Masking only after a forbidden draw gives the same odds as masking first, and is cheaper.
        # That does not hold with top-k or top-p, which must rank the allowed tokens alone.
        if not self._chance.sampler.truncates and self._grammar.allows(token):
            return token
        return self._chance.draw(logits, self._grammar)

    def _continues_preamble(self, token: int) -> bool:
        """Whether the token opens the thinking, is part of it, or is the one blank after it."""
        if self._text.thinking:
            return True
        piece = self._tokenizer.piece(token)
        if len(self.job.tokens) == self.job.prompt_length:
            return piece.strip() == THINK_OPEN.encode()
        return piece.isspace() and not self._tokenizer.piece(self.job.tokens[-1]).isspace()

    def _add_forced(self) -> None:
        if self._grammar is None or self._in_preamble or self._matched:
            return
        for token in self._grammar.forced():
            if self.finish:
                return
            self._forced += 1
            self._add(token)

    def _add(self, token: int) -> None:
        self.job.tokens.append(token)
        self._chance.follow(self.job.tokens[-1:])
        self._unsure += self._tokenizer.piece(token)
        self._may_end = self._may_end or bool(self._unsure.strip())
        grammar = None if self._in_preamble else self._grammar
        if grammar:
            grammar.consume(token)
            self._matched = self._matched or grammar.matches
        if not (grammar and self._matched and not grammar.matches):
            self._write()
        if self.finish:
            return
        if grammar and grammar.complete:
            self._end("end")
        elif self._drawn + self._forced >= self._request.settings.max_tokens:
            self._write()
            self._end("length")
        elif len(self.job.tokens) >= self._context:
            raise RequestError(
                f"the reply ran into the end of the model's context of {self._context:,} tokens: "
                f"the prompt took {self.job.prompt_length:,} "
                f"and the reply {self._drawn + self._forced:,}"
            )

    def _write(self) -> None:
        data, self._unsure = self._unsure, b""
        self._tell(self._text.add(data))
        if self._text.stopped:
            self._end("stop")

    def _end(self, finish: Finish) -> None:
        if not self.finish:
            self._tell(self._text.flush())
        self.finish = self.finish or finish

    def _tell(self, piece: str) -> None:
        if piece and self._request.on_text and self._request.on_text(piece):
            self.finish = "halted"
