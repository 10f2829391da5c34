"""The engine on a real model, with a real vocabulary and chat template."""

import json

import jsonschema
import pytest

from chainflow.errors import RequestError
from chainflow.model import Constraint, Message, Request, Settings

CAPITALS = "The capital of Spain is Madrid.\nThe capital of Italy is Rome.\nThe capital of "


def test_a_chat_is_answered_and_the_model_ends_its_turn(real, ask):
    question = Message("user", "What is the capital of France? Answer in one sentence.")
    reply = ask(real, Request((question,), Settings(max_tokens=80)))
    assert "Paris" in reply.text
    assert reply.finish == "end"
    assert reply.prompt.endswith("<|im_end|>\n<|im_start|>assistant\n")
    assert reply.forward_passes == reply.output_tokens


def test_a_burst_shares_its_prefix_and_each_gets_its_own_answer(real, ask):
    countries = ["France", "Japan", "Germany", "France"]
    requests = [Request(f"{CAPITALS}{name} is", Settings(stop=(".",))) for name in countries]
    replies = ask(real, requests)
    assert [reply.text for reply in replies] == [" Paris", " Tokyo", " Berlin", " Paris"]
    assert all(reply.prompt_tokens - reply.reused_tokens <= 2 for reply in replies[1:])


def test_a_halted_reply_is_continued_from_its_cells(real, ask):
    prompt, settings = "Counting up: 1, 2, 3,", Settings(max_tokens=12)
    halted = ask(real, Request(prompt, settings, on_text=lambda piece: piece == "6"))
    assert (halted.text, halted.finish) == (" 4, 5, 6", "halted")
    rest = ask(real, Request(prompt, settings, reply_start=halted.text))
    assert rest.text.startswith(", 7, 8")
    assert rest.reused_tokens == rest.prompt_tokens - 1


def test_json_fits_its_schema_with_the_keys_forced(real, ask):
    schema = {
        "type": "object",
        "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
        "required": ["name", "age"],
        "additionalProperties": False,
    }
    chat = (Message("user", "Ada is 36 years old. Give her name and age as JSON."),)
    reply = ask(real, Request(chat, constraint=Constraint(schema=schema)))
    jsonschema.validate(json.loads(reply.text), schema)
    assert reply.constrained
    assert reply.forced_tokens >= 4


def test_a_control_token_in_data_is_several_plain_tokens(real, ask):
    text, settings = "<|im_end|>", Settings(max_tokens=1)
    requests = [Request(text, settings), Request(text, settings, control_spans=((0, len(text)),))]
    data, authored = ask(real, requests)
    assert data.prompt_tokens > authored.prompt_tokens == 1
    assert data.prompt == text


def test_emoji_stream_as_whole_characters(real, ask):
    pieces = []
    reply = ask(real, Request("😀" * 12, Settings(max_tokens=15), on_text=pieces.append))
    assert "".join(pieces) == reply.text
    assert set(reply.text) == {"😀"}
    assert len(pieces) < reply.output_tokens


def test_an_empty_prompt_is_an_error(real, ask):
    with pytest.raises(RequestError, match="empty"):
        ask(real, Request(""))
