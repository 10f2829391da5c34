"""The one Jinja environment, and how it differs from stock Jinja."""

import inspect
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from jinja2 import ChainableUndefined, StrictUndefined, TemplateRuntimeError, Undefined
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from chainflow.errors import ChainflowError, suggest
from chainflow.templates.allowance import ITEMS_PER_CALL, paid, pay_ahead, spend
from chainflow.templates.arithmetic import OPERATORS, calculate
from chainflow.values.exact import MAX_DEPTH, to_plain, to_text

CALLED = "()"
"""Added to a name that stands in a call, to tell a method from a field."""


class EvaluationError(ChainflowError):
    """A template or an expression broke on the values of one row."""


class SkipError(TemplateRuntimeError):
    """The value of a skipped step was needed."""


class _Missing(ChainableUndefined, StrictUndefined):
    """Any use is an error, but `a.b.c | default(x)` works wherever the chain breaks."""

    __slots__ = ()


class Absent(_Missing):
    """Undefined, but false in a test, so that `{% if previous %}` works on the first item."""

    __slots__ = ()

    def __bool__(self) -> bool:  # type: ignore[override]
        return False


def skipped(step: str) -> Undefined:
    """What stands in for the value of a step that has none."""
    return _Missing(hint=f"the step '{step}' has no value", exc=SkipError)


class NestedOutputs(dict[str, Any]):
    """A nested pipeline's outputs. A skipped one prints as null, but using it spreads the skip."""

    def __init__(self, outputs: Mapping[str, Any], skipped_names: Collection[str]) -> None:
        super().__init__(outputs)
        self._skipped = skipped_names

    def __getitem__(self, name: str) -> Any:
        return skipped(name) if name in self._skipped else super().__getitem__(name)


def as_data(value: Any, depth: int = 0) -> Any:
    """The JSON value of a Jinja result. Unlike `to_plain`, it keeps numbers exact."""
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if value is None or isinstance(value, str | int):
        return paid(value)
    if isinstance(value, float):
        to_plain(value)  # refuses infinity and NaN
        return paid(value)
    if depth == MAX_DEPTH:
        raise ValueError(f"the value is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, Mapping):
        data = {as_text(key): as_data(item, depth + 1) for key, item in value.items()}
        return value if isinstance(value, NestedOutputs) else paid(data)
    if isinstance(value, Iterable):
        return paid([as_data(item, depth + 1) for item in value])
    raise TypeError("the result is a function, not a value: is a '()' missing?")


def as_text(value: Any) -> str:
    return to_text(as_data(value))


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(OPERATORS)
    intercepted_unops = frozenset("-")

    @staticmethod
    def concat(pieces: Iterable[Any]) -> str:
        return "".join(map(as_text, pieces))

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        spend(ITEMS_PER_CALL)
        if inspect.isroutine(function):
            method = inspect.unwrap(function)  # the sandbox wraps str.format
            pay_ahead(method.__name__, getattr(method, "__self__", None), *arguments)
        return paid(super().call(context, function, *arguments, **named))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return paid(calculate(operator, left, right))

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        return calculate(operator, 0, arg)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """On data, a name is a field and never a method, unless it is called."""
        if isinstance(obj, dict) and not attribute.endswith(CALLED):
            return self.getitem(obj, attribute)
        return super().getattr(obj, attribute.removesuffix(CALLED))

    def getitem(self, obj: Any, argument: Any) -> Any:
        if not isinstance(obj, dict):
            return super().getitem(obj, argument)
        key = as_text(argument)  # JSON's keys are text, so votes[42] means votes["42"]
        for form in (argument, key):
            if form in obj:
                return obj[form]
        hint = suggest(key[:80], map(str, obj))
        return self.undefined(f"there is no field '{key[:80]}'; {hint}".rstrip("; "))


ENVIRONMENT = _Environment(undefined=_Missing, keep_trailing_newline=True, optimized=False)
ENVIRONMENT.globals.clear()  # so that a step may be called `range` or `dict`
