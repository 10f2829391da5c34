"""The bundled pipelines: what each does with scripted replies, and one run on its real model."""

import json
import re

import pytest

import chainflow
from chainflow.bundled import FOLDER, bundled_names
from chainflow.testing import calls, prompts, run

CHECKED = ["quickstart", "checked_reasoning"]
PLUMS = {"question": "Mo had 41 plums and ate 17. How many are left?"}
RIGHT = "41 - 17 = 24. The answer is 24."
SLIP = "41 - 17 = 34. The answer is 34."
TICKET = {"text": "Order A-123456 lists a pen for $1.10 and ink for $2.20."}


def invoice(order_id="A-123456", total=3.3):
    items = [{"name": "pen", "amount": 1.1}, {"name": "ink", "amount": 2.2}]
    return {"order_id": order_id, "items": items, "total": total}


def read_problems():
    texts = [file.read_text(encoding="utf-8") for file in FOLDER.glob("data/*_problems.jsonl")]
    return [json.loads(line) for text in texts for line in text.splitlines()]


@pytest.mark.parametrize("name", bundled_names())
def test_a_description_fits_one_line(name):
    assert re.fullmatch(r".{10,90}", chainflow.load(name).description)


def test_no_bundled_problem_is_repeated_or_given_away_as_an_example():
    questions = [problem["question"] for problem in read_problems()]
    examples = "".join(f.read_text(encoding="utf-8") for f in FOLDER.glob("data/*.yaml"))
    assert len(set(questions)) == len(questions)
    assert [question for question in questions if question in examples] == []


def test_direct_reads_a_bare_number():
    assert run("direct", PLUMS, {"answer": " 24"}).outputs == {"answer": 24}


def test_zero_shot_cot_extracts_the_answer_from_its_own_working():
    result = run("zero_shot_cot", PLUMS, {"working": "Take 17 from 41.", "answer": " 24"})
    assert result.outputs == {"answer": 24}
    first, second = prompts(result)
    assert second.startswith(f"{first} Take 17 from 41.")


def test_few_shot_cot_is_one_greedy_unchecked_chain():
    result = run("few_shot_cot", PLUMS, {"answer": SLIP})
    assert (result.status, result.outputs) == ("ok", {"answer": 34})
    assert [call.settings.temperature for call in calls(result)] == [0]


@pytest.mark.parametrize("name", ["self_consistency", *CHECKED])
def test_a_vote_starts_from_the_baselines_prompt_and_then_changes_style(name):
    asked = prompts(run(name, PLUMS, {"answer": RIGHT}))
    assert prompts(run("few_shot_cot", PLUMS, {"answer": RIGHT}))[0] in asked
    assert {prompt.split("\n")[-1] for prompt in asked} == {"Answer:", "Story:", "Equation:"}


def test_self_consistency_outvotes_a_slip():
    assert run("self_consistency", PLUMS, {"answer": [SLIP, RIGHT]}).outputs == {"answer": 24}


@pytest.mark.parametrize("name", CHECKED)
@pytest.mark.parametrize(
    "unsound",
    ["The answer is 30.", "41 - 7 = 34. The answer is 34.", "17 - 41 = -24. The answer is -24."],
    ids=["a guess", "a made-up number", "a reversed subtraction"],
)
def test_one_sound_chain_beats_any_number_of_unsound_ones(name, unsound):
    result = run(name, PLUMS, {"answer": [unsound, RIGHT, unsound]})
    assert (result.status, result.outputs) == ("ok", {"answer": 24})


@pytest.mark.parametrize("name", CHECKED)
def test_with_no_sound_chain_there_is_no_answer(name):
    result = run(name, PLUMS, {"answer": "The answer is 30."})
    assert (result.status, result.outputs) == ("failed", {"answer": None})


def test_least_to_most_hands_each_result_to_the_next_part():
    replies = {
        "parts": '["How many in all?", "How many are left?"]',
        "solutions": "7 * 12 = 84.",
    }
    result = run("least_to_most", replies=replies)
    first, second = prompts(result, "solutions")
    assert first.endswith("Known: Nothing yet.\nQ: How many in all?\nA:")
    assert second.endswith("Known: 7 * 12 = 84.\nQ: How many are left?\nA:")
    assert result.outputs == {"answer": 84}


def test_markov_reasoning_seeds_the_final_text_with_its_last_words():
    replies = {"thinking": "First find the total", "answer": "so the answer is 5."}
    result = run("markov_reasoning", PLUMS, replies)
    assert prompts(result, "answer") == ["the total"]
    assert result.outputs == {"answer": 5}


def test_markov_reasoning_concludes_on_its_own_corpus():
    with chainflow.Session() as session:
        results = list(session.map("markov_reasoning", read_problems()))
    assert {result.status for result in results} == {"ok"}


def test_extract_retries_a_value_that_is_not_in_the_text():
    order = {"customer": "Ann Lee", "order_id": "A-123456", "total": 5}
    replies = [json.dumps(order | {"order_id": "A-999999"}), json.dumps(order)]
    result = run("extract", {"text": "ann lee paid $5 for A-123456"}, {"order": replies})
    assert (result.status, result.outputs) == ("ok", {"order": order})
    assert "the order_id is not in the message" in prompts(result)[1]


def test_triage_fits_in_30_lines():
    assert len((FOLDER / "triage.yaml").read_text(encoding="utf-8").splitlines()) <= 30


def test_triage_takes_an_order_only_from_a_billing_ticket():
    assert run("triage", TICKET, {"category": "bug"}).outputs == {
        "category": "bug",
        "invoice": None,
    }
    replies = [json.dumps(invoice("123456")), json.dumps(invoice())]
    result = run("triage", TICKET, {"category": "billing", "invoice": replies})
    assert (result.status, result.outputs["invoice"]) == ("ok", invoice())


def test_triage_flags_a_wrong_total_and_does_not_retry_it():
    result = run("triage", TICKET, {"category": "billing", "invoice": json.dumps(invoice(total=4))})
    assert (result.status, len(calls(result, "invoice"))) == ("flagged", 1)


def test_a_judge_sends_the_draft_back():
    replies = {"draft": ["Go away.", "Sorry, we will look."], "reply.judge": ["no", "yes"]}
    result = run("draft_and_review", replies=replies)
    assert (result.status, result.outputs) == ("ok", {"reply": "Sorry, we will look."})
    assert "should say sorry" in prompts(result, "draft")[1]


def test_a_draft_that_never_passes_is_kept_and_flagged():
    result = run("draft_and_review", replies={"draft": "Go away.", "reply.judge": "no"})
    assert (result.status, result.outputs) == ("flagged", {"reply": "Go away."})


def test_summarize_long_reads_every_piece_and_reduces_every_note():
    paragraphs = [f"Part {n}. " + "More words. " * 25 for n in range(5)]
    replies = {"notes": "A note.", "gist": "it is long."}
    result = run("summarize_long", {"text": "\n\n".join(paragraphs)}, replies)
    assert re.findall(r"Part (\d)", "".join(sorted(prompts(result, "notes")))) == list("01234")
    assert prompts(result, "gist")[0].count("A note.") == 5
    assert result.outputs == {"summary": "In summary, it is long."}


@pytest.mark.parametrize("name", [name for name in bundled_names() if name != "markov_reasoning"])
def test_it_runs_on_the_starter_with_no_inputs(name, starter_session):
    result = starter_session.run(name)
    # Replies vary by CPU, so a check may fail. Nothing may break.
    assert result.status != "error", result.failures
    assert result.usage.output_tokens > 0
    assert not result.ok or any(value is not None for value in result.outputs.values())
    if name in CHECKED:
        assert result.outputs == {"answer": 17 * 24}
