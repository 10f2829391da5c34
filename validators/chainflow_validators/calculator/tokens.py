"""Splits prose, markdown and LaTeX into sentences of tokens that keep their place in the text.

Whatever is not understood becomes an "unknown" token, which silences the formula that it touches.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from chainflow.values.numbers import CURRENCY, DECIMAL, parse_number
from chainflow_validators.calculator.units import unit_named


@dataclass(slots=True)
class Token:
    kind: str
    """An operator or a bracket in its plain spelling, or the name of a group of `_TOKEN`."""
    text: str
    start: int
    end: int
    value: Fraction = Fraction(0)
    units: tuple[str, ...] = ()
    """The words that go with a number. A currency sign comes first, as "$"."""
    units_end: int = 0


ANNOTATION = re.compile(r"<<([^<>\n]*+)>>")
_LATEX_TEXT = re.compile(r"(\\(?:text|textbf|textit|mathrm|mbox) ?\{)([^{}]*+)\}")
_DECORATION = re.compile(
    r"""
      (?>\s|\\[\\\[\]]|[&$]){1,40}+(?==|≈|\\approx) | (?<==)\ ?&   # an equation that goes on
    | (?:^[ \t]*+|(?<=:\ ))(?:[-*•]|\#++|>)(?=\ ) | ---++             # bullets, headings, rules
    | (?<![\d)])(?<![\d)]\ )\*\* | \*\*(?!\ ?-?[\d(]) | (?<=\S)\*\*(?=\ ) | (?<=\ )\*\*(?=\S)
    | (?:(?<=[A-Za-z]{2})|(?<=\ m))\ ?(?:\^[23]|\^\{[23]\}|[²³])  # square and cubic units
    | \^\{\\circ\} | \^\\circ | °[CF]?
    | \\(?:boxed|mathbf|displaystyle)\b | \\[()\ ;:] | (?<![\d,])\\[,!] | \\,(?!\d) | [`~"“”]
    """,
    re.VERBOSE | re.MULTILINE,
)
_OPERAND_AHEAD = rf"(?=\s*+-?(?:{CURRENCY}|\.?\d|\(|\\[dt]?frac|\\left))"
_HEDGE = r"(?:about|approximately|approx\.?|roughly|around|nearly|almost)\b"
_TOKEN = re.compile(
    rf"""
      (?P<end>\n|\\[\\\[\]]|\$\$|\\(?:begin|end)\{{(?:align|equation|gather)\w*\*?\}}
        | (?<=\d)\.\.\.(?!\.) | (?<!\.)[.?](?![\w.]|\\(?:overline|bar|dot))
        | (?<![\d)])!(?!=) | !(?!\ *+[-+*/×=)}}\\(\d!]))
    | (?P<clash>\d++(?>[:,]\d{{1,2}}(?!\d)|\ ?:\d++|\ :\ \d++|-\d\d-\d\d\b|\.\d++\.\d++)++
        | (?i:[ap]\.?m\b\.?|o'clock) | \.\.++
        | (?:sin|cos|tan|log|ln|exp)\b | [A-Za-z]++(?=[(_])(?<!sqrt)(?<!\dx)(?<!\ x))
    | (?P<number>(?:{CURRENCY}\ *+)?
        (?:\d++\ \d++/\d++(?!\.?\d)|\d++\ ?\\[dt]?frac\{{\d++\}}\{{\d++\}}|{DECIMAL}))
    | (?P<roughly>≈|\\approx\b|(?:=|equals|is)\ ++{_HEDGE})
    | (?P<pause>[=-]>|[<>]=?|!=|[→⇒⟹≠≤≥—,;:](?!\ which\ (?:equals|is)\ )|(?<!\S)\|(?!\S)
        | \\(?:q?quad|[lgn]eq?|implies|[Rr]ightarrow|Longrightarrow|therefore)\b)
    | (?P<equals>==?|(?:,\ which\ )?(?:equals|is\ equal\ to)\b)
    | (?P<is>(?:,\ which\ )?is\b)
    | (?P<power>\^|\*\*)
    | (?P<times>\\?\*|[×·⋅∗]|\\(?:times|cdot)(?![a-z])|(?:times|multiplied\ by){_OPERAND_AHEAD}
        | (?<=\s)[xX](?!\ *+-\ ){_OPERAND_AHEAD} | (?<=[\d)])[xX](?=\ ?[$\d]))
    | (?P<over>[/÷]|\\div(?![a-z])|divided\ by\b)
    | (?P<plus>\+|plus\b)
    | (?P<minus>[-−–]|minus\b)
    | (?P<percent>\\?%|percent\b)
    | (?P<factorial>!)
    | (?P<superscript>[²³])
    | (?P<frac>\\[dt]?frac(?=\ ?\{{))
    | (?P<binom>\\[dt]?binom(?=\{{))
    | (?P<sqrt>\\sqrt(?=\{{)|sqrt(?=\()|√)
    | (?P<open>(?:\\left)?[(\[]|\{{)
    | (?P<close>(?:\\right)?[)\]]|\}})
    | (?P<word>[A-Za-z]++(?>['’][a-z]*+|(?<=[a-z]{{2}})-[a-z]{{2,}}+)*+(?:\.(?=\ [+*/×=]))?|¢)
    | {CURRENCY}
    | (?P<unknown>\\[A-Za-z]++|\S)
    """,
    re.VERBOSE,
)
_KINDS = {
    "plus": "+",
    "minus": "-",
    "times": "*",
    "over": "/",
    "power": "^",
    "percent": "%",
    "factorial": "!",
    "open": "(",
    "close": ")",
    "clash": "unknown",
}
OPERATORS = frozenset("+-*/^")
RELATIONS = frozenset({"equals", "roughly", "is"})

# Words that start another clause, so they are never part of a unit or a name.
_CLAUSE_WORD = re.compile(
    "and|or|but|so|then|thus|therefore|hence|because|since|which|where|while|when|if|as"
    "|are|was|were|be|has|have|had|will|would|gives|get|means|he|she|it|we|they|there",
    re.IGNORECASE,
)
_WORD_AHEAD = re.compile(" [a-z]{2}")


def sentences(text: str) -> Iterator[list[Token]]:
    """Each sentence's tokens. A `<<2*6=12>>` annotation is a sentence within another."""
    annotations = list(ANNOTATION.finditer(text))[::-1]
    for sentence in _split(_undecorated(ANNOTATION.sub(_blank, text))):
        while annotations and annotations[-1].start() < sentence[-1].end:
            yield from _split(text, *annotations.pop().span(1))
        yield sentence
    for annotation in reversed(annotations):
        yield from _split(text, *annotation.span(1))


def _undecorated(text: str) -> str:
    """The text with spaces in place of markup, so that offsets stay as they were."""
    text = _LATEX_TEXT.sub(lambda match: f"{' ' * len(match[1])}{match[2]} ", text)
    return _DECORATION.sub(_blank, text)


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _split(text: str, start: int = 0, end: int | None = None) -> Iterator[list[Token]]:
    sentence: list[Token] = []
    for match in _TOKEN.finditer(text, start, len(text) if end is None else end):
        if not match.lastgroup:
            continue
        token = Token(_KINDS.get(match.lastgroup, match.lastgroup), match[0], *match.span())
        previous = sentence[-1] if sentence else None
        if token.kind == "number":
            _read_number(token)
        elif token.kind == "word":
            token.kind = _word_kind(token, previous, text)
        elif token.kind == "end" and previous and previous.kind in OPERATORS:
            token.kind = "unknown"  # The formula goes on, so neither line holds all of it.
        if token.kind != "end":
            sentence.append(token)
        elif sentence:
            yield sentence
            sentence = []
    if sentence:
        yield sentence


def _read_number(token: Token) -> None:
    digits = re.sub(rf"^{CURRENCY} *", "", token.text)
    value = parse_number(digits)
    if value is None:
        token.kind = "unknown"
    else:
        token.value, token.units = value, (() if digits == token.text else ("$",))


def _word_kind(token: Token, previous: Token | None, text: str) -> str:
    """Tells words from algebra: `5kg` and `5 m` are amounts, and `5m`, `2ab` and `n` are not."""
    word = token.text
    after_number = previous is not None and previous.kind == "number"
    if previous and after_number and previous.end == token.start:
        return "word" if unit_named(word) and (len(word) > 1 or word in "g¢") else "unknown"
    if len(word) > 1:
        return "pause" if _CLAUSE_WORD.fullmatch(word) else "word"
    if word in "aAI" and _WORD_AHEAD.match(text, token.end):
        return "word"
    is_rate = text[token.start - 2 : token.start - 1].isalpha() and text[token.start - 1] == "/"
    return "word" if unit_named(word) and (after_number or is_rate) else "name"
