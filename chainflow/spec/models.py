"""The settings of a pipeline file. The descriptions here are what editors show."""

from difflib import get_close_matches
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from chainflow.errors import HintError
from chainflow.fields import Function, ModelName, Options, Schema, setting, surroundings
from chainflow.spec.types import Type
from chainflow.templates import Expression, Template
from chainflow.values.types import Nullable

KINDS = ("prompt", "complete", "value", "python", "pipeline")
MODEL_KINDS = ("prompt", "complete")

Temperature = Annotated[float, Field(ge=0, le=100)]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


class Samples(Options):
    """Vote over several samples."""

    shorthand = "max"
    max: int = setting("The most samples to draw.", ..., ge=1, le=1000, strict=True)
    stop: Literal["confident", "decided", "never"] = setting(
        "When to stop early: once the leader will very likely win, once it must win, or never.",
        "confident",
    )


class Retry(Options):
    """More attempts after a failure."""

    shorthand = "times"
    times: int = setting("How many more attempts.", 1, ge=0, le=100, strict=True)
    origin: str | None = setting(
        "An earlier step to redo, with everything that depends on it.", alias="from"
    )
    feedback: Template | None = setting(
        "What the model is told. {{ feedback }} is the list of what failed. false: nothing."
    )
    temperature: Temperature | None = setting("The temperature of the new attempts.")
    model: ModelName | None = setting("Another model for the new attempts.")

    @field_validator("feedback", mode="before", json_schema_input_type=str | bool)
    @classmethod
    def _switch(cls, feedback: Any) -> Any:
        return {True: None, False: ""}[feedback] if isinstance(feedback, bool) else feedback


class Fallback(Options):
    """Go on with another value, and flag the row."""

    use: Expression = setting("The value to go on with.", ...)


def _on_fail(policy: Any) -> Any:
    if isinstance(policy, dict):
        if list(policy) != ["use"]:
            raise HintError("the long form of on_fail is {use: EXPRESSION}")
        return Fallback(use=Expression.from_setting(policy["use"]))
    if policy not in ("stop", "flag"):
        hint = "write `retry: N` on the step" if policy == "retry" else ""
        raise HintError("on_fail is stop, flag or {use: EXPRESSION}", hint)
    return policy


OnFail = Annotated[Literal["stop", "flag"] | Fallback, BeforeValidator(_on_fail)]


class Examples(Options):
    """Worked examples. Each holds the template's variables and a `reply`."""

    shorthand = "from"
    reply: str = setting("The key or column that holds each example's reply.", "reply")
    source: Any = setting(
        "A list of examples, or a YAML, JSON, JSON Lines, CSV or TSV file.", ..., alias="from"
    )
    n: int | None = setting("How many to use. By default, all.", ge=0, strict=True)
    pick: Literal["first", "random", "longest", "similar"] = setting(
        "Which to use. The longest have the most worked steps. Similar ones differ by row.",
        "first",
    )

    @field_validator("source", mode="before", json_schema_input_type=str | list[dict[str, Any]])
    @classmethod
    def _read(cls, source: Any, info: ValidationInfo) -> Any:
        if isinstance(source, str) and source.lower().endswith((".csv", ".tsv", ".jsonl")):
            return source  # a table is read later, with the types of the template's variables
        examples = surroundings(info).data(source) if isinstance(source, str) else source
        if not isinstance(examples, list) or not all(isinstance(e, dict) for e in examples):
            hint = "each is a mapping of the template's variables, plus `reply`"
            raise HintError("the examples must be a list", hint)
        return examples


class ModelDefaults(Options):
    """The settings that only a step with a model call has."""

    model: ModelName | None = setting("The model for this step, whatever the run's model is.")
    system: Template | None = setting("The system turn of a `prompt` step.")
    examples: Examples | None = setting("Few-shot examples.")
    temperature: Temperature | None = setting("0, greedy, by default; 0.7 in a vote or a retry.")
    top_p: float = setting("Sample only from this much of the probability.", 1.0, gt=0, le=1)
    top_k: int = setting("Sample only from this many tokens. 0: all.", 0, ge=0, le=10**6)
    max_tokens: int | None = setting(
        "The longest reply. Reaching the default, 512, fails the attempt.", ge=1, le=10**7
    )
    stop: Annotated[
        tuple[Annotated[str, Field(min_length=1)], ...],
        BeforeValidator(_listed, json_schema_input_type=str | list[str]),
    ] = setting("Text at which the reply ends.", ())
    thinking: bool = setting("Let a reasoning model think before it replies.", False)


class Defaults(ModelDefaults):
    """Settings for every step that does not give its own."""

    output: Type | None = setting("The type of the value: text, number, a | b, [TYPE], ...")
    output_schema: Schema | None = setting("A JSON Schema, inline or a file, in place of `output`.")
    reasoning: bool = setting("The text is free working; read the value from its end.", False)
    samples: Samples | None = setting("Vote over up to this many samples.")
    checks: Annotated[tuple[Any, ...], BeforeValidator(_listed)] = setting(
        "Tests that the result must pass.", ()
    )
    retry: Retry | None = setting("How many more attempts, each told what failed.")
    on_fail: OnFail = setting("What to do when the retries are spent.", "stop")


class Step(Defaults):
    """One step. It has exactly one of prompt, complete, value, python and pipeline."""

    description: str = setting("A note for readers.", "")
    prompt: Template | None = setting("A chat turn for the model to answer.")
    complete: Template | None = setting("Raw text for the model to continue.")
    value: Expression | None = setting("An expression, with no model call.")
    python: Function | None = setting("file.py:function, or a function of the host application.")
    pipeline: str | None = setting(
        "Another pipeline file, whose outputs are this step's value.", pattern=r"^[^\x00]+$"
    )
    arguments: dict[str, Expression] = setting(
        "What a function or a pipeline is called with.", {}, alias="with"
    )
    pure: bool = setting("The function has no side effects, so a replay may call it.", False)
    when: Expression | None = setting("Skip the step unless this holds.")
    for_each: Expression | None = setting("Run once for each `item` of this list.")

    @field_validator("value", mode="before")
    @classmethod
    def _null_is_a_value(cls, value: Any) -> Any:
        return "null" if value is None else value


class Input(Options):
    """One input of the pipeline."""

    shorthand = "type"
    type: Type = setting("The type of the input.", ...)
    default: Any = setting("The value when none is given.")
    description: str = setting("A note for readers.", "")

    @property
    def is_optional(self) -> bool:
        return "default" in self.model_fields_set or isinstance(self.type, Nullable)

    @classmethod
    def is_long_form(cls, settings: Any) -> bool:
        """`{type: text, size: number}` is an object that has a field called type."""
        if not (isinstance(settings, dict) and "type" in settings):
            return False
        has_default = bool(get_close_matches("default", settings, cutoff=0.8))
        return has_default or settings.keys() <= cls.model_fields.keys()


class Limits(Options):
    """Bounds on one row, nested pipelines and judges included. Past one, the row fails."""

    calls: int | None = setting("The most model calls.", ge=0)
    tokens: int | None = setting("The most tokens generated.", ge=0)
    seconds: float | None = setting("The longest time, not counting model loading.", gt=0)


class Pipeline(Options):
    """A chainflow pipeline: the steps and checks for one row of work."""

    description: str = setting("What the pipeline does.", "")
    model: ModelName | None = setting("A GGUF file, hf:OWNER/REPO:QUANT, starter, ...")
    inputs: dict[str, Any] = setting("The name and type of each input.", {})
    defaults: dict[str, Any] = setting("Settings for every step.", {})
    limits: Limits | None = setting("Bounds on one row.")
    steps: dict[str, Any] = setting("The steps by name. References set their order.", {})
    outputs: dict[str, Expression] | None = setting(
        "A list of steps, or names with expressions. By default, the steps that nothing uses."
    )

    @field_validator("inputs", "defaults", "steps", mode="before")
    @classmethod
    def _empty(cls, section: Any) -> Any:
        return {} if section is None else section

    @field_validator("outputs", mode="before", json_schema_input_type=list[str] | dict[str, Any])
    @classmethod
    def _names(cls, outputs: Any) -> Any:
        if isinstance(outputs, dict):
            return outputs
        names = _listed(outputs)
        if not all(isinstance(name, str) and name.isidentifier() for name in names):
            hint = "for expressions, write a mapping: {name: EXPRESSION}"
            raise HintError("a list of outputs holds the names of steps", hint)
        return {name: str(name) for name in names} or None
