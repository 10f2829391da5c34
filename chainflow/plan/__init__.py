"""From settings to an immutable plan: references become the edges of a graph."""

from chainflow.plan.building import build_plan
from chainflow.plan.graph import Node, Plan, Reads, Shot

__all__ = ["Node", "Plan", "Reads", "Shot", "build_plan"]
