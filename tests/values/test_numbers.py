from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chainflow.values.numbers import (
    MAX_DIGITS,
    find_numbers,
    find_spelled_numbers,
    format_number,
    parse_number,
)

quick = settings(derandomize=True, max_examples=200, deadline=None)


@pytest.mark.parametrize(
    ("value", "spellings"),
    [
        ("1440", ["1440", "1,440", "1{,}440", r"1,\!440", r"1\,440", "$1440.00", r"\$1,440"]),
        ("1440", [" 1440\n", "1440.", "+1440", "€ 1440", "1440 €", "$1440$", "1.44e3"]),
        ("-5", ["-5", "−5", "–5", "-$5", "$-5", "-5.0"]),
        ("20", ["20%", "20 %", r"20\%", "020"]),
        ("3/4", ["3/4", r"\frac{3}{4}", r"\dfrac{3}{4}", r"\frac34", ".75", "0.75."]),
        ("-3/4", ["-3/4", r"-\frac{3}{4}", r"\frac{-3}{4}"]),
        ("-5/2", ["-2 1/2", r"-2\frac{1}{2}"]),
        ("25/2", ["25/2", "125/10"]),
        ("1/1000", ["1e-3", "1E−3"]),
        ("1500000", ["1.5 million", "$1,500,000"]),
    ],
)
def test_spellings_of_one_number_are_equal(value, spellings):
    assert [parse_number(text) for text in spellings] == [Fraction(value)] * len(spellings)


@pytest.mark.parametrize(
    "text",
    [
        *["", "-", ".", "nan", "inf", "0x10", "1_000", "five", "5 apples", "--5", "1 2", "3:30"],
        *["12,5", "0,125", "1,2345", "1.234,5", "1.2.3", "1/0", "1/2/2024", "2 + 3", "²"],
    ],
)
def test_text_that_is_not_one_number_is_none(text):
    assert parse_number(text) is None


@pytest.mark.parametrize("text", ["1e999999999", "1e-1001", "1e" + "9" * 5000, "9" * 100_000])
def test_a_number_past_the_limits_is_none(text):
    assert parse_number(text) is None
    assert list(find_numbers(text)) == []


def test_a_number_at_the_digit_limit_is_exact():
    assert parse_number("9" * MAX_DIGITS) == 10**MAX_DIGITS - 1


def test_numbers_in_prose_come_with_their_spans():
    text = "On A4 paper, v1.2.3 costs $1,200.50, or 3/4 of -8, for ages 5-7 (20%)."
    found = [(text[start:end], value) for value, start, end in find_numbers(text)]
    assert found == [
        ("$1,200.50", Fraction("1200.5")),
        ("3/4", Fraction(3, 4)),
        ("-8", -8),
        ("5", 5),
        ("7", 7),
        ("20%", 20),
    ]


def test_numbers_in_words_are_found():
    text = "Seven of sixty-four, someone's nineteen, a thousand, two hundred and five, six two"
    assert [number.value for number in find_spelled_numbers(text)] == [7, 64, 19, 1000, 205, 6, 2]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("0", "0"),
        ("1200", "1200"),
        ("-24.980", "-24.98"),
        ("1e21", "1" + "0" * 21),
        ("1e-9", "0.000000001"),
        ("1/1048576", "0.00000095367431640625"),
        ("2/3", "0.666666666666667"),
        ("-1/30000", "-0.0000333333333333333"),
        (f"{10**20}/3", "3" * 20),
    ],
)
def test_numbers_print_as_plain_decimals(value, text):
    assert format_number(Fraction(value)) == text


@quick
@given(st.integers(), st.integers(0, 40))
def test_a_terminating_decimal_survives_printing_and_parsing(digits, places):
    number = Fraction(digits, 10**places)
    assert parse_number(format_number(number)) == number


@quick
@given(st.fractions())
def test_any_fraction_prints_to_fifteen_digits(number):
    assert abs(parse_number(format_number(number)) - number) <= abs(number) / 10**14


@quick
@given(st.text("0123456789.,-−+/e$% {}\\frac٣"))
def test_what_is_found_in_prose_parses_alone_to_the_same_value(text):
    for value, start, end in find_numbers(text):
        assert parse_number(text[start:end]) == value
