"""`chainflow.load`: a pipeline from a file, a bundled name, YAML text or a dict."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from chainflow.bundled import find_pipeline
from chainflow.check import Check
from chainflow.errors import HintError, Mistake, PipelineError
from chainflow.plan import Plan, build_plan
from chainflow.spec.document import Document
from chainflow.spec.folder import Loading
from chainflow.spec.reader import read_file, read_text
from chainflow_validators import CHECKS

Source = str | os.PathLike[str] | Mapping[str, Any]


def load(
    source: Source,
    *,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    checks: Mapping[str, type[Check]] | None = None,
    folder: str | os.PathLike[str] | None = None,
    run_code: bool = True,
) -> Plan:
    """Read and check a pipeline. No model is loaded.

    `source` is a path, the name of a bundled pipeline, YAML text or a dict. `functions` and
    `checks` give names that the pipeline may use. Paths in the pipeline are relative to
    `folder`: by default the file's own, or else the current one. With `run_code=False` no Python
    file is imported, and the plan is good only for looking at.

    Raises PipelineError with every mistake found.
    """
    path = None
    if isinstance(source, Mapping):
        document = Document("<dict>", json.dumps(source, default=repr), dict(source))
    elif isinstance(source, str) and ("\n" in source or source.startswith(("{", "steps:"))):
        document = read_text(source, "<text>")
    else:
        try:
            path = find_pipeline(source)
            document = read_file(path)
        except HintError as error:
            mistake = Mistake(os.fspath(source), 0, 0, str(error), hint=error.hint)
            raise PipelineError([mistake]) from None
    loading = Loading({**CHECKS, **(checks or {})}, functions or {}, run_code)
    return build_plan(document, path, Path(folder or (path.parent if path else "")), loading)
