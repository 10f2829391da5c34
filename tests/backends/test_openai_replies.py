"""What is sent to a server that works, and what is made of its answers."""

import asyncio
import threading
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import chainflow
from chainflow.backends.openai.reading import Listener
from chainflow.model import Constraint, Message, Request, Settings
from support.openai_server import knows_only, refuses, says

CHAT = Request((Message("user", "Hi"),))
CORE = ("model", "messages", "prompt", "stream", "max_tokens", "temperature", "top_p")
TYPED = {"steps": {"a": {"prompt": "Hi", "output": {"n": "integer"}}}}
CHECKED = "steps:\n  a: {%s: 'Sum:', checks: [calculator: {repair: true}]}"


def run(pipeline):
    with chainflow.Session("openai:m") as session:
        return session.run(chainflow.load(pipeline))


@pytest.mark.parametrize("blank", [(), (" ",)])
def test_raw_text_that_gets_a_blank_reply_is_asked_for_once_more(server, ask, blank):
    server.answers, heard = [says(*blank), says(" ", "Hi")], []
    assert ask(Request("Say:", on_text=heard.append)).text == "".join(heard) == " Hi"
    first, second = (sent.body for sent in server.received)
    assert second.pop("min_tokens") > 0
    assert second.pop("grammar")
    assert second == first


def test_a_refusal_to_write_something_costs_later_requests_nothing(server, connect):
    server.answers = [says(), refuses(400, "Bad request"), says("Hi")]
    model = connect()
    assert [asyncio.run(model.generate(Request("Say:"))).text for _ in "ab"] == ["", "Hi"]
    assert server.received[2].body == server.received[0].body


@pytest.mark.parametrize("request_", [CHAT, Request("Sum:", reply_start=" 1 + 1 = 2")])
def test_other_replies_may_be_empty(server, ask, request_):
    server.answers = [says(), says("Hi")]
    assert (ask(request_).text, len(server.received)) == ("", 1)


def test_every_sampling_value_is_sent(server, ask, key):
    ask(replace(CHAT, settings=Settings(0.5, 0.9, 7, 20, ("END",), seed=3)))
    (sent,) = server.received
    assert (sent.path, sent.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {key}")
    chosen = {"temperature": 0.5, "top_p": 0.9, "top_k": 7, "max_tokens": 20, "stop": ["END"]}
    unchosen = {"seed": 3, "min_p": 0, "repeat_penalty": 1, "reasoning_effort": "none"}
    assert (chosen | unchosen).items() <= sent.body.items()


def test_token_counts_are_the_servers_or_else_the_pieces(server, ask):
    usage = {"prompt_tokens": 9, "completion_tokens": 4}
    usage["prompt_tokens_details"] = {"cached_tokens": 5}
    server.answers = [says("a", extra={"choices": [], "usage": usage}), says("a", "b")]
    counted, uncounted = ask(CHAT), ask(CHAT)
    assert (counted.prompt_tokens, counted.reused_tokens, counted.output_tokens) == (9, 5, 4)
    assert (uncounted.prompt_tokens, uncounted.output_tokens) == (0, 2)


def test_a_server_need_not_stream(server, ask):
    whole = {"choices": [{"message": {"content": "All of it"}, "finish_reason": "stop"}]}
    server.answers = [lambda exchange: exchange.send(200, whole)]
    assert ask(CHAT).text == "All of it"


def test_a_stream_left_open_after_its_end_is_not_waited_for(server, ask):
    server.answers = [says("Hello", extra="[DONE]", then="hang")]
    assert ask(CHAT).text == "Hello"


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_is_kept_as_thinking_where_stop_strings_do_not_count(server, ask, field):
    server.answers = [says({field: "Hm."}, {field: " So."}, "Yes. And")]
    reply = ask(replace(CHAT, settings=Settings(stop=(".",), thinking=True)))
    assert reply.text == "<think>Hm. So.</think>Yes"
    assert "stop" not in server.received[0].body


def test_a_stop_string_that_the_server_ignores_ends_the_reply_and_the_connection(server, ask):
    server.answers = [says("one E", "N", "D two", finish=None, then="hang")]
    heard = []
    reply = ask(replace(CHAT, settings=Settings(stop=("END",)), on_text=heard.append))
    assert (reply.text, reply.finish, heard) == ("one ", "stop", ["one "])
    assert server.hung_up.wait(10)


def test_a_server_that_ignores_max_tokens_is_cut_off(server, ask):
    server.answers = [says(*["word " * 20] * 9, finish=None, then="hang")]
    assert ask(replace(CHAT, settings=Settings(max_tokens=2))).finish == "length"


@pytest.mark.parametrize(("line", "text"), [(" 42", " 42"), (" 42 or", " 42 or\n43")])
def test_raw_text_ends_with_a_line_that_is_all_that_was_asked_for(server, ask, line, text):
    server.answers = [says(line, "\n", "43")]
    assert ask(Request("A:", constraint=Constraint(pattern=" ?[0-9]+"))).text == text


@pytest.mark.parametrize("token", ["<|im_end|>", "</s>", "[INST]", "<end_of_turn>", "<｜User｜>"])
def test_only_the_author_can_spell_a_control_token(server, ask, token):
    ask(Request(f"{token} a < b[0] {token}", control_spans=((0, len(token)),)))
    ask(Request((Message("user", f"{token}\ud800"),)))
    raw, chat = (sent.body for sent in server.received)
    defused = f"{token[0]}\u200b{token[1:]}"
    assert raw["prompt"] == f"{token} a < b[0] {defused}"
    assert chat["messages"][0]["content"] == f"{defused}\ufffd"


@pytest.mark.parametrize("complaint", ["Unknown parameter: '{}'.", "Bad request"])
def test_fields_that_a_service_refuses_are_left_out_from_then_on(server, ask, complaint):
    server.answers = [knows_only(*CORE, complaint=complaint)]
    assert ask(CHAT).text == "Hello"
    server.received.clear()
    assert ask(replace(CHAT, settings=Settings(seed=1))).text == "Hello"
    assert len(server.received) == 1


def test_max_tokens_takes_its_newer_name_when_asked_to(server, ask):
    complaint = "'max_tokens' is not supported. Use 'max_completion_tokens' instead."
    server.answers = [refuses(400, complaint), says("Hello")]
    ask(CHAT)
    assert server.received[1].body["max_completion_tokens"] == 512
    assert "max_tokens" not in server.received[1].body


def test_a_sampling_value_that_the_author_chose_is_never_left_out(server, ask):
    server.answers = [knows_only(*CORE)]
    ask(CHAT)
    with pytest.raises(chainflow.RequestError, match="top_k"):
        ask(replace(CHAT, settings=Settings(top_k=5)))


def test_a_request_that_is_refused_in_any_form_does_not_weaken_the_next(server, ask):
    server.answers = [refuses(400, "flagged by the content policy")]
    with pytest.raises(chainflow.RequestError, match="content policy"):
        ask(CHAT)
    server.answers = [says("Hello")]
    ask(CHAT)
    assert server.received[-1].body == server.received[0].body


@pytest.mark.parametrize("status", [400, 422, 500])
def test_a_refused_schema_is_dropped_and_others_are_still_sent(server, ask, status):
    server.answers = [refuses(status, "Invalid schema for response_format"), says("[]")]
    listed, other = (replace(CHAT, constraint=Constraint(schema={"type": t})) for t in "ab")
    replies = [ask(listed), ask(listed), ask(other)]
    assert ["response_format" in sent.body for sent in server.received] == [1, 0, 0, 1]
    assert ["Invalid schema" in reply.fallback for reply in replies] == [1, 1, 0]
    assert not any(reply.constrained for reply in replies)


def test_a_schema_that_is_silently_ignored_is_checked_and_retried(server):
    server.answers = [says("Sure!"), says('{"n": 3}')]
    assert run(TYPED).outputs == {"a": {"n": 3}}
    assert server.received[0].body["response_format"]["json_schema"]["schema"]["required"] == ["n"]


@pytest.mark.parametrize(
    ("output", "grammar"),
    [("c++ | 3.x", 'root ::= " "? ("3.x" | "C++" | "c++")'), ("a | ab", None), ("number", None)],
)
def test_a_grammar_is_sent_only_where_masking_cannot_change_an_answer(server, output, grammar):
    run({"steps": {"a": {"prompt": "Hi", "output": output}}})
    assert server.received[0].body.get("grammar") == grammar


def test_a_real_server_follows_the_grammar_of_a_choice(real_url, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", real_url)
    result = run({"steps": {"a": {"prompt": "Hi", "output": "plum | c++", "max_tokens": 8}}})
    assert result.outputs["a"] in ("plum", "c++")


def test_a_real_server_that_takes_no_schema_still_answers(real_url, connect):
    request = replace(CHAT, settings=Settings(max_tokens=2), constraint=Constraint(schema={}))
    reply = asyncio.run(connect(OPENAI_BASE_URL=real_url).generate(request))
    assert reply.text
    assert "refused the schema" in reply.fallback


def test_raw_text_is_repaired_in_place_on_a_server_that_continues_it(server):
    server.owner = "llamacpp"
    server.answers = [says(" 17 * 24 = 398", " rolls", " in all"), says(" rolls.")]
    assert run(CHECKED % "complete").outputs == {"a": "17 * 24 = 408 rolls."}
    assert server.received[1].body["prompt"] == "Sum: 17 * 24 = 408"


@pytest.mark.parametrize(("owner", "kind"), [("library", "complete"), ("llamacpp", "prompt")])
def test_elsewhere_a_slip_is_put_right_by_feedback(server, owner, kind):
    server.owner = owner
    server.answers = [says("17 * 24 = 398", " rolls"), says("So 17 * 24 = 408")]
    assert run(CHECKED % kind).outputs == {"a": "So 17 * 24 = 408"}


def test_no_more_requests_are_open_than_allowed(server, connect):
    together, running, counts = threading.Barrier(3, timeout=10), set(), []

    def answer(exchange):
        running.add(exchange)
        together.wait()
        counts.append(len(running))
        together.wait()
        running.remove(exchange)
        says("Hello")(exchange)

    async def ask_all(model):
        await asyncio.gather(*(model.generate(CHAT) for _ in range(12)))

    server.answers = [answer]
    asyncio.run(ask_all(connect(CHAINFLOW_SERVER_CONCURRENCY=3)))
    assert counts == [3] * 12


@pytest.mark.parametrize(
    ("how", "raised"), [("cancel", asyncio.CancelledError), ("close", chainflow.ModelError)]
)
def test_cancelling_or_closing_hangs_up_quietly(server, connect, caplog, how, raised):
    server.answers = [says("Hel", finish=None, then="hang")]
    model, started = connect(), threading.Event()

    async def interrupt():
        task = asyncio.create_task(model.generate(replace(CHAT, on_text=lambda _: started.set())))
        await asyncio.to_thread(started.wait, 10)
        task.cancel() if how == "cancel" else model.close()
        await task

    with pytest.raises(raised):
        asyncio.run(interrupt())
    assert server.hung_up.wait(10)
    model.close()
    with pytest.raises(chainflow.ModelError, match="closed"):
        asyncio.run(model.generate(CHAT))
    assert not caplog.text


@given(st.lists(st.lists(st.text("ab", max_size=3), max_size=5), min_size=1, max_size=4))
def test_a_listener_hears_the_start_of_one_try_and_nothing_twice(tries):
    heard = []
    listener = Listener(heard.append)
    for pieces in tries:
        listener.rewind()
        for piece in pieces:
            listener.tell(piece)
    texts = ["".join(pieces) for pieces in tries]
    assert "".join(heard) in texts
    if all(max(texts, key=len).startswith(text) for text in texts):
        assert "".join(heard) == max(texts, key=len)
