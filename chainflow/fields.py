"""The building blocks of settings in YAML, for steps and checks alike."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Protocol

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import core_schema

from chainflow.errors import HintError
from chainflow.threads import call_function
from chainflow.values import patterns, schemas
from chainflow.values.exact import to_plain


class Surroundings(Protocol):
    """What a setting may reach from its pipeline. It is pydantic's validation context."""

    def data(self, path: str) -> Any:
        """The content of a YAML or JSON file."""

    def function(self, reference: str) -> "Function":
        """`file.py:name`, or a name that the host application registered."""

    def model(self, spec: str) -> str:
        """A model spec whose path, if it has one, no longer depends on the current folder."""


def surroundings(info: ValidationInfo) -> Surroundings:
    if info.context is None:
        raise HintError("a file can be named only in a pipeline")
    return info.context  # type: ignore[no-any-return]


class Options(BaseModel):
    """A group of settings, which may have a short form."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        allow_inf_nan=False,
    )

    shorthand: ClassVar[str | None] = None
    """The field that `name: VALUE` sets, when VALUE is not a mapping."""

    @classmethod
    def is_long_form(cls, settings: Any) -> bool:
        """Whether `settings` name the fields, rather than being the value of `shorthand`."""
        return isinstance(settings, dict)

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, settings: Any) -> Any:
        if cls.shorthand and not cls.is_long_form(settings):
            return {cls.shorthand: settings}
        return settings

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: core_schema.CoreSchema, handler: GetJsonSchemaHandler, /
    ) -> dict[str, Any]:
        result = handler(schema)
        long_form = handler.resolve_ref_schema(result)
        if cls.shorthand and "properties" in long_form:
            forms = [long_form["properties"][cls.shorthand], dict(long_form)]
            description = long_form.get("description", "")
            long_form.clear()
            long_form.update(anyOf=forms, description=description)
        return result


def setting(description: str, default: Any = None, **rules: Any) -> Any:
    """A field with the description that editors show."""
    return Field(default, description=description, **rules)


@dataclass(frozen=True)
class Function:
    """A user's function. It gets copies of plain values, so it cannot disturb other steps."""

    name: str
    target: Callable[..., Any]
    source: str = ""
    """The text of its file, if it came from one."""

    def __call__(self, /, *arguments: Any, **named: Any) -> Awaitable[Any]:
        return call_function(self.target, *to_plain(arguments), **to_plain(named))

    @classmethod
    def _from_setting(cls, reference: Any, info: ValidationInfo) -> "Function":
        if callable(reference):
            return cls(getattr(reference, "__qualname__", repr(reference)), reference)
        return surroundings(info).function(str(reference))

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(cls._from_setting)

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, Any]:
        return {"type": "string"}


def _pattern(source: Any) -> patterns.Pattern:
    if not isinstance(source, str):
        raise HintError("a pattern must be text", "put it in single quotes: '[0-9]+'")
    return patterns.Pattern(source)


def _schema(source: Any, info: ValidationInfo) -> schemas.Schema:
    return schemas.Schema(surroundings(info).data(source) if isinstance(source, str) else source)


Pattern = Annotated[patterns.Pattern, PlainValidator(_pattern), WithJsonSchema({"type": "string"})]
Schema = Annotated[
    schemas.Schema,
    PlainValidator(_schema),
    WithJsonSchema({"type": ["object", "boolean", "string"]}),
]
ModelName = Annotated[
    str, Field(min_length=1), AfterValidator(lambda spec, info: surroundings(info).model(spec))
]
