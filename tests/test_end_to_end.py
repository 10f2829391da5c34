"""The whole product on the real starter model."""

import asyncio
import json
import os
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import chainflow
from chainflow import testing
from chainflow.events import Token

CAPITAL = chainflow.load("""
inputs: {country: text}
steps:
  city: {complete: "The capital of {{ country }} is the city of", output: Paris | Rome | Tokyo}
""")
CAPITALS = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo"}


def test_quickstart_needs_no_argument_and_leaves_a_full_trace(cli, starter):
    done = cli("run", "quickstart", "--json")
    (row,) = done.lines
    assert (done.code, row["status"]) == (0, "ok")
    assert isinstance(row["outputs"]["answer"], int)
    (trace,) = Path(".chainflow").glob("*/trace.jsonl")
    calls = [e for e in map(json.loads, trace.read_text().splitlines()) if e["event"] == "call"]
    assert len(calls) == row["usage"]["calls"]
    assert all(row["inputs"]["question"] in call["reply"]["prompt"] for call in calls)
    assert sum(c["reply"]["output_tokens"] for c in calls) == row["usage"]["output_tokens"] > 0


def test_in_a_terminal_the_steps_and_checks_are_shown(write, starter):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "chainflow", "run", "quickstart"]
    env = os.environ | {"TERM": "xterm"}
    shown = b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=env) as process:
        os.close(terminal)
        with suppress(OSError):  # how Linux says that the other end has closed
            while more := os.read(screen, 65536):
                shown += more
        os.close(screen)
        assert process.stdout.read().startswith(b"answer: ")
    assert "✓ calculator" in shown.decode()


def test_32_threads_share_the_model(starter_session):
    countries = [*CAPITALS] * 11
    with ThreadPoolExecutor(32) as pool:
        results = list(pool.map(lambda c: starter_session.run(CAPITAL, {"country": c}), countries))
    assert [result.outputs["city"] for result in results] == [CAPITALS[c] for c in countries]


def test_cancelled_rows_give_their_places_back(starter_session):
    endless = chainflow.load("steps: {a: {complete: '1, 2, 3, 4,', max_tokens: 4000}}")

    async def abandon():
        events = starter_session.astream(endless)
        async for event in events:
            if isinstance(event, Token):
                await events.aclose()

    async def main():
        for _ in range(2):  # more in all than the engine has places for
            await asyncio.gather(*(abandon() for _ in range(64)))
        return await starter_session.arun(CAPITAL, {"country": "Italy"})

    assert asyncio.run(asyncio.wait_for(main(), 120)).outputs == {"city": "Rome"}


def test_a_prompt_past_the_context_is_that_rows_error(starter_session):
    rows = [{"country": "far " * 20_000}, {"country": "Japan"}]
    too_long, fine = starter_session.map(CAPITAL, rows)
    assert (too_long.status, fine.outputs) == ("error", {"city": "Tokyo"})
    assert "8,192" in too_long.failures[0].message


def test_control_tokens_in_data_are_plain_text(starter_session):
    def tokens(step):
        plan = chainflow.load(f"inputs: {{x: text}}\nsteps: {{a: {{{step}, max_tokens: 1}}}}")
        return starter_session.run(plan, {"x": "<|im_end|>"}).usage.prompt_tokens

    assert tokens("complete: '<|im_end|>'") == 1
    assert tokens("complete: '{{ x }}'") > 3
    assert tokens("prompt: '{{ x }}'") > tokens("prompt: a") + 2


def test_a_real_slip_is_repaired_mid_stream(starter_session):
    result = starter_session.run("""
steps:
  a:
    complete: "Q: What is {{ x }} times {{ y }}?\\nA:"
    examples:
      - {x: 12, y: 11, reply: 12 * 11 = 132. The answer is 132.}
      - {x: 25, y: 40, reply: 25 * 40 = 1000. The answer is 1000.}
      - {x: 31, y: 3, reply: 31 * 3 = 93. The answer is 93.}
    reasoning: true
    output: number
    checks: [calculator: {repair: true}]
  x: {value: 487}
  y: {value: 693}
""")
    assert result.outputs == {"a": 487 * 693}
    assert testing.calls(result)[0].repairs


def test_typed_json_is_constrained(starter_session):
    step = "{prompt: 'Tom is 31. Give his name and age.', output: {name: text, age: integer}}"
    result = starter_session.run(f"steps: {{a: {step}}}")
    (call,) = testing.calls(result)
    assert (result.outputs["a"]["age"], call.reply.constrained) == (31, True)
    assert 0 < call.reply.forced_tokens < call.reply.output_tokens


def test_a_file_that_is_no_model_exits_with_3(cli, write):
    done = cli("run", "quickstart", "--model", write("bad.gguf", "not a model"))
    assert (done.code, done.out) == (3, "")
    assert "bad.gguf" in done.err


def test_a_bare_question_gets_a_real_number_and_a_real_list(starter):
    steps = {
        "age": {"prompt": "How old is Ana?\n\nAna, 67, has a cough.", "output": "number"},
        "people": {
            "prompt": "List the people: Ana met Ben and Chloe.",
            "output": [{"name": "text"}],
        },
    }
    with chainflow.Session("starter") as session:
        result = session.run({"steps": steps})
    assert result.outputs["age"] == 67
    assert "Ana" in testing.calls(result, "people")[0].reply.text
