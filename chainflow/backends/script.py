"""`script:FILE`: fixed replies, for testing a pipeline with no model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from chainflow.errors import HintError, ModelError, PipelineError, RequestError
from chainflow.model import Backend, Reply, Request
from chainflow.spec.reader import read_file
from chainflow.values.exact import to_text


class ScriptBackend(Backend):
    """Gives each step its replies in order, anew for each row. The last one repeats.

    A reply is text, a value to write as JSON, or a function from the `Request` to either.
    Tokens are counted as words.
    """

    replaces_every_model = True

    def __init__(self, replies: Mapping[str, Any]) -> None:
        self._replies = {
            step: given if isinstance(given, list) else [given] for step, given in replies.items()
        }

    @classmethod
    def from_file(cls, path: Path) -> "ScriptBackend":
        try:
            document = read_file(path, literal=True)
            if not isinstance(document.data, dict):
                document.report((), "a script maps each step's name to a list of replies")
            if document.mistakes:
                raise PipelineError(document.mistakes)
        except (HintError, PipelineError) as error:
            raise ModelError(f"cannot use the script: {error}") from None
        return cls(document.data)

    async def generate(self, request: Request) -> Reply:
        replies = self._replies_for(request.address.step)
        reply = replies[min(request.turn, len(replies) - 1)]
        whole = to_text(reply(request) if callable(reply) else reply)
        text = request.settings.up_to_stop(whole)
        return Reply(
            text,
            "end" if text == whole else "stop",
            request.as_text(),
            prompt_tokens=len(request.as_text().split()),
            output_tokens=len(text.split()),
        )

    def _replies_for(self, step: str) -> list[Any]:
        """A step of a nested pipeline goes by its dotted path, or by any end of that."""
        parts = step.split(".")
        for start in range(len(parts)):
            if replies := self._replies.get(".".join(parts[start:])):
                return replies
        known = ", ".join(self._replies) or "none"
        raise RequestError(f"the script has no reply for the step '{step}'; it has: {known}")
