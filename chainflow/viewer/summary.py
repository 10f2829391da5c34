"""What the page knows of a run at once: a line for each row, and totals for each step."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from chainflow.events import Attempt, AttemptStarted, Call, Event, Result, RowStarted, Scored
from chainflow.model import ModelSpec
from chainflow.trace.reading import SavedRun
from chainflow.viewer.diagnoses import Diagnoses
from chainflow.viewer.layout import lay_out
from chainflow.viewer.prompts import Prompts
from chainflow.viewer.steps import Json, RowSteps, shown


@dataclass(slots=True)
class _Totals:
    statuses: Counter[str] = field(default_factory=Counter)
    troubled: list[int] = field(default_factory=list)
    """The rows in which the step was neither ok nor skipped."""
    attempts: int = 0
    seconds: float = 0.0
    calls: int = 0
    tokens: list[int] = field(default_factory=lambda: [0, 0, 0])


class Summary:
    """Takes one row at a time and keeps little of it, so that memory stays small."""

    def __init__(self, saved: SavedRun) -> None:
        self._saved = saved
        self._prompts = Prompts()
        self._diagnoses = Diagnoses()
        self._rows: list[Json] = []
        self._totals = {step.name: _Totals() for step in saved.header.steps}

    def add(self, row: int) -> Json | None:
        """Count a row in, and give its details. None if it never started."""
        result = self._saved.result(row)
        events = result.trace[1:] if result else _last_start(self._saved.events(row))
        if not events or not isinstance(start := events[0], RowStarted):
            return None
        steps = RowSteps(events, self._prompts)
        statuses = steps.statuses()
        for failure in result.failures if result else ():
            if failure.check == "limits" and failure.step in statuses:
                statuses[failure.step] = "failed"
        scores = [event for event in events if isinstance(event, Scored)]
        self._rows.append(_line(start, result, scores))
        self._count(row, statuses, events)
        return {
            **steps.details(),
            "statuses": list(statuses.items()),
            "gold": [(score.output, shown(score.gold)) for score in scores],
            "diagnosis": result and self._diagnoses.add(result),
            "usage": result and _usage(result),
        }

    def to_json(self) -> Json:
        header = self._saved.header
        steps = [
            {
                "name": step.name,
                "kind": step.kind,
                "needs": step.needs,
                "checks": step.checks,
                "where": f"{PurePath(step.file).name}:{step.line}" if step.line else None,
                "totals": self._totals[step.name],
            }
            for step in header.steps
        ]
        return {
            "pipeline": header.pipeline,
            "source": header.source,
            "time": header.time,
            "seed": str(header.seed),
            "finished": self._saved.finished,
            "models": [ModelSpec.parse(spec).short_name for spec in self._prompts.models],
            "prompts": list(self._prompts.firsts.items()),
            "graph": lay_out(header.steps),
            "steps": steps,
            "groups": self._diagnoses.groups(),
            "rows": self._rows,
        }

    def _count(self, row: int, statuses: Mapping[str, str], events: Iterable[Event]) -> None:
        for step, status in statuses.items():
            self._totals[step].statuses[status] += 1
            if status not in ("ok", "skipped"):
                self._totals[step].troubled.append(row)
        starts = {}
        for event in events:
            match event:
                case AttemptStarted(address=address):
                    starts[address] = event.at
                case Attempt(address=address):
                    self._totals[address.step].attempts += 1
                    self._totals[address.step].seconds += event.at - starts[address]
                case Call(address=address, reply=reply):
                    judged = address.step.removesuffix(".judge")
                    totals = self._totals.get(address.step) or self._totals[judged]
                    totals.calls += 1
                    totals.tokens[0] += reply.prompt_tokens
                    totals.tokens[1] += reply.reused_tokens
                    totals.tokens[2] += reply.output_tokens


def _last_start(events: list[Event]) -> list[Event]:
    """A resumed run starts its unfinished rows again."""
    starts = [index for index, event in enumerate(events) if isinstance(event, RowStarted)]
    return events[max(starts, default=0) :]


def _line(start: RowStarted, result: Result | None, scores: list[Scored]) -> Json:
    return {
        "row": start.row,
        "status": result.status if result else "unfinished",
        "wrong": not all(score.correct for score in scores),
        "inputs": _named(start.inputs),
        "outputs": _named(result.outputs if result else {}),
        "failures": list(map(str, result.failures if result else ())),
    }


def _named(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(name, shown(value)) for name, value in values.items()]


def _usage(result: Result) -> Json:
    usage = result.usage
    tokens = [usage.prompt_tokens, usage.reused_tokens, usage.output_tokens]
    return {"calls": usage.calls, "tokens": tokens, "seconds": usage.seconds}
