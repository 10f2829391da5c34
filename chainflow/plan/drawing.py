"""Pictures of a plan, as text and as Mermaid."""

import re
from collections.abc import Iterator

import networkx as nx

from chainflow.plan.graph import Node, Plan


def as_tree(plan: Plan) -> str:
    """Each step under one that it needs. `╾` lists the others that a join waits for."""
    picture: nx.DiGraph[str] = nx.DiGraph()
    picture.add_nodes_from(plan.nodes)
    picture.add_edges_from(plan.graph.edges)
    lines = [f"inputs: {', '.join(plan.inputs)}"] if plan.inputs else []
    drawn: set[str] = set()
    for line in nx.generate_network_text(picture, vertical_chains=True):
        name = re.search(r"\w+|$", line)[0]  # type: ignore[index]
        is_first = name in plan.nodes and name not in drawn
        drawn.add(name)
        lines.append(f"{line}  ({'; '.join(_traits(plan.nodes[name]))})" if is_first else line)
    return "\n".join([*lines, f"outputs: {', '.join(plan.outputs)}"])


def as_mermaid(plan: Plan) -> str:
    # Numbered, because Mermaid reserves words that are fine names for steps, such as `end`.
    ids = {name: f"step{index}" for index, name in enumerate(plan.nodes)}
    lines = []
    for name, node in plan.nodes.items():
        label = "<br>".join(map(_escaped, (name, *_traits(node))))
        lines.append(f'{ids[name]}["{label}"]')
        lines += [f"{ids[parent]} --> {ids[name]}" for parent in node.parents]
        if node.step.retry and node.step.retry.origin:
            lines.append(f"{ids[name]} -. retry .-> {ids[node.step.retry.origin]}")
    return "\n    ".join(["flowchart TD", *lines])


def _traits(node: Node) -> Iterator[str]:
    step = node.step
    yield f"pipeline {step.pipeline}" if step.pipeline else node.kind
    for words, code in (("for each of", step.for_each), ("when", step.when)):
        if code:
            yield f"{words} {' '.join(code.source.split())}"
    if step.samples:
        yield f"vote of {step.samples.max}"
    if node.checks:
        yield f"checks: {', '.join(named.name for named in node.checks)}"
    if step.retry:
        yield f"retry {step.retry.times}" + (f" from {step.retry.origin}" * bool(step.retry.origin))


def _escaped(text: str) -> str:
    return re.sub(r"[^\w ,.:=()\[\]-]", lambda match: f"#{ord(match[0])};", text)
