import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chainflow.check import Subject
from chainflow_validators.calculator import Calculator
from chainflow_validators.calculator import repair as repair_module


def new_watcher():
    return Calculator(repair=True).watcher()


def written(reply):
    """The reply as it ends up if a model writes it a character at a time, and keeps to it."""
    watcher, text = new_watcher(), ""
    while True:
        text, reply = text + reply[:1], reply[1:]
        if repair := watcher(text, not reply):
            text, reply = text[: repair.start] + repair.text, text[repair.end :] + reply
        elif not reply:
            return text


def test_there_is_no_watcher_unless_repair_is_on():
    assert Calculator().watcher() is None


@pytest.mark.parametrize(
    ("template", "wrong", "right"),
    [
        ("She has 12 - 5 = {} apples left. Good.", "8", "7"),
        ("12 - 5 = {}", "8", "7"),
        ("5 - 12 = {}.", "7", "-7"),
        ("12 - 5 = {}.", "-7", "7"),
        ("$5 - $12 = {}.", "$7", "-$7"),
        ("3 * $2.50 = {} in all.", "$7", "$7.50"),
        ("495 * $15 = {}.", "$7,455", "$7,425"),
        ("$10 / 3 = {} each.", "$4", "$3.33"),
        ("20 / 3 = {}.", "5", "6.6667"),
        ("1 / 300 = {}.", "3", "0.00333"),
        ("15 / 2 = {} pens.", "7", "7.5"),
        ("4 / 20 = {}.", "25%", "20%"),
        ("1/2 + 1/3 = {}.", "2/5", "5/6"),
        ("1/2 + 1/3 = {}.", r"\frac{2}{5}", r"\frac{5}{6}"),
        ("2 hours + 30 minutes = {} minutes.", "140", "150"),
        (r"\[ 17 \times 24 = \boxed{{{}}} \]", "398", "408"),
        ("\\[ 6 * 7 \\]\n\\[ = {} \\]", "48", "42"),
        ("16 - 3 = <<16-3={0}>>{0} left.", "12", "13"),
        ("2 + 2 = 4 and 3 * 3 = {}, so on we go.", "6", "9"),
        ("Some words. " * 100 + "3 * 3 = {}.", "6", "9"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_wrong_result_is_rewritten_in_its_own_style_and_then_passes(template, wrong, right):
    text = written(template.format(wrong))
    assert text == template.format(right)
    assert Calculator().run(Subject(text, text)).outcome == "pass"


@pytest.mark.parametrize(
    "reply",
    [
        "17 * 24 = 408.",
        "5 / 2 = 2.5 each.",
        "500 * 3 = 1,500 pens.",
        "5 / 2 = 2 1/2 cups.",
        "2 * 30 + 15 = 60 minutes + 15 minutes = 75 minutes.",
        "2 * 3 + 1 = 6 lbs. + 1 lb. = 7 lbs.",
        "7 / 2 = 3, remainder 1.",
        "5 + 4 = 2 (mod 7).",
        "2 + 3 = 5 + 4 = 9.",
    ],
)
def test_a_result_that_is_still_being_written_is_left_alone(reply):
    assert written(reply) == reply


@pytest.mark.parametrize("reply", ["2 * (3 + 4) = 2 * 8.", "12 = 3 * 5.", "2 hours * 9 = 7 days."])
def test_a_claim_with_no_single_right_number_is_left_to_fail(reply):
    assert written(reply) == reply
    assert Calculator().run(Subject(reply, reply)).outcome == "fail"


def test_the_repair_comes_as_soon_as_the_sentence_ends():
    watcher = new_watcher()
    assert watcher("17 * 24 = 398 apples", False) is None
    repair = watcher("17 * 24 = 398 apples.", False)
    assert (repair.start, repair.end, repair.text) == (10, 13, "408")
    assert repair.reason == "17 * 24 is 408, not 398"


def test_a_model_that_adds_digits_to_a_repair_cannot_loop():
    watcher = new_watcher()
    assert watcher("3 + 4 = 70 apples.", False).text == "7"
    assert watcher("3 + 4 = 70 apples.", False).text == "7 apples."
    assert watcher("3 + 4 = 7 apples. Done.", True) is None


amounts = st.decimals(-9999, 9999, places=2) | st.integers(-9999, 9999)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(amounts, st.sampled_from("+-*/"), amounts.filter(bool), amounts, st.sampled_from(["", "$"]))
def test_any_repaired_claim_passes(left, sign, right, result, currency):
    text = written(f"So {left} {sign} {right} = {currency}{result} in all.")
    assert Calculator().run(Subject(text, text)).outcome == "pass"


def test_an_annotation_is_read_once_however_many_brackets_follow(monkeypatch):
    windows = []
    monkeypatch.setattr(repair_module, "find_claims", lambda text: windows.append(text) or [])
    new_watcher()("<<1+1=2" + ">>" * 100, False)
    assert windows == ["<<1+1=2>>"]
