"""From pipelines and the settings to vary, to the loaded plans that are to be compared."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from chainflow.api.loading import Source
from chainflow.errors import InputError, PipelineError
from chainflow.plan import Plan
from chainflow.runtime.prompts import SAMPLING_TEMPERATURE
from chainflow.spec.models import MODEL_KINDS
from chainflow.spec.reader import read_text
from chainflow.templates import Quoted
from chainflow.values.exact import to_text

MAX_VARIANTS = 1000

Loader = Callable[..., Plan]
"""`chainflow.load`, with the host's functions and checks."""


@dataclass(frozen=True, eq=False)
class Variant:
    pipeline: str
    settings: Mapping[str, Any]
    """The value of each varied key."""
    plan: Plan
    drawn_by: "Variant | None" = None
    """The variant that differs only by taking more samples. This one reuses the first of them."""

    @property
    def label(self) -> str:
        return " ".join([self.pipeline, *(f"{k}={to_text(v)}" for k, v in self.settings.items())])


def parse_vary(arguments: Sequence[str]) -> dict[str, list[Any]]:
    """Read `KEY=A,B`. Each value is YAML, so commas inside quotes or brackets do not split it."""
    vary: dict[str, list[Any]] = {}
    for argument in arguments:
        key, equals, text = map(str.strip, argument.partition("="))
        if not (key and equals):
            raise InputError(f"--vary takes KEY=A,B, not '{argument}'")
        if key in vary:
            raise InputError(f"--vary {key} is given twice; list all its values at once")
        try:
            document = read_text(f"[{text}]", "--vary")
            if document.mistakes:
                raise PipelineError(document.mistakes)
        except PipelineError as error:
            raise InputError(
                f"--vary {argument}: {error.mistakes[0].message}; "
                "put quotes around a value that holds commas, brackets or braces"
            ) from None
        vary[key] = [str.__str__(v) if isinstance(v, Quoted) else v for v in document.data]
    return vary


def build_variants(
    pipelines: Sequence[Plan | Source], vary: Mapping[str, Sequence[Any]], load: Loader
) -> list[Variant]:
    """Every pipeline with every combination of values, in the order given."""
    count = len(pipelines)
    for key, values in vary.items():
        _check_values(key, values)
        count *= len(values)
    if not 1 <= count <= MAX_VARIANTS:
        raise InputError(f"an evaluation takes 1 to {MAX_VARIANTS:,} variants, not {count:,}")
    plans = [p if isinstance(p, Plan) else load(p, run_code=False) for p in pipelines]
    return [
        variant
        for source, name in zip(pipelines, _names(pipelines, plans), strict=True)
        for variant in _variants_of(source, name, vary, load)
    ]


def samples_key(vary: Mapping[str, Sequence[Any]]) -> str | None:
    """The key that sweeps the number of samples, if one does."""
    for key, values in vary.items():
        last = key.removesuffix(".max").rpartition(".")[2]
        if last == "samples" and all(type(value) is int for value in values):
            return key
    return None


def draws_all_samples(vary: Mapping[str, Sequence[Any]]) -> bool:
    """A sweep of samples turns early stopping off, unless that is itself among the keys."""
    return bool(samples_key(vary)) and not any(key.endswith("samples.stop") for key in vary)


def _check_values(key: str, values: Sequence[Any]) -> None:
    if isinstance(values, str) or not isinstance(values, Sequence) or not values:
        raise InputError(f"to vary {key}, give a list of values")
    seen = set()
    for value in values:
        if repr(value) in seen:
            raise InputError(f"{key} has the value {to_text(value)} twice")
        seen.add(repr(value))
        if key == "seed" and type(value) is not int:
            raise InputError(f"a seed is a whole number, not '{to_text(value)}'")
        if key == "model" and not (isinstance(value, str) and value):
            raise InputError(f"a model is named by text, not by '{to_text(value)}'")


def _names(pipelines: Sequence[Plan | Source], plans: list[Plan]) -> Iterator[str]:
    """Each pipeline's name; or where two share one, its path or its number."""
    names = [plan.name for plan in plans]
    for number, (source, plan) in enumerate(zip(pipelines, plans, strict=True), 1):
        if names.count(plan.name) == 1:
            yield plan.name
        elif plan.path and isinstance(source, str | os.PathLike) and pipelines.count(source) == 1:
            yield os.fspath(source)
        else:
            yield f"{plan.name} #{number}"


def _variants_of(
    source: Plan | Source, name: str, vary: Mapping[str, Sequence[Any]], load: Loader
) -> Iterator[Variant]:
    def edited(settings: Mapping[str, Any], run_code: bool = True) -> Plan:
        edits = {key: value for key, value in settings.items() if key not in ("model", "seed")}
        if not isinstance(source, Plan):
            return load(source, settings=edits, run_code=run_code)
        if edits:
            raise InputError(f"to vary {next(iter(edits))}, give {name}'s source, not its plan")
        return source

    swept = samples_key(vary)
    largest: dict[str, tuple[Variant, dict[str, Any]]] = {}
    for values in product(*vary.values()):
        settings = dict(zip(vary, values, strict=True))
        if swept is None:
            yield Variant(name, settings, edited(settings))
            continue
        most = settings | {swept: max(vary[swept])}
        if repr(most) not in largest:
            shared = _sampling_at_any_cap(edited(most, run_code=False), most[swept])
            if draws_all_samples(vary):
                shared[swept.removesuffix(".max") + ".stop"] = "never"
            largest[repr(most)] = Variant(name, most, edited(most | shared)), shared
        drawer, shared = largest[repr(most)]
        if settings[swept] == most[swept]:
            yield drawer
        else:
            yield Variant(name, settings, edited(settings | shared), drawer)


def _sampling_at_any_cap(plan: Plan, cap: int) -> dict[str, Any]:
    """Settings that make a vote of 1 the first sample of a larger one. Left alone it is greedy."""
    return {
        f"steps.{name}.temperature": SAMPLING_TEMPERATURE
        for name, node in plan.nodes.items()
        if node.kind in MODEL_KINDS and node.step.temperature is None
        if node.step.samples and node.step.samples.max == cap > 1
    }
