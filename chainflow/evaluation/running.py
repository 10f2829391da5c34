"""`evaluate`: check all that can be checked, then run each variant, one model at a time."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

from chainflow import threads
from chainflow.api import Check, Plan, Result, Session, load
from chainflow.api.loading import Source
from chainflow.cluster import open_session
from chainflow.errors import InputError
from chainflow.evaluation.datasets import Case, Dataset, DataSource
from chainflow.evaluation.gold import Target
from chainflow.evaluation.results import Evaluation, compare_with_first
from chainflow.evaluation.scoring import Scorer
from chainflow.evaluation.timing import Stopwatch
from chainflow.evaluation.variants import build_variants, draws_all_samples, samples_key
from chainflow.runtime import Past
from chainflow.trace.reading import SavedRun

Watch = Callable[[str, int], AbstractContextManager[Callable[[Result], None]]]
"""Entered around each variant, with its label and number of rows. What it gives sees each row."""


def evaluate(
    pipelines: Plan | Source | Sequence[Plan | Source],
    data: DataSource,
    gold: str = "gold",
    *,
    output: str | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    columns: Mapping[str, str] | None = None,
    limit: int | None = None,
    sample: int | None = None,
    decimal: str | None = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    checks: Mapping[str, type[Check]] | None = None,
    watch: Watch | None = None,
    **session: Any,
) -> Evaluation:
    """Score each pipeline's `output` against the column `gold`, at each setting in `vary`.

    `data` is a file, `word_problems`, `arithmetic:DEPTH` or a list of rows. `functions` and
    `checks` are those of `load`, and any other argument, such as `model`, is one of `Session`.
    `ray` and `workers` are the address and the workers of a `RaySession` to use in its place.
    A bad pipeline, setting or file raises before any model is loaded.
    """
    vary = vary or {}
    if "model" in vary and session.get("model"):
        raise InputError("the model is both set and varied; choose one")
    is_one = isinstance(pipelines, str) or not isinstance(pipelines, Sequence)
    sources: Any = [pipelines] if is_one else pipelines
    variants = build_variants(sources, vary, partial(load, functions=functions, checks=checks))
    targets = [Target.find(variant.plan, gold, output) for variant in variants]
    dataset = Dataset(data, gold, columns or {}, limit, decimal, sample)
    gold_type = next((t.type for t in targets if t.type.pattern), targets[0].type)
    cases = dataset.read([variant.plan for variant in variants], gold_type)
    seed = session.get("seed", 0)
    scorers = [Scorer(v, t, dataset, cases, seed) for v, t in zip(variants, targets, strict=True)]

    # Smaller votes are answered from the saved run of the largest, so that one must be saved.
    is_kept = bool(session.get("trace_dir"))
    needs_scratch = not is_kept and any(variant.drawn_by for variant in variants)
    with TemporaryDirectory() if needs_scratch else nullcontext() as scratch:
        _Runner(scorers, cases, watch).run(session | ({"trace_dir": scratch} if scratch else {}))
    found = [scorer.found for scorer in scorers]
    for result in found if not is_kept else ():
        result.folder = None
    if swept := samples_key(vary):
        _finish_sweep(scorers, swept)
    compare_with_first(found)
    return Evaluation(dataset.name, gold, found, full_votes=draws_all_samples(vary))


@dataclass
class _Runner:
    scorers: list[Scorer]
    cases: list[Case]
    watch: Watch | None

    def run(self, options: dict[str, Any]) -> None:
        given = options.pop("model", None)
        by_model: dict[Any, list[Scorer]] = {}
        for scorer in self.scorers:
            by_model.setdefault(scorer.variant.settings.get("model"), []).append(scorer)
        # On a cluster, a model need not be at hand on this machine.
        for model in [] if options.get("ray") else list(by_model)[1:]:
            self._try_model(model, options)
        for model, scorers in by_model.items():
            with open_session(model or given, **options) as session:
                for scorer in sorted(scorers, key=lambda s: s.variant.drawn_by is not None):
                    self._run_variant(session, scorer)

    def _try_model(self, model: str, options: dict[str, Any]) -> None:
        """A misspelt last model must not come to light after hours on the first."""
        unseen = {
            k: v for k, v in options.items() if k not in ("trace_dir", "on_event", "observer")
        }
        plan = self.scorers[0].variant.plan
        with open_session(model, **unseen) as session, session.new_run(plan, None) as run:
            opening = run.models.open(run.models.choose(None, None))
            threads.submit(lambda: asyncio.run(opening)).result()

    def _run_variant(self, session: Session, scorer: Scorer) -> None:
        variant, found = scorer.variant, scorer.found
        past = None
        if variant.drawn_by:
            folder = next(s.found.folder for s in self.scorers if s.variant is variant.drawn_by)
            assert folder is not None
            # Steps after the vote may meet new values, and must then run as they would alone.
            past = Past(SavedRun(folder).events, may_cause_effects=True)
        watching = self.watch(variant.label, len(self.cases)) if self.watch else nullcontext()
        seed = variant.settings.get("seed")
        with watching as show, session.new_run(variant.plan, seed, past) as run:
            run.models = stopwatch = Stopwatch(run.models)
            for result in session.run_numbered(run, ((c.row, c.inputs) for c in self.cases)):
                if scored := scorer.add(result):
                    run.emit(scored)
                if show:
                    show(result)
            found.usage.seconds, found.folder = stopwatch.seconds, run.folder


def _finish_sweep(scorers: list[Scorer], swept: str) -> None:
    """Where the vote could not be recounted, the curve is made of the variants' own scores."""
    sweeps: dict[object, list[Scorer]] = {}
    for scorer in sorted(scorers, key=lambda scorer: scorer.variant.settings[swept]):
        sweeps.setdefault(scorer.variant.drawn_by or scorer.variant, []).append(scorer)
    for sweep in sweeps.values():
        largest = sweep[-1].found
        if not largest.curve and len(sweep) > 1:
            largest.curve = {s.variant.settings[swept]: s.found.score for s in sweep}
