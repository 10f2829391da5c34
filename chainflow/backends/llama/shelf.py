"""Keeps the model's state after a prompt's stem on disk, for the next process.

Nothing here is needed: a file that is missing, torn or unwritable costs only time.
"""

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path

from chainflow.backends.llama.cache import Tokens
from chainflow.files import make_private
from chainflow.log import debug

MOST_FILES = 8
MOST_BYTES = 1 << 30
_SUM_BYTES = 4


class Shelf:
    """A file is named for its tokens, and for `identity`: all else that the state depends on."""

    def __init__(self, folder: Path, identity: str) -> None:
        self._folder = folder
        self._identity = identity.encode()

    def take(self, tokens: Tokens) -> bytes | None:
        path = self._path(tokens)
        try:
            with path.open("rb", buffering=0) as file:
                checksum, state = file.read(_SUM_BYTES), file.read()
            os.utime(path)
        except OSError:
            return None
        return state if state and checksum == _checksum(state) else None

    def put(self, tokens: Tokens, state: memoryview) -> None:
        path = self._path(tokens)
        try:
            with suppress(FileExistsError):
                make_private(self._folder)
            self._make_room(len(state))
            with path.open("wb") as file:
                file.writelines([_checksum(state), state])
        except OSError as error:
            debug("state not kept", path=str(path), error=str(error))
            with suppress(OSError):  # half a file must not keep a full disk full
                path.unlink()

    def _make_room(self, size: int) -> None:
        """Remove the files that were used longest ago."""
        files = sorted(self._folder.glob("*.state"), key=lambda file: -file.stat().st_mtime_ns)
        for count, file in enumerate(files, 2):
            size += file.stat().st_size
            if count > MOST_FILES or size > MOST_BYTES:
                file.unlink()

    def _path(self, tokens: Tokens) -> Path:
        name = hashlib.sha256(self._identity + tokens.tobytes()).hexdigest()[:32]
        return self._folder / f"{name}.state"


def _checksum(state: bytes | memoryview) -> bytes:
    return zlib.crc32(state).to_bytes(_SUM_BYTES)
