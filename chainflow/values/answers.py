"""Reads the answer that a reply states. Where it states none, or several, the result is None.

A stated answer is a marked one (`\\boxed`, `####`, "the answer is", "Answer:") or the one result
of the sentence that concludes. Of several marks the last counts, because models correct themselves.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import islice
from typing import NamedTuple, TypeVar

from chainflow.values.numbers import Number, find_numbers, find_spelled_numbers

_T = TypeVar("_T")

_MARK = re.compile(
    r"""
      (?P<box>\\(?:boxed|fbox)\ ?\{)
    | (?<!\#)(?P<hashes>\#{4})(?!\#)(?!\ *+(?:\*\*|step\b|\d++[.)]\ \S|(?:final\ )?answer\b))
    | \banswer(?:\ to\ (?:the|this|your)\ (?:question|problem))?(?:\ \([^()\n]{1,40}\))?\**+
      (?:\ (?:is|would\ be|will\ be|should\ be|must\ be)\b:?|\ ?[:=]|(?<=final\ answer)\n)
      (?!\ (?:correct|right|reasonable|consistent|valid|verified|confirmed)\b)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_BRACE = re.compile(r"\\.|[{}]")
_SENTENCE_END = re.compile(
    r"(?:\.(?<!\b(?:Dr|Mr|Ms|St|Mt)\.)(?<!\bMrs\.)(?<!\bapprox\.)(?<!\b\w\.[A-Za-z]\.)"
    r"(?<!\b[A-Z]\. [A-Z]\.)(?!(?<=\b[A-Z]\.) [A-Z]\.)|[!?])[*\"”]{0,3}\s|\n"
)
_COURTESY = re.compile(
    r"\W*+(?:(?:i )?hope|let me know|(?:please )?feel free|thank|if you have any|is there any)",
    re.IGNORECASE,
)
_LABEL = re.compile(r"^\W*+(?:step \d++[:.]|\d++[.)] (?=\S))", re.IGNORECASE)
_LATEX_TEXT = re.compile(r"\\(?:text|textbf|mathrm|mathbf|mbox)\{([^{}]*+)\}")
_DECORATION = re.compile(r"\\[()\[\]]|\*\*|`|<<[^<>]*+>>|\^\{?\\circ\}?")
_LATEX_SPACE = re.compile(r"\\[ ;:]|(?<!\d)\\,|\\,(?!\d)")
_REASON = re.compile(r"(?<=[^,\s]),? \(?(?:because|since|if|as there|given that)\b", re.IGNORECASE)
_CONSEQUENCE = re.compile(
    r"(?:^|[,;] |\band )(?:so|therefore|thus|hence|overall|(?:which|that|this) means)\b",
    re.IGNORECASE,
)
_EXPLANATION = re.compile(
    r"\W*+(?:(?:this|that|it)(?: is|['’]s) (?:because|due to)|because|here(?: is|['’]s) why"
    r"|the reason)\b",
    re.IGNORECASE,
)
_PONDERING = re.compile(
    r"\b(?:whether|if|let|may|might|could|would|assum\w+|suppose)\b|\?", re.IGNORECASE
)
_CONDITION = re.compile(r"^\W*+(?:if|since|because|after|when)\b(?>[^,=]|,\d)*+, ", re.IGNORECASE)
_REFUSAL = re.compile(
    r"\b(?:unknown|unclear|undefined|impossible|not (?:sure|possible|enough information)"
    r"|(?:cannot|can't|can not) (?:be )?(?:determine|tell|know|answer|solve|say))",
    re.IGNORECASE,
)

# How far around a number or an option its neighbours are looked for.
_NEARBY = 40
_OPERATOR = r"[-+−*/×÷^]|\\times|\\cdot|\\div"
_FORMULA_BEFORE = re.compile(
    rf"(?:(?:[\d)%}}]|\b[A-Za-z]) ?(?:{_OPERATOR})|[+×÷^√<>≤≥]|\w \*|\d x|\b(?:plus|minus|by)"
    r"|\d times|\\(?!approx)[a-z]+) ?[({]?$|\d[,:]$|[}_]\{$"
)
_FORMULA_AFTER = re.compile(
    rf"\)? ?(?:{_OPERATOR}|x |plus|minus|times|to) ?[-(\\$]*[\d.]*\d"
    rf"| ?(?:{_OPERATOR}) ?[a-z]\b(?<!/[hsgml])| ?(?:\\pi|π|\\sqrt|√|\^|=)|[,:]\d|[a-fi-knp-rt-z]\b"
    rf"| ?(?:{_OPERATOR})$|(?:st|nd|rd|th)\b|-[a-z]|[²³¼-¾⅐-⅞]| (?:divided|multiplied) by"
)
_UNSOLVED = re.compile(r"(?:\d[a-z]\b|\b[a-z] ?[-+*^]|[-+*] ?[a-z]\b)[^=,]{0,40}=")
_DENIED = re.compile(r"(?:\bnot|n't|≠)(?: be| equal(?: to)?)? $")
_EQUALS = re.compile(r"(?:[=≈]|\\approx|\bequals|\bequal to) ?$")
_COPULA = re.compile(
    r"(?:\b(?:is|be|was|becomes|total of)|:)(?: about| approximately| exactly| now)? ?$"
)
_GIVEN_BEFORE = re.compile(
    r"\b(?:the|these|those|all|his|their|every|day|week|year|after(?: \w+ing)?) $",
    re.IGNORECASE,
)
_CIRCUMSTANCE = re.compile(r"(?<!\bup )(?<!\bleft )\b(?:in|within|over|during|with|per|out of) $")
_ALTERNATIVE = re.compile(r"(?: [a-z]+)?(?:,? or|,? and|,|) ")
_NEGATION = re.compile(
    r"(?:\b(?:not|no|non|never|neither|nor|than|instead of|cannot)|n['’]t)"
    r"(?:[ -](?:an?|the|be|about|really|quite|related|to|think|it|is|it's))*[ -][\"'“]?$",
    re.IGNORECASE,
)
_IS = re.compile(r"\b(?:is|are|be)(?: the| an?)?:? [\"'“]?$")
_SECOND_THOUGHT = re.compile(r"\b(?:however|but|actually|wait|instead|though)\b", re.IGNORECASE)
# "No refund is due" and "a bug" hold the options "no" and "A" only by accident.
_ORDINARY_WORD = re.compile(r"(?:[Nn]o|a|(?<=the )other) (?!because|since|as\b|is\b)[a-z]")


class _Mark(NamedTuple):
    content: str
    boxed: bool


def stated_number(text: str) -> Fraction | None:
    """The number that the text gives as its answer."""
    content = _last_numeric_mark(text)
    if content is None:
        return _sentence_number(_plain(_concluding_sentence(text)))
    return _number_in_mark(content)


def marked_number(text: str) -> Fraction | None:
    """Like `stated_number`, but only a marked answer counts."""
    return _number_in_mark(_last_numeric_mark(text) or "")


def stated_choice(text: str, options: Sequence[str]) -> str | None:
    """The option that the text gives as its answer, as `options` spells it."""
    if text.strip() in options:
        return text.strip()
    choices = _Choices(options)
    for mark in _marks(text):
        content = _plain(mark.content)
        if mark.boxed or choices.occur_in(content) or _REFUSAL.search(content):
            return choices.leading(content) or choices.only(content)
    closing = _plain(_closing_sentence(text))
    concluded = choices.only(closing) if _CONSEQUENCE.match(closing) else None
    # A direct reply opens with its answer, and what follows is explanation.
    sentences = map(_plain, _sentences(text))
    first = next(sentences, "")
    return (
        concluded
        or choices.leading(first)
        or choices.leading(closing)
        or choices.only(closing)
        or (choices.undisputed(first, sentences) if closing else None)
    )


def stated_text(text: str) -> str | None:
    """The marked answer, or else the concluding sentence, without markup or a final full stop."""
    marked = (mark.content for mark in _marks(text) if mark.content.strip())
    answer = _plain(next(marked, None) or _concluding_sentence(text)).removesuffix(".")
    if quoted := re.fullmatch(r'["“$]([^"“”$]*?)\.?["”$]', answer):
        answer = quoted[1]
    return answer or None


def _marks(text: str) -> Iterator[_Mark]:
    """The marked answers, last first. Each one ends where the next begins, at the latest."""
    matches = list(_MARK.finditer(text))
    end = len(text)
    while matches:
        match = matches.pop()
        rest, end = text[match.end() : end], match.start()
        if match["box"]:
            contents = [_braced(rest)]
            # "\boxed{2} or \boxed{3}" is one statement, of two answers.
            while matches and matches[-1]["box"]:
                before = text[matches[-1].end() : end]
                if not re.search(r"\}[$\\), ]{0,4}(?:or|and|,)[$\\( ]{1,4}$", before[-_NEARBY:]):
                    break
                contents.append(_braced(before))
                end = matches.pop().start()
            yield _Mark(" or ".join(dict.fromkeys(reversed(contents))), boxed=True)
        elif not (match["hashes"] and _is_heading(rest)):
            sentence = next(_sentences(rest), "")
            # "Answer:" also opens whole solutions, whose first sentence answers nothing.
            if not (match[0].endswith(":") and _opens_working(sentence, rest)):
                yield _Mark(sentence, boxed=False)


def _is_heading(rest: str) -> bool:
    title, _, body = rest.strip().partition("\n")
    return bool(body) and title[:1].isalpha()


def _opens_working(sentence: str, rest: str) -> bool:
    after = rest[rest.find(sentence) + len(sentence) :]
    working = re.split("(?i)check|verif|explanation", after)[0]
    return len(sentence.split()) > 3 and "=" in working


def _braced(text: str) -> str:
    """The text up to the brace that closes an open one. Nothing, if it was cut off first."""
    depth = 1
    for brace in _BRACE.finditer(text):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return text[: brace.start()]
    return ""


def _sentences(text: str) -> Iterator[str]:
    start = 0
    for end in [*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]:
        sentence, start = text[start:end].strip(), end
        if any(character.isalnum() for character in sentence):
            yield sentence


def _concluding_sentence(text: str) -> str:
    """The closing one, unless the reply answers at once and then only explains."""
    first, second, *_ = *islice(_sentences(text), 2), "", ""
    later = text.partition(first)[2] if _EXPLANATION.match(second) else ""
    goes_further = "=" in later or any(map(_CONSEQUENCE.match, _sentences(later)))
    return (
        first
        if later and not (goes_further or _PONDERING.search(first))
        else _closing_sentence(text)
    )


def _closing_sentence(text: str) -> str:
    """The last sentence but for courtesies. A question concludes nothing."""
    for sentence in reversed(list(_sentences(text))):
        if not _COURTESY.match(sentence):
            cut_off = any(not mark.content for mark in _marks(sentence))
            return "" if cut_off or sentence.endswith("?") else _LABEL.sub("", sentence)
    return ""


def _plain(text: str) -> str:
    """The text without markdown and LaTeX decoration."""
    text = _DECORATION.sub("", _LATEX_TEXT.sub(r"\1", text))
    return " ".join(_LATEX_SPACE.sub(" ", text).split())


def _numbers(sentence: str) -> list[Number]:
    """The numbers in digits, or failing that in words, where "one" is mostly a pronoun."""
    return list(find_numbers(sentence)) or [
        number
        for number in find_spelled_numbers(sentence)
        if number.value != 1 or number.start == 0
    ]


def _last_numeric_mark(text: str) -> str | None:
    """Passes over remarks such as "the answer is in dollars"."""
    for mark in _marks(text):
        content = _plain(mark.content)
        if mark.boxed or _numbers(content) or _REFUSAL.search(content):
            return content
    return None


def _number_in_mark(content: str) -> Fraction | None:
    """A marked answer may open with its number and then explain: "6, as 2 of the 8 are gone"."""
    content = _REASON.split(content)[0]
    numbers = _numbers(content)
    if numbers and numbers[0].start == 0 and _is_result(content, numbers[0]):
        first, *others = numbers
        if others and _ALTERNATIVE.fullmatch(content, first.end, others[0].start):
            restated = others[0].value in (first.value, first.value * 100, first.value / 100)
            if not restated and "=" not in content:
                return None
        if "=" not in content or content[first.end :].lstrip().startswith("("):
            return first.value
    return _sentence_number(content)


def _sentence_number(sentence: str) -> Fraction | None:
    """The one number in a sentence that is neither an operand nor a circumstance."""
    if _REFUSAL.search(sentence):
        return None
    sentence = _REASON.split(_CONDITION.sub("", _CONSEQUENCE.split(sentence)[-1]))[0]
    if sentence.count("=") == 1 and _UNSOLVED.search(sentence):
        return None
    results = [number for number in _numbers(sentence) if _is_result(sentence, number)]
    if computed := [number for number in results if _before(_EQUALS, sentence, number.start)]:
        return _only(number.value for number in computed)
    if "=" in sentence:
        return None
    results = [number for number in results if not _before(_GIVEN_BEFORE, sentence, number.start)]
    results[1:] = [
        number for number in results[1:] if not _before(_CIRCUMSTANCE, sentence, number.start)
    ]
    # In "the cost of 5 pens is $10", the earlier numbers only say what is being counted.
    predicates = [number for number in results if _before(_COPULA, sentence, number.start)]
    if predicates and predicates == results[-1:]:
        return predicates[0].value
    return _only(number.value for number in results)


def _is_result(sentence: str, number: Number) -> bool:
    return not (
        _before(_FORMULA_BEFORE, sentence, number.start)
        or _before(_DENIED, sentence, number.start)
        or _FORMULA_AFTER.match(sentence[number.end : number.end + _NEARBY])
    )


def _before(pattern: re.Pattern[str], text: str, position: int) -> bool:
    return bool(pattern.search(text, max(0, position - _NEARBY), position))


def _only(values: Iterable[_T]) -> _T | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


class _Choices:
    """Finds options in a sentence, whatever their case, and with spaces for underscores."""

    def __init__(self, options: Sequence[str]) -> None:
        # Longest first, so that "card arrival" is not read as "card".
        self._options = sorted(options, key=len, reverse=True)
        spellings = (
            r"(?:\\?_|[ -])".join(map(re.escape, re.split("[_ -]", option)))
            for option in self._options
        )
        groups = "|".join(f"({spelling})" for spelling in spellings) or "(?!)"
        self._pattern = re.compile(rf"(?<!\w)(?:{groups})(?!\w|['’]\w)", re.IGNORECASE)

    def occur_in(self, sentence: str) -> bool:
        return bool(self._pattern.search(sentence))

    def leading(self, sentence: str) -> str | None:
        """The option that opens the sentence and stands apart, as in "Yes, it is"."""
        sentence = sentence.lstrip("\"'“([*_ ")
        match = self._pattern.match(sentence)
        if not match or not re.match(
            r"$|[\"'”)\]*]*(?:$|[.,;:!]| [-–—(])", sentence[match.end() :]
        ):
            return None
        listed = re.match(r"\W+(?:(?:or|and) )?", sentence[match.end() :])
        if listed and self._pattern.match(sentence, match.end() + listed.end()):
            return self.only(sentence)
        return self._option(match)

    def only(self, sentence: str) -> str | None:
        """The one option that the sentence affirms."""
        sentence = _REASON.split(sentence)[0]
        if _REFUSAL.search(self._pattern.sub("", sentence)):
            return None
        return _only(
            self._option(match)
            for match in self._pattern.finditer(sentence)
            if not _before(_NEGATION, sentence, match.start())
            and not (" " not in match[0] and _ORDINARY_WORD.match(sentence, match.start()))
        )

    def undisputed(self, first: str, rest: Iterable[str]) -> str | None:
        """The option that a first sentence asserts, if the rest names no other and has no doubt."""
        matches = list(self._pattern.finditer(first))
        if _PONDERING.search(first) or not any(_before(_IS, first, m.start()) for m in matches):
            return None
        option = self.only(first)
        for sentence in rest:
            disputes = self.occur_in(sentence) and self.only(sentence) != option
            if disputes or _SECOND_THOUGHT.search(sentence) or _REFUSAL.search(sentence):
                return None
        return option

    def _option(self, match: re.Match[str]) -> str:
        return self._options[(match.lastindex or 1) - 1]
