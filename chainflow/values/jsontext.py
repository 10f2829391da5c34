"""Read JSON strictly, from a whole text or out of a model's reply.

Nothing is repaired, and a piece of a broken value never stands in for the value. Every pattern
here is possessive and every stretch of text is scanned a fixed number of times, so time is linear.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from chainflow.values.exact import MAX_DEPTH

_STRING = r'"(?>[^"\\]++|\\.)*+"?'
_FENCE = "```"

# Single quotes are no JSON, but brackets inside them must not end a broken value early.
_STRUCTURE = re.compile(rf"{_STRING}|(?<=[\[{{,:])\s*+'[^'\n]*+'|[\[\]{{}}]|{_FENCE}", re.DOTALL)
_LANDMARK = re.compile(
    r"""
      (?P<fence> ```++ (?:[A-Za-z][\w+-]*+)? \s*+ )
    | "[\[{]" | '[\[{]'                                   # a bracket that the prose talks about
    | (?P<opening>
        \{ (?= \s*+ (?: ["'}] | /[/*] | [\w$-]++ \s*+ : | \Z ) )
      | \[ (?! [^\[\]{}()"',]{1,20}+ , [^\[\]{}()"',]{1,20}+ \) )        # an interval: [0, 1)
           (?= \s*+ (?: /[/*] | [\w.+-]*+ \s*+ (?: [\[\]{"',] | \Z ) ) )
      )
    """,
    re.VERBOSE,
)
_FENCED_SCALAR = re.compile(
    rf"(?:{_STRING}|-?\d[\d.eE+-]*+|true|false|null)(?=\s*+{_FENCE})", re.DOTALL
)
_MEANT_AS_JSON = re.compile(r"""[\[\s]*+(?:[{"']|(?:-?[\d.]++|true|false|null)\s*+(?:,|\Z)|\Z)""")
_CITATION = re.compile(r"\[\s*+\d*+\s*+\]|\{\}")
_LATER_KEY = r',\s*+"[^"\n]*+"\s*+:'
_MEMBER_BEFORE = re.compile(rf"{_LATER_KEY}\Z|\A,\Z")
_MEMBER_AFTER = re.compile(rf'\s*+(?:{_LATER_KEY}|,\s*+\{{\s*+")')
_NEXT_CHARACTER = re.compile(r"\s*+(.?)")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def parse_json(text: str) -> Any:
    """The value of a text that is JSON and nothing else. Raises `ValueError` with the cause."""
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        raise ValueError(_describe(error, text, 0)) from None


def find_json(text: str, *, last: bool = False, accept: Callable[[Any], bool] | None = None) -> Any:
    """The JSON value in a reply. Raises `ValueError` with the cause.

    Of several values, those that `accept` likes come first, and those that may be mere
    punctuation, like the citation [1], come last. Among equals it takes the first, preferring a
    fenced one; with `last` it takes the last, and fails if that one is broken. A number, string,
    boolean or null counts only as the whole text or the whole of a fence.
    """
    try:
        return _decode(text)
    except json.JSONDecodeError:
        candidates = list(_candidates(text))
    except ValueError as refusal:  # it stands, unless it was about a word of prose such as "NaN"
        candidates = list(_candidates(text)) or [_Candidate(0, fenced=False, error=refusal)]
    if not candidates:
        raise ValueError("the text holds no JSON value")

    def rank(candidate: _Candidate) -> tuple[bool, ...]:
        whole = candidate.error is None
        fits = not whole or accept is None or accept(candidate.value)
        return (fits, not candidate.doubtful) + (() if last else (candidate.fenced, whole))

    best = max(reversed(candidates) if last else candidates, key=rank)
    if best.error:
        raise ValueError(_describe(best.error, text, best.start))
    return best.value


@dataclass(frozen=True, slots=True)
class _Candidate:
    """A stretch of the text that is, or was meant to be, a JSON value."""

    start: int
    fenced: bool
    value: Any = None
    error: ValueError | None = None
    doubtful: bool = False


def _candidates(text: str) -> Iterator[_Candidate]:
    position, in_fence, fence_body = 0, False, -1
    while landmark := _LANDMARK.search(text, position):
        prose_start, (start, position) = position, landmark.span()
        if landmark["fence"]:
            in_fence = not in_fence
            fence_body = position if in_fence else -1
            if in_fence and (scalar := _FENCED_SCALAR.match(text, position)):
                yield _read(scalar[0], position, fenced=True)
                position = scalar.end()
        elif landmark["opening"]:
            position = _end_of_brackets(text, start)
            source = text[start:position]
            candidate = _read(source, start, fenced=start == fence_body)
            is_value = not candidate.error and not candidate.doubtful
            if is_value and _is_fragment(text[prose_start:start], text, position):
                error = ValueError("the JSON is broken: its brackets do not pair up")
                yield _Candidate(start, candidate.fenced, error=error)
            elif not candidate.error or candidate.fenced or _MEANT_AS_JSON.match(source):
                yield candidate


def _read(source: str, start: int, *, fenced: bool) -> _Candidate:
    try:
        value = _decode(source)
    except ValueError as error:
        return _Candidate(start, fenced, error=error.with_traceback(None))
    return _Candidate(start, fenced, value, doubtful=not fenced and bool(_CITATION.match(source)))


def _depths(text: str, start: int) -> Iterator[tuple[int, re.Match[str]]]:
    """Each bracket, string and fence from `start` on, with how many brackets are open after it."""
    depth = 0
    for token in _STRUCTURE.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        yield depth, token


def _end_of_brackets(text: str, start: int) -> int:
    """Where the bracket at `start` closes. One that never does runs to a fence or to the end."""
    for depth, token in _depths(text, start):
        if token[0] == _FENCE:
            return token.start()
        if depth == 0:
            return token.end()
    return len(text)


def _is_fragment(prose_before: str, text: str, end: int) -> bool:
    """Whether the punctuation around a value shows it to be a member of a larger, broken one."""
    before = prose_before.rstrip()
    following = _NEXT_CHARACTER.match(text, end)
    after = following[1] if following else ""
    return bool(
        _MEMBER_AFTER.match(text, end)
        or _MEMBER_BEFORE.search(before)
        or (before.endswith('":') and after in (",", "}"))
        or (before.endswith(",") and after in ("]", "}"))
    )


def _decode(source: str) -> Any:
    could_be_deep = source.count("[") + source.count("{") > MAX_DEPTH
    if could_be_deep and any(depth > MAX_DEPTH for depth, _ in _depths(source, 0)):
        raise ValueError(f"the JSON is nested more than {MAX_DEPTH} levels deep")
    value = _DECODER.decode(source)
    if _SURROGATE.search(source):
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise ValueError("a JSON string holds half of a \\u surrogate pair") from None
    return value


def _describe(error: ValueError, text: str, start: int) -> str:
    """The message for an error in the value at `start`, with its place in the whole text."""
    if not isinstance(error, json.JSONDecodeError):
        return str(error)
    if not error.doc.strip():
        return "the text is empty, so it is no JSON"
    if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
        return "the JSON is cut off: it ends before its strings and brackets are closed"
    place = json.JSONDecodeError(error.msg, text, start + error.pos)
    cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
    return f"not valid JSON: {cause} at line {place.lineno}, column {place.colno}"


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(members)
    if len(value) < len(members):
        [(key, _)] = Counter(key for key, _ in members).most_common(1)
        raise ValueError(f"a JSON object has the key {key[:60]!r} more than once")
    return value


def _finite(literal: str) -> float:
    number = float(literal)
    if not math.isfinite(number):
        raise ValueError(f"{literal[:30]} is not a finite number, which JSON requires")
    return number


def _integer(literal: str) -> int:
    try:
        return int(literal)
    except ValueError:
        raise ValueError(f"a JSON number of {len(literal):,} digits is too long") from None


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=_finite, parse_int=_integer, parse_constant=_finite
)
