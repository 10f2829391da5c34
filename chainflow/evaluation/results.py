"""What an evaluation found. The table, the JSON and the report are all read from this."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from chainflow.evaluation.checks import CheckWorth
from chainflow.evaluation.curve import Curve
from chainflow.evaluation.statistics import ALPHA, Score, holm, paired_p_value
from chainflow.events import Usage


class Miss(NamedTuple):
    """One wrong row, in words short enough to show."""

    row: int
    status: str
    inputs: str
    answer: str
    gold: str


@dataclass(slots=True)
class Cause:
    """The rows that failed or broke at one step and check, and the first of their messages."""

    step: str | None
    check: str | None
    example: str
    rows: int = 0


@dataclass(frozen=True, slots=True)
class Comparison:
    """A variant against the first one, on the rows that were scored in both."""

    baseline: str
    wins: int
    """Rows that only this variant got right."""
    losses: int
    p_value: float
    """Adjusted for the number of comparisons in the evaluation."""

    @property
    def is_clear(self) -> bool:
        return self.p_value < ALPHA

    @property
    def verdict(self) -> str:
        if not self.is_clear:
            return "no clear difference"
        return "better" if self.wins > self.losses else "worse"

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*self.__dataclass_fields__, "verdict")}


@dataclass
class VariantResult:
    """One pipeline with one choice of settings. Counts cover the rows that are scored."""

    pipeline: str
    label: str
    settings: Mapping[str, Any]
    output: str
    steered: bool
    """The pipeline takes the gold column as an input."""
    score: Score = field(default_factory=Score)
    by_status: dict[str, Score] = field(
        default_factory=lambda: {name: Score() for name in ("ok", "flagged", "failed", "error")}
    )
    verdicts: list[bool | None] = field(default_factory=list, repr=False)
    """Whether each row of the data was right. None if it is left out of the score."""
    usage: Usage = field(default_factory=Usage)
    """Summed over all rows, with `seconds` as the wall time of the run."""
    timed: bool = True
    """False if its samples were drawn by another variant."""
    checks: list[CheckWorth] = field(default_factory=list)
    curve: Curve = field(default_factory=dict)
    causes: dict[tuple[str | None, str | None], Cause] = field(default_factory=dict)
    confusions: dict[str, Counter[str]] = field(default_factory=dict)
    """For each label that was wrongly given, how often which label was right."""
    misses: list[Miss] = field(default_factory=list)
    comparison: Comparison | None = None
    notes: list[str] = field(default_factory=list)
    """What a reader must know before trusting the score."""
    folder: Path | None = None

    @property
    def tokens_per_row(self) -> float:
        return self.usage.output_tokens / len(self.verdicts)

    @property
    def seconds_per_row(self) -> float | None:
        return self.usage.seconds / len(self.verdicts) if self.timed else None

    def to_dict(self) -> dict[str, Any]:
        """The line that `chainflow eval --json` prints."""
        statuses, rows = self.by_status, len(self.verdicts)
        return {
            "pipeline": self.pipeline,
            "settings": dict(self.settings),
            "output": self.output,
            **self.score.to_dict(),
            "flagged": statuses["flagged"].rows,
            "flagged_correct": statuses["flagged"].correct,
            "failed": statuses["failed"].rows,
            "errors": statuses["error"].rows,
            "unscored": rows - self.score.rows,
            "passed": statuses["ok"].to_dict(),
            "steered": self.steered,
            "calls_per_row": self.usage.calls / rows,
            "prompt_tokens_per_row": self.usage.prompt_tokens / rows,
            "tokens_per_row": self.tokens_per_row,
            "seconds_per_row": self.seconds_per_row,
            "comparison": self.comparison and self.comparison.to_dict(),
            "checks": [worth.to_dict() for worth in self.checks],
            "curve": [{"samples": n, **score.to_dict()} for n, score in self.curve.items()],
            "confusions": self.confusions,
            "notes": self.notes,
            "run": self.folder and self.folder.name,
        }


@dataclass(frozen=True)
class Evaluation:
    data: str
    gold: str
    variants: Sequence[VariantResult]
    full_votes: bool
    """Early stopping was turned off, to sweep the number of samples."""

    @property
    def rows(self) -> int:
        return len(self.variants[0].verdicts)

    @property
    def notes(self) -> list[str]:
        """Each note once, with the variants that it concerns unless that is all of them."""
        concerned: dict[str, list[str]] = {}
        for variant in self.variants:
            for note in variant.notes:
                concerned.setdefault(note, []).append(variant.label)
        return [
            note if len(labels) == len(self.variants) else f"{', '.join(labels)}: {note}"
            for note, labels in concerned.items()
        ]

    def to_text(self) -> str:
        """What `chainflow eval` prints."""
        from chainflow.evaluation.tables import to_text

        return to_text(self)

    def to_html(self) -> str:
        """The page that `--report` writes."""
        from chainflow.evaluation.report import to_html

        return to_html(self)


def compare_with_first(variants: Sequence[VariantResult]) -> None:
    first, *others = variants
    tables = [Counter(zip(other.verdicts, first.verdicts, strict=True)) for other in others]
    splits = [(table[True, False], table[False, True]) for table in tables]
    p_values = holm([paired_p_value(*split) for split in splits])
    for other, (wins, losses), p_value in zip(others, splits, p_values, strict=True):
        other.comparison = Comparison(first.label, wins, losses, p_value)
