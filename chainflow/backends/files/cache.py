"""Where models are kept, and which of them are whole.

A model counts as cached only through its record, which is written last and atomically, and lists
the size of every file. So a run that is cut off at any point leaves nothing that passes for a
model, and two processes that race write the same thing.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from chainflow.errors import HintError
from chainflow.files import replacing as replacing_file


def folder() -> Path:
    """The folder for records and converted models."""
    return _chosen_folder() or platformdirs.user_cache_path("chainflow", appauthor=False)


def downloads_folder() -> Path | None:
    """The folder for downloads. None means the hub client's own, which other tools share."""
    chosen = _chosen_folder()
    return chosen / "hub" if chosen else None


def recall(spec: str) -> Path | None:
    """The first file of a model, if all of its files are still as they were recorded."""
    try:
        sizes: dict[str, int] = json.loads(_record(spec).read_bytes())["sizes"]
        files = {folder() / name: size for name, size in sizes.items()}
        whole = all(file.stat().st_size == size for file, size in files.items())
    except (OSError, ValueError):
        return None
    return next(iter(files)) if whole else None


def remember(spec: str, files: Sequence[Path]) -> None:
    """Record that these files are the whole of a model."""
    sizes = {_portable_name(file): file.stat().st_size for file in files}
    with replacing(_record(spec)) as draft:
        draft.write_text(json.dumps({"spec": spec, "sizes": sizes}), encoding="utf-8")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Write a file of the cache in one step."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing_file(target) as draft:
            yield draft
    except OSError as error:
        raise unwritable(error) from error


def unwritable(error: OSError) -> HintError:
    """The error for a cache that is read-only or full."""
    return HintError(f"cannot write to the cache: {error}", "CHAINFLOW_CACHE moves it")


def _chosen_folder() -> Path | None:
    chosen = os.environ.get("CHAINFLOW_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else None


def _record(spec: str) -> Path:
    return folder() / "records" / f"{hashlib.sha256(os.fsencode(spec)).hexdigest()[:32]}.json"


def _portable_name(file: Path) -> str:
    """Relative where it can be, so that the folder works when copied to an offline machine."""
    return file.relative_to(folder()).as_posix() if file.is_relative_to(folder()) else str(file)
