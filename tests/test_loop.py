"""The loop behind the sync calls never leaves a caller waiting for ever."""

import os
import subprocess
import sys

import pytest

OPENING = """
import asyncio, gc, os, signal, chainflow

session = chainflow.Session()
plan = chainflow.load("steps: {a: {value: 1}}")
"""


def printed(code):
    """In a process of its own, which a hang cannot outlive."""
    command = [sys.executable, "-c", OPENING + code]
    return subprocess.run(command, capture_output=True, text=True, timeout=30).stdout


def test_an_abandoned_stream_may_be_collected_while_other_work_is_submitted():
    code = """
gc.disable()
cycle = [session.stream(plan)]
cycle.append(cycle)
next(cycle[0])
del cycle
getpid = os.getpid  # which is called under the lock
os.getpid = lambda: (gc.collect(), getpid())[1]
print(session.run(plan).status)
"""
    assert printed(code) == "ok\n"


def test_the_caller_frees_no_task_since_that_could_swallow_its_ctrl_c():
    code = """
import threading, weakref
freed_by = set()
async def step():
    await asyncio.sleep(0.01)
def watch(event):
    if isinstance(event, chainflow.Result):
        note = lambda: freed_by.add(threading.current_thread().name)
        weakref.finalize(asyncio.current_task(), note)
gc.disable()
plan = chainflow.load("steps: {a: {python: step}}", functions={"step": step})
with chainflow.Session(on_event=watch) as watched:
    list(watched.map(plan, [{}] * 20))
print(*freed_by)
"""
    assert printed(code) == "chainflow\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_forked_child_is_told_to_open_a_session_of_its_own():
    code = """
session.run(plan)
if os.fork() == 0:
    signal.alarm(10)
    try:
        session.run(plan)
    except chainflow.ChainflowError as error:
        print(error, chainflow.Session().run(plan).status, flush=True)
    os._exit(0)
os.wait()
"""
    assert printed(code) == "a session cannot be used after a fork: open one here ok\n"
