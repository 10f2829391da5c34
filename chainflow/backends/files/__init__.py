"""Turn a model spec into a GGUF file on disk: the model that was asked for, or an error.

A cached model costs one small read. The hub client and the converter are imported only on a miss.
"""

from pathlib import Path

from chainflow.backends.files import cache
from chainflow.backends.files.specs import STARTER, HubSpec, local_file
from chainflow.errors import HintError, ModelError
from chainflow.model import Progress

__all__ = ["DEFAULT_MODEL", "fetch"]

DEFAULT_MODEL = "hf:Qwen/Qwen2.5-1.5B-Instruct-GGUF:Q4_K_M"

_ALTERNATIVES = {
    STARTER: "a tiny model for a first try",
    "path/to/model.gguf": "a file that you have",
    "hf:OWNER/REPO[:QUANT]": "a GGUF from the Hugging Face hub",
    "openai:NAME": "an OpenAI-compatible server",
}


def fetch(spec: str, progress: Progress | None = None) -> Path:
    """The GGUF file for a local path, `hf:OWNER/REPO[:QUANT]` or `starter`.

    It blocks while it downloads, and prints nothing. Of a split model it gives the first part,
    with the others beside it. Raises `ModelError` if the model cannot be had.
    """
    report = progress or (lambda what, done, total: None)
    try:
        if spec == STARTER:
            return cache.recall(STARTER) or _make_starter(report)
        if spec.startswith("hf:"):
            wanted = HubSpec.parse(spec)
            return cache.recall(str(wanted)) or _download(wanted, report)
        return local_file(spec)
    except (HintError, OSError) as error:
        raise ModelError(_explain(spec, error)) from error


def _download(wanted: HubSpec, progress: Progress) -> Path:
    from chainflow.backends.files.hub import Repository
    from chainflow.backends.files.quants import choose_files

    repository = Repository(wanted.repository)
    names = choose_files(repository.files, wanted.quant)
    parts = [repository.download(name, progress) for name in names]
    cache.remember(str(wanted), parts)
    return parts[0]


def _make_starter(progress: Progress) -> Path:
    from chainflow.backends.files import starter
    from chainflow.backends.files.hub import Repository

    repository = Repository(starter.REPOSITORY)
    sources = [repository.download(name, progress) for name in starter.SOURCES]
    model = cache.folder() / starter.FILE_NAME
    with cache.replacing(model) as draft:
        try:
            starter.convert(sources[0].parent, draft, progress)
        except (ValueError, KeyError) as error:
            cause = f"the files in {sources[0].parent} cannot be converted: {error!r}"
            raise HintError(cause) from error
    cache.remember(STARTER, [model])
    return model


def _explain(spec: str, error: HintError | OSError) -> str:
    which = "the default model" if spec == DEFAULT_MODEL else "the model"
    lines = [f"cannot get {which} '{spec}': {error}"]
    if isinstance(error, HintError) and error.hint:
        lines.append(f"  hint: {error.hint}")
    lines.append("Other ways to get a model:")
    lines += [f"  --model {form:<23}{what}" for form, what in _ALTERNATIVES.items() if form != spec]
    return "\n".join(lines)
