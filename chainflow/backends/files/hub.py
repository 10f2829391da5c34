"""The Hugging Face hub, through its own client, which here is silent and fails in plain words.

The client brings `HF_ENDPOINT`, tokens, offline mode, resumed transfers and an atomic cache.
"""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, Self
from urllib.parse import urlsplit

from huggingface_hub import HfApi, constants, errors, hf_hub_url

from chainflow import log
from chainflow.backends.files import cache
from chainflow.errors import HintError
from chainflow.model import Progress

_LOG_IN = "set HF_TOKEN or run `hf auth login`"


class Repository:
    """The files of a repository's latest commit. Every download comes from that one commit."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._api = HfApi(library_name="chainflow")
        with _quiet_client(), _plain_errors():
            # With no timeout this call would wait for ever on a network that drops packets.
            listing = self._api.model_info(name, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        self._commit = listing.sha
        self.files = [file.rfilename for file in listing.siblings or ()]

    def download(self, file: str, progress: Progress) -> Path:
        """The path of a whole copy of one file. Files keep their names and their neighbours."""
        get = partial(
            self._api.hf_hub_download,
            self._name,
            file,
            revision=self._commit,
            cache_dir=cache.downloads_folder(),
            tqdm_class=_bar_class(partial(progress, f"downloading {PurePosixPath(file).name}")),
        )
        with _quiet_client(), _plain_errors():
            # Asked first, because the download retries a refusal for a long time.
            url = hf_hub_url(self._name, file, revision=self._commit)
            size = self._api.get_hf_file_metadata(
                url=url, timeout=constants.HF_HUB_ETAG_TIMEOUT
            ).size
            path = Path(get())
            # The client trusts whatever its cache holds, even a copy that was cut short later.
            if size is not None and path.stat().st_size != size:
                path = Path(get(force_download=True))
        return path.absolute()


def _bar_class(report: Callable[[int, int], None]) -> Any:
    """A stand-in for tqdm that passes (done, total) bytes on and draws nothing."""

    class Bar:
        def __init__(self, total: int | None = None, initial: int = 0, **style: object) -> None:
            self.total, self.n = total or 0, initial
            self.update(0)

        def update(self, count: int) -> None:
            self.n += count
            report(self.n, self.total)

        def __enter__(self) -> Self:
            return self

        def _ignore(self, *arguments: object, **options: object) -> None:
            pass

        # Given `update_transfer`, a Xet download makes no second bar for its network bytes.
        __exit__ = close = set_postfix_str = update_transfer = set_transfer_postfix_str = _ignore

    return Bar


@contextmanager
def _quiet_client() -> Iterator[None]:
    """Send what the client would print for this thread to the debug log."""
    thread = threading.get_ident()

    def divert(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            log.debug("hub", message=record.getMessage())
        return record.thread != thread

    handlers = list(logging.getLogger("huggingface_hub").handlers)
    for handler in handlers:
        handler.addFilter(divert)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="huggingface_hub")
            yield
    finally:
        for handler in handlers:
            handler.removeFilter(divert)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client's HTTP and Xet layers share no narrower base
        raise _in_plain_words(error) from error


def _in_plain_words(error: BaseException) -> HintError:
    host = urlsplit(constants.ENDPOINT).hostname
    match error:
        case errors.LocalEntryNotFoundError(__cause__=BaseException() as cause):
            return _in_plain_words(cause)
        case errors.OfflineModeIsEnabled():
            return HintError("it is not in the cache, and HF_HUB_OFFLINE forbids a download")
        case errors.GatedRepoError():
            return HintError(
                "the repository is gated", f"accept its terms on {host}, then {_LOG_IN}"
            )
        case errors.RepositoryNotFoundError():
            return HintError(f"{host} has no such repository", f"if it is private, {_LOG_IN}")
        case errors.HfHubHTTPError(response=response):
            return HintError(f"{host} answered {response.status_code} {response.reason_phrase}")
        case errors.HFValidationError():
            return HintError(str(error))
        case OSError(errno=int()):  # the network's errors come as httpx's own
            return cache.unwritable(error)
        case OSError() if "Consistency check failed" in str(error):
            return HintError(f"a file from {host} arrived incomplete", "try again")
    return HintError(f"the download from {host} failed: {str(error) or type(error).__name__}")
