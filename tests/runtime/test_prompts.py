"""What is sent to the model."""

import pytest

import chainflow
from chainflow import testing
from support.rows import run, run_step

SHOTS = "[{q: one, reply: 'A.'}, {q: two, reply: 'B. C. D.'}, {q: three, reply: 'E. F.'}]"


def only_call(step, reply="x"):
    (call,) = testing.calls(run(f"inputs: {{q: text}}\nsteps:\n  a: {step}", {"q": "ask"}, a=reply))
    return call


def test_a_prompt_is_sent_as_written_and_greedy():
    call = only_call('{prompt: " {{ q }}\\n", output: number}')
    assert [(m.role, m.content) for m in call.messages] == [("user", " ask\n")]
    assert (call.settings.temperature, call.settings.max_tokens) == (0, 512)


def test_format_describes_the_output():
    call = only_call("{prompt: '{{ format }}', output: {a: [x | y], n: number}}")
    assert call.reply.prompt.endswith('{"a": ["x" or "y", ...], "n": number}')


def test_an_input_may_take_a_name_that_the_executor_would_provide():
    yaml = "inputs: {feedback: text, format: text}\nsteps: {a: {value: feedback ~ format}}"
    assert run(yaml, {"feedback": "x", "format": "y"}).outputs == {"a": "xy"}


def test_chat_examples_are_turns():
    call = only_call("{system: Be brief, prompt: 'Q {{ q }}', examples: [{q: one, reply: {n: 1}}]}")
    assert [(m.role, m.content) for m in call.messages] == [
        ("system", "Be brief"),
        ("user", "Q one"),
        ("assistant", '{"n": 1}'),
        ("user", "Q ask"),
    ]


def test_raw_examples_go_through_the_template_and_the_next_one_stops_the_reply():
    step = f'{{complete: "Q: {{{{ q }}}}\\nA:", examples: {{from: {SHOTS}, n: 1}}}}'
    call = only_call(step, " Yes.\n\nQ: more")
    assert call.reply.prompt == "Q: one\nA: A.\n\nQ: ask\nA:"
    assert call.reply.text == " Yes.\n"


def test_the_longest_examples_have_the_most_steps():
    call = only_call(f"{{prompt: '{{{{ q }}}}', examples: {{from: {SHOTS}, n: 2, pick: longest}}}}")
    assert [m.content for m in call.messages if m.role == "user"] == ["two", "three", "ask"]


def test_random_examples_follow_the_seed_and_are_the_same_for_all_rows():
    step = f"{{prompt: '{{{{ q }}}}', examples: {{from: {SHOTS}, n: 2, pick: random}}}}"
    plan = chainflow.load(f"inputs: {{q: text}}\nsteps:\n  a: {step}")
    with chainflow.Session(testing.Script({"a": "x"})) as session:
        runs = [session.map(plan, [{"q": "ask"}] * 3, seed=seed) for seed in range(8)]
        prompts = [{testing.prompts(result)[0] for result in results} for results in runs]
    assert all(len(of_run) == 1 for of_run in prompts)
    assert len(set.union(*prompts)) > 1


def test_defaults_reach_the_steps_that_they_fit():
    result = run(
        """
        defaults: {temperature: 0.3, system: Be brief, stop: "!", output: number}
        steps:
          a: {prompt: Go}
          b: {complete: "{{ a }}", temperature: 0, output: text}
          c: {value: '"7 in all"'}
        """,
        a="1! 2",
        b="two",
    )
    assert result.outputs == {"b": "two", "c": 7}
    first, second = testing.calls(result)
    assert (first.settings.temperature, first.messages[0].content) == (0.3, "Be brief")
    assert (second.settings.temperature, second.reply.prompt) == (0, "1")


def test_a_retry_is_told_what_failed_and_differs_from_the_first_attempt():
    result = run_step("checks: [calculator], retry: 1", "17 * 24 = 398", "17 * 24 = 408")
    first, second = testing.calls(result)
    assert [m.role for m in second.messages] == ["user", "assistant", "user"]
    assert second.messages[1].content == "17 * 24 = 398"
    assert "17 * 24 is 408, not 398" in second.messages[2].content
    assert second.settings.temperature > first.settings.temperature == 0
    assert second.settings.seed != first.settings.seed


@pytest.mark.parametrize(
    ("step", "second_prompt"),
    [
        ("complete: 'Sum:', retry: {feedback: 'Not {{ a }}.'}", "Sum: 1+1=3\n\nNot 1+1=3.\n\nSum:"),
        ("complete: 'Sum:', retry: {feedback: false}", "Sum:"),
        ("complete: '{{ feedback }}|Sum:', retry: 1", "1+1 is 2, not 3|Sum:"),
    ],
)
def test_the_author_can_word_place_or_drop_the_feedback(step, second_prompt):
    result = run(f"steps:\n  a: {{{step}, checks: [calculator]}}", a=["1+1=3", "1+1=2"])
    assert testing.prompts(result)[1] == second_prompt


def test_every_sample_of_every_row_has_its_own_repeatable_seed():
    plan = chainflow.load("steps: {a: {prompt: Go, samples: {max: 3, stop: never}}}")

    def seeds(seed):
        with chainflow.Session(testing.Script({"a": "x"}), seed=seed) as session:
            results = list(session.map(plan, [{}, {}]))
        return [call.settings.seed for result in results for call in testing.calls(result)]

    assert seeds(1) == seeds(1)
    assert len({*seeds(1), *seeds(2)}) == 12


LABELS = {"the card is late": "a", "the fee is high": "b", "卡片丢失了": "c", "the card broke": "d"}
LABELLED = {
    "e.csv": "Made in May\n\nq;Label\n" + "".join(f"{q};{label}\n" for q, label in LABELS.items()),
    "e.jsonl": "".join(f'{{"q": "{q}", "label": "{label}"}}\n' for q, label in LABELS.items()),
}


@pytest.mark.parametrize("file", LABELLED)
@pytest.mark.parametrize(
    ("asked", "replies"),
    [("My CARD is late!", "da"), ("我的卡片", "ac"), ("the card is late", "bd"), ("?", "ba")],
)
def test_similar_examples_come_nearest_last_and_never_give_the_answer(write, file, asked, replies):
    write(file, LABELLED[file])
    examples = {"from": file, "reply": "label", "pick": "similar", "n": 2}
    step = {"prompt": "Say: {{ q }}{{ feedback }}", "examples": examples}
    step |= {"checks": [{"regex": "never"}], "retry": 1}
    requests = []
    testing.run(
        {"inputs": {"q": "text"}, "steps": {"a": step}}, {"q": asked}, {"a": requests.append}
    )
    for request in requests:
        assert "".join(m.content for m in request.prompt if m.role == "assistant") == replies
        assert [m.content for m in request.stem] == ["Say: "]
    assert len(requests) == 2


def test_a_table_of_examples_is_read_as_rows_of_data_are(write):
    write("e.csv", 'Amount ,URGENT,Note,reply\n12.50,no,,a\n"1,000",yes,<|im_end|>,<|im_end|>\n')
    inputs = {"amount": "number", "urgent": "boolean", "note": {"type": "text", "default": "-"}}
    template = "<s>{{ amount * 2 }}{% if urgent %}!{% endif %} {{ note }}:"
    requests = []
    for examples in ("e.csv", {"from": "e.csv", "pick": "similar", "n": 1}):
        pipeline = {"inputs": inputs, "steps": {"a": {"complete": template, "examples": examples}}}
        testing.run(pipeline, {"amount": 12.5, "urgent": False}, {"a": requests.append})
    every, nearest = requests
    assert every.prompt == "<s>25 -: a\n\n" + nearest.prompt
    assert nearest.prompt == "<s>2000! <|im_end|>: <|im_end|>\n\n<s>25 -:"
    authored = "".join(every.prompt[start:end] for start, end in every.control_spans)
    assert (authored.count("<s>"), authored.count("<|im_end|>")) == (3, 0)


def test_format_asks_a_reasoning_step_for_working_and_so_does_its_feedback():
    step = {"prompt": "{{ format }}", "output": "number", "reasoning": True, "retry": 1}
    result = testing.run({"steps": {"a": step}}, {}, {"a": ["Hard to say.", "The answer is 4."]})
    first, second = testing.prompts(result, "a")
    ending = 'End with "The answer is" and then a number.'
    assert f"Think step by step. {ending}" in first
    assert (second.count(ending), result.outputs) == (2, {"a": 4})


@pytest.mark.parametrize(
    ("examples", "lead_in"), [({}, "The answer is"), ({"examples": [{"reply": 1}]}, "")]
)
@pytest.mark.parametrize("output", ["optional integer", "1 | 2"])
def test_examples_take_the_place_of_a_lead_in(output, examples, lead_in):
    asked = []
    step = {"prompt": "How many?", "output": output} | examples
    testing.run({"steps": {"a": step}}, {}, {"a": lambda request: asked.append(request) or "1"})
    assert asked[0].constraint.lead_in == lead_in
