import asyncio
import json
import subprocess
import sys
import threading

import pytest
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode, get_current_span

import chainflow
from chainflow.telemetry import Telemetry
from chainflow.testing import Script

ASK = "inputs: {q: text}\nsteps:\n  a: {prompt: '{{ q }}'}"


class Collector(SpanProcessor):
    def __init__(self):
        self.started = 0
        self.exporter = InMemorySpanExporter()
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(self)
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.host = self.provider.get_tracer("host").start_as_current_span

    def on_start(self, span, parent_context=None):
        self.started += 1

    def session(self, model, content=False, **options):
        observer = Telemetry(self.provider, content=content)
        return chainflow.Session(model, observer=observer, **options)

    @property
    def spans(self):
        spans = self.exporter.get_finished_spans()
        assert len(spans) == self.started, "a span was left open"
        return spans

    def named(self, start):
        return [span for span in self.spans if span.name.startswith(start)]

    def line(self, span):
        """The span's ancestors, outermost first, and the span."""
        by_id = {other.context.span_id: other for other in self.spans}
        return [*self.line(by_id[span.parent.span_id]), span] if span.parent else [span]

    def path(self, span):
        return " > ".join(each.name for each in self.line(span))


class Echo(chainflow.Backend):
    """Repeats the prompt, but never answers "wait"."""

    def __init__(self):
        self.waiting = threading.Event()

    async def generate(self, request):
        text = request.as_text()
        if text == "wait":
            self.waiting.set()
            await asyncio.Event().wait()
        await asyncio.sleep(0.001)
        return chainflow.Reply(text, prompt=text, prompt_tokens=7, reused_tokens=5, output_tokens=2)


@pytest.fixture
def otel():
    return Collector()


async def drain(items):
    return [item async for item in items]


@pytest.mark.parametrize(
    "call",
    [
        lambda session, plan: session.run(plan, {"q": "x"}),
        lambda session, plan: list(session.map(plan, [{"q": "x"}])),
        lambda session, plan: list(session.stream(plan, {"q": "x"})),
        lambda session, plan: asyncio.run(session.arun(plan, {"q": "x"})),
        lambda session, plan: asyncio.run(drain(session.amap(plan, [{"q": "x"}]))),
        lambda session, plan: asyncio.run(drain(session.astream(plan, {"q": "x"}))),
    ],
    ids=["run", "map", "stream", "arun", "amap", "astream"],
)
def test_every_kind_of_call_nests_under_the_hosts_span(otel, write, call):
    with otel.session(Echo()) as session, otel.host("request") as host:
        call(session, write("ask.yaml", ASK))
        assert get_current_span() is host
    [chat] = otel.named("chat")
    assert otel.path(chat) == "request > run ask > invoke_workflow ask > step a > chat Echo"
    assert all(span.status.is_ok for span in otel.spans)
    step = otel.line(chat)[-2]
    assert step.start_time < chat.end_time <= step.end_time
    assert chat.end_time - chat.start_time >= 1_000_000


def test_a_call_follows_the_genai_conventions(otel):
    pipeline = "steps:\n  a: {complete: Hi, model: 'openai:m', max_tokens: 9, top_k: 4}"
    with otel.session(None, backends={"openai": lambda name: Echo()}) as session:
        session.run(pipeline)
    [span] = otel.named("text_completion m")
    assert span.kind == SpanKind.CLIENT
    assert span.attributes.items() >= {
        ("gen_ai.operation.name", "text_completion"),
        ("gen_ai.provider.name", "openai"),
        ("gen_ai.request.model", "m"),
        ("gen_ai.request.max_tokens", 9),
        ("gen_ai.request.top_k", 4),
        ("gen_ai.response.finish_reasons", ("stop",)),
        ("gen_ai.usage.input_tokens", 7),
        ("gen_ai.usage.cache_read.input_tokens", 5),
        ("gen_ai.usage.output_tokens", 2),
    }


def test_concurrent_runs_and_rows_keep_their_own_parents(otel):
    async def request(session, name):
        with otel.host(name):
            await drain(session.amap(ASK, [{"q": f"{name} {row}"} for row in range(5)]))

    async def serve(session):
        await asyncio.gather(*(request(session, name) for name in "abcd"))

    with otel.session(Echo(), content=True) as session:
        asyncio.run(serve(session))
    assert len(otel.named("chat")) == 20
    for chat in otel.named("chat"):
        host, _, row, _, _ = otel.line(chat)
        text = f"{host.name} {row.attributes['chainflow.row']}"
        assert json.loads(chat.attributes["gen_ai.input.messages"]) == [
            {"role": "user", "parts": [{"type": "text", "content": text}]}
        ]


def test_retries_votes_judges_and_nested_steps_find_their_attempt(otel, write):
    write("inner.yaml", "steps:\n  b: {prompt: B, samples: 2, checks: [oracle: {judge: Good}]}")
    outer = """
        steps:
          a: {prompt: A, checks: [regex: good], retry: 1}
          each: {pipeline: inner.yaml, for_each: "[1, 2]"}
          never: {prompt: N, when: "false"}
          after: {prompt: "{{ never }}"}
    """
    with otel.session(Script({"a": ["bad", "good"], "b": "x", "b.judge": "yes"})) as session:
        assert session.run(write("outer.yaml", outer)).ok
    first, second = (span for span in otel.spans if span.name == "step a")
    assert (first.attributes["error.type"], second.status.is_ok) == ("regex", True)
    nested = [otel.line(chat) for chat in otel.named("chat") if "step each" in otel.path(chat)]
    assert {(line[2].name, line[3].name) for line in nested} == {("step each", "step each.b")}
    assert sorted(line[2].attributes["chainflow.item"] for line in nested) == [0] * 4 + [1] * 4
    assert [span.attributes["chainflow.action"] for span in otel.named("step after")] == ["skip"]


@pytest.mark.parametrize("content", [False, True])
def test_users_text_is_sent_only_when_asked_for(otel, content):
    def look_up(key):
        raise KeyError(key)

    pipeline = """
        inputs: {q: text}
        steps:
          a: {prompt: "{{ q }}", output: number, stop: secret-stop}
          b: {python: look_up, with: {key: q}}
    """
    with otel.session(Echo(), content) as session:
        session.run(chainflow.load(pipeline, functions={"look_up": look_up}), {"q": "secret"})
    telling = {span.name.split()[0] for span in otel.spans if "secret" in span.to_json()}
    assert telling == ({"invoke_workflow", "step", "chat", "execute_tool"} if content else set())
    assert otel.named("invoke_workflow")[0].status.status_code == StatusCode.ERROR


def test_a_cancelled_run_ends_all_its_spans(otel):
    async def give_up(session, model):
        task = asyncio.create_task(session.arun(ASK, {"q": "wait"}))
        await asyncio.to_thread(model.waiting.wait)
        task.cancel()
        await asyncio.wait([task])

    with otel.session(model := Echo()) as session:
        asyncio.run(give_up(session, model))
    assert [span.attributes["error.type"] for span in otel.spans] == ["cancelled"] * 3


@pytest.mark.parametrize(("last", "cancelled"), [("wait", 3), ("x", 0)])
def test_leaving_a_map_early_cancels_only_what_still_ran(otel, last, cancelled):
    def rows():
        yield from [{"q": "x"}, {"q": last}]

    with otel.session(Echo()) as session:
        results = session.map(ASK, rows())
        for _ in range(1 if cancelled else 2):
            next(results)
        results.close()
    assert sum(not span.status.is_ok for span in otel.spans) == cancelled


def test_an_abandoned_map_may_be_collected_while_one_of_its_spans_ends(otel):
    release, collected = threading.Event(), threading.Event()

    class Collecting(SpanProcessor):
        def on_end(self, span):
            if span.name == "step a" and release.is_set():
                held.clear()  # as the collector would, for a generator in a cycle
                collected.set()

    otel.provider.add_span_processor(Collecting())
    pipeline = "inputs: {n: integer}\nsteps:\n  a: {python: wait, with: {n: n}}"
    plan = chainflow.load(pipeline, functions={"wait": lambda n: n and release.wait(10)})
    session = otel.session(None)
    held = [session.map(plan, [{"n": 0}, {"n": 1}])]
    next(held[0])
    release.set()
    assert collected.wait(10)
    session.close()
    assert otel.named("run")[0].attributes["error.type"] == "cancelled"


def test_a_limit_ends_the_step_that_it_cuts_short(otel):
    with otel.session(Echo()) as session:
        session.run(ASK + "\nlimits: {seconds: 0.01}", {"q": "wait"})
    errors = [span.attributes.get("error.type") for span in otel.spans]
    assert errors == ["cancelled", "failed", None]


def test_a_missing_model_fails_the_run_span(otel):
    with otel.session("absent.gguf") as session, pytest.raises(chainflow.ModelError):
        session.run(ASK, {"q": "x"})
    assert otel.named("run")[0].attributes["error.type"] == "ModelError"


def test_without_the_extra_the_error_says_how_to_install_it():
    code = "import sys; sys.modules['opentelemetry'] = None; import chainflow.telemetry"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.endswith('pip install ".[otel]"\n')
