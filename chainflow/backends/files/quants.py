"""Choose one model among the files of a GGUF repository, by their names alone."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from chainflow.errors import HintError

DEFAULT_QUANTS = ("Q4_K_M", "Q4_K", "Q4_K_S", "Q4_0", "Q5_K_M", "Q5_K_S", "Q6_K", "Q8_0")
"""Best first: about four bits a weight, or else the next size up."""

_QUANT = re.compile(
    r"(?<![A-Z0-9])(?:[IT]?Q\d(?:_[A-Z0-9]{1,3})*|(?:BF|FP?)(?:16|32)|(?:MX|NV)FP4(?:_MOE)?)"
    r"(?![A-Z0-9])"
)
# llama.cpp finds the other parts of a split model by this naming.
_GGUF = re.compile(r"(?P<stem>.+?)(?:-\d{5}-of-(?P<count>\d{5}))?\.gguf", re.IGNORECASE)


@dataclass(frozen=True, slots=True, order=True)
class _Model:
    stem: str
    parts: tuple[str, ...]

    @property
    def quant(self) -> str:
        found: list[str] = _QUANT.findall(self.stem.upper())
        return found[-1] if found else ""

    @property
    def is_companion(self) -> bool:
        """Vision projectors and importance matrices are GGUF files too, but no language models."""
        name = self.stem.lower()
        return "mmproj" in name or ("imatrix" in name and not self.quant)


def choose_files(files: Iterable[str], quant: str) -> tuple[str, ...]:
    """The files of the one model that `quant` names, in order.

    `quant` is in capitals: a quant, a file's name or the end of one, or empty for the default.
    """
    names = set(files)
    models = _models(names)
    if not models:
        raise HintError(
            "the repository holds no GGUF model",
            "look for a GGUF build of it; the names of such repositories often end in -GGUF",
        )
    matches = _named(models, quant) if quant else _default(models)
    if not matches:
        cause = f"the repository has no {quant}" if quant else "it has none of the usual quants"
        raise HintError(cause, _choices(model.quant or model.parts[0] for model in models))
    if len(matches) > 1:
        raise HintError("several files match", _choices(model.parts[0] for model in matches))
    if missing := [part for part in matches[0].parts if part not in names]:
        raise HintError(f"the repository lacks {missing[0]}, a part of the model")
    return matches[0].parts


def _models(names: set[str]) -> list[_Model]:
    by_stem: dict[str, _Model] = {}
    # A model that is offered both split and whole is taken whole: "." sorts after "-".
    for match in filter(None, map(_GGUF.fullmatch, sorted(names))):
        stem, count = match["stem"], int(match["count"] or 0)
        parts = tuple(f"{stem}-{n:05}-of-{count:05}.gguf" for n in range(1, count + 1))
        by_stem[stem] = _Model(stem, parts or (match[0],))
    return sorted(model for model in by_stem.values() if not model.is_companion)


def _named(models: list[_Model], wanted: str) -> list[_Model]:
    endings = tuple(separator + wanted.removesuffix(".GGUF") for separator in "/-.")
    return (
        [model for model in models if model.parts[0].upper() == wanted]
        or [model for model in models if model.quant == wanted]
        or [model for model in models if f"/{model.stem.upper()}".endswith(endings)]
    )


def _default(models: list[_Model]) -> list[_Model]:
    for quant in DEFAULT_QUANTS:
        if matches := [model for model in models if model.quant == quant]:
            return matches
    return models if len(models) == 1 else []


def _choices(names: Iterable[str]) -> str:
    return f"write hf:OWNER/REPO:QUANT, where QUANT is one of: {', '.join(sorted(set(names)))}"
