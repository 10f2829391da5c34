"""The pipelines that come with chainflow."""

import os
from pathlib import Path

from chainflow.errors import HintError, suggest

_PACKAGE = Path(__file__).parent
# A wheel holds them inside the package; a checkout keeps them at its top.
FOLDER = (
    _PACKAGE / "_pipelines" if (_PACKAGE / "_pipelines").is_dir() else _PACKAGE.parent / "pipelines"
)


def bundled_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yaml"))


def find_pipeline(name: str | os.PathLike[str]) -> Path:
    """The file called `name` if there is one, and otherwise the bundled pipeline of that name."""
    path = Path(name)
    if os.path.exists(path) and not path.is_dir():  # noqa: PTH110 (it raises for no name at all)
        return path
    if os.fspath(name) in bundled_names():
        return FOLDER / f"{name}.yaml"
    nearby = [str(file) for file in path.parent.glob("*.y*ml")]
    hint = suggest(str(path), [*nearby, *bundled_names()])
    raise HintError("there is no such pipeline file, and none is bundled by that name", hint)
