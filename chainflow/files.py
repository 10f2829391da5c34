"""What the files that chainflow writes share: safe replacing, one writer, and plain errors."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from chainflow.errors import InputError, StorageError


class BusyError(InputError):
    """Another run is writing there."""


def fields_of(value: Any) -> Any:
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    return str(value)  # a column that no input declares may hold anything


_ENCODER = json.JSONEncoder(ensure_ascii=False, default=fields_of, skipkeys=True)


def json_line(value: Any) -> bytes:
    """One line of JSON Lines. Half of a surrogate pair becomes its JSON escape."""
    return _ENCODER.encode(value).encode(errors="backslashreplace") + b"\n"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error


def make_private(folder: Path) -> None:
    """A new folder for users' text: for its owner alone, and kept out of git."""
    folder.mkdir(mode=0o700, parents=True)
    (folder / ".gitignore").write_text("*\n")


def check_target(path: Path, is_ours: Callable[[Path], bool], remedy: str) -> None:
    """Raise InputError if a file cannot go there, or would replace something of the user's."""
    try:
        if not path.resolve().parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is not a plain file")
        if path.exists() and path.stat().st_size and not is_ours(path):
            raise InputError(f"{path} {remedy}")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def opens_with(mark: bytes, path: Path) -> bool:
    """Whether `mark` stands near the start of the file."""
    with path.open("rb") as file:
        return mark in file.read(500)


@contextmanager
def replacing(target: Path, mode: int = 0o666) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `target` only once it is complete."""
    target = target.resolve()
    with TemporaryDirectory(dir=target.parent, prefix=".unfinished-") as scratch:
        draft = Path(scratch, "draft")
        draft.touch(mode)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(target)


@contextmanager
def locked(lock_file: Path, guarded: Path) -> Iterator[None]:
    """Be the only writer of `guarded`, or raise BusyError. A killed process holds no lock."""
    from filelock import FileLock, Timeout

    lock = FileLock(lock_file, thread_local=False)
    with writing(guarded):
        try:
            lock.acquire(timeout=0.2)  # `chainflow runs` holds it for a moment, to look
        except Timeout:
            raise BusyError(f"another run is writing {guarded}") from None
    try:
        yield
    finally:
        # Safe only while it is held: filelock rejects a lock that it wins on a removed file.
        with suppress(OSError):
            lock_file.unlink()
        lock.release()
