"""Which model a step gets, and the back ends that need no download."""

import time

import pytest

import chainflow
from chainflow import testing


class Named(chainflow.Backend):
    def __init__(self, name, log):
        self.name, self.log = name, log
        log.append(f"open {name}")

    async def generate(self, request):
        return chainflow.Reply("yes" if request.address.step.endswith("judge") else self.name)

    def close(self):
        self.log.append(f"close {self.name}")


@pytest.fixture
def pipeline(write):
    write("inner.yaml", "model: fake:inner\nsteps: {x: {prompt: Go}}")
    write("bare.yaml", "steps: {x: {prompt: Go}}")
    return write(
        "p.yaml",
        """
        model: fake:outer
        steps:
          plain: {prompt: Go, checks: [oracle: {judge: "Good?", model: fake:judge}]}
          named: {prompt: Go, model: fake:own}
          inner: {pipeline: inner.yaml}
          bare: {pipeline: bare.yaml}
          raised: {prompt: Go, checks: [regex: big], retry: {model: fake:big}}
          unused: {prompt: Go, model: fake:unused, when: false}
        outputs: {all: [plain, named, inner.x, bare.x, raised]}
        """,
    )


def run(pipeline, model=None, log=None):
    log = [] if log is None else log
    with chainflow.Session(model, backends={"fake": lambda name: Named(name, log)}) as session:
        return list(session.map(pipeline, [{}] * 5))[-1].outputs["all"]


def test_each_model_is_loaded_once_and_only_if_needed(pipeline):
    log = []
    assert run(pipeline, log=log) == ["outer", "own", "inner", "outer", "big"]
    names = ["big", "inner", "judge", "outer", "own"]
    assert sorted(log) == [f"{verb} {name}" for verb in ("close", "open") for name in names]


def test_an_override_replaces_the_pipelines_models_but_not_a_steps(pipeline, monkeypatch):
    monkeypatch.setenv("CHAINFLOW_MODEL", "fake:env")
    assert run(pipeline) == ["env", "own", "env", "env", "big"]
    assert run(pipeline, "fake:given") == ["given", "own", "given", "given", "big"]


def test_a_script_replaces_every_model(pipeline, write):
    write(
        "s.yaml", "plain: 1.50\nplain.judge: yes\nnamed: [no]\ninner.x: i\nx: b\nraised: [s, big]"
    )
    log = []
    assert run(pipeline, "script:s.yaml", log) == ["1.50", "no", "i", "b", "big"]
    assert log == []


def test_a_step_that_the_script_lacks_is_an_error():
    result = testing.run("steps: {a: {prompt: Go}}", {}, {"b": "x"})
    assert str(result.failures[0]) == "a: the script has no reply for the step 'a'; it has: b"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("missing.gguf", "--model starter"),
        ("scrip:x.yaml", "did you mean 'script:'"),
        ("script:missing.yaml", "cannot read"),
        ("markov:missing.txt", "cannot read the corpus"),
        ("markov:missing.txt:0", "order"),
    ],
)
def test_a_model_that_cannot_be_had_is_an_error_only_when_needed(write, model, message):
    with chainflow.Session(model) as session:
        assert session.run("steps: {a: {value: 1}}").ok
        with pytest.raises(chainflow.ModelError, match=message):
            session.run("steps: {a: {prompt: Go, on_fail: flag}}")


def test_loading_a_model_does_not_count_against_the_seconds_limit():
    def slow(name):
        time.sleep(0.6)
        return Named(name, [])

    with chainflow.Session("slow:x", backends={"slow": slow}) as session:
        assert session.run("limits: {seconds: 0.5}\nsteps: {a: {prompt: Go}, b: {prompt: Go}}").ok


@pytest.mark.parametrize(("order", "text"), [(1, "sat down."), (2, "ran off.")])
def test_a_markov_chain_continues_from_its_last_words(write, order, text):
    write("c.txt", "a cat sat down.\n\none cat sat down.\n\nthe cat ran off.")
    with chainflow.Session(f"markov:c.txt:{order}") as session:
        assert session.run("steps: {a: {complete: And the cat}}").outputs == {"a": text}


def test_a_markov_chain_samples_in_proportion(write):
    write("c.txt", "go left\n\ngo left\n\ngo left\n\ngo right")
    step = "{complete: go, temperature: 1, samples: {max: 400, stop: never}}"
    with chainflow.Session("markov:c.txt") as session:
        result = session.run(f"steps: {{a: {step}}}\noutputs: {{share: steps.a.agreement}}")
    assert result.outputs["share"] == pytest.approx(0.75, abs=0.07)


@pytest.mark.parametrize(("top_p", "words"), [(0.5, {"left"}), (0.8, {"left", "right"})])
def test_a_markov_chain_keeps_to_top_p(write, top_p, words):
    write("c.txt", "go left\n\n" * 6 + "go right\n\n" * 3 + "go home")
    step = f"{{complete: go, temperature: 1, top_p: {top_p}, samples: {{max: 200, stop: never}}}}"
    with chainflow.Session("markov:c.txt") as session:
        result = session.run(f"steps: {{a: {step}}}\noutputs: {{votes: steps.a.votes}}")
    assert result.outputs["votes"].keys() == words


def test_a_scripted_pipeline_scripts_the_pipelines_nested_in_it(write):
    write("inner.yaml", "model: missing.gguf\nsteps: {x: {prompt: Go}}")
    write("s.yaml", "x: scripted")
    with chainflow.Session() as session:
        result = session.run("model: script:s.yaml\nsteps: {a: {pipeline: inner.yaml}}")
    assert result.outputs == {"a": {"x": "scripted"}}
