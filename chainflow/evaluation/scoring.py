"""Score one variant's results as they arrive. No trace is kept past its own row."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from chainflow.errors import InputError
from chainflow.evaluation.checks import CheckLedger
from chainflow.evaluation.curve import Recount
from chainflow.evaluation.datasets import Case, Dataset
from chainflow.evaluation.gold import Target
from chainflow.evaluation.leaks import rows_among_examples
from chainflow.evaluation.results import Cause, Miss, VariantResult
from chainflow.evaluation.variants import Variant
from chainflow.events import Result, Scored
from chainflow.templates import EvaluationError, SkipError
from chainflow.values.compare import matches_gold
from chainflow.values.exact import to_plain, to_text
from chainflow.values.types import excerpt

MISSES_KEPT = 10


class Scorer:
    def __init__(
        self, variant: Variant, target: Target, dataset: Dataset, cases: Sequence[Case], seed: int
    ) -> None:
        """Raises InputError if no row has a gold value that can be scored."""
        self.variant = variant
        self._target, self._cases = target, {case.row: case for case in cases}
        self._ledger = CheckLedger(variant.plan, target)
        self._recount = None if variant.drawn_by else Recount.of(variant.plan, target.step)
        self._left_out, doubts = _doubts_about_gold(target, dataset, cases)
        self.found = VariantResult(
            variant.pipeline,
            variant.label,
            variant.settings,
            target.output,
            dataset.steers(variant.plan),
            timed=variant.drawn_by is None,
            checks=self._ledger.worths,
            notes=doubts,
        )
        seed = variant.settings.get("seed", seed)
        if leaked := rows_among_examples(variant.plan, target.output, seed, cases):
            self._left_out |= leaked.keys()
            self.found.notes.append(self._about_leaks(leaked, dataset))
        if target.is_label and _is_top_of_sorted_file(dataset, cases):
            self.found.notes.append(
                f"The rows seem sorted by '{dataset.gold}', so the first {len(cases):,} do not "
                "stand for the rest. --sample N takes rows from all over the file."
            )
        if self.found.steered:
            self.found.notes.append(
                f"The score was steered by the gold column: the pipeline takes '{dataset.gold}' "
                "as an input, so it will not score the same on rows with no known answer."
            )

    def add(self, result: Result) -> Scored | None:
        """None for a row that is left out. A row that could not be read at all is wrong."""
        found, case = self.found, self._cases[result.row]
        found.usage.calls += result.usage.calls
        found.usage.prompt_tokens += result.usage.prompt_tokens
        found.usage.reused_tokens += result.usage.reused_tokens
        found.usage.output_tokens += result.usage.output_tokens
        if result.row in self._left_out:
            found.verdicts.append(None)
            return None
        gold = None if isinstance(case.inputs, InputError) else self._target.read(case.gold)
        answered, correct = not result.failed, result.matches(found.output, gold)
        found.verdicts.append(correct)
        found.score.add(correct)
        found.by_status[result.status].add(correct)
        self._ledger.add(result, correct, lambda value: self._gives(value, gold))
        if self._recount:
            self._recount.add(result, lambda value: self._gives(value, gold))
            found.curve = self._recount.curve
        if not answered:
            self._count_causes(result)
        elif not correct and self._target.is_label:
            given = to_text(result.outputs[found.output])
            found.confusions.setdefault(given, Counter())[to_text(gold)] += 1
        if not correct and len(found.misses) < MISSES_KEPT:
            found.misses.append(self._miss(result, gold))
        return Scored(result.row, found.output, to_plain(gold), correct)

    def _about_leaks(self, leaked: dict[int, str], dataset: Dataset) -> str:
        if len(self._left_out) == len(self._cases):
            raise InputError(
                f"{dataset.name}: every row is one of the model's examples ({_some(leaked)})\n"
                "  hint: score other rows, or use `pick: similar`, which shows no row its own"
            )
        what = "Left out of the score, for being among the model's examples"
        return f"{what}: {len(leaked):,} of {len(self._cases):,} rows ({_some(leaked)})."

    def _gives(self, value: Any, gold: Any) -> bool:
        """Whether the output would be right if the scored step had this value."""
        expression = self.variant.plan.outputs[self._target.output].expression
        try:
            return matches_gold(expression.evaluate({self._target.step or "": value}), gold)
        except (EvaluationError, SkipError):
            return False

    def _count_causes(self, result: Result) -> None:
        firsts = {(f.step, f.check): f.message for f in reversed(result.failures)}
        if len(firsts) > 1:  # a lost vote only repeats that its samples failed
            firsts = {place: text for place, text in firsts.items() if place[1] != "vote"} or firsts
        for place, message in firsts.items():
            self.found.causes.setdefault(place, Cause(*place, _clipped(message))).rows += 1

    def _miss(self, result: Result, gold: Any) -> Miss:
        given = {n: to_text(v) for n, v in result.inputs.items() if n in self.variant.plan.inputs}
        inputs = "; ".join(text if len(given) == 1 else f"{n}: {text}" for n, text in given.items())
        value = result.outputs[self._target.output]
        answer = "" if result.failed else to_text(value)
        texts = map(_clipped, (inputs, answer, to_text(gold)))
        return Miss(result.row, result.status, *texts)


def _is_top_of_sorted_file(dataset: Dataset, cases: Sequence[Case]) -> bool:
    stretches = sum(1 for _ in groupby(case.gold for case in cases))
    return len(cases) == dataset.limit and len(cases) >= 10 * stretches


def _clipped(text: str, width: int = 240) -> str:
    return " ".join(text[:width].split()) + "…" * (len(text) > width)


def _doubts_about_gold(
    target: Target, dataset: Dataset, cases: Sequence[Case]
) -> tuple[set[int], list[str]]:
    """The rows with no usable gold value, and a note on each kind that is not simply an answer."""
    unusable: dict[int, str] = {}
    lacking: dict[int, str] = {}
    blank: dict[int, str] = {}
    readable = {case.row: case.gold for case in cases if isinstance(case.inputs, dict)}
    for row, cell in readable.items():
        try:
            gold = target.read(cell)
        except ValueError as error:
            unusable[row] = _clipped(str(error))
            continue
        if target.lacks(gold):
            lacking[row] = excerpt(gold)
        elif gold is None:
            blank[row] = "it is empty"
    if len(unusable) == len(readable):
        raise InputError(
            f"{dataset.name}: no value in the column '{dataset.gold}' can be compared with the "
            f"output '{target.output}' ({_some(unusable)})"
        )
    kinds = {
        "Left out of the score, for want of a usable gold value": unusable,
        f"Counted as wrong, for a gold label that '{target.output}' cannot take": lacking,
        "Scored against null, since the output is optional": blank,
    }
    return set(unusable), [
        f"{what}: {len(rows):,} of {len(cases):,} rows ({_some(rows)})."
        for what, rows in kinds.items()
        if rows
    ]


def _some(reasons: dict[int, str], most: int = 3) -> str:
    shown = [f"row {row}: {reason}" for row, reason in list(reasons.items())[:most]]
    return "; ".join(shown + ["…"] * (len(reasons) > most))
