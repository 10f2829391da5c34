"""Find a row's origin by experiment: draw one step anew, rerun what depends on it, and see.

Drawing a step upstream of the fault also reruns the faulty step, so that may cure the row too.
The blame therefore goes to the last step whose redrawing cures about as often as any.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from chainflow.api import Plan, Session
from chainflow.api.window import Inputs
from chainflow.diagnosis import Clue, Diagnosis, Probe, why
from chainflow.diagnosis.origin import general_advice
from chainflow.diagnosis.record import Record, Step
from chainflow.diagnosis.report import Weight
from chainflow.diagnosis.symptom import Symptom
from chainflow.errors import InputError
from chainflow.events import Call, FunctionCall, Result
from chainflow.model import Request
from chainflow.replay.original import RecordedModels, recorded_plan
from chainflow.replay.replacing import with_replaced
from chainflow.runtime import Past, Run, run_row
from chainflow.runtime.calls import digest
from chainflow.runtime.prompts import SAMPLING_TEMPERATURE
from chainflow.values.compare import answer_key

TRIES = 8

_IMPURE = "its function, which may have side effects; if it has none, give the step `pure: true`"


def probe(
    session: Session, result: Result, pipeline: Plan | None = None, *, tries: int = TRIES
) -> Diagnosis | None:
    """`result.why()`, put to the test. No run is saved.

    `pipeline` is needed only if it uses the host's functions or checks.
    """
    diagnosis = why(result)
    if diagnosis is None:
        return None
    if tries < 1:
        raise InputError("a probe needs at least one try")
    symptom = Symptom.of(Record(result))
    record = symptom.record
    plan = pipeline or recorded_plan(record.header)
    for name, text in record.header.replaced.items():
        works = record.steps[name].works
        plan = with_replaced(plan, name, text, any(work.value == text for work in works))
    probes = tuple(_Experiment(symptom, plan, tries).probes(session))
    origin = _weigh(record, diagnosis.origin, probes)
    clues = [diagnosis.origin] * (diagnosis.origin.quote is not None) + [*diagnosis.other_clues]
    return replace(
        diagnosis,
        probes=probes,
        origin=origin,
        other_clues=tuple(clue for clue in clues if clue.step != origin.step),
        spoiled=tuple(record.descendants(origin.step or diagnosis.noticed.step or "")),
    )


@dataclass
class _Experiment:
    symptom: Symptom
    plan: Plan
    tries: int

    def __post_init__(self) -> None:
        self._result = self.symptom.record.result
        self._calls = [e for e in self._result.trace if isinstance(e, Call | FunctionCall)]
        self._turns = Counter(call.address.step for call in self._calls)

    def probes(self, session: Session) -> Iterator[Probe]:
        steps = [step for step in self.symptom.lineage if step.works and step.name in self._turns]
        drawn = [step for step in steps if step.asks_model or _is_pure(self.plan, step.name)]
        probes = {step.name: Probe(step.name, 0, 0, 0) for step in drawn}
        self._try(session, probes, drawn, range(self.tries))
        cures = {name for name, probe in probes.items() if probe.cured}
        if len(cures) > 1 or any(2 * probes[name].cured < self.tries for name in cures):
            rivals = [step for step in drawn if not cures.isdisjoint([step.name, *step.parents])]
            self._try(session, probes, rivals, range(self.tries, 3 * self.tries))
        for step in steps:
            yield probes.get(step.name, Probe(step.name, 0, 0, 0, _IMPURE))

    def _try(
        self, session: Session, probes: dict[str, Probe], steps: list[Step], numbers: range
    ) -> None:
        """The tries run together, so that they share the model's batches."""
        tries = list(product(steps, numbers))

        async def work(run: Run, index: int, inputs: Inputs) -> Result:
            step, number = tries[index]
            past = self._past(step.name, number + 1)
            return await run_row(replace(run, past=past), self._result.row, inputs)

        header = replace(self.symptom.record.header, steps=self.plan.outline)
        run = Run(self.plan, RecordedModels(session, header), header)
        trials = session.run_numbered(run, enumerate([self._result.inputs] * len(tries)), work)
        for (step, _), trial in zip(tries, trials, strict=True):
            probes[step.name] = self._count(probes[step.name], step, trial)

    def _past(self, step: str, number: int) -> Past:
        """The record without the step, and how the `number`th try makes its new requests."""

        def vary(request: Request) -> Request:
            asker, settings = request.address.step, request.settings
            settings = replace(settings, seed=int(digest(settings.seed, step, number)[:7], 16))
            if asker == step:
                temperature = max(settings.temperature, SAMPLING_TEMPERATURE)
                settings = replace(settings, temperature=temperature, top_k=0, top_p=1.0)
            turn = request.turn + number * self._turns[asker]  # a script gives its next replies
            return replace(request, settings=settings, turn=turn)

        return Past(lambda _: (c for c in self._calls if c.address.step != step), vary=vary)

    def _count(self, probe: Probe, step: Step, trial: Result) -> Probe:
        broken = (f for f in trial.failures if not f.check and f not in self._result.failures)
        return Probe(
            step.name,
            probe.tries + 1,
            probe.changed + (_value(Record(trial).steps[step.name]) != _value(step)),
            probe.cured + self._is_cure(trial),
            probe.stopped or str(next(broken, "")),
        )

    def _is_cure(self, trial: Result) -> bool:
        """A fault elsewhere in the row may remain, but no new one may take this one's place."""
        if miss := self.symptom.record.miss:
            return trial.matches(miss.output, miss.gold)
        noticed = self.symptom.failure.step
        allowed = {(f.step, f.check) for f in self._result.failures if f.step != noticed}
        was_reached = not trial.failed or all(
            Record(trial).steps[name].works for name in self.symptom.steps
        )
        return was_reached and all((f.step, f.check) in allowed for f in trial.failures)


def _value(step: Step) -> object:
    return [answer_key(work.value) for work in step.works]


def _is_pure(plan: Plan, path: str) -> bool:
    name, _, inner = path.partition(".")
    node = plan.nodes[name]
    return _is_pure(node.nested, inner) if node.nested else node.step.pure


def _weigh(record: Record, earlier: Clue, probes: tuple[Probe, ...]) -> Clue:
    best = max((probe.cured for probe in probes), default=0)  # all that cured had the same tries
    cures = {probe.step: probe for probe in probes if probe.cured and 2 * probe.cured >= best}
    last = [p for p in cures.values() if cures.keys().isdisjoint(record.descendants(p.step))]
    last.sort(key=lambda probe: -probe.cured)
    own = next((probe for probe in probes if probe.step == earlier.step), None)
    if own and own.cured and (own in last or earlier.weight == Weight.PROOF):
        return replace(earlier, evidence=f"{earlier.evidence}; {_told(own)}")
    if earlier.weight == Weight.PROOF or not any(probe.tries for probe in probes):
        return earlier
    if not last:
        stopped = any(probe.stopped for probe in probes)
        outcome = "some probes were stopped" if stopped else "drawing no one step anew cured it"
        return replace(earlier, evidence=f"{earlier.evidence}; {outcome}")
    if last[1:] and 2 * last[0].cured < 3 * last[1].cured:
        return Clue(None, f"drawing either {last[0].step} or {last[1].step} anew cures the row")
    return Clue(last[0].step, _told(last[0]), general_advice(record.steps[last[0].step]))


def _told(probe: Probe) -> str:
    return f"drawing it anew cured the row in {probe.cured} of {probe.tries} tries"
