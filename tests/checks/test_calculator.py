from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chainflow.check import Subject
from chainflow_validators.calculator import Calculator

quick = settings(derandomize=True, max_examples=200, deadline=None)


def check(text, **options):
    return Calculator(**options).run(Subject(text, text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("495 students * $15/student = $7455", "495 students * $15/student is 7425, not $7455"),
        (r"17 \times 24 = 398", r"17 \times 24 is 408, not 398"),
        ("<<16-3=12>>", "16-3 is 13, not 12"),
        ("10 / 3 = 3.5", "10 / 3 is about 3.3333, not 3.5"),
        ("4 / 20 = 25%", "4 / 20 is 20%, not 25%"),
        ("2 * (3 + 4) = 2 * 8 = 16", "2 * (3 + 4) is 14, but 2 * 8 is 16"),
        ("12 = 3 * 5", "3 * 5 is 15, not 12"),
        (
            r"\frac{1}{2} + \frac{1}{4} = \frac{2}{6}",
            r"\frac{1}{2} + \frac{1}{4} is 0.75, not \frac{2}{6}",
        ),
    ],
)
def test_a_false_claim_fails_with_the_right_value(text, message):
    verdict = check(text)
    assert (verdict.outcome, verdict.message) == ("fail", message)


@pytest.mark.parametrize(
    ("template", "right", "wrong"),
    [
        ("She has 12 - 5 = {} apples left.", "7", "8"),
        ("She has 12 − 15 = {}!", "−3", "3"),
        ("1,200 + 1{{,}}300 = {}", "2,500", "2,400"),
        ("19.99 + 4.99 = {}", "24.98", "24.99"),
        ("0.25 + 0.5 = {}", "0.75", "0.8"),
        ("10 / 3 = {}", "3.33", "3.35"),
        ("20 / 3 = {}", "6.67", "6"),
        ("130 / 48 = {}", "2.7083333333333335", "2.7083333333335"),
        ("7 / 2 = {}", "3.5", "4"),
        ("22 / 7 ≈ {}", "3.14", "3.41"),
        ("19 * 21 is about {}", "400", "300"),
        ("0.67 * 300 = {}", "200", "210"),
        ("2 + 3 = 5 + 4 = {}", "9", "10"),
        ("20% of 50 = {}", "10", "1000"),
        ("2/3 of 18 is {}.", "12", "6"),
        ("(4 / 20) * 100 = {}%", "20", "25"),
        ("100% - 20% = {}%", "80", "70"),
        ("$80 * (1 + 25%) = ${}", "100", "105"),
        ("3 x 4 = {} and 2x5 = 10", "12", "7"),
        ("32 divided by 4 is {}.", "8", "6"),
        ("6 dollars multiplied by 10 tickets equals {} dollars.", "60", "66"),
        ("The total is $6 + $5 + $3, which equals ${}.", "14", "15"),
        ("3 times a week * 4 weeks = {} times", "12", "7"),
        ("32 (total kids) - 12 (kids with 2 pets) = {}", "20", "22"),
        ("5kg + 3kg = {}kg", "8", "9"),
        ("4 m * 3 m = {} m^2", "12", "14"),
        ("60 miles/hour * 30 minutes = {} miles", "30", "40"),
        ("2 hours + 30 minutes = {} minutes", "150", "140"),
        ("3 * 20 = {} hour", "1", "2"),
        ("25 cents * 8 = ${}", "2", "3"),
        ("$2 million + $500,000 = ${}", "2,500,000", "2,050,000"),
        ("6 ÷ 1/2 = {}", "12", "3"),
        ("2 1/2 * 4 = {}", "10", "4"),
        ("-2^2 + 2**3 = {}", "4", "12"),
        ("2(3 + 4)(2) = {}", "28", "14"),
        ("3² + 4² = {}", "25", "24"),
        ("She got 3 wrong, so 20 - 3 = {} are right.", "17", "16"),
        (r"\frac{{200 \text{{ lb}}}}{{50 \text{{ lb/bag}}}} = {} \text{{ bags}}", "4", "5"),
        ("5! / 3! = {}", "20", "2"),
        ("3 * 1e3 = {}", "3000", "300"),
        ("Some days remain (365 - 180 = {}).", "185", "175"),
        ("- **Total:** 3 * 4 = **{}**", "12", "13"),
        ("1. 3 + 4 = {}\n2. Done", "7", "8"),
        ("| pens | 3 * $2 = ${} |", "6", "5"),
        ("Cost of 3 pens = 3 * $2 = ${}", "6", "5"),
        ("He has 16 - 3 = $<<16-3=13>>{} left", "13", "12"),
        ("So $3 + 4 = {}$ and $x = 2$.", "7", "8"),
        (r"\[ 160 \, \text{{bags}} \times \$12 = \boxed{{{}}}.\]", "1920", "1820"),
        (r"\( \left( \frac{{90}}{{450}} \right) \cdot 100 = {}\% \)", "20", "2"),
        (r"\sqrt{{3^2 + 4^2}} + \binom{{5}}{{2}} = {}", "15", "17"),
        (r"2\sqrt{{2}} = \sqrt{{{}}}", "8", "4"),
        ("x &= 6 * 7 \\\\\n  &= {}", "42", "48"),
        ("Total = 4 inches + 1 inch. Total = {} inches.", "5", "6"),
        ("A = 2 * 3 = 6.\nB = 1 + 1 = 2.\nA - B = {}", "4", "8"),
        ("subtotal = 3 * 4 = 12. So subtotal + 5 = {}.", "17", "18"),
    ],
)
def test_it_tells_the_right_result_from_a_wrong_one(template, right, wrong):
    assert check(template.format(right)).outcome == "pass"
    assert check(template.format(wrong)).outcome == "fail"


@pytest.mark.parametrize(
    "text",
    [
        "7 / 2 = 3 remainder 1",
        "7 ÷ 2 = 3 R1",
        "20 / 3 = 6 boxes, with 2 left over",
        "2x + 3 = 7",
        "x + 3 + 2 = 7",
        "2 * 5 = 3 * width + 1",
        "f(2 + 3) = 7",
        "x = 2 or x = 3, and x + 1 = 3",
        "1:00 PM - 9:00 AM = 4 hours",
        "5 pm - 9 am = 8 hours",
        "2024-01-05 + 30 = 2024-02-04",
        "2:3 = 4:6",
        "Total = 2 * 3 * 4. Total = 2 * 3 = 6. 6 * 4 = 24.",
        "From 9-5 = 8 hours",
        "2-3 days = $40",
        "1 hour 30 minutes + 45 minutes = 135 minutes",
        "2/3 = 66%",
        "3 × 10^8 / 7 = 4.3 × 10^7",
        "So 2 + 2 = 5, which is clearly false.",
        "12,5 + 1 = 13,5",
        "1 000 + 500 = 1 500",
        "1 hour = 60 minutes",
        "1/2 cup = 8 tablespoons",
        "1/4 of the class = 6",
        "100 + 50 = 2 hours and 30 minutes",
        "50 + 10% = 55",
        "5 + 4 = 2 (mod 7)",
        "In base 8, 5 + 4 = 11.",
        "1 + 2 + ... + 10 = 55",
        "1 +\n2 + 3 = 6",
        "Twice 3 + 4 = 14",
        "Half of 6 + 4 = 5",
        "The square root of 9 + 16 = 5",
        "The last digit of 2^10 is 4.",
        "3 * 4 is 2 more than 10.",
        "Day 1 + 5 = 12",
        "2 adults + 3 children = $40",
        "Then 2 + 2 = 5, a contradiction.",
        "Does 2 + 2 = 5?",
        "5 * 4 * 3 * 2 = 5!",
        "1/3 = 0.333...",
        r"1/3 = 0.\overline{3}",
        r"2 * 3 = 6\pi / \pi",
        r"\log 2 + 3 = 3.3",
        "|3 - 5| + 1 = 3",
        "6/2(1+2) = 1",
        "10 / 3 * 2 = 3.33 * 2 = 6.66",
        "2½ + 1 = 3.5",
        "5 / 0 = 0",
    ],
)
def test_it_keeps_quiet_on_what_it_cannot_be_sure_of(text):
    assert check(text).outcome != "fail"


def test_the_span_is_the_first_false_claim():
    text = "2 + 2 = 4.\nSo we get 17 * 24 = 398 pens.\n1 + 1 = 3."
    assert text[slice(*check(text).span)] == "17 * 24 = 398"


def test_the_span_of_a_claim_over_two_lines_is_on_the_line_of_the_result():
    text = "\\[ 6 * 7 \\]\n\\[ = 48 \\]"
    assert text[slice(*check(text).span)] == "48"


def test_text_with_no_arithmetic_abstains_unless_arithmetic_is_required():
    assert check("The answer is 7.").outcome == "abstain"
    assert check("The answer is 7.", require=True).outcome == "fail"
    assert check("3 + 4 = 7", require=True).outcome == "pass"


@pytest.mark.parametrize(
    "formula",
    [
        "9**9**9",
        "99999999! + 1",
        "1e999999999 + 1",
        "9" * 10_000 + " + 1",
        "(" * 10_000 + "1 + 1" + ")" * 10_000,
        "-" * 2 + " -" * 10_000 + "1 + 1",
        "2^" * 10_000 + "2",
        "999 * " * 10_000 + "9",
    ],
    ids=lambda formula: formula[:12],
)
def test_a_claim_too_large_to_compute_is_skipped(formula):
    assert check(f"{formula} = 1").outcome == "abstain"
    assert check(f"{formula} = 1\n2 + 2 = 5").message == "2 + 2 is 4, not 5"


def test_a_long_sum_is_within_the_limits():
    assert check("1 + " * 5000 + "1 = 5001").outcome == "pass"


def combine(operands):
    def apply(left, sign, right):
        value = {"+": left[1] + right[1], "-": left[1] - right[1], "*": left[1] * right[1]}[sign]
        return f"({left[0]} {sign} {right[0]})", value

    return st.builds(apply, operands, st.sampled_from("+-*"), operands)


integers = st.integers(-999, 999).map(lambda number: (str(number), Fraction(number)))


@quick
@given(combine(st.recursive(integers, combine, max_leaves=8)), st.integers(-3, 3))
def test_integer_arithmetic_passes_exactly_when_it_is_right(expression, error):
    formula, value = expression
    assert check(f"So {formula} = {value + error}.").outcome == ("fail" if error else "pass")


PIECES = [*"0123.,+-*/^=()%$! \n{}x≈", "<<", ">>", r"\frac", r"\sqrt", " hours", " of ", " is "]


@quick
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gets_a_verdict_whose_span_lies_within_it(text):
    verdict = check(text)
    assert (verdict.span is None) == (verdict.outcome != "fail")
    assert verdict.span is None or 0 <= verdict.span[0] < verdict.span[1] <= len(text)


def test_a_reply_may_end_in_an_empty_mark():
    assert check("2 + 2 = 4\nAnswer:").outcome == "pass"
