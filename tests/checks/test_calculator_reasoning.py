import pytest

from chainflow.check import Subject
from chainflow.values.answers import stated_number
from chainflow.values.exact import from_fraction
from chainflow_validators.calculator import Calculator


def grounded(source, text):
    check = Calculator.model_validate({"grounded": "question"})
    return check.run(Subject(text, text, {"question": source}))


def concluded(text):
    return Calculator().run(Subject(text, from_fraction(stated_number(text)), reasoning=True))


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("Mia has 12 apples and eats 5.", "12 - 5 = 7. Then 7 + 12 = 19."),
        ("Seven cats and twenty-one dogs.", "7 + 21 = 28"),
        ("He has twice as many as her 8.", "2 * 8 = 16"),
        ("Half of a dozen eggs.", "12 / 2 = 6, or 1/2 * 12 = 6, or 0.5 * 12 = 6"),
        ("She bakes 3 dozen and eats 4.", "36 - 4 = 32"),
        ("Two thirds of 18.", "2/3 * 18 = 12"),
        ("A $1,200 bike is 15% off.", "1200 * 0.15 = 180. 1200 * 0.85 = 1020. 15 / 100 = 0.15"),
        ("How many minutes are in 3 hours?", "3 * 60 = 180"),
        ("He runs 2 miles a day for a week.", "2 * 7 = 14"),
        ("She has 3 dimes and 40 cents.", "3 * 10 + 40 = 70. 0.40 + 3 * 0.1 = 0.7"),
        ("The average of 4, 8 and 9.", "(4 + 8 + 9) / 3 = 7"),
        ("Take 2, 3 and 4.", "2 * 3 + 4 = 6 + 4 = 10"),
        ("Take 2, 3 and 4.", "2 + 3 = 5 + 4 = 9"),
        ("Take 10 and 3.", "10 / 3 = 3.33. Then 3.33 + 3 = 6.33."),
        ("It fell from 4 to -6.", "4 + 6 = 10"),
        ([3, {"price": 2.5}], "3 * 2.5 = 7.5"),
        (
            "Two and a half cups, and 0.16666666666666666 more.",
            "2.5 + 1/6 = 2.67. 2.5 + 0.17 = 2.67",
        ),
        (6, "6 * 6 = 36"),
    ],
)
def test_operands_from_the_source_or_earlier_results_are_grounded(source, text):
    assert grounded(source, text).outcome == "pass"


@pytest.mark.parametrize(
    ("source", "text", "stranger"),
    [
        ("Mia has 12 apples and eats 5.", "She has 12 - 4 = 8.", "4"),
        ("Mia has 12 apples and eats 5.", "She has 7 + 5 = 12. So 12 - 5 = 7.", "7"),
        ("Mia has 12 apples and eats 5.", "12 - 5 = 7 - 1 = 6", "1"),
        ("Mia has 12 apples and eats 5.", "12 * 100 = 1200", "100"),
        ("He works 3 hours at $9.", "3 * 60 = 180", "60"),
        ("A $1,200 bike and a 2.5 kg lock.", "1200 + 200 = 1400", "200"),
    ],
)
def test_an_operand_from_nowhere_fails_at_its_place(source, text, stranger):
    verdict = grounded(source, text)
    assert verdict.message == f"{stranger} is neither given nor the result of an earlier step"
    assert text[slice(*verdict.span)] == stranger


@pytest.mark.parametrize(
    "text",
    [
        "She has 12 - 5 = 7 apples left. The answer is 8.",
        "She has 12 - 5 = 7 apples left. So she has 8 apples.",
        "She has 12 - 5 = <<12-5=7>>7 apples.\n#### 8",
        "She has 15 - 8 = 7 apples left after 2 days. The answer is 8.",
        r"\[ 12 - 5 = 7 \] Therefore she has \(\boxed{8}\) apples.",
    ],
)
def test_a_conclusion_that_contradicts_the_last_result_fails(text):
    verdict = concluded(text)
    assert verdict.message == "the working ends at 7, but the answer given is 8"
    assert verdict.span[0] == text.rindex("8")


@pytest.mark.parametrize(
    "text",
    [
        "12 - 5 = 7. The answer is 7.",
        "50 / 12 = 4.17 buses. The answer is 5.",
        "10 / 3 = 3.33. The answer is 10/3.",
        "4 / 20 = 0.2. The answer is 20%.",
        "4 / 20 = 20%. The answer is 20.",
        "3 * 40 = 120 minutes. The answer is 2 hours.",
        "5 - 12 = -7. She owes $7.",
        "3 * 4 = 12. Half of them are red. The answer is 6.",
        "3 * 4 = 12. With the 2 spares, the answer is 14.",
        "Red: 3 * 4 = 12. Blue: 2 * 5 = 10. The answer is 22.",
        "12 - 5 = 7. Indeed 7 + 5 = 12. The answer is 7.",
        "The tens: 1 + 2 = 3.\nThat gives\n```\n35\n```\nThe answer is 35.",
        "3 * 4 = 12. Then 2x = 12. The answer is 6.",
    ],
)
def test_a_conclusion_that_follows_from_the_working_passes(text):
    assert concluded(text).outcome == "pass"


def test_without_reasoning_only_a_marked_answer_is_a_conclusion():
    for ending, outcome in [("The answer is 8.", "fail"), ("We ship in 8 days.", "pass")]:
        text = f"12 - 5 = 7. {ending}"
        assert Calculator().run(Subject(text, text)).outcome == outcome
