"""One row's events, sorted into its steps, their attempts and the attempts' samples."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from chainflow.events import (
    Attempt,
    AttemptStarted,
    Call,
    Event,
    FunctionCall,
    Sample,
    StepFinished,
)
from chainflow.model import Address
from chainflow.runtime.policy import worst
from chainflow.values.exact import to_text
from chainflow.viewer.marks import failing, pieces, repaired
from chainflow.viewer.prompts import Prompts

Json = dict[str, Any]

_VALUE_LENGTH = 80


def shown(value: Any) -> str:
    """Values go to the page as text, since JavaScript would round a long number."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else to_text(value)


def lean(**fields: Any) -> Json:
    """Without the fields that have nothing to say."""
    return {name: value for name, value in fields.items() if value or value == ""}


@dataclass(slots=True)
class _Draw:
    """What was recorded at one address."""

    call: Call | FunctionCall | None = None
    sample: Sample | None = None
    judges: list[Call] = field(default_factory=list)


@dataclass(slots=True)
class _Try:
    start: AttemptStarted
    end: Attempt | None = None
    draws: dict[int, _Draw] = field(default_factory=lambda: defaultdict(_Draw))


class RowSteps:
    def __init__(self, events: Iterable[Event], prompts: Prompts) -> None:
        self._prompts = prompts
        self._own_prompts: dict[tuple[str, str], int] = {}
        self._tries: dict[Address, _Try] = {}
        self._ends: dict[str, dict[Hashable, StepFinished | None]] = defaultdict(dict)
        """How each step last ended, for each item that it was nested in. None: it has not."""
        for event in events:
            self._add(event)

    def statuses(self) -> dict[str, str]:
        return {step: _status(ends.values()) for step, ends in self._ends.items()}

    def details(self) -> Json:
        attempts = [self._attempt(each) for each in self._tries.values() if not self._is_void(each)]
        prompts = [self._prompts.pack(*prompt) for prompt in self._own_prompts]
        return {"attempts": attempts, "values": list(self._values()), "prompts": prompts}

    def _values(self) -> Iterator[tuple[str, str]]:
        """The start of each step's value, unless the step ran for many items of a nested one."""
        for step, ends in self._ends.items():
            end, *others = ends.values()
            if end and not others and end.status in ("ok", "flagged"):
                text = shown(end.value)
                yield step, text if len(text) <= _VALUE_LENGTH else text[:_VALUE_LENGTH] + "…"

    def _add(self, event: Event) -> None:
        match event:
            case AttemptStarted(address=address):
                self._tries[address] = _Try(event)
                self._ends[address.step][_pass(address.within)] = None
            case StepFinished(address=address):
                self._ends[address.step][_pass(address.within)] = event
            case Attempt(address=address):
                self._tries[address].end = event
            case Sample(address=address):
                self._draw(address).sample = event
            case Call(address=address) if replace(address, sample=0) not in self._tries:
                judged = replace(address, step=address.step.removesuffix(".judge"))
                self._draw(judged).judges.append(event)
            case Call(address=address) | FunctionCall(address=address):
                self._draw(address).call = event

    def _draw(self, address: Address) -> _Draw:
        return self._tries[replace(address, sample=0)].draws[address.sample]

    def _is_void(self, attempt: _Try) -> bool:
        """An attempt that found it needed a skipped value, or that a redo cut off at once."""
        address = attempt.start.address
        settled = self._ends[address.step][_pass(address.within)]
        return bool(settled) and not attempt.end and not attempt.draws

    def _attempt(self, attempt: _Try) -> Json:
        address, end, draws = attempt.start.address, attempt.end, attempt.draws
        vote = end and end.vote
        if vote or any(draw.sample or index for index, draw in draws.items()):
            samples = [
                self._text(draw, draw.sample) | {"sample": index}
                for index, draw in sorted(draws.items())
            ]
            # The winning call marks the repairs in the text, but is listed under its sample.
            own = self._text(_Draw(_winning_call(attempt)), end) | {"call": None}
        else:
            samples, own = [], self._text(draws[0], end)
        return lean(
            step=address.step,
            place=", ".join(_place(address)),
            number=address.attempt,
            time=[round(attempt.start.at, 4), end and round(end.at, 4)],
            action=end and end.action,
            samples=samples,
            vote=vote
            and lean(
                tally=[(shown(value), votes) for value, votes in vote.tally],
                samples=vote.samples,
                rejected=vote.rejected,
                tied=vote.tied,
            ),
            **own,
        )

    def _text(self, draw: _Draw, checked: Attempt | Sample | None) -> Json:
        """A text with its marks, its verdicts and the calls behind it."""
        call = draw.call if isinstance(draw.call, Call) else None
        raw, findings = call.reply.text if call else "", checked.findings if checked else ()
        text = checked.text if checked else raw
        marks = [*failing(findings), *(repaired(call, text) if call else ())]
        return lean(
            text=pieces(text, marks),
            raw=raw if call and raw.strip() != text.strip() else None,
            value=shown(checked.value) if checked and checked.value is not None else None,
            unchecked=not checked,
            findings=[(f.check, f.outcome, f.message, f.line) for f in findings],
            repairs=call and [repair.reason or repair.text for repair in call.repairs or ()],
            call=call and self._call(call),
            judges=[self._call(judge) | {"reply": judge.reply.text} for judge in draw.judges],
        )

    def _call(self, call: Call) -> Json:
        reply, key = call.reply, (call.address.step, _prompt(call))
        return {
            "prompt": self._own_prompts.setdefault(key, len(self._own_prompts)),
            "model": self._prompts.models.setdefault(call.model, len(self._prompts.models)),
            "time": [round(call.at, 4), round(call.at + call.seconds, 4)],
            "tokens": [reply.prompt_tokens, reply.reused_tokens, reply.output_tokens],
            **lean(
                temperature=call.settings.temperature,
                cut=reply.is_cut,
                recalled=call.recalled,
            ),
        }


def _prompt(call: Call) -> str:
    """A server applies its own chat template, so there only the turns are known."""
    turns = (f"{message.role}: {message.content}" for message in call.messages or ())
    return call.reply.prompt or "\n\n".join(turns)


def _winning_call(attempt: _Try) -> Call | FunctionCall | None:
    text = attempt.end and attempt.end.text
    draws = (draw for _, draw in sorted(attempt.draws.items()))
    return next((draw.call for draw in draws if draw.sample and draw.sample.text == text), None)


def _pass(within: Address | None) -> Hashable:
    """Which use of a nested pipeline this is. A retry of the calling step is the same use."""
    return within and (within.item, within.sample, _pass(within.within))


def _status(ends: Iterable[StepFinished | None]) -> str:
    statuses = {end.status if end else "unfinished" for end in ends}
    if statuses == {"skipped"}:
        return "skipped"
    status = worst(statuses)
    return "unfinished" if status == "ok" and "unfinished" in statuses else status


def _place(address: Address) -> Iterator[str]:
    """What tells this attempt from the step's others, apart from its number."""
    if within := address.within:
        yield from _place(within)
        if within.attempt > 1:
            yield f"{within.step} attempt {within.attempt}"
        if within.sample:
            yield f"{within.step} sample {within.sample}"
    if address.item is not None:
        yield f"item {address.item}"
