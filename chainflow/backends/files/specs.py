"""Read the specs that name a model file. Nothing here touches the network or the cache."""

import os.path
import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Self

from chainflow.errors import HintError

STARTER = "starter"

_REPOSITORY = r"\w[\w.-]{0,95}/\w[\w.-]{0,95}"


@dataclass(frozen=True, slots=True)
class HubSpec:
    """`hf:OWNER/REPO[:QUANT]`. The quant is in capitals, and empty for the default."""

    repository: str
    quant: str

    @classmethod
    def parse(cls, spec: str) -> Self:
        match = re.fullmatch(rf"hf:({_REPOSITORY})(?::([^:]+))?", spec)
        if not match:
            raise HintError("it does not have the form hf:OWNER/REPO or hf:OWNER/REPO:QUANT")
        return cls(match[1], (match[2] or "").upper())

    def __str__(self) -> str:
        return f"hf:{self.repository}:{self.quant}".removesuffix(":")


def local_file(spec: str) -> Path:
    """The file at a path. Links stay unresolved: the parts of a split model are found by name."""
    # Unlike the method of Path, this leaves an unknown ~user alone instead of raising.
    path = Path(os.path.expanduser(spec)).absolute()  # noqa: PTH111
    if path.is_file():
        return path
    if spec and path.is_dir():
        inside = sorted(file.name for file in path.glob("*.gguf"))
        hint = f"name a file in it: {', '.join(inside[:8])}" if inside else ""
        raise HintError(f"{path} is a folder, not a GGUF file", hint)
    raise HintError(f"there is no file at {path}", _guess_intent(spec))


def _guess_intent(spec: str) -> str:
    if get_close_matches(spec.lower(), [STARTER], cutoff=0.75):
        return f"did you mean '{STARTER}'?"
    name = spec.removeprefix("https://").removeprefix("huggingface.co/").removeprefix("hf.co/")
    if re.fullmatch(rf"{_REPOSITORY}(:\w+)?", name) and not name.endswith(".gguf"):
        return f"did you mean 'hf:{name}'?"
    return ""
