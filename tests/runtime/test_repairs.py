"""A slip is put right while the model writes, and the rest of the chain builds on that."""

import re

import pytest

import chainflow
from chainflow import testing
from chainflow.events import Token

PIPELINE = """
steps:
  a: {prompt: Go, reasoning: true, output: number, checks: [calculator: {repair: true}], %s}
"""


class BadAtTimes(chainflow.Backend):
    """Multiplies wrongly, and then trusts the last number that it sees."""

    continues = True

    def __init__(self, streams):
        self.streams = streams

    async def generate(self, request):
        start = request.reply_start
        last = re.findall(r"\d+", start)[-1] if start else "398"
        words = [] if start else ["17", " *", " 24", " =", " 398"]
        words += [".", "\n", "The", " answer", " is", f" {last}", "."]
        for count in range(1, len(words) + 1):
            halted = self.streams and request.on_text(words[count - 1])
            if halted or count == request.settings.max_tokens:
                text = "".join(words[:count])
                return chainflow.Reply(text, "halted" if halted else "length", output_tokens=count)
        return chainflow.Reply("".join(words), output_tokens=len(words))


@pytest.mark.parametrize("streams", [True, False])
def test_the_right_result_is_written_in_and_the_trace_shows_it(streams):
    with chainflow.Session(BadAtTimes(streams)) as session:
        *events, result = session.stream(PIPELINE % "")
    (call,) = testing.calls(result)
    assert (result.status, result.outputs) == ("ok", {"a": 408})
    assert call.reply.text == "17 * 24 = 408.\nThe answer is 408."
    assert [(r.start, r.text) for r in call.repairs] == [(10, "408")]
    streamed = ""
    for token in (event for event in events if isinstance(event, Token)):
        streamed = streamed[: token.offset] + token.text
    assert streamed == call.reply.text


def test_repairs_do_not_stretch_max_tokens():
    with chainflow.Session(BadAtTimes(streams=True)) as session:
        result = session.run(PIPELINE % "max_tokens: 9")
    assert (result.failures[0].check, result.usage.output_tokens) == ("max_tokens", 9)
