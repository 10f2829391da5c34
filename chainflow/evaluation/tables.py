"""An evaluation in words and figures, laid out once for both the terminal and the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chainflow.evaluation.checks import CheckWorth
from chainflow.evaluation.results import Comparison, Evaluation, VariantResult
from chainflow.evaluation.statistics import Score

NONE = "–"

_MOST_CURVE_ROWS = 16
_BAR_WIDTH = 30


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    """The first cell of each is a name, and the others are figures."""

    def lines(self, indent: str = "") -> Iterator[str]:
        widths = [max(map(len, column)) for column in zip(self.headers, *self.rows, strict=True)]
        for name, *figures in (self.headers, *self.rows):
            cells = (cell.rjust(width) for cell, width in zip(figures, widths[1:], strict=True))
            yield indent + "  ".join([name.ljust(widths[0]), *cells])


def percent(score: Score) -> str:
    return f"{score.accuracy:.1%}" if score.rows else NONE


def interval(score: Score) -> str:
    low, high = score.interval
    return f"{100 * low:.1f}–{high:.1%}" if score.rows else NONE


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def summary(evaluation: Evaluation) -> Table:
    """A status that no row has gets no column."""
    variants = evaluation.variants
    titles = {"flagged": "flagged", "failed": "failed", "error": "errors"}
    statuses = [s for s in titles if any(variant.by_status[s].rows for variant in variants)]
    headers = ["pipeline", "accuracy", "95% interval", "right", *map(titles.__getitem__, statuses)]
    rows = [
        [
            variant.label,
            percent(variant.score),
            interval(variant.score),
            f"{variant.score.correct}/{variant.score.rows}",
            *(str(variant.by_status[status].rows) for status in statuses),
            f"{variant.tokens_per_row:,.1f}",
            _seconds(variant.seconds_per_row),
        ]
        for variant in variants
    ]
    return Table([*headers, "tokens/row", "s/row"], rows)


def _seconds(seconds: float | None) -> str:
    return NONE if seconds is None else f"{seconds:.{3 if seconds < 1 else 1}f}"


def evidence(comparison: Comparison) -> str:
    wins, losses, p_value = comparison.wins, comparison.losses, comparison.p_value
    if not (wins or losses):
        return "Both are right on the same rows."
    chance = "unlikely to be chance" if comparison.is_clear else "could be chance"
    p = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
    return f"Won {counted(wins, 'row')}, lost {losses:,}: {chance} ({p})."


def status_line(variant: VariantResult) -> str:
    """How right the rows that passed were, beside those that were flagged."""
    named = {"passed": variant.by_status["ok"], "were flagged": variant.by_status["flagged"]}
    parts = [
        f"{_share(score)} of the rows that {name}" for name, score in named.items() if score.rows
    ]
    return f"Right: {', and '.join(parts)}." if parts else "No row passed."


def _share(score: Score) -> str:
    return f"{score.correct}/{score.rows} ({score.accuracy:.0%})" if score.rows else NONE


def checks(variant: VariantResult) -> Table:
    headers = ["check", "judged", "wrong caught", "wrong missed", "right rejected", "passed: right"]
    return Table(headers, [_check_row(worth) for worth in variant.checks])


def _check_row(worth: CheckWorth) -> list[str]:
    counts = (worth.judged, worth.wrong_caught, worth.wrong_missed, worth.right_rejected)
    return [_name(worth.step, worth.check), *map(str, counts), _share(worth.passed)]


def check_remarks(variant: VariantResult) -> Iterator[str]:
    """What only some checks have to tell."""
    for worth in variant.checks:
        name = _name(worth.step, worth.check)
        if worth.unknown_rejected:
            drafts = counted(worth.unknown_rejected, "draft")
            yield f"{name} rejected {drafts} that the gold column cannot judge."
        if worth.abstained:
            yield f"{name} found nothing to check in {counted(worth.abstained, 'draft')}."
        if worth.repairs:
            yield f"{name} made {counted(worth.repairs, 'repair')} while the model wrote."
        if worth.retried.rows:
            yield f"{name} {_retries(worth)}."


def _retries(worth: CheckWorth) -> str:
    cost = (
        f"{counted(worth.retried.rows, 'row')} retried, for {counted(worth.retry_tokens, 'token')}"
    )
    if worth.unknown_rejected:
        return f"had {cost}: {worth.retried.correct} ended right"
    return f"had {cost}: that helped {worth.retries_helped} and hurt {worth.retries_hurt}"


def causes(variant: VariantResult) -> Iterator[tuple[str, str]]:
    """Where rows failed or broke, most first, each with an example."""
    for cause in sorted(variant.causes.values(), key=lambda cause: -cause.rows):
        place = _name(cause.step, cause.check) or "inputs or outputs"
        yield f"{counted(cause.rows, 'row')} lost at {place}", cause.example


def confusions(variant: VariantResult, most: int) -> Iterator[str]:
    """The labels that were wrongly given most often, and what they stood in for."""
    ranked = sorted(variant.confusions.items(), key=lambda entry: -entry[1].total())
    for given, golds in ranked[:most]:
        meant = [f"{gold} ({rows:,})" for gold, rows in golds.most_common(3)]
        listed = ", ".join(meant + ["…"] * (len(golds) > 3))
        yield f"{counted(golds.total(), 'row')} got {given} in place of {listed}"


def _name(step: str | None, check: str | None) -> str:
    return "/".join(filter(None, (step, check)))


def curve(variant: VariantResult) -> tuple[Table, list[Score]]:
    """A long curve is cut down to the powers of two and its end."""
    points = {
        count: score
        for count, score in variant.curve.items()
        if len(variant.curve) <= _MOST_CURVE_ROWS
        or count.bit_count() == 1
        or count == max(variant.curve)
    }
    rows = [[str(count), percent(score), interval(score)] for count, score in points.items()]
    return Table(["samples", "accuracy", "95% interval"], rows), list(points.values())


def remarks(evaluation: Evaluation) -> list[str]:
    """How to read the summary."""
    variants, found = evaluation.variants, []
    if any(v.by_status["failed"].rows or v.by_status["error"].rows for v in variants):
        found.append("Rows that failed or hit an error count as wrong.")
    if evaluation.full_votes:
        found.append("Early stopping was off: each vote took all its samples.")
    if not all(variant.timed for variant in variants):
        found.append("Smaller votes reuse the largest one's samples, so they are not timed.")
    return found


def to_text(evaluation: Evaluation) -> str:
    first, *others = evaluation.variants
    blocks = [
        [f"{evaluation.data}: {counted(evaluation.rows, 'row')}, scored on '{evaluation.gold}'"],
        list(summary(evaluation).lines()),
        [f"Note: {note}" for note in evaluation.notes] + remarks(evaluation),
    ]
    if verdicts := [(v.label, v.comparison) for v in others if v.comparison]:
        lines = [f"  {label}: {found.verdict}. {evidence(found)}" for label, found in verdicts]
        blocks.append([f"Against {first.label}, row by row:", *lines])
    for variant in evaluation.variants:
        if details := list(_details(variant)):
            blocks.append([variant.label, *details])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _details(variant: VariantResult) -> Iterator[str]:
    if variant.checks:
        yield from checks(variant).lines("  ")
        yield from (f"  {remark}" for remark in check_remarks(variant))
    if variant.by_status["ok"].rows < variant.score.rows:
        yield f"  {status_line(variant)}"
    for place, example in list(causes(variant))[:3]:
        yield f"  {place}, as in: {example}"
    yield from (f"  {line}" for line in confusions(variant, 3))
    if variant.curve:
        table, scores = curve(variant)
        bars = ["", *("█" * round(score.accuracy * _BAR_WIDTH) for score in scores)]
        for line, bar in zip(table.lines("  "), bars, strict=True):
            yield f"{line}  {bar}".rstrip()
