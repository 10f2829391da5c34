"""The executor's own cost, with no model: beside LangGraph, and as pipelines grow.

pip install langgraph && python benchmarks/executor.py
"""

import time
from collections.abc import Callable
from statistics import median
from typing import TypedDict

from langgraph.graph import START, StateGraph

import chainflow
from chainflow.testing import Script

STEPS, RUNS, ROUNDS = 10, 200, 7


class State(TypedDict):
    n: int


def chain(length: int, step: Callable[[str], dict]) -> chainflow.Plan:
    async def add_async(n: int) -> int:
        return n + 1

    steps = {f"s{index + 1}": step(f"s{index}") for index in range(length)}
    functions = {"add": lambda n: n + 1, "add_async": add_async}
    return chainflow.load({"inputs": {"s0": "integer"}, "steps": steps}, functions=functions)


def expression(before: str) -> dict:
    return {"value": f"{before} + 1"}


def function(name: str) -> Callable[[str], dict]:
    return lambda before: {"python": name, "with": {"n": before}}


def langgraph_chain():
    graph = StateGraph(State)
    graph.add_sequence([(f"s{i}", lambda state: {"n": state["n"] + 1}) for i in range(STEPS)])
    return graph.add_edge(START, "s0").compile()


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    started = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - started) / repeats


def beside_langgraph(session: chainflow.Session) -> None:
    graph = langgraph_chain()
    runners = {"LangGraph": lambda: graph.invoke({"n": 0})["n"]}
    kinds = {"value": expression, "async python": function("add_async"), "python": function("add")}
    kinds["scripted prompt"] = lambda before: {"prompt": f"{{{{ {before} }}}}", "output": "integer"}
    for name, step in kinds.items():
        plan = chain(STEPS, step)
        runners[f"chainflow, {name} steps"] = lambda p=plan: session.run(p, {"s0": 0}).outputs[
            "s10"
        ]
    assert all(run() == STEPS for run in runners.values())
    rounds = [{name: seconds(run, RUNS) for name, run in runners.items()} for _ in range(ROUNDS)]
    costs = {name: median(times[name] for times in rounds) / STEPS for name in runners}
    for name, cost in costs.items():
        print(f"{name:<34}{cost * 1e6:7.1f} us a step {cost / costs['LangGraph']:6.2f}")


def growth(session: chainflow.Session) -> None:
    for size in (100, 1000):
        load = seconds(lambda size=size: chain(size, expression))
        plan = chain(size, expression)
        run = median(seconds(lambda p=plan: session.run(p, {"s0": 0})) for _ in range(ROUNDS))
        print(f"{size:>6} steps: load {load * 1e3:7.1f} ms, run {run * 1e3:7.1f} ms")
    for size in (1000, 10_000):
        plan = chainflow.load({"steps": {"a": {"for_each": f"range({size})", "value": "item + 1"}}})
        run = median(seconds(lambda p=plan: session.run(p)) for _ in range(ROUNDS))
        print(f"{size:>6} items: run {run * 1e3:7.1f} ms")


if __name__ == "__main__":
    with chainflow.Session(Script({f"s{n}": str(n) for n in range(1, STEPS + 1)})) as shared:
        beside_langgraph(shared)
        growth(shared)
