"""The files that shape a run's results but are not in its plan's fingerprint.

These are models, scripts and corpora, and the modules that its Python files import from beside
them. A run records a stamp of each, so that resuming can tell whether one has changed.
"""

import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path

from chainflow.backends.files import cache
from chainflow.backends.files.specs import STARTER, HubSpec
from chainflow.errors import HintError
from chainflow.model import ModelSpec
from chainflow.plan import Plan
from chainflow.runtime import Models

_LARGEST_HASHED = 32 << 20


def stamp(path: Path) -> str:
    """A hash of the content. A large file's size and time stand in, to keep start-up quick."""
    try:
        status = path.stat()
        if status.st_size > _LARGEST_HASHED or not path.is_file():
            return f"{status.st_size}@{status.st_mtime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()[:32]
    except OSError:
        return "unreadable"


def stamps_of(plan: Plan, models: Models) -> dict[str, str]:
    files = [*filter(None, map(_model_file, model_specs(plan, models))), *_neighbours(plan)]
    return {str(file): stamp(file) for file in files}


def model_specs(plan: Plan, models: Models, inherited: str | None = None) -> set[str]:
    """Every model that a row might call."""
    general, specs = plan.model or inherited, set()
    for node in plan.nodes.values():
        askers = [node.step, node.step.retry, *(named.check for named in node.checks)]
        named = (getattr(asker, "model", None) for asker in askers)
        specs |= {models.choose(spec if isinstance(spec, str) else None, general) for spec in named}
        if node.nested:
            specs |= model_specs(node.nested, models, general)
    return specs


def _model_file(spec: str) -> Path | None:
    """None also for a model that is yet to be downloaded, which its name alone stands for."""
    parsed = ModelSpec.parse(spec)
    if spec == STARTER:
        return cache.recall(spec)
    if parsed.scheme == "hf":
        try:
            return cache.recall(str(HubSpec.parse(spec)))
        except HintError:
            return None
    if parsed.scheme == "markov":
        corpus, _, order = parsed.name.rpartition(":")
        return Path(corpus if order.isdigit() else parsed.name)
    return Path(parsed.name) if parsed.scheme in ("", "script") else None


def _neighbours(plan: Plan) -> Iterator[Path]:
    folders = {Path(file).parent for file in plan.files if file.endswith(".py")}
    for module in list(sys.modules.values()) if folders else ():
        if isinstance(name := getattr(module, "__dict__", {}).get("__file__"), str):
            file = Path(name)
            if "site-packages" not in file.parts and not folders.isdisjoint(file.parents):
                yield file
