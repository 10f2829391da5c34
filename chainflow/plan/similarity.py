"""Finds the examples whose prompts are most like a row's, by the cosine of TF-IDF word weights."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from heapq import nlargest
from math import hypot, log

# In scripts that are written with no spaces, each character stands for a word.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+")


def _words(text: str) -> Counter[str]:
    return Counter(_WORD.findall(text.casefold()))


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


class Similarity:
    """Words that every text has, such as a template's own, carry no weight."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = [folded(text) for text in texts]
        counts = [_words(text) for text in texts]
        spread = Counter(word for words in counts for word in words)
        self._rarity = {w: log(len(texts) / n) for w, n in spread.items() if n < len(texts)}
        self._holders: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for index, words in enumerate(counts):
            weights = self._weights(words)
            length = hypot(*weights.values())
            for word, weight in weights.items():
                self._holders[word].append((index, weight / length))
        self.nearest = lru_cache(maxsize=256)(self._nearest)  # each sample of a vote asks

    def _nearest(self, text: str, count: int) -> list[int]:
        """Indexes, the most alike first. `text` itself is never one: it would give the answer."""
        scores = [0.0] * len(self._texts)
        for word, weight in self._weights(_words(text)).items():
            for index, theirs in self._holders[word]:
                scores[index] += weight * theirs
        own = folded(text)
        others = (index for index, other in enumerate(self._texts) if other != own)
        return nlargest(count, others, key=scores.__getitem__)

    def _weights(self, words: Counter[str]) -> dict[str, float]:
        rarity = self._rarity
        return {word: (1 + log(n)) * rarity[word] for word, n in words.items() if word in rarity}
