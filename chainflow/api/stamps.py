"""Models, scripts and corpora: the files that shape results but are not in a plan's fingerprint.

A run records a stamp of each, so that resuming can tell whether one has changed.
"""

import hashlib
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
    files = filter(None, map(model_file, model_specs(plan, models)))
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


def model_file(spec: str) -> Path | None:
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
    return Path(parsed.name) if parsed.is_file else None
