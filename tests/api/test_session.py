"""Embedding: many callers, cancellation, streams, and a library that keeps to itself."""

import asyncio
import itertools
import json
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass

import pytest

import chainflow
from chainflow.events import Token

ECHO = chainflow.load("inputs: {n: integer}\nsteps: {a: {prompt: '{{ n }}', output: integer}}")


class Echo(chainflow.Backend):
    """Answers with the prompt. A negative one never ends."""

    def __init__(self):
        self.live = self.peak = 0
        self.hanging, self.freed = threading.Event(), threading.Event()

    async def generate(self, request):
        self.live += 1
        self.peak = max(self.peak, self.live)
        text = request.as_text()
        try:
            if text.startswith("-"):
                self.hanging.set()
                await asyncio.Event().wait()
            await asyncio.sleep(0.001 * (hash(text) % 3))
            return chainflow.Reply(text)
        except asyncio.CancelledError:
            self.freed.set()
            raise
        finally:
            self.live -= 1


@pytest.fixture
def backend():
    return Echo()


@pytest.fixture
def session(backend):
    with chainflow.Session(backend) as session:
        yield session


def test_map_keeps_order_and_one_bad_row_stops_no_other(session, backend):
    rows = [{"n": "bad" if n == 7 else n, "id": n} for n in range(600)]
    results = list(session.map(ECHO, rows))
    assert [(r.row, r.inputs["id"]) for r in results] == [(n, n) for n in range(600)]
    assert [r.outputs["a"] for r in results] == [None if n == 7 else n for n in range(600)]
    assert (results[7].status, results[7].failures[0].step) == ("error", None)
    assert 1 < backend.peak <= 64


def test_map_reads_an_endless_source_only_as_needed(session):
    source = itertools.count()
    results = session.map(ECHO, ({"n": n} for n in source))
    assert [r.outputs["a"] for r in itertools.islice(results, 3)] == [0, 1, 2]
    results.close()
    assert next(source) < 300


def test_rows_before_a_broken_source_are_not_lost(session):
    def rows():
        yield from ({"n": n} for n in range(5))
        raise OSError("gone")

    got = []
    with pytest.raises(OSError, match="gone"):
        got.extend(session.map(ECHO, rows()))
    assert len(got) == 5


def test_amap_takes_plain_and_async_sources(session):
    async def rows():
        for n in range(3):
            yield {"n": n}

    async def main():
        return [[r.outputs["a"] async for r in session.amap(ECHO, s)] for s in (rows(), [{"n": 9}])]

    assert asyncio.run(main()) == [[0, 1, 2], [9]]


def test_amap_hands_out_a_result_while_its_source_waits(session):
    async def main():
        answered = asyncio.Queue()

        async def conversation():
            yield {"n": 1}
            yield {"n": await answered.get() + 1}

        async for result in session.amap(ECHO, conversation()):
            answered.put_nowait(result.outputs["a"])
        return answered.get_nowait()

    assert asyncio.run(asyncio.wait_for(main(), 30)) == 2


def test_close_ends_async_runs_too(session, backend):
    async def main():
        running = asyncio.create_task(session.arun(ECHO, {"n": -1}))
        await asyncio.to_thread(backend.hanging.wait)
        session.close()
        await running

    with pytest.raises(chainflow.ChainflowError, match="closed"):
        asyncio.run(asyncio.wait_for(main(), 30))


def test_32_threads_share_a_session(session):
    with ThreadPoolExecutor(32) as pool:
        got = list(pool.map(lambda n: session.run(ECHO, {"n": n}).outputs["a"], range(96)))
    assert got == list(range(96))


def test_cancelling_one_task_frees_its_request_and_the_others_go_on(session, backend):
    async def main():
        tasks = [asyncio.create_task(session.arun(ECHO, {"n": n})) for n in range(-1, 31)]
        await asyncio.to_thread(backend.hanging.wait)
        tasks[0].cancel()
        return await asyncio.gather(*tasks, return_exceptions=True)

    cancelled, *others = asyncio.run(main())
    assert isinstance(cancelled, asyncio.CancelledError)
    assert ([r.outputs["a"] for r in others], backend.live) == (list(range(31)), 0)


def test_the_sync_calls_work_inside_a_running_loop(session):
    async def notebook_cell():
        *_, streamed = session.stream(ECHO, {"n": 3})
        return [session.run(ECHO, {"n": 1}), *session.map(ECHO, [{"n": 2}]), streamed]

    assert [r.outputs["a"] for r in asyncio.run(notebook_cell())] == [1, 2, 3]


def test_a_stream_gives_events_and_tokens_and_ends_with_the_result(session):
    events = list(session.stream(ECHO, {"n": 5}))
    kinds = "row_started attempt_started token call attempt step_finished result"
    assert [event.kind for event in events] == kinds.split()
    assert [event.text for event in events if isinstance(event, Token)] == ["5"]


def test_leaving_a_stream_cancels_its_row(session, backend):
    events = session.stream(ECHO, {"n": -1})
    next(events)
    assert backend.hanging.wait(30)
    events.close()
    assert backend.freed.wait(30)


def test_close_ends_a_run_under_way_and_is_repeatable(session, backend):
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(session.run, ECHO, {"n": -1})
        assert backend.hanging.wait(30)
        session.close()
        with pytest.raises(chainflow.ChainflowError, match="closed"):
            running.result(30)
    session.close()
    with pytest.raises(chainflow.ChainflowError, match="closed"):
        session.run(ECHO, {"n": 1})


def test_a_hosts_functions_see_the_callers_loop_and_context(session):
    user = ContextVar("user")

    async def loop_id():
        return id(asyncio.get_running_loop())

    functions = {"loop": loop_id, "user": user.get}
    plan = chainflow.load("steps: {a: {python: loop}, b: {python: user}}", functions=functions)

    async def main():
        user.set("u1")
        return (await session.arun(plan)).outputs, await loop_id()

    outputs, own_loop = asyncio.run(main())
    assert outputs == {"a": own_loop, "b": "u1"}


def test_outputs_as_a_type(session):
    @dataclass
    class Answer:
        a: int

    assert session.run(ECHO, {"n": 4}).outputs_as(Answer) == Answer(4)


def test_as_a_library_it_prints_nothing_and_writes_nothing(session, write, tmp_path, capfd):
    session.run(ECHO, {"n": 1})
    assert (tuple(capfd.readouterr()), list(tmp_path.iterdir())) == (("", ""), [])


def test_a_saved_trace_is_private_and_holds_every_attempt(backend, tmp_path):
    with chainflow.Session(backend, trace_dir=tmp_path / "runs") as session:
        result = session.run(ECHO, {"n": 1, "other": "\ud800"})
    lines = (result.folder / "trace.jsonl").read_text(encoding="utf-8").splitlines()
    events = {event["event"]: event for event in map(json.loads, lines)}
    assert list(events)[:: len(events) - 1] == ["run_started", "run_finished"]
    assert events["run_started"]["format"] == 1
    assert events["call"]["messages"] == [{"role": "user", "content": "1"}]
    assert events["result"] == {"event": "result", **result.to_dict()}
    for folder in (result.folder, result.folder.parent):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert (folder / ".gitignore").read_text() == "*\n"
