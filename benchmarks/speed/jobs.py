"""The jobs: a pipeline each, and seeded rows with a known right answer."""

import random
from collections.abc import Callable
from dataclasses import dataclass

NAMES = ["Ana", "Ben", "Chloe", "Dev", "Emil", "Fatima", "Gus", "Hana", "Ivan", "Jade"]
THINGS = ["pencils", "marbles", "stickers", "cookies", "books", "stamps", "shells", "cards"]
PRODUCTS = ["desk lamp", "keyboard", "water bottle", "backpack", "phone case", "kettle"]
PROBLEMS = [
    ("{n} has {a} {t} and buys {b} more at the market. How many {t} does {n} have now?", "+"),
    ("{n} had {a} {t} and then gave {b} of them to a friend. How many {t} are left?", "-"),
    ("{n} packs {b} boxes, and each box holds {a} {t}. How many {t} are there in all?", "*"),
]
WORKING = {
    "+": "{n} starts with {a} {t} and gets {b} more. {a} + {b} = {c}. The answer is {c}.",
    "-": "{n} starts with {a} {t} and gives away {b}. {a} - {b} = {c}. The answer is {c}.",
    "*": "There are {b} boxes with {a} {t} in each box. {a} * {b} = {c}. The answer is {c}.",
}
COMPLAINTS = {
    "billing": ["I was charged twice for it", "the invoice shows the wrong price"],
    "delivery": ["it has still not arrived", "the parcel went to the wrong address"],
    "damage": ["it came with a crack down the side", "it broke on the first day"],
    "account": ["I cannot log in to see it", "my password reset link does not work"],
}


def problem(dice: random.Random, kind: int | None = None) -> dict:
    question, sign = dice.choice(PROBLEMS) if kind is None else PROBLEMS[kind % 3]
    a, b = dice.randint(10, 30), dice.randint(2, 9)
    c = {"+": a + b, "-": a - b, "*": a * b}[sign]
    parts = {"n": dice.choice(NAMES), "t": dice.choice(THINGS), "a": a, "b": b, "c": c}
    return {"text": question.format(**parts), "reply": WORKING[sign].format(**parts), "gold": c}


def ticket(dice: random.Random, kind: int | None = None) -> dict:
    topic = dice.choice([*COMPLAINTS]) if kind is None else [*COMPLAINTS][kind % 4]
    name, product, order = dice.choice(NAMES), dice.choice(PRODUCTS), dice.randint(1000, 9999)
    complaint = dice.choice(COMPLAINTS[topic])
    text = (
        f"Hello, this is {name}. I bought a {product} for ${dice.randint(8, 90)}, "
        f"order {order}, and {complaint}. Please help."
    )
    summary = f"{name} bought a {product} and says: {complaint}."
    return {"text": text, "topic": topic, "order": order, "summary": summary}


def _shots(make: Callable, count: int, reply: str, source: str = "text") -> list[dict]:
    dice = random.Random(1)
    return [{"text": r[source], "reply": r[reply]} for r in (make(dice, n) for n in range(count))]


@dataclass
class Job:
    title: str
    rows: int
    make_row: Callable[[random.Random], dict]
    steps: dict
    is_right: Callable[[dict, object], bool] | None = None

    @property
    def samples(self) -> int:
        return self.steps["result"].get("samples", 1)

    def pipeline(self, *, stops_early: bool) -> dict:
        result = self.steps["result"]
        if self.samples > 1 and not stops_early:
            result = result | {"samples": {"max": self.samples, "stop": "never"}}
        return {"inputs": {"text": "text"}, "steps": self.steps | {"result": result}}

    def data(self, share: float) -> list[dict]:
        dice = random.Random(2)
        return [self.make_row(dice) for _ in range(max(1, round(self.rows * share)))]


FEW_SHOT = {
    "complete": "Q: {{ text }}\nA:",
    "examples": _shots(problem, 6, "reply"),
    "reasoning": True,
    "output": "number",
    "max_tokens": 64,
}
TOPICS = " | ".join(COMPLAINTS)
EXTRACT = {
    "prompt": "Extract the details of this support ticket. {{ format }}\n\n{{ text }}",
    "output": {
        "customer": "text",
        "product": "text",
        "price": "number",
        "order_number": "integer",
        "topic": TOPICS,
    },
    "max_tokens": 96,
}
CHAIN = {
    "summary": {
        "prompt": "Sum up this support ticket in one sentence.\n\n{{ text }}",
        "examples": _shots(ticket, 2, "summary"),
        "max_tokens": 24,
    },
    "action": {
        "prompt": "Say in one sentence what our support team should do.\n\n{{ summary }}",
        "examples": [
            {"summary": "Kim was charged twice for a mug.", "reply": "Refund the second charge."},
            {"summary": "Leo's chair has not arrived.", "reply": "Ask the courier where it is."},
        ],
        "max_tokens": 24,
    },
    "result": {
        "system": "You write short, polite replies for the support team of an online shop.",
        "prompt": "The problem: {{ summary }}\nWhat we will do: {{ action }}\nWrite the reply.",
        "max_tokens": 32,
    },
}
CLASSIFY = {
    "prompt": "Classify this support ticket. {{ format }}\n\n{{ text }}",
    "examples": _shots(ticket, 4, "topic"),
    "output": TOPICS,
    "samples": 5,
    "max_tokens": 8,
}


def _is_gold(row: dict, value: object) -> bool:
    return value == row["gold"]


JOBS = {
    1: Job("few-shot reasoning", 64, problem, {"result": FEW_SHOT}, _is_gold),
    2: Job("vote of 16", 16, problem, {"result": FEW_SHOT | {"samples": 16}}, _is_gold),
    3: Job(
        "JSON extraction",
        64,
        ticket,
        {"result": EXTRACT},
        lambda row, value: bool(value) and value["order_number"] == row["order"],
    ),
    4: Job("three-step chain", 32, ticket, CHAIN),
    5: Job("classify, vote of 5", 64, ticket, {"result": CLASSIFY}, lambda r, v: v == r["topic"]),
    6: Job("one cold prompt", 1, problem, {"result": FEW_SHOT}),
}
