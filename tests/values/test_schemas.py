import subprocess
import sys

import pytest

from chainflow.values import patterns
from chainflow.values.patterns import PatternTimeoutError
from chainflow.values.schemas import Schema, SchemaLimitError, limits
from support.hub import Hub

DRAFT3, DRAFT4, DRAFT6, DRAFT7 = (f"http://json-schema.org/draft-0{n}/schema#" for n in "3467")
DRAFT2019 = "https://json-schema.org/draft/2019-09/schema"
TEXT = {"type": "string"}
SLOW, BAIT = "(a|aa)+$", "a" * 80 + "!"


def nested(depth, wrap, core):
    for _ in range(depth):
        core = wrap(core)
    return core


def tagged(kind, **fields):
    return {"properties": {"kind": {"const": kind}, **fields}}


@pytest.mark.parametrize(
    ("document", "good", "bad"),
    [
        ({"$schema": DRAFT3, "divisibleBy": 0.1}, 0.3, 0.35),
        ({"$schema": DRAFT4, "minimum": 1, "exclusiveMinimum": True}, 2, 1),
        ({"$schema": DRAFT6, "exclusiveMinimum": 1}, 2, 1),
        ({"$schema": "https://json-schema.org/draft-07/schema", "items": [TEXT]}, ["a", 1], [1]),
        ({"$schema": DRAFT2019, "unevaluatedProperties": TEXT}, {"a": "x"}, {"type": 1}),
        ({"prefixItems": [TEXT], "items": False}, ["a"], ["a", "b"]),
        ({"minimum": 1, "exclusiveMinimum": True}, 2, 1),
        ({"items": [TEXT], "additionalItems": False}, ["a"], ["a", "b"]),
        ({"properties": {"a": {"required": True}}}, {"a": 1}, {}),
        ({"dependencies": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        ({"items": {"$ref": "#t"}, "definitions": {"t": {"id": "#t", **TEXT}}}, ["a"], [1]),
        ({"id": "urn:me", "type": "array", "items": {"$ref": "urn:me"}}, [[]], [1]),
        ({"$ref": DRAFT7}, TEXT, {"type": 3}),
        ({"$defs": {"unused": {"$ref": "other.json"}}, **TEXT}, "a", 1),
        ({"const": {"$ref": "data"}}, {"$ref": "data"}, {}),
        ({"multipleOf": 0.01}, 19.99, 19.999),
        ({"multipleOf": 0.01}, 1e308, float("inf")),
        ({"uniqueItems": True}, [1, True, [0], [False], {}, []], [{"a": 1}, 2, {"a": 1.0}]),
        ({"allOf": [tagged("a")], "unevaluatedProperties": False}, {"kind": "a"}, {"other": 1}),
        (
            {"if": tagged("a"), "then": {"properties": {"n": {}}}, "unevaluatedProperties": False},
            {"kind": "a", "n": 1},
            {"kind": "b", "n": 1},
        ),
    ],
)
def test_every_draft_is_read_whether_or_not_it_is_declared(document, good, bad):
    schema = Schema(document)
    assert schema.document is document
    assert schema.problem(good) is None
    assert schema.problem(bad)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", "2024-02-29", "2023-02-29"),
        ("date-time", "2024-01-05T10:00:00Z", "2024-01-05 10:00"),
        ("time", "10:00:00+01:00", "10:00:00Z\n"),
        ("duration", "P1DT2H", "PT"),
        ("email", "a.b+c@example.com", "write to a@example.com"),
        ("idn-email", "é@example.com", "é@"),
        ("hostname", "example.com", "-example.com"),
        ("idn-hostname", "bücher.example", "a b"),
        ("ipv4", "192.0.2.1", "192.0.2.256"),
        ("ipv6", "2001:db8::1", "2001:::1"),
        ("uri", "https://example.com/a?b", "example.com"),
        ("uri-reference", "../a", "a b"),
        ("iri", "https://example.com/é", "é"),
        ("uri-template", "/a/{b}", "/a/{b"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", "123e4567"),
        ("json-pointer", "/a/~0", "/~2"),
        ("regex", r"\p{L}+", "("),
    ],
)
def test_formats_are_asserted_on_strings(name, good, bad):
    schema = Schema({"$schema": DRAFT4, "format": name})
    assert schema.problem(good) is None
    assert schema.problem(7) is None
    assert name in schema.problem(bad)


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        ("^a$", "a", "a\n"),
        (r"^\d$", "4", "٤"),
        (r"^[\w-.]+$", "a-b.c", "é"),
        (r"^[^\W\d]$", "a", "é"),
        (r"a\b", "aé", "ab"),
        ("^.$", "a", "\r"),
        ("^[$.]$", "$", "a"),
        ("^[^]$", "\n", ""),
        (r"^\p{L}$", "é", "1"),
        (r"^(?<x>a)\k<x>$", "aa", "ab"),
        (r"^\u{1F600}\ud83d\ude00\cJ$", "😀😀\n", "x"),
        ("^a{e}$", "a{e}", "b"),
        ("(?is)^a.$", "A\n", "b\n"),
    ],
)
def test_patterns_mean_what_they_do_in_javascript(pattern, good, bad):
    schema = Schema({"pattern": pattern})
    assert schema.problem(good) is None
    assert schema.problem(bad)


@pytest.mark.parametrize(
    ("document", "value", "message"),
    [
        (
            {"properties": {"items": {"items": {"properties": {"amount": {"type": "number"}}}}}},
            {"items": [{"amount": "x"}]},
            "items[0].amount: 'x' is not of type 'number'",
        ),
        ({"additionalProperties": TEXT}, {"a b": None}, "['a b']: null is not of type 'string'"),
        ({"additionalProperties": False}, {"a": 1}, "the property 'a' is not allowed"),
        ({"required": ["a"]}, {}, "'a' is a required property"),
        ({"enum": ["a", None]}, True, "true is not one of 'a', null"),
        ({"maxItems": 1}, [1, 2], "[1, 2] has length 2, but maxItems is 1"),
        ({"anyOf": [TEXT, {"const": 0}]}, 1, "1 is not of type 'string' or 0"),
        ({"anyOf": [{"type": "null"}, {"minimum": 2}]}, 1, "1 is less than the minimum of 2"),
        (
            {"oneOf": [tagged("a"), tagged("b", n=TEXT)]},
            {"kind": "b", "n": 1},
            "n: 1 is not of type 'string'",
        ),
        ({"oneOf": [{}, {}]}, 1, "1 fits more than one of the alternatives in oneOf"),
        ({"type": "null"}, "x" * 999, f"'{'x' * 57}...' is not of type 'null'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_problem_names_its_place_and_cause(document, value, message):
    assert Schema(document).problem(value) == message


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("object", "must be a mapping"),
        (
            {"properties": {"a": {"type": "text"}}},
            "properties.a.type: 'text' is not one of 'array'",
        ),
        ({"required": "a"}, "required: 'a' is not of type 'array'"),
        ({"items": {"pattern": "("}}, "items.pattern: not a valid pattern: missing )"),
        ({"patternProperties": {"(": {}}}, "patternProperties: not a valid pattern"),
        ({"items": {"$ref": "#/$defs/a"}}, "items.$ref: '#/$defs/a' is not found"),
        ({"$ref": "#/title", "title": "a"}, "points to something that is no schema"),
        ({"$ref": "#/parts/a", "parts": {"a": {"minimum": "1"}}}, "parts.a.minimum: '1' is not of"),
        ({"minimum": 1, "exclusiveMinimum": True, "const": 2}, "exclusiveMinimum: true is not of"),
        ({"$ref": "#"}, "refers to itself"),
        ({"items": {"anyOf": [TEXT, {"$ref": "#/items"}]}}, "refers to itself"),
        ({"properties": {1: {}}}, "properties: the key 1 must be text"),
        ({"maximum": float("nan")}, "maximum: nan is not a JSON value"),
        (nested(200, lambda inner: {"items": inner}, {}), "nested over 100 levels"),
        ({"enum": nested(40, lambda inner: [inner, inner], 0)}, "more than 200,000 values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_schema_is_refused_with_place_and_cause(document, message):
    with pytest.raises(ValueError, match=r".") as caught:
        Schema(document)
    assert message in str(caught.value)


def test_a_remote_reference_is_never_fetched():
    with Hub() as server, pytest.raises(ValueError, match="never fetched"):
        Schema({"items": {"$ref": f"{server.url}/schema.json"}})
    assert server.requests == []


@pytest.mark.parametrize(
    ("document", "value"),
    [
        ({"pattern": SLOW}, BAIT),
        ({"items": {"$schema": DRAFT4, "pattern": SLOW}}, [BAIT]),
        ({"$schema": DRAFT7, "pattern": SLOW, "items": {"$ref": "#"}}, [BAIT]),
        ({"patternProperties": {SLOW: {}}}, {BAIT: 1}),
        ({"additionalProperties": False, "patternProperties": {SLOW: {}}}, {BAIT: 1}),
        ({"unevaluatedProperties": False, "allOf": [{"patternProperties": {SLOW: {}}}]}, {BAIT: 1}),
    ],
)
def test_every_pattern_in_a_schema_has_the_time_limit(document, value, monkeypatch):
    monkeypatch.setattr(patterns, "MATCH_SECONDS", 0.01)
    with pytest.raises(PatternTimeoutError):
        Schema(document).problem(value)


def test_alternatives_that_multiply_are_given_up(monkeypatch):
    schema = Schema({"anyOf": [{"type": "array", "items": {"$ref": "#"}}] * 2})
    monkeypatch.setattr(limits, "CHECK_SECONDS", 0.05)
    with pytest.raises(SchemaLimitError, match="did not finish"):
        schema.problem(nested(40, lambda inner: [inner], 0))


def test_loading_is_given_up_too(monkeypatch):
    monkeypatch.setattr(limits, "CHECK_SECONDS", -1)
    with pytest.raises(ValueError, match="too large"):
        Schema({"allOf": [TEXT]})


def test_a_recursive_schema_checks_deep_values_and_stops_before_the_stack_does():
    schema = Schema({"anyOf": [TEXT, {"type": "array", "items": {"$ref": "#"}}]})
    assert schema.problem(nested(100, lambda inner: [inner], "leaf")) is None
    with pytest.raises(SchemaLimitError, match="nested too deeply"):
        schema.problem(nested(300, lambda inner: [inner], "leaf"))


def test_importing_the_helpers_loads_no_heavy_library():
    code = (
        "import sys, chainflow.values.schemas, chainflow.values.patterns;"
        "print({'jsonschema', 'regex'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
