"""What traces and files of results share: lines of JSON, one writer at a time, and plain errors."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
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
