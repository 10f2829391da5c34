"""YAML to plain data, with YAML 1.2's scalars and a place for every value.

It builds on the parser's events, because PyYAML's own loader reads `no` as false and `1:30` as
90, lets a key stand twice, and recurses without limit.
"""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from chainflow.errors import HintError, PipelineError
from chainflow.spec.document import Document, Place, Where
from chainflow.templates import Quoted

MAX_BYTES = 20_000_000
MAX_DEPTH = 64
MAX_ALIASED = 5_000_000
"""Characters that aliases may add, so that a small file cannot unfold into a huge one."""

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_ENDS: tuple[type, ...] = (yaml.SequenceEndEvent, yaml.MappingEndEvent)
_WORDS = {"": None, "~": None} | {
    form(word): value
    for word, value in (("null", None), ("true", True), ("false", False))
    for form in (str.lower, str.title, str.upper)
}
# A leading zero marks an identifier such as 007, which stays text.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,999})")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]{0,99})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_STRAY_ESCAPE = re.compile("[\a\b\v\f]")
_CUT_BY_COMMENT = re.compile(r"[ \t]+#\w*[ \t]*\{\{")
_NO_BREAK_SPACE = re.compile(r"^[ -]*+(?:\w++:)?\xa0", re.MULTILINE)
_QUOTE_TEMPLATE = 'put the template in quotes, "{{ like }} this", or in a block after `|`'
_QUOTE_BACKSLASH = r"use single quotes, in which a backslash is itself: '\d+'"


def read_file(path: Path, *, literal: bool = False) -> Document:
    """Read a file. Raises HintError if it cannot be opened, and PipelineError if it is not YAML."""
    return read_text(file_text(path), str(path), literal=literal)


def file_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)  # a pipe has no size to ask for
        if len(content) > MAX_BYTES:
            raise HintError(f"{path} is larger than {MAX_BYTES:,} bytes")
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except OSError as error:
        raise HintError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise HintError(f"{path} is not UTF-8 text (line {line})", "save it as UTF-8") from None


def read_text(text: str, name: str, *, literal: bool = False) -> Document:
    """With `literal`, a scalar that stands outside any inner mapping is text as it was typed."""
    document = Document(name, text.removeprefix("\ufeff"))
    try:
        _Builder(document, literal).build()
    except yaml.MarkedYAMLError as error:
        _report_syntax(document, error)
        raise PipelineError(document.mistakes) from None
    except (yaml.YAMLError, UnicodeEncodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(document.text)
        document.report_at(found.start() if found else 0, "YAML does not allow this character")
        raise PipelineError(document.mistakes) from None
    return document


def _report_syntax(document: Document, error: yaml.MarkedYAMLError) -> None:
    problem = error.problem or "this is not valid YAML"
    # An unclosed quote or bracket is noticed far from where it opened.
    unclosed = re.search("quoted scalar|flow|simple key", error.context or "")
    mark = error.context_mark if unclosed and "escape" not in problem else error.problem_mark
    offset = min(mark.index if mark else 0, len(document.text))
    line = document.text[document.text.rfind("\n", 0, offset) + 1 :].partition("\n")[0]
    hint = _syntax_hint(problem, line, document.text)
    document.report_at(offset, " ".join(filter(None, (problem, error.context))), hint)


def _syntax_hint(problem: str, line: str, text: str) -> str:
    if "Unicode character escape" in problem:
        return "YAML has no surrogate pairs: write the character itself"
    if "escape" in problem or "hexdecimal" in problem:
        return _QUOTE_BACKSLASH
    if line.startswith("```"):
        return "remove the Markdown fence around the YAML"
    if "\t" in line:
        return "indent with spaces, not tabs"
    if re.search(r":\s+\{[{%]", line):
        return _QUOTE_TEMPLATE
    if pasted := _NO_BREAK_SPACE.search(text):  # it shows as an error only on a later line
        number = text.count("\n", 0, pasted.start()) + 1
        return f"line {number} has a no-break space (U+00A0) where YAML needs a plain one"
    if re.search(r"\{[^{}'\"]*\w\[", line):
        return "inside { }, an expression that holds [ ] needs quotes around it"
    if "mapping values" in problem:
        return "text that holds ': ' needs quotes, or a block after `|`; or the indent is off"
    return "check the indent, quotes and brackets here; quote a value whole or not at all"


def _is_example_reply(where: Where) -> bool:
    """A model copies the form of a reply, so 12.50 must not become 12.5."""
    match where:
        case (int(), "reply") | (*_, "examples", int(), "reply"):
            return True
        case (*_, "examples", "from", int(), "reply"):
            return True
    return False


class _Builder:
    def __init__(self, document: Document, literal: bool) -> None:
        self.document = document
        self.literal = literal
        self.events: Iterator[Any] = yaml.parse(document.text, _LOADER)
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.aliased = 0
        self.deepest = 0
        self.end = 0

    def build(self) -> None:
        starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
        if next(starts, None):
            self.document.data = self._value(next(self.events), (), 0)
        for start in starts:
            event = next(self.events)
            if getattr(event, "value", None) != "":
                raise self._refuse(start, "a file holds one YAML document; remove this `---`")

    def _value(self, event: Any, where: Where, key_at: int | None = None) -> Any:
        start, aliased_before, deepest_before = event.start_mark.index, self.aliased, self.deepest
        self.deepest, self.end = len(where), event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            value = self._alias(event)
        elif self.deepest > MAX_DEPTH:
            raise self._refuse(event, f"this is nested more than {MAX_DEPTH} levels deep")
        elif event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise self._refuse(event, f"the tag {event.tag} means nothing here; quote the text")
        elif isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, where)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._list(event, where)
        else:
            value = self._mapping(where)
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            size = self.end - start + self.aliased - aliased_before
            self.anchors[event.anchor] = (value, size, self.deepest - len(where))
        self.deepest = max(self.deepest, deepest_before)
        self.document.places[where] = Place(start if key_at is None else key_at, start, self.end)
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise self._refuse(event, f"no anchor &{event.anchor} stands above; quote the text")
        value, size, depth = self.anchors[event.anchor]
        self.aliased += size
        self.deepest += depth
        if self.aliased > MAX_ALIASED or self.deepest > MAX_DEPTH:
            raise self._refuse(event, "the aliases in this file unfold to too much")
        return value

    def _scalar(self, event: Any, where: Where) -> Any:
        text, start = event.value, event.start_mark.index
        if event.style == '"' and _STRAY_ESCAPE.search(text):
            message = "a backslash in double quotes turned into a control character"
            self.document.report_at(start, message, _QUOTE_BACKSLASH)
        is_outer = len(where) == 1 or (len(where) == 2 and isinstance(where[1], int))
        if event.style or event.tag or (self.literal and is_outer):
            return text
        if _CUT_BY_COMMENT.match(self.document.text, self.end):
            self.document.report_at(self.end + 1, "this # starts a YAML comment", _QUOTE_TEMPLATE)
        if _is_example_reply(where):
            return text
        if _INTEGER.fullmatch(text):
            return int(text)
        return float(text) if _FLOAT.fullmatch(text) else _WORDS.get(text, text)

    def _list(self, opening: Any, where: Where) -> list[Any]:
        items: list[Any] = []
        while type(event := next(self.events)) not in _ENDS:
            item = self._value(event, (*where, len(items)))
            is_quoted = opening.flow_style and getattr(event, "style", None)
            items.append(Quoted(item) if is_quoted else item)
        self.end = event.end_mark.index
        return items

    def _mapping(self, where: Where) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(key := next(self.events)) not in _ENDS:
            at = key.start_mark.index
            if not isinstance(key, yaml.ScalarEvent):
                self._refuse_key(at)
            if key.value in own:
                first = self.document.line((*where, key.value))
                hint = f"it first stands on line {first}; rename or remove one"
                self.document.report_at(at, f"the key '{key.value}' stands twice", hint)
            value = self._value(next(self.events), (*where, key.value), at)
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self._refuse(key, "only a mapping can be merged")
                for name, inherited in source.items():
                    merged.setdefault(name, inherited)
        self.end = key.end_mark.index
        return merged | own

    def _refuse_key(self, at: int) -> None:
        if self.document.text[at - 1 : at + 1] == "{{":
            self.document.report_at(
                at - 1, "YAML reads an unquoted {{ as a mapping", _QUOTE_TEMPLATE
            )
        else:
            self.document.report_at(at, "a key must be plain text")
        raise PipelineError(self.document.mistakes)

    def _refuse(self, event: Any, message: str) -> PipelineError:
        self.document.report_at(event.start_mark.index, message)
        return PipelineError(self.document.mistakes)
