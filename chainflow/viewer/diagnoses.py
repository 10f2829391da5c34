"""What `why` says, in the form that the page shows."""

from collections import defaultdict

from chainflow.diagnosis import Diagnosis, Groups, Quote, why
from chainflow.events import Result
from chainflow.viewer.marks import Mark, Piece, pieces
from chainflow.viewer.steps import Json


class Diagnoses:
    def __init__(self) -> None:
        self._groups = Groups()
        self._rows: dict[str | None, list[int]] = defaultdict(list)

    def add(self, result: Result) -> Json | None:
        if (diagnosis := why(result)) is None:
            return None
        self._groups.add(diagnosis)
        self._rows[diagnosis.origin.step].append(result.row)
        return {"origin": diagnosis.origin.step, "lines": _lines(diagnosis)}

    def groups(self) -> list[Json]:
        return [
            {
                "origin": group.step,
                "rows": self._rows[group.step],
                "example": group.example.row,
                "lines": [line for line in _lines(group.example) if line[0] in ("origin", "fix")],
            }
            for group in self._groups.worst_first()
        ]


def _lines(diagnosis: Diagnosis) -> list[tuple[str, str, list[Piece] | None]]:
    """Each has a label, its words, and maybe a quote."""
    origin = diagnosis.origin
    quote = diagnosis.quote if diagnosis.quote != origin.quote else None
    lines = [
        ("noticed", str(diagnosis.noticed), quote),
        ("origin", str(origin), origin.quote),
        *(("also", str(clue), None) for clue in diagnosis.other_clues),
        ("unchecked", ", ".join(diagnosis.unchecked), None),
        ("spoiled", ", ".join(diagnosis.spoiled), None),
        ("fix", origin.advice, None),
    ]
    return [(label, words, _marked(text)) for label, words, text in lines if words]


def _marked(quote: Quote | None) -> list[Piece] | None:
    return pieces(quote.text, [Mark(quote.start, quote.end, "fault", "")]) if quote else None
