"""Show one row in a terminal as it happens: replies as they are written, then the verdicts."""

from collections.abc import Iterable

from rich.console import Group
from rich.live import Live
from rich.padding import Padding
from rich.text import Text

from chainflow.cli.terminal import console, printable
from chainflow.events import Attempt, Call, Event, Finding, Result, RowStarted, StepFinished, Token
from chainflow.model import Address
from chainflow.values.exact import to_text
from chainflow.values.types import excerpt

_MARKS = {
    "pass": ("✓", "green"),
    "fail": ("✗", "red"),
    "abstain": ("·", "dim"),
    "error": ("!", "red"),
}
_ACTIONS = {"retry": "trying again", "flag": "flagged", "use": "using the fallback"}
_SHOWN_AT_ONCE = 8
_LONGEST_TEXT = 2000


def watch(events: Iterable[Event]) -> Result:
    """Show the events of a stream. Gives its result."""
    view = _View()
    with Live(
        view, console=console(), transient=True, refresh_per_second=15, redirect_stdout=False
    ):
        for event in events:
            view.take(event)
    assert isinstance(event, Result)
    return event


class _View:
    def __init__(self) -> None:
        self._writing: dict[Address, str] = {}
        self._repairs: dict[str, list[str]] = {}

    def __rich__(self) -> Group:
        replies = list(self._writing.items())[:_SHOWN_AT_ONCE]
        room = 600 if len(replies) == 1 else max(console().width - 30, 20)
        lines = (
            Text.assemble((f"{_label(address)} ", "dim"), " ".join(printable(text).split())[-room:])
            for address, text in replies
        )
        return Group(*lines)

    def take(self, event: Event) -> None:
        match event:
            case RowStarted():
                for name, value in event.inputs.items():
                    console().print(Text.assemble((f"{name}: ", "bold"), _clipped(to_text(value))))
            case Token():
                kept = self._writing.get(event.address, "")[: event.offset]
                self._writing[event.address] = kept + event.text
            case Call():
                self._writing.pop(event.address, None)
                reasons = (repair.reason for repair in event.repairs or ())
                self._repairs.setdefault(event.address.step, []).extend(reasons)
            case Attempt():
                self._show(event)
            case StepFinished(status="skipped"):
                console().print(f"\n{event.address.step}: skipped", style="dim")

    def _show(self, attempt: Attempt) -> None:
        step = attempt.address.step
        for address in [address for address in self._writing if address.step == step]:
            del self._writing[address]  # samples that the vote no longer needed
        lines = [_marked(attempt)]
        repairs = list(dict.fromkeys(self._repairs.pop(step, [])))
        lines += [Text(printable(f"✎ repaired: {reason}"), "yellow") for reason in repairs[:3]]
        if vote := attempt.vote:
            counts = [f"{excerpt(value, 24)} ×{votes}" for value, votes in vote.tally[:5]]
            counts += [f"{vote.rejected} rejected"] if vote.rejected else []
            lines.append(Text(printable(f"vote of {vote.samples}: {', '.join(counts)}"), "cyan"))
        lines += map(_verdict, attempt.findings)
        if attempt.action in _ACTIONS:
            lines.append(Text(_ACTIONS[attempt.action], "yellow"))
        console().print(
            Text(f"\n{_label(attempt.address)}", "bold"),
            Padding(Group(*lines), (0, 2), expand=False),
        )


def _label(address: Address) -> str:
    item = "" if address.item is None else f"[{address.item}]"
    attempt = f", attempt {address.attempt}" if address.attempt > 1 else ""
    return f"{address.step}{item}{attempt}"


def _clipped(text: str) -> str:
    return printable(text[:_LONGEST_TEXT]) + " …" * (len(text) > _LONGEST_TEXT)


def _marked(attempt: Attempt) -> Text:
    text = Text(_clipped(attempt.text))
    for finding in attempt.findings:
        if finding.outcome == "fail" and finding.span:
            text.stylize("red underline", *finding.span)
    return text


def _verdict(finding: Finding) -> Text:
    mark, style = _MARKS[finding.outcome]
    said = ": ".join(filter(None, (finding.check, finding.message)))
    return Text(printable(f"{mark} {said}"), style)
