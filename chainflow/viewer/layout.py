"""Where the graph's boxes and arrows go, in pixels: left to right, nested steps in a frame."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from chainflow.events import StepOutline

WIDTH, HEIGHT = 148, 52
COLUMN_GAP, ROW_GAP, PADDING = 44, 14, 12
LANE = 16
"""The room above the boxes for arrows that pass over a column."""

Point = tuple[int, int]


@dataclass(slots=True)
class Box:
    """`x` and `y` count from the corner of the graph that holds the box."""

    step: str
    x: int = 0
    y: int = 0
    width: int = WIDTH
    height: int = HEIGHT
    inner: "Graph | None" = None


@dataclass(slots=True)
class Graph:
    width: int = 0
    height: int = 0
    boxes: list[Box] = field(default_factory=list)
    arrows: list[str] = field(default_factory=list)
    """SVG paths."""


def lay_out(steps: Sequence[StepOutline]) -> Graph:
    levels = defaultdict(list)
    for step in steps:
        levels[step.name.rpartition(".")[0]].append(step)
    return _graph(levels, "")


def _graph(levels: dict[str, list[StepOutline]], within: str) -> Graph:
    steps, depths = levels[within], dict[str, int]()
    boxes = {step.name: _box(levels, step.name) for step in steps}
    columns: dict[int, list[Box]] = defaultdict(list)
    for step in steps:  # a trace lists parents first
        depths[step.name] = max((depths[need] + 1 for need in step.needs), default=0)
        columns[depths[step.name]].append(boxes[step.name])
    edges = [(need, step.name) for step in steps for need in step.needs]
    top = LANE if any(depths[to] - depths[need] > 1 for need, to in edges) else 0
    graph, right_sides = Graph(boxes=list(boxes.values())), []
    for column in columns.values():
        x, y = graph.width and graph.width + COLUMN_GAP, top
        for box in column:
            box.x, box.y = x, y
            y += box.height + ROW_GAP
        graph.width = x + max(box.width for box in column)
        graph.height = max(graph.height, y - ROW_GAP)
        right_sides.append(graph.width)
    graph.arrows = [_arrow(boxes[need], boxes[to], right_sides[depths[need]]) for need, to in edges]
    return graph


def _box(levels: dict[str, list[StepOutline]], step: str) -> Box:
    if step not in levels:
        return Box(step)
    inner = _graph(levels, step)
    width, height = inner.width + 2 * PADDING, HEIGHT + inner.height + 2 * PADDING
    return Box(step, width=width, height=height, inner=inner)


def _arrow(source: Box, target: Box, column_end: int) -> str:
    """It turns only in the gaps between columns, so it never passes behind a box."""
    start, end = (column_end, source.y + HEIGHT // 2), (target.x, target.y + HEIGHT // 2)
    path = f"M{source.x + source.width} {start[1]}H{column_end}"
    if target.x - column_end == COLUMN_GAP:
        return path + _curve(start, end)
    up, down = (column_end + COLUMN_GAP, LANE // 4), (target.x - COLUMN_GAP, LANE // 4)
    return f"{path}{_curve(start, up)}H{down[0]}{_curve(down, end)}"


def _curve(start: Point, end: Point) -> str:
    middle, tip = (start[0] + end[0]) // 2 - 6, end[0] - 8  # level at the end, for the arrowhead
    return f"C{middle} {start[1]} {middle} {end[1]} {tip} {end[1]}H{end[0]}"
