from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chainflow.values.answers import marked_number, stated_choice, stated_number, stated_text

CATEGORIES = ["billing", "bug", "account", "other"]
BOOLEANS = ["yes", "no", "true", "false"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("The answer is 42!", "42"),
        (r"\boxed{1{,}440}", "1440"),
        ("She sold 48 + 24 = 72.\n#### 72", "72"),
        ("so 6 are left after 2 days. Answer: 6", "6"),
        ("**Final Answer:** $1,250.50", "1250.5"),
        ("#### Final Answer\n\\[\n12\n\\]", "12"),
        (r"The answer is $\boxed{-\frac{3}{4}}$. I hope it is correct.", "-3/4"),
        (r"So he has \boxed{12 \text{ hours}} for 3 jobs.", "12"),
        (r"\boxed{x = 5}", "5"),
        (r"\boxed{45^\circ}", "45"),
        ("The answer is 5. Wait, I missed one. The answer is 6.", "6"),
        ("The answer is 12 - 5 = 7.", "7"),
        ("The answer is 7 (12 - 5 = 7).", "7"),
        ("The answer is 6 because 2 * 3 = 6 and 4 * 2 = 8.", "6"),
        ("The answer is 7 apples in 2 bags.", "7"),
        ("The answer is 3/4, or 75%.", "3/4"),
        ("The answer is approximately 3.14.", "3.14"),
        ("The answer is that she has 5 pens.", "5"),
        ("The answer is twenty-one.", "21"),
        ("The answer is 60 km/h.", "60"),
        ("The answer (arabic numerals) is 8.", "8"),
        ("The answer is 9. The answer is in dollars.", "9"),
        ("The answer is 9.\nCheck: 9 * 2 = 18, so the answer is correct.", "9"),
        ("Answer: Tom starts with 5 pens. He gets 5 + 2 = 7. So he has 7 pens.", "7"),
        ("Answer: She has 7 pens left.\nCheck: 7 + 5 = 12.", "7"),
        ("#### Step 1\nAdd them.\n#### 2. Total\nShe has 9 pens.", "9"),
    ],
)
def test_a_marked_number_is_read(text, value):
    assert stated_number(text) == Fraction(value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("42", "42"),
        ("**18**", "18"),
        ("20%", "20"),
        ("3/4", "0.75"),
        ("-5", "-5"),
        ("Seven.", "7"),
        ("First 3, then 4. She has 12 - 5 = 7 apples left.", "7"),
        ("So 6 are left after 2 days.", "6"),
        ("The cost of 5 pens is $10.", "10"),
        ("Each game costs $2, so he can buy 8 games.", "8"),
        ("If they eat 4 pieces, they have 63 left.", "63"),
        ("So since 2 left, there are 5.", "5"),
        ("She earns $8 if she sells 4 bars.", "8"),
        ("Adam will be 42 in 8 years.", "42"),
        ("The 3 friends pay $4.50 each.", "4.5"),
        ("On the 3rd day Mr. Lee buys 4 12-inch pizzas.", "4"),
        ("Therefore, **55 children** follow the 2 trucks.", "55"),
        ("Step 4: She has 9 left.\n\nI hope this helps!", "9"),
        ("We find \\( x = 4 \\).", "4"),
        ("It is 7, not 8.", "7"),
        ("A hexagon has 6 sides. This is because of its name.", "6"),
        ("It has 3 sides. That's because of its angles. They add up to 180 degrees.", "3"),
        ("She has 5 pens. This is because 2 were lost. So she had 7.", "7"),
        ("She has 5 pens. This is because she lost some. 9 - 2 = 7.", "7"),
    ],
)
def test_the_one_result_of_the_closing_sentence_is_read(text, value):
    assert stated_number(text) == Fraction(value)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "She has 3 + 4 = 7 pens. That means",
        "She has 3 pens and 4 pencils.",
        "She has 7 pens. The answer is",
        "Is it 7?",
        "So she has 12 - 5",
        "So she has 12 - 5 =",
        "So she has 12 -",
        "2x + 3 = 7",
        "No one knows.",
        "We need to divide it by 7.",
        "With 5 pens, it cannot be determined.",
        "The answer is 5 or 6.",
        "The answer is between 5 and 6.",
        "The answer is 5-6.",
        "The answer is not 5.",
        "The answer is 12,5.",
        "The answer is 3:30.",
        "Tom has 5 apples. He gives some away.",
        "It could be 5. This is because nobody counted.",
        "The answer is 3 hours and 46 minutes.",
        "The answer is 5. No, the answer is unknown.",
        r"It is 4. \boxed{T - 18}",
        r"\boxed{8\sqrt{3}}",
        r"\boxed{25\pi}",
        r"\boxed{2^{10}}",
        r"\boxed{\frac{\pi}{2}}",
        r"\boxed{(1, 2)}",
        r"\boxed{2} or \boxed{3}",
        r"It is \boxed{12",
    ],
)
def test_no_clear_number_is_none(text):
    assert stated_number(text) is None


def test_marked_number_ignores_the_closing_sentence():
    assert marked_number("She has 7 pens.") is None
    assert marked_number("#### 7\nShe had 9 pens.") == 7


@pytest.mark.parametrize(
    ("text", "options", "choice"),
    [
        ("Billing.", CATEGORIES, "billing"),
        ("**BUG**", CATEGORIES, "bug"),
        ("Category: account", CATEGORIES, "account"),
        ("Billing. The account was charged twice.", CATEGORIES, "billing"),
        ("It mentions a bug. The answer is billing.", CATEGORIES, "billing"),
        ("This is not billing, it is a bug.", CATEGORIES, "bug"),
        ("It is a bug rather than a billing issue.", CATEGORIES, "bug"),
        ("It is billing because the account was charged.", CATEGORIES, "billing"),
        ("On the other hand, it is a bug.", CATEGORIES, "bug"),
        ("It is not billing.", CATEGORIES, None),
        ("This isn't a billing issue.", CATEGORIES, None),
        ("Neither billing nor bug.", CATEGORIES, None),
        ("Billing, bug or account.", CATEGORIES, None),
        ("I am debugging.", CATEGORIES, None),
        ("The answer is card arrival.", ["card", "card_arrival"], "card_arrival"),
        ("The answer is card.", ["card", "card_arrival"], "card"),
        ("not_spam.", ["spam", "not spam"], "not spam"),
        ("I would use c++ here.", ["C", "C++"], "C++"),
        (r"\boxed{\text{B}}", ["A", "B"], "B"),
        ("The answer is (b), a cat.", ["A", "B"], "B"),
        ("It is a case of B.", ["A", "B"], "B"),
        ("Yes, there is no problem.", BOOLEANS, "yes"),
        ("No. It is true that he left.", BOOLEANS, "no"),
        ("Yes, at first sight. But it sinks. So no.", BOOLEANS, "no"),
        ("The statement is false.", BOOLEANS, "false"),
        ("The right team is the billing team. They deal with cards.", CATEGORIES, "billing"),
        ("Let me see whether it is a bug. The page is slow.", CATEGORIES, None),
        ("It is a bug. However, it works as planned.", CATEGORIES, None),
        ("It is a bug. Billing is to blame too. Sorry.", CATEGORIES, None),
        ("The billing page is blank. Someone should look.", CATEGORIES, None),
        ("That is not true.", BOOLEANS, None),
        ("There is no way to tell.", BOOLEANS, None),
        ("Yes or no?", BOOLEANS, None),
    ],
)
def test_a_choice_is_read_only_where_one_is_affirmed(text, options, choice):
    assert stated_choice(text, options) == choice


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("It lies on the Seine. The answer is **Paris**. Hope that helps!", "Paris"),
        ('Answer: "New York."', "New York"),
        ("The answer is St. Louis.", "St. Louis"),
        ("The answer is J. K. Rowling.", "J. K. Rowling"),
        (r"So \boxed{\frac{x}{2}} it is.", r"\frac{x}{2}"),
        ("Think it through.\n#### blue", "blue"),
        ("It lies on the Seine. It is Paris.", "It is Paris"),
        ("It is Paris. This is because it lies on the Seine.", "It is Paris"),
        ("The answer is", None),
        ("What could it be?", None),
        (" \n", None),
    ],
)
def test_a_text_answer_is_the_marked_one_or_the_closing_sentence(text, answer):
    assert stated_text(text) == answer


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("ab 12.,=+-{}\\$#*\n?"), st.integers())
def test_a_final_mark_wins_over_whatever_came_before(working, answer):
    assert stated_number(f"{working}\nThe answer is {answer}.") == answer
