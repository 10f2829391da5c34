"""Patterns as JSON Schema means them, which is as JavaScript (ECMA-262) reads them.

There `\\d`, `\\w` and `\\b` are ASCII, `$` does not match before a final newline, and `.` matches
no line ending. What only other dialects allow, such as `(?i)` or `\\Z`, keeps its meaning.
"""

import re
from functools import lru_cache

from chainflow.values.patterns import Pattern

_SETS = {
    r"\d": "0-9",
    r"\D": r"\x00-/:-\U0010ffff",
    r"\w": "0-9A-Z_a-z",
    r"\W": r"\x00-/:-@\[-\^`\{-\U0010ffff",
    r"\s": r"\s\ufeff",
}
_WORD = "[0-9A-Z_a-z]"
_OUTSIDE_SETS = {name: f"[{members}]" for name, members in _SETS.items()} | {
    r"\S": r"[^\s\ufeff]",
    r"\b": rf"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": rf"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
    ".": r"[^\n\r\u2028\u2029]",
    "$": r"\Z",
    "[]": "(?!)",
    "[^]": "(?s:.)",
    "{": r"\{",  # not a count, and `regex` would read {e} as fuzzy matching
}
_ESCAPE = (
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
    r"|\\u\{[0-9a-fA-F]{1,6}\}|\\[pP]\{[\w =^]*+\}|\\c[A-Za-z]|\\k<\w++>|\\."
)
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?>\[:\w++:\]|\\.|[^\]\\])*+\]?|\{{\d*+,?\d*+\}}|.", re.DOTALL)
# A dash beside a class escape is a plain dash, as in [\w-.].
_SET_MEMBER = re.compile(rf"(-?)(\\[dDwWs])(-?)|{_ESCAPE}", re.DOTALL)


class EcmaPattern(Pattern):
    """A `Pattern` whose source is in JavaScript's dialect."""

    def _translate(self, source: str) -> str:
        flags = "".join(re.findall(r"\(\?([a-z]++)[:)]", source))
        kept = {sign for flag, sign in (("s", "."), ("m", "$")) if flag in flags}
        return _TOKEN.sub(lambda token: token[0] if token[0] in kept else _token(token[0]), source)


@lru_cache(maxsize=2048)
def compiled(source: str) -> EcmaPattern:
    """The pattern for a source in a schema. Raises `ValueError` if it is unusable."""
    return EcmaPattern(source)


def _token(token: str) -> str:
    if token in _OUTSIDE_SETS:
        return _OUTSIDE_SETS[token]
    return _SET_MEMBER.sub(_set_member, token) if token.startswith("[") else _escape(token)


def _set_member(member: re.Match[str]) -> str:
    if not member[2]:
        return _escape(member[0])
    return _SETS[member[2]] + (r"\-" if member[1] or member[3] else "")


def _escape(token: str) -> str:
    if token.startswith(r"\u{"):
        return rf"\U{int(token[3:-1], 16):08x}"
    if token.startswith(r"\u") and len(token) == len(r"\ud83d\ude00"):
        return bytes.fromhex(token.replace(r"\u", "")).decode("utf-16-be")
    if token.startswith(r"\c") and len(token) == len(r"\cJ"):
        return rf"\x{ord(token[2]) % 32:02x}"
    return token.replace(r"\k<", r"\g<")
