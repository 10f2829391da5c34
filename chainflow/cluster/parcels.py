"""Files that travel through Ray's object store, and are written once on each node."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from filelock import FileLock

from chainflow.backends.files import cache

_PIECE_BYTES = 32 << 20


def pieces_of(file: Path) -> Iterator[bytes]:
    with file.open("rb") as stream:
        while piece := stream.read(_PIECE_BYTES):
            yield piece


def node_lock(name: str) -> FileLock:
    """Held by one of a node's workers at a time, and let go if that worker dies."""
    _store().mkdir(mode=0o700, parents=True, exist_ok=True)
    return FileLock(_store() / f"{name}.lock")


def _store() -> Path:
    return cache.folder() / "shipped"


@dataclass(frozen=True)
class Parcel:
    """Named by its content, so that a node never takes an older file for it."""

    digest: str
    pieces: Mapping[Path, list[Any]]
    """References to the bytes of each file, by its relative path."""

    @classmethod
    def of(cls, files: Mapping[Path, Iterable[bytes]]) -> "Parcel":
        digest, pieces = hashlib.sha256(), dict[Path, list[Any]]()
        for path, content in files.items():
            own, pieces[path] = hashlib.sha256(), []
            for piece in content:
                own.update(piece)
                pieces[path].append(ray.put(piece))
            digest.update(os.fsencode(path) + b"\0" + own.digest())
        return cls(digest.hexdigest()[:32], pieces)

    def unpack(self) -> Path:
        """The folder on this node that holds the files."""
        folder = _store() / self.digest
        with node_lock(self.digest):
            for path, pieces in self.pieces.items():
                if not (folder / path).exists():
                    with cache.replacing(folder / path) as draft, draft.open("wb") as stream:
                        stream.writelines(map(ray.get, pieces))
        return folder.resolve()
