"""Runs as OpenTelemetry spans: `Session(observer=Telemetry())`. It needs the `otel` extra."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from chainflow.events import Event, RunStarted
from chainflow.version import __version__

try:
    from opentelemetry.trace import TracerProvider, get_tracer
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "chainflow.telemetry needs OpenTelemetry; in chainflow's folder, run: "
        'pip install ".[otel]"',
        name=error.name,
    ) from None

from chainflow.telemetry.spans import RunSpans

__all__ = ["Telemetry"]


class Telemetry:
    """Reports each run under the span that is current where the run was asked for.

    `provider` defaults to the global one. `content` adds prompts, replies and failure messages,
    which are left out otherwise because they hold users' text.
    """

    def __init__(self, provider: TracerProvider | None = None, *, content: bool = False) -> None:
        self._tracer = get_tracer("chainflow", __version__, provider)
        self._content = content

    @contextmanager
    def __call__(self, header: RunStarted) -> Iterator[Callable[[Event], None]]:
        spans = RunSpans(self._tracer, header, content=self._content)
        try:
            yield spans.record
        except BaseException as error:
            spans.close(error)
            raise
        spans.close(None)
