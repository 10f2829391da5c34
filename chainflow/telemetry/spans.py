"""One run's events as a tree of spans: run, row, attempt at a step, call.

Parents are found by address and no span is ever made current, so concurrent rows cannot mix and
the host's context is left as it was. Every span ends, however the run does.
"""

import threading
import time
from dataclasses import replace

from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context

from chainflow.events import (
    Attempt,
    AttemptStarted,
    Call,
    Event,
    FunctionCall,
    Result,
    RowStarted,
    RunStarted,
    StepFinished,
)
from chainflow.model import Address
from chainflow.telemetry.conventions import Attributes, inference, place

CANCELLED = "cancelled"


class RunSpans:
    def __init__(self, tracer: Tracer, header: RunStarted, *, content: bool) -> None:
        self._tracer = tracer
        self._content = content
        self._pipeline = header.pipeline
        # A sync `map` closes its run from the caller's thread. If it was abandoned, the collector
        # does so at any moment, even inside `record`.
        self._lock = threading.RLock()
        self._closed = False
        self._rows: dict[int, Span] = {}
        self._attempts: dict[int, dict[Address, Span]] = {}
        """The open attempts of each open row."""
        attributes: Attributes = {
            "chainflow.pipeline": header.pipeline,
            "chainflow.fingerprint": header.fingerprint,
        }
        self._run = tracer.start_span(f"run {header.pipeline}", attributes=attributes)

    def record(self, event: Event) -> None:
        with self._lock:
            if self._closed:  # cancelled rows may still be unwinding
                return
            match event:
                case RowStarted():
                    self._start_row(event.row)
                case AttemptStarted():
                    self._start_attempt(event.address)
                case Call(recalled=False):
                    self._model_call(event)
                case FunctionCall(recalled=False):
                    self._function_call(event)
                case Attempt():
                    self._end_attempt(event)
                case StepFinished():
                    self._end_step(event)
                case Result():
                    self._end_row(event)

    def close(self, error: BaseException | None) -> None:
        with self._lock:
            self._closed = True
            if isinstance(error, Exception):
                self._fail(self._run, type(error).__name__, str(error))
            elif self._rows or (error and not isinstance(error, GeneratorExit)):
                self._fail(self._run, CANCELLED)
            for row, span in self._rows.items():
                self._abandon(*self._attempts[row].values(), span)
            self._run.end()

    def _start_row(self, row: int) -> None:
        attributes = {
            "gen_ai.operation.name": "invoke_workflow",
            "gen_ai.agent.name": self._pipeline,
            "chainflow.row": row,
        }
        self._rows[row] = self._start(f"invoke_workflow {self._pipeline}", self._run, attributes)
        self._attempts[row] = {}

    def _end_row(self, result: Result) -> None:
        span = self._rows.pop(result.row)
        self._abandon(*self._attempts.pop(result.row).values())  # cut short by a limit or a redo
        span.set_attribute("chainflow.status", result.status)
        if result.failed:
            self._fail(span, result.status, "; ".join(map(str, result.failures)))
        span.end()

    def _start_attempt(self, address: Address) -> None:
        attempts = self._attempts[address.row]
        if cut_by_redo := attempts.pop(replace(address, attempt=address.attempt - 1), None):
            self._abandon(cut_by_redo)
        parent = self._attempt_at(address.within) if address.within else self._rows[address.row]
        attempts[address] = self._start(f"step {address.step}", parent, place(address))

    def _end_attempt(self, attempt: Attempt) -> None:
        span = self._attempts[attempt.address.row].pop(attempt.address)
        failed = [found for found in attempt.findings if found.outcome in ("fail", "error")]
        checks = [found.check or "error" for found in failed]
        span.set_attributes({"chainflow.action": attempt.action, "chainflow.failed_checks": checks})
        if attempt.vote:
            span.set_attribute("chainflow.vote.samples", attempt.vote.samples)
            span.set_attribute("chainflow.vote.agreement", attempt.vote.agreement)
        if attempt.action in ("retry", "stop", "error"):
            message = "; ".join(found.message for found in failed)
            self._fail(span, checks[0] if checks else "failed", message)
        span.end()

    def _end_step(self, step: StepFinished) -> None:
        """An attempt that finds it needs a skipped value has no event of its own for an end."""
        attempts, own = self._attempts[step.address.row], (step.address.step, step.address.within)
        for address in [address for address in attempts if (address.step, address.within) == own]:
            span = attempts.pop(address)
            span.set_attribute("chainflow.action", "skip")
            span.end()

    def _model_call(self, call: Call) -> None:
        name, kind, attributes = inference(call, content=self._content)
        self._start(name, self._attempt_at(call.address), attributes, kind, call.seconds).end()

    def _function_call(self, call: FunctionCall) -> None:
        step, parent = call.address.step, self._attempt_at(call.address)
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": step}
        span = self._start(f"execute_tool {step}", parent, attributes, ago=call.seconds)
        if call.error is not None:
            self._fail(span, "_OTHER", call.error)
        span.end()

    def _attempt_at(self, address: Address) -> Span:
        """The attempt that a sample, or its judge, belongs to."""
        attempts, own = self._attempts[address.row], replace(address, sample=0)
        judged = replace(own, step=own.step.removesuffix(".judge"))
        return attempts.get(own) or attempts.get(judged) or self._rows[address.row]

    def _start(
        self,
        name: str,
        parent: Span,
        attributes: Attributes,
        kind: SpanKind = SpanKind.INTERNAL,
        ago: float = 0.0,
    ) -> Span:
        """A call is heard of only when it is over, so its span starts `ago` seconds back."""
        start = time.time_ns() - round(ago * 1e9)
        context = set_span_in_context(parent)
        return self._tracer.start_span(name, context, kind, attributes, start_time=start)

    def _abandon(self, *spans: Span) -> None:
        for span in spans:
            self._fail(span, CANCELLED)
            span.end()

    def _fail(self, span: Span, kind: str, message: str = "") -> None:
        span.set_attribute("error.type", kind)
        span.set_status(StatusCode.ERROR, message if self._content and message else None)
