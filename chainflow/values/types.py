"""The types of inputs and outputs. One declaration drives decoding, parsing and validation.

Every method that takes a value or a text raises ValueError, with a message fit for feedback.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from chainflow.model import Constraint, may_be_list
from chainflow.values.answers import stated_choice, stated_number, stated_text
from chainflow.values.exact import from_fraction, is_number, to_fraction, to_plain, to_text
from chainflow.values.jsontext import find_json, parse_json
from chainflow.values.numbers import parse_number
from chainflow.values.schemas import Schema

_ANSWER_MARK = "The answer is"


def excerpt(value: Any, width: int = 60) -> str:
    """A value as a message quotes it."""
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= width else text[: width - 1] + "…"


class ValueType:
    """Any JSON value. The subclasses narrow it."""

    noun = "JSON"
    pattern: str | None = None
    """The form of a bare reply, for the types that a model does not write as JSON."""
    lead_in = ""
    """What a chat reply of that form comes after."""

    def json_schema(self) -> Mapping[str, Any]:
        return {}

    def sketch(self) -> str:
        """The type as it appears inside the description of a list or an object."""
        return self.noun

    @property
    def core(self) -> "ValueType":
        """The type without its `optional`."""
        return self

    def format(self, reasoning: bool) -> str:
        """What `{{ format }}` says."""
        return f"Think step by step. {self.describe_ending()}" if reasoning else self.describe()

    def describe(self) -> str:
        """How to write a reply that is nothing but the value."""
        if self.pattern:
            return f"Answer with {self.noun} only."
        return f"Answer with JSON only{self._json_form()}"

    def describe_ending(self) -> str:
        """How to end free working so that the value can be read from it."""
        if self.pattern or not self.constraint():
            return f'End with "{_ANSWER_MARK}" and then {self.noun}.'
        return f"End with your answer as JSON{self._json_form()}"

    def _json_form(self) -> str:
        return "." if self.sketch() == "JSON" else f", in this form: {self.sketch()}"

    def constraint(self) -> Constraint | None:
        if self.pattern:
            return Constraint(pattern=f" ?(?:{self.pattern})", lead_in=self.lead_in)
        # Left free, a model would satisfy "any JSON" by putting its prose in quotes.
        schema = self.json_schema() or {"type": ["object", "array"]}
        return Constraint(schema=schema, lead_in="```json\n" if may_be_list(schema) else "")

    def validate(self, value: Any, path: str = "") -> Any:
        """The value, if it has this type already."""
        return value

    def parse(self, text: str) -> Any:
        """The value of a text that holds nothing else, such as a command-line argument."""
        return self.validate(parse_json(text))

    def accept(self, value: Any) -> Any:
        """The value of an input, which may have come as text."""
        if isinstance(value, str) and self.json_schema():
            return self.parse(value)
        return self.validate(value)

    def read(self, text: str, reasoning: bool) -> Any:
        """The value that a model's reply states."""
        return self.validate(find_json(text, last=reasoning, accept=self._fits))

    def _fits(self, value: Any) -> bool:
        try:
            self.validate(value)
        except ValueError:
            return False
        return True

    def _wrong(self, value: Any, path: str = "") -> ValueError:
        return ValueError(f"{path + ': ' if path else ''}{excerpt(value)} is not {self.noun}")

    def _stated(self, answer: Any) -> Any:
        if answer is None:
            raise ValueError(f"the text states no answer that is {self.noun}")
        return answer


class Text(ValueType):
    noun = "text"

    def json_schema(self) -> Mapping[str, Any]:
        return {"type": "string"}

    def describe(self) -> str:
        return "Answer in plain text."

    def constraint(self) -> None:
        return None

    def validate(self, value: Any, path: str = "") -> Any:
        if not isinstance(value, str):
            raise self._wrong(value, path)
        return value

    def parse(self, text: str) -> Any:
        return text

    def accept(self, value: Any) -> Any:
        return to_text(value) if isinstance(value, int | float) else self.validate(value)

    def read(self, text: str, reasoning: bool) -> Any:
        return self._stated(stated_text(text)) if reasoning else text


class Number(ValueType):
    noun = "a number"
    lead_in = _ANSWER_MARK
    # Wider than a JSON number, so that "1,440" or a closing full stop does not derail the model.
    pattern = r"-?\$?[0-9]{1,30}(?:,[0-9]{3}){0,9}(?:\.[0-9]{0,30}|/[1-9][0-9]{0,9})?"

    def json_schema(self) -> Mapping[str, Any]:
        return {"type": "number"}

    def sketch(self) -> str:
        return str(self.json_schema()["type"])

    def validate(self, value: Any, path: str = "") -> Any:
        if not is_number(value):
            raise self._wrong(value, path)
        return value

    def parse(self, text: str) -> Any:
        number = parse_number(text)
        if number is None:
            raise self._wrong(text)
        return self.validate(from_fraction(number))

    def read(self, text: str, reasoning: bool) -> Any:
        number = parse_number(text)  # the usual case, and much the quicker
        stated = self._stated(stated_number(text)) if number is None else number
        return self.validate(from_fraction(stated))


class Integer(Number):
    """It keeps `Number.pattern`: a model that means 2.5 must fail, not be cut short to 2."""

    noun = "a whole number"

    def json_schema(self) -> Mapping[str, Any]:
        return {"type": "integer"}

    def validate(self, value: Any, path: str = "") -> Any:
        if not is_number(value) or to_fraction(value).denominator != 1:
            raise self._wrong(value, path)
        return int(to_fraction(value))


class Choice(ValueType):
    """One of a few values, each with the words that stand for it."""

    lead_in = _ANSWER_MARK

    def __init__(self, meanings: Mapping[str, str | int | bool]) -> None:
        self.meanings = meanings
        self._by_folded_word = {word.casefold(): value for word, value in meanings.items()}
        self.noun = "one of: " + ", ".join(meanings)
        # A chat model starts with a capital. Forbidding that would skew its choice.
        spellings = {form: None for word in meanings for form in (word, word[0].upper() + word[1:])}
        self.pattern = "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", s) for s in spellings)

    def json_schema(self) -> Mapping[str, Any]:
        return {"enum": list(self.meanings.values())}

    def sketch(self) -> str:
        return " or ".join(json.dumps(v, ensure_ascii=False) for v in self.meanings.values())

    def describe(self) -> str:
        return f"Answer with exactly {self.noun}."

    def validate(self, value: Any, path: str = "") -> Any:
        try:
            return self._by_folded_word[to_text(value).strip().casefold()]
        except KeyError:
            raise self._wrong(value, path) from None

    def parse(self, text: str) -> Any:
        return self.validate(text)

    def read(self, text: str, reasoning: bool) -> Any:
        return self.meanings[self._stated(stated_choice(text, list(self.meanings)))]


class Boolean(Choice):
    lead_in = ""  # a model opens with yes or no of its own accord

    def __init__(self) -> None:
        super().__init__({"yes": True, "no": False, "true": True, "false": False})
        self.noun = "yes or no"

    def json_schema(self) -> Mapping[str, Any]:
        return {"type": "boolean"}

    def sketch(self) -> str:
        return "true or false"

    def describe(self) -> str:
        return "Answer with yes or no only."


@dataclass
class ListOf(ValueType):
    item: ValueType
    noun = "a list"

    def json_schema(self) -> Mapping[str, Any]:
        return {"type": "array", "items": self.item.json_schema()}

    def sketch(self) -> str:
        return f"[{self.item.sketch()}, ...]"

    def _json_form(self) -> str:
        # Shown "[text, ...]", a model writes brackets into its strings.
        return ", as a list of strings." if isinstance(self.item, Text) else super()._json_form()

    def validate(self, value: Any, path: str = "") -> Any:
        if not isinstance(value, list):
            raise self._wrong(value, path)
        return [self.item.validate(item, f"{path}[{index}]") for index, item in enumerate(value)]


@dataclass
class Record(ValueType):
    fields: Mapping[str, ValueType]
    noun = "an object"

    def json_schema(self) -> Mapping[str, Any]:
        return {
            "type": "object",
            "properties": {name: kind.json_schema() for name, kind in self.fields.items()},
            "required": list(self.fields),
            "additionalProperties": False,
        }

    def sketch(self) -> str:
        return "{" + ", ".join(f'"{n}": {kind.sketch()}' for n, kind in self.fields.items()) + "}"

    def validate(self, value: Any, path: str = "") -> Any:
        if not isinstance(value, dict):
            raise self._wrong(value, path)
        prefix = f"{path}." if path else ""
        for name, kind in self.fields.items():
            if name not in value and not isinstance(kind, Nullable):
                raise ValueError(f"the field {prefix}{name} is missing")
        for name in value:
            if name not in self.fields:
                raise ValueError(f"the field {prefix}{name} is not one of {', '.join(self.fields)}")
        return {n: kind.validate(value.get(n), prefix + n) for n, kind in self.fields.items()}


class Nullable(ValueType):
    """`optional TYPE`."""

    def __init__(self, inner: ValueType) -> None:
        self.inner = inner
        self.pattern = inner.pattern and f"{inner.pattern}|null"
        self.lead_in = inner.lead_in

    @property
    def core(self) -> ValueType:
        return self.inner

    def json_schema(self) -> Mapping[str, Any]:
        return {"anyOf": [self.inner.json_schema(), {"type": "null"}]}

    def sketch(self) -> str:
        return f"{self.inner.sketch()} or null"

    def describe(self) -> str:
        return f"{self.inner.describe()} If there is none, answer null."

    def describe_ending(self) -> str:
        return f"{self.inner.describe_ending()} If there is none, the answer is null."

    def constraint(self) -> Constraint | None:
        return self.inner.constraint() and super().constraint()

    def validate(self, value: Any, path: str = "") -> Any:
        return None if value is None else self.inner.validate(value, path)

    def parse(self, text: str) -> Any:
        return self.inner.parse(text) if text.strip() else None

    def accept(self, value: Any) -> Any:
        return None if value in (None, "") else self.inner.accept(value)

    def read(self, text: str, reasoning: bool) -> Any:
        answer = (stated_text(text) if reasoning else None) or text
        is_null = answer.strip(" \n.`").lower() == "null"
        return None if is_null else self.inner.read(text, reasoning)


@dataclass
class SchemaType(ValueType):
    """`output_schema`."""

    schema: Schema

    def json_schema(self) -> Mapping[str, Any]:
        document = self.schema.document
        return document if isinstance(document, Mapping) else {}

    def _json_form(self) -> str:
        return f", matching this JSON Schema: {to_text(self.schema.document)}"

    def validate(self, value: Any, path: str = "") -> Any:
        if problem := self.schema.problem(to_plain(value)):
            raise ValueError(problem)
        return value

    def accept(self, value: Any) -> Any:
        return self.validate(value) if self._is_bare_text(value) else super().accept(value)

    def _is_bare_text(self, value: Any) -> bool:
        """Whether it is a string of this type that stands without JSON's quotes."""
        schema = self.json_schema()
        is_text = schema.get("type") == "string" or value in schema.get("enum", ())
        return isinstance(value, str) and is_text and not value.lstrip().startswith('"')

    def read(self, text: str, reasoning: bool) -> Any:
        if self._is_bare_text(text):
            return self.validate(Text().read(text, reasoning))
        return super().read(text, reasoning)
