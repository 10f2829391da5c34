"""`markov:FILE[:ORDER]`: a word chain that copies the form of a text with none of its skill.

It uses only the public interface, so it also shows how to write a back end.
"""

import random
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import accumulate
from pathlib import Path

from chainflow.errors import ModelError
from chainflow.model import Backend, Reply, Request, Settings

MAX_ORDER = 8

_END = ""  # of a paragraph, which ends a reply


class MarkovBackend(Backend):
    """Draws each word from those that followed the last `order` words in the corpus."""

    def __init__(self, corpus: str, order: int = 2) -> None:
        self._order = order
        self._followers: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for paragraph in re.split(r"\n\s*\n", corpus.strip()):
            words = [*paragraph.split(), _END]
            self._followers[()][words[0]] += 1
            for index in range(1, len(words)):
                # Shorter contexts too, to fall back on after words that the corpus never joined.
                for length in range(1, min(order, index) + 1):
                    self._followers[tuple(words[index - length : index])][words[index]] += 1

    @classmethod
    def from_spec(cls, name: str) -> "MarkovBackend":
        match = re.fullmatch(r"(.*):(-?\d{1,9})", name)
        path, order = (match[1], int(match[2])) if match else (name, 2)
        if not 1 <= order <= MAX_ORDER:
            raise ModelError(f"the order of a Markov chain is 1 to {MAX_ORDER}, not {order}")
        try:
            corpus = Path(path).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise ModelError(f"cannot read the corpus {path}: {error}") from None
        if not corpus.strip():
            raise ModelError(f"the corpus {path} has no words")
        return cls(corpus, order)

    async def generate(self, request: Request) -> Reply:
        prompt, settings = request.as_text(), request.settings
        history, dice = prompt.split(), random.Random(settings.seed)
        prompt_words, written = len(history), list[str]()
        while len(written) < settings.max_tokens:
            word = self._next_word(history, settings, dice, may_end=bool(written))
            if word == _END:
                break
            history.append(word)
            written.append(word)
        whole = "".join(f" {word}" for word in written)
        text = settings.up_to_stop(whole)
        words = len(text.split())
        return Reply(
            text,
            "stop" if text != whole else "length" if words == settings.max_tokens else "end",
            prompt,
            prompt_tokens=prompt_words,
            output_tokens=words,
            forward_passes=words,
        )

    def _next_word(
        self, history: list[str], settings: Settings, dice: random.Random, *, may_end: bool
    ) -> str:
        contexts = (tuple(history[-n:]) if n else () for n in range(self._order, -1, -1))
        options = (self._followers.get(context, Counter()).most_common() for context in contexts)
        usable = ([(w, n) for w, n in option if may_end or w != _END] for option in options)
        ranked = next(filter(None, usable))[: settings.top_k or None]
        if settings.temperature == 0:
            return ranked[0][0]
        weights = [(count / ranked[0][1]) ** (1 / settings.temperature) for _, count in ranked]
        sums = list(accumulate(weights))
        kept = bisect_left(sums, settings.top_p * sums[-1]) + 1
        return dice.choices(ranked[:kept], cum_weights=sums[:kept])[0][0]
