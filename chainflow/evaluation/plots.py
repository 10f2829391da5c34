"""Where the marks of the report's plots go. The template draws them. Pure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import ClassVar, Self

from chainflow.evaluation.curve import Curve
from chainflow.evaluation.statistics import Score


@dataclass(frozen=True)
class Axis:
    """From 0 to a round number, in at most five round steps."""

    step: float
    steps: int

    @classmethod
    def reaching(cls, most: float) -> Self:
        most = most or 1
        unit = 10.0 ** floor(log10(most / 5))
        step = next(unit * size for size in (1, 2, 5, 10) if most <= 5.000001 * unit * size)
        return cls(step, ceil(round(most / step, 6)))

    @classmethod
    def for_scores(cls, scores: Iterable[Score]) -> Self:
        return cls.reaching(max(0.05, *(score.interval[1] for score in scores)))

    @property
    def ticks(self) -> list[float]:
        return [round(self.step * index, 9) for index in range(self.steps + 1)]

    def share(self, value: float) -> float:
        return value / (self.step * self.steps)


@dataclass(frozen=True)
class Plot:
    """Accuracy against a quantity, in the units of an SVG view box."""

    across: Axis
    up: Axis

    width: ClassVar = 520
    height: ClassVar = 300
    left: ClassVar = 46
    right: ClassVar = 500
    top: ClassVar = 14
    bottom: ClassVar = 252

    def x(self, value: float) -> float:
        return round(self.left + (self.right - self.left) * self.across.share(value), 1)

    def y(self, accuracy: float) -> float:
        return round(self.bottom - (self.bottom - self.top) * self.up.share(accuracy), 1)

    def line(self, curve: Curve) -> str:
        return self._points((count, score.accuracy) for count, score in curve.items())

    def band(self, curve: Curve) -> str:
        """The outline of the curve's intervals: out along the top, and back along the bottom."""
        highs = [(count, score.interval[1]) for count, score in curve.items()]
        lows = [(count, score.interval[0]) for count, score in curve.items()]
        return self._points([*highs, *reversed(lows)])

    def _points(self, points: Iterable[tuple[float, float]]) -> str:
        return " ".join(f"{self.x(across)},{self.y(up)}" for across, up in points)


def curve_plot(curves: Sequence[Curve]) -> Plot:
    most = max(map(max, curves))
    across = Axis(1, most) if most <= 16 else Axis.reaching(most)
    return Plot(across, Axis.for_scores(score for curve in curves for score in curve.values()))
