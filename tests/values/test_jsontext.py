import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chainflow.values.jsontext import MAX_DEPTH, find_json, parse_json

seeded = settings(derandomize=True, deadline=None, max_examples=200)
awkward_text = st.text("ab \n\"'\\{}[]`,:é", max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | awkward_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward_text, inner, max_size=3),
    max_leaves=8,
)
containers = values.filter(lambda value: value and isinstance(value, dict | list))


@pytest.mark.parametrize(
    "reply",
    [
        "@",
        "```json\n@\n```",
        "Here it is:\n```\n@```\nAnything else?",
        "```json\n@",
        "Sure! @ I hope that's what you wanted.",
        "As [1] and [Smith, 2020] say, @",
        'See [1], [2]. The output for "x": @',
        "In [0, 1) or {x, y} :-[ there is @ ] }",
        'It starts with "{" and is: @',
        "- [ ] todo\n- [x] done, see [the docs](link)\n@",
        'The form is {"a": ...}, so: @',
        'Like {"a": "example"}:\n```json\n@\n```',
        '@ or else {"a": "other"}',
        r"\boxed{@}",
    ],
)
def test_the_value_is_found_among_prose(reply):
    assert find_json(reply.replace("@", '{"a": "} ``` ]"}')) == {"a": "} ``` ]"}


@pytest.mark.parametrize(
    ("reply", "value"), [(" 42\n", 42), ('```json\n"[1]"\n```', "[1]"), ("So: []", [])]
)
def test_small_values_count_where_nothing_else_does(reply, value):
    assert find_json(reply) == value


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("", "holds no JSON"),
        ("There are 3 [or so].", "holds no JSON"),
        ('{"a": {"b": 1}, "c": [1, 2', "cut off"),
        ('See [1]. [{"a": 1}, {"a": "tw', "cut off"),
        ('```json\n{"a": [1, 2]\n```\nDone [1, 2].', "cut off"),
        ('Here:\n{"a": [1, 2] "b": 2}', "expecting ',' delimiter at line 2, column 14"),
        ('{"a": {"b": 1},}', "not valid JSON"),
        ("{'a': '}', 'b': [1, 2]}", "double quotes"),
        ('{a: {"b": 1}}', "double quotes"),
        ('{ // note\n"a": [1, 2]}', "not valid JSON"),
        ('{"a": 1}, "b": {"c": 2}}', "do not pair up"),
        ('"a": 1, "b": {"c": 2}}', "do not pair up"),
        ('{"a": 1}, {"a": 2}]', "do not pair up"),
        ('{"a": 1}, {"a": 2}', "do not pair up"),
        ('"a": 1, "b": {"c": 2}', "do not pair up"),
        ('[one two, {"a": 1}]', "do not pair up"),
        ('So {"a": NaN, "b": [1, 2]}', "NaN is not a finite number"),
    ],
)
def test_broken_json_is_an_error_and_no_piece_of_it_is_returned(reply, cause):
    with pytest.raises(ValueError, match=cause):
        find_json(reply)


def test_last_takes_the_conclusion():
    assert find_json('```\n{"n": 1}\n```\nNo, {"n": 2} [3].', last=True) == {"n": 2}


def test_a_draft_does_not_stand_in_for_a_broken_conclusion():
    with pytest.raises(ValueError, match="cut off"):
        find_json('First {"n": 1}, but really {"n": ', last=True)


def test_accept_prefers_a_value_but_does_not_demand_one():
    def is_object(value):
        return isinstance(value, dict)

    assert find_json('From [1, 2]: {"n": 1}', accept=is_object) == {"n": 1}
    assert find_json("From [1, 2].", accept=is_object) == [1, 2]
    with pytest.raises(ValueError, match="cut off"):
        find_json('From [1, 2]: {"n": 1', accept=is_object)


@pytest.mark.parametrize("read", [parse_json, find_json])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[-Infinity]", "not a finite number"),
        ("1e999", "not a finite number"),
        ('{"a": 1, "b": 2, "b": 3}', "key 'b' more than once"),
        (r'["\ud83d"]', "half of a"),
        (f"[{'9' * 5000}]", "5,000 digits"),
        ("[" * 10_000, "nested more than 100 levels"),
        ('{"a":' * 101 + "1" + "}" * 101, "nested more than 100 levels"),
    ],
    ids=lambda value: value[:20],
)
def test_what_python_alone_would_allow_is_refused(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_nesting_up_to_the_limit_is_read_and_strings_do_not_count():
    text = "[" * MAX_DEPTH + '"' + "[" * 200 + '"' + "]" * MAX_DEPTH
    assert parse_json(text) == json.loads(text)


@pytest.mark.parametrize(
    ("text", "cause"), [(" ", "empty"), ("{} and more", "extra data at line 1, column 4")]
)
def test_parsing_wants_one_value_and_nothing_else(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_json(text)


@seeded
@given(containers, st.sampled_from([None, 2]), st.booleans())
def test_any_value_is_found_again(value, indent, last):
    text = json.dumps(value, indent=indent)
    assert parse_json(text) == value
    assert find_json(f"It's this: {text} (I think).", last=last) == value


@seeded
@given(containers, st.data())
def test_no_cut_off_value_is_ever_read(value, data):
    text = json.dumps(value)
    with pytest.raises(ValueError, match="JSON"):
        find_json("Answer: " + text[: data.draw(st.integers(1, len(text) - 1))])
