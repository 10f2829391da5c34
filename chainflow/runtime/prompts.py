"""From a step and its values to a model request, and from a reply back to text. Pure."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from chainflow.model import Message, Reply, Request, Settings
from chainflow.plan import Node, Shot
from chainflow.plan.examples import blanks
from chainflow.spec.models import Retry

Pieces = list[tuple[str, bool]]
"""Text, each piece with whether the pipeline's author wrote it."""

DEFAULT_MAX_TOKENS = 512
SAMPLING_TEMPERATURE = 0.7

_THOUGHT = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)
_WORKED_STEP_END = re.compile(r"[.!?]\s+|\n+")


@dataclass(frozen=True, slots=True)
class Correction:
    """What makes a retry differ from the attempt before it."""

    retry: Retry
    feedback: str
    """The value of `feedback` in templates."""
    note: str
    """What the model is told, if the step does not place `feedback` itself."""


def build_request(
    node: Node, scope: Mapping[str, Any], correction: Correction | None, last_text: str, seed: int
) -> Request:
    """The request for one sample, still without its address and its own seed."""
    step = node.step
    shots = pick_shots(node, scope, seed)
    are_shared = not (step.examples and step.examples.pick == "similar")
    note = correction.note if correction and not node.places_feedback else ""
    prompt: str | tuple[Message, ...]
    stem: str | tuple[Message, ...]
    spans: tuple[tuple[int, int], ...] = ()
    stop = step.stop
    if step.complete:
        examples = [piece for shot in shots for piece in _pieces(shot)]
        prompt, spans = _raw_prompt(examples, step.complete.pieces(scope), last_text, note)
        stem = "".join(text for text, _ in examples if are_shared) + step.complete.head
        stop += (_next_example(step.complete.head, shots),) if shots else ()
    else:
        prompt = _chat(node, scope, shots, last_text, note)
        stem = _chat_stem(node, prompt, shots if are_shared else ())
    settings = Settings(
        temperature=_temperature(node, correction),
        top_p=step.top_p,
        top_k=step.top_k,
        max_tokens=step.max_tokens or DEFAULT_MAX_TOKENS,
        stop=stop,
        thinking=step.thinking,
    )
    constraint = node.type.constraint() if node.type and not step.reasoning else None
    if constraint and shots:  # they show how a reply opens
        constraint = replace(constraint, lead_in="")
    return Request(prompt, settings, constraint, spans, stem=stem)


def without_thinking(reply: Reply) -> str:
    """What checks and later steps see of a reply."""
    text = reply.text
    opens, closes = text.find("<think>"), text.find("</think>")
    # Some chat templates open the thought themselves, so the reply has only its end, or not even.
    if reply.prompt.rstrip().endswith("<think>") or (closes >= 0 and not 0 <= opens < closes):
        text = text.partition("</think>")[2]
    return _THOUGHT.sub("", text).strip()


def _temperature(node: Node, correction: Correction | None) -> float:
    step = node.step
    if correction and correction.retry.temperature is not None:
        return correction.retry.temperature
    if correction:  # greedy again would most likely fail the same way
        return step.temperature or SAMPLING_TEMPERATURE
    if step.temperature is not None:
        return step.temperature
    return SAMPLING_TEMPERATURE if step.samples and step.samples.max > 1 else 0.0


def pick_shots(node: Node, scope: Mapping[str, Any], seed: int) -> Sequence[Shot]:
    """But for `similar`, the same for every row of a run, so that rows share them as a prefix."""
    examples, shots = node.step.examples, node.shots
    if examples is None:
        return ()
    if examples.pick == "similar":
        nearest = node.similarity.nearest(as_example(node, scope), examples.n)
        return [shots[index] for index in reversed(nearest)]  # the last weighs most with a model
    if examples.pick == "random":
        shots = tuple(random.Random(seed).sample(shots, len(shots)))
    elif examples.pick == "longest":
        shots = tuple(sorted(shots, key=_worked_steps, reverse=True))
    return shots[: examples.n]


def as_example(node: Node, scope: Mapping[str, Any]) -> str:
    """A row's prompt, rendered as the examples were: the same on a retry and for each sample."""
    template = node.step.prompt or node.step.complete
    assert template is not None
    return template.render({**scope, **blanks(node.reads.locals, node)})


def _worked_steps(shot: Shot) -> tuple[int, int]:
    return len(_WORKED_STEP_END.findall(shot.reply)), len(shot.reply)


def _chat(
    node: Node, scope: Mapping[str, Any], shots: Sequence[Shot], last_text: str, note: str
) -> tuple[Message, ...]:
    step = node.step
    assert step.prompt is not None
    messages = [Message("system", step.system.render(scope))] if step.system else []
    for shot in shots:
        messages += Message("user", shot.prompt), Message("assistant", shot.reply)
    messages.append(Message("user", step.prompt.render(scope)))
    if note:
        messages += Message("assistant", last_text), Message("user", note)
    return tuple(messages)


def _chat_stem(node: Node, chat: tuple[Message, ...], shots: Sequence[Shot]) -> tuple[Message, ...]:
    """The chat up to where a row's values could first appear. It may be kept on disk."""
    system, prompt = node.step.system, node.step.prompt
    assert prompt is not None
    if system and system.names - (node.reads.locals & {"format"}):
        return (Message("system", system.head),)
    return (*chat[: bool(system) + 2 * len(shots)], Message("user", prompt.head))


def _raw_prompt(
    examples: Pieces, asked: Pieces, last_text: str, note: str
) -> tuple[str, tuple[tuple[int, int], ...]]:
    """The text, and the spans of it that the pipeline's author wrote."""
    pieces = examples + asked
    if note:  # raw text has no turns, so the question is asked again below the failed try
        question = "".join(text for text, _ in asked)
        pieces += [(f"{_answered(question, last_text)}{note}\n\n", False), *asked]
    spans, length = [], 0
    for text, by_author in pieces:
        if by_author and text:
            spans.append((length, length + len(text)))
        length += len(text)
    return "".join(text for text, _ in pieces), tuple(spans)


def _pieces(shot: Shot) -> Pieces:
    answer = _answered(shot.prompt, shot.reply)
    return (
        [(shot.prompt + answer, True)] if shot.pieces is None else [*shot.pieces, (answer, False)]
    )


def _answered(prompt: str, reply: str) -> str:
    return f"{'' if prompt[-1:].isspace() else ' '}{reply}\n\n"


def _next_example(head: str, shots: Sequence[Shot]) -> str:
    """The shortest text that begins another example and that no example's reply holds."""
    opening = head.lstrip().partition("\n")[0].rstrip()
    marks = [f"\n{opening}", f"\n\n{opening}"] if opening else ["\n\n", "\n\n\n"]
    return next((m for m in marks if not any(m in shot.reply for shot in shots)), marks[-1])
