"""The formats that are asserted, the same in every draft. An unknown format passes.

jsonschema checks dates, times, addresses and URIs. This adds those that it checks too loosely, or
only with packages that are slow to import.
"""

import re
from collections.abc import Callable
from functools import partial

from jsonschema import Draft3Validator, Draft202012Validator, FormatChecker

from chainflow.values.schemas.ecma import EcmaPattern

_STOCK = Draft202012Validator.FORMAT_CHECKER
_FROM_STOCK = (
    *("date", "date-time", "time", "ipv4", "ipv6", "idn-hostname"),
    *("uri", "uri-reference", "uri-template"),
)

_LABEL = r"(?!-)[A-Za-z0-9-]{1,63}+(?<!-)"
_HOST = rf"(?=.{{1,253}}\Z){_LABEL}(?>\.{_LABEL})*+"
_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]++"
_MAILBOX = rf'(?:{_ATOM}(?>\.{_ATOM})*+|"(?>[ !#-\[\]-~]|\\[ -~])*+")'
_POINTER = r"(?>/(?>[^~/]|~[01])*+)*+"
_CLOCK = r"T(?=\d)(?:\d++H)?(?:\d++M)?(?:\d++(?:\.\d++)?S)?"
_SHAPES = {
    "hostname": rf"{_HOST}\.?",
    "email": rf"{_MAILBOX}@(?:{_HOST}|\[(?:IPv6:[0-9A-Fa-f:.]++|\d{{1,3}}(?:\.\d{{1,3}}){{3}})\])",
    "uuid": r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "duration": rf"P(?:\d++W|(?=.)(?:\d++Y)?(?:\d++M)?(?:\d++D)?(?:{_CLOCK})?)",
    "json-pointer": _POINTER,
    "relative-json-pointer": rf"(?:0|[1-9]\d*+)(?:#|{_POINTER})",
}
# An international form is the plain form with other scripts allowed wherever a letter is.
_INTERNATIONAL = {"iri": "uri", "iri-reference": "uri-reference", "idn-email": "email"}
_DRAFT3_NAMES = {"ip-address": "ipv4", "host-name": "hostname"}


def format_checker(*, draft3: bool) -> FormatChecker:
    """Draft 3 differs only in two names, and in a `time` that has no zone."""
    tests: dict[str, Callable[[str], object]] = {"regex": EcmaPattern}
    tests |= {name: partial(_stock, _STOCK, name) for name in _FROM_STOCK}
    tests |= {name: re.compile(shape, re.ASCII).fullmatch for name, shape in _SHAPES.items()}
    tests |= {name: partial(_as_ascii, tests[plain]) for name, plain in _INTERNATIONAL.items()}
    if draft3:
        tests |= {old: tests[new] for old, new in _DRAFT3_NAMES.items()}
        tests["time"] = partial(_stock, Draft3Validator.FORMAT_CHECKER, "time")
    checker = FormatChecker(formats=())
    for name, test in tests.items():
        checker.checks(name, raises=ValueError)(partial(_on_strings, test))
    return checker


def _on_strings(test: Callable[[str], object], value: object) -> bool:
    return not isinstance(value, str) or bool(test(value))


def _stock(checker: FormatChecker, name: str, text: str) -> bool:
    # The packages behind these anchor with $, which lets a final newline through.
    return not text.endswith("\n") and checker.conforms(text, name)


def _as_ascii(test: Callable[[str], object], text: str) -> object:
    return test(re.sub(r"[^\x00-\x9f]", "x", text))
