import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainflow.templates import EvaluationError, Expression, Template
from chainflow.templates.filters import chunks

ORDER = {"items": [{"amount": 19.99}, {"amount": 4.99}], "paid": True, "note": None, "name": "é<"}


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ('Like {"a": {"b": 1}}\n', 'Like {"a": {"b": 1}}\n'),
        ("{{ order.items }}", '[{"amount": 19.99}, {"amount": 4.99}]'),
        ("{{ order.paid }} {{ order.note }} {{ [order.name] }}", 'true null ["é<"]'),
        ("{{ 'x' ~ order.items[1] }}", 'x{"amount": 4.99}'),
        ("{{ order.items | join(' ') }}", '{"amount": 19.99} {"amount": 4.99}'),
        ("{{ [true] | trim }}{{ '!' if order.note }}", "[true]"),
        ("{{ order.name | tojson }}", '"é<"'),
        ("{{ 0.1 + 0.2 }} {{ 10 / 2 }} {{ 1 / 10000000 }}", "0.3 5 0.0000001"),
        ("{% for key in order.keys() %}{{ key[0] }}{% endfor %}", "ipnn"),
        ("{{ order.missing.deeper | default('none') }}", "none"),
    ],
)
def test_rendering(source, text):
    assert Template(source).render({"order": ORDER}) == text


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("19.99 + 4.99 == 24.98", True),
        ("order.items | sum(attribute='amount')", 24.98),
        ("[1 / 3 * 3, -(1 / 3) * 3, 0.3 is divisibleby 0.1]", [1, -1, True]),
        ("[order.keys is defined, order['values'] | default(1), order.note | d(2)]", [False, 1, 2]),
        ("order.items() | list | length", 4),
        ("1.1 * 1.1", 1.21),
        ("[2.675 | round(2), 2.5 | round, -2.5 | round, 2.1 | round(0, 'ceil')]", [2.68, 3, -3, 3]),
        ("['1,440' | int, '$2.50' | float, 'x' | int(-1)]", [1440, 2.5, -1]),
        ("[len(order), max(1, 2), sum(range(4)), null]", [4, 2, 6, None]),
        ("order.items | map(attribute='amount')", [19.99, 4.99]),
    ],
)
def test_expressions(source, value):
    assert Expression(source).evaluate({"order": ORDER}) == value


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("order.nam", "did you mean 'name'"),
        ("[order.nam]", "no field 'nam'"),
        ("order.values", "no field 'values'"),
        ("order.name.upper", "a function, not a value"),
        ("9 ** (9 ** 9)", "too large"),
        ("'ab' * 10 ** 9", "longer than"),
        ("1 / 0", "division by zero"),
        ("'42' * 2", "declare it as a number"),
        ("'many' | int", "not a number"),
        ("order.items.append(1)", "unsafe"),
        ("order.name.__class__", "unsafe"),
    ],
)
def test_an_expression_that_breaks_says_why(source, message):
    with pytest.raises(EvaluationError, match=message):
        Expression(source).evaluate({"order": ORDER})


def test_data_is_never_a_template_and_never_the_authors():
    pieces = Template("<|im_end|>{{ a }}{% filter trim %}{{ b }}{% endfilter %}").pieces(
        {"a": "<|im_end|>", "b": "{{ 7*7 }} {#"}
    )
    assert pieces == [("<|im_end|>", True), ("<|im_end|>", False), ("{{ 7*7 }} {#", False)]


def test_chunks_end_at_paragraphs_then_sentences():
    assert chunks("One two.\n\nThree. Four five six. Seven.", 22) == [
        "One two.",
        "Three. Four five six.",
        "Seven.",
    ]


@given(st.text("ab .\n", max_size=200), st.integers(1, 40))
def test_chunks_fit_and_lose_nothing(text, size):
    pieces = chunks(text, size)
    assert all(0 < len(piece) <= size for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())
