"""Finds the rows that a pipeline shows to its model as examples, answer and all."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from chainflow.errors import InputError
from chainflow.evaluation.datasets import Case
from chainflow.plan import Node, Plan
from chainflow.plan.similarity import folded
from chainflow.runtime.prompts import as_example, pick_shots
from chainflow.templates import EvaluationError, SkipError


def rows_among_examples(
    plan: Plan, output: str, seed: int, cases: Sequence[Case]
) -> dict[int, str]:
    """Each such row, with the step that has it."""
    found = {}
    for node in _steps_that_could_leak(plan, output):
        shown = {folded(shot.prompt) for shot in pick_shots(node, {}, seed)}
        for case in cases:
            with suppress(InputError, EvaluationError, SkipError):
                inputs = case.inputs
                if (
                    isinstance(inputs, dict)
                    and folded(as_example(node, plan.bind(inputs))) in shown
                ):
                    found[case.row] = f"step '{node.name}'"
    return found


def _steps_that_could_leak(plan: Plan, output: str) -> Iterator[Node]:
    """A step that sees only part of a row, such as its language, may rightly have met it before."""
    for node in plan.nodes.values():
        examples, template = node.step.examples, node.step.prompt or node.step.complete
        if examples and template and examples.pick != "similar":
            read = template.names & (plan.inputs.keys() | plan.nodes.keys())
            sees_row = read and set(plan.required_inputs) <= read <= plan.inputs.keys()
            if sees_row and plan.downstream(node.name) & plan.outputs[output].reads.steps:
                yield node
