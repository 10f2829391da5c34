"""Holds a reply to a pattern or a JSON Schema, through llguidance.

llguidance is given no way to retrieve a schema, so a remote `$ref` is refused and never fetched.
"""

import json
from collections import deque
from collections.abc import Hashable, Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from chainflow.backends.llama.prompts import Tokenizer
from chainflow.backends.llama.sampling import Floats
from chainflow.errors import RequestError
from chainflow.model import Constraint, may_be_list

if TYPE_CHECKING:
    from llguidance import LLMatcher, LLTokenizer

_ONE_LINE = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False}
_ANY_LAYOUT = {"whitespace_pattern": r" |\n[ \t]{0,32}"}
"""After an opening `[` a model is set on a new line. Denied that, it closes the list at once."""
DEEPEST_REFERENCES = 1200
"""llguidance follows `$ref` by recursion, and overflows its stack some way past this depth."""


class Grammar:
    """One reply's progress through its constraint."""

    def __init__(self, compiled: "LLMatcher") -> None:
        self._compiled, self._matcher = compiled, compiled.deep_copy()
        self._consumed = 0

    @property
    def progress(self) -> Hashable:
        """Two replies that have the same tokens and the same progress are allowed the same."""
        return self._compiled, self._consumed

    @property
    def matches(self) -> bool:
        """Whether the reply could end here."""
        return self._matcher.is_accepting()

    @property
    def complete(self) -> bool:
        """Whether the reply must end here."""
        return self._matcher.is_stopped()

    def allows(self, token: int) -> bool:
        return self._matcher.validate_tokens([token]) == 1

    def mask(self, logits: Floats) -> Floats:
        """A copy of the logits with the forbidden tokens ruled out."""
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        self._check()
        allowed = np.unpackbits(bits, count=len(logits), bitorder="little").view(np.bool_)
        return np.where(allowed, logits, np.float32(-np.inf))

    def forced(self) -> list[int]:
        """The tokens that must come next."""
        return self._matcher.compute_ff_tokens()

    def consume(self, token: int) -> None:
        self._matcher.consume_token(token)
        self._consumed += 1
        self._check()

    def _check(self) -> None:
        if self._matcher.is_error():
            raise RequestError(f"the reply's constraint cannot be met: {_reason(self._matcher)}")


class Grammars:
    """Compiles each constraint once for a model."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._compiled = lru_cache(maxsize=64)(self._compile)

    def start(self, constraint: Constraint | None) -> tuple[Grammar | None, str]:
        """As much of the constraint as can be enforced, and the reason if that is not all."""
        if constraint is None or (constraint.pattern is None and constraint.schema is None):
            return None, ""
        if not self._tokenizer.vocabulary.endings:
            return None, "the model has no token that ends a reply"
        try:
            schema = json.dumps(constraint.schema, default=dict, allow_nan=False)
            matcher, fallback = self._compiled(constraint.pattern, schema)
        except (TypeError, ValueError, RecursionError) as error:
            matcher = self._compiled(None, "{}")[0] if constraint.pattern is None else None
            fallback = f"the constraint cannot be compiled: {error}"
        return Grammar(matcher) if matcher else None, fallback

    def _compile(self, pattern: str | None, schema: str) -> tuple["LLMatcher | None", str]:
        from llguidance import LLMatcher

        fallback = ""
        for grammar in _from_strict_to_loose(pattern, schema):
            matcher = LLMatcher(self._vocabulary, grammar, log_level=0)
            matcher.compute_bitmask()  # some grammars prove too complex only now
            if not matcher.is_error():
                return matcher, fallback or next(iter(matcher.get_grammar_warnings()), "")
            fallback = fallback or _reason(matcher)
        return None, fallback

    @cached_property
    def _vocabulary(self) -> "LLTokenizer":
        vocabulary = self._tokenizer.vocabulary
        pieces = [vocabulary.piece(token) for token in range(vocabulary.size)]
        markers = {special.token for special in self._tokenizer.markers.values()}
        for token in markers | vocabulary.endings:
            pieces[token] = b"\xff" + pieces[token]  # llguidance's sign for "not text"
        return vocabulary.for_llguidance(pieces)


def _from_strict_to_loose(pattern: str | None, schema: str) -> Iterator[str]:
    from llguidance import LLMatcher

    if pattern is not None:
        yield LLMatcher.grammar_from_regex(pattern)
        return
    declared = json.loads(schema)
    if _depth_through_references(declared) > DEEPEST_REFERENCES:
        raise ValueError(f"its references may nest over {DEEPEST_REFERENCES:,} levels deep")
    declared = declared if isinstance(declared, dict) else {"allOf": [declared]}
    lenient = {"lenient": True, "coerce_one_of": True}
    style = _ANY_LAYOUT if may_be_list(declared) else _ONE_LINE
    for body, options in ((declared, {}), (declared, lenient), ({}, {})):
        body = {**body, "x-guidance": style | options}
        yield json.dumps({"grammars": [{"json_schema": body}]})


def _depth_through_references(schema: object) -> int:
    """An upper bound: a path follows each reference once at most, from its deepest use at worst."""
    depths: dict[str, int] = {}
    queue = deque([(schema, 1)])
    while queue:
        node, depth = queue.popleft()
        if isinstance(node, dict):
            if isinstance(target := node.get("$ref"), str):
                depths[target] = depth
            node = list(node.values())
        if isinstance(node, list):
            queue.extend((child, depth + 1) for child in node)
    return sum(depths.values())


def _reason(matcher: "LLMatcher") -> str:
    """llguidance's error, without the dump of the parser's state that follows it."""
    error = " ".join(matcher.get_error().partition("<state>")[0].split())
    return "no text can match" if error.startswith("NoExtension") else error[:300]
