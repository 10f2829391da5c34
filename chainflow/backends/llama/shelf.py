"""Keeps the model's state after a long, fixed start of a prompt on disk, for the next process.

Only the tokens that a prompt shares with its `stem` are kept, so never those of a row's data.
Nothing here is needed: a file that is missing, torn or unwritable costs only time.
"""

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path

from chainflow.backends.llama.cache import Tokens
from chainflow.backends.llama.native import VERSION
from chainflow.files import make_private
from chainflow.log import debug

WORTH_KEEPING = 128
"""Fewer tokens are computed again quickly enough."""
MOST_FILES = 8
MOST_BYTES = 1 << 30
_SUM_BYTES = 4


class Shelf:
    """A file is named for the model, the version of llama.cpp and the tokens."""

    def __init__(self, folder: Path, model: Path) -> None:
        self._folder = folder
        file = model.stat()
        identity = (VERSION, model.resolve(), file.st_size, file.st_mtime_ns, file.st_ctime_ns)
        self._identity = ascii(identity).encode()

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
        if len(state) > MOST_BYTES:
            return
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
