import asyncio
from dataclasses import replace

import pytest

import chainflow
from chainflow.replay import Replay
from chainflow.testing import Script

PIPELINE = """
steps:
  a: {prompt: "17 * 24?", reasoning: true, output: number, checks: [calculator]}
  other: {prompt: "Hello", samples: 3}
  b: {prompt: "{{ steps.a.text }} Add 2.", output: integer}
  c: {value: a + b}
"""
REPLIES = {"a": "17 * 24 = 408", "other": "Hi", "b": "410"}


def record(pipeline, model=None, rows=({},)):
    with chainflow.Session(model or Script(REPLIES), seed=5, trace_dir=".chainflow") as session:
        return list(session.map(pipeline, rows))


def replay(*arguments, model=None, **options):
    with chainflow.Session(model, trace_dir=".chainflow") as session:
        return list(Replay(*arguments, **options).rows(session))


def assert_exact():
    for row in replay():
        assert replace(row.after.usage, seconds=0) == replace(row.before.usage, seconds=0)
        assert replace(row.after, usage=None) == replace(row.before, usage=None)
        assert (row.made, row.changes) == (0, [])


@pytest.fixture
def file(write):
    path = write("p.yaml", PIPELINE)
    record(path)
    return path


def test_an_unchanged_run_and_its_replay_need_no_model(file, monkeypatch):
    monkeypatch.setenv("CHAINFLOW_MODEL", "missing.gguf")
    assert_exact()
    assert_exact()
    file.unlink()
    assert "is gone" in Replay().notes[0]
    assert_exact()


class Slow(chainflow.Backend):
    """Waits for as many hundredths of a second as the prompt begins with."""

    async def generate(self, request):
        if request.as_text() == "long":
            raise chainflow.RequestError("the prompt is past the context")
        await asyncio.sleep(int(request.as_text().split()[0]) / 100)
        return chainflow.Reply("x", output_tokens=3)


BRANCHES = "steps:\n  a: {prompt: '%s', %s}\n  b: {prompt: '%s'}\n  c: {prompt: '0 {{ b }}'}\n"
FAILS = "checks: [regex: y]"


@pytest.mark.parametrize(
    "pipeline",
    [
        BRANCHES % (8, FAILS, 0) + "  d: {prompt: '0 {{ c }}'}",
        BRANCHES % (0, "retry: 3, " + FAILS, 8),
        BRANCHES % (8, "", 0) + "  d: {prompt: '0 {{ a }}'}\nlimits: {calls: 3}",
        BRANCHES % (8, "", 0) + "limits: {tokens: 4}",
        BRANCHES % (500, "", 0) + "limits: {seconds: 0.05}",
        BRANCHES % ("long", "", 0),
    ],
    ids=["fails late", "fails early", "calls", "tokens", "seconds", "context"],
)
def test_what_timing_or_a_back_end_decided_replays_exactly(write, pipeline):
    assert record(pipeline, Slow())[0].failed
    assert_exact()


class Counter(chainflow.Backend):
    async def generate(self, request):
        words = ["one", "two", "three", "four", "five"][: request.settings.max_tokens]
        finish = "end" if len(words) == 5 else "length"
        return chainflow.Reply(" ".join(words), finish, output_tokens=len(words))


def test_a_reply_that_a_limit_cut_short_is_made_anew_once_the_limit_is_raised(write):
    steps = "steps: {a: {prompt: Count, max_tokens: 50}}\n"
    assert record(write("p.yaml", steps + "limits: {tokens: 2}"), Counter())[0].failed
    assert_exact()
    write("p.yaml", steps)
    [row] = replay(model=Counter())
    assert row.after.outputs == {"a": "one two three four five"}


def test_a_check_that_now_judges_otherwise_is_not_hidden_by_the_record(write):
    verdicts = [False]
    pipeline = "steps: {a: {prompt: x, checks: [oracle: {python: judge}]}}"
    plan = chainflow.load(pipeline, functions={"judge": lambda _: verdicts[-1]})
    record(plan)
    verdicts.append(True)
    assert replay(pipeline=plan)[0].after.ok


def test_an_edit_makes_only_the_calls_that_it_changes(file):
    file.write_text(PIPELINE.replace("Add 2", "Add 3"))
    assert Replay().notes == ["p has changed since the run"]
    [row] = replay(model=Script({"b": "411"}))
    assert (row.made, row.changes) == (1, ["b: 410 -> 411", "c: 818 -> 819"])


def test_a_gap_left_by_an_offline_replay_is_filled_by_the_next(file):
    file.write_text(PIPELINE.replace("Add 2", "Add 3"))
    assert "offline" in replay(offline=True)[0].after.failures[0].message
    assert replay(model=Script({"b": "411"}))[0].after.outputs["c"] == 819


def test_a_back_end_from_python_is_not_swapped_for_another_model(file):
    with pytest.raises(chainflow.ModelError, match="given in Python"):
        replay(values={"a": "5"})


def test_a_text_that_is_set_flows_on_and_its_checks_only_flag(file):
    model = Script({"b": lambda request: 400 if "398" in request.as_text() else 0})
    [row] = replay(values={"a": "17 * 24 = 398"}, model=model)
    assert (row.after.status, row.after.outputs["c"], row.made) == ("flagged", 798, 1)
    assert_exact()


def test_each_set_starts_from_the_original_run(file):
    replay(values={"a": "1"}, model=Script(REPLIES))
    [row] = replay(values={"b": 2}, offline=True)
    assert row.after.outputs["c"] == 410


@pytest.mark.parametrize(
    ("values", "message"),
    [({"othr": "x"}, "did you mean 'other'"), ({"b": "2.5"}, "set 'b'"), ({"a": "?"}, "no answer")],
)
def test_a_value_that_does_not_fit_is_refused(file, values, message):
    with pytest.raises(chainflow.InputError, match=message):
        Replay(values=values)


@pytest.mark.parametrize(
    ("step", "text", "value"),
    [
        ("{value: 1}", "42", 42),
        ("{value: \"'x'\"}", "42", "42"),
        ("{value: item, for_each: [1], output: number}", "[2, 3]", [2, 3]),
        ("{value: 1, when: false}", '{"k": 1}', {"k": 1}),
    ],
)
def test_a_value_takes_the_type_of_its_step(write, step, text, value):
    record(f"steps:\n  a: {step}\n  b: {{value: a}}")
    assert replay(values={"a": text})[0].after.outputs == {"b": value}


def test_a_step_inside_a_nested_pipeline_can_be_set(write):
    write("in.yaml", "steps: {x: {value: 1}, y: {value: x + 1}}")
    record("steps: {a: {pipeline: in.yaml}}")
    assert replay(values={"a.x": 5})[0].after.outputs == {"a": {"y": 6}}


@pytest.mark.parametrize(("pure", "calls"), [("false", [1]), ("true", [1, 2])])
def test_only_a_pure_function_is_called_anew(write, pure, calls):
    seen = []
    pipeline = f"steps: {{a: {{value: 1}}, b: {{python: note, with: {{n: a}}, pure: {pure}}}}}"
    plan = chainflow.load(pipeline, functions={"note": lambda n: seen.append(n)})
    record(plan)
    replay(pipeline=plan)
    [row] = replay(pipeline=plan, values={"a": 2})
    assert seen == calls
    assert row.after.ok or "pure: true" in row.after.failures[0].message


def test_settings_given_at_load_are_kept(file):
    record(chainflow.load(file, settings={"other.samples": 5}))
    assert Replay().notes == []
    assert_exact()


def test_a_row_that_could_not_be_read_stays_an_error(file):
    record(file, rows=[chainflow.InputError("line 1 is not JSON"), {}])
    assert [row.after.status for row in replay(values={"b": 1})] == ["error", "ok"]


def test_an_unreadable_row_of_an_evaluation_stays_an_error(cli, write):
    write("p.yaml", "inputs: {n: {type: number, default: 1}}\nsteps: {a: {value: n}}")
    write("rows.jsonl", 'not JSON\n{"n": 2, "gold": 2}\n')
    assert "trace of p: .chainflow/" in cli("eval", "p.yaml", "--data", "rows.jsonl").err
    replayed = cli("replay", "--set", "a=2", "--json")
    assert [row["status"] for row in replayed.lines] == ["error", "ok"]
