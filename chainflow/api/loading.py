"""`chainflow.load`: a pipeline from a file, a bundled name, YAML text or a dict."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from chainflow.api.overrides import override
from chainflow.bundled import find_pipeline
from chainflow.check import Check
from chainflow.errors import HintError, Mistake, PipelineError
from chainflow.plan import Plan, build_plan
from chainflow.spec.document import Document
from chainflow.spec.folder import Loading
from chainflow.spec.reader import read_file, read_text
from chainflow.values.types import excerpt
from chainflow_validators import CHECKS

Source = str | os.PathLike[str] | Mapping[str, Any]


def load(
    source: Source,
    *,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    checks: Mapping[str, type[Check]] | None = None,
    folder: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    run_code: bool = True,
) -> Plan:
    """Read and check a pipeline. No model is loaded.

    `source` is a path, the name of a bundled pipeline, YAML text or a dict. `functions` and
    `checks` give names that the pipeline may use. Paths in the pipeline are relative to
    `folder`: by default the file's own, or else the current one. `settings` change the pipeline
    as an edit of its file would, as in `{"samples": 8, "answer.examples.pick": "longest"}`. With
    `run_code=False` no Python file is imported, and the plan is good only for looking at.

    Raises PipelineError with every mistake found.
    """
    path = None
    if isinstance(source, Mapping):
        document = _document_of(source)
    elif isinstance(source, str) and ("\n" in source or source.startswith(("{", "steps:"))):
        document = read_text(source, "<text>")
    else:
        try:
            path = find_pipeline(source)
            document = read_file(path)
        except HintError as error:
            mistake = Mistake(os.fspath(source), 0, 0, str(error), hint=error.hint)
            raise PipelineError([mistake]) from None
    home = Path(folder or (path.parent if path else ""))
    known = {**CHECKS, **(checks or {})}

    def build(document: Document, run_code: bool) -> Plan:
        return build_plan(document, path, home, Loading(known, functions or {}, run_code))

    if not settings:
        return build(document, run_code)
    build(document, run_code=False)  # the file's own mistakes are shown at their lines
    try:
        plan = build(override(document, settings, known), run_code)
        return replace(plan, settings=dict(settings))
    except HintError as error:
        mistakes = [Mistake(document.name, 0, 0, str(error), hint=error.hint)]
    except PipelineError as error:
        mistakes = list(error.mistakes)
    changes = ", ".join(f"{key}={excerpt(value)}" for key, value in settings.items())
    name = f"{document.name} with {changes}"
    raise PipelineError(
        Mistake(name, 0, 0, mistake.message, hint=mistake.hint)
        if mistake.file == document.name
        else mistake
        for mistake in mistakes
    )


def _document_of(source: Mapping[str, Any]) -> Document:
    try:
        return Document("<dict>", json.dumps(dict(source), default=repr), dict(source))
    except (ValueError, TypeError, RecursionError) as error:
        raise PipelineError([Mistake("<dict>", 0, 0, f"it is not plain data: {error}")]) from None
