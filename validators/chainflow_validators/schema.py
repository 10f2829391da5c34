"""The `schema` check."""

from typing import Any

from chainflow.check import Check, Schema, Subject, Verdict, setting
from chainflow.values.exact import to_plain
from chainflow.values.jsontext import find_json


class MatchesSchema(Check):
    """The value matches a JSON Schema. A text value is parsed as JSON first."""

    shorthand = "document"
    document: Schema = setting("A JSON Schema of any draft, inline or a file.", ...)

    @classmethod
    def is_long_form(cls, settings: Any) -> bool:
        return False  # a mapping here is the schema itself

    def run(self, subject: Subject) -> Verdict:
        value = subject.value
        if isinstance(value, str):
            try:
                value = find_json(value)
            except ValueError as error:
                return Verdict("fail", str(error))
        problem = self.document.problem(to_plain(value))
        return Verdict("fail", problem) if problem else Verdict("pass")
