"""Takes the prose out of a sentence and leaves its formulas.

Words after a number become its units. Words that stand where a number could become a name.
"""

from collections.abc import Iterator
from itertools import groupby

from chainflow_validators.calculator.tokens import OPERATORS, RELATIONS, Token
from chainflow_validators.calculator.units import unit_named

_MAX_UNIT_WORDS = 6
_MAX_ASIDE_TOKENS = 16
_OPERAND_ENDS = frozenset({"number", ")", "%", "!", "superscript"})
_JOINERS = OPERATORS | RELATIONS | {")"}


def formulas(sentence: list[Token]) -> Iterator[list[Token]]:
    """Each unbroken run of numbers, names, operators and equals signs."""
    _mark_prose_brackets(sentence)
    tokens = _without_asides(sentence)
    _mark_rates_and_shares(tokens)
    formula: list[Token] = []
    position = 0
    for is_word, run in groupby(tokens, lambda token: token.kind == "word"):
        group = list(run)
        position += len(group)
        if is_word:
            formula, finished = _take_words(formula, group, tokens[position : position + 2])
            if finished:
                yield finished
            continue
        for token in group:
            if token.kind != "pause":
                formula.append(token)
            elif formula:
                yield formula
                formula = []
    if formula:
        yield formula


def _take_words(
    formula: list[Token], words: list[Token], ahead: list[Token]
) -> tuple[list[Token], list[Token]]:
    """Fits words into the formula. Gives the formula that goes on, and one that they ended."""
    signed = len(ahead) == 2 and _is_sign(words[-1], *ahead)
    joined = bool(ahead) and ahead[0].kind in _JOINERS and not signed
    spelling = tuple(word.text.lower().removesuffix(".") for word in words)
    name = Token("name", " ".join(spelling).removeprefix("the "), words[0].start, words[-1].end)
    unknown = Token("unknown", name.text, name.start, name.end)
    if not formula:
        return ([name] if joined else []), []
    last = formula[-1]
    if last.kind in _OPERAND_ENDS:
        last.units += spelling
        last.units_end = name.end
        if signed or (joined and len(words) > _MAX_UNIT_WORDS):
            return [*formula, unknown], []
        return (formula, []) if joined else ([], formula)
    if last.kind in OPERATORS or last.kind == "(" or joined:
        formula.append(name)
        return formula, []
    return [], [*formula, unknown]


def _is_sign(before: Token, minus: Token, after: Token) -> bool:
    return minus.kind == "-" and before.end < minus.start and minus.end == after.start


def _mark_prose_brackets(tokens: list[Token]) -> None:
    """A bracket with no partner on its side of an equals sign belongs to the prose."""
    opened: list[int] = []
    unmatched: list[int] = []
    for index, token in enumerate(tokens):
        if token.kind == "(":
            opened.append(index)
        elif token.kind == ")" and opened:
            opened.pop()
        elif token.kind == ")":
            unmatched.append(index)
        elif token.kind in ("equals", "roughly"):
            unmatched += opened
            opened.clear()
    for index in unmatched + opened:
        outside = index - 1 if tokens[index].kind == "(" else index + 1
        in_formula = 0 <= outside < len(tokens) and tokens[outside].kind in OPERATORS | {"unknown"}
        tokens[index].kind = "unknown" if in_formula else "pause"


def _without_asides(tokens: list[Token]) -> list[Token]:
    """Drops remarks on a number, as in `32 (total kids) - 12 (kids with 2 pets)`."""
    kept: list[Token] = []
    index = 0
    while index < len(tokens):
        if tokens[index].text == "(" and kept and kept[-1].kind in _OPERAND_ENDS | {"word"}:
            kinds = [token.kind for token in tokens[index + 1 : index + _MAX_ASIDE_TOKENS]]
            inside = kinds[: kinds.index(")")] if ")" in kinds else []
            if "word" in inside and not {"(", "+", "-", "*"}.intersection(inside):
                index += len(inside) + 2
                continue
        kept.append(tokens[index])
        index += 1
    return kept


def _mark_rates_and_shares(tokens: list[Token]) -> None:
    """The slash of `$15/student` is a word, and the "of" of `20% of 50` is an operator."""
    for index in range(1, len(tokens) - 1):
        before, token, after = tokens[index - 1 : index + 2]
        if token.text == "/" and after.kind == "word":
            is_amount = before.kind == "word" or before.units
            if unit_named(after.text) or (is_amount and token.end == after.start):
                token.kind, token.text = "word", "per"
        elif token.text == "of" and after.kind in ("number", "(", "frac"):
            is_fraction = before.kind == "number" and index > 2 and tokens[index - 2].kind == "/"
            if before.kind in ("%", ")") or is_fraction or 0 < before.value < 1:
                token.kind = "*"
