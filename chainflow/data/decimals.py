"""Whether a column of numbers writes 12.5 or 12,5. The column as a whole decides."""

import re
from collections.abc import Iterable

from chainflow.data.source import Source

_DIGITS = re.compile(r"(?<![\d.,])[\d.,]*\d")
_GROUP_GAP = re.compile(r"(?<=\d)[ \u00a0\u202f\u2009'’](?=\d{3}(?!\d))")
_FORMS = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?"),
}
_SWAP_MARKS = str.maketrans(".,", ",.")


def with_point(cell: str, mark: str) -> str:
    """The cell as the number parser reads it, given its column's decimal mark."""
    cell = _GROUP_GAP.sub("", cell)
    return cell.translate(_SWAP_MARKS) if mark == "," and "," in _marks_that_fit(cell) else cell


def decimal_mark(
    source: Source, column: str, cells: Iterable[tuple[int, str]], doubted: str
) -> str:
    """`cells` come with their lines. A number such as 1,250 that fits both marks proves nothing,
    and is refused if it holds one of `doubted` and no other number settles the matter.
    """
    proofs: dict[str, tuple[int, str]] = {}
    doubt = None
    for line, cell in cells:
        if "," in cell or "." in cell:
            marks = _marks_that_fit(_GROUP_GAP.sub("", cell))
            if len(marks) == 1:
                proofs.setdefault(marks, (line, cell))
            elif marks and not doubt and any(mark in cell for mark in doubted):
                doubt = line, cell
    if len(proofs) == 2:
        (first_line, first), (line, cell) = proofs.values()
        cause = f"'{cell}' has another decimal mark than '{first}' on line {first_line}"
    elif doubt and not proofs:
        line, cell = doubt
        cause = f"the mark in '{cell}' may set off decimals or thousands"
    else:
        return next(iter(proofs), ".")
    raise source.error(
        line,
        f"the column '{column}' reads two ways: {cause}\n"
        "  hint: name the decimal mark with --decimal comma or --decimal point",
    )


def _marks_that_fit(cell: str) -> str:
    digits = _DIGITS.search(cell)
    return "".join(m for m, form in _FORMS.items() if digits and form.fullmatch(digits[0]))
