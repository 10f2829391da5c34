"""What happens in a run. Results, progress and traces are all read from these events.

Their fields are the trace format, and saved traces must stay readable: only add fields, with
defaults. `at` is seconds since the run began.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

from chainflow.check import Repair, Vote
from chainflow.model import Address, Message, Reply, Settings
from chainflow.values.compare import matches_gold

if TYPE_CHECKING:
    from chainflow.diagnosis import Diagnosis

FORMAT = 1

T = TypeVar("T")

RowStatus = Literal["ok", "flagged", "failed", "error"]
StepStatus = Literal["ok", "flagged", "failed", "error", "skipped"]
Action = Literal["accept", "flag", "use", "retry", "stop", "error"]


@dataclass(frozen=True, slots=True)
class Finding:
    """One check's verdict on one text. `line` counts from 1."""

    check: str | None
    """A check's name; output, max_tokens, vote or limits; or None if the step itself broke."""
    outcome: Literal["pass", "fail", "abstain", "error"]
    message: str = ""
    line: int | None = None
    span: tuple[int, int] | None = None


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a row is not ok. `step` is None if the fault lies in its inputs or outputs."""

    step: str | None
    check: str | None
    line: int | None
    message: str
    item: int | None = None

    def to_dict(self) -> dict[str, Any]:
        place = {"step": self.step} | ({} if self.item is None else {"item": self.item})
        return place | {"check": self.check, "line": self.line, "message": self.message}

    def __str__(self) -> str:
        item = "" if self.item is None else f"[{self.item}]"
        parts = (self.step and self.step + item, self.check, self.line and f"line {self.line}")
        place = ", ".join(str(part) for part in parts if part)
        return f"{place}: {self.message}" if place else self.message


@dataclass(slots=True)
class Usage:
    """What one row cost. `reused_tokens` are the prompt tokens that needed no computing."""

    calls: int = 0
    prompt_tokens: int = 0
    reused_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0


class Event:
    __slots__ = ()
    __pydantic_config__: ClassVar[Any] = {"arbitrary_types_allowed": True}  # for reading traces
    kind: ClassVar[str]


@dataclass(frozen=True, slots=True)
class StepOutline:
    """Enough of a step to draw and to explain a run after its pipeline has changed."""

    name: str
    """The dotted path, for a step of a nested pipeline."""
    kind: str
    needs: tuple[str, ...]
    checks: tuple[str, ...]
    file: str
    line: int | None


@dataclass(slots=True)
class RunStarted(Event):
    kind = "run_started"
    format: int
    version: str
    time: str
    pipeline: str
    path: str | None
    source: str
    fingerprint: str
    model: str | None
    """The model that overrides the pipeline's, if any."""
    seed: int
    steps: tuple[StepOutline, ...]
    outputs: Mapping[str, tuple[str, ...]]
    """The steps that each output is made from."""
    job: str | None = None
    """The same for all runs of one command over a data file. Only such a run can be resumed."""
    stamps: Mapping[str, str] = field(default_factory=dict)
    """The state of each file outside the fingerprint that shapes results, such as a model."""
    folder: str | None = None
    """What the paths in the pipeline are relative to."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The changes that were made to the pipeline's file as it was loaded."""
    model_replaces_all: bool = False
    """Whether `model` also stood in for the models that steps name."""
    replay_of: str | None = None
    """For a replay, the folder of the run that it goes back to."""
    replaced: Mapping[str, str] = field(default_factory=dict)
    """For a replay, the text that was put in the place of each of these steps."""


@dataclass(slots=True)
class RunFinished(Event):
    """Every row has its result. A trace that lacks this was interrupted."""

    kind = "run_finished"
    at: float
    rows: int | None = None
    """Rows from this number on do not count: the data had lost them when the run resumed."""


@dataclass(slots=True)
class RowStarted(Event):
    kind = "row_started"
    row: int
    at: float
    inputs: Mapping[str, Any]


@dataclass(slots=True)
class AttemptStarted(Event):
    kind = "attempt_started"
    address: Address
    at: float


@dataclass(slots=True)
class Token(Event):
    """New text of a reply. It replaces all from `offset` on, which a repair may have cut.

    Only streams carry tokens; traces keep whole replies.
    """

    kind = "token"
    address: Address
    offset: int
    text: str


@dataclass(slots=True)
class Call(Event):
    """One reply of a model, with all that it was asked."""

    kind = "call"
    address: Address
    at: float
    seconds: float
    model: str
    request: str
    """A hash of all that shapes the reply."""
    messages: tuple[Message, ...] | None
    settings: Settings
    reply: Reply
    repairs: tuple[Repair, ...] | None = ()
    """What checks wrote into the reply. None if they wanted to and the back end could not."""
    recalled: bool = False
    """Taken from an earlier run's record, not made anew."""


@dataclass(slots=True)
class FunctionCall(Event):
    """One call of a `python` step. It may have had side effects, so it is never made twice."""

    kind = "function_call"
    address: Address
    at: float
    seconds: float
    request: str
    """A hash of the function's name, its file and its arguments."""
    value: Any
    error: str | None = None
    recalled: bool = False


@dataclass(slots=True)
class Sample(Event):
    """One sample that a vote counted."""

    kind = "sample"
    address: Address
    text: str
    value: Any
    findings: tuple[Finding, ...]


@dataclass(slots=True)
class Attempt(Event):
    """One try at a step, and what was decided about it."""

    kind = "attempt"
    address: Address
    at: float
    text: str
    value: Any
    findings: tuple[Finding, ...]
    action: Action
    vote: Vote | None = None


@dataclass(slots=True)
class StepFinished(Event):
    """A step has settled. After a `retry.from`, the last of these for a step is what counts."""

    kind = "step_finished"
    address: Address
    at: float
    status: StepStatus
    value: Any


@dataclass(slots=True)
class Result(Event):
    """How one row ended. It is also the row's last event."""

    kind = "result"
    row: int
    status: RowStatus
    inputs: dict[str, Any]
    outputs: dict[str, Any]
    """An output is None if a step that it needs failed, was skipped or never ran."""
    failures: tuple[Failure, ...]
    usage: Usage
    trace: list[Event] = field(default_factory=list, repr=False, compare=False)
    """The run's first event, then the row's own in order."""
    folder: Path | None = field(default=None, compare=False)
    """Where the run is saved, if it is."""

    @property
    def ok(self) -> bool:
        """True only if every check passed: a flagged row is not ok."""
        return self.status == "ok"

    @property
    def failed(self) -> bool:
        """True if the status is failed or error."""
        return self.status in ("failed", "error")

    def matches(self, output: str, gold: object) -> bool:
        """Whether an output is right, as `eval` scores it. In a failed row, none is."""
        return not self.failed and matches_gold(self.outputs[output], gold)

    def outputs_as(self, kind: type[T]) -> T:
        """The outputs as a dataclass, a TypedDict or a pydantic model, validated."""
        from pydantic import TypeAdapter

        return TypeAdapter(kind).validate_python(self.outputs)

    def why(self) -> "Diagnosis | None":
        """Where the row went wrong, from its trace. None if nothing did."""
        from chainflow.diagnosis import why

        return why(self)

    def to_dict(self) -> dict[str, Any]:
        """The line that `chainflow run --json` prints."""
        return {
            "row": self.row,
            "status": self.status,
            "inputs": self.inputs,
            "outputs": self.outputs,
            "failures": [failure.to_dict() for failure in self.failures],
            "usage": asdict(self.usage),
        }


@dataclass(slots=True)
class Scored(Event):
    """What an evaluation made of a row. It follows the row's result."""

    kind = "scored"
    row: int
    output: str
    gold: Any
    correct: bool


EVENTS = (
    RunStarted,
    RowStarted,
    AttemptStarted,
    Call,
    FunctionCall,
    Sample,
    Attempt,
    StepFinished,
    Result,
    Scored,
    RunFinished,
)
"""The kinds that a trace holds."""
