"""Rows as JSON objects: one to a line, or the members of an array."""

import re
from collections.abc import Iterator
from typing import Any

from chainflow.data.source import MAX_ROW, NOT_UTF8, TOO_LONG, Source, is_garbled
from chainflow.errors import InputError
from chainflow.values.jsontext import parse_json

_CHUNK = 1 << 16
# A string cannot span lines, so one that lacks its closing quote ends with its line.
_STRUCTURE = re.compile(r'"(?>[^"\\\n]++|\\.?)*+"?|[\[\]{},]')


def read_json_lines(source: Source) -> Iterator[dict[str, Any] | InputError]:
    for number, line in enumerate(source.lines(), 1):
        # Files that were joined end to end have a byte-order mark at each seam.
        if text := line.lstrip("\ufeff").strip():
            yield _row(source, number, text)


def read_json(source: Source) -> Iterator[dict[str, Any] | InputError]:
    """An array of objects, or objects one after another. Only one row is held at a time."""
    line, depth, in_array, row = 1, 0, False, ""
    for before, token in _tokens(source):
        row += before
        if depth == 0 and token == "[" and not in_array and not row.strip():
            in_array = ended = True
        elif depth == 0 and token in (",", "]"):
            in_array, ended = in_array and token == ",", True
        else:
            row += token
            depth = max(0, depth + (token in ("[", "{")) - (token in ("]", "}")))
            ended = not token or (depth == 0 and token == "}")
        if len(row) > MAX_ROW:
            raise source.error(line, TOO_LONG)
        if ended:
            if text := row.strip():
                start = line + row.count("\n", 0, row.index(text[0]))
                if depth:  # it may have swallowed any number of later rows
                    raise source.error(start, "the brackets of this row never close")
                yield _row(source, start, text)
            line, row = line + row.count("\n"), ""
    if in_array:
        raise source.error(line, "the file is cut off: its array never closes")


def _tokens(source: Source) -> Iterator[tuple[str, str]]:
    """Each string, bracket and comma, with the text before it. An empty token ends the file."""
    with source.open() as text:
        rest = ""
        while chunk := text.read(max(_CHUNK, len(rest))):
            rest, position = rest + chunk, 0
            for token in _STRUCTURE.finditer(rest):
                if token.end() == len(rest) and token[0].startswith('"'):
                    break  # the next chunk may go on with it
                yield rest[position : token.start()], token[0]
                position = token.end()
            rest = rest[position:]
            if len(rest) > MAX_ROW:
                break
        yield rest, ""


def _row(source: Source, line: int, text: str) -> dict[str, Any] | InputError:
    if is_garbled(text):
        return source.error(line, NOT_UTF8)
    try:
        row = parse_json(text)
    except ValueError as error:
        return source.error(line, error)
    return row if isinstance(row, dict) else source.error(line, "a row must be a JSON object")
