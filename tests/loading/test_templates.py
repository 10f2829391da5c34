import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainflow import testing
from chainflow.templates import EvaluationError, Expression, Template, allowance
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


@pytest.mark.parametrize(
    "source",
    [
        "{% for a in range(999) %}{% for b in range(999) %}{% endfor %}{% endfor %}",
        "{% for a in range(999) %}" + "x" * 999 + "{% endfor %}",
        "{% set a %}{% for a in range(999) %}" + "x" * 999 + "{% endfor %}{% endset %}",
        "{% set a = 'ab' %}" + "{% set a = a ~ a %}" * 20,
        "{% set a = [1] %}" + "{% set a = a + a %}" * 20,
        "{% set a = [1] %}" + "{% set a = [a, a] %}" * 20 + "{{ a }}",
        "{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(15) }}",
        "{{ 'a' | center(1000000000000) }}",
        "{{ 'a'.ljust(1000000000000) }}",
        "{{ [1] | tojson(indent=1000000000000) }}",
        "{{ '%1000000000000d' % 1 }}",
        "{{ '{:>1000000000000}'.format(1) }}",
        "{{ ('a' * 999) | replace('a', 'b' * 999) }}",
        "{{ range(999) | join('b' * 999) }}",
    ],
    ids=lambda source: source[:40],
)
def test_a_runaway_template_is_stopped_and_the_next_starts_afresh(source, monkeypatch):
    monkeypatch.setattr(allowance, "MAX_ITEMS", 10_000)
    with pytest.raises(EvaluationError, match="too much work"):
        Template(source).render({})
    assert len(Template("{% for n in range(999) %}x{% endfor %}").render({})) == 999


def test_a_long_document_and_a_long_list_are_within_the_allowance():
    scope = {"text": "A sentence. " * 500_000, "rows": [{"n": 1}] * 20_000}
    assert Expression("text | trim | chunks(6000) | length").evaluate(scope) == 1000
    assert len(Template("{% for row in rows %}{{ row.n + 1 }}{% endfor %}").render(scope)) == 20_000


def test_loading_runs_no_part_of_an_expression():
    expression = Expression("{[]: 1} or 2")
    with pytest.raises(EvaluationError, match="unhashable"):
        expression.evaluate({})


def test_a_filter_block_may_give_a_number():
    assert Template("{% filter wordcount %}a b{% endfilter %}").render({}) == "2"


def test_a_variable_may_be_set_in_a_branch():
    prompt = "{% if n %}{% set word = 'some' %}{% else %}{% set word = 'no' %}{% endif %}{{ word }}"
    step = {"prompt": prompt, "examples": [{"n": 0, "reply": "ok"}]}
    result = testing.run({"inputs": {"n": "number"}, "steps": {"a": step}}, {"n": 2}, {"a": "x"})
    assert testing.prompts(result)[0].split() == ["no", "ok", "some"]


@pytest.mark.parametrize(("wrapping", "status"), [({}, "ok"), ({"for_each": [1]}, "error")])
def test_a_value_at_the_limit_of_nesting_affects_only_its_row(wrapping, status):
    step = {"prompt": "hi", "output": "json", **wrapping}
    reply = "[" * 100 + "1.5" + "]" * 100
    assert testing.run({"steps": {"a": step}}, {}, {"a": reply}).status == status


def test_many_lists_can_be_joined_with_sum():
    assert (
        len(Expression("lists | sum(start=[0])").evaluate({"lists": [[1] * 10] * 5000})) == 50_001
    )
