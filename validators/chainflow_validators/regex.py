"""The `regex` check."""

from collections.abc import Iterator
from typing import Any

from chainflow.check import Check, Pattern, Subject, Verdict, setting
from chainflow.values.exact import to_text
from chainflow.values.types import excerpt


class Regex(Check):
    """A pattern is found in the text."""

    shorthand = "pattern"
    pattern: Pattern = setting("A regular expression. Write it in single quotes.", ...)
    field: str | None = setting("Look in this field of the value, such as items.name.")
    full: bool = setting("The pattern must match all of the text.", False)
    absent: bool = setting("The pattern must not be found.", False)

    def run(self, subject: Subject) -> Verdict:
        if self.field is None:
            return self._test(subject.text, "the text", at=0)
        try:
            values = list(_values_at(subject.value, self.field.split(".")))
        except LookupError:
            return Verdict("error", f"the value has no field '{self.field}'")
        for value in values:
            text = "" if value is None else to_text(value)
            name = f"{self.field} {excerpt(value)}"
            verdict = self._test(text, name, at=subject.text.find(text) if text else -1)
            if verdict.outcome == "fail":
                return verdict
        return Verdict("pass") if values else Verdict("abstain", f"there is no {self.field}")

    def _test(self, text: str, name: str, at: int) -> Verdict:
        """`at` is where `text` starts in the step's text, or -1."""
        match = self.pattern.fullmatch(text) if self.full else self.pattern.search(text)
        if bool(match) != self.absent:
            return Verdict("pass")
        if match:
            span = (at + match.start(), at + match.end()) if at >= 0 else None
            return Verdict("fail", f"{name} must not contain {excerpt(match[0])}", span)
        span = (at, at + len(text)) if self.field and at >= 0 else None
        verb = "match" if self.full else "contain"
        return Verdict("fail", f"{name} does not {verb} the pattern {self.pattern.source}", span)


def _values_at(value: Any, path: list[str]) -> Iterator[Any]:
    """A number in the path picks one item of a list. Otherwise every item is looked at."""
    if isinstance(value, list) and path and path[0].isdecimal():
        yield from _values_at(value[int(path[0])], path[1:])
    elif isinstance(value, list):
        for item in value:
            yield from _values_at(item, path)
    elif not path or value is None:
        yield value
    elif isinstance(value, dict):
        yield from _values_at(value[path[0]], path[1:])
    else:
        raise LookupError
